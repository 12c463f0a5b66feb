//! The core promises in a member that pulls its Works through Karmada's agent.

use std::time::Duration;

use anyhow::Result;

use super::deletion::PAST_SETTLE;
use crate::harness::fixtures::{JOINER, M1, Pair};
use crate::harness::{Case, Need, Scenario, Step};
use crate::scenarios;

pub fn across_a_join_by_agent() -> Vec<Scenario> {
    Need::Program("agent").of(scenarios![pull:
        a_deleted_pair_is_kept_overridden,
        a_deleted_pair_is_withdrawn_overridden,
        a_deleted_pair_is_detached_overridden,
        replicas_move_in_and_out_without_a_dip,
        edits_and_a_drain_move_an_application_without_a_dip,
        a_template_deleted_with_its_detach_policy_leaves_the_copy,
    ])
}

/// Ships a pair to the member, and deletes its override and then its policy.
async fn pair_deleted(t: &Case, on_delete: &str) -> Result<Pair> {
    let pair = t.pair(on_delete);
    t.step(Step::JoinByAgent(JOINER)).await?;
    t.apply(&[&pair.zero, &pair.web, &pair.policy.on(&[JOINER])]).await?;
    t.sees(JOINER, &pair.web, "0").await?;
    t.delete(&[&pair.zero, &pair.policy]).await?;
    t.gone(&[&pair.zero, &pair.policy]).await?;
    Ok(pair)
}

async fn a_deleted_pair_is_kept_overridden(t: Case) -> Result<()> {
    let Pair { web, .. } = pair_deleted(&t, "Keep").await?;
    t.linger(PAST_SETTLE).await?;
    t.managed(JOINER, &web).await
}

async fn a_deleted_pair_is_withdrawn_overridden(t: Case) -> Result<()> {
    let Pair { web, .. } = pair_deleted(&t, "Withdraw").await?;
    t.sees(JOINER, &web, "0 gone").await
}

async fn a_deleted_pair_is_detached_overridden(t: Case) -> Result<()> {
    let Pair { web, .. } = pair_deleted(&t, "Detach").await?;
    t.detached(JOINER, &web).await
}

async fn replicas_move_in_and_out_without_a_dip(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    t.step(Step::JoinByAgent(JOINER)).await?;
    t.label_clusters(&[M1], true).await?;
    t.apply(&[&web, &t.policy("place", &[&web]).on_labelled().divided().set("rebalance", "Auto")]).await?;
    let since = t.runs(&web, &[(M1, 6)]).await?;
    t.pods_take(Duration::from_secs(3));
    t.label_clusters(&[JOINER], true).await?;
    let since = t.moves(&web, since, &[(M1, 3), (JOINER, 3)]).await?;
    t.label_clusters(&[JOINER], false).await?;
    t.moves(&web, since, &[(M1, 6)]).await.map(drop)
}

async fn edits_and_a_drain_move_an_application_without_a_dip(t: Case) -> Result<()> {
    let (web, service) = (t.deployment("web", 6), t.service("web"));
    let policy = t.policy("place", &[&web, &service]).divided().guarded();
    t.step(Step::JoinByAgent(JOINER)).await?;
    t.apply(&[&web, &service, &policy]).await?;
    let since = t.runs(&web, &[(M1, 6)]).await?;
    t.sees(M1, &service, "there").await?;
    t.pods_take(Duration::from_secs(3));
    t.apply(&[&policy.on(&[JOINER])]).await?;
    let since = t.moves(&web, since, &[(JOINER, 6)]).await?;
    t.accompanied(&web, &service, [M1, JOINER]).await?;
    t.apply(&[&policy.on(&[M1, JOINER])]).await?;
    t.sees(M1, &service, "there gone there").await?;
    let since = t.moves(&web, since, &[(M1, 3), (JOINER, 3)]).await?;
    t.step(Step::Drain(JOINER)).await?;
    t.moves(&web, since, &[(M1, 6)]).await?;
    t.sees(JOINER, &service, "there gone").await
}

async fn a_template_deleted_with_its_detach_policy_leaves_the_copy(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Detach");
    t.step(Step::JoinByAgent(JOINER)).await?;
    t.apply(&[&web, &policy.on(&[JOINER]).set("handover", "10m")]).await?;
    t.sees(JOINER, &web, "3").await?;
    t.becomes(&web.binding(), "applied", |binding| binding.condition("FullyApplied") == "True").await?;
    t.delete(&[&policy, &web]).await?;
    t.member_has(JOINER, &web, "detached", |held| held.marks("karmada.io/managed").is_empty()).await.map(drop)
}
