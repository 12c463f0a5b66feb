//! Rolling out and withdrawing many workloads, on stock Karmada and then with Moorline, at Karmada's default rate limit.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use moorline_e2e::bed::Bed;
use moorline_e2e::bed::karmada::CONTROLLER_MANAGER;
use moorline_e2e::bed::object::Object;
use moorline_e2e::harness::fixtures::{M1, M2, deployment};
use moorline_e2e::wait;

use crate::measure::{self, compare};

pub const PATIENCE: Duration = Duration::from_secs(1200);
const SETTLE: f64 = 5.0;

pub async fn run(bed: &Bed, count: usize) -> Result<()> {
    let stock = cycle(bed, "stock", count, true).await?;
    bed.moorline.start().await?;
    let ours = cycle(bed, "moorline", count, false).await?;
    compare(&format!("Roll-out of {count} workloads, less settle, against without"), "s", ours.0 - SETTLE, stock.0);
    compare("Withdrawing them, against deleting all by hand", "s", ours.1, stock.1);
    Ok(())
}

/// One replica of each server and Karmada's controller manager, through the same roll-out and withdrawal.
pub async fn memory(bed: &Bed, count: usize) -> Result<()> {
    let servers = [bed.moorline.start_webhook("").await?, bed.moorline.start_controller("").await?];
    cycle(bed, "moorline", count, false).await?;
    let ours = servers.iter().map(|it| measure::peak(bed, &it.name)).sum::<Result<f64>>()?;
    compare(
        "Peak memory of both servers, against the controller manager",
        "MiB",
        ours,
        measure::peak(bed, CONTROLLER_MANAGER)?,
    );
    Ok(())
}

/// Waits until each member has this many Deployments.
pub async fn reach(bed: &Bed, namespace: &str, count: usize) -> Result<()> {
    let path = format!("{}?limit=1", deployment("", 0).within(namespace).collection());
    wait::within(PATIENCE, &format!("{count} workloads in each member"), || async {
        for member in &bed.fleet.members {
            let page = member.api.fetch(&path).await?.object()?;
            let there = page.items("/items").len() + page.count("/metadata/remainingItemCount") as usize;
            ensure!(there == count, "{} has {there}", member.name);
        }
        Ok(())
    })
    .await
}

/// Waits until Karmada has stopped writing to the templates, so that one phase's status updates do not slow the next.
pub async fn rest(bed: &Bed, namespace: &str) -> Result<()> {
    let (path, mut before) = (deployment("", 0).within(namespace).collection(), None);
    loop {
        wait::seconds(4).await;
        let newest = Some(bed.fleet.api.list(&path).await?.iter().map(Object::revision).max());
        if std::mem::replace(&mut before, newest) == newest {
            return Ok(());
        }
    }
}

/// Seconds to roll out, and to withdraw.
async fn cycle(bed: &Bed, namespace: &str, count: usize, by_hand: bool) -> Result<(f64, f64)> {
    let (api, [policy, zero]) = (&bed.fleet.api, measure::pair(namespace, &[M1, M2]));
    let templates: Vec<Object> =
        (0..count).map(|index| deployment(&format!("web-{index}"), 3).within(namespace)).collect();
    measure::open_namespace(bed, namespace).await?;
    api.apply_all(&templates).await?;
    rest(bed, namespace).await?;

    let started = Instant::now();
    api.apply_all(&[zero.clone(), policy.clone()]).await?;
    reach(bed, namespace, count).await?;
    let rolled_out = started.elapsed();
    rest(bed, namespace).await?;

    let started = Instant::now();
    api.delete(&policy).await?;
    api.delete(&zero).await?;
    if by_hand {
        // As `kubectl delete` does, which waits for the policies to go.
        wait::within(PATIENCE, "the policy to go", || async {
            ensure!(api.find(&policy).await?.is_none(), "it is there");
            Ok(())
        })
        .await?;
        stream::iter(&templates)
            .map(|it| api.delete(it))
            .buffer_unordered(8)
            .try_for_each(|_| async { Ok(()) })
            .await?;
    }
    reach(bed, namespace, 0).await?;
    println!("  {namespace}: rolled out in {rolled_out:.0?}, withdrawn in {:.0?}", started.elapsed());
    Ok((rolled_out.as_secs_f64(), started.elapsed().as_secs_f64()))
}
