//! `keep-last-copy`: when no cluster fits, the workload stays where it is.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::PAST_STABLE;
use crate::bed::api::mentions;
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2, PRIMARY, Pair};
use crate::harness::{Case, Need, Scenario, Step};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    let mut all = scenarios![placement:
        a_mistyped_cluster_leaves_the_last_copy_running,
        keep_last_copy_allows_a_scale_to_zero,
        keep_last_copy_does_not_stop_a_withdrawal,
    ];
    all.extend(
        Need::Real("application failover")
            .of(scenarios![placement: a_last_copy_with_a_bad_image_gets_the_corrected_one]),
    );
    all
}

pub fn across_outages() -> Vec<Scenario> {
    let mut all = scenarios![placement:
        an_eviction_with_nowhere_to_go_leaves_the_last_copy_and_its_dependency,
        a_kept_workload_outlasts_an_outage_of_its_only_cluster,
        a_copy_that_no_cluster_replaces_outlasts_an_outage,
    ];
    all.extend(Need::Field("Directly").of(scenarios![placement: a_last_copy_outlasts_a_direct_purge_or_is_warned_of]));
    all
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

async fn a_copy_that_no_cluster_replaces_outlasts_an_outage(t: Case) -> Result<()> {
    let (config, web) = (t.config_map("config"), t.deployment("web", 3));
    let policy = t.policy("place", &[&config, &web]).on(&[M1, PRIMARY]).set("keep-last-copy", "true");
    t.apply(&[&config, &web, &policy]).await?;
    t.sees(PRIMARY, &config, "plain").await?;
    t.sees(PRIMARY, &web, "3").await?;
    t.step(Step::Fail(PRIMARY)).await?;
    t.status_says(&config, &["Kept", "no other cluster replaces it", PRIMARY]).await?;
    t.step(Step::Recover(PRIMARY)).await?;
    for template in [&config, &web] {
        t.becomes(&template.binding(), "in both again", |it| it.items("/spec/clusters").len() == 2).await?;
        t.edits_flow(PRIMARY, template).await?;
    }
    Ok(())
}

async fn a_last_copy_outlasts_a_direct_purge_or_is_warned_of(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    let policy = policy.on(&[PRIMARY]).purging_directly().set("keep-last-copy", "true");
    if mentions(&t.api.dry_create(&policy).await?.ok()?.warnings.concat(), &["keep-last-copy", "purgeMode"]).is_ok() {
        return Ok(());
    }
    t.apply(&[&web, &policy]).await?;
    t.sees(PRIMARY, &web, "3").await?;
    t.step(Step::Fail(PRIMARY)).await?;
    t.linger(PAST_STABLE).await?;
    let works = t.works(&web).await?;
    ensure!(works.len() == 1 && !works[0].is_terminating(), "with no warning, the last Work is on its way out");
    t.step(Step::Recover(PRIMARY)).await?;
    t.edits_flow(PRIMARY, &web).await
}

async fn a_last_copy_with_a_bad_image_gets_the_corrected_one(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    let failover = json!({"failover": {"application": {"decisionConditions": {"tolerationSeconds": 4}}}});
    t.pods_take(Duration::MAX);
    t.ship(&web, &policy.with_dependencies().spec(failover).set("keep-last-copy", "true")).await?;
    wait::until("Karmada to evict it", || async {
        let versions = t.bed.fleet.bindings.of(&web.binding())?;
        ensure!(versions.iter().any(|it| !it.object.items("/spec/gracefulEvictionTasks").is_empty()), "it has not");
        Ok(())
    })
    .await?;
    t.linger(2).await?;
    t.apply(&[&web.spec(json!({"template": {"spec": {"containers": [{"name": "app", "image": "corrected"}]}}}))])
        .await?;
    t.member_has(M1, &web, "corrected", |held| held.text("/spec/template/spec/containers/0/image") == "corrected")
        .await?;
    t.pods_take(Duration::ZERO);
    t.runs(&web, &[(M1, 3)]).await?;
    t.edits_flow(M1, &web).await
}
