//! What a deleted policy takes with it, and what it must leave.

use anyhow::{Result, ensure};
use serde_json::json;

use super::fate;
use crate::bed::namespace;
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2, PRIMARY, Pair, custom_crd};
use crate::harness::{Case, STAYS_HOME, Scenario, Step};
use crate::scenarios;
use crate::scenarios::PAST_HANDOVER;

pub fn steady() -> Vec<Scenario> {
    scenarios![deletion:
        withdraw_takes_own_dependencies_and_leaves_shared_ones,
        withdraw_leaves_a_dependency_that_another_workload_needs,
        withdraw_leaves_volume_claims,
        withdraw_leaves_crds_and_namespaces,
        withdraw_leaves_a_template_marked_keep,
        withdraw_works_in_the_middle_of_an_eviction,
        a_later_policy_brings_back_what_was_withdrawn,
        detach_frees_dependencies_too, detach_frees_a_shared_dependency_that_the_policy_selects_too, detach_does_not_wait_for_a_member_that_refuses_the_workload,
        detach_comes_to_rest_with_a_suspended_cluster,
        detach_comes_to_rest_with_a_suspended_cluster_that_has_no_copy,
        keep_does_not_change_replica_counts,
        withdraw_set_just_before_the_delete_counts,
        keep_set_just_before_the_delete_counts,
        a_policy_for_an_api_that_does_not_exist_can_be_deleted, an_api_that_does_not_exist_stops_no_withdrawal_of_the_rest,
        namespace_deletion_finishes,
        foreground_deletion_finishes,
    ]
}

pub fn across_outages() -> Vec<Scenario> {
    scenarios![deletion: wait_for_members_holds_the_policy_until_a_failed_member_is_clean]
}

async fn withdraw_takes_own_dependencies_and_leaves_shared_ones(t: Case) -> Result<()> {
    let (own, shared) = (t.config_map("own"), t.config_map("shared"));
    let (web, other) =
        (t.deployment("web", 3).mounting(&[&own, &shared]), t.deployment("other", 3).mounting(&[&shared]));
    let policy = t.policy("place", &[&web]).with_dependencies().set("on-delete", "Withdraw");
    t.apply(&[&own, &shared]).await?;
    t.ship(&other, &t.policy("other", &[&other]).with_dependencies()).await?;
    t.sees(M1, &shared, "plain").await?;
    t.ship(&web, &policy).await?;
    t.sees(M1, &own, "plain").await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.sees(M1, &own, "plain gone").await?;
    t.intact(&own).await?;
    t.event_says(&web, &["withdr"]).await
}

async fn withdraw_leaves_a_dependency_that_another_workload_needs(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    let policy = t.policy("config", &[&config]).on(&[M1, M2]).set("on-delete", "Withdraw");
    t.apply(&[&config, &policy]).await?;
    t.sees(M2, &config, "plain").await?;
    t.ship(&web, &t.policy("place", &[&web]).with_dependencies()).await?;
    t.becomes(&config.binding(), "required", |binding| !binding.items("/spec/requiredBy/0/clusters").is_empty())
        .await?;
    t.delete(&[&policy]).await?;
    t.sees(M2, &config, "plain gone").await?;
    t.sees(M1, &config, "plain").await
}

async fn withdraw_leaves_volume_claims(t: Case) -> Result<()> {
    let (attached, selected) = (t.volume_claim("attached"), t.volume_claim("selected"));
    let web = t.deployment("web", 3).mounting(&[&attached]);
    let policy = t.policy("place", &[&web, &selected]).with_dependencies().set("on-delete", "Withdraw");
    t.apply(&[&attached, &selected]).await?;
    t.ship(&web, &policy).await?;
    t.sees(M1, &attached, "there").await?;
    t.sees(M1, &selected, "there").await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.event_says(&selected, &["data"]).await?;
    t.linger(PAST_HANDOVER).await
}

async fn withdraw_leaves_crds_and_namespaces(t: Case) -> Result<()> {
    let (crd, space) =
        (custom_crd("Keepsake"), namespace(&format!("{}-shipped", t.namespace)).label(STAYS_HOME, "true"));
    let role = t.cluster_role();
    let policy = t.policy("place", &[&crd, &space, &role]).set("on-delete", "Withdraw").cluster_wide();
    t.apply(&[&crd, &space, &role, &policy]).await?;
    t.sees(M1, &crd, "there").await?;
    t.sees(M1, &space, "there").await?;
    t.sees(M1, &role, "plain").await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &role, "plain gone").await?;
    t.linger(PAST_HANDOVER).await?;
    ensure!(!t.member(M1)?.get(&space).await?.is_terminating(), "{space} is being deleted in the member");
    Ok(())
}

async fn withdraw_leaves_a_template_marked_keep(t: Case) -> Result<()> {
    let (web, kept) = (t.deployment("web", 3), t.deployment("kept", 3));
    let policy = t.policy("place", &[&web, &kept]).set("on-delete", "Withdraw");
    t.apply(&[&kept.set("keep", "true")]).await?;
    t.ship(&web, &policy).await?;
    t.sees(M1, &kept, "3").await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.linger(PAST_HANDOVER).await
}

async fn withdraw_works_in_the_middle_of_an_eviction(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy.on(&[M1, M2])).await?;
    t.sees(M2, &web, "3").await?;
    let task = json!({"fromCluster": M1, "reason": "Test", "producer": "e2e", "suppressDeletion": true});
    let eviction = json!({"spec": {"clusters": [{"name": M2, "replicas": 3}], "gracefulEvictionTasks": [task]}});
    t.api.patch(&web.binding(), eviction).await?;
    t.linger(1).await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.sees(M2, &web, "3 gone").await
}

async fn a_later_policy_brings_back_what_was_withdrawn(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    let policy = t.policy("place", &[&web]).with_dependencies().set("on-delete", "Withdraw");
    t.apply(&[&config]).await?;
    t.ship(&web, &policy).await?;
    t.sees(M1, &config, "plain").await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.sees(M1, &config, "plain gone").await?;
    t.apply(&[&policy.named("later")]).await?;
    t.sees(M1, &web, "3 gone 3").await?;
    t.sees(M1, &config, "plain gone plain").await
}

async fn detach_frees_dependencies_too(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    let policy = t.policy("place", &[&web]).with_dependencies().set("on-delete", "Detach");
    t.apply(&[&config]).await?;
    t.ship(&web, &policy).await?;
    t.sees(M1, &config, "plain").await?;
    t.delete(&[&policy]).await?;
    t.detached(M1, &web).await?;
    t.detached(M1, &config).await?;
    t.delete(&[&web, &config]).await?;
    t.gone(&[&web.binding(), &config.binding()]).await
}

async fn keep_does_not_change_replica_counts(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let policy = t.policy("place", &[&web]).on(&[M1, M2]).divided();
    t.ship(&web, &policy).await?;
    t.sees(M2, &web, "3").await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.linger(PAST_HANDOVER).await?;
    // A change to a cluster's labels has Karmada schedule its workloads again.
    t.label_clusters(&[M1], true).await
}

async fn changed_then_deleted(t: &Case, from: &str, to: &str) -> Result<()> {
    let Pair { web, policy, .. } = t.pair(from);
    t.ship(&web, &policy).await?;
    t.apply(&[&policy.set("on-delete", to)]).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    fate(t, &web, to, "3").await
}

async fn withdraw_set_just_before_the_delete_counts(t: Case) -> Result<()> {
    changed_then_deleted(&t, "Keep", "Withdraw").await
}

async fn keep_set_just_before_the_delete_counts(t: Case) -> Result<()> {
    changed_then_deleted(&t, "Withdraw", "Keep").await
}

async fn a_policy_for_an_api_that_does_not_exist_can_be_deleted(t: Case) -> Result<()> {
    let phantom = t.custom("Phantom");
    let policy = t.policy("place", &[&phantom]).set("on-delete", "Withdraw").set("wait-for-members", "true");
    let change = t.overrides("change", &[&phantom]);
    t.apply(&[&policy, &change]).await?;
    t.delete(&[&policy, &change]).await?;
    t.gone(&[&policy, &change]).await
}

async fn namespace_deletion_finishes(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw");
    let guarded = policy.set("wait-for-members", "true").set("max-withdraw", "1");
    t.apply(&[&zero.named("held").set("ordering", "Hold")]).await?;
    Pair { policy: guarded, zero: zero.set("ordering", "Deny"), web: web.clone() }.ship(&t).await?;
    let space = namespace(&t.namespace);
    t.delete(&[&space]).await?;
    t.gone(&[&space]).await?;
    t.sees(M1, &web, "0 gone").await
}

async fn foreground_deletion_finishes(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw").ship(&t).await?;
    let foreground =
        async |object: &Object| t.api.try_delete(object, json!({"propagationPolicy": "Foreground"})).await?.ok();
    foreground(&zero).await?;
    foreground(&policy).await?;
    t.gone(&[&zero, &policy]).await?;
    t.sees(M1, &web, "0 gone").await?;
    foreground(&web).await?;
    t.gone(&[&web, &web.binding()]).await
}

async fn wait_for_members_holds_the_policy_until_a_failed_member_is_clean(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    let tolerant = policy.on(&[M1, PRIMARY]).placement(json!({"clusterTolerations": [{"operator": "Exists"}]}));
    t.ship(&web, &tolerant.set("wait-for-members", "true")).await?;
    t.sees(PRIMARY, &web, "3").await?;
    t.step(Step::Fail(PRIMARY)).await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.linger(2).await?;
    t.held(&policy).await?;
    t.step(Step::Recover(PRIMARY)).await?;
    t.gone(&[&policy]).await?;
    ensure!(t.member(PRIMARY)?.find(&web).await?.is_none(), "the policy went before its workload did");
    t.sees(PRIMARY, &web, "3 gone").await
}

async fn detach_frees_a_shared_dependency_that_the_policy_selects_too(t: Case) -> Result<()> {
    let (selected, attached) = (t.config_map("selected"), t.config_map("attached"));
    let [web, other] = ["web", "other"].map(|name| t.deployment(name, 3).mounting(&[&selected, &attached]));
    let policy = t.policy("place", &[&web, &other, &selected]).with_dependencies().set("on-delete", "Detach");
    t.apply(&[&selected, &attached, &other]).await?;
    t.ship(&web, &policy).await?;
    t.sees(M1, &other, "3").await?;
    for config in [&selected, &attached] {
        t.sees(M1, config, "plain").await?;
        t.becomes(&config.binding(), "required twice", |it| it.items("/spec/requiredBy").len() == 2).await?;
    }
    t.delete(&[&policy]).await?;
    for workload in [&web, &other, &selected, &attached] {
        t.detached(M1, workload).await?;
    }
    Ok(())
}

async fn detach_does_not_wait_for_a_member_that_refuses_the_workload(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let policy = t.policy("place", &[&config]).on(&[M1, M2]).set("on-delete", "Detach");
    t.member(M2)?.apply(&config.annotate("value", "foreign")).await?;
    t.apply(&[&config, &policy]).await?;
    t.sees(M1, &config, "plain").await?;
    t.delete(&[&policy]).await?;
    t.detached(M1, &config).await?;
    t.sees(M2, &config, "foreign").await
}

async fn an_api_that_does_not_exist_stops_no_withdrawal_of_the_rest(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy.selecting(&[&t.custom("Phantom"), &web])).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await
}

/// Karmada cannot release a copy in a suspended cluster, so the workload is kept, and `status` says why.
async fn detach_comes_to_rest(t: &Case, web: &Object, policy: &Object) -> Result<()> {
    t.delete(&[policy]).await?;
    t.gone(&[policy]).await?;
    t.status_says(web, &["Kept", "suspen"]).await?;
    t.comes_to_rest().await
}

async fn detach_comes_to_rest_with_a_suspended_cluster(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Detach");
    t.ship(&web, &policy.on(&[M1, M2])).await?;
    t.sees(M2, &web, "3").await?;
    t.suspend(&web, &policy.on(&[M1, M2]), M2).await?;
    detach_comes_to_rest(&t, &web, &policy).await
}

async fn detach_comes_to_rest_with_a_suspended_cluster_that_has_no_copy(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Detach");
    t.ship(&web, &policy.on(&[M1, M2]).suspended_on(M2)).await?;
    t.sees(M2, &web, "").await?;
    detach_comes_to_rest(&t, &web, &policy).await
}
