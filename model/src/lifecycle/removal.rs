//! `Withdraw` and `Detach`, from the end of `handover` until the Works are gone.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::loss::{origin, waiting};
use super::{holds, standing};
use crate::decision::{Confirm, Decision, Edit, Report, State, Step};
use crate::names::APPLIED_PLACEMENT;
use crate::objects::{Binding, Share, Template};
use crate::placement::stale;
use crate::records::{Budget, Course, Loss};
use crate::settings::catalog::WITHDRAW_BUDGET;
use crate::settings::{Action, later};
use crate::text::list;
use crate::world::World;

/// The flag has Karmada write to the member again, and the status that follows must reach the Work before its deletion.
/// [`super::overdue`] says what a collision of the two does.
const AFTER_PRESERVING: SignedDuration = SignedDuration::from_secs(2);

/// All that the finding "no live policy selects this workload" rests on.
pub(super) fn evidence(world: &World, binding: &Binding, template: &Template) -> [Confirm; 2] {
    let namespace = &binding.workload.key.namespace;
    let policies = world.rules.policies_reaching(namespace).map(|policy| policy.meta.clone()).collect();
    [
        Confirm::Policies(namespace.to_string(), policies),
        Confirm::Template(binding.workload.clone(), Box::new(template.clone())),
    ]
}

/// Empties the binding instead of deleting it: a claim that landed on a terminating binding would be lost.
fn clear(world: &World, binding: &Binding, edit: Edit) -> Step {
    let fields = ["clusters", "placement", "gracefulEvictionTasks"];
    let edit = fields.into_iter().fold(edit, |edit, field| edit.spec(field, Value::Null));
    let seen = world.template(&binding.workload).map(|template| evidence(world, binding, template));
    Step::on(binding, edit.annotate(APPLIED_PLACEMENT, None).forget::<Course>()).confirming(seen.into_iter().flatten())
}

pub(super) fn start(world: &World, binding: &Binding, loss: &Loss, now: Timestamp) -> Decision {
    let detaching = loss.action == Action::Detach;
    let budget = world.rules.config.global().limit(&WITHDRAW_BUDGET).filter(|_| !detaching);
    let blocked = match loss.budget {
        Budget::Exceeded => {
            let reason =
                format!("{}; withdraw-budget is used up, so it waits for `moorline release budget`", origin(loss));
            Some(Report::new(State::OverBudget, reason).into())
        }
        Budget::Unchecked if budget.is_some_and(|budget| world.recent_withdrawals(now) >= budget) => {
            Some(Step::on(binding, Edit::default().record(&Loss { budget: Budget::Exceeded, ..loss.clone() })).into())
        }
        _ if detaching => preserve(world, binding, loss, now),
        _ => None,
    };
    if let Some(blocked) = blocked.or_else(|| shelter_dependencies(world, binding, loss)) {
        return blocked;
    }
    let edit = Edit::default().record(&Loss { removed: Some(now), ..loss.clone() });
    let clusters =
        if binding.clusters.is_empty() { "no cluster".into() } else { list(Share::names(&binding.clusters)) };
    let (reason, done) = if detaching { ("Detached", "detached in") } else { ("Withdrawn", "withdrawn from") };
    let step = clear(world, binding, edit).saying(reason, format!("{}; {done} {clusters}", origin(loss)));
    step.exclusively(budget.is_some()).into()
}

/// Gets `preserveResourcesOnDeletion` onto every Work. Only a Work's own flag counts when it is deleted.
fn preserve(world: &World, binding: &Binding, loss: &Loss, now: Timestamp) -> Option<Decision> {
    let wait = |what: String| Some(waiting(loss, &what).into());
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
    let detaches = |it: &Binding| standing::prospect(world, it) == Some(Action::Detach);
    for dependency in world.dependencies(parent).filter(|it| it.meta.deleted.is_none()) {
        let mut clusters: BTreeSet<String> =
            Share::names(dependency.required_for(&parent.meta.key)).into_iter().collect();
        clusters.retain(|it| !(dependency.is_in(it) && standing::owner(world, dependency).is_some()));
        let name = &dependency.workload;
        if clusters.is_empty() || world.template_is_gone(name) {
            continue;
        }
        if world.template(name).is_none() || !dependency.records.unreadable.is_empty() {
            return Some(waiting(loss, &format!("its dependency {name} cannot be read")).into());
        }
        let why = match standing::protection(world, dependency, loss.action) {
            Some(why) => why,
            None if !dependency.is_placed() && standing::successor(world, dependency).is_some() => {
                "another policy selects it"
            }
            None if loss.action == Action::Withdraw => continue,
            None if dependency.suspended => "detaching would write its suspended manifest to the members",
            None if detaches(dependency)
                || (dependency.placement.is_none() && world.parents(dependency).all(detaches)) =>
            {
                let shows = |cluster: &String| world.work(dependency, cluster).is_some_and(|work| work.preserves);
                if dependency.preserves && clusters.iter().all(shows) {
                    continue;
                }
                let what = format!("the Works of its dependency {name} do not show preserveResourcesOnDeletion yet");
                return Some(waiting(loss, &what).into());
            }
            None => "a detached workload needs it, and it cannot be detached while others use it",
        };
        if let Some(step) = holds::lasting(dependency, parent, clusters) {
            return Some(
                step.saying("Kept", format!("stays although {} is going, because {why}", parent.workload)).into(),
            );
        }
    }
    None
}

/// The clusters that a removed workload, or one of its dependencies, has yet to leave.
pub fn remnants<'a>(world: &'a World, binding: &'a Binding) -> BTreeSet<&'a str> {
    let strays = |it: &'a Binding| {
        let targets = it.targets();
        world.works(&it.meta.key).iter().map(|work| work.cluster()).filter(move |cluster| !targets.contains(cluster))
    };
    let unheard = world.dependencies(binding).flat_map(|it| it.required_for(&binding.meta.key));
    let works = world.dependencies(binding).chain([binding]).flat_map(strays);
    works.chain(unheard.map(|share| share.name.as_str())).collect()
}

pub(super) fn finish(world: &World, binding: &Binding, loss: &Loss, now: Timestamp) -> Decision {
    if binding.is_placed() {
        // The scheduler's own patch has no precondition, so a pass that was in flight can put clusters back.
        return clear(world, binding, Edit::default()).into();
    }
    let left = remnants(world, binding);
    if left.is_empty() {
        // Left set, it would be passed on to every dependency that it shares. Unset too soon, it would take the flag off
        // Works that another detaching workload still brings: its own, or those of a shared dependency.
        let mut sharers = world.dependencies(binding).chain([binding]).flat_map(|it| world.parents(it));
        let done = loss.preserving && !sharers.any(|it| standing::prospect(world, it) == Some(Action::Detach));
        let edit = Edit::default().preserve(false).record(&Loss { preserving: false, ..loss.clone() });
        return if done { Step::on(binding, edit).into() } else { Decision::default() };
    }
    let named =
        left.into_iter().map(|name| if world.is_ready(name) { name.into() } else { format!("{name} (not ready)") });
    let report = Report::new(State::Leaving, format!("{}; Karmada has yet to finish in {}", origin(loss), list(named)));
    // Karmada does not notice that a member is back, and has been backing off all through its outage.
    let removed = loss.removed.map(Timestamp::as_second);
    let returned = |name: &str| world.cluster(name).is_some_and(|it| it.ready.map(Timestamp::as_second) >= removed);
    let hurry = stale::clear(world, binding, returned, now).unwrap_or_default();
    Decision { reports: vec![Report { since: loss.removed, ..report }], ..hurry }
}
