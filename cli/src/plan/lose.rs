//! `moorline plan --lose`: reads the fleet, and how Karmada would answer the loss of a cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::ensure;
use moorline_karmada::client::{allowed, found};
use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, Error};
use moorline_model::manifest::items;
use moorline_model::objects::Taint;
use moorline_model::text::list;
use moorline_plan::lose::Loss;
use moorline_plan::{Plan, Unread};
use serde::Deserialize;
use serde_json::Value;

use crate::drain::cluster_name;
use crate::session::{ATTEMPTS, STALE, Session};

/// The NoExecute taints of the ClusterTaintPolicies. `None` before Karmada 1.14, which has no such kind.
pub async fn evicting_taints(session: &Session) -> Result<Option<Vec<Taint>>, Error> {
    let policies = Collection::new("policy.karmada.io/v1alpha1", "clustertaintpolicies");
    let policies = found(Pages::new(session.client(), policies).collect::<Value>().await)?;
    let of = |policy: &Value| {
        Vec::from_iter(items(&policy["spec"]["taints"]).iter().filter_map(|it| Taint::deserialize(it).ok()))
    };
    Ok(policies.map(|all| all.iter().flat_map(of).filter(|it| it.effect == "NoExecute").collect()))
}

/// Of every namespace that the user may read, unless one is named: a nightly check must not pass by looking at none.
pub async fn plan(session: &Session, names: &[String]) -> anyhow::Result<Plan> {
    let clusters: BTreeSet<String> = names.iter().map(|it| cluster_name(it)).filter(|it| !it.is_empty()).collect();
    ensure!(!clusters.is_empty(), "--lose names no cluster");
    let (snapshot, taints) = tokio::join!(session.snapshot(), evicting_taints(session));
    let (mut snapshot, taints) = (snapshot?, allowed(taints)?.flatten().unwrap_or_default());
    // A summary follows its bindings by a moment.
    for _ in 0..ATTEMPTS {
        if snapshot.stale.is_empty() {
            break;
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
        snapshot = session.snapshot().await?;
    }
    let world = &snapshot.world;
    for name in &clusters {
        ensure!(
            world.cluster(name).is_some(),
            crate::output::no_such_cluster(name, world.clusters().map(|it| it.name()))
        );
    }
    ensure!(snapshot.stale.is_empty(), "{STALE}: {}", list(&snapshot.stale));
    let mut plan = Loss { world, clusters: &clusters, taints: &taints }.plan(world.bindings());
    let gaps = snapshot.gaps.iter().cloned();
    plan.unread.extend(gaps.map(|why| Unread { what: "everything".into(), why, templates: None }));
    Ok(plan)
}
