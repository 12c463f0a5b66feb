//! A workload's first dispatch waits for the rest of its batch, and mistakes in selectors get a warning.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::harness::fixtures::{M1, Pair};
use crate::harness::{Case, Scenario};
use crate::scenarios::PAST_HANDOVER;
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![lifecycle:
        a_policy_before_its_override_ships_nothing_bare,
        a_cluster_wide_policy_before_its_override_ships_nothing_bare,
        a_policy_before_its_override_ships_no_bare_dependency,
        settle_new_workloads_waits_for_a_late_override,
        a_late_override_is_warned_of_and_the_setting_named,
        a_policy_with_no_settle_pauses_nothing,
        a_keep_policy_deleted_while_new_ships_nothing,
        a_withdraw_policy_deleted_while_new_ships_nothing,
        a_detach_policy_deleted_while_new_ships_nothing,
        a_selector_with_the_wrong_version_is_warned_of,
        a_selector_for_an_unknown_kind_is_warned_of,
    ]
}

async fn policy_first(t: &Case, Pair { web, policy, zero }: Pair) -> Result<()> {
    t.apply(&[&web, &policy.with_default("settle")]).await?;
    wait::seconds(1).await;
    t.apply(&[&zero]).await?;
    t.sees(M1, &web, "0").await
}

async fn a_policy_before_its_override_ships_nothing_bare(t: Case) -> Result<()> {
    policy_first(&t, t.pair("Keep")).await
}

async fn a_cluster_wide_policy_before_its_override_ships_nothing_bare(t: Case) -> Result<()> {
    policy_first(&t, t.pair("Keep").cluster_wide()).await
}

async fn a_policy_before_its_override_ships_no_bare_dependency(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    t.apply(&[&config, &web, &t.policy("place", &[&web]).with_dependencies().with_default("settle")]).await?;
    wait::seconds(2).await;
    t.apply(&[&t.overrides("change", &[&config])]).await?;
    t.sees(M1, &config, "changed").await?;
    t.sees(M1, &web, "3").await
}

async fn settle_new_workloads_waits_for_a_late_override(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep");
    t.apply(&[&policy.with_default("settle").set("settle-new-workloads", "true")]).await?;
    wait::seconds(6).await;
    t.apply(&[&web]).await?;
    wait::seconds(2).await;
    t.apply(&[&zero]).await?;
    t.sees(M1, &web, "0").await
}

async fn a_late_override_is_warned_of_and_the_setting_named(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep");
    t.apply(&[&policy.with_default("settle").set("settle-new-workloads", "false")]).await?;
    wait::seconds(6).await;
    t.apply(&[&web]).await?;
    t.sees(M1, &web, "3").await?;
    t.api.dry_create(&zero).await?.warned(&["settle-new-workloads"])
}

async fn a_policy_with_no_settle_pauses_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.ship(&web, &policy.set("settle", "0s")).await?;
    let events = t.bed.fleet.bindings.of(&web.binding())?;
    ensure!(!events.is_empty() && !events.iter().any(|event| event.object.is_paused()), "the binding was paused");
    Ok(())
}

async fn deleted_while_new(t: &Case, on_delete: &str) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    let policy = t.policy("place", &[&web]).with_dependencies().set("on-delete", on_delete).set("settle", "15s");
    let settled = wait::seconds(15);
    let regret = async {
        t.apply(&[&config, &web, &policy]).await?;
        t.becomes(&web.binding(), "scheduled", |binding| !binding.items("/spec/clusters").is_empty()).await?;
        t.delete(&[&policy]).await?;
        t.gone(&[&policy]).await
    };
    tokio::join!(regret, settled).0?;
    t.sees(M1, &web, "").await?;
    t.sees(M1, &config, "").await?;
    t.linger(PAST_HANDOVER).await?;
    // Nothing of the first policy may stand in the way of a second.
    t.ship(&web, &policy.named("second").set("settle", "1s")).await?;
    t.sees(M1, &config, "plain").await
}

async fn a_keep_policy_deleted_while_new_ships_nothing(t: Case) -> Result<()> {
    deleted_while_new(&t, "Keep").await
}

async fn a_withdraw_policy_deleted_while_new_ships_nothing(t: Case) -> Result<()> {
    deleted_while_new(&t, "Withdraw").await
}

async fn a_detach_policy_deleted_while_new_ships_nothing(t: Case) -> Result<()> {
    deleted_while_new(&t, "Detach").await
}

async fn a_selector_with_the_wrong_version_is_warned_of(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep");
    for version in ["apps/v2", "extensions/v1beta1", "v1"] {
        let wrong = web.with(json!({"apiVersion": version}));
        for object in [&zero, &policy] {
            t.api.dry_create(&object.selecting(&[&wrong])).await?.warned(&["Deployment", "apps/v1"])?;
        }
    }
    let warnings = t.api.dry_create(&zero).await?.ok()?.warnings;
    ensure!(warnings.is_empty(), "a correct selector got {warnings:?}");
    Ok(())
}

async fn a_selector_for_an_unknown_kind_is_warned_of(t: Case) -> Result<()> {
    t.api.dry_create(&t.policy("place", &[&t.custom("Phantom")])).await?.warned(&["Phantom", "serve"])
}
