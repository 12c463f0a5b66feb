//! What a safe move costs: how soon the old replicas go once the new ones are ready, and a drain against an eviction.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use moorline_e2e::bed::Bed;
use moorline_e2e::bed::fleet::DRAIN;
use moorline_e2e::bed::object::Object;
use moorline_e2e::bed::pods::ready_replicas;
use moorline_e2e::harness::fixtures::{M1, M2, deployment};
use moorline_e2e::wait::{self, LONG_PATIENCE};

use crate::measure::{self, compare, quantile};
use crate::rollout::rest;

const EDITS: usize = 20;
const DRAINED: usize = 200;

/// Gives a policy its placement.
type Shape = fn(&Object) -> Object;

pub async fn run(bed: &Bed) -> Result<()> {
    bed.moorline.start().await?;
    let_go(bed, "list", |policy, [_, to]| policy.on(&[to]), 0).await?;
    let_go(bed, "weights", |policy, [from, to]| policy.weighted(&[(from, 1), (to, 5)]), 1).await?;
    let shapes: [(&str, Shape); 2] =
        [("to a backup", |policy| policy.tiers(M1, M2)), ("divided", |policy| policy.on(&[M1, M2]).divided())];
    for (index, (name, shape)) in shapes.into_iter().enumerate() {
        let evicted = empty_m1(bed, &format!("evict-{index}"), shape, ("e2e.test/evict", "NoExecute")).await?;
        let drained = empty_m1(bed, &format!("drain-{index}"), shape, (DRAIN, "NoSchedule")).await?;
        compare(&format!("Drain of {DRAINED} workloads, {name}, against an eviction"), "s", drained, evicted);
    }
    Ok(())
}

/// Waits until each workload has so many replicas in m1 and m2, all ready.
async fn run_as(bed: &Bed, workloads: &[Object], spread: [(&str, u64); 2]) -> Result<()> {
    wait::within(LONG_PATIENCE, &format!("the workloads to run as {spread:?}"), || async {
        for (workload, (member, count)) in workloads.iter().flat_map(|it| spread.map(|share| (it, share))) {
            let held = bed.fleet.member(member)?.holds(workload)?;
            let counts = held.map(|it| (ready_replicas(&it), it.count("/spec/replicas")));
            ensure!(counts == (count > 0).then_some((count, count)), "{workload} has {counts:?} in {member}");
        }
        Ok(())
    })
    .await
}

/// Edits a placement back and forth, such that `remaining` of six replicas stay in the old cluster.
async fn let_go(bed: &Bed, name: &str, edit: fn(&Object, [&str; 2]) -> Object, remaining: u64) -> Result<()> {
    let (fleet, web) = (&bed.fleet, [deployment("web", 6).within(name)]);
    let policy = measure::pair(name, &[])[0].guarded().set("settle", "0s");
    measure::open_namespace(bed, name).await?;
    fleet.api.apply(&web[0]).await?;
    fleet.members.iter().for_each(|member| member.pods.take(name, Duration::from_secs(1)));
    let mut samples = Vec::new();
    for (round, [from, to]) in [[M1, M2], [M2, M1]].into_iter().cycle().take(EDITS + 1).enumerate() {
        fleet.api.apply(&edit(&policy, [from, to])).await?;
        run_as(bed, &web, [(from, remaining), (to, 6 - remaining)]).await?;
        let moment = |member: &str, test: &dyn Fn(&Object) -> bool| {
            let events = fleet.member(member)?.events(&web[0])?;
            let lately = events
                .iter()
                .rev()
                .take_while(|event| event.is_deletion() == (member == from && remaining == 0) && test(&event.object));
            lately.last().map(|event| event.received).context("the member sent no such event")
        };
        if round > 0 {
            let ready = moment(to, &|it| ready_replicas(it) == 6 - remaining)?;
            let gone = moment(from, &|it| remaining == 0 || it.count("/spec/replicas") == remaining)?;
            samples.push(gone.duration_since(ready).as_secs_f64());
        }
    }
    let [median, worst] = [0.5, 1.0].map(|share| quantile(&mut samples, share));
    println!("From ready to gone, {EDITS} edits of the {name}: median {median:.2} s, worst {worst:.2} s");
    fleet.api.delete(&web[0]).await?;
    Ok(())
}

/// Seconds from a taint on m1 until every workload runs in m2 alone. New replicas are ready at once.
async fn empty_m1(bed: &Bed, namespace: &str, shape: Shape, (key, effect): (&str, &str)) -> Result<f64> {
    let (api, policy) = (&bed.fleet.api, shape(&measure::pair(namespace, &[])[0]));
    let workloads: Vec<Object> = (0..DRAINED).map(|it| deployment(&format!("web-{it}"), 2).within(namespace)).collect();
    let is_divided = !policy["spec"]["placement"]["replicaScheduling"].is_null();
    measure::open_namespace(bed, namespace).await?;
    api.apply_all(&workloads).await?;
    api.apply(&policy).await?;
    run_as(bed, &workloads, if is_divided { [(M1, 1), (M2, 1)] } else { [(M1, 2), (M2, 0)] }).await?;
    rest(bed, namespace).await?;

    let started = Instant::now();
    bed.fleet.taint(M1, key, Some(effect)).await?;
    run_as(bed, &workloads, [(M1, 0), (M2, 2)]).await?;
    let took = started.elapsed().as_secs_f64();
    for object in workloads.iter().chain([&policy]) {
        api.delete(object).await?;
    }
    run_as(bed, &workloads, [(M1, 0), (M2, 0)]).await?;
    bed.fleet.taint(M1, key, None).await?;
    Ok(took)
}
