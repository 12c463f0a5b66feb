//! A move goes by what really runs.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{DRAINED, Mode, in_mode, policy, shipped};
use crate::bed::object::Object;
use crate::harness::fixtures::{JOINER, M1, M2};
use crate::harness::{Case, Need, Scenario};
use crate::scenarios::placement::{START_UP, running};

pub fn all(mode: Mode) -> Vec<Scenario> {
    let mut all = in_mode![mode:
        an_autoscaled_copy_starts_at_the_size_that_it_takes_over,
        an_autoscaled_workload_is_drained,
        an_autoscaled_workload_fails_back,
        a_drain_leaves_replicas_that_only_an_override_gives,
        a_drain_says_what_no_cluster_replaces,
        a_scaling_leaves_the_copy_in_a_suspended_cluster,
        a_workload_that_never_surges_is_held_if_it_is_marked_movable,
    ];
    all.extend(
        Need::Real("the status of CronJobs")
            .of(in_mode![mode: a_cron_job_fails_back_between_its_runs, a_cron_job_follows_an_edit_between_its_runs]),
    );
    all
}

/// Ships two replicas, which the member's own autoscaler then takes to ten.
async fn autoscaled(t: &Case, policy: impl Fn(&Object) -> Object) -> Result<(Object, u64)> {
    let web = t.deployment("web", 2).label("resourcetemplate.karmada.io/retain-replicas", "true");
    running(t, &web, &[&policy(&web)], &[(JOINER, 2)]).await?;
    t.member(JOINER)?.patch(&web, json!({"spec": {"replicas": 10}})).await?;
    t.runs(&web, &[(JOINER, 10)]).await?;
    t.becomes(&web, "reported ready", |it| it.count("/status/readyReplicas") == 10).await?;
    Ok((web, t.bed.fleet.revision().await?))
}

async fn takes_over(t: &Case, web: &Object, since: u64) -> Result<()> {
    t.sees(M1, web, "10").await?;
    t.sees(JOINER, web, "2 10 gone").await?;
    t.never_dipped(web, since, 10).await?;
    t.member(M1)?.patch(web, json!({"spec": {"replicas": 3}})).await?;
    t.sees(M1, web, "10 3").await?;
    t.edits_flow(M1, web).await
}

async fn an_autoscaled_copy_starts_at_the_size_that_it_takes_over(t: Case, _: Mode) -> Result<()> {
    let (web, since) = autoscaled(&t, |web| policy(&t, &[web])).await?;
    t.apply(&[&policy(&t, &[&web]).on(&[M1])]).await?;
    takes_over(&t, &web, since).await
}

async fn an_autoscaled_workload_is_drained(t: Case, _: Mode) -> Result<()> {
    let (web, since) = autoscaled(&t, |web| t.policy("place", &[web]).tiers(JOINER, M1).divided()).await?;
    t.step(DRAINED).await?;
    takes_over(&t, &web, since).await
}

async fn an_autoscaled_workload_fails_back(t: Case, _: Mode) -> Result<()> {
    let (web, since) =
        autoscaled(&t, |web| t.policy("place", &[web]).labelled_or(JOINER).set("failback", "Auto")).await?;
    t.label_clusters(&[M1], true).await?;
    takes_over(&t, &web, since).await
}

async fn a_drain_leaves_replicas_that_only_an_override_gives(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 0);
    let mut six = t.scale("six", &web, 6);
    six.0["spec"]["overrideRules"][0]["targetCluster"] = json!({"clusterNames": [JOINER]});
    running(&t, &web, &[&six, &t.policy("place", &[&web]).tiers(JOINER, M1)], &[(JOINER, 6)]).await?;
    t.step(DRAINED).await?;
    t.status_says(&web, &["NotMoving", "an override gives it more replicas"]).await?;
    t.sees(JOINER, &web, "6").await?;
    t.sees(M1, &web, "").await
}

async fn a_drain_says_what_no_cluster_replaces(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 4);
    running(&t, &web, &[&policy(&t, &[&web]).on(&[JOINER, M1])], &[(JOINER, 4), (M1, 4)]).await?;
    t.becomes(&web, "reported ready", |it| it.count("/status/readyReplicas") == 8).await?;
    let shown = t.moorline(&format!("drain {JOINER} --dry-run"))?.ok().await?;
    let mut rows = shown.stdout.lines().filter(|row| row.contains(&format!("{}/web", t.namespace)));
    ensure!(rows.any(|row| row.contains("fall from 8 to 4")), "it shows {}", shown.stdout);
    Ok(())
}

async fn a_scaling_leaves_the_copy_in_a_suspended_cluster(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 4);
    let policy = policy(&t, &[&web]).weighted(&[(JOINER, 1), (M1, 3)]);
    running(&t, &web, &[&policy], &[(JOINER, 1), (M1, 3)]).await?;
    t.suspend(&web, &policy, JOINER).await?;
    t.apply(&[&t.deployment("web", 1)]).await?;
    t.sees(M1, &web, "3 1").await?;
    t.status_says(&web, &["Kept", JOINER, "suspended"]).await?;
    t.sees(JOINER, &web, "1").await?;
    t.linger(2).await?;
    t.apply(&[&policy]).await?;
    t.sees(JOINER, &web, "1 gone").await
}

async fn a_cron_job_fails_back_between_its_runs(t: Case, _: Mode) -> Result<()> {
    let (web, service) = (t.deployment("web", 2), t.service("web"));
    let spec = json!({"schedule": "0 0 * * *", "jobTemplate": {"spec": t.job("")["spec"]}});
    let cron = Object::new("batch/v1", "CronJob", "nightly").within(&t.namespace).spec(spec);
    let policy = t.policy("place", &[&web, &service, &cron]).labelled_or(JOINER).set("failback", "Auto");
    shipped(&t, &[&web, &service, &cron], &policy).await?;
    t.pods_take(START_UP);
    t.member(JOINER)?.patch_status(&cron, json!({"status": {"active": [{"name": "run", "uid": "1"}]}})).await?;
    t.becomes(&cron, "reported running", |it| !it.items("/status/active").is_empty()).await?;
    t.label_clusters(&[M2], true).await?;
    t.status_says(&cron, &["Moving", "still running", JOINER]).await?;
    t.sees(M2, &cron, "").await?;
    t.linger(2).await?;
    t.pods_take(Duration::ZERO);
    t.member(JOINER)?.patch_status(&cron, json!({"status": {"active": null}})).await?;
    t.sees(M2, &cron, "there").await?;
    t.sees(JOINER, &web, "2 gone").await?;
    let (old, new) = (t.events(JOINER, &cron).await?, t.events(M2, &cron).await?);
    let gone = old.iter().find(|it| it.is_deletion()).map(|it| it.object.revision());
    ensure!(gone.is_some_and(|at| new.iter().all(|it| at < it.object.revision())), "it was live in both clusters");
    Ok(())
}

async fn a_cron_job_follows_an_edit_between_its_runs(t: Case, _: Mode) -> Result<()> {
    let spec = json!({"schedule": "0 0 * * *", "jobTemplate": {"spec": t.job("")["spec"]}});
    let cron = Object::new("batch/v1", "CronJob", "nightly").within(&t.namespace).spec(spec);
    shipped(&t, &[&cron], &policy(&t, &[&cron])).await?;
    t.member(JOINER)?.patch_status(&cron, json!({"status": {"active": [{"name": "run", "uid": "1"}]}})).await?;
    t.becomes(&cron, "reported running", |it| !it.items("/status/active").is_empty()).await?;
    t.apply(&[&policy(&t, &[&cron]).on(&[M2])]).await?;
    t.status_says(&cron, &["Moving", "still running", JOINER]).await?;
    t.sees(M2, &cron, "").await?;
    t.linger(2).await?;
    t.member(JOINER)?.patch_status(&cron, json!({"status": {"active": null}})).await?;
    t.sees(M2, &cron, "there").await?;
    ensure!(t.member(JOINER)?.find(&cron).await?.is_none(), "it is live in both clusters");
    Ok(())
}

async fn a_workload_that_never_surges_is_held_if_it_is_marked_movable(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).spec(json!({"strategy": {"type": "Recreate"}})).set("movable", "true");
    let since = running(&t, &web, &[&policy(&t, &[&web])], &[(JOINER, 2)]).await?;
    t.comes_to_rest().await?;
    t.pods_take(START_UP);
    t.apply(&[&policy(&t, &[&web]).on(&[M1])]).await?;
    t.moves(&web, since, &[(M1, 2)]).await.map(drop)
}
