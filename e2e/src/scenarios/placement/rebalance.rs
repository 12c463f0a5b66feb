//! Divided replicas are divided again when the eligible clusters change.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{PAST_STABLE, START_UP, rebalancing, six_on_m1};
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2, PRIMARY};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![placement:
        replicas_leave_a_cluster_that_lost_its_label,
        static_weights_move_without_a_dip,
        dynamic_weights_move_without_a_dip,
        aggregated_replicas_move_without_a_dip,
        a_workload_that_did_not_ask_stays_put,
        an_excluded_cluster_and_one_in_another_region_start_no_move,
        a_users_replica_override_stands_during_a_move,
        two_moving_workloads_keep_their_shared_dependency,
        a_workload_with_a_volume_is_reported_and_not_moved,
        a_job_is_reported_and_not_moved,
    ]
}

pub fn across_outages() -> Vec<Scenario> {
    scenarios![placement: replicas_spread_back_after_an_outage]
}

async fn replicas_leave_a_cluster_that_lost_its_label(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.label_clusters(&[M1, M2], true).await?;
    t.apply(&[&web, &rebalancing(&t, &[&web])]).await?;
    let since = t.runs(&web, &[(M1, 3), (M2, 3)]).await?;
    t.pods_take(START_UP);
    t.label_clusters(&[M2], false).await?;
    t.moves(&web, since, &[(M1, 6)]).await?;
    t.edits_flow(M1, &web).await
}

async fn static_weights_move_without_a_dip(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let weight = |name, weight| json!({"targetCluster": {"clusterNames": [name]}, "weight": weight});
    let weights = json!({"weightPreference": {"staticWeightList": [weight(M1, 1), weight(M2, 2)]}});
    let since = six_on_m1(&t, &web, &rebalancing(&t, &[&web]).placement(json!({"replicaScheduling": weights}))).await?;
    t.label_clusters(&[M2], true).await?;
    t.moves(&web, since, &[(M1, 2), (M2, 4)]).await?;
    t.sees(M1, &web, "6 2").await?;
    t.sees(M2, &web, "4").await
}

/// Moves the label from [`M1`] to [`M2`], so that the outcome is the same under any strategy.
async fn swap_labels(t: &Case) -> Result<()> {
    t.label_clusters(&[M2], true).await?;
    t.label_clusters(&[M1], false).await
}

async fn moves_under(t: &Case, strategy: Value) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = six_on_m1(t, &web, &rebalancing(t, &[&web]).placement(json!({"replicaScheduling": strategy}))).await?;
    swap_labels(t).await?;
    t.moves(&web, since, &[(M2, 6)]).await.map(drop)
}

async fn dynamic_weights_move_without_a_dip(t: Case) -> Result<()> {
    moves_under(&t, json!({"weightPreference": {"dynamicWeight": "AvailableReplicas"}})).await
}

async fn aggregated_replicas_move_without_a_dip(t: Case) -> Result<()> {
    moves_under(&t, json!({"replicaDivisionPreference": "Aggregated"})).await
}

/// Labels [`M2`], and checks that nothing is even tried.
async fn stays_on_m1(t: &Case, workload: &Object) -> Result<()> {
    t.label_clusters(&[M2], true).await?;
    t.sees(M2, workload, "").await?;
    t.linger(PAST_STABLE).await?;
    let binding = t.api.get(&workload.binding()).await?;
    ensure!(binding["spec"]["rescheduleTriggeredAt"].is_null() && !binding.holds_itself(), "a move was started");
    Ok(())
}

async fn a_workload_that_did_not_ask_stays_put(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    six_on_m1(&t, &web, &rebalancing(&t, &[&web]).with_default("rebalance")).await?;
    stays_on_m1(&t, &web).await
}

async fn an_excluded_cluster_and_one_in_another_region_start_no_move(t: Case) -> Result<()> {
    let (excluding, regional) = (t.deployment("excluding", 6), t.deployment("regional", 6));
    let in_region = json!({"matchExpressions": [{"key": "region", "operator": "In", "values": ["m1-region"]}]});
    for (web, filter) in [(&excluding, json!({"exclude": [M2]})), (&regional, json!({"fieldSelector": in_region}))] {
        six_on_m1(&t, web, &rebalancing(&t, &[web]).named(web.name()).placement(json!({"clusterAffinity": filter})))
            .await?;
    }
    tokio::try_join!(stays_on_m1(&t, &excluding), stays_on_m1(&t, &regional)).map(drop)
}

async fn a_users_replica_override_stands_during_a_move(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let rule = |member, replicas| {
        let overriders = t.scale("", &web, replicas)["spec"]["overrideRules"][0]["overriders"].clone();
        json!({"targetCluster": {"clusterNames": [member]}, "overriders": overriders})
    };
    t.label_clusters(&[M1], true).await?;
    let own = t.overrides("own", &[&web]).spec(json!({"overrideRules": [rule(M1, 5), rule(M2, 2)]}));
    t.apply(&[&own, &web, &rebalancing(&t, &[&web])]).await?;
    t.runs(&web, &[(M1, 5)]).await?;
    t.pods_take(START_UP);
    t.label_clusters(&[M2], true).await?;
    t.runs(&web, &[(M1, 5), (M2, 2)]).await?;
    t.unheld(&web).await?;
    t.sees(M1, &web, "5").await?;
    t.sees(M2, &web, "2").await
}

async fn two_moving_workloads_keep_their_shared_dependency(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let [early, late] = ["early", "late"].map(|name| t.deployment(name, 6).mounting(&[&config]));
    t.apply(&[&config]).await?;
    six_on_m1(&t, &early, &rebalancing(&t, &[&early]).with_dependencies()).await?;
    // The second is still on its way when the first lets go.
    let slower = rebalancing(&t, &[&late]).named("late").with_dependencies().set("stable-for", "4s");
    let since = six_on_m1(&t, &late, &slower).await?;
    t.sees(M1, &config, "plain").await?;
    swap_labels(&t).await?;
    for web in [&early, &late] {
        t.moves(web, since, &[(M2, 6)]).await?;
    }
    t.sees(M1, &config, "plain gone").await?;
    t.sees(M2, &config, "plain").await?;
    t.dependency_stayed(M1, &early, &config, since).await?;
    t.dependency_stayed(M1, &late, &config, since).await
}

async fn a_workload_with_a_volume_is_reported_and_not_moved(t: Case) -> Result<()> {
    let claim = t.volume_claim("data");
    let web = t.deployment("web", 6).mounting(&[&claim]);
    t.apply(&[&claim]).await?;
    six_on_m1(&t, &web, &rebalancing(&t, &[&web]).with_dependencies()).await?;
    stays_on_m1(&t, &web).await?;
    t.status_says(&web, &["NotMoving", "volume"]).await?;
    t.moorline(&format!("explain {web}"))?.ok().await?.says(&["volume"])
}

async fn a_job_is_reported_and_not_moved(t: Case) -> Result<()> {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app"}]});
    let job = Object::new("batch/v1", "Job", "batch").within(&t.namespace);
    let job = job.spec(json!({"parallelism": 6, "completions": 6, "template": {"spec": pod}}));
    t.label_clusters(&[M1], true).await?;
    t.apply(&[&job, &rebalancing(&t, &[&job])]).await?;
    t.sees(M1, &job, "there").await?;
    stays_on_m1(&t, &job).await?;
    t.status_says(&job, &["NotMoving", "Job"]).await.map(drop)
}

async fn replicas_spread_back_after_an_outage(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.apply(&[&web, &t.policy("place", &[&web]).on(&[PRIMARY, M1]).divided().set("rebalance", "Auto")]).await?;
    t.runs(&web, &[(PRIMARY, 3), (M1, 3)]).await?;
    t.step(Step::Fail(PRIMARY)).await?;
    let since = t.runs(&web, &[(M1, 6)]).await?;
    t.pods_take(START_UP);
    t.step(Step::Recover(PRIMARY)).await?;
    t.moves(&web, since, &[(PRIMARY, 3), (M1, 3)]).await?;
    // The copy from before the outage must not be what counted as ready.
    wait::seconds(3).await;
    t.never_dipped(&web, since, 6).await
}
