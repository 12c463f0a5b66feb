//! `Withdraw` and `Detach`, from the loss of the policy until the Works are gone.

use std::collections::BTreeSet;
use std::fmt::Display;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::answer::Reason;
use crate::answer::{Decision, Edit, Report, State, Step, writes};
use crate::data;
use crate::deletion::claim;
use crate::deletion::removal;
use crate::deletion::removal::{AFTER_PRESERVING, Removal};
use crate::deletion::standing::Lost;
use crate::holding::{Wishes, for_parent, works};
use crate::names::APPLIED_PLACEMENT;
use crate::objects::records::{Budget, LastLook, Loss, Notes, Why};
use crate::objects::{Binding, Share};
use crate::settings::{Action, later};
use crate::text::list;
use crate::world::World;

/// Long enough for Karmada to follow an emptied binding to its dependencies by itself.
const FOR_THE_DISTRIBUTOR: SignedDuration = SignedDuration::from_secs(5);

pub fn decide(world: &World, binding: &Binding, Lost { loss, successor, .. }: &Lost, now: Timestamp) -> Decision {
    let consequence = |state: State| Report::after(loss, state, removal::consequence(world, binding, loss));
    match Removal::of(world, binding, loss, *successor, now) {
        Removal::AwaitingClaim(policy) => waiting(loss, format!("{policy} selects it and has yet to claim it")),
        // The rule for pauses reports a paused one, as frozen.
        Removal::Kept => {
            (!binding.clusters.is_empty() && !binding.is_paused()).then(|| consequence(State::Kept)).into()
        }
        Removal::AwaitingUnclaim => waiting(loss, "handover starts once Karmada has finished with that policy"),
        Removal::AwaitingHandover(due) => consequence(State::Waiting).until(due).into(),
        Removal::AwaitingRollback => Decision::default(),
        Removal::OverBudget => {
            let limit = if removal::is_past_limit(world, binding, loss) { "max-withdraw" } else { "withdraw-budget" };
            Report::after(
                loss,
                State::OverBudget,
                format!("{limit} is used up, so it waits for `moorline release budget`"),
            )
            .into()
        }
        Removal::Due => start(world, binding, loss, now),
        Removal::Leaving(since) => finish(world, binding, loss, since, now),
    }
}

fn waiting(loss: &Loss, what: impl Display) -> Decision {
    Report::after(loss, State::Waiting, what).into()
}

/// Empties the binding instead of deleting it: a claim that landed on a terminating binding would be lost.
fn empty(world: &World, binding: &Binding, loss: &Loss) -> Step {
    let mut loss = loss.clone();
    if loss.action == Action::Withdraw {
        let works = world.works(&binding.meta.key).iter().map(|work| work.cluster().to_owned());
        loss.unconfirmed.extend(works.chain(Share::names(&binding.clusters)).map(|name| (name, LastLook::default())));
    } else {
        loss.detached_in.extend(Share::names(&binding.clusters));
    }
    let (holds, data) = (binding.holds().retaining(|it| it.why.parent().is_some()), data::current(world, binding));
    let edit =
        Wishes { holds: &holds, data: &data, notes: &Notes::default(), evictions: &[], ..Wishes::of(binding) }.edit();
    let edit = edit.spec("clusters", Value::Null).spec("placement", Value::Null);
    let seen = world.template(&binding.workload).map(|template| claim::evidence(world, binding, template));
    Step::on(binding, edit.annotate(APPLIED_PLACEMENT, None).record(&loss)).confirming(seen.into_iter().flatten())
}

fn start(world: &World, binding: &Binding, loss: &Loss, now: Timestamp) -> Decision {
    let detaching = loss.action == Action::Detach;
    let budget = world.rules.config.global().withdraw_budget().filter(|_| !detaching);
    let is_used_up = || {
        budget.is_some_and(|it| world.withdrawals(now).count() >= it) || removal::is_past_limit(world, binding, loss)
    };
    let stays = |cluster: &String| !detaching && data::why_it_stays(world, binding, cluster).is_some();
    let (kept, leaving): (Vec<String>, Vec<String>) = Share::names(&binding.clusters).into_iter().partition(stays);
    let is_kept_whole = leaving.is_empty() && !kept.is_empty();
    if loss.budget == Budget::Unchecked && !is_kept_whole && is_used_up() {
        return Step::on(binding, Edit::default().record(&Loss { budget: Budget::Exceeded, ..loss.clone() })).into();
    }
    let preserving = detaching.then(|| preserve(world, binding, loss, now)).flatten();
    if let Some(preparing) = preserving.or_else(|| shelter_dependencies(world, binding, loss)) {
        return preparing;
    }
    let limit = loss.limit.filter(|_| removal::leaves_a_cluster(world, binding));
    let removed = Loss { removed: Some(now), limit, ..loss.clone() };
    let clusters = if leaving.is_empty() { "no cluster".into() } else { list(leaving) };
    let (reason, done) = match loss.action {
        Action::Detach => (Reason::Detached, format!("detached in {clusters}")),
        _ if is_kept_whole => (Reason::DataKept, format!("it holds data, and stays in {}", list(kept))),
        Action::Withdraw | Action::Keep => (Reason::Withdrawn, format!("withdrawn from {clusters}")),
    };
    let doubt = data::doubt(world, binding).filter(|_| !detaching).map(|it| format!(", but {it}")).unwrap_or_default();
    let step = empty(world, binding, &removed).saying(reason, format!("{}; {done}{doubt}", loss.origin()));
    step.exclusively(budget.is_some() || limit.is_some()).into()
}

/// Gets `preserveResourcesOnDeletion` onto every Work. Only the flag on the Work itself counts when it is deleted.
fn preserve(world: &World, binding: &Binding, loss: &Loss, now: Timestamp) -> Option<Decision> {
    let wait = |what: String| Some(waiting(loss, what));
    // A preserved Work cannot be deleted while its cluster is down, and would then block an unjoin.
    let down: Vec<_> = binding.clusters.iter().map(|share| &share.name).filter(|name| !world.is_ready(name)).collect();
    if !down.is_empty() {
        return wait(format!("detaching waits for {} to be ready", list(down)));
    }
    if !binding.evictions.is_empty() {
        return wait("detaching waits for an eviction to end".into());
    }
    // Karmada writes a preserved Work to the member as it goes, and never finishes if the object is not there. A Work
    // that the member refuses is not waited for, and is abandoned afterwards.
    let is_behind = |name: &&String| {
        world.work(binding, name).is_some_and(|work| work.suspended || !(work.applied || work.refused))
    };
    let behind = list(binding.clusters.iter().map(|share| &share.name).filter(is_behind));
    if !behind.is_empty() {
        return wait(format!("detaching waits for its Work in {behind} to be applied, and not suspended"));
    }
    if !binding.preserves {
        let due = Some(later(now, AFTER_PRESERVING));
        let edit = Edit::default().preserve(true).record(&Loss { preserving: true, due, ..loss.clone() });
        return Some(Step::on(binding, edit).into());
    }
    let bare = binding.clusters.iter().map(|share| &share.name);
    let bare: Vec<_> = bare.filter(|name| !world.work(binding, name).is_some_and(|work| work.preserves)).collect();
    if bare.is_empty() {
        None
    } else {
        wait(format!("the Work for {} does not show preserveResourcesOnDeletion yet", list(bare)))
    }
}

/// Attached dependencies leave with their parent. Holds those that must not, and waits for those that detach too.
fn shelter_dependencies(world: &World, parent: &Binding, loss: &Loss) -> Option<Decision> {
    for dependency in world.dependencies(parent).filter(|it| it.meta.deleted.is_none()) {
        let mut clusters: BTreeSet<String> =
            Share::names(dependency.required_for(&parent.meta.key)).into_iter().collect();
        clusters.retain(|it| !(dependency.is_in(it) && claim::owner(world, dependency).is_some()));
        let name = &dependency.workload;
        if clusters.is_empty() || world.template_is_gone(name) {
            continue;
        }
        if world.template(name).is_none() || !dependency.records.unreadable.is_empty() {
            return Some(waiting(loss, format!("its dependency {name} cannot be read")));
        }
        // Its data must be held before it is withdrawn, and no longer be once it is preserved.
        let data = data::current(world, dependency);
        if data != *dependency.data() {
            return Some(Wishes { data: &data, ..Wishes::of(dependency) }.write().into());
        }
        let is_preserved = |cluster: &String| world.work(dependency, cluster).is_some_and(|work| work.preserves);
        if let Some(why) = removal::why_dependency_stays(world, dependency, loss.action) {
            let Some(step) = for_parent(dependency, parent, Why::Kept, clusters) else { continue };
            return Some(
                step.saying(Reason::Kept, format!("stays although {} is going, because {why}", parent.workload)).into(),
            );
        } else if loss.action == Action::Detach && !(dependency.preserves && clusters.iter().all(is_preserved)) {
            let what = format!("the Works of its dependency {name} do not show preserveResourcesOnDeletion yet");
            return Some(waiting(loss, what));
        }
    }
    None
}

fn finish(world: &World, binding: &Binding, loss: &Loss, since: Timestamp, now: Timestamp) -> Decision {
    if binding.is_placed() {
        // The scheduler's patch has no precondition, so a pass that was in flight can put clusters back.
        return empty(world, binding, loss).into();
    }
    let left = removal::remnants(world, binding);
    if left.is_empty() {
        // `preserveResourcesOnDeletion` must not stay set, since Karmada passes it on to shared dependencies. It stays
        // while another workload that is being detached requires this one or a dependency of it, and so needs the flag.
        let entries = world.dependencies(binding).chain([binding]).flat_map(Binding::parents);
        let mut sharers = entries.filter_map(|entry| world.binding(&entry.key()));
        let done = loss.preserving && !sharers.any(|it| removal::is_being_detached(world, it));
        let edit = Edit::default().preserve(false).record(&Loss { preserving: false, ..loss.clone() });
        return if done { Step::on(binding, edit).into() } else { Decision::default() };
    }
    let named =
        left.into_iter().map(|name| if world.is_ready(name) { name.into() } else { format!("{name} (not ready)") });
    let report = Report::after(loss, State::Leaving, format!("Karmada has yet to finish in {}", list(named)));
    // Karmada does not notice that a member is back, and has been backing off all through its outage.
    let returned =
        |name: &str| world.cluster(name).and_then(|it| it.ready).is_some_and(|at| at.as_second() >= since.as_second());
    let hurry =
        Decision::from(works::terminating(world, binding, returned).map(|work| writes::hurry(world, work, now)));
    forgotten_dependency(world, binding, since, now).then(hurry.without_reports()).then(report.since(since))
}

/// At start-up Karmada skips bindings without clusters. If it was down when this one was emptied, it never takes the
/// clusters out of the dependencies' `requiredBy`.
fn forgotten_dependency(world: &World, parent: &Binding, since: Timestamp, now: Timestamp) -> Decision {
    let key = &parent.meta.key;
    let has_left = world.works(key).iter().all(|work| work.terminating() || parent.is_rendered_for(work.cluster()));
    let mut forgotten =
        world.dependencies(parent).filter(|it| it.meta.deleted.is_none() && !it.required_for(key).is_empty());
    let Some(dependency) = forgotten.next().filter(|_| has_left) else { return Decision::default() };
    if now < later(since, FOR_THE_DISTRIBUTOR) {
        return Decision::at(later(since, FOR_THE_DISTRIBUTOR));
    }
    let mut entries = dependency.required_by.clone();
    entries.iter_mut().filter(|entry| entry.is(key)).for_each(|entry| entry.clusters.clear());
    Decision::from(Wishes { required_by: &entries, ..Wishes::of(dependency) }.write())
        .or_if_observing(Decision::default())
}
