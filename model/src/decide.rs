//! Puts the rules in order. Every rule that applies is asked: their reports add up, and the first write wins.

use jiff::Timestamp;

use crate::answer::{Decision, Report, State};
use crate::deletion::standing::{Lost, Standing};
use crate::migration;
use crate::moves::case::Case;
use crate::objects::{Binding, Override, Policy, Scheduled, Target, Task};
use crate::settings::Declared;
use crate::text::list;
use crate::world::World;
use crate::{data, deletion, drain, failback, holding, last_copy, moves, outage, overrides, prune, staging};

/// What to do next about `task`. Asking again after the write has been seen gives the step after it.
pub fn decide(world: &World, task: &Task, now: Timestamp) -> Decision {
    let decision = match task {
        Task::Policy(key) => world.rules.policy(key).map(|it| for_policy(world, it, now)).into(),
        Task::Override(key) => world.rules.overriding(key).map(|it| for_override(world, it, now)).into(),
        Task::Binding(key) => Decision::from(world.binding(key).map(|it| for_binding(world, it, now)))
            .then(deletion::rules::stuck_works::decide(world, key, now))
            .then(staging::rules::works::unused(world, key, now)),
    };
    Decision::under(decision, &world.rules.config)
}

fn for_policy(world: &World, it: &Policy, now: Timestamp) -> Decision {
    if !it.live() {
        return deletion::rules::policy::decide(world, it, now);
    }
    deletion::rules::adopt::decide(world, Target::Policy(it.meta.key.clone()), &it.meta, &it.finalizers)
        .then(staging::rules::batches::decide(world, it, now))
        .then(problems(&it.settings, it.unreadable.as_deref()))
}

fn for_override(world: &World, it: &Override, now: Timestamp) -> Decision {
    if let Some(binding) = &it.pin_of {
        return migration::of_pin(world, it, binding).into();
    } else if it.spare_of.is_some() {
        return overrides::rules::spare::restore(world, it).into();
    } else if it.meta.deleted.is_some() {
        return Decision::from(overrides::rules::spare::keep(world, it))
            .then(overrides::rules::deleted::decide(world, it, now));
    }
    deletion::rules::adopt::decide(world, Target::Override(it.meta.key.clone()), &it.meta, &it.finalizers)
        .then(problems(&it.settings, it.unreadable.as_deref()))
}

fn for_binding(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    if binding.meta.deleted.is_some() {
        return Decision::default();
    } else if !binding.records.unreadable.is_empty() {
        let records = list(&binding.records.unreadable);
        let reason = format!("left alone: {records} is damaged or from a later release; `moorline release` drops it");
        return Report::new(State::Invalid, reason).into();
    }
    if let Some(pruned) = prune::rule::decide(world, binding, now) {
        return pruned.then(staging::rules::works::without_template(world, binding));
    }
    let standing = Standing::of(world, binding, now);
    let claim = match &standing {
        Standing::Claimed(policy) => deletion::rules::stamp::decide(world, binding, policy),
        Standing::Going => Decision::default(),
        Standing::Foreign => deletion::rules::loss::foreign(binding),
        Standing::Unexplained => deletion::rules::confine::decide(world, binding, None)
            .then(deletion::rules::loss::unexplained(world, binding)),
        Standing::BeingUnclaimed(loss) => {
            Report::after(loss, State::Waiting, "Karmada has yet to take its claim off").into()
        }
        Standing::TemplateUnread(stamp) => deletion::rules::loss::template_unread(binding, stamp.as_ref()),
        Standing::Lost(lost) => after_loss(world, binding, lost, now),
    };
    let owner = if let Standing::Claimed(policy) = standing { Some(policy) } else { None };
    // The right to patch a template may be missing for good, and that write must not keep the others waiting.
    let may_be_refused = claim.step.as_ref().is_some_and(|step| matches!(step.target, Target::Template(_)));
    let (early, late) = if may_be_refused { (Decision::default(), claim) } else { (claim, Decision::default()) };
    // Any change of the spec makes Karmada render and dispatch the workload. So a pause begins first, and then the gates
    // are set. The render that a gate asks for comes after the pause.
    let (pause, gates) =
        (overrides::rules::pause::decide(world, binding, now), holding::rules::gate::decide(world, binding, now));
    let begins_pause = pause.step.is_some() && !binding.suspended;
    let is_late = begins_pause || gates.step.as_ref().is_some_and(|step| step.changes_spec());
    let (gates, late_gates) = if is_late { (Decision::default(), gates) } else { (gates, Decision::default()) };
    let placement = (!migration::is_pending(binding)).then(|| for_placement(world, binding, owner, now));
    deletion::rules::detach::decide(world, binding, now)
        .then(staging::rules::works::decide(world, binding))
        .then(gates)
        .then(pause.with(early))
        .then(late_gates)
        .then(migration::of_binding(world, binding))
        .then(data::rule::decide(world, binding, now))
        .then(moves::rules::companion::decide(world, binding))
        .then(holding::rules::holds::decide(world, binding))
        .then(placement)
        .then(moves::rules::notes::decide(world, binding))
        .then(prune::rule::note(world, binding))
        .then(outage::rule::decide(world, binding, now))
        .then(late)
        .then(world.template(&binding.workload).map(|template| problems(&template.settings, None)))
}

/// The loss is recorded while the policy can still be read, and the old claim goes before anything is removed.
fn after_loss(world: &World, binding: &Binding, lost: &Lost, now: Timestamp) -> Decision {
    let record = deletion::rules::loss::decide(world, binding, lost, now).with(deletion::rules::confine::decide(
        world,
        binding,
        Some(lost),
    ));
    let removal = deletion::rules::removal::decide(world, binding, lost, now)
        .then(deletion::rules::copies::decide(world, binding, &lost.loss, now));
    match record.step.is_none().then(|| deletion::rules::unclaim::decide(world, binding, lost)).flatten() {
        Some(unclaim) => unclaim.or_if_observing(removal),
        None => record.then(removal),
    }
}

/// Keeping a copy goes before adding one, and that before moving one.
fn for_placement(world: &World, binding: &Binding, owner: Option<&Policy>, now: Timestamp) -> Decision {
    if let Some(moving) = &binding.records.moving {
        // A guarded move can last, and meanwhile the scheduler may need help as it does at any other time.
        let case = owner.filter(|_| moving.is_guarded()).and_then(|policy| Case::of(world, binding, policy, now));
        let case = case.filter(|_| binding.scheduled() != Scheduled::Pending);
        let help = case.map(keep_running);
        return moves::rules::progress::decide(world, binding, moving, owner, now).then(help);
    }
    let Some(policy) = owner else { return last_copy::rule::without_policy(world, binding) };
    let Some(case) = Case::of(world, binding, policy, now) else {
        return moves::rules::rebalance::out_of_reach(binding, world.rules.config.of(policy));
    };
    match binding.scheduled() {
        Scheduled::Pending => moves::rules::rebalance::awaiting_scheduler(binding),
        Scheduled::Placed | Scheduled::Stuck | Scheduled::Nowhere => {
            // A drain goes before a request, and that before what the policy's settings ask for.
            let start = drain::rule::decide(case).or_else(|| moves::rules::asked::decide(case));
            Decision::from(failback::rule::call_off(case))
                .then(keep_running(case))
                .then(start.unwrap_or_else(|| moves::rules::rebalance::decide(case)))
        }
    }
}

fn keep_running(case: Case) -> Decision {
    last_copy::rule::decide(case)
        .then(failback::rule::from_nowhere(case).unwrap_or_else(|| moves::rules::recovery::decide(case)))
}

fn problems(settings: &Declared, unreadable: Option<&str>) -> Decision {
    let spec =
        unreadable.map(|cause| format!("its spec cannot be read, so nothing within its reach is removed: {cause}"));
    let reports = settings.problems.iter().cloned().chain(spec).map(|reason| Report::new(State::Invalid, reason));
    Decision { reports: reports.collect(), ..Decision::default() }
}
