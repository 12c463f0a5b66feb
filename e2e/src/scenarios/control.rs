//! Control runs: each shows one fault of stock Karmada, before Moorline is installed.
//!
//! They pass when the fault shows. So a stand-in that is too kind, or a bed that cannot see a fault, fails here.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bed::object::Object;
use crate::harness::fixtures::{BACKUP, JOINER, M1, M2, PRIMARY, Pair, custom_crd};
use crate::harness::{Case, Round, Step};
use crate::{scenarios, wait};

/// Far longer than Karmada takes to act on anything that it does act on.
const QUIET: u64 = 5;

/// Any change to a cluster's labels reschedules its workloads, which would hide a missing reschedule.
const LABELS_REST: Step = Step::Turn("cluster labels rest");

pub fn rounds() -> [Round; 3] {
    let steady = scenarios![control:
        deleting_the_pair_starts_the_replicas_and_leaves_them,
        deleting_a_policy_leaves_its_workload,
        a_policy_before_its_override_ships_the_bare_workload,
        a_policy_before_its_override_ships_the_bare_dependency,
        a_narrowed_selector_leaves_the_workload,
        a_relabelled_template_leaves_the_workload,
        an_override_for_the_wrong_version_does_nothing_in_silence,
        divided_replicas_stay_on_a_cluster_that_lost_its_label,
        a_forced_rebalance_dips,
        a_forced_failback_dips_to_zero,
        a_mistyped_cluster_deletes_the_only_copy,
        a_custom_resource_misses_a_cluster_that_got_its_crd_later,
        a_members_crd_is_unknown_to_the_control_plane,
    ];
    let outage = scenarios![control: a_failed_over_workload_never_returns, divided_replicas_do_not_spread_back];
    let join =
        scenarios![control: divided_replicas_ignore_a_new_cluster, a_workload_without_a_policy_returns_on_rejoin];
    let join_twice = [Step::Join(JOINER), Step::Unjoin(JOINER), Step::Join(JOINER), Step::Unjoin(JOINER)];
    [Round::new(&super::OUTAGES, [outage]), Round::new(&join_twice, [join]), Round::new(&[LABELS_REST], [steady])]
}

async fn deleting_the_pair_starts_the_replicas_and_leaves_them(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw").cluster_wide();
    t.apply(&[&zero, &web]).await?;
    wait::seconds(1).await;
    t.apply(&[&policy]).await?;
    t.sees(M1, &web, "0").await?;
    t.tool("kubectl", "delete -f -").objects(&[&policy, &zero]).ok().await?;
    t.sees(M1, &web, "0 3").await?;
    t.linger(QUIET).await
}

async fn deleting_a_policy_leaves_its_workload(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.linger(QUIET).await
}

async fn a_policy_before_its_override_ships_the_bare_workload(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep");
    t.ship(&web, &policy.with_default("settle")).await?;
    t.apply(&[&zero]).await?;
    t.sees(M1, &web, "3 0").await
}

async fn a_policy_before_its_override_ships_the_bare_dependency(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    t.apply(&[&config, &web, &t.policy("place", &[&web]).with_dependencies()]).await?;
    t.sees(M1, &config, "plain").await?;
    t.apply(&[&t.overrides("change", &[&config])]).await?;
    t.sees(M1, &config, "plain changed").await
}

async fn a_narrowed_selector_leaves_the_workload(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy.set("on-unmatch", "Withdraw")).await?;
    t.apply(&[&policy.set("on-unmatch", "Withdraw").selecting(&[&web.named("other")])]).await?;
    t.becomes(&web.binding(), "unclaimed", |binding| binding.claimant().is_empty()).await?;
    t.linger(QUIET).await
}

async fn a_relabelled_template_leaves_the_workload(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web.label("ship", "true"), &policy.selecting_by_label().set("on-unmatch", "Withdraw")).await?;
    t.apply(&[&web]).await?;
    t.linger(QUIET).await
}

async fn an_override_for_the_wrong_version_does_nothing_in_silence(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep");
    let zero = zero.selecting(&[&web.with(json!({"apiVersion": "apps/v1beta1"}))]);
    t.own(&[&zero]);
    let warnings = t.api.try_apply(&zero).await?.ok()?.warnings;
    ensure!(warnings.is_empty(), "stock Karmada warned: {warnings:?}");
    t.ship(&web, &policy).await
}

async fn divided_replicas_stay_on_a_cluster_that_lost_its_label(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.label_clusters(&[M1, M2], true).await?;
    wait::seconds(1).await;
    t.apply(&[&web, &t.policy("place", &[&web]).on_labelled().divided()]).await?;
    t.sees(M1, &web, "3").await?;
    t.sees(M2, &web, "3").await?;
    t.label_clusters(&[M2], false).await?;
    t.linger(QUIET).await
}

async fn a_forced_rebalance_dips(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.label_clusters(&[M1], true).await?;
    t.apply(&[&web, &t.policy("place", &[&web]).on_labelled().divided()]).await?;
    let since = t.runs(&web, &[(M1, 6)]).await?;
    t.label_clusters(&[M2], true).await?;
    force(&t, &web, None).await?;
    t.runs(&web, &[(M1, 3), (M2, 3)]).await?;
    dipped_to(&t, &web, since, 3).await
}

async fn a_forced_failback_dips_to_zero(t: Case) -> Result<()> {
    let web = t.deployment("web", 4);
    t.apply(&[&web, &t.policy("place", &[&web]).labelled_or(M2).divided()]).await?;
    let since = t.runs(&web, &[(M2, 4)]).await?;
    t.label_clusters(&[M1], true).await?;
    force(&t, &web, Some("first")).await?;
    t.runs(&web, &[(M1, 4)]).await?;
    dipped_to(&t, &web, since, 0).await
}

/// Reschedules by hand, in members that are slow to start replicas.
async fn force(t: &Case, workload: &Object, affinity: Option<&str>) -> Result<()> {
    t.pods_take(Duration::from_secs(QUIET));
    // A trigger counts only if it is later than the last scheduling, in whole seconds.
    wait::seconds(2).await;
    if let Some(name) = affinity {
        t.api.patch_status(&workload.binding(), json!({"status": {"schedulerObservingAffinityName": name}})).await?;
    }
    let now = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second())?;
    t.api.patch(&workload.binding(), json!({"spec": {"rescheduleTriggeredAt": now}})).await.map(drop)
}

async fn dipped_to(t: &Case, workload: &Object, since: u64, expected: u64) -> Result<()> {
    let lowest = t.lowest_ready(workload, since).await?;
    ensure!(lowest == expected, "the lowest count of ready replicas was {lowest}, not {expected}");
    Ok(())
}

async fn a_mistyped_cluster_deletes_the_only_copy(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.ship(&web, &policy).await?;
    t.apply(&[&policy.on(&["mistyped"])]).await?;
    t.sees(M1, &web, "3 gone").await
}

async fn a_custom_resource_misses_a_cluster_that_got_its_crd_later(t: Case) -> Result<()> {
    let (crd, gadget) = (custom_crd("Gadget"), t.custom("Gadget"));
    t.install_api(M1, &crd).await?;
    t.apply(&[&gadget, &t.policy("place", &[&gadget]).on(&[M1, M2])]).await?;
    t.sees(M1, &gadget, "there").await?;
    // Karmada starts to watch a new kind up to 30 s late, and then rewrites the binding, which reschedules it.
    t.edits_flow(M1, &gadget).await?;
    t.step(LABELS_REST).await?;
    t.install_api(M2, &crd).await?;
    t.sees(M2, &gadget, "").await?;
    t.linger(QUIET).await
}

async fn a_members_crd_is_unknown_to_the_control_plane(t: Case) -> Result<()> {
    t.install_api(M1, &custom_crd("Stranger")).await?;
    wait::seconds(QUIET).await;
    let code = t.api.try_apply(&t.custom("Stranger")).await?.code;
    ensure!(code == 404, "the control plane answered {code} for a kind that only a member has");
    Ok(())
}

async fn a_failed_over_workload_never_returns(t: Case) -> Result<()> {
    let web = t.deployment("web", 4);
    t.apply(&[&web, &t.policy("place", &[&web]).tiers(PRIMARY, BACKUP).divided()]).await?;
    t.runs(&web, &[(PRIMARY, 4)]).await?;
    t.step(Step::Fail(PRIMARY)).await?;
    t.runs(&web, &[(BACKUP, 4)]).await?;
    t.step(Step::Recover(PRIMARY)).await?;
    wait::seconds(QUIET).await;
    t.becomes(&web.binding(), "on the backup", |binding| binding.text("/spec/clusters/0/name") == BACKUP).await?;

    t.step(Step::Fail(BACKUP)).await?;
    let nowhere =
        |binding: &Object| binding.items("/spec/clusters").is_empty() && binding.condition("Scheduled") == "False";
    t.becomes(&web.binding(), "scheduled nowhere", nowhere).await?;
    wait::seconds(QUIET).await;
    ensure!(nowhere(&t.api.get(&web.binding()).await?), "Karmada found its way back to the primary");
    Ok(())
}

async fn divided_replicas_do_not_spread_back(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.apply(&[&web, &t.policy("place", &[&web]).on(&[PRIMARY, M1]).divided()]).await?;
    t.runs(&web, &[(PRIMARY, 3), (M1, 3)]).await?;
    t.step(Step::Fail(PRIMARY)).await?;
    t.sees(M1, &web, "3 6").await?;
    t.step(Step::Recover(PRIMARY)).await?;
    t.linger(QUIET - 2).await
}

async fn divided_replicas_ignore_a_new_cluster(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.apply(&[&web, &t.policy("place", &[&web]).on(&[M1, M2, JOINER]).divided()]).await?;
    t.sees(M1, &web, "3").await?;
    t.sees(M2, &web, "3").await?;
    t.step(Step::Join(JOINER)).await?;
    t.sees(JOINER, &web, "").await?;
    t.linger(QUIET - 2).await
}

async fn a_workload_without_a_policy_returns_on_rejoin(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.ship(&web, &policy.on(&[M1, JOINER])).await?;
    t.step(Step::Join(JOINER)).await?;
    t.sees(JOINER, &web, "3").await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.step(Step::Unjoin(JOINER)).await?;
    t.step(Step::Join(JOINER)).await?;
    t.sees(JOINER, &web, "3 gone 3").await
}
