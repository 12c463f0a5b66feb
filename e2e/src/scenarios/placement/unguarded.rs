//! What `make-before-break` does not hold, and the warnings that say so.

use anyhow::{Result, ensure};

use super::running;
use crate::bed::moorline::WEBHOOK;
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2};
use crate::harness::{Case, Scenario};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    scenarios![placement:
        an_unguarded_edit_gets_a_warning_that_names_the_setting,
        a_job_is_not_held_and_the_edit_says_so,
        a_workload_with_a_volume_is_not_held_and_the_edit_says_so,
    ]
}

pub fn alone() -> Vec<Scenario> {
    scenarios![placement: plain_scaling_is_not_held_and_calls_no_hook]
}

async fn an_unguarded_edit_gets_a_warning_that_names_the_setting(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = t.policy("place", &[&web]).set("failback", "Auto").set("make-before-break", "false");
    running(&t, &web, &[&policy], &[(M1, 3)]).await?;
    let warnings = t.api.try_apply(&policy.on(&[M1, M2])).await?.ok()?.warnings;
    ensure!(!warnings.concat().contains("take out of"), "adding a cluster got the warnings {warnings:?}");
    t.sees(M2, &web, "3").await?;
    t.api.try_apply(&policy.on(&[M2])).await?.warned(&["moorline.dev/make-before-break", "out of m1", "web"])?;
    t.sees(M1, &web, "3 gone").await?;
    t.was_never_held(&web)
}

async fn is_not_held(t: &Case, workload: &Object, trail: &str, why: &str) -> Result<()> {
    let policy = t.policy("place", &[workload]).guarded();
    t.apply(&[workload, &policy]).await?;
    t.sees(M1, workload, trail).await?;
    let is_judged = |it: &Object| workload.kind() == "Job" || !it.marks("moorline.dev/course").is_empty();
    t.becomes(&workload.binding(), "judged by the controller", is_judged).await?;
    t.comes_to_rest().await?;
    t.api.try_apply(&policy.on(&[M2])).await?.warned(&["make-before-break does not hold", why, workload.name()])?;
    t.sees(M1, workload, &format!("{trail} gone")).await?;
    t.was_never_held(workload)
}

async fn a_job_is_not_held_and_the_edit_says_so(t: Case) -> Result<()> {
    is_not_held(&t, &t.job("once"), "there", "Job would run again").await
}

async fn a_workload_with_a_volume_is_not_held_and_the_edit_says_so(t: Case) -> Result<()> {
    is_not_held(&t, &t.deployment("web", 3).mounting(&[&t.volume_claim("data")]), "3", "volumes").await
}

async fn plain_scaling_is_not_held_and_calls_no_hook(t: Case) -> Result<()> {
    let [split, whole] = ["split", "whole"].map(|name| t.deployment(name, 6));
    let policy = |web: &Object| t.policy(web.name(), &[web]).on(&[M1, M2]).guarded();
    t.apply(&[&split, &whole, &policy(&split).weighted(&[(M1, 2), (M2, 1)]), &policy(&whole)]).await?;
    t.runs(&split, &[(M1, 4), (M2, 2)]).await?;
    t.comes_to_rest().await?;
    // The controller's check for a hung webhook is a review too, and adds a finalizer.
    let reviews = async || {
        let mut sum = 0.0;
        for replica in t.bed.moorline.replicas(WEBHOOK) {
            sum += replica.metric(r#"moorline_admission_reviews_total{hook="mutate",verdict="allowed"}"#).await?;
        }
        anyhow::Ok(sum)
    };
    let before = reviews().await?;
    for (count, spread) in [(3, &[(M1, 2), (M2, 1)][..]), (1, &[(M1, 1)]), (9, &[(M1, 6), (M2, 3)])] {
        t.apply(&[&t.deployment("split", count), &t.deployment("whole", count)]).await?;
        t.runs(&split, spread).await?;
        t.runs(&whole, &[(M1, count), (M2, count)]).await?;
    }
    let calls = reviews().await? - before;
    ensure!(calls == 0.0, "scaling called the hook {calls} times");
    t.was_never_held(&split).and(t.was_never_held(&whole))
}
