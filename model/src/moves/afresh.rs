//! Where a workload's policy would put it if it were new.

use crate::moves::case::Case;
use crate::objects::records::Goal;
use crate::scheduling::eligibility;

/// `None` if it is there already, or no cluster fits.
pub(crate) fn goal(Case { world, binding, placement, .. }: Case) -> Option<Goal> {
    let goal = eligibility::first_fit(world, binding, placement, placement.groups())?;
    let is_behind = placement.group_index(&goal.group) < placement.group_index(&binding.scheduling.group);
    let lacks = |name: &String| {
        !binding.is_in(name) && world.cluster(name).is_some_and(|it| placement.static_weight(it) != Some(0))
    };
    // The scheduler keeps any other kind of placement up to date by itself.
    let has_a_choice = binding.is_divided() || !placement.spread_constraints.is_empty();
    let is_uneven =
        goal.clusters.iter().any(lacks) || binding.clusters.iter().any(|it| !goal.clusters.contains(&it.name));
    let is_by_capacity = binding.is_divided() && !placement.has_static_weights() && goal.clusters.len() > 1;
    (!binding.clusters.is_empty() && (is_behind || is_by_capacity || (has_a_choice && is_uneven))).then_some(goal)
}
