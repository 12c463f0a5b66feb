//! What each Work's gate should hold back. A subject that has a reason to do so has a `gate.rs`, and their terms add up.

use crate::holding::works::is_paused;
use crate::objects::{Binding, Terms, Work};
use crate::overrides::pause::has_lost_override;
use crate::world::World;
use crate::{data, deletion, moves, overrides};

pub fn wanted(world: &World, binding: &Binding, work: &Work) -> Terms {
    let (cluster, has) = (work.cluster(), work.terms());
    // The first two follow from records. `Observe` mode begins none of the others, and lets those go on that have begun.
    let unless_new = |has_begun: bool, reason: fn(&World, &Binding, &Work) -> Terms| {
        if has_begun || !world.rules.config.observing() { reason(world, binding, work) } else { Terms::default() }
    };
    let terms = moves::gate::terms(world, binding, work)
        .and(data::gate::terms(binding, cluster, world.has_departed(binding, cluster)))
        .and(unless_new(has.may_withhold(), overrides::gate::terms));
    attainable(terms.and(until_deleted(binding, work)), binding, work)
        .and(unless_new(has.withholds, deletion::gate::terms))
}

/// What a gate withholds stays so once the binding no longer asks for the Work. Karmada's cache may be behind, and then
/// it renders the Work once more before it deletes it.
fn until_deleted(binding: &Binding, work: &Work) -> Terms {
    let withheld = Terms { at_least: None, at_most: None, ..work.terms() };
    if binding.is_rendered_for(work.cluster()) { Terms::default() } else { withheld }
}

/// The terms that the binding alone calls for. The webhook sets these before it admits a write, since Karmada renders
/// within milliseconds of one.
pub(crate) fn by_records(binding: &Binding, cluster: &str) -> Terms {
    moves::gate::by_records(binding, cluster)
        .and(data::gate::terms(binding, cluster, false))
        .and(overrides::gate::by_records(binding, cluster))
}

/// A paused Work may be rendered without an override that has gone, so its manifest is not one to hold on to. Where the
/// member must not lose that override, the Work stays suspended instead.
pub(crate) fn attainable(terms: Terms, binding: &Binding, work: &Work) -> Terms {
    let withholds = terms.withholds && (work.terms().withholds || !is_paused(binding, work));
    let has_overrides = !(work.overrides.is_empty() && work.cluster_overrides.is_empty());
    // Until Karmada renders again, a Work shows a pause that has ended, whose reason is no longer on record.
    let may_have_lost_one =
        has_lost_override(binding) || (has_overrides && !binding.suspended && is_paused(binding, work));
    let is_bare = work.suspended && work.applied && may_have_lost_one && !work.terms().may_withhold();
    let suspends = terms.suspends || (is_bare && terms.keeps_overrides.is_some());
    Terms {
        withholds,
        suspends,
        keeps_overrides: terms.keeps_overrides.filter(|_| has_overrides && !withholds),
        ..terms
    }
}
