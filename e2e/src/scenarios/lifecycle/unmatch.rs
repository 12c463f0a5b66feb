//! Workloads that a policy stops selecting, and kept workloads that must not spread.

use anyhow::Result;

use crate::bed::object::Object;
use crate::harness::fixtures::{JOINER, M1, M2, Pair};
use crate::harness::{Case, Scenario, Step};
use crate::scenarios;
use crate::scenarios::cli::plan::plans;
use crate::scenarios::{NO_SETTINGS, PAST_HANDOVER};

pub fn steady() -> Vec<Scenario> {
    scenarios![lifecycle:
        a_narrowed_selector_withdraws_only_what_it_dropped,
        a_narrowed_selector_detaches,
        a_narrowed_selector_keeps_by_default_whatever_on_delete_says,
        a_relabelled_template_is_withdrawn_and_returns_with_its_label,
        a_relabelled_template_goes_to_the_policy_that_now_selects_it,
        a_label_that_returns_within_handover_disturbs_nothing, a_label_that_an_override_shares_is_withdrawn_without_a_reversion, a_label_that_an_override_shares_freezes_what_would_be_detached,
    ]
}

pub fn across_the_install() -> Vec<Scenario> {
    scenarios![lifecycle: an_orphan_that_predates_moorline_does_not_spread]
}

pub fn across_a_join() -> Vec<Scenario> {
    scenarios![lifecycle: a_kept_workload_does_not_reach_a_new_cluster]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![lifecycle:
        narrowed_then_deleted_unseen_follows_on_unmatch_to_keep,
        narrowed_then_deleted_unseen_follows_on_unmatch_to_withdraw,
        a_kept_workload_does_not_return_on_rejoin,
        a_kept_workload_whose_last_cluster_left_goes_nowhere,
    ]
}

/// Ships two Deployments under one policy. Returns the one to be dropped, the one to stay, and the narrowed policy.
async fn two_shipped(t: &Case, on_delete: &str, on_unmatch: Option<&str>) -> Result<(Object, Object, Object)> {
    let (dropped, staying) = (t.deployment("dropped", 3), t.deployment("staying", 3));
    let policy = t.policy("place", &[&dropped, &staying]).set("on-delete", on_delete);
    let policy = on_unmatch.map_or(policy.clone(), |choice| policy.set("on-unmatch", choice));
    t.apply(&[&staying]).await?;
    t.ship(&dropped, &policy).await?;
    t.sees(M1, &staying, "3").await?;
    let narrowed = policy.selecting(&[&staying]);
    Ok((dropped, staying, narrowed))
}

async fn a_narrowed_selector_withdraws_only_what_it_dropped(t: Case) -> Result<()> {
    let (dropped, _, narrowed) = two_shipped(&t, "Keep", Some("Withdraw")).await?;
    t.apply(&[&narrowed]).await?;
    t.sees(M1, &dropped, "3 gone").await?;
    t.intact(&dropped).await
}

async fn a_narrowed_selector_detaches(t: Case) -> Result<()> {
    let (dropped, staying, narrowed) = two_shipped(&t, "Keep", Some("Detach")).await?;
    t.apply(&[&narrowed]).await?;
    t.detached(M1, &dropped).await?;
    t.managed(M1, &staying).await
}

async fn a_narrowed_selector_keeps_by_default_whatever_on_delete_says(t: Case) -> Result<()> {
    let (dropped, staying, narrowed) = two_shipped(&t, "Withdraw", None).await?;
    t.apply(&[&narrowed]).await?;
    t.becomes(&dropped.binding(), "unclaimed", |binding| binding.claimant().is_empty()).await?;
    t.delete(&[&narrowed]).await?;
    t.sees(M1, &staying, "3 gone").await?;
    t.linger(PAST_HANDOVER).await
}

/// Ships a Deployment that opts in by label, and returns it without the label.
async fn opted_in(t: &Case, handover: &str) -> Result<Object> {
    let Pair { web, policy, .. } = t.pair("Keep");
    let policy = policy.selecting_by_label().set("on-unmatch", "Withdraw").set("handover", handover);
    t.ship(&web.label("ship", "true"), &policy).await?;
    Ok(web)
}

async fn a_relabelled_template_is_withdrawn_and_returns_with_its_label(t: Case) -> Result<()> {
    let web = opted_in(&t, "2s").await?;
    t.apply(&[&web]).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.apply(&[&web.label("ship", "true")]).await?;
    t.sees(M1, &web, "3 gone 3").await?;
    t.linger(PAST_HANDOVER).await
}

async fn a_relabelled_template_goes_to_the_policy_that_now_selects_it(t: Case) -> Result<()> {
    let web = opted_in(&t, "2s").await?;
    t.apply(&[&t.policy("fallback", &[&web.named("")]).on(&[M1, M2]), &web]).await?;
    t.sees(M2, &web, "3").await?;
    t.linger(PAST_HANDOVER).await
}

async fn a_label_that_returns_within_handover_disturbs_nothing(t: Case) -> Result<()> {
    let web = opted_in(&t, "8s").await?;
    t.apply(&[&web]).await?;
    t.linger(2).await?;
    t.apply(&[&web.label("ship", "true")]).await?;
    t.linger(8).await?;
    t.edits_flow(M1, &web).await
}

/// Narrows and then deletes the policy while the controller is down. Returns the dropped and the other Deployment.
async fn narrowed_then_deleted(t: &Case, on_delete: &str, on_unmatch: &str) -> Result<(Object, Object)> {
    let (dropped, staying, narrowed) = two_shipped(t, on_delete, Some(on_unmatch)).await?;
    t.step(Step::StopController).await?;
    t.apply(&[&narrowed]).await?;
    t.delete(&[&narrowed]).await?;
    t.becomes(&staying.binding(), "unclaimed", |binding| binding.claimant().is_empty()).await?;
    t.step(Step::StartMoorline).await?;
    t.gone(&[&narrowed]).await?;
    Ok((dropped, staying))
}

async fn narrowed_then_deleted_unseen_follows_on_unmatch_to_keep(t: Case) -> Result<()> {
    let (_, staying) = narrowed_then_deleted(&t, "Withdraw", "Keep").await?;
    t.sees(M1, &staying, "3 gone").await
}

async fn narrowed_then_deleted_unseen_follows_on_unmatch_to_withdraw(t: Case) -> Result<()> {
    let (dropped, _) = narrowed_then_deleted(&t, "Keep", "Withdraw").await?;
    t.sees(M1, &dropped, "3 gone").await
}

/// Ships a Deployment to those of `named` that are `present`, and deletes its policy under `Keep`.
async fn kept(t: &Case, named: &[&str], present: &[&str]) -> Result<Object> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.apply(&[&web, &policy.on(named)]).await?;
    for member in present {
        t.sees(member, &web, "3").await?;
    }
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    Ok(web)
}

async fn a_kept_workload_does_not_reach_a_new_cluster(t: Case) -> Result<()> {
    let web = kept(&t, &[M1, JOINER], &[M1]).await?;
    t.step(Step::Join(JOINER)).await?;
    t.sees(JOINER, &web, "").await?;
    t.linger(10).await
}

async fn an_orphan_that_predates_moorline_does_not_spread(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.label_clusters(&[M1], true).await?;
    t.ship(&web, &policy.on_labelled()).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.step(NO_SETTINGS).await?;
    t.status_says(&web, &["NoPolicy"]).await?;
    t.label_clusters(&[M2], true).await?;
    t.sees(M2, &web, "").await?;
    t.linger(3).await
}

async fn rejoin_after_a_restart(t: &Case, web: &Object) -> Result<()> {
    t.step(Step::Unjoin(M2)).await?;
    t.sees(M2, web, "3 gone").await?;
    t.step(Step::Join(M2)).await?;
    t.linger(4).await
}

async fn a_kept_workload_does_not_return_on_rejoin(t: Case) -> Result<()> {
    let web = kept(&t, &[M1, M2], &[M1, M2]).await?;
    rejoin_after_a_restart(&t, &web).await
}

async fn a_kept_workload_whose_last_cluster_left_goes_nowhere(t: Case) -> Result<()> {
    let web = kept(&t, &[M2], &[M2]).await?;
    t.sees(M1, &web, "").await?;
    rejoin_after_a_restart(&t, &web).await
}

/// Ships a Deployment whose one label brings both its policy and its override, and returns it without the label.
async fn opted_in_to_both(t: &Case, on_unmatch: &str) -> Result<Object> {
    let Pair { web, policy, zero } = t.pair("Keep");
    t.label_clusters(&[M1], true).await?;
    let policy = policy.selecting_by_label().on_labelled().set("on-unmatch", on_unmatch);
    Pair { web: web.label("ship", "true"), policy, zero: zero.selecting_by_label() }.ship(t).await?;
    Ok(web)
}

async fn a_label_that_an_override_shares_is_withdrawn_without_a_reversion(t: Case) -> Result<()> {
    let web = opted_in_to_both(&t, "Withdraw").await?;
    t.apply(&[&web]).await?;
    t.sees(M1, &web, "0 gone").await?;
    t.apply(&[&web.label("ship", "true")]).await?;
    t.sees(M1, &web, "0 gone 0").await
}

async fn a_label_that_an_override_shares_freezes_what_would_be_detached(t: Case) -> Result<()> {
    let web = opted_in_to_both(&t, "Detach").await?;
    plans(&t.moorline("plan -f - -o json")?.objects(&[&web]).ok().await?, &[("web", "freeze")])?;
    t.apply(&[&web]).await?;
    t.status_says(&web, &["Frozen", "stopped selecting"]).await?;
    t.linger(PAST_HANDOVER).await?;
    t.apply(&[&web.label("ship", "true")]).await?;
    t.edits_flow(M1, &web).await
}
