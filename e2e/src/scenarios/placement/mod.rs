//! Placements that follow the fleet, judged by the fewest replicas that were ready at any moment.

pub mod apis;
pub mod application;
pub mod drain;
pub mod failback;
pub mod guarded;
pub mod interrupted;
pub mod join;
pub mod last_copy;
pub mod overlapping;
pub mod rebalance;
pub mod scheduler;
pub mod unguarded;
pub mod unmovable;
pub mod upgrade;

use std::time::Duration;

use anyhow::Result;

use crate::bed::object::Object;
use crate::harness::Case;
use crate::harness::fixtures::{M1, M2};

/// How long new replicas take to become ready during a move. Any dip lasts about this long.
pub const START_UP: Duration = Duration::from_secs(3);

/// A move that was going to start has done so by now: `stable-for` and a margin.
const PAST_STABLE: u64 = 6;

/// A policy that divides replicas among the labelled clusters, and again when those change.
fn rebalancing(t: &Case, workloads: &[&Object]) -> Object {
    t.policy("place", workloads).on_labelled().divided().set("rebalance", "Auto")
}

/// Runs six replicas on [`M1`], the one labelled cluster. Returns the revision from which to judge.
async fn six_on_m1(t: &Case, web: &Object, policy: &Object) -> Result<u64> {
    t.label_clusters(&[M1], true).await?;
    running(t, web, &[policy], &[(M1, 6)]).await
}

/// Applies the objects and waits for `web` to run as `spread`. From then on, new replicas take [`START_UP`].
pub async fn running(t: &Case, web: &Object, objects: &[&Object], spread: &[(&str, u64)]) -> Result<u64> {
    t.apply(&[objects, &[web]].concat()).await?;
    let since = t.runs(web, spread).await?;
    t.pods_take(START_UP);
    Ok(since)
}

/// Starts a move from six replicas on [`M1`] to three on each, which stalls because the new ones never get ready.
async fn stalled_move(t: &Case, web: &Object, policy: &Object) -> Result<u64> {
    let since = six_on_m1(t, web, policy).await?;
    t.pods_take(Duration::MAX);
    t.label_clusters(&[M2], true).await?;
    t.member_has(M2, web, "starting", |held| held.count("/spec/replicas") == 3).await?;
    Ok(since)
}
