//! A further change comes while a move is under way, or just as it ends.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::json;

use super::{Mode, in_mode, policy};
use crate::bed::object::Object;
use crate::harness::fixtures::{JOINER, M1, M2};
use crate::harness::{Case, Scenario};
use crate::scenarios::placement::running;

pub fn all(mode: Mode) -> Vec<Scenario> {
    in_mode![mode:
        a_second_edit_holds_the_copy_that_serves,
        an_edit_during_a_failback_holds_the_copy_that_serves,
        an_edit_back_as_a_move_ends_causes_no_dip,
        an_edit_whose_policy_is_deleted_at_once_causes_no_dip,
    ]
}

async fn a_second_edit_holds_the_copy_that_serves(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 4);
    running(&t, &web, &[&policy(&t, &[&web])], &[(JOINER, 4)]).await?;
    t.pods_take(Duration::MAX);
    t.apply(&[&policy(&t, &[&web]).on(&[M1])]).await?;
    is_led_on(&t, &web, &policy(&t, &[&web]).on(&[M2])).await
}

async fn an_edit_during_a_failback_holds_the_copy_that_serves(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 4);
    let policy = t.policy("place", &[&web]).labelled_or(JOINER).set("failback", "Auto");
    running(&t, &web, &[&policy], &[(JOINER, 4)]).await?;
    t.pods_take(Duration::MAX);
    t.label_clusters(&[M1], true).await?;
    is_led_on(&t, &web, &t.policy("place", &[&web]).on(&[M2])).await
}

/// In a move from [`JOINER`] to [`M1`], the old copy breaks and the new one nearly serves. Then an edit sends it to [`M2`].
async fn is_led_on(t: &Case, web: &Object, edited: &Object) -> Result<()> {
    t.sees(M1, web, "4").await?;
    for (member, ready) in [(M1, 3), (JOINER, 0)] {
        t.member(member)?
            .patch_status(web, json!({"status": {"replicas": 4, "readyReplicas": ready, "availableReplicas": ready}}))
            .await?;
        // The bed leaves a count alone for as long as new replicas take for ever.
        t.member_has(member, web, "changed", |it| it.count("/status/readyReplicas") == ready).await?;
    }
    t.becomes(web, "reported so", |it| it.count("/status/readyReplicas") == 3).await?;
    t.apply(&[edited]).await?;
    t.sees(M2, web, "4").await?;
    t.linger(3).await?;
    t.pods_take(Duration::ZERO);
    t.sees(M1, web, "4 gone").await?;
    t.runs(web, &[(M2, 4)]).await.map(drop)
}

/// The workloads' moves end at different moments, so the second edit meets some just as Karmada deletes their Work.
async fn an_edit_back_as_a_move_ends_causes_no_dip(t: Case, _: Mode) -> Result<()> {
    let all: Vec<_> = (0..12).map(|index| t.deployment(&format!("web-{index}"), 2)).collect();
    let policy = policy(&t, &[&t.deployment("", 0)]);
    t.apply(&all.iter().chain([&policy]).collect::<Vec<_>>()).await?;
    try_join_all(all.iter().map(|web| t.runs(web, &[(JOINER, 2)]))).await?;
    t.comes_to_rest().await?;
    let since = t.bed.fleet.revision().await?;
    t.pods_take(Duration::from_secs(1));
    t.apply(&[&policy.on(&[M1])]).await?;
    t.member_has(M1, &all[0], "ready", |it| it.count("/status/readyReplicas") == 2).await?;
    t.apply(&[&policy]).await?;
    try_join_all(all.iter().map(|web| t.moves(web, since, &[(JOINER, 2)]))).await.map(drop)
}

async fn an_edit_whose_policy_is_deleted_at_once_causes_no_dip(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 3);
    let since = running(&t, &web, &[&policy(&t, &[&web])], &[(JOINER, 3)]).await?;
    // The scheduler's answer to the edit, as it arrives when the claim has gone meanwhile.
    t.delete(&[&policy(&t, &[&web])]).await?;
    t.status_says(&web, &["Kept"]).await?;
    let placement = json!({"clusterAffinity": {"clusterNames": [M1]}});
    let applied = json!({"annotations": {"policy.karmada.io/applied-placement": placement.to_string()}});
    let spec = json!({"placement": placement, "clusters": [{"name": M1, "replicas": 3}]});
    t.api.patch(&web.binding(), json!({"metadata": applied, "spec": spec})).await?;
    t.runs(&web, &[(M1, 3)]).await?;
    t.never_dipped(&web, since, 3).await
}
