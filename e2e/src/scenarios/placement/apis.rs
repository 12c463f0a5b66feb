//! Members that lack an API, gain it, or cannot say for sure.
//!
//! Nothing that runs beside these may relabel their clusters: Karmada would reschedule, and hide a missing trigger.

use anyhow::Result;
use serde_json::json;

use super::PAST_STABLE;
use crate::bed::cluster;
use crate::bed::object::Object;
use crate::harness::fixtures::{BACKUP, M1, M2, PRIMARY, custom_crd};
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

pub fn while_labels_rest() -> Vec<Scenario> {
    scenarios![placement:
        a_custom_resource_reaches_a_cluster_that_got_its_crd_later,
        a_custom_resource_returns_with_a_crd_that_was_briefly_absent,
        a_partial_api_list_removes_and_moves_nothing,
    ]
}

async fn a_custom_resource_reaches_a_cluster_that_got_its_crd_later(t: Case) -> Result<()> {
    let (crd, widget) = (custom_crd("Widget"), t.custom("Widget"));
    t.install_api(M1, &crd).await?;
    t.apply(&[&widget, &t.policy("place", &[&widget]).on(&[M1, M2])]).await?;
    t.sees(M1, &widget, "there").await?;
    wait::seconds(2).await;
    t.install_api(M2, &crd).await?;
    t.sees(M2, &widget, "there").await
}

async fn a_custom_resource_returns_with_a_crd_that_was_briefly_absent(t: Case) -> Result<()> {
    let (crd, gizmo) = (custom_crd("Gizmo"), t.custom("Gizmo"));
    t.install_api(PRIMARY, &crd).await?;
    t.apply(&[&gizmo, &t.policy("place", &[&gizmo]).on(&[PRIMARY])]).await?;
    t.sees(PRIMARY, &gizmo, "there").await?;
    // Karmada makes a copy again only if it saw it go, and it starts to watch a kind after the first write.
    t.becomes(&gizmo.binding(), "watched", |it| it.text("/status/aggregatedStatus/0/health") == "Healthy").await?;
    t.member(PRIMARY)?.delete(&crd).await?;
    t.becomes(&cluster(PRIMARY), "without the API", |cluster| !cluster.serves(&crd)).await?;
    // Karmada 1.13 takes the cluster away at its next scheduling pass.
    t.label_clusters(&[PRIMARY], true).await?;
    wait::seconds(2).await;
    t.install_api(PRIMARY, &crd).await?;
    t.sees(PRIMARY, &gizmo, "there gone there").await
}

async fn a_partial_api_list_removes_and_moves_nothing(t: Case) -> Result<()> {
    let (crd, doodad, web) = (custom_crd("Doodad"), t.custom("Doodad"), t.deployment("web", 6));
    tokio::try_join!(t.install_api(M1, &crd), t.install_api(BACKUP, &crd))?;
    let policy = t.policy("place", &[&doodad, &web]).on(&[M1, BACKUP]).divided().set("rebalance", "Auto");
    t.apply(&[&doodad]).await?;
    t.ship(&web, &policy).await?;
    t.sees(BACKUP, &web, "3").await?;
    t.sees(BACKUP, &doodad, "there").await?;

    // Sends the group to a Service that does not exist, as a broken aggregated API would.
    let route = Object::new("apiregistration.k8s.io/v1", "APIService", &format!("v1.{}", crd.text("/spec/group")));
    let nowhere = json!({"service": {"namespace": t.namespace, "name": "absent"}, "caBundle": t.bed.fleet.servers.pki.ca_base64()});
    t.member(BACKUP)?.patch(&route, json!({"metadata": {"labels": null}, "spec": nowhere})).await?;
    let partial = |cluster: &Object| cluster.condition("CompleteAPIEnablements") == "False" && !cluster.serves(&crd);
    let shown = t.becomes(&cluster(BACKUP), "listing only some of its APIs", partial).await;
    wait::seconds(PAST_STABLE).await;
    t.member(BACKUP)?.delete(&route).await?;
    shown?;
    t.becomes(&cluster(BACKUP), "listing all its APIs again", |cluster| cluster.serves(&crd)).await?;
    t.linger(2).await
}
