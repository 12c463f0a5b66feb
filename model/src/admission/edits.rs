//! Warns of an edit of a placement that takes running workloads out of a cluster with nothing to hold them.

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::{application, claim, eligibility, hazards};
use crate::objects::{Binding, Cluster, Placement, Policy, Workload};
use crate::settings::Config;
use crate::text::list;
use crate::world::World;

/// The workloads that an edit would move unguarded, gathered page by page.
#[derive(Debug, Default)]
pub struct Unguarded {
    /// Those that `make-before-break` would hold, and the clusters that they leave.
    for_want_of_it: (Vec<Workload>, BTreeSet<String>),
    /// Those that it does not hold, by the reason.
    in_spite_of_it: BTreeMap<&'static str, Vec<Workload>>,
    /// Not every workload has been looked at.
    pub partial: bool,
}

impl Unguarded {
    /// `world` has the policy as it was, and `new` is the edited one.
    pub fn add(&mut self, world: &World, new: &Policy) {
        let is_guarded = world.rules.config.with(&new.settings).makes_before_break();
        let is_its = |it: &&Binding| claim::owner(world, it).is_some_and(|owner| owner.meta.key == new.meta.key);
        for binding in world.bindings_naming(&new.meta.key).filter(is_its).filter(|it| claim::wants(world, new, it)) {
            let Some(old) = binding.placement.as_deref().filter(|_| !binding.clusters.is_empty()) else { continue };
            let left = left(world, binding, old, &new.placement);
            let may_shrink = binding.replicas > 0 && new.placement.divides() && !old.divides_as(&new.placement);
            let edited =
                Binding { placement: Some(new.placement.clone()), preserves: new.preserves, ..binding.clone() };
            match hazards::against_two_copies(world, &edited) {
                Some(why) if !left.is_empty() || (is_guarded && may_shrink) => {
                    self.in_spite_of_it.entry(why).or_default().push(binding.workload.clone());
                }
                None if !left.is_empty() && !is_guarded => {
                    // Workloads are named before what only goes with them.
                    let (named, clusters) = &mut self.for_want_of_it;
                    let at = if application::is_companion(world, binding) { named.len() } else { 0 };
                    named.insert(at, binding.workload.clone());
                    clusters.extend(left);
                }
                Some(_) | None => {}
            }
        }
    }

    /// The names come last, since a client may cut a long warning short.
    pub fn warnings(&self, config: &Config, policy: &Policy) -> Vec<String> {
        let (named, clusters) = &self.for_want_of_it;
        let unasked = (!named.is_empty()).then(|| {
            format!(
                "without moorline.dev/make-before-break: \"true\", what this edit may take out of {} goes before its new \
                 replicas are ready: {}",
                list(clusters),
                list(named)
            )
        });
        let unheld = self.in_spite_of_it.iter().map(|(why, named)| {
            format!("this edit moves what make-before-break does not hold, because {why}: {}", list(named))
        });
        let unchecked = self.partial.then(|| {
            let rest = if config.with(&policy.settings).makes_before_break() {
                "make-before-break does not hold those that may not run twice"
            } else {
                "without moorline.dev/make-before-break, any that this edit moves may dip"
            };
            format!("not all workloads of {policy} could be checked in time; {rest}")
        });
        unasked.into_iter().chain(unheld).chain(unchecked).collect()
    }
}

/// The clusters that the workload is in, and that the scheduler would or might take from it under the new placement.
fn left(world: &World, binding: &Binding, old: &Placement, new: &Placement) -> Vec<String> {
    let ahead = &new.groups()[new.group_index(&binding.scheduling.group)..];
    let fit = eligibility::first_fit(world, binding, new, ahead).unwrap_or_default();
    let overflow = &new.groups()[new.group_index(&fit.group)].overflow_affinities;
    let weight = |it: &Cluster| new.static_weight(it).filter(|_| binding.replicas > 0);
    let total: i128 = fit.clusters.iter().filter_map(|name| weight(world.cluster(name)?)).map(i128::from).sum();
    let is_divided_anew = !old.divides_as(new) || new.groups() != old.groups();
    let is_too_light = |weight: i64| is_divided_anew && i128::from(weight) * i128::from(binding.replicas) < total;
    let is_spread_anew = !new.spread_constraints.is_empty() && new.spread_constraints != old.spread_constraints;
    let stays = |it: &Cluster| {
        (fit.clusters.contains(it.name()) || overflow.iter().any(|tier| tier.matches(it)))
            && !weight(it).is_some_and(is_too_light)
            && !(is_spread_anew && fit.clusters.len() > 1)
    };
    let present = binding.clusters.iter().map(|share| &share.name);
    present.filter(|name| !world.cluster(name).is_some_and(stays)).cloned().collect()
}
