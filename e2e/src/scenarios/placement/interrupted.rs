//! Moves that something gets in the way of: an edit, a deleted policy, a timeout, `release` or a crash.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{PAST_STABLE, START_UP, rebalancing, six_on_m1, stalled_move};
use crate::bed::journal::Journal;
use crate::bed::moorline::{CONTROLLER, lease};
use crate::bed::object::{MOORLINE, Object};
use crate::harness::fixtures::{M1, M2};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![placement:
        an_edit_during_a_move_reaches_both_clusters,
        a_rebalance_that_never_gets_healthy_is_rolled_back,
        status_and_explain_show_a_move_and_release_aborts_it,
        a_keep_policy_deleted_during_a_move_leaves_no_hold,
        a_withdraw_policy_deleted_during_a_move_leaves_nothing,
    ]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![placement: an_edit_during_a_move_with_moorline_down_arrives_when_it_returns]
}

pub fn alone() -> Vec<Scenario> {
    scenarios![placement: a_move_survives_a_crash_of_the_controller_at_each_step]
}

async fn an_edit_during_a_move_reaches_both_clusters(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = stalled_move(&t, &web, &rebalancing(&t, &[&web])).await?;
    t.edits_flow(M1, &web).await?;
    t.edits_flow(M2, &web).await?;
    t.pods_take(START_UP);
    t.moves(&web, since, &[(M1, 3), (M2, 3)]).await.map(drop)
}

/// It would take three replicas from the old cluster, so there it waits.
async fn an_edit_during_a_move_with_moorline_down_arrives_when_it_returns(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = stalled_move(&t, &web, &rebalancing(&t, &[&web])).await?;
    t.step(Step::KillMoorline).await?;
    let edit = t.edit(&web).await?;
    let is_edited = |it: &Object| it.text("/metadata/annotations/edit") == edit;
    t.member_has(M2, &web, "edited", is_edited).await?;
    t.step(Step::StartMoorline).await?;
    t.member_has(M1, &web, "edited", is_edited).await?;
    t.pods_take(START_UP);
    t.moves(&web, since, &[(M1, 3), (M2, 3)]).await.map(drop)
}

/// The move is undone without a dip, and does not start again at once.
async fn undone(t: &Case, web: &Object, since: u64) -> Result<()> {
    t.moves(web, since, &[(M1, 6)]).await?;
    t.sees(M1, web, "6").await?;
    t.sees(M2, web, "3 gone").await?;
    t.linger(PAST_STABLE).await
}

async fn a_rebalance_that_never_gets_healthy_is_rolled_back(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = stalled_move(&t, &web, &rebalancing(&t, &[&web]).set("move-timeout", "10s")).await?;
    undone(&t, &web, since).await?;
    t.status_says(&web, &["roll|fail|again"]).await.map(drop)
}

async fn status_and_explain_show_a_move_and_release_aborts_it(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = stalled_move(&t, &web, &rebalancing(&t, &[&web])).await?;
    t.status_says(&web, &["Moving", M2]).await?;
    t.moorline(&format!("explain {web}"))?.ok().await?.says(&["Moving", M2])?;
    t.moorline(&format!("release {web} --yes"))?.ok().await?;
    undone(&t, &web, since).await
}

/// Returns the Deployment, its dependency, and the revision from before the move.
async fn policy_deleted_during_a_move(t: &Case, on_delete: &str) -> Result<(Object, Object, u64)> {
    let config = t.config_map("config");
    let web = t.deployment("web", 6).mounting(&[&config]);
    let policy = rebalancing(t, &[&web]).with_dependencies().set("on-delete", on_delete);
    t.apply(&[&config]).await?;
    let since = stalled_move(t, &web, &policy).await?;
    t.delete(&[&policy]).await?;
    t.gone(&[&policy]).await?;
    t.unheld(&web).await?;
    t.unheld(&config).await?;
    Ok((web, config, since))
}

async fn a_keep_policy_deleted_during_a_move_leaves_no_hold(t: Case) -> Result<()> {
    let (web, config, since) = policy_deleted_during_a_move(&t, "Keep").await?;
    t.sees(M1, &config, "plain").await?;
    t.linger(PAST_STABLE).await?;
    ensure!(!t.api.get(&web.binding()).await?.is_paused(), "the move's end froze the workload");
    t.never_dipped(&web, since, 6).await
}

async fn a_withdraw_policy_deleted_during_a_move_leaves_nothing(t: Case) -> Result<()> {
    let (web, config, _) = policy_deleted_during_a_move(&t, "Withdraw").await?;
    t.runs(&web, &[]).await?;
    t.sees(M1, &config, "plain gone").await
}

/// Kills the controller as soon as each of its writes to the binding or a gate shows in a watch.
async fn a_move_survives_a_crash_of_the_controller_at_each_step(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = six_on_m1(&t, &web, &rebalancing(&t, &[&web])).await?;
    let work = t.works(&web).await?.remove(0);
    let works = Journal::from_now(&t.api, &work.collection()).await?;
    let bindings = || t.bed.fleet.bindings.of(&web.binding());
    let footprint = |binding: &Object| {
        json!([binding.marks(MOORLINE), binding["spec"]["requiredBy"], binding["spec"]["rescheduleTriggeredAt"]])
    };
    let writes = || {
        let mut footprints: Vec<_> = bindings()?.iter().map(|event| footprint(&event.object)).collect();
        footprints.dedup();
        let events = works.of(&work)?;
        let mut gates: Vec<_> = events.iter().map(|event| event.object.marks(MOORLINE)).collect();
        gates.dedup();
        anyhow::Ok(footprints.len() + gates.len())
    };

    t.label_clusters(&[M2], true).await?;
    let (moorline, mut crashes, mut seen) = (&t.bed.moorline, 0, writes()?);
    let crash_after_each_write = async {
        while t.is_running(&web, &[(M1, 3), (M2, 3)]).is_err() {
            if writes()? > seen {
                moorline.kill_all(CONTROLLER);
                crashes += 1;
                // The holder is known to be dead, so waiting out its Lease would only take time.
                t.api.patch(&lease(), json!({"spec": {"holderIdentity": null}})).await?;
                seen = writes()?;
                moorline.launch(CONTROLLER, "moorline.kubeconfig", "").await?;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        anyhow::Ok(())
    };
    tokio::time::timeout(wait::PATIENCE, crash_after_each_write).await.unwrap_or(Ok(()))?;
    t.moves(&web, since, &[(M1, 3), (M2, 3)]).await?;
    ensure!(crashes >= 4, "the controller was killed only {crashes} times");
    t.sees(M1, &web, "6 3").await
}
