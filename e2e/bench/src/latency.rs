//! How soon Moorline reacts on an idle fleet, against the time that it is allowed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use moorline_e2e::bed::object::Object;
use moorline_e2e::bed::{Bed, cluster};
use moorline_e2e::harness::fixtures::{M1, M2, deployment};
use moorline_e2e::wait;
use serde_json::json;

use crate::measure::{self, compare, quantile};

const REPEATS: usize = 5;
const STABLE_FOR: SignedDuration = SignedDuration::from_secs(2);

pub async fn run(bed: &Bed) -> Result<()> {
    bed.moorline.start().await?;
    let (mut deletes, mut starts, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..REPEATS {
        for on_delete in ["Keep", "Withdraw"] {
            deletes.push(deletion(bed, &format!("{}{index}", on_delete.to_lowercase()), on_delete).await?);
        }
        let (start, end) = a_move(bed, &format!("move{index}")).await?;
        starts.push(start);
        ends.push(end);
    }
    compare("Slowest override to go after its pair's delete, against 0.5 s", "s", quantile(&mut deletes, 1.0), 0.5);
    compare("Slowest move to start after stable-for, against 2 s", "s", quantile(&mut starts, 1.0), 2.0);
    compare("Slowest move to let go once ready, against 2 s", "s", quantile(&mut ends, 1.0), 2.0);
    Ok(())
}

async fn runs(bed: &Bed, member: &str, web: &Object, replicas: u64) -> Result<()> {
    wait::until(&format!("{web} in {member}"), || async {
        let copy = bed.fleet.member(member)?.api.get(web).await?;
        ensure!(
            copy.count("/spec/replicas") == replicas && copy.count("/status/readyReplicas") == replicas,
            "{}",
            copy["status"]
        );
        Ok(())
    })
    .await?;
    wait::seconds(1).await;
    Ok(())
}

async fn deletion(bed: &Bed, namespace: &str, on_delete: &str) -> Result<f64> {
    let (api, web, [policy, zero]) =
        (&bed.fleet.api, deployment("web", 3).within(namespace), measure::pair(namespace, &[M1]));
    measure::open_namespace(bed, namespace).await?;
    api.apply_all(&[
        web.clone(),
        zero.clone(),
        policy.set("on-delete", on_delete).set("settle", "0s").set("handover", "1h"),
    ])
    .await?;
    runs(bed, M1, &web, 0).await?;
    let started = Instant::now();
    api.delete(&policy).await?;
    api.delete(&zero).await?;
    while api.find(&zero).await?.is_some() {
        ensure!(started.elapsed() < wait::PATIENCE, "{zero} stays");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(started.elapsed().as_secs_f64())
}

async fn a_move(bed: &Bed, namespace: &str) -> Result<(f64, f64)> {
    let (api, web, [policy, _]) =
        (&bed.fleet.api, deployment("web", 6).within(namespace), measure::pair(namespace, &[]));
    let label =
        async |member: &str| api.patch(&cluster(member), json!({"metadata": {"labels": {namespace: "yes"}}})).await;
    let policy =
        policy.placement(json!({"clusterAffinity": {"labelSelector": {"matchLabels": {namespace: "yes"}}}})).divided();
    measure::open_namespace(bed, namespace).await?;
    label(M1).await?;
    api.apply_all(&[
        web.clone(),
        policy.set("settle", "0s").set("rebalance", "Auto").set("stable-for", &format!("{STABLE_FOR:#}")),
    ])
    .await?;
    runs(bed, M1, &web, 6).await?;
    let stable = Timestamp::now() + STABLE_FOR;
    label(M2).await?;
    runs(bed, M1, &web, 3).await?;

    let versions = bed.fleet.bindings.of(&web.binding())?;
    let mut held = versions.iter().skip_while(|it| !it.object.holds_itself());
    let (started, ended) = held.next().zip(held.find(|it| !it.object.holds_itself())).context("no move was seen")?;
    let copies = bed.fleet.member(M2)?.events(&web)?;
    let ready =
        copies.iter().find(|it| it.object.count("/status/readyReplicas") == 3).context("it never became ready")?;
    Ok((
        started.received.duration_since(stable).as_secs_f64(),
        ended.received.duration_since(ready.received).as_secs_f64(),
    ))
}
