//! `make-before-break`: whoever moves a workload, its old replicas stay until the new ones are ready.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{PAST_STABLE, START_UP, running};
use crate::bed::moorline::CONTROLLER;
use crate::bed::object::Object;
use crate::harness::fixtures::{BACKUP, M1, M2};
use crate::harness::{Case, Need, Scenario, Step};
use crate::scenarios::LAST_MOMENT;
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    let mut all = scenarios![placement:
        an_edited_cluster_list_keeps_the_old_copy_and_its_dependency,
        edited_weights_keep_the_old_counts,
        one_edit_can_set_make_before_break_and_move,
        failback_auto_guards_an_edit_by_default,
        a_label_that_moves_between_clusters_causes_no_dip,
        a_held_copy_is_returned_to_when_its_group_fits_again,
        a_policy_that_takes_over_causes_no_dip,
        replicas_that_are_descheduled_stay_until_replaced,
        an_edit_that_is_taken_back_costs_the_old_copy_nothing,
        a_dropped_cluster_stays_while_the_rest_are_not_ready,
        a_stalled_edit_serves_on_until_it_is_released,
        stalled_weights_follow_template_edits_and_scale,
        an_edit_takes_over_a_stalled_rebalance,
        a_stalled_edit_is_withdrawn_with_its_policy,
    ];
    all.extend(Need::Real("its rebalancer and spread constraints").of(scenarios![placement:
        a_workload_rebalancer_causes_no_dip,
        an_edited_spread_constraint_causes_no_dip,
    ]));
    all
}

pub fn with_all_members_up() -> Vec<Scenario> {
    scenarios![placement: a_second_edit_never_drops_the_first_cluster, a_dropped_cluster_may_come_back_with_less]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![placement: weights_edited_with_no_controller_cause_no_dip, a_guarded_edit_outlasts_both_servers]
}

fn guarded(t: &Case, web: &Object) -> Object {
    t.policy("place", &[web]).guarded()
}

/// Runs three replicas on [`M1`], and edits the policy to [`M2`], where they never get ready.
async fn stalled(t: &Case, web: &Object, policy: &Object) -> Result<u64> {
    let since = running(t, web, &[policy], &[(M1, 3)]).await?;
    t.bed.fleet.member(M2)?.pods.take(&t.namespace, Duration::MAX);
    t.apply(&[&policy.on(&[M2])]).await?;
    t.member_has(M2, web, "starting", |_| true).await?;
    Ok(since)
}

async fn an_edited_cluster_list_keeps_the_old_copy_and_its_dependency(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    let policy = guarded(&t, &web).with_dependencies();
    let since = running(&t, &web, &[&config, &policy], &[(M1, 3)]).await?;
    let warnings = t.api.try_apply(&policy.on(&[M2])).await?.ok()?.warnings;
    ensure!(!warnings.concat().contains("take out of"), "a guarded edit got the warnings {warnings:?}");
    t.moves(&web, since, &[(M2, 3)]).await?;
    t.sees(M1, &config, "plain gone").await?;
    t.dependency_stayed(M1, &web, &config, since).await
}

async fn edited_weights_keep_the_old_counts(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let policy = guarded(&t, &web);
    let since = running(&t, &web, &[&policy.weighted(&[(M1, 5), (M2, 1)])], &[(M1, 5), (M2, 1)]).await?;
    t.apply(&[&policy.weighted(&[(M1, 1), (M2, 5)])]).await?;
    t.moves(&web, since, &[(M1, 1), (M2, 5)]).await?;
    t.sees(M1, &web, "5 1").await?;
    t.edits_flow(M1, &web).await
}

async fn one_edit_can_set_make_before_break_and_move(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let since = running(&t, &web, &[&t.policy("place", &[&web])], &[(M1, 3)]).await?;
    t.apply(&[&guarded(&t, &web).on(&[M2])]).await?;
    t.moves(&web, since, &[(M2, 3)]).await.map(drop)
}

async fn failback_auto_guards_an_edit_by_default(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = t.policy("place", &[&web]).set("failback", "Auto");
    let since = running(&t, &web, &[&policy], &[(M1, 3)]).await?;
    t.apply(&[&policy.on(&[M2])]).await?;
    t.moves(&web, since, &[(M2, 3)]).await.map(drop)
}

async fn a_label_that_moves_between_clusters_causes_no_dip(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    t.label_clusters(&[M1], true).await?;
    let since = running(&t, &web, &[&guarded(&t, &web).on_labelled()], &[(M1, 3)]).await?;
    t.label_clusters(&[M1], false).await?;
    t.status_says(&web, &["Kept", "no cluster fits"]).await?;
    t.label_clusters(&[M2], true).await?;
    t.moves(&web, since, &[(M2, 3)]).await.map(drop)
}

async fn a_held_copy_is_returned_to_when_its_group_fits_again(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    t.label_clusters(&[M1], true).await?;
    running(&t, &web, &[&t.policy("place", &[&web]).labelled_or(M2).set("failback", "Auto")], &[(M1, 3)]).await?;
    t.pods_take(Duration::MAX);
    t.label_clusters(&[M1], false).await?;
    t.sees(M2, &web, "3").await?;
    t.label_clusters(&[M1], true).await?;
    t.sees(M2, &web, "3 gone").await?;
    t.unheld(&web).await?;
    t.sees(M1, &web, "3").await
}

async fn a_policy_that_takes_over_causes_no_dip(t: Case) -> Result<()> {
    let (web, service) = (t.deployment("web", 3), t.service("web"));
    let [old, new] =
        ["old", "new"].map(|name| t.policy(name, &[&service, &web]).guarded().set("on-delete", "Withdraw"));
    let since = running(&t, &web, &[&service, &old], &[(M1, 3)]).await?;
    t.sees(M1, &service, "there").await?;
    t.apply(&[&new.on(&[M2])]).await?;
    t.delete(&[&old]).await?;
    t.moves(&web, since, &[(M2, 3)]).await?;
    t.accompanied(&web, &service, [M1, M2]).await
}

/// The descheduler only lowers a count, and leaves it to the scheduler to place the rest.
async fn replicas_that_are_descheduled_stay_until_replaced(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.label_clusters(&[M1], true).await?;
    let since = running(&t, &web, &[&guarded(&t, &web).on_labelled().divided()], &[(M1, 6)]).await?;
    t.label_clusters(&[M2], true).await?;
    t.linger(2).await?;
    t.api.patch(&web.binding(), json!({"spec": {"clusters": [{"name": M1, "replicas": 3}]}})).await?;
    t.moves(&web, since, &[(M1, 3), (M2, 3)]).await.map(drop)
}

async fn a_workload_rebalancer_causes_no_dip(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.label_clusters(&[M1], true).await?;
    let since = running(&t, &web, &[&guarded(&t, &web).on_labelled().divided()], &[(M1, 6)]).await?;
    t.label_clusters(&[M2], true).await?;
    // Its creation time is the trigger, and must be a whole second past the last pass.
    t.linger(2).await?;
    let rebalancer = Object::new("apps.karmada.io/v1alpha1", "WorkloadRebalancer", &t.namespace);
    t.apply(&[&rebalancer.spec(json!({"workloads": [web.selector()]}))]).await?;
    t.moves(&web, since, &[(M1, 3), (M2, 3)]).await.map(drop)
}

async fn an_edited_spread_constraint_causes_no_dip(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let policy = guarded(&t, &web).on(&[M1, M2]).divided();
    let dynamic = json!({"weightPreference": {"dynamicWeight": "AvailableReplicas"}});
    let since = running(&t, &web, &[&policy], &[(M1, 3), (M2, 3)]).await?;
    let spread = json!([{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}]);
    t.apply(&[&policy.placement(json!({"spreadConstraints": spread, "replicaScheduling": dynamic}))]).await?;
    wait::until("one cluster to have them all", || async {
        t.is_running(&web, &[(M1, 6)]).or(t.is_running(&web, &[(M2, 6)]))
    })
    .await?;
    t.never_dipped(&web, since, 6).await
}

async fn an_edit_that_is_taken_back_costs_the_old_copy_nothing(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = guarded(&t, &web);
    stalled(&t, &web, &policy).await?;
    t.apply(&[&policy]).await?;
    t.sees(M2, &web, "3 gone").await?;
    t.unheld(&web).await?;
    t.sees(M1, &web, "3").await
}

async fn a_second_edit_never_drops_the_first_cluster(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = guarded(&t, &web);
    let since = stalled(&t, &web, &policy).await?;
    t.apply(&[&policy.on(&[BACKUP])]).await?;
    t.moves(&web, since, &[(BACKUP, 3)]).await.map(drop)
}

async fn a_dropped_cluster_may_come_back_with_less(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = guarded(&t, &web).divided();
    let since = stalled(&t, &web, &policy).await?;
    t.apply(&[&policy.weighted(&[(M1, 1), (BACKUP, 2)])]).await?;
    t.moves(&web, since, &[(M1, 1), (BACKUP, 2)]).await?;
    t.sees(M1, &web, "3 1").await
}

async fn a_dropped_cluster_stays_while_the_rest_are_not_ready(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = guarded(&t, &web);
    t.bed.fleet.member(M2)?.pods.take(&t.namespace, Duration::MAX);
    t.apply(&[&web, &policy.on(&[M1, M2])]).await?;
    t.member_has(M1, &web, "ready", |held| held.count("/status/readyReplicas") == 3).await?;
    t.becomes(&web, "reported ready", |it| it.count("/status/readyReplicas") == 3).await?;
    let since = t.bed.fleet.revision().await?;
    t.apply(&[&policy.on(&[M2])]).await?;
    t.status_says(&web, &["Moving", "fewer than 3"]).await?;
    t.pods_take(Duration::ZERO);
    t.moves(&web, since, &[(M2, 3)]).await.map(drop)
}

async fn a_stalled_edit_serves_on_until_it_is_released(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let since = stalled(&t, &web, &guarded(&t, &web).set("move-timeout", "2s")).await?;
    t.status_says(&web, &["Stalled", "not ready in m2", "release"]).await?;
    wait::until("the metric of the alert", || async {
        let mut stalled = 0.0;
        for replica in t.bed.moorline.replicas(CONTROLLER) {
            stalled += replica.metric(r#"moorline_objects{state="Stalled"}"#).await?;
        }
        ensure!(stalled > 0.0, "it is 0");
        Ok(())
    })
    .await?;
    t.edits_flow(M1, &web).await?;
    t.never_dipped(&web, since, 3).await?;
    t.sees(M2, &web, "3").await?;
    t.moorline(&format!("release {web} --yes"))?.ok().await?.says(&["no longer held in m1"])?;
    t.sees(M1, &web, "3 gone").await
}

async fn stalled_weights_follow_template_edits_and_scale(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let policy = guarded(&t, &web).divided();
    let since = running(&t, &web, &[&policy], &[(M1, 6)]).await?;
    t.pods_take(Duration::MAX);
    t.apply(&[&policy.on(&[M1, M2])]).await?;
    t.sees(M2, &web, "3").await?;
    t.edits_flow(M1, &web).await?;
    t.never_dipped(&web, since, 6).await?;
    t.apply(&[&t.deployment("web", 4)]).await?;
    t.sees(M1, &web, "6 4").await?;
    t.sees(M2, &web, "3 2").await?;
    t.pods_take(START_UP);
    t.sees(M1, &web, "6 4 2").await?;
    t.moves(&web, since, &[(M1, 2), (M2, 2)]).await.map(drop)
}

async fn an_edit_takes_over_a_stalled_rebalance(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let policy = super::rebalancing(&t, &[&web]).set("move-timeout", "20s");
    let since = super::stalled_move(&t, &web, &policy).await?;
    t.apply(&[&policy.weighted(&[(M1, 1), (M2, 5)])]).await?;
    t.status_says(&web, &["Stalled"]).await?;
    t.pods_take(START_UP);
    t.moves(&web, since, &[(M1, 1), (M2, 5)]).await.map(drop)
}

async fn a_stalled_edit_is_withdrawn_with_its_policy(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = guarded(&t, &web).set("on-delete", "Withdraw");
    stalled(&t, &web, &policy).await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.sees(M2, &web, "3 gone").await
}

async fn weights_edited_with_no_controller_cause_no_dip(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let policy = guarded(&t, &web).divided();
    let since = running(&t, &web, &[&policy], &[(M1, 6)]).await?;
    t.step(Step::StopController).await?;
    t.apply(&[&policy.on(&[M1, M2])]).await?;
    t.sees(M2, &web, "3").await?;
    // Karmada's detector overwrites the binding's suspension as it passes this on.
    t.edits_flow(M2, &web).await?;
    t.sees(M1, &web, "6").await?;
    t.linger(PAST_STABLE).await?;
    t.step(Step::StartMoorline).await?;
    t.sees(M1, &web, "6 3").await?;
    t.moves(&web, since, &[(M1, 3), (M2, 3)]).await.map(drop)
}

async fn a_guarded_edit_outlasts_both_servers(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    t.step(LAST_MOMENT).await?;
    let since = stalled(&t, &web, &guarded(&t, &web)).await?;
    t.step(Step::KillMoorline).await?;
    t.edits_flow(M1, &web).await?;
    t.pods_take(Duration::ZERO);
    t.step(Step::StartMoorline).await?;
    t.moves(&web, since, &[(M2, 3)]).await.map(drop)
}
