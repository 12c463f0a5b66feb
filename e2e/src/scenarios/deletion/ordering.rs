//! An override's `ordering`, and the pauses that are the user's own.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::PAST_SETTLE;
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2, Pair};
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![deletion:
        hold_keeps_the_override_until_its_policy_goes,
        a_held_override_that_is_applied_again_is_live_again,
        a_held_override_that_is_applied_with_a_change_is_live_again,
        a_held_override_that_is_applied_as_a_dry_run_stays_deleted,
        deny_refuses_until_the_policy_is_deleted,
        an_unused_override_goes_whatever_its_ordering,
        an_override_with_no_settle_reverts,
        an_override_that_fails_to_render_can_be_deleted,
        a_pair_deleted_beside_a_failing_override_does_not_revert,
        a_users_suspension_outlasts_a_deleted_override,
        a_users_suspension_outlasts_a_new_policys_settle,
    ]
}

/// Ships a pair under `Withdraw` whose override has this setting.
pub async fn shipped_with(t: &Case, key: &str, value: &str) -> Result<Pair> {
    let pair = t.pair("Withdraw");
    Pair { zero: pair.zero.set(key, value), ..pair }.ship(t).await
}

async fn hold_keeps_the_override_until_its_policy_goes(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = shipped_with(&t, "ordering", "Hold").await?;
    t.delete(&[&zero]).await?;
    t.linger(PAST_SETTLE).await?;
    t.held(&zero).await?;
    t.event_says(&zero, &[policy.name()]).await?;
    t.edits_flow(M1, &web).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy, &zero]).await?;
    t.sees(M1, &web, "0 gone").await
}

/// Deletes an override under `Hold`, as a prune does. Returns the pair, with the override as it was written.
async fn pruned(t: &Case) -> Result<Pair> {
    let pair = shipped_with(t, "ordering", "Hold").await?;
    t.delete(&[&pair.zero]).await?;
    t.status_says(&pair.zero, &["Held"]).await?;
    Ok(pair)
}

async fn comes_back(t: &Case, web: &Object, change: &Object, trail: &str) -> Result<()> {
    t.apply(&[change]).await?;
    let live = t.becomes(change, "live again", |live| !live.is_terminating()).await?;
    ensure!(live["spec"]["overrideRules"] == change["spec"]["overrideRules"], "it came back as {}", live["spec"]);
    t.sees(M1, web, trail).await?;
    t.linger(PAST_SETTLE).await?;
    t.edits_flow(M1, web).await
}

async fn a_held_override_that_is_applied_again_is_live_again(t: Case) -> Result<()> {
    let Pair { web, zero, .. } = pruned(&t).await?;
    comes_back(&t, &web, &zero, "0").await
}

async fn a_held_override_that_is_applied_with_a_change_is_live_again(t: Case) -> Result<()> {
    let Pair { web, zero, .. } = pruned(&t).await?;
    comes_back(&t, &web, &zero.replacing("/spec/replicas", json!(1)), "0 1").await
}

async fn a_held_override_that_is_applied_as_a_dry_run_stays_deleted(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = pruned(&t).await?;
    for change in [&zero, &zero.replacing("/spec/replicas", json!(1))] {
        let dry_run = t.tool("kubectl", "apply --server-side --force-conflicts --dry-run=server -f -");
        dry_run.objects(&[change]).ok().await?;
    }
    t.linger(PAST_SETTLE).await?;
    t.held(&zero).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy, &zero]).await?;
    t.sees(M1, &web, "0 gone").await
}

async fn deny_refuses_until_the_policy_is_deleted(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = shipped_with(&t, "ordering", "Deny").await?;
    t.api.try_delete(&zero, json!({})).await?.refused(&[policy.name()])?;
    t.api.call(http::Method::DELETE, &zero.collection(), &json!({})).await?.refused(&[policy.name()])?;
    t.intact(&zero).await?;
    t.delete(&[&policy, &zero]).await?;
    t.gone(&[&policy, &zero]).await?;
    t.sees(M1, &web, "0 gone").await
}

async fn an_unused_override_goes_whatever_its_ordering(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep");
    t.ship(&web, &policy).await?;
    for ordering in ["Settle", "Hold", "Deny"] {
        let unused = zero.named(&ordering.to_lowercase()).selecting(&[&web.named("other")]).set("ordering", ordering);
        t.apply(&[&unused]).await?;
        t.delete(&[&unused]).await?;
        t.gone(&[&unused]).await?;
    }
    Ok(())
}

async fn an_override_with_no_settle_reverts(t: Case) -> Result<()> {
    let Pair { web, zero, .. } = shipped_with(&t, "settle", "0s").await?;
    t.delete(&[&zero]).await?;
    t.sees(M1, &web, "0 3").await
}

/// Adds an override that stops every render of the Deployment, so that no pause can reach its Work.
async fn break_rendering(t: &Case, web: &Object) -> Result<Object> {
    let broken = t.overrides("broken", &[web]).replacing("/spec/absent/field", json!(1));
    t.apply(&[&broken]).await?;
    let failures = format!("/api/v1/namespaces/{}/events?fieldSelector=reason%3DSyncWorkFailed", t.namespace);
    // Karmada sends its Events one at a time, and under load they are minutes late.
    let reported = || async { t.api.list(&failures).await?.pop().context("it has not") };
    wait::within(wait::LONG_PATIENCE, "Karmada to report the failure", reported).await?;
    Ok(broken)
}

async fn an_override_that_fails_to_render_can_be_deleted(t: Case) -> Result<()> {
    let Pair { web, .. } = t.pair("Keep").ship(&t).await?;
    let broken = break_rendering(&t, &web).await?;
    t.delete(&[&broken]).await?;
    t.gone(&[&broken]).await?;
    t.edits_flow(M1, &web).await
}

async fn a_pair_deleted_beside_a_failing_override_does_not_revert(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep").ship(&t).await?;
    let broken = break_rendering(&t, &web).await?;
    t.delete(&[&zero, &policy]).await?;
    t.gone(&[&zero, &policy]).await?;
    t.delete(&[&broken]).await?;
    t.gone(&[&broken]).await?;
    t.linger(PAST_SETTLE).await
}

async fn a_users_suspension_outlasts_a_deleted_override(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = shipped_with(&t, "settle", "1s").await?;
    t.apply(&[&policy.spec(json!({"suspension": {"dispatching": true}}))]).await?;
    t.becomes(&web.binding(), "suspended", |binding| binding.is_paused()).await?;
    t.delete(&[&zero]).await?;
    t.gone(&[&zero]).await?;
    t.linger(PAST_SETTLE).await?;
    ensure!(t.api.get(&web.binding()).await?.is_paused(), "the user's suspension was lifted");
    t.apply(&[&policy]).await?;
    t.sees(M1, &web, "0 3").await
}

async fn a_users_suspension_outlasts_a_new_policys_settle(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.ship(&web, &policy.on(&[M1, M2]).suspended_on(M2)).await?;
    t.sees(M2, &web, "").await?;
    t.linger(2).await
}
