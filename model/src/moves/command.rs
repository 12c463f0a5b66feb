//! `moorline rebalance`: one move to where the policy would place a workload afresh. `undrain` lists the same workloads.

use jiff::Timestamp;
use serde::Serialize;

use crate::answer::Step;
use crate::deletion::claim;
use crate::failback;
use crate::moves::case::Case;
use crate::moves::start::Start;
use crate::moves::{afresh, application};
use crate::objects::records::Mover;
use crate::objects::{Binding, Share, Workload};
use crate::settings::Failback;
use crate::world::World;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Item {
    pub workload: Workload,
    pub from: Vec<String>,
    /// The scheduler chooses among these.
    pub to: Vec<String>,
    /// Why it stays, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Its policy's settings make the same move unasked.
    #[serde(skip)]
    pub is_automatic: bool,
}

fn case<'a>(world: &'a World, binding: &'a Binding, now: Timestamp) -> Option<Case<'a>> {
    Case::of(world, binding, claim::owner(world, binding)?, now).filter(|_| binding.records.unreadable.is_empty())
}

/// Why the controller starts no move at all.
pub(crate) fn why_nothing_moves(world: &World) -> Option<&'static str> {
    let config = &world.rules.config;
    config.observing().then_some("mode is Observe").or((config.global().max_moves() == 0).then_some("max-moves is 0"))
}

/// `None` if it is where its policy would put it, or has none.
pub fn item(world: &World, binding: &Binding, now: Timestamp) -> Option<Item> {
    let case = case(world, binding, now)?;
    let goal = afresh::goal(case)?;
    let obstacle =
        || Start::of(case, &goal, now, Mover::Setting).obstacle().filter(|_| binding.records.moving.is_none());
    let reason = why_nothing_moves(world).map(String::from).or_else(obstacle);
    let is_automatic = match failback::leads_back(case, &goal) {
        true => case.settings.failback() == Failback::Auto,
        false => case.settings.rebalances() && binding.is_divided(),
    };
    let (from, to) = (Share::names(&binding.clusters), goal.clusters.into_iter().collect());
    Some(Item { workload: binding.workload.clone(), from, to, reason, is_automatic })
}

/// The rest of its application, where that has to move with it.
pub fn along<'a>(world: &'a World, binding: &'a Binding, now: Timestamp) -> Vec<&'a Binding> {
    let Some(goal) = case(world, binding, now).and_then(afresh::goal) else { return Vec::new() };
    let mut rest = failback::rest_of_application(world, binding, &goal);
    // The workloads go first, so that no companion is asked in vain.
    rest.sort_by_key(|it| application::is_companion(world, it));
    rest
}

/// Records the request, which also ends any backoff. `None` once it is there.
pub fn ask(binding: &Binding, now: Timestamp) -> Option<Step> {
    let asking = Step::noting(binding, |notes| {
        *notes = notes.fulfilled();
        notes.next.asked = Some(now);
    });
    asking.filter(|_| binding.notes().next.asked.is_none())
}

/// How far a request has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    UnderWay,
    Done,
    /// The move was rolled back, declined or never started.
    Failed,
}

pub fn outcome(world: &World, binding: &Binding, now: Timestamp) -> Outcome {
    let is_leaving =
        |name: &String| world.work(binding, name).is_some() && world.is_ready(name) && !binding.is_rendered_for(name);
    let notes = binding.notes();
    if notes.next.asked.is_some() || binding.records.moving.is_some() || notes.left.iter().any(is_leaving) {
        Outcome::UnderWay
    } else if notes.backoff.failures > 0 || item(world, binding, now).is_some_and(|it| it.reason.is_some()) {
        Outcome::Failed
    } else {
        Outcome::Done
    }
}
