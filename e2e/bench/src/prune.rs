//! Deleting many templates: with no guard against stock Karmada, and under a budget with an undo.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use moorline_e2e::bed::object::Object;
use moorline_e2e::bed::{Bed, moorline};
use moorline_e2e::harness::fixtures::{M1, deployment};
use serde_json::json;

use crate::measure::{self, compare};
use crate::rollout::{reach, rest};

const BUDGET: usize = 10;

pub async fn run(bed: &Bed, count: usize) -> Result<()> {
    let all = shipped(bed, "stock", count).await?;
    let stock = delete(bed, &all, 0).await?;
    bed.moorline.start().await?;
    let all = shipped(bed, "moorline", count).await?;
    compare(&format!("Deleting {count} unguarded templates, against without"), "s", delete(bed, &all, 0).await?, stock);

    bed.fleet.api.apply(&moorline::config().with(json!({"data": {"withdraw-budget": BUDGET.to_string()}}))).await?;
    let all = shipped(bed, "budget", count).await?;
    delete(bed, &all, count - BUDGET).await?;
    reports(bed, "status -n budget", "OverBudget").await?;
    bed.fleet.api.apply_all(&all).await?;
    reach(bed, "budget", count).await?;
    reports(bed, "status -n budget --wait --timeout 5m", "Nothing").await?;
    let (mut removed, mut changed) = (0, 0);
    for it in &all {
        let events = bed.fleet.member(M1)?.events(it)?;
        let was_removed = events.iter().any(|it| it.is_deletion());
        removed += usize::from(was_removed);
        changed += usize::from(!was_removed && events.iter().any(|it| it.object["spec"] != events[0].object["spec"]));
    }
    println!(
        "A prune of {count} under a budget of {BUDGET} removed {removed}, and its undo changed {changed} of the rest"
    );
    ensure!((removed, changed) == (BUDGET, 0), "the budget did not hold");
    Ok(())
}

async fn reports(bed: &Bed, words: &str, answer: &str) -> Result<()> {
    moorline_e2e::wait::seconds(10).await;
    bed.moorline.command(words)?.ok().await?.says(&[answer])
}

async fn shipped(bed: &Bed, namespace: &str, count: usize) -> Result<Vec<Object>> {
    let all: Vec<Object> = (0..count).map(|index| deployment(&format!("web-{index}"), 1).within(namespace)).collect();
    measure::open_namespace(bed, namespace).await?;
    bed.fleet.api.apply_all(&all).await?;
    bed.fleet.api.apply(&measure::pair(namespace, &[M1])[0]).await?;
    reach(bed, namespace, count).await?;
    rest(bed, namespace).await?;
    Ok(all)
}

/// Seconds until the member has no more than `left` of them.
async fn delete(bed: &Bed, all: &[Object], left: usize) -> Result<f64> {
    let started = Instant::now();
    stream::iter(all).map(|it| bed.fleet.api.delete(it)).buffer_unordered(8).try_for_each(async |_| Ok(())).await?;
    reach(bed, all[0].namespace(), left).await?;
    Ok(started.elapsed().as_secs_f64())
}
