//! A pause costs no more than it must: it causes no outage, holds up no neighbour, and does not end too soon.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::bed::object::Object;
use crate::harness::fixtures::{BACKUP, M1, M2, PRIMARY, Pair};
use crate::harness::{Case, Need, Scenario, Step};
use crate::scenarios::deletion::PAST_SETTLE;
use crate::{scenarios, wait};

/// Long enough for the scheduler to move a workload before its pause ends, on a busy machine too.
const LONG_SETTLE: &str = "20s";

pub fn steady() -> Vec<Scenario> {
    scenarios![lifecycle:
        a_paused_move_to_a_new_policy_keeps_the_old_copy,
        a_paused_move_after_a_deleted_override_keeps_the_old_copy,
        a_paused_move_keeps_the_old_copys_dependency,
        an_unreadable_record_keeps_no_neighbour_paused,
    ]
}

pub fn across_outages() -> Vec<Scenario> {
    Need::Field("Directly").of(scenarios![lifecycle: a_direct_purge_of_a_dead_cluster_keeps_no_neighbour_paused])
}

pub fn across_an_api_outage() -> Vec<Scenario> {
    Need::Real("the backoff of its watches").of(scenarios![lifecycle:
        an_override_made_just_after_an_api_outage_comes_first,
        a_cluster_override_made_just_after_an_api_outage_comes_first,
    ])
}

/// Ships a Deployment and its dependency to [`M1`], where an override scales it to two replicas.
async fn two_on_m1(t: &Case) -> Result<(Object, Object, Object)> {
    let config = t.config_map("config");
    let web = t.deployment("web", 3).mounting(&[&config]);
    let policy = t.policy("place", &[&web]).with_dependencies();
    t.apply(&[&t.scale("two", &web, 2), &config, &web, &policy]).await?;
    t.runs(&web, &[(M1, 2)]).await?;
    t.sees(M1, &config, "plain").await?;
    Ok((web, config, policy))
}

/// Waits for a paused Deployment to end up in [`M2`], still overridden, and checks that `object` stayed in [`M1`] for
/// the whole pause.
async fn stays_for_the_pause(t: &Case, web: &Object, object: &Object) -> Result<()> {
    let moved = |binding: &Object| binding.items("/spec/clusters").iter().any(|share| share["name"] == M2);
    t.becomes(&web.binding(), "moved while it is paused", |binding| binding.is_paused() && moved(binding)).await?;
    t.sees(M2, web, "2").await?;
    t.sees(M1, web, "2 gone").await?;
    t.sees(M1, &t.config_map("config"), "plain gone").await?;
    let what = format!("{object} to leave {M1}");
    let left = wait::until(&what, || async {
        t.events(M1, object).await?.into_iter().find(|event| event.is_deletion()).context("it is still there")
    });
    let left = left.await?.object.revision();
    let versions = t.bed.fleet.bindings.of(&web.binding())?;
    let then = versions.iter().rfind(|event| event.object.revision() < left).context("the binding has no history")?;
    ensure!(!then.object.is_paused(), "{object} left {M1} during the pause, when {M2} could not have {web} yet");
    Ok(())
}

async fn a_paused_move_to_a_new_policy_keeps_the_old_copy(t: Case) -> Result<()> {
    let (web, _, old) = two_on_m1(&t).await?;
    t.apply(&[&old.named("new").on(&[M2]).set("settle", LONG_SETTLE)]).await?;
    t.delete(&[&old]).await?;
    stays_for_the_pause(&t, &web, &web).await
}

/// Deletes some other override of the Deployment, and edits the placement within its `settle`.
async fn moved_after_a_deleted_override(t: &Case) -> Result<(Object, Object)> {
    let (web, config, policy) = two_on_m1(t).await?;
    let other = t.scale("other", &web, 2).set("settle", LONG_SETTLE);
    t.apply(&[&other]).await?;
    t.delete(&[&other]).await?;
    t.gone(&[&other]).await?;
    t.apply(&[&policy.on(&[M2])]).await?;
    Ok((web, config))
}

async fn a_paused_move_after_a_deleted_override_keeps_the_old_copy(t: Case) -> Result<()> {
    let (web, _) = moved_after_a_deleted_override(&t).await?;
    stays_for_the_pause(&t, &web, &web).await
}

async fn a_paused_move_keeps_the_old_copys_dependency(t: Case) -> Result<()> {
    let (web, config) = moved_after_a_deleted_override(&t).await?;
    stays_for_the_pause(&t, &web, &config).await
}

/// Deletes an override that a healthy workload in [`M1`] shares with one that cannot be paused. The healthy one
/// must get edits again.
async fn neighbour_resumes(t: &Case, shared: &Object, healthy: &Object) -> Result<()> {
    t.delete(&[shared]).await?;
    t.linger(PAST_SETTLE).await?;
    t.edits_flow(M1, healthy).await
}

async fn an_unreadable_record_keeps_no_neighbour_paused(t: Case) -> Result<()> {
    let [damaged, healthy] = ["damaged", "healthy"].map(|name| t.deployment(name, 3).annotate("value", "plain"));
    let (shared, policy) = (t.overrides("shared", &[&damaged, &healthy]), t.policy("place", &[&damaged, &healthy]));
    t.apply(&[&shared]).await?;
    t.ship(&damaged, &policy).await?;
    t.ship(&healthy, &policy).await?;
    let from_a_later_release = json!({"moorline.dev/course": r#"{"v":999}"#});
    t.api.patch(&damaged.binding(), json!({"metadata": {"annotations": from_a_later_release}})).await?;
    t.status_says(&damaged, &["Invalid"]).await?;
    neighbour_resumes(&t, &shared, &healthy).await
}

async fn a_direct_purge_of_a_dead_cluster_keeps_no_neighbour_paused(t: Case) -> Result<()> {
    let [purged, healthy] = ["purged", "healthy"].map(|name| t.deployment(name, 3).annotate("value", "plain"));
    let shared = t.overrides("shared", &[&purged, &healthy]);
    t.apply(&[&shared, &purged, &t.policy("purging", &[&purged]).tiers(PRIMARY, BACKUP).purging_directly()]).await?;
    t.ship(&healthy, &t.policy("place", &[&healthy])).await?;
    t.runs(&purged, &[(PRIMARY, 3)]).await?;
    t.step(Step::Fail(PRIMARY)).await?;
    // Karmada renders nothing of this binding while the dead cluster's Work remains.
    t.becomes(&purged.binding(), "on the backup", |binding| binding.text("/spec/clusters/0/name") == BACKUP).await?;
    neighbour_resumes(&t, &shared, &healthy).await?;
    t.gone(&[&shared]).await
}

/// Each of Karmada's watches returns after a random backoff of its own, so the fault shows only in the runs where
/// that of overrides is among the last.
async fn override_then_policy(t: &Case, Pair { web, policy, zero }: Pair) -> Result<()> {
    t.apply(&[&web]).await?;
    t.step(Step::StartApi).await?;
    t.apply(&[&zero, &policy]).await?;
    let member = t.member(M1)?;
    wait::within(wait::LONG_PATIENCE, "Karmada's watches to return", || member.get(&web)).await?;
    t.sees(M1, &web, "0").await
}

async fn an_override_made_just_after_an_api_outage_comes_first(t: Case) -> Result<()> {
    override_then_policy(&t, t.pair("Keep")).await
}

async fn a_cluster_override_made_just_after_an_api_outage_comes_first(t: Case) -> Result<()> {
    override_then_policy(&t, t.pair("Keep").cluster_wide()).await
}
