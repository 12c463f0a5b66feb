//! Warns of an edit of a placement that takes running workloads out of a cluster with nothing to hold them, that leaves
//! data behind, or that no cluster fits.

use std::collections::{BTreeMap, BTreeSet};

use crate::data;
use crate::deletion::claim;
use crate::moves::{application, hazards};
use crate::objects::{Binding, Placement, Policy, Share, Workload};
use crate::scheduling::eligibility;
use crate::scheduling::scheduler::{Size, schedule};
use crate::settings::MakeBeforeBreak;
use crate::text::list;
use crate::world::World;

/// What an edit does to a workload that is worth a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Concern {
    NoClusterFits,
    /// `make-before-break` would hold it, and is off.
    SwitchedOff,
    NotHeld(&'static str),
    LeavesData,
}

/// The workloads that an edit is worth a warning for, gathered page by page.
#[derive(Debug, Default)]
pub struct Unguarded {
    /// With the clusters that they leave.
    concerns: BTreeMap<Concern, (Vec<Workload>, BTreeSet<String>)>,
    /// Not every workload has been looked at.
    pub partial: bool,
}

impl Unguarded {
    /// `world` has the policy as it was, and `new` is the edited one.
    pub fn add(&mut self, world: &World, new: &Policy) {
        let is_its = |it: &&Binding| claim::owner(world, it).is_some_and(|owner| owner.meta.key == new.meta.key);
        for binding in world.bindings_naming(&new.meta.key).filter(is_its).filter(|it| claim::wants(world, new, it)) {
            let Some(old) = binding.placement.as_deref().filter(|_| !binding.clusters.is_empty()) else { continue };
            let left = left(world, binding, old, &new.placement);
            let Some(concern) = concern(world, binding, old, new, &left) else { continue };
            // Workloads are named before what only goes with them.
            let (named, clusters) = self.concerns.entry(concern).or_default();
            named.insert(
                if application::is_companion(world, binding) { named.len() } else { 0 },
                binding.workload.clone(),
            );
            clusters.extend(left);
        }
    }

    /// The names come last, since a client may cut a long warning short.
    pub fn warnings(&self, policy: &Policy) -> Vec<String> {
        let warnings = self.concerns.iter().map(|(concern, (named, clusters))| {
            let clusters = list(clusters);
            let what = match concern {
                Concern::NoClusterFits => format!("no cluster fits this placement, so keep-last-copy keeps these in {clusters}"),
                Concern::SwitchedOff => format!(
                    "moorline.dev/make-before-break is false, so what this edit may take out of {clusters} goes before its \
                     new replicas are ready"
                ),
                Concern::NotHeld(why) => format!("this edit moves what make-before-break does not hold, because {why}"),
                Concern::LeavesData => format!("data does not move, so these also stay in {clusters} until `moorline release`"),
            };
            format!("{what}: {}", list(named))
        });
        let unchecked = self.partial.then(|| {
            format!("not all workloads of {policy} could be checked in time; `moorline plan` says which this edit moves unguarded")
        });
        warnings.chain(unchecked).collect()
    }
}

fn concern(world: &World, binding: &Binding, old: &Placement, new: &Policy, left: &[String]) -> Option<Concern> {
    let settings = world.rules.config.of(new);
    let edited = Binding { placement: Some(new.placement.clone()), preserves: new.preserves, ..binding.clone() };
    let fits_nowhere = eligibility::first_fit(world, binding, &new.placement, new.placement.groups()).is_none();
    let may_shrink = binding.replicas > 0 && new.placement.divides() && !old.divides_as(&new.placement);
    match settings.make_before_break() {
        _ if fits_nowhere && settings.keep_last_copy() => Some(Concern::NoClusterFits),
        _ if left.iter().any(|name| data::why_it_stays(world, &edited, name).is_some()) => Some(Concern::LeavesData),
        MakeBeforeBreak::Off if left.is_empty() => None,
        MakeBeforeBreak::Off => {
            Some(hazards::against_two_copies(world, &edited).map_or(Concern::SwitchedOff, Concern::NotHeld))
        }
        _ if left.is_empty() && !may_shrink => None,
        setting @ (MakeBeforeBreak::IfItSurges | MakeBeforeBreak::On) => {
            hazards::against_holding(world, &edited, setting).map(Concern::NotHeld)
        }
    }
}

/// The clusters that the workload is in, and that the scheduler would or might take from it under the new placement.
fn left(world: &World, binding: &Binding, old: &Placement, new: &Placement) -> Vec<String> {
    let to = schedule(world, binding, new, Size::of(binding));
    // Where it has a choice, the scheduler prefers the clusters that the workload is in.
    let is_by_rule = (to.is_thinned && new.spread_constraints != old.spread_constraints) || new.has_static_weights();
    let mut names = Share::names(&binding.clusters);
    names.retain(|name| to.clusters.get(name).is_none_or(|it| !it.is_sure && is_by_rule));
    names
}
