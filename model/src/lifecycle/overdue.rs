//! Preserved Works that Karmada cannot finish with.
//!
//! It takes its marks off the member's copy, and then its finalizer off the Work. If that second write meets a conflict,
//! every retry fails, because the copy is no longer Karmada's. Only its log says so, which leaves time as the one sign.

use jiff::{SignedDuration, Timestamp};

use crate::decision::Decision;
use crate::objects::{Key, Work};
use crate::settings::later;
use crate::world::World;

/// Long, since a Work that was only waiting its turn would leave Karmada's marks on the copy.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

pub fn decide(world: &World, key: &Key, now: Timestamp) -> Decision {
    let free = |work: &Work| {
        let since = work.deleted?.max(world.cluster(work.cluster())?.ready?);
        let (step, due) = (super::abandon(work)?, later(since, PATIENCE));
        let message = format!("Karmada cannot finish with the Work for {}, so it goes; the copy stays", work.cluster());
        Some(if now < due { Decision::at(due) } else { step.warning("Unblocked", message).into() })
    };
    let works = world.works(key).iter().filter(|_| !world.rules.config.observing());
    works.filter_map(free).fold(Decision::default(), Decision::then)
}
