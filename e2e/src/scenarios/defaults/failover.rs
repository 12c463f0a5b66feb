//! Karmada's own failover, to the member that joins.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Mode, in_mode};
use crate::bed::object::Object;
use crate::harness::fixtures::{JOINER, M1, M2};
use crate::harness::{Case, Need, Scenario, Step};
use crate::scenarios::placement::running;

pub fn all(mode: Mode) -> Vec<Scenario> {
    let mut all = in_mode![mode: an_eviction_that_times_out_leaves_the_copy_that_serves, a_failover_that_is_not_ready_ends_when_its_cluster_recovers, a_service_stays_with_the_evicted_copy_that_serves, an_autoscaled_copy_fails_over_at_its_size];
    all.extend(Need::Real("application failover").of(in_mode![mode: a_service_follows_an_application_failover]));
    all
}

/// Has a workload that serves throughout evicted from [`M2`] for a while, to a backup where nothing gets ready.
async fn evicted(t: &Case, failback: &str) -> Result<(Object, u64)> {
    let web = t.deployment("web", 4);
    let since =
        running(t, &web, &[&t.policy("place", &[&web]).tiers(M2, JOINER).set("failback", failback)], &[(M2, 4)])
            .await?;
    t.pods_take(Duration::MAX);
    t.step(Step::Evict(M2, true)).await?;
    t.sees(JOINER, &web, "4").await?;
    t.status_says(&web, &["Kept", "not ready in", M2]).await?;
    // In place of Karmada's timeout of ten minutes.
    let mut tasks = t.api.get(&web.binding()).await?["spec"]["gracefulEvictionTasks"].clone();
    tasks[0]["gracePeriodSeconds"] = 1.into();
    t.api.patch(&web.binding(), json!({"spec": {"gracefulEvictionTasks": tasks}})).await?;
    t.sees(M2, &web, "4").await?;
    t.linger(4).await?;
    t.step(Step::Evict(M2, false)).await?;
    Ok((web, since))
}

async fn an_eviction_that_times_out_leaves_the_copy_that_serves(t: Case, _: Mode) -> Result<()> {
    let (web, since) = evicted(&t, "OnFailure").await?;
    t.linger(2).await?;
    t.pods_take(Duration::ZERO);
    t.sees(M2, &web, "4 gone").await?;
    t.moves(&web, since, &[(JOINER, 4)]).await.map(drop)
}

async fn a_failover_that_is_not_ready_ends_when_its_cluster_recovers(t: Case, _: Mode) -> Result<()> {
    let (web, since) = evicted(&t, "Auto").await?;
    t.sees(JOINER, &web, "4 gone").await?;
    t.moves(&web, since, &[(M2, 4)]).await?;
    t.edits_flow(M2, &web).await
}

async fn a_service_follows_an_application_failover(t: Case, _: Mode) -> Result<()> {
    let (web, service) = (t.deployment("web", 2), t.service("web"));
    let failover = json!({"failover": {"application": {"decisionConditions": {"tolerationSeconds": 3}}}});
    let policy = t.policy("place", &[&web, &service]).tiers(M1, JOINER).with_dependencies().spec(failover);
    t.bed.fleet.member(M1)?.pods.take(&t.namespace, Duration::MAX);
    t.apply(&[&web, &service, &policy]).await?;
    t.runs(&web, &[(JOINER, 2)]).await?;
    t.sees(JOINER, &service, "there").await?;
    t.status_says(&service, &["Kept", JOINER, "web"]).await.map(drop)
}

async fn a_service_stays_with_the_evicted_copy_that_serves(t: Case, _: Mode) -> Result<()> {
    let (web, service) = (t.deployment("web", 2), t.service("web"));
    running(&t, &web, &[&service, &t.policy("place", &[&web, &service]).tiers(M2, JOINER)], &[(M2, 2)]).await?;
    t.sees(M2, &service, "there").await?;
    t.pods_take(Duration::MAX);
    t.step(Step::Evict(M2, true)).await?;
    t.sees(JOINER, &web, "2").await?;
    t.sees(JOINER, &service, "there").await?;
    t.linger(4).await?;
    t.pods_take(Duration::ZERO);
    t.accompanied(&web, &service, [M2, JOINER]).await
}

async fn an_autoscaled_copy_fails_over_at_its_size(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).label("resourcetemplate.karmada.io/retain-replicas", "true");
    running(&t, &web, &[&t.policy("place", &[&web]).tiers(M2, JOINER)], &[(M2, 2)]).await?;
    t.member(M2)?.patch(&web, json!({"spec": {"replicas": 7}})).await?;
    t.becomes(&web, "reported ready", |it| it.count("/status/readyReplicas") == 7).await?;
    let since = t.bed.fleet.revision().await?;
    t.step(Step::Evict(M2, true)).await?;
    t.sees(JOINER, &web, "7").await?;
    t.moves(&web, since, &[(JOINER, 7)]).await.map(drop)
}
