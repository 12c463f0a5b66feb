//! A workload that is scaled or edited in the middle of a move. What is held follows the present state.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{PAST_STABLE, START_UP, rebalancing, stalled_move};
use crate::bed::object::Object;
use crate::bed::pods::ready_replicas;
use crate::harness::fixtures::{M1, M2};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

const GATE: &str = "moorline.dev/gate";

pub fn steady() -> Vec<Scenario> {
    scenarios![placement:
        a_stalled_move_scaled_up_and_released_does_not_dip,
        a_stalled_move_given_a_toleration_and_released_does_not_dip,
        a_floor_that_someone_removes_is_put_back,
        a_stalled_failback_scales_up_a_divided_backup,
        a_stalled_failback_scales_up_a_duplicated_backup,
    ]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![placement:
        a_stalled_move_scaled_up_and_back_with_no_controller_does_not_dip,
    ]
}

/// Scales the Deployment, and waits until the scheduler has divided the new count.
async fn scale(t: &Case, web: &Object, replicas: u64) -> Result<()> {
    t.apply(&[&web.spec(json!({"replicas": replicas}))]).await?;
    let assigned = |binding: &Object| -> u64 {
        binding.items("/spec/clusters").iter().filter_map(|share| share["replicas"].as_u64()).sum()
    };
    t.becomes(&web.binding(), "scaled", |binding| assigned(binding) == replicas).await.map(drop)
}

/// Six replicas stay ready for as long as no new one starts.
async fn six_stay(t: &Case, web: &Object, since: u64) -> Result<()> {
    wait::seconds(PAST_STABLE).await;
    t.never_dipped(web, since, 6).await
}

/// Lets new replicas start. Whether the move then finishes or is undone, it must end with `total`, and without a dip.
async fn ends_with(t: &Case, web: &Object, since: u64, total: u64) -> Result<()> {
    t.pods_take(START_UP);
    t.unheld(web).await?;
    wait::until(&format!("{total} replicas to run"), || async {
        let (mut ready, mut wanted) = (0, 0);
        for member in [M1, M2] {
            let held = t.bed.fleet.member(member)?.holds(web)?;
            ready += held.as_ref().map_or(0, ready_replicas);
            wanted += held.map_or(0, |held| held.count("/spec/replicas"));
        }
        ensure!((ready, wanted) == (total, total), "{ready} of {wanted} are ready");
        Ok(())
    })
    .await?;
    t.never_dipped(web, since, 6).await
}

async fn released(t: &Case, web: &Object, since: u64, total: u64) -> Result<()> {
    t.moorline(&format!("release {web} --yes"))?.ok().await?;
    six_stay(t, web, since).await?;
    ends_with(t, web, since, total).await
}

async fn a_stalled_move_scaled_up_and_released_does_not_dip(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = stalled_move(&t, &web, &rebalancing(&t, &[&web])).await?;
    scale(&t, &web, 7).await?;
    released(&t, &web, since, 7).await
}

async fn a_stalled_move_given_a_toleration_and_released_does_not_dip(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let policy = rebalancing(&t, &[&web]);
    let since = stalled_move(&t, &web, &policy).await?;
    let key = "e2e.test/unused";
    t.apply(&[&policy.placement(json!({"clusterTolerations": [{"key": key, "operator": "Exists"}]}))]).await?;
    let scheduled = |it: &Object| it.marks("applied-placement").iter().any(|(_, text)| text.to_string().contains(key));
    t.becomes(&web.binding(), "scheduled with the toleration", scheduled).await?;
    released(&t, &web, since, 6).await
}

async fn a_stalled_move_scaled_up_and_back_with_no_controller_does_not_dip(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = stalled_move(&t, &web, &rebalancing(&t, &[&web])).await?;
    scale(&t, &web, 12).await?;
    t.member_has(M2, &web, "scaled up", |held| held.count("/spec/replicas") >= 6).await?;
    // The controller has had all the time that it needs for the first change, and is late for the second.
    t.step(Step::StopController).await?;
    scale(&t, &web, 6).await?;
    six_stay(&t, &web, since).await?;
    t.step(Step::StartMoorline).await?;
    ends_with(&t, &web, since, 6).await
}

async fn a_floor_that_someone_removes_is_put_back(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let since = stalled_move(&t, &web, &rebalancing(&t, &[&web])).await?;
    for work in t.works(&web).await?.iter().filter(|it| !it.marks(GATE).is_empty()) {
        t.api.patch(work, json!({"metadata": {"annotations": {GATE: null}}})).await?;
        t.becomes(work, "gated again", |it| !it.marks(GATE).is_empty()).await?;
    }
    six_stay(&t, &web, since).await?;
    ends_with(&t, &web, since, 6).await
}

async fn the_backup_scales_up(t: &Case, shape: fn(&Object) -> Object) -> Result<()> {
    let web = t.deployment("web", 4);
    t.apply(&[&web, &shape(&t.policy("place", &[&web])).labelled_or(M2).set("failback", "Auto")]).await?;
    let since = t.runs(&web, &[(M2, 4)]).await?;
    t.bed.fleet.member(M1)?.pods.take(&t.namespace, Duration::MAX);
    t.label_clusters(&[M1], true).await?;
    t.sees(M1, &web, "4").await?;
    t.apply(&[&t.deployment("web", 6)]).await?;
    t.sees(M1, &web, "4 6").await?;
    t.sees(M2, &web, "4 6").await?;
    t.pods_take(START_UP);
    t.sees(M2, &web, "4 6 gone").await?;
    t.never_dipped(&web, since, 4).await
}

async fn a_stalled_failback_scales_up_a_divided_backup(t: Case) -> Result<()> {
    the_backup_scales_up(&t, Object::divided).await
}

async fn a_stalled_failback_scales_up_a_duplicated_backup(t: Case) -> Result<()> {
    the_backup_scales_up(&t, Object::clone).await
}
