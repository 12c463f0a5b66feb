//! What one policy ships moves as one: a Service is wherever the workloads are.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{PAST_STABLE, running};
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2};
use crate::harness::{Case, Scenario};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    scenarios![placement:
        an_edit_takes_the_service_along,
        an_ingress_without_an_address_moves_too,
        a_config_map_that_is_added_in_a_stalled_move_reaches_the_old_cluster,
        a_cluster_wide_policy_takes_its_rbac_along,
        a_failback_takes_the_service_along,
        a_failback_that_one_workload_cannot_make_moves_nothing,
        a_failback_that_one_workload_fails_is_rolled_back_whole,
        a_service_stays_with_replicas_that_do_not_follow_a_label,
    ]
}

async fn an_edit_takes_the_service_along(t: Case) -> Result<()> {
    let (web, service) = (t.deployment("web", 3), t.service("web"));
    let policy = t.policy("place", &[&service, &web]).guarded();
    let since = running(&t, &web, &[&service, &policy], &[(M1, 3)]).await?;
    t.sees(M1, &service, "there").await?;
    t.apply(&[&policy.on(&[M2])]).await?;
    t.moves(&web, since, &[(M2, 3)]).await?;
    t.accompanied(&web, &service, [M1, M2]).await?;
    t.unheld(&service).await
}

async fn an_ingress_without_an_address_moves_too(t: Case) -> Result<()> {
    let backend = json!({"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}});
    let ingress = Object::new("networking.k8s.io/v1", "Ingress", "web").within(&t.namespace).spec(backend);
    let web = t.deployment("web", 3);
    let policy = t.policy("place", &[&ingress, &web]).labelled_or(M2).set("failback", "Auto");
    let since = running(&t, &web, &[&ingress, &policy], &[(M2, 3)]).await?;
    t.sees(M2, &ingress, "there").await?;
    t.label_clusters(&[M1], true).await?;
    t.moves(&web, since, &[(M1, 3)]).await?;
    t.accompanied(&web, &ingress, [M2, M1]).await?;
    t.unheld(&ingress).await
}

async fn a_config_map_that_is_added_in_a_stalled_move_reaches_the_old_cluster(t: Case) -> Result<()> {
    let (web, config) = (t.deployment("web", 3), t.config_map("config"));
    let policy = t.policy("place", &[&config, &web]).guarded();
    running(&t, &web, &[&policy], &[(M1, 3)]).await?;
    t.pods_take(Duration::MAX);
    t.apply(&[&policy.on(&[M2])]).await?;
    t.sees(M2, &web, "3").await?;
    t.apply(&[&config]).await?;
    t.sees(M1, &config, "plain").await?;
    t.pods_take(Duration::ZERO);
    t.sees(M1, &config, "plain gone").await
}

async fn a_cluster_wide_policy_takes_its_rbac_along(t: Case) -> Result<()> {
    let (web, role) = (t.deployment("web", 3), t.cluster_role().annotate("value", "there"));
    let policy = t.policy("place", &[&role, &web]).guarded().cluster_wide();
    let since = running(&t, &web, &[&role, &policy], &[(M1, 3)]).await?;
    t.sees(M1, &role, "there").await?;
    t.apply(&[&policy.on(&[M2])]).await?;
    t.moves(&web, since, &[(M2, 3)]).await?;
    t.accompanied(&web, &role, [M1, M2]).await
}

/// Runs the workloads and a Service on the backup, [`M2`]. Labelling [`M1`] calls for a failback.
async fn on_the_backup(t: &Case, workloads: &[&Object], timeout: &str) -> Result<(Object, u64)> {
    let service = t.service("web");
    let all = [workloads, &[&service]].concat();
    let policy = t.policy("place", &all).labelled_or(M2).set("failback", "Auto").set("move-timeout", timeout);
    t.apply(&all).await?;
    for workload in workloads {
        running(t, workload, &[&policy], &[(M2, 3)]).await?;
    }
    t.sees(M2, &service, "there").await?;
    Ok((service, t.bed.fleet.revision().await?))
}

async fn a_failback_takes_the_service_along(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let (service, since) = on_the_backup(&t, &[&web], "10m").await?;
    t.label_clusters(&[M1], true).await?;
    t.moves(&web, since, &[(M1, 3)]).await?;
    t.accompanied(&web, &service, [M2, M1]).await?;
    t.unheld(&service).await
}

async fn a_failback_that_one_workload_cannot_make_moves_nothing(t: Case) -> Result<()> {
    let (web, db) = (t.deployment("web", 3), t.deployment("db", 3).mounting(&[&t.volume_claim("data")]));
    let (service, since) = on_the_backup(&t, &[&web, &db], "10m").await?;
    t.label_clusters(&[M1], true).await?;
    for object in [&web, &service] {
        t.status_says(object, &["NotMoving", "db", "volumes"]).await?;
        t.sees(M1, object, "").await?;
    }
    t.linger(PAST_STABLE).await?;
    t.delete(&[&db]).await?;
    t.sees(M1, &web, "3").await?;
    t.moves(&web, since, &[(M1, 3)]).await?;
    t.accompanied(&web, &service, [M2, M1]).await
}

async fn a_failback_that_one_workload_fails_is_rolled_back_whole(t: Case) -> Result<()> {
    let (web, api) = (t.deployment("web", 3), t.deployment("api", 3));
    let (service, _) = on_the_backup(&t, &[&web, &api], "15s").await?;
    // The primary refuses one of them, since it has an object of that name.
    t.member(M1)?.apply(&t.deployment("api", 0)).await?;
    t.label_clusters(&[M1], true).await?;
    t.sees(M1, &web, "3 gone").await?;
    // Before anything else is waited for, since the next try comes when the backoff ends.
    t.label_clusters(&[M1], false).await?;
    t.event_says(&web, &["MoveRolledBack"]).await?;
    t.sees(M1, &service, "there gone").await?;
    t.sees(M2, &web, "3").await?;
    t.sees(M2, &api, "3").await
}

async fn a_service_stays_with_replicas_that_do_not_follow_a_label(t: Case) -> Result<()> {
    let (web, service) = (t.deployment("web", 6), t.service("web"));
    let policy = t.policy("place", &[&service, &web]).on_labelled().divided().guarded();
    t.label_clusters(&[M1, M2], true).await?;
    running(&t, &web, &[&service, &policy], &[(M1, 3), (M2, 3)]).await?;
    t.sees(M1, &service, "there").await?;
    t.label_clusters(&[M1], false).await?;
    t.status_says(&service, &["Kept", "m1", "web"]).await?;
    t.linger(2).await?;
    t.pods_take(Duration::ZERO);
    t.delete(&[&web]).await?;
    t.sees(M1, &service, "there gone").await
}
