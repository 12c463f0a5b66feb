//! The last release beside this one: an upgrade in the middle of things, and the way back.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{START_UP, rebalancing, running, stalled_move};
use crate::bed::moorline::{CONTROLLER, Replica, WEBHOOK, hooks};
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2};
use crate::harness::{Case, Need, Scenario};
use crate::scenarios::defaults::port::review_delete;
use crate::{scenarios, wait, workspace};

pub fn alone() -> Vec<Scenario> {
    Need::Previous.of(scenarios![upgrade:
        this_release_finishes_what_the_last_one_began,
        the_last_release_finishes_a_guarded_move,
    ])
}

async fn start_old(t: &Case, program: &str) -> Result<Replica> {
    let (moorline, folder) = (&t.bed.moorline, workspace::previous().context("no MOORLINE_PREVIOUS_BIN")?);
    moorline.when_ready(moorline.launch_from(&folder.join(program), &[], "moorline.kubeconfig", "").await?).await
}

/// Runs a scenario, and leaves none of its servers to the next.
async fn with_own_servers(t: &Case, body: impl Future<Output = Result<()>>) -> Result<()> {
    let outcome = body.await;
    outcome.and(t.bed.moorline.stop_all("moorline").await)
}

/// Succeeds if these come to rest, which they would not if each release undid the other's writes.
async fn nobody_writes(t: &Case, objects: &[Object]) -> Result<()> {
    let versions = async || {
        let read = futures::future::try_join_all(objects.iter().map(|it| t.api.get(it))).await?;
        anyhow::Ok(read.iter().map(Object::revision).collect::<Vec<_>>())
    };
    wait::until("the writes to end", || async {
        let before = versions().await?;
        wait::seconds(4).await;
        ensure!(versions().await? == before, "they go on");
        Ok(())
    })
    .await
}

async fn has_the_new_hooks(t: &Case) -> Result<()> {
    let validating = t.api.get(&hooks()[1]).await?;
    ensure!(validating.items("/webhooks").iter().any(|it| it["name"] == "data.moorline.dev"), "they are the old ones");
    Ok(())
}

async fn this_release_finishes_what_the_last_one_began(t: Case) -> Result<()> {
    with_own_servers(&t, upgrade(&t)).await
}

async fn upgrade(t: &Case) -> Result<()> {
    let moorline = &t.bed.moorline;
    moorline.stop_all("moorline").await?;
    t.delete(&hooks().each_ref()).await?;
    let (webhook, controller) = (start_old(t, WEBHOOK).await?, start_old(t, CONTROLLER).await?);
    ensure!(has_the_new_hooks(t).await.is_err(), "MOORLINE_PREVIOUS_BIN holds this release");

    let ([chilled, leaving], moving) =
        (["chilled", "leaving"].map(|name| t.deployment(name, 3)), t.deployment("moving", 6));
    let (keeping, one) = (t.policy("keeping", &[&chilled]), t.scale("one", &chilled, 1));
    let withdrawing = t.policy("withdrawing", &[&leaving]).set("on-delete", "Withdraw").set("handover", "60s");
    let two = t.scale("two", &leaving, 2);
    t.apply(&[&one, &two, &chilled, &leaving, &keeping, &withdrawing]).await?;
    t.sees(M1, &chilled, "1").await?;
    t.sees(M1, &leaving, "2").await?;
    let since = stalled_move(t, &moving, &rebalancing(t, &[&moving])).await?;
    t.delete(&[&keeping, &one, &withdrawing, &two]).await?;
    t.gone(&[&keeping, &one, &withdrawing]).await?;
    t.status_says(&chilled, &["Frozen"]).await?;

    // Side by side under the old leader, with an old webhook that the kubelet restarts meanwhile.
    let watched = [&hooks()[..], &[&chilled, &leaving, &moving].map(Object::binding)].concat();
    tokio::try_join!(moorline.start_webhook(""), moorline.start_controller(""))?;
    moorline.stop(&webhook).await?;
    let webhook = start_old(t, WEBHOOK).await?;
    nobody_writes(t, &watched).await?;
    has_the_new_hooks(t).await?;
    // And under the new one.
    moorline.stop(&controller).await?;
    moorline.wait_leading().await?;
    let controller = start_old(t, CONTROLLER).await?;
    nobody_writes(t, &watched).await?;
    ensure!(
        t.api.list(&one.collection()).await?.iter().all(|it| it.marks("moorline.dev/pin").is_empty()),
        "a pin is left"
    );
    ensure!(
        moorline.paths().await? == ["/mutate", "/validate"],
        "the old webhook is sent a path that it does not serve"
    );
    tokio::try_join!(moorline.stop(&webhook), moorline.stop(&controller))?;
    // No admission is skipped while the port is being closed.
    let deadline = Instant::now() + wait::PATIENCE;
    while review_delete(t, "/validate", &keeping).await?.code != 403 {
        moorline.admits().await?;
        ensure!(Instant::now() < deadline, "the port still answers without the token");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }

    t.sees(M1, &moving, "6").await?;
    t.pods_take(START_UP);
    t.sees(M1, &moving, "6 3").await?;
    t.moves(&moving, since, &[(M1, 3), (M2, 3)]).await?;
    t.sees(M1, &leaving, "2 gone").await?;
    t.status_says(&chilled, &["Frozen"]).await?;
    t.apply(&[&one, &keeping]).await?;
    t.edits_flow(M1, &chilled).await?;
    t.sees(M1, &chilled, "1").await
}

async fn the_last_release_finishes_a_guarded_move(t: Case) -> Result<()> {
    with_own_servers(&t, roll_back(&t)).await
}

async fn roll_back(t: &Case) -> Result<()> {
    let (moorline, web) = (&t.bed.moorline, t.deployment("web", 3));
    let policy = t.policy("place", &[&web]).guarded();
    let since = running(t, &web, &[&policy], &[(M1, 3)]).await?;
    t.pods_take(Duration::MAX);
    t.apply(&[&policy.on(&[M2])]).await?;
    t.member_has(M2, &web, "starting", |_| true).await?;

    let new = moorline.replicas("moorline");
    tokio::try_join!(start_old(t, WEBHOOK), start_old(t, CONTROLLER))?;
    futures::future::try_join_all(new.iter().map(|it| moorline.stop(it))).await?;
    // The step that the changelog asks for. The old webhook then registers its own.
    t.delete(&hooks().each_ref()).await?;
    moorline.wait_leading().await?;
    wait::until("the old hooks", || moorline.admits()).await?;
    t.linger(3).await?;
    t.pods_take(START_UP);
    t.moves(&web, since, &[(M2, 3)]).await.map(drop)
}
