//! How promptly a staged roll-out goes on or goes back, and what staging costs a large batch.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use moorline_e2e::bed::Bed;
use moorline_e2e::bed::object::Object;
use moorline_e2e::bed::pods::IMAGE;
use moorline_e2e::harness::fixtures::{M1, M2, deployment};
use moorline_e2e::wait;

use crate::measure::{self, compare};
use crate::rollout::{PATIENCE, rest};

pub const MEMBERS: [&str; 3] = [M1, M2, "m3"];
const SOAK: f64 = 2.0;
const TIMEOUT: f64 = 5.0;
const SETTLE: f64 = 1.0;
const EDITS: usize = 5;

pub async fn run(bed: &Bed, count: usize) -> Result<()> {
    bed.moorline.start().await?;
    reaction(bed).await?;
    let (all, policy) = shipped(bed, "batch", count).await?;
    let started = Instant::now();
    for third in all.chunks(count.div_ceil(3)) {
        edit(bed, third, "app:2").await?;
    }
    let unstaged = started.elapsed().as_secs_f64();
    stage(bed, &policy.set("stage-timeout", "20m")).await?;
    let started = Instant::now();
    edit(bed, &all, "app:3").await?;
    let staged = started.elapsed().as_secs_f64() - 2.0 * SOAK;
    compare(&format!("{count} workloads in three stages, less soaks, against three edits"), "s", staged, unstaged);
    Ok(())
}

async fn shipped(bed: &Bed, namespace: &str, count: usize) -> Result<(Vec<Object>, Object)> {
    let all: Vec<Object> = (0..count).map(|index| deployment(&format!("web-{index}"), 1).within(namespace)).collect();
    let policy = measure::pair(namespace, &MEMBERS)[0].set("settle", &format!("{SETTLE}s"));
    measure::open_namespace(bed, namespace).await?;
    bed.fleet.api.apply(&policy).await?;
    edit(bed, &all, "app:1").await?;
    rest(bed, namespace).await?;
    Ok((all, policy))
}

async fn stage(bed: &Bed, policy: &Object) -> Result<()> {
    bed.fleet.api.apply(&policy.set("rollout", "Staged").set("soak", &format!("{SOAK}s"))).await?;
    gate(bed, policy).await?;
    rest(bed, policy.namespace()).await
}

async fn gate(bed: &Bed, it: &Object) -> Result<()> {
    bed.moorline.command(&format!("status --wait --ready --timeout 5m -n {}", it.namespace()))?.ok().await.map(drop)
}

/// Applies the image, and waits until every member has it.
async fn edit(bed: &Bed, all: &[Object], image: &str) -> Result<()> {
    bed.fleet.api.apply_all(&all.iter().map(|it| it.running_image(image)).collect::<Vec<_>>()).await?;
    wait::within(PATIENCE, &format!("{image} to be everywhere"), || async {
        for (member, it) in bed.fleet.members.iter().flat_map(|member| all.iter().map(move |it| (member, it))) {
            ensure!(member.holds(it)?.is_some_and(|it| it.text(IMAGE) == image), "{} lacks it in {it}", member.name);
        }
        Ok(())
    })
    .await
}

/// When the member last came to have this image.
fn arrival(bed: &Bed, member: &str, it: &Object, image: &str) -> Result<Timestamp> {
    let events = bed.fleet.member(member)?.events(it)?;
    let has = events.iter().rev().skip_while(|it| it.object.text(IMAGE) != image);
    let first = has.take_while(|it| it.object.text(IMAGE) == image).last();
    first.map(|it| it.received).with_context(|| format!("{member} never had {image}"))
}

async fn reaction(bed: &Bed) -> Result<()> {
    let (all, policy) = shipped(bed, "reaction", 1).await?;
    let (web, [mut onward, mut back, mut gates]) = (&all[0], [0.0_f64; 3]);
    for round in 0..EDITS {
        let replicas = 2 + round as u64;
        bed.fleet.members.iter().for_each(|it| it.pods.take(web.namespace(), Duration::from_secs(2)));
        bed.fleet.api.apply(&deployment(web.name(), replicas).within(web.namespace()).running_image("app:1")).await?;
        gate(bed, web).await?;
        let last = bed.fleet.members.iter().filter_map(|it| Some(it.events(web).ok()?.last()?.received)).max();
        gates = gates.max(Timestamp::now().duration_since(last.context("no event")?).as_secs_f64());
    }
    bed.fleet.members.iter().for_each(|it| it.pods.take(web.namespace(), Duration::ZERO));
    edit(bed, &all, "app:1").await?;
    stage(bed, &policy.set("stage-timeout", &format!("{TIMEOUT}s"))).await?;
    for round in 0..EDITS {
        let (good, bad) = (format!("good:{round}"), format!("broken:{round}"));
        edit(bed, &all, &good).await?;
        let between = arrival(bed, M2, web, &good)?.duration_since(arrival(bed, M1, web, &good)?);
        onward = onward.max(between.as_secs_f64() - SOAK);
        gate(bed, web).await?;
        bed.fleet.api.apply(&web.running_image(&bad)).await?;
        let undone = wait::until("the rollback", || async {
            let (sent, restored) = (arrival(bed, M1, web, &bad)?, arrival(bed, M1, web, &good)?);
            ensure!(restored > sent, "not yet");
            Ok(restored.duration_since(sent))
        });
        back = back.max(undone.await?.as_secs_f64() - TIMEOUT);
    }
    compare("Slowest gate after the last ready replica, against its target", "s", gates, 1.0);
    compare("Slowest next stage, in its member, after the soak, against its target", "s", onward, 2.0);
    compare("Slowest rollback, in its member, after the timeout, against its target", "s", back, 2.0);
    Ok(())
}
