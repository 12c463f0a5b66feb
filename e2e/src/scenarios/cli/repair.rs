//! `cleanup` and `release`: the commands that change things, and ask first.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2, Pair};
use crate::harness::{Case, Need, Scenario, Step};
use crate::scenarios;
use crate::scenarios::NO_SETTINGS;
use crate::scenarios::deletion::ordering::shipped_with;

pub fn across_the_install() -> Vec<Scenario> {
    scenarios![cli: cleanup_removes_only_the_orphans_that_were_picked, cleanup_all_leaves_what_has_a_policy]
}

pub fn steady() -> Vec<Scenario> {
    let mut all = scenarios![cli:
        release_asks_and_then_lets_go_of_a_held_override,
        release_ends_a_new_policys_pause,
        cleanup_leaves_a_binding_that_another_controller_manages,
    ];
    all.extend(Need::Real("MultiClusterService").of(scenarios![cli: cleanup_leaves_a_multi_cluster_service]));
    all
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![cli: release_lets_go_of_a_pair_with_both_servers_down, release_thaws_a_workload_with_both_servers_down]
}

async fn cleanup_removes_only_the_orphans_that_were_picked(t: Case) -> Result<()> {
    let [withdrawn, detached, ignored] = ["one", "two", "three"].map(|name| t.deployment(name, 3));
    let policy = t.policy("place", &[&withdrawn.named("")]).set("on-delete", "Withdraw");
    for orphan in [&withdrawn, &detached, &ignored] {
        t.ship(orphan, &policy).await?;
    }
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.step(Step::StartMoorline).await?;
    t.status_says(&ignored, &["NoPolicy"]).await?;
    t.moorline("cleanup")?.ok().await?.says(&["one", "two", "three"])?;
    t.moorline(&format!("cleanup {withdrawn} --withdraw"))?.input("n\n").run().await?.says(&["one", M1])?;
    t.step(NO_SETTINGS).await?;
    t.linger(2).await?;

    t.moorline(&format!("cleanup {withdrawn} --withdraw --yes"))?.ok().await?;
    t.moorline(&format!("cleanup {detached} --detach --yes"))?.ok().await?;
    t.sees(M1, &withdrawn, "3 gone").await?;
    t.detached(M1, &detached).await?;
    t.managed(M1, &ignored).await
}

async fn cleanup_all_leaves_what_has_a_policy(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let (orphan, web) = (t.deployment("orphan", 3), t.deployment("web", 3).mounting(&[&config]));
    let policy = t.policy("old", &[&orphan]);
    t.apply(&[&config]).await?;
    t.ship(&orphan, &policy).await?;
    t.ship(&web, &t.policy("place", &[&web]).with_dependencies()).await?;
    t.sees(M1, &config, "plain").await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.step(NO_SETTINGS).await?;
    t.moorline("cleanup --all --withdraw --yes")?.ok().await?;
    t.sees(M1, &orphan, "3 gone").await
}

/// A workload that has no policy by design is neither offered nor removed.
async fn is_no_orphan(t: &Case, workload: &Object) -> Result<()> {
    let offer = t.moorline("cleanup")?.ok().await?;
    ensure!(!offer.stdout.contains(workload.name()), "`cleanup` offers {workload}:\n{}", offer.stdout);
    t.moorline("cleanup --all --withdraw --yes")?.ok().await?;
    t.linger(2).await
}

async fn cleanup_leaves_a_multi_cluster_service(t: Case) -> Result<()> {
    let service = Object::new("v1", "Service", "shop").within(&t.namespace).spec(json!({"ports": [{"port": 80}]}));
    let across = Object::new("networking.karmada.io/v1alpha1", "MultiClusterService", "shop").within(&t.namespace);
    let spec =
        json!({"types": ["CrossCluster"], "providerClusters": [{"name": M1}], "consumerClusters": [{"name": M2}]});
    t.apply(&[&service, &across.spec(spec)]).await?;
    t.sees(M1, &service, "there").await?;
    t.sees(M2, &service, "there").await?;
    is_no_orphan(&t, &service).await
}

async fn cleanup_leaves_a_binding_that_another_controller_manages(t: Case) -> Result<()> {
    let config = t.config_map("shop");
    t.apply(&[&config]).await?;
    let binding = config.binding().label("binding.karmada.io/managed-by", "e2e").with(json!({
        "metadata": {"finalizers": ["karmada.io/binding-controller"]},
        "spec": {"resource": config.selector(), "placement": {"clusterAffinity": {"clusterNames": [M1]}}},
    }));
    let uid = t.api.get(&config).await?["metadata"]["uid"].clone();
    t.apply(&[&binding.spec(json!({"resource": {"uid": uid}}))]).await?;
    t.sees(M1, &config, "plain").await?;
    is_no_orphan(&t, &config).await
}

async fn release_asks_and_then_lets_go_of_a_held_override(t: Case) -> Result<()> {
    let Pair { web, zero, .. } = shipped_with(&t, "ordering", "Hold").await?;
    t.delete(&[&zero]).await?;
    t.moorline(&format!("release {zero}"))?.input("n\n").run().await?.says(&["revert|lose"])?;
    t.held(&zero).await?;
    t.moorline(&format!("release {zero} --yes"))?.ok().await?;
    t.gone(&[&zero]).await?;
    t.sees(M1, &web, "0 3").await
}

async fn release_ends_a_new_policys_pause(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.apply(&[&web, &policy.set("settle", "1h")]).await?;
    t.status_says(&web, &["Paused"]).await?;
    t.moorline(&format!("release {web} --yes"))?.ok().await?;
    t.sees(M1, &web, "3").await?;
    t.edits_flow(M1, &web).await
}

async fn release_lets_go_of_a_pair_with_both_servers_down(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep").ship(&t).await?;
    t.step(Step::KillMoorline).await?;
    for object in [&policy, &zero] {
        t.delete(&[object]).await?;
        t.status_says(object, &["Held|Waiting"]).await?;
        t.moorline(&format!("release {object} --yes"))?.ok().await?;
        t.gone(&[object]).await?;
    }
    t.sees(M1, &web, "0 3").await
}

async fn release_thaws_a_workload_with_both_servers_down(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep").ship(&t).await?;
    t.delete(&[&policy, &zero]).await?;
    t.status_says(&web, &["Frozen"]).await?;
    t.gone(&[&policy, &zero]).await?;
    t.step(Step::KillMoorline).await?;
    t.moorline(&format!("release {web} --yes"))?.ok().await?;
    t.sees(M1, &web, "0 3").await?;
    t.step(Step::StartMoorline).await?;
    t.linger(2).await?;
    ensure!(!t.api.get(&web.binding()).await?.is_paused(), "the controller froze it again");
    Ok(())
}
