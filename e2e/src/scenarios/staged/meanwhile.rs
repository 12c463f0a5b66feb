//! What goes on while an edit is held, and what does not.

use anyhow::Result;
use serde_json::json;

use super::{LAST_MOMENT, Mode, STAGES, had, impatient, in_mode, policy, ran, rolled_back, rollout_says, shipped};
use crate::bed::pods::IMAGE;
use crate::harness::fixtures::{BACKUP, JOINER, M1, M2};
use crate::harness::{Case, Scenario, Step};
use crate::scenarios;

pub fn all(mode: Mode) -> Vec<Scenario> {
    in_mode![staged, mode:
        scaling_repair_and_a_withdrawal_go_on_after_a_rollback,
        a_new_cluster_gets_the_proven_revision_with_its_own_override,
        nothing_slips_through_with_the_servers_down,
        a_roll_out_goes_on_after_a_restart,
        a_failover_takes_the_proven_revision,
        a_drain_takes_the_proven_revision,
    ]
}

pub fn across_outages() -> Vec<Scenario> {
    scenarios![staged: a_stage_that_is_down_is_waited_for]
}

async fn scaling_repair_and_a_withdrawal_go_on_after_a_rollback(t: Case, _: Mode) -> Result<()> {
    let bad = rolled_back(&t, |web| impatient(&t, &[web]).set("on-delete", "Withdraw")).await?;
    t.apply(&[&bad.spec(json!({"replicas": 4}))]).await?;
    t.runs(&bad, &STAGES.map(|it| (it, 4))).await?;
    t.member(M1)?.delete(&bad).await?;
    t.sees(M1, &bad, "2 4 gone 4").await?;
    t.status_says(&bad, &["RolledBack"]).await?;
    t.delete(&[&policy(&t, &[&bad])]).await?;
    t.sees(M1, &bad, "2 4 gone 4 gone").await?;
    ran(&t, &bad, ["app:1 app:broken app:1", "app:1", "app:1"]).await
}

async fn a_new_cluster_gets_the_proven_revision_with_its_own_override(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2);
    let mut three = t.scale("three", &web, 3);
    three.0["spec"]["overrideRules"][0]["targetCluster"] = json!({"clusterNames": [M2]});
    t.apply(&[&three]).await?;
    let bad = rolled_back(&t, |web| impatient(&t, &[web]).on(&[JOINER, M1])).await?;
    t.apply(&[&impatient(&t, &[&bad]).on(&[M2])]).await?;
    t.runs(&bad, &[(M2, 3)]).await?;
    t.status_says(&bad, &["RolledBack"]).await?;
    t.linger(3).await?;
    had(&t, &bad, IMAGE, &[(M2, "app:1")]).await?;
    shipped(&t, &[&policy(&t, &[&bad]).on(&[M2]), &bad.running_image("app:2")]).await?;
    had(&t, &bad, IMAGE, &[(M2, "app:1 app:2")]).await
}

async fn nothing_slips_through_with_the_servers_down(t: Case, _: Mode) -> Result<()> {
    let (web, scaled) = (t.deployment("web", 2).running_image("app:1"), t.deployment("scaled", 1));
    shipped(&t, &[&web, &scaled, &policy(&t, &[&web, &scaled])]).await?;
    t.step(Step::KillMoorline).await?;
    t.apply(&[&web.running_image("app:2"), &scaled.spec(json!({"replicas": 3}))]).await?;
    t.sees(M1, &scaled, "1 3").await?;
    t.step(Step::StartKarmada).await?;
    t.linger(4).await?;
    ran(&t, &web, ["app:1"; 3]).await?;
    t.step(Step::StartMoorline).await?;
    ran(&t, &web, ["app:1 app:2"; 3]).await
}

async fn a_roll_out_goes_on_after_a_restart(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    shipped(&t, &[&web, &policy(&t, &[&web]).set("stage-timeout", "1h")]).await?;
    t.apply(&[&web.running_image("app:broken")]).await?;
    t.step(LAST_MOMENT).await?;
    rollout_says(&t, &["not ready yet"]).await?;
    t.step(Step::StartMoorline).await?;
    t.linger(2).await?;
    t.apply(&[&impatient(&t, &[&web])]).await?;
    t.status_says(&web, &["RolledBack"]).await?;
    ran(&t, &web, ["app:1 app:broken app:1", "app:1", "app:1"]).await
}

async fn a_failover_takes_the_proven_revision(t: Case, _: Mode) -> Result<()> {
    is_taken_from(&t, [M2, JOINER], Step::Evict(M2, true)).await
}

async fn a_drain_takes_the_proven_revision(t: Case, _: Mode) -> Result<()> {
    is_taken_from(&t, [JOINER, M1], Step::Drain(JOINER)).await
}

/// The step takes a workload from the cluster in which its edit has been rolled back.
async fn is_taken_from(t: &Case, [from, to]: [&str; 2], step: Step) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    shipped(t, &[&web, &impatient(t, &[&web]).tiers(from, to)]).await?;
    t.apply(&[&web.running_image("app:broken")]).await?;
    had(t, &web, IMAGE, &[(from, "app:1 app:broken app:1")]).await?;
    let since = t.runs(&web, &[(from, 2)]).await?;
    t.step(step).await?;
    t.runs(&web, &[(to, 2)]).await?;
    t.never_dipped(&web, since, 2).await?;
    t.linger(2).await?;
    had(t, &web, IMAGE, &[(to, "app:1")]).await
}

async fn a_stage_that_is_down_is_waited_for(t: Case) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    let never_evicted = json!({"clusterTolerations": [{"operator": "Exists"}]});
    let policy = impatient(&t, &[&web]).on(&[BACKUP, M1]).placement(never_evicted);
    shipped(&t, &[&web, &policy]).await?;
    t.step(Step::Fail(BACKUP)).await?;
    t.apply(&[&web.running_image("app:2")]).await?;
    rollout_says(&t, &[BACKUP, "not ready|down"]).await?;
    t.linger(14).await?;
    had(&t, &web, IMAGE, &[(M1, "app:1")]).await?;
    // Karmada's watch of a member can take half a minute to return.
    t.apply(&[&policy.set("stage-timeout", "5m")]).await?;
    t.step(Step::Recover(BACKUP)).await?;
    had(&t, &web, IMAGE, &[(BACKUP, "app:1 app:2"), (M1, "app:1 app:2")]).await
}
