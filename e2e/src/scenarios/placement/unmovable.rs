//! Workloads whose move Moorline could not judge or could not carry out. It leaves them alone, and says why.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{PAST_STABLE, rebalancing, six_on_m1};
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2, custom_crd};
use crate::harness::{Case, Need, Scenario};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    let mut all = scenarios![placement:
        a_custom_rollout_is_not_moved,
        a_custom_job_is_not_moved,
        a_custom_kind_marked_movable_is_moved,
        a_workload_suspended_in_its_cluster_is_not_moved,
        a_workload_of_another_scheduler_is_not_moved,
        a_workload_whose_scheduling_is_suspended_is_not_moved,
    ];
    all.extend(Need::Field("workloadAffinity").of(scenarios![placement:
        a_workload_with_affinity_is_not_moved,
        a_workload_with_anti_affinity_is_not_moved,
    ]));
    all
}

/// A policy that prefers [`M1`] once that is labelled, and uses [`M2`] until then.
fn failing_back(t: &Case, workload: &Object) -> Object {
    t.policy("place", &[workload]).labelled_or(M2).set("failback", "Auto")
}

/// Labels a cluster that the workload would move to, and checks that it stays away, for the reason that `words` name.
async fn not_moved_to(t: &Case, member: &str, workload: &Object, words: &str) -> Result<()> {
    t.label_clusters(&[member], true).await?;
    t.sees(member, workload, "").await?;
    t.linger(PAST_STABLE).await?;
    t.status_says(workload, &["NotMoving", words]).await?;
    ensure!(t.api.get(&workload.binding()).await?.marks("moorline.dev/move").is_empty(), "a move was started");
    Ok(())
}

async fn custom_on_the_backup(t: &Case, workload: &Object) -> Result<()> {
    let crd = custom_crd(workload.kind());
    tokio::try_join!(t.install_api(M1, &crd), t.install_api(M2, &crd))?;
    t.apply(&[workload, &failing_back(t, workload)]).await?;
    t.sees(M2, workload, "there").await
}

async fn a_custom_rollout_is_not_moved(t: Case) -> Result<()> {
    let rollout = t.custom("Rollout").spec(json!({"replicas": 4}));
    custom_on_the_backup(&t, &rollout).await?;
    not_moved_to(&t, M1, &rollout, "movable").await
}

/// A job of a batch system other than Kubernetes' own, such as Volcano.
async fn a_custom_job_is_not_moved(t: Case) -> Result<()> {
    let job = t.custom("TrainingJob");
    custom_on_the_backup(&t, &job).await?;
    not_moved_to(&t, M1, &job, "movable").await
}

async fn a_custom_kind_marked_movable_is_moved(t: Case) -> Result<()> {
    let rollout = t.custom("Rollout").set("movable", "true");
    custom_on_the_backup(&t, &rollout).await?;
    t.label_clusters(&[M1], true).await?;
    t.sees(M1, &rollout, "there").await?;
    t.sees(M2, &rollout, "there gone").await
}

async fn a_workload_suspended_in_its_cluster_is_not_moved(t: Case) -> Result<()> {
    let web = t.deployment("web", 4);
    t.apply(&[&web, &failing_back(&t, &web)]).await?;
    t.sees(M2, &web, "4").await?;
    t.suspend(&web, &failing_back(&t, &web), M2).await?;
    not_moved_to(&t, M1, &web, "suspen").await
}

async fn a_workload_of_another_scheduler_is_not_moved(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.label_clusters(&[M1], true).await?;
    t.apply(&[&web, &rebalancing(&t, &[&web]).spec(json!({"schedulerName": "other"}))]).await?;
    t.becomes(&web.binding(), "claimed", |binding| !binding.claimant().is_empty()).await?;
    // The other scheduler writes its result, and knows nothing of Karmada's triggers.
    t.api.patch(&web.binding(), json!({"spec": {"clusters": [{"name": M1, "replicas": 6}]}})).await?;
    t.sees(M1, &web, "6").await?;
    not_moved_to(&t, M2, &web, "scheduler").await
}

async fn a_workload_whose_scheduling_is_suspended_is_not_moved(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    six_on_m1(&t, &web, &rebalancing(&t, &[&web])).await?;
    t.api.patch(&web.binding(), json!({"spec": {"suspension": {"scheduling": true}}})).await?;
    not_moved_to(&t, M2, &web, "suspen").await
}

/// The placement of workloads that go together, or apart, by their `team` label.
fn by_team(term: &str) -> Value {
    json!({"workloadAffinity": {term: {"groupByLabelKey": "team"}}})
}

async fn teamed_on_the_backup(t: &Case, term: &str) -> Result<Object> {
    let web = t.deployment("web", 4).label("team", &t.namespace);
    t.apply(&[&web, &failing_back(t, &web).placement(by_team(term))]).await?;
    t.runs(&web, &[(M2, 4)]).await?;
    t.sees(M2, &web, "4").await?;
    Ok(web)
}

async fn a_workload_with_affinity_is_not_moved(t: Case) -> Result<()> {
    let web = teamed_on_the_backup(&t, "affinity").await?;
    let mate = web.named("mate");
    t.apply(&[&mate, &t.policy("mate", &[&mate]).on(&[M2]).placement(by_team("affinity"))]).await?;
    t.sees(M2, &mate, "4").await?;
    not_moved_to(&t, M1, &web, "affinity").await
}

/// The scheduler does not see the copy that a move holds, so it would put a rival beside it.
async fn a_workload_with_anti_affinity_is_not_moved(t: Case) -> Result<()> {
    let web = teamed_on_the_backup(&t, "antiAffinity").await?;
    t.pods_take(Duration::MAX);
    t.label_clusters(&[M1], true).await?;
    t.linger(PAST_STABLE).await?;
    let rival = web.named("rival");
    t.apply(&[&rival, &t.policy("rival", &[&rival]).on(&[M2]).placement(by_team("antiAffinity"))]).await?;
    t.sees(M2, &rival, "").await?;
    not_moved_to(&t, M1, &web, "affinity").await
}
