//! Why a workload is not held while someone moves it, and why Moorline does not move it itself.

use crate::moves::application::is_marked_movable;
use crate::moves::readiness;
use crate::objects::records::{Goal, NotedTraits};
use crate::objects::{Binding, Kind, Share, Template};
use crate::settings::{Config, MakeBeforeBreak};
use crate::world::World;

/// What only a workload's Works show. The controller and `plan` read them, and the webhook goes by the controller's note.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    against_two_copies: Option<&'static str>,
    /// It runs two Pods for one in its own updates, or is marked `movable`.
    may_surge: bool,
}

impl Traits {
    fn seen(world: &World, binding: &Binding) -> Self {
        let may_surge = !never_surges(world, binding) || is_marked_movable(world, binding);
        Self { against_two_copies: by_works(world, binding), may_surge }
    }

    pub(crate) fn noted(binding: &Binding) -> Self {
        let NotedTraits { unguarded, never_surges, vouched_for } = binding.notes().traits;
        let may_surge = vouched_for || (surges_by_default(&binding.workload.kind).is_some() && !never_surges);
        Self { against_two_copies: unguarded.then_some("its Works rule that out"), may_surge }
    }

    /// Why this setting of `make-before-break` does not hold the workload when someone moves it.
    pub(crate) fn against_holding(
        self,
        config: &Config,
        binding: &Binding,
        template: Option<&Template>,
        setting: MakeBeforeBreak,
    ) -> Option<&'static str> {
        let hazard = || by_binding(config, binding, template).or(self.against_two_copies);
        match setting {
            MakeBeforeBreak::Off => Some("it is set to false"),
            MakeBeforeBreak::IfItSurges if !self.may_surge => hazard().or(Some(
                "it never runs two Pods for one in its own updates; if it may, set moorline.dev/make-before-break to true",
            )),
            MakeBeforeBreak::IfItSurges | MakeBeforeBreak::On => hazard(),
        }
    }
}

/// The note from which [`Traits::noted`] gives the webhook the same answer. Most workloads need none.
pub(crate) fn to_note(world: &World, binding: &Binding) -> NotedTraits {
    let kind = &binding.workload.kind;
    let is_guarded = binding.claim.is_some() && binding.records.stamp.as_ref().is_some_and(|stamp| stamp.guarded);
    // The webhook reads the template only of a kind that has to be marked `movable`.
    let template = world.template(&binding.workload).filter(|_| !kind.is_movable());
    if !is_guarded || by_binding(&world.rules.config, binding, template).is_some() {
        return NotedTraits::default();
    }
    let never_surges = never_surges(world, binding);
    NotedTraits {
        unguarded: by_works(world, binding).is_some(),
        never_surges: never_surges && surges_by_default(kind).is_some(),
        vouched_for: never_surges && is_marked_movable(world, binding),
    }
}

pub fn against_holding(world: &World, binding: &Binding, setting: MakeBeforeBreak) -> Option<&'static str> {
    Traits::seen(world, binding).against_holding(
        &world.rules.config,
        binding,
        world.template(&binding.workload),
        setting,
    )
}

fn by_binding(config: &Config, binding: &Binding, template: Option<&Template>) -> Option<&'static str> {
    let kind = &binding.workload.kind;
    let is_vouched_for = kind.is_movable() || template.is_some_and(|it| config.of(it).movable());
    if kind.is("Job") && !is_vouched_for {
        Some("a Job would run again; if it may, mark it moorline.dev/movable")
    } else if !is_vouched_for {
        Some(
            "Moorline cannot tell when this kind is ready, or whether it may run twice; if it may, mark it moorline.dev/movable",
        )
    } else if kind.is_volume() {
        Some(LOSES_DATA)
    } else if binding.preserves {
        Some("preserveResourcesOnDeletion would leave the old copy running")
    } else if binding.placement.as_ref().is_some_and(|placement| placement.has_workload_affinity()) {
        Some("the scheduler does not see the copy that a move holds, so its workload affinity could be broken")
    } else {
        None
    }
}

const LOSES_DATA: &str = "its data would stay behind";

/// Why the old copy may not run beside a new one, or why nothing would tell when the new one can take over.
pub(crate) fn against_two_copies(world: &World, binding: &Binding) -> Option<&'static str> {
    against_holding(world, binding, MakeBeforeBreak::On)
}

fn by_works(world: &World, binding: &Binding) -> Option<&'static str> {
    let works = world.works(&binding.meta.key);
    let has_volumes =
        works.iter().any(|work| work.has_volumes) || world.dependencies(binding).any(|it| it.workload.kind.is_volume());
    if has_volumes {
        Some("its volumes would start empty")
    } else if binding.is_divided() && works.iter().any(|work| work.replicas.is_none()) {
        Some("its replica count is not at /spec/replicas, so it cannot be held up meanwhile")
    } else if binding.is_divided() && !works.is_empty() && !readiness::is_counted(world, binding) {
        Some("it reports no status.readyReplicas, so nothing tells when new replicas are ready")
    } else {
        None
    }
}

/// Whether a kind's controller runs two Pods for one in an update, unless told otherwise. `None` if it never does.
/// A kind that runs nothing loses nothing by a second copy, a CronJob never gets one, and `movable` vouches for the rest.
fn surges_by_default(kind: &Kind) -> Option<bool> {
    if kind.is("StatefulSet") || kind.is("ReplicaSet") { None } else { Some(!kind.is("DaemonSet")) }
}

/// Whether it never runs two Pods for one in its own updates.
fn never_surges(world: &World, binding: &Binding) -> bool {
    let (kind, mut works) = (&binding.workload.kind, world.works(&binding.meta.key).iter());
    surges_by_default(kind)
        .is_none_or(|default| kind.group() == "apps" && works.any(|it| !it.surges.unwrap_or(default)))
}

/// Why Moorline starts no move to `goal`. Where someone else does, these further reasons are no bar to holding it.
pub(crate) fn against_moving(world: &World, binding: &Binding, goal: &Goal) -> Option<&'static str> {
    // The member of a suspended Work may never have been sent its count.
    let sent = world.works(&binding.meta.key).iter().filter(|work| !work.suspended);
    let mut counts = sent.filter_map(|work| work.ready_replicas.zip(work.replicas));
    let is_suspended_in = |name: &String| binding.is_in(name) || goal.clusters.contains(name);
    let is_suspended = (binding.suspended && !binding.is_paused()) || binding.suspended_by_user().any(is_suspended_in);
    let is_raised = |it: &Share| {
        readiness::overridden(world, binding, &it.name) && readiness::ready(world, binding, it) > binding.replicas
    };
    let would_shrink = binding.clusters.iter().any(is_raised)
        && !goal.clusters.iter().any(|it| readiness::overridden(world, binding, it));
    against_two_copies(world, binding).or(if readiness::is_autoscaled(world, binding) && !is_suspended {
        None
    } else if counts.any(|(ready, given)| ready > given) {
        Some("more replicas run than Karmada asks for, and a new copy would have fewer")
    } else if would_shrink {
        Some("an override gives it more replicas than it would have in the other clusters")
    } else if binding.workload.kind.stores_data() {
        Some(LOSES_DATA)
    } else if is_suspended {
        Some("its dispatching is suspended")
    } else {
        None
    })
}
