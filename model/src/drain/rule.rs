//! Moves a workload off a cluster that has the drain taint, whatever its policy's settings.

use crate::answer::Decision;
use crate::drain::{drained, way_out};
use crate::moves::case::Case;
use crate::moves::timing::{not_moving, timing};
use crate::objects::records::Mover;
use crate::text::list;

/// `None` if none of its clusters is being drained.
pub fn decide(case: Case) -> Option<Decision> {
    let Case { world, binding, placement, now, .. } = case;
    let since = drained(world, binding).map(|cluster| cluster.retainted.unwrap_or(cluster.changed)).min()?.min(now);
    let names = list(drained(world, binding).map(|cluster| cluster.name()));
    Some(match way_out(world, binding, placement) {
        Ok(goal) => timing(case, &goal, since, Mover::Drain)
            .or_if_observing(not_moving(format!("in Observe mode; the drain of {names} would move it to {goal}"))),
        Err(why) => not_moving(format!("it stays in {names} in spite of the drain, because {why}")),
    })
}
