//! A policy and its override deleted together, in every order and form.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{ON_DELETE, PAST_SETTLE, fate};
use crate::harness::fixtures::{M1, Pair};
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    let mut all = scenarios![deletion:
        one_kubectl_delete_of_both_starts_nothing,
        an_override_without_selectors_does_not_revert,
        an_override_in_the_deprecated_form_does_not_revert,
        an_override_deleted_alone_reverts_after_settle,
        a_preserving_policy_leaves_the_overridden_workload,
        a_frozen_workload_thaws_under_a_new_policy,
        an_attached_dependency_does_not_revert,
    ];
    for on_delete in ON_DELETE {
        let area = format!("deletion::pair::{}", on_delete.to_lowercase());
        for (order, policy_first) in [("policy_first", true), ("override_first", false)] {
            for (scope, gap) in
                [("namespaced", 0), ("namespaced", 1), ("namespaced", 3), ("cluster_wide", 0), ("cluster_wide", 3)]
            {
                all.push(Scenario::new(format!("{area}::{scope}::{order}::gap_{gap}s"), move |t| async move {
                    let pair = if scope == "namespaced" { t.pair(on_delete) } else { t.pair(on_delete).cluster_wide() };
                    let pair = pair.ship(&t).await?;
                    delete_both(&t, &pair, policy_first, gap).await?;
                    fate(&t, &pair.web, on_delete, "0").await
                }));
            }
        }
        all.push(Scenario::new(format!("{area}::cluster_scoped_template"), move |t| cluster_scoped(t, on_delete)));
    }
    all
}

/// An override for everything pauses every workload when it goes, so nothing else may run beside it.
pub fn alone() -> Vec<Scenario> {
    scenarios![deletion: a_cluster_override_without_selectors_does_not_revert]
}

async fn delete_both(t: &Case, Pair { policy, zero, .. }: &Pair, policy_first: bool, gap: u64) -> Result<()> {
    let (first, second) = if policy_first { (policy, zero) } else { (zero, policy) };
    let pause = wait::seconds(gap);
    tokio::join!(t.api.delete(first), pause).0?;
    t.delete(&[second]).await?;
    t.gone(&[policy, zero]).await
}

async fn cluster_scoped(t: Case, on_delete: &'static str) -> Result<()> {
    let role = t.cluster_role();
    let policy = t.policy("place", &[&role]).set("on-delete", on_delete).cluster_wide();
    let change = t.overrides("change", &[&role]).cluster_wide();
    t.apply(&[&change, &role, &policy]).await?;
    t.sees(M1, &role, "changed").await?;
    t.delete(&[&change, &policy]).await?;
    t.gone(&[&change, &policy]).await?;
    fate(&t, &role, on_delete, "changed").await
}

async fn one_kubectl_delete_of_both_starts_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw").cluster_wide();
    let every = [&web.named("")];
    let policy = policy.selecting(&every).with_default("settle").with_default("handover");
    let pair = Pair { policy, zero: zero.selecting(&every), web }.ship(&t).await?;
    t.tool("kubectl", "delete -f -").objects(&[&pair.policy, &pair.zero]).ok().await?;
    t.sees(M1, &pair.web, "0 gone").await?;
    t.intact(&pair.web).await
}

async fn an_override_without_selectors_does_not_revert(t: Case) -> Result<()> {
    let pair = t.pair("Keep");
    let pair = Pair { zero: pair.zero.spec(json!({"resourceSelectors": null})), ..pair }.ship(&t).await?;
    delete_both(&t, &pair, false, 1).await?;
    fate(&t, &pair.web, "Keep", "0").await
}

async fn a_cluster_override_without_selectors_does_not_revert(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let policy = t.policy("place", &[&config]);
    let annotate = json!([{"operator": "add", "value": {"value": "changed"}}]);
    let rules = json!([{"overriders": {"annotationsOverrider": annotate}}]);
    let change =
        t.overrides("all", &[]).spec(json!({"resourceSelectors": null, "overrideRules": rules})).cluster_wide();
    t.apply(&[&change, &config, &policy]).await?;
    t.sees(M1, &config, "changed").await?;
    t.delete(&[&change, &policy]).await?;
    t.gone(&[&change, &policy]).await?;
    fate(&t, &config, "Keep", "changed").await
}

async fn an_override_in_the_deprecated_form_does_not_revert(t: Case) -> Result<()> {
    let pair = t.pair("Keep");
    let overriders = &pair.zero["spec"]["overrideRules"][0]["overriders"];
    let deprecated = json!({"overrideRules": null, "overriders": overriders, "targetCluster": {"clusterNames": [M1]}});
    let pair = Pair { zero: pair.zero.spec(deprecated), ..pair }.ship(&t).await?;
    delete_both(&t, &pair, false, 1).await?;
    fate(&t, &pair.web, "Keep", "0").await
}

async fn an_override_deleted_alone_reverts_after_settle(t: Case) -> Result<()> {
    let Pair { web, zero, .. } = t.pair("Withdraw").ship(&t).await?;
    let deleted = Instant::now();
    t.delete(&[&zero]).await?;
    t.sees(M1, &web, "0 3").await?;
    // Kubernetes keeps whole seconds, so up to one of the five may be lost.
    ensure!(deleted.elapsed().as_secs() >= 4, "it reverted after {:?}, before `settle` was over", deleted.elapsed());
    t.edits_flow(M1, &web).await
}

async fn a_preserving_policy_leaves_the_overridden_workload(t: Case) -> Result<()> {
    let pair = t.pair("Keep");
    let pair = Pair { policy: pair.policy.spec(json!({"preserveResourcesOnDeletion": true})), ..pair }.ship(&t).await?;
    t.delete(&[&pair.zero, &pair.policy]).await?;
    t.linger(PAST_SETTLE).await?;
    t.held(&pair.zero).await?;
    // Karmada now writes the Work's manifest one last time, paused or not.
    t.delete(&[&pair.web]).await?;
    t.member_has(M1, &pair.web, "let go", |held| held.marks("karmada.io/managed").is_empty()).await?;
    t.gone(&[&pair.zero]).await
}

async fn a_frozen_workload_thaws_under_a_new_policy(t: Case) -> Result<()> {
    let pair = t.pair("Keep").ship(&t).await?;
    delete_both(&t, &pair, true, 0).await?;
    t.linger(PAST_SETTLE).await?;
    t.apply(&[&pair.policy.named("successor")]).await?;
    t.sees(M1, &pair.web, "0 3").await
}

async fn an_attached_dependency_does_not_revert(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    let (policy, change) = (t.policy("place", &[&web]).with_dependencies(), t.overrides("change", &[&config]));
    t.apply(&[&change, &config, &web, &policy]).await?;
    t.sees(M1, &config, "changed").await?;
    t.delete(&[&change, &policy]).await?;
    t.gone(&[&change, &policy]).await?;
    fate(&t, &config, "Keep", "changed").await
}
