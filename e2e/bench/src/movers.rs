//! The soak's moves: six replicas go back and forth, and six must be ready at every moment. And its staged edits.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use moorline_e2e::bed::fleet::DRAIN;
use moorline_e2e::bed::object::Object;
use moorline_e2e::bed::pods::{IMAGE, ready_replicas};
use moorline_e2e::bed::{Bed, cluster};
use moorline_e2e::harness::fixtures::{M1, M2, PRIMARY, deployment};
use moorline_e2e::harness::lowest_ready;
use moorline_e2e::wait::{self, LONG_PATIENCE};
use serde_json::json;
use tokio::sync::RwLock;

use crate::measure;

/// What causes the moves.
#[derive(Clone, Copy, Debug)]
pub enum Way {
    Rebalance,
    ClusterList,
    Weights,
    Drain,
    /// Edits of both kinds, at random, and mostly before the last move has ended.
    Overlapping,
}

impl Way {
    pub const ALL: [Self; 5] = [Self::Rebalance, Self::ClusterList, Self::Weights, Self::Drain, Self::Overlapping];

    /// The policy, and the replicas in m1, m2 and the primary, at home or away.
    fn state(self, policy: &Object, is_away: bool) -> (Object, [u64; 3]) {
        match (self, is_away) {
            (Self::Rebalance, _) => {
                (policy.on_labelled().divided().set("rebalance", "Auto"), if is_away { [3, 3, 0] } else { [6, 0, 0] })
            }
            (Self::ClusterList | Self::Overlapping, false) => (policy.on(&[M1]).guarded(), [6, 0, 0]),
            (Self::ClusterList | Self::Overlapping, true) => (policy.on(&[M2]).guarded(), [0, 6, 0]),
            (Self::Weights, false) => (policy.weighted(&[(M1, 5), (M2, 1)]).guarded(), [5, 1, 0]),
            (Self::Weights, true) => (policy.weighted(&[(M1, 1), (M2, 5)]).guarded(), [1, 5, 0]),
            (Self::Drain, _) => {
                (policy.tiers(PRIMARY, M1).set("failback", "Auto"), if is_away { [6, 0, 0] } else { [0, 0, 6] })
            }
        }
    }
}

/// Returns how many moves it made. Only the webhook can catch an edit, so each waits for a moment at which `webhook`
/// is not locked, and keeps it so until the scheduler has answered. The rest of the move is open to every fault.
pub async fn keep_moving(bed: &Bed, way: Way, left: &AtomicUsize, webhook: &RwLock<()>, mut rng: Rng) -> Result<usize> {
    let (fleet, namespace) = (&bed.fleet, format!("mover-{way:?}").to_lowercase());
    let web = deployment("web", 6).within(&namespace);
    let policy = measure::pair(&namespace, &[])[0].set("stable-for", "1s");
    let label = async |member: &str, labelled: bool| {
        let patch = json!({"metadata": {"labels": {&namespace: labelled.then_some("true")}}});
        wait::until("a label", || async { fleet.api.patch(&cluster(member), patch.clone()).await }).await.map(drop)
    };
    let start = async |way: Way, is_away: bool| {
        let (policy, spread) = way.state(&policy, is_away);
        match way {
            Way::Rebalance => label(M2, is_away).await?,
            Way::Drain => fleet.taint(PRIMARY, DRAIN, is_away.then_some("NoSchedule")).await?,
            Way::ClusterList | Way::Weights | Way::Overlapping => {
                let _up = webhook.read().await;
                wait::until("an edit", || fleet.api.apply(&policy)).await?;
                wait::within(LONG_PATIENCE, "the scheduler's answer", || async {
                    let binding = fleet.api.get(&web.binding()).await?;
                    let in_m2 = binding.items("/spec/clusters").iter().find(|share| share["name"] == M2);
                    ensure!(in_m2.and_then(|share| share["replicas"].as_u64()).unwrap_or(0) == spread[1], "none yet");
                    Ok(())
                })
                .await?;
            }
        }
        anyhow::Ok(spread)
    };
    let go = async |is_away: bool| {
        let spread = start(way, is_away).await?;
        wait::within(LONG_PATIENCE, &format!("{namespace} to run as {spread:?}"), || async {
            let held = |member| anyhow::Ok(fleet.member(member)?.holds(&web)?.map_or(0, |it| ready_replicas(&it)));
            ensure!([held(M1)?, held(M2)?, held(PRIMARY)?] == spread, "it is not");
            Ok(())
        })
        .await
    };
    wait::until("a namespace", || measure::open_namespace(bed, &namespace)).await?;
    label(M1, true).await?;
    for object in [&web, &way.state(&policy, false).0] {
        wait::until("a create", || fleet.api.apply(object)).await?;
    }
    go(false).await?;
    let (since, mut moves) = (wait::until("a revision", || fleet.revision()).await?, 0);
    while left.load(Ordering::Relaxed) > 0 {
        fleet.members.iter().for_each(|it| it.pods.take(&namespace, Duration::from_millis(rng.u64(500..4000))));
        for _ in 0..if matches!(way, Way::Overlapping) { rng.usize(1..4) } else { 0 } {
            start(if rng.bool() { Way::ClusterList } else { Way::Weights }, rng.bool()).await?;
            tokio::time::sleep(Duration::from_millis(rng.u64(0..3000))).await;
        }
        go(moves % 2 == 0).await?;
        moves += 1;
    }
    let mut events = Vec::new();
    for member in &fleet.members {
        events.extend(member.events(&web)?.into_iter().map(|event| (member.name, event)));
    }
    let lowest = lowest_ready(events, since);
    ensure!(lowest >= 6, "the ready replicas in {namespace} fell from 6 to {lowest}");
    Ok(moves)
}

/// Sends good and bad images through two stages, and returns how many. The second must see no bad one, nor any first.
pub async fn keep_editing(bed: &Bed, left: &AtomicUsize, mut rng: Rng) -> Result<usize> {
    let (fleet, namespace) = (&bed.fleet, "staged");
    let web = deployment("web", 2).within(namespace);
    let policy = measure::pair(namespace, &[M1, M2])[0].set("rollout", "Staged").set("settle", "1s");
    let policy = policy.set("soak", "2s").set("stage-timeout", "6s");
    let settles = async |image: &str| {
        wait::until("an edit", || async { fleet.api.apply(&web.running_image(image)).await }).await?;
        wait::within(LONG_PATIENCE, &format!("{image} to be everywhere"), || async {
            // A fault may well outlast the stage's timeout.
            bed.moorline.command("rollout retry -n staged deployment/web --yes")?.run().await?;
            bed.moorline.command("status -n staged --wait --ready --timeout 20s")?.ok().await
        })
        .await
    };
    wait::until("a namespace", || measure::open_namespace(bed, namespace)).await?;
    wait::until("a create", || fleet.api.apply(&policy)).await?;
    settles("app:first").await?;
    let mut edits = 0;
    while left.load(Ordering::Relaxed) > 0 {
        edits += 1;
        let edited = web.running_image(&format!("{}:{edits}", if rng.bool() { "app" } else { "broken" }));
        wait::until("an edit", || fleet.api.apply(&edited)).await?;
        wait::seconds(rng.u64(1..12)).await;
    }
    settles("app:last").await?;
    let first = fleet.member(M1)?.events(&web)?;
    for event in fleet.member(M2)?.events(&web)? {
        let (image, at) = (event.object.text(IMAGE), event.object.revision());
        let was_tried = first.iter().any(|it| it.object.text(IMAGE) == image && it.object.revision() < at);
        ensure!(image == "app:first" || (was_tried && !image.contains("broken")), "{image} reached the second stage");
    }
    Ok(edits)
}
