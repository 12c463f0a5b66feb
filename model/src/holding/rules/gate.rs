//! Keeps the gate on each Work as it should be.
//!
//! Karmada does not notice a gate that opens, and renders again only when the binding's spec changes. So the binding
//! first notes that a render is due, and that note goes with the change of its spec, after the last gate.

use jiff::Timestamp;

use crate::answer::{Decision, Edit, Report, State, Step, writes};
use crate::holding::gate::{by_records, wanted};
use crate::objects::{Binding, Gate, Scheduled, Terms, Work};
use crate::overrides::gate::is_stranded;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    let (needs_render, mut waits) = (binding.notes().needs_render, Decision::default());
    for work in world.works(&binding.meta.key).iter().filter(|work| !work.terminating()) {
        let (mut terms, before) = (wanted(world, binding, work), work.gate.as_ref().and_then(|gate| gate.ahead));
        // Some other write may have raised the generation, and have made the one that was reviewed fail for now.
        let has_come = |generation| generation <= binding.generation && !by_records(binding, work.cluster()).is_open();
        let ahead = before.filter(|it| now < it.until && !it.generation.is_some_and(has_come));
        if let Some(ahead) = ahead {
            (terms, waits) = (terms.and(work.terms()), waits.then(Decision::at(ahead.until)));
        }
        waits = waits.then(report(world, binding, work, terms));
        if before == ahead && work.gate.as_ref().map(|gate| gate.terms) == Some(terms).filter(|terms| !terms.is_open())
        {
            continue;
        } else if lets_more_through(work.terms(), terms) && !needs_render {
            return Step::noting(binding, |notes| notes.needs_render = true).into();
        }
        return Step::on_work(work, Edit::default().update(&Gate { terms, ahead })).into();
    }
    let nudge = || writes::nudge(binding, now).noting(binding, |notes| notes.needs_render = false);
    waits.then(needs_render.then(|| Step::on(binding, nudge())))
}

fn lets_more_through(before: Terms, after: Terms) -> bool {
    before.and(after) != after
}

/// A move has its own report.
fn report(world: &World, binding: &Binding, work: &Work, terms: Terms) -> Option<Report> {
    let is_at_rest = binding.scheduled() == Scheduled::Placed && binding.records.moving.is_none();
    if terms.keeps_overrides.is_some()
        && is_at_rest
        && is_stranded(world, binding, work.cluster())
        && binding.notes().next.wanted.is_none()
    {
        let what =
            "so it keeps its overrides there, and gets no edit that would cost it one; `moorline rebalance` moves it";
        return Some(Report::new(State::Kept, format!("its placement no longer allows {}, {what}", work.cluster())));
    }
    let is_told = !terms.suspends || binding.records.moving.is_some() || binding.is_paused() || !work.applied;
    let reason = || format!("it gets no edits in {}, since an override that it runs with has gone", work.cluster());
    (!is_told).then(|| Report::new(State::Kept, reason()))
}
