//! Returning to an earlier `clusterAffinities` group, through the five steps: run on the primary, stop it, fail over,
//! resume it, and stop the backup.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{PAST_STABLE, START_UP};
use crate::bed::object::Object;
use crate::harness::fixtures::{BACKUP, M1, M2, PRIMARY};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

pub fn across_outages() -> Vec<Scenario> {
    scenarios![placement:
        auto_failback_returns_divided_replicas_when_the_primary_does,
        auto_failback_returns_a_duplicated_workload_when_the_primary_does,
        default_failback_returns_when_the_backup_fails,
        failback_off_never_returns,
        no_failback_while_the_primarys_old_work_is_terminating,
    ]
}

pub fn steady() -> Vec<Scenario> {
    scenarios![placement: a_primary_that_never_gets_healthy_is_rolled_back_and_backs_off]
}

fn tiered(t: &Case, web: &Object) -> Object {
    t.policy("place", &[web]).tiers(PRIMARY, BACKUP).with_dependencies()
}

async fn on_the_primary(t: &Case, web: &Object, policy: &Object) -> Result<()> {
    t.apply(&[web, policy]).await?;
    t.runs(web, &[(PRIMARY, 4)]).await.map(drop)
}

/// Steps two to four. Returns the revision at which the backup had taken over.
async fn fail_over_and_resume(t: &Case, web: &Object) -> Result<u64> {
    t.step(Step::Fail(PRIMARY)).await?;
    let since = t.runs(web, &[(BACKUP, 4)]).await?;
    t.becomes(&web.binding(), "done with its eviction", |binding| {
        binding.items("/spec/gracefulEvictionTasks").is_empty()
    })
    .await?;
    t.pods_take(START_UP);
    t.step(Step::Recover(PRIMARY)).await?;
    Ok(since)
}

async fn work_for_the_primary(t: &Case, web: &Object) -> Result<Object> {
    let works = t.works(web).await?;
    works.into_iter().find(|work| work.namespace().ends_with(PRIMARY)).context("the primary has no Work")
}

/// The primary runs the workload, and not merely the copy that is left from before its outage.
async fn back_on_the_primary(t: &Case, web: &Object) -> Result<()> {
    wait::until("a new Work for the primary", || async {
        ensure!(!work_for_the_primary(t, web).await?.is_terminating(), "the old one is still terminating");
        Ok(())
    })
    .await?;
    t.runs(web, &[(PRIMARY, 4)]).await.map(drop)
}

async fn auto_failback(t: &Case, shape: fn(&Object) -> Object) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 4).mounting(&[&config]);
    t.apply(&[&config]).await?;
    on_the_primary(t, &web, &shape(&tiered(t, &web)).set("failback", "Auto")).await?;
    let since = fail_over_and_resume(t, &web).await?;
    back_on_the_primary(t, &web).await?;
    t.moves(&web, since, &[(PRIMARY, 4)]).await?;
    t.sees(BACKUP, &config, "plain gone").await?;
    t.dependency_stayed(BACKUP, &web, &config, since).await?;
    t.member_has(PRIMARY, &config, "back", |_| true).await?;
    t.step(Step::Fail(BACKUP)).await?;
    t.moves(&web, since, &[(PRIMARY, 4)]).await.map(drop)
}

async fn auto_failback_returns_divided_replicas_when_the_primary_does(t: Case) -> Result<()> {
    auto_failback(&t, Object::divided).await
}

async fn auto_failback_returns_a_duplicated_workload_when_the_primary_does(t: Case) -> Result<()> {
    auto_failback(&t, Object::clone).await
}

/// All five steps, for a workload that must stay on the backup at the fourth.
async fn until_the_backup_fails(t: &Case, web: &Object, policy: &Object) -> Result<()> {
    on_the_primary(t, web, policy).await?;
    fail_over_and_resume(t, web).await?;
    t.sees(BACKUP, web, "4").await?;
    t.linger(PAST_STABLE).await?;
    ensure!(t.api.get(&web.binding()).await?.text("/spec/clusters/0/name") == BACKUP, "it left a healthy backup");
    t.step(Step::Fail(BACKUP)).await
}

async fn default_failback_returns_when_the_backup_fails(t: Case) -> Result<()> {
    let web = t.deployment("web", 4);
    until_the_backup_fails(&t, &web, &tiered(&t, &web).divided()).await?;
    back_on_the_primary(&t, &web).await
}

async fn failback_off_never_returns(t: Case) -> Result<()> {
    let web = t.deployment("web", 4);
    until_the_backup_fails(&t, &web, &tiered(&t, &web).divided().set("failback", "Off")).await?;
    let nowhere = |binding: &Object| binding.items("/spec/clusters").is_empty();
    t.becomes(&web.binding(), "scheduled nowhere", nowhere).await?;
    wait::seconds(PAST_STABLE).await;
    ensure!(nowhere(&t.api.get(&web.binding()).await?), "it returned to the primary");
    Ok(())
}

async fn no_failback_while_the_primarys_old_work_is_terminating(t: Case) -> Result<()> {
    let web = t.deployment("web", 4);
    on_the_primary(&t, &web, &tiered(&t, &web).divided().set("failback", "Auto")).await?;
    // After a long outage Karmada's own back-off keeps the old Work for minutes. A finalizer does so on demand.
    let work = work_for_the_primary(&t, &web).await?;
    let slow = Object::new(work.text("/apiVersion"), "Work", work.name()).within(work.namespace());
    t.api.apply(&slow.with(json!({"metadata": {"finalizers": ["e2e.test/slow"]}}))).await?;
    let outcome = async {
        let since = fail_over_and_resume(&t, &web).await?;
        t.sees(BACKUP, &web, "4").await?;
        t.linger(PAST_STABLE).await?;
        ensure!(t.api.get(&work).await?.is_terminating(), "the old Work is not terminating, so nothing was shown");
        Ok(since)
    };
    let since = outcome.await;
    t.api.apply(&slow).await?;
    t.moves(&web, since?, &[(PRIMARY, 4)]).await?;
    t.sees(BACKUP, &web, "4 gone").await
}

async fn a_primary_that_never_gets_healthy_is_rolled_back_and_backs_off(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 4).mounting(&[&config]);
    let policy = t.policy("place", &[&web]).labelled_or(M2).with_dependencies();
    // The backoff is as long as the timeout, and must outlast the scenario on a busy machine too.
    t.apply(&[&config, &web, &policy.set("failback", "Auto").set("move-timeout", "30s")]).await?;
    let since = t.runs(&web, &[(M2, 4)]).await?;
    t.sees(M2, &web, "4").await?;
    t.sees(M2, &config, "plain").await?;
    t.pods_take(Duration::MAX);
    t.label_clusters(&[M1], true).await?;
    t.sees(M1, &web, "4 gone").await?;
    t.moves(&web, since, &[(M2, 4)]).await?;
    t.linger(PAST_STABLE).await?;
    // The next try is due when the backoff ends, however long the Event takes.
    t.label_clusters(&[M1], false).await?;
    t.event_says(&web, &["roll"]).await
}
