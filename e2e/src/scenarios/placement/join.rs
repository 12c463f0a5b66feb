//! A new cluster joins the fleet.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{PAST_STABLE, START_UP};
use crate::bed::cluster;
use crate::bed::object::Object;
use crate::harness::fixtures::{JOINER, M1, M2};
use crate::harness::{Case, Scenario, Step};
use crate::scenarios::JOINER_FLAPS;
use crate::{scenarios, wait};

const DEFAULT_MAX_MOVES: usize = 10;

pub fn across_a_join() -> Vec<Scenario> {
    scenarios![placement:
        divided_replicas_spread_to_a_new_cluster,
        dynamic_weights_spread_to_a_new_cluster,
        a_workload_that_did_not_ask_ignores_a_new_cluster,
        duplicated_and_cluster_scoped_objects_reach_a_new_cluster,
        a_hundred_workloads_move_ten_at_a_time_and_let_others_in,
        a_tainted_or_flapping_cluster_is_not_moved_to,
    ]
}

fn following(t: &Case, web: &Object, clusters: &[&str]) -> Object {
    t.policy("place", &[web]).on(clusters).divided().set("rebalance", "Auto")
}

/// Runs three replicas on each of two clusters, and then lets the third join.
async fn three_and_three(t: &Case, web: &Object, policy: &Object) -> Result<u64> {
    t.apply(&[web, policy]).await?;
    let since = t.runs(web, &[(M1, 3), (M2, 3)]).await?;
    t.pods_take(START_UP);
    t.step(Step::Join(JOINER)).await?;
    Ok(since)
}

async fn divided_replicas_spread_to_a_new_cluster(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = three_and_three(&t, &web, &following(&t, &web, &[M1, M2, JOINER])).await?;
    t.moves(&web, since, &[(M1, 2), (M2, 2), (JOINER, 2)]).await?;
    t.sees(M1, &web, "3 2").await
}

async fn dynamic_weights_spread_to_a_new_cluster(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let dynamic = json!({"replicaScheduling": {"weightPreference": {"dynamicWeight": "AvailableReplicas"}}});
    let since = three_and_three(&t, &web, &following(&t, &web, &[M1, M2, JOINER]).placement(dynamic)).await?;
    // Releases of Karmada round the shares differently.
    let binding =
        t.becomes(&web.binding(), "on three clusters", |binding| binding.items("/spec/clusters").len() == 3).await?;
    let targets = binding.items("/spec/clusters").iter();
    let shares: Vec<_> =
        targets.filter_map(|target| target["name"].as_str().zip(target["replicas"].as_u64())).collect();
    t.moves(&web, since, &shares).await.map(drop)
}

async fn a_workload_that_did_not_ask_ignores_a_new_cluster(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    three_and_three(&t, &web, &following(&t, &web, &[M1, M2, JOINER]).with_default("rebalance")).await?;
    t.sees(M1, &web, "3").await?;
    t.sees(JOINER, &web, "").await?;
    t.linger(3 * PAST_STABLE).await
}

async fn duplicated_and_cluster_scoped_objects_reach_a_new_cluster(t: Case) -> Result<()> {
    let (web, role) = (t.deployment("web", 3), t.cluster_role());
    t.apply(&[&role]).await?;
    t.ship(&web, &t.policy("place", &[&web, &role]).on(&[M1, JOINER]).set("rebalance", "Auto").cluster_wide()).await?;
    t.step(Step::Join(JOINER)).await?;
    t.sees(JOINER, &web, "3").await?;
    t.sees(JOINER, &role, "plain").await
}

/// Other scenarios move on the same join, from their own namespaces. They must not have to wait for all hundred.
async fn a_hundred_workloads_move_ten_at_a_time_and_let_others_in(t: Case) -> Result<()> {
    let all: Vec<_> = (0..100).map(|index| t.deployment(&format!("web-{index}"), 2)).collect();
    let policy = following(&t, &t.deployment("", 0), &[M1, JOINER]).set("settle", "0s");
    t.apply(&all.iter().chain([&policy]).collect::<Vec<_>>()).await?;
    let all_run = async |spread: &[(&str, u64)]| {
        let check = || async { all.iter().try_for_each(|web| t.is_running(web, spread)) };
        wait::within(wait::LONG_PATIENCE, &format!("all to run as {spread:?}"), check).await
    };
    all_run(&[(M1, 2)]).await?;
    let since = t.bed.fleet.revision().await?;
    t.pods_take(START_UP / 3);
    t.step(Step::Join(JOINER)).await?;
    all_run(&[(M1, 1), (JOINER, 1)]).await?;
    for web in &all {
        t.never_dipped(web, since, 2).await?;
    }
    t.comes_to_rest().await?;

    let (mut moving, mut starts) = (BTreeSet::new(), Vec::new());
    let events = t.bed.fleet.bindings.all()?.into_iter().filter(|event| event.object.revision() > since);
    for event in events.filter(|event| event.object.text("/spec/resource/kind") == "Deployment") {
        if !event.object.holds_itself() || event.is_deletion() {
            moving.remove(&event.object.path());
        } else if moving.insert(event.object.path()) {
            starts.push(event.object.namespace() == t.namespace);
        }
        ensure!(moving.len() <= DEFAULT_MAX_MOVES, "these all moved at once: {moving:?}");
    }
    ensure!(starts.iter().filter(|ours| **ours).count() == all.len(), "{} moves for 100 workloads", starts.len());
    ensure!(starts.iter().skip(all.len() / 2).all(|ours| *ours), "another namespace waited for most of the hundred");
    Ok(())
}

async fn a_tainted_or_flapping_cluster_is_not_moved_to(t: Case) -> Result<()> {
    let taint = async |taints: Value| t.api.patch(&cluster(JOINER), json!({"spec": {"taints": taints}})).await;
    let shaky = json!([{"key": "e2e.test/shaky", "effect": "NoSchedule"}]);
    let (web, tolerant) = (t.deployment("web", 6), t.deployment("tolerant", 6));
    let policy = following(&t, &web, &[M1, JOINER]).set("stable-for", "5s");
    let tolerating = json!({"clusterTolerations": [{"key": "e2e.test/shaky", "operator": "Exists"}]});
    t.step(JOINER_FLAPS).await?;
    taint(shaky.clone()).await?;
    wait::seconds(1).await;
    t.apply(&[&web, &policy, &tolerant, &policy.named("tolerant").selecting(&[&tolerant]).placement(tolerating)])
        .await?;
    let since = t.runs(&web, &[(M1, 6)]).await?;
    t.sees(JOINER, &web, "").await?;
    t.sees(JOINER, &tolerant, "3").await?;
    t.pods_take(START_UP);
    for _ in 0..3 {
        taint(Value::Null).await?;
        wait::seconds(2).await;
        taint(shaky.clone()).await?;
        t.linger(1).await?;
    }
    taint(Value::Null).await?;
    t.moves(&web, since, &[(M1, 3), (JOINER, 3)]).await?;
    t.sees(JOINER, &web, "3").await
}
