//! `keep-last-copy`: when no cluster fits, the workload stays where it is.

use anyhow::{Result, ensure};

use super::PAST_STABLE;
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2, PRIMARY, Pair};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![placement:
        a_mistyped_cluster_leaves_the_last_copy_running,
        keep_last_copy_allows_a_scale_to_zero,
        keep_last_copy_does_not_stop_a_withdrawal,
    ]
}

pub fn across_outages() -> Vec<Scenario> {
    scenarios![placement:
        an_eviction_with_nowhere_to_go_leaves_the_last_copy_and_its_dependency,
        a_kept_workload_outlasts_an_outage_of_its_only_cluster,
    ]
}

async fn a_mistyped_cluster_leaves_the_last_copy_running(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    let policy = policy.set("keep-last-copy", "true");
    t.ship(&web, &policy).await?;
    t.apply(&[&policy.on(&["mistyped"])]).await?;
    t.becomes(&web.binding(), "unschedulable", |binding| binding.condition("Scheduled") == "False").await?;
    t.linger(PAST_STABLE).await?;
    t.apply(&[&policy.on(&[M2])]).await?;
    t.sees(M2, &web, "3").await?;
    t.sees(M1, &web, "3 gone").await
}

async fn keep_last_copy_allows_a_scale_to_zero(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.apply(&[&web, &policy.divided().set("keep-last-copy", "true")]).await?;
    t.runs(&web, &[(M1, 3)]).await?;
    t.apply(&[&t.deployment("web", 0)]).await?;
    // Whether Karmada leaves the Deployment there without replicas depends on its release.
    wait::until("the replicas to go", || async { t.is_running(&web, &[]).or(t.is_running(&web, &[(M1, 0)])) }).await
}

async fn keep_last_copy_does_not_stop_a_withdrawal(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy.set("keep-last-copy", "true")).await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await
}

async fn an_eviction_with_nowhere_to_go_leaves_the_last_copy_and_its_dependency(t: Case) -> Result<()> {
    outlasts_an_eviction(&t, true).await
}

async fn a_kept_workload_outlasts_an_outage_of_its_only_cluster(t: Case) -> Result<()> {
    outlasts_an_eviction(&t, false).await
}

async fn outlasts_an_eviction(t: &Case, has_policy: bool) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    let policy =
        t.policy("place", &[&web]).on(&[PRIMARY]).with_dependencies().set("keep-last-copy", &has_policy.to_string());
    t.apply(&[&config, &web, &policy]).await?;
    t.sees(PRIMARY, &web, "3").await?;
    t.sees(PRIMARY, &config, "plain").await?;
    if !has_policy {
        t.delete(&[&policy]).await?;
        t.status_says(&web, &["Kept"]).await?;
    }
    t.step(Step::Fail(PRIMARY)).await?;
    let kept = |binding: &Object| binding["spec"]["gracefulEvictionTasks"][0]["suppressDeletion"] == true;
    t.becomes(&web.binding(), "kept by its eviction task", kept).await?;
    t.step(Step::Recover(PRIMARY)).await?;
    t.becomes(&web.binding(), "in use again", |it| it["spec"]["clusters"][0]["name"] == PRIMARY).await?;
    t.linger(PAST_STABLE).await?;
    // A Work that is terminating would only be waiting for its next retry.
    for template in [&web, &config] {
        let works = t.works(template).await?;
        ensure!(works.len() == 1 && !works[0].is_terminating(), "the Work of {template} is on its way out");
    }
    Ok(())
}
