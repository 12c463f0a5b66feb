//! Pauses a workload for a deleted override, and ends any pause once that is safe.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::answer::Reason;
use crate::answer::{Confirm, Decision, Edit, Report, State, Step, writes};
use crate::deletion::claim::owner;
use crate::holding::{Wishes, works};
use crate::names::{APPLIED_CLUSTER_OVERRIDES, APPLIED_OVERRIDES};
use crate::objects::records::{Pause, PauseReason};
use crate::objects::{Binding, Match, Override, Policy, Target};
use crate::overrides::exposure;
use crate::overrides::exposure::Exposure;
use crate::overrides::pause::{Outlook, extended, has_lost_override, is_suspended_by_user, over};
use crate::overrides::render::{Render, overdue};
use crate::settings::later;
use crate::text::list;
use crate::world::World;

/// How long a withdrawn binding stays paused, in case a scheduling pass that was in flight puts clusters back.
const AFTER_REMOVAL: SignedDuration = SignedDuration::from_secs(5);
const BETWEEN_NUDGES: SignedDuration = SignedDuration::from_secs(3);
/// How long a pause waits for a workload to arrive in its new cluster. The deleted override still applies meanwhile.
const FOR_AN_ARRIVAL: SignedDuration = SignedDuration::from_secs(10);

/// How long a template that has come back waits for the overrides that it had.
const FOR_A_REVERT: SignedDuration = SignedDuration::from_mins(10);

/// The clusters that it was held in for the pause go in the same write, as they would have without one.
pub(crate) fn lift(world: &World, binding: &Binding) -> Edit {
    let stays = |cluster: &str| binding.is_evicted_from(cluster) || binding.is_suspended_in(cluster);
    let holds = binding.holds().retaining(|it| !it.why.is_own() || stays(&it.cluster));
    Wishes { pause: None, suspended: is_suspended_by_user(world, binding), holds: &holds, ..Wishes::of(binding) }.edit()
}

/// The template whose labels let the pause end under `policy`. Karmada leaves its claim on a relabelled template, so the
/// binding's version does not show that the policy has stopped selecting it.
fn deciding_labels(world: &World, binding: &Binding, policy: &Policy) -> Option<Confirm> {
    let is_owned = |it: &&Binding| owner(world, it).is_some_and(|owner| owner.meta.uid == policy.meta.uid);
    let workload = &[binding].into_iter().chain(world.parents(binding)).find(is_owned)?.workload;
    let template = world.template(workload).filter(|_| policy.selects(workload, None) != Match::Yes)?;
    Some(Confirm::template(workload, template))
}

pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    let deleted: Vec<&Override> = world.rules.deleted_overrides_reaching(&binding.meta.key.namespace).collect();
    let answer = pausing(world, binding, &deleted, now);
    if deleted.is_empty() { answer } else { answer.or_if_observing(pausing(world, binding, &[], now)) }
}

fn pausing(world: &World, binding: &Binding, deleted: &[&Override], now: Timestamp) -> Decision {
    let (mut going, mut names, mut decision) = (BTreeMap::new(), Vec::new(), Decision::default());
    for it in deleted.iter().copied() {
        match exposure::of(world, binding, it, now) {
            Exposure::NeedsPause => {
                going.insert(it.meta.uid.to_string(), world.rules.config.of(it).settle());
                names.push(it);
            }
            Exposure::Settling(until) => decision = decision.then(Decision::at(until)),
            Exposure::Safe | Exposure::InUse(_) | Exposure::Preserved | Exposure::Unprotected(_) => {}
        }
    }
    let current = binding.records.pause.as_deref();
    if current.is_none() && going.is_empty() {
        return decision;
    }
    let last_moment = names.iter().filter_map(|it| it.meta.deleted).min().map(|at| later(at, FOR_AN_ARRIVAL));
    let is_closing = world.rules.is_closing(&binding.meta.key.namespace);
    if let Some(until) = last_moment
        .filter(|until| now < *until && current.is_none() && !is_closing && works::is_arriving(world, binding))
    {
        return decision.then(Decision::at(until));
    }
    let mut pause = extended(binding, PauseReason::DeletedOverride, Timestamp::MIN, now);
    let is_new = going.keys().any(|uid| !pause.overrides.contains_key(uid));
    if is_new {
        pause = Pause { why: PauseReason::DeletedOverride, since: now, until: pause.until.max(now), ..pause };
    }
    // `settle` counts from when the override is gone, since a replacement of the same name can come no sooner.
    let gone = pause.overrides.iter().filter(|(uid, _)| !going.contains_key(*uid));
    pause.until = gone.map(|(_, settle)| later(now, *settle)).fold(pause.until, Timestamp::max);
    pause.overrides = going;

    if current != Some(&pause) || !binding.suspended {
        let mut step = Wishes { pause: Some(&pause), ..Wishes::of(binding) }.write();
        if is_new {
            // The policy is read again: if it has just been set to Detach, the override must stay instead.
            let message = format!("paused while {} is being deleted", list(&names));
            step = step.saying(Reason::Paused, message).while_unchanged(owner(world, binding));
        }
        decision = decision.then(step);
    }
    if names.is_empty() {
        return decision.then(ending(world, binding, &pause, now));
    }
    decision.then(Report::new(State::Paused, format!("{} is being deleted", list(names))).since(pause.since))
}

fn ending(world: &World, binding: &Binding, pause: &Pause, now: Timestamp) -> Decision {
    let why = match pause.why {
        PauseReason::NewPolicy => "its policy was new",
        PauseReason::NewWorkload => "it was new",
        PauseReason::DeletedOverride => "an override of it was deleted",
        PauseReason::UnmatchedOverride => "an override stopped selecting it",
        PauseReason::DeletedTemplate => "its template has come back",
    };
    let report = |state: State, what: &str| Report::new(state, format!("{why}, and {what}")).since(pause.since);
    // Kubernetes empties a namespace one kind at a time, so the policy can outlive its overrides by more than `settle`.
    if world.rules.is_closing(&binding.meta.key.namespace) {
        return report(State::Paused, "it stays paused until it goes with its namespace").into();
    }
    let resume = |policy: Option<&Policy>| {
        let config = &world.rules.config;
        let settings = policy.map_or(config.global(), |policy| config.of(policy));
        let settled = policy.map_or(Timestamp::MIN, |policy| settings.settled_after(policy.meta.created));
        let (until, by) =
            (over(world, binding, pause, settings).max(settled), policy.map_or("Karmada".into(), Policy::to_string));
        let missing = pause.awaits.iter().filter(|key| world.rules.overriding(key).is_none());
        let (missing, last_moment) =
            (list(missing.map(|key| Target::Override(key.clone()))), later(pause.since, FOR_A_REVERT));
        if !missing.is_empty() && now < last_moment {
            let what = format!("it waits for {missing}, which it had before; `moorline release` dispatches it without");
            return report(State::Paused, &what).until(last_moment).into();
        } else if now < until {
            let what = format!("{by} dispatches it once the rest of that change has had time to come");
            return report(State::Paused, &what).until(until).into();
        } else if let Some(waiting) = awaiting_render(world, binding, pause, now, |what| report(State::Paused, what)) {
            return waiting;
        }
        let labels = policy.filter(|_| has_lost_override(binding)).and_then(|it| deciding_labels(world, binding, it));
        let step = Step::on(binding, lift(world, binding)).while_unchanged(policy).confirming(labels);
        Decision::from(match Render::of(world, binding, pause, pause.since) {
            Render::Lacks(it) => {
                step.warning(Reason::Resumed, format!("{by} dispatches it, although its Works still do not show {it}"))
            }
            Render::Current | Render::Doubtful(_) => {
                step.saying(Reason::Resumed, format!("the pause is over, and {by} dispatches it"))
            }
        })
    };
    match Outlook::of(world, binding, has_lost_override(binding)) {
        Outlook::Resumes(policy) => resume(Some(policy)),
        Outlook::Foreign => resume(None),
        Outlook::AwaitsRetry => Decision::default(),
        Outlook::Spent if world.works(&binding.meta.key).iter().any(|work| !work.terminating()) => Decision::default(),
        Outlook::Spent => {
            let removed = binding.records.loss.as_ref().and_then(|loss| loss.removed);
            let until = later(removed.unwrap_or(pause.until), AFTER_REMOVAL);
            if now < until { Decision::at(until) } else { Step::on(binding, lift(world, binding)).into() }
        }
        Outlook::AwaitsClaim(policy) => report(State::Paused, &format!("{policy} has yet to claim it")).into(),
        Outlook::AwaitsWithdrawal => report(State::Paused, "it stays paused until it is withdrawn").into(),
        Outlook::Frozen => {
            report(State::Frozen, "it has no policy now; it stays paused until one claims it, or `moorline release`")
                .into()
        }
    }
}

/// What keeps the pause from ending although its time is up: the Works must have the overrides that they should.
fn awaiting_render(
    world: &World,
    binding: &Binding,
    pause: &Pause,
    now: Timestamp,
    report: impl Fn(&str) -> Report,
) -> Option<Decision> {
    let mut spares = world.rules.spares_reaching(&binding.meta.key.namespace);
    if let Some(original) =
        spares.find(|it| it.selects(&binding.workload, None) != Match::No).and_then(Override::original)
    {
        return Some(report(&format!("{} is being made anew", Target::Override(original))).into());
    }
    let nudge = |uid: &str| {
        let pause = Pause { rechecked: Some((uid.into(), now)), ..pause.clone() };
        Decision::from(Step::on(binding, writes::nudge(binding, now).record(&pause)))
    };
    let (it, next) = match (Render::of(world, binding, pause, now), &pause.rechecked) {
        (Render::Current, _) => return None,
        (Render::Doubtful(it), _) => {
            (it, forget_overrides(world, binding).map_or_else(|| nudge(&it.meta.uid), Decision::from))
        }
        (Render::Lacks(it), None) => (it, Decision::default()),
        // Karmada writes nothing if its cache still had the Work with those names.
        (Render::Lacks(it), Some((uid, at))) if now >= later(*at, BETWEEN_NUDGES) => (it, nudge(uid)),
        (Render::Lacks(it), Some((_, at))) => (it, Decision::at(later(*at, BETWEEN_NUDGES))),
    };
    Some(next.then(report(&format!("Karmada has yet to render it with {it}")).until(overdue(it))))
}

/// Takes the names of applied overrides off a Work, so that only a later render can put them there.
fn forget_overrides(world: &World, binding: &Binding) -> Option<Step> {
    let targets = binding.targets();
    let mut rendered = world
        .works(&binding.meta.key)
        .iter()
        .filter(|it| !it.terminating() && !it.terms().may_withhold() && targets.contains(it.cluster()));
    let work = rendered.find(|it| !(it.overrides.is_empty() && it.cluster_overrides.is_empty()))?;
    let edit = Edit::default().annotate(APPLIED_OVERRIDES, None).annotate(APPLIED_CLUSTER_OVERRIDES, None);
    Some(Step::on_work(work, edit))
}
