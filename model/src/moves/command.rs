//! `moorline rebalance`: one move to where the policy would place a workload afresh. `undrain` lists the same workloads.

use jiff::Timestamp;
use serde::Serialize;

use crate::answer::{Edit, Step};
use crate::deletion::claim;
use crate::moves::moving::{Case, Start, failing_back_with};
use crate::moves::{afresh, application};
use crate::objects::records::{Course, Mover};
use crate::objects::{Binding, Share, Workload};
use crate::settings::Failback;
use crate::settings::catalog::{MAX_MOVES, REBALANCE};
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

/// `None` if it is where its policy would put it, or has none.
pub fn item(world: &World, binding: &Binding, now: Timestamp) -> Option<Item> {
    let case = case(world, binding, now)?;
    let goal = afresh::goal(case)?;
    let config = &world.rules.config;
    let reason = if config.observing() {
        Some("mode is Observe".into())
    } else if config.global().limit(&MAX_MOVES) == Some(0) {
        Some("max-moves is 0".into())
    } else {
        Start::of(case, &goal, now, Mover::Setting).obstacle().filter(|_| binding.records.moving.is_none())
    };
    let is_automatic = match case.placement.group_index(&goal.group) < case.groups().0.len() {
        true => case.settings.failback() == Failback::Auto,
        false => case.settings.is_on(&REBALANCE) && binding.is_divided(),
    };
    let (from, to) = (Share::names(&binding.clusters), goal.clusters.into_iter().collect());
    Some(Item { workload: binding.workload.clone(), from, to, reason, is_automatic })
}

/// The rest of its application, where that has to move with it.
pub fn along<'a>(world: &'a World, binding: &'a Binding, now: Timestamp) -> Vec<&'a Binding> {
    let Some(goal) = case(world, binding, now).and_then(afresh::goal) else { return Vec::new() };
    let mut rest = failing_back_with(world, binding, &goal);
    // The workloads go first, so that no companion is asked in vain.
    rest.sort_by_key(|it| application::is_companion(world, it));
    rest
}

/// Records the request, which also ends any backoff. `None` once it is there.
pub fn ask(binding: &Binding, now: Timestamp) -> Option<Step> {
    let course = Course { asked: Some(now), ..binding.course().fulfilled() };
    binding.course().asked.is_none().then(|| Step::on(binding, Edit::default().record(&course)))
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
    let is_leaving = |name: &String| {
        world.work(binding, name).is_some() && world.is_ready(name) && !binding.targets().contains(name.as_str())
    };
    let course = binding.course();
    if course.asked.is_some() || binding.records.moving.is_some() || course.left.iter().any(is_leaving) {
        Outcome::UnderWay
    } else if course.failures > 0 || item(world, binding, now).is_some_and(|it| it.reason.is_some()) {
        Outcome::Failed
    } else {
        Outcome::Done
    }
}
