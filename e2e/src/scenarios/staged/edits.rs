//! What counts as an edit, in which order it goes, and when it is undone.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Mode, STAGES, had, impatient, in_mode, policy, ran, rolled_back, rollout_says, shipped};
use crate::bed::object::Object;
use crate::bed::pods::IMAGE;
use crate::harness::fixtures::{JOINER, M1, M2};
use crate::harness::{Case, Scenario};
use crate::scenarios::cli::STILL_PENDING;
use crate::wait;

pub fn all(mode: Mode) -> Vec<Scenario> {
    let mut all = in_mode![staged, mode:
        a_bad_image_reaches_one_stage_and_the_next_edit_goes_through,
        a_good_edit_goes_stage_by_stage,
        a_bad_override_is_undone_and_its_revert_ends_that,
        a_config_map_is_judged_by_its_workload_and_comes_back_with_it,
        a_newer_edit_starts_again_at_the_first_stage,
        a_renamed_config_map_stays_where_the_old_revision_runs,
        a_fix_for_a_broken_service_ships,
        an_unrelated_edit_goes_past_one_that_is_rolled_back,
    ];
    // No proxy reaches the member in pull mode.
    if mode == Mode::Push {
        all.extend(in_mode![staged, mode: a_progress_deadline_fails_the_stage_at_once]);
    }
    all
}

async fn a_bad_image_reaches_one_stage_and_the_next_edit_goes_through(t: Case, _: Mode) -> Result<()> {
    let bad = rolled_back(&t, |web| impatient(&t, &[web])).await?;
    t.moorline("status --wait --timeout 3m")?.exits(STILL_PENDING).await?.says(&["RolledBack"])?;
    t.event_says(&bad.binding(), &["RolledBack"]).await?;
    ensure!(t.api.get(&bad).await?.text(IMAGE) == "app:broken", "the template was rewritten");
    wait::until("its entry", || async { t.moorline("history")?.ok().await?.says(&["RolledBack", "web"]) }).await?;
    shipped(&t, &[&policy(&t, &[&bad]), &bad.running_image("app:2")]).await?;
    ran(&t, &bad, ["app:1 app:broken app:1 app:2", "app:1 app:2", "app:1 app:2"]).await
}

async fn a_good_edit_goes_stage_by_stage(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    shipped(&t, &[&web, &policy(&t, &[&web])]).await?;
    let edited = web.running_image("app:2");
    t.moorline("plan -f -")?.objects(&[&edited]).ok().await?.says(&["staged: joiner, then m1, then m2"])?;
    t.pods_take(Duration::from_secs(1));
    shipped(&t, &[&edited]).await?;
    ran(&t, &web, ["app:1 app:2"; 3]).await?;
    let mut times = Vec::new();
    for member in STAGES {
        let events = t.events(member, &web).await?;
        times.extend(events.iter().find(|it| it.object.text(IMAGE) == "app:2").map(|it| it.received));
    }
    ensure!(times.windows(2).all(|it| it[1].duration_since(it[0]).as_secs() >= 2), "a soak was cut short: {times:?}");
    rollout_says(&t, &["No edit"]).await
}

async fn a_bad_override_is_undone_and_its_revert_ends_that(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2);
    let image = |name: &str| t.overrides("image", &[&web]).replacing(IMAGE, json!(name));
    shipped(&t, &[&image("app:1"), &web, &impatient(&t, &[&web])]).await?;
    t.apply(&[&image("app:broken")]).await?;
    t.status_says(&web, &["RolledBack"]).await?;
    ran(&t, &web, ["app:1 app:broken app:1", "app:1", "app:1"]).await?;
    t.apply(&[&image("app:1")]).await?;
    rollout_says(&t, &["No edit"]).await?;
    t.comes_to_rest().await?;
    ran(&t, &web, ["app:1 app:broken app:1", "app:1", "app:1"]).await
}

fn holding(config: &Object, text: &str) -> Object {
    config.with(json!({"data": {"key": text}}))
}

async fn a_config_map_is_judged_by_its_workload_and_comes_back_with_it(t: Case, _: Mode) -> Result<()> {
    let config = holding(&t.config_map("config"), "good");
    let (web, other) = (t.deployment("web", 2).mounting(&[&config]), t.deployment("other", 1).running_image("app:1"));
    let policy = policy(&t, &[&web, &other]).with_dependencies().set("soak", "5m").set("settle", "4s");
    shipped(&t, &[&config, &web, &other, &policy]).await?;
    t.apply(&[&holding(&config, "bad"), &other.running_image("app:2")]).await?;
    had(&t, &other, IMAGE, &[(JOINER, "app:1 app:2")]).await?;
    rollout_says(&t, &["soaks until", "config", "other"]).await?;
    t.pods_take(Duration::MAX);
    t.member(JOINER)?.patch_status(&web, json!({"status": {"readyReplicas": 0, "availableReplicas": 0}})).await?;
    t.status_says(&config, &["RolledBack", "web", "during its soak"]).await?;
    had(&t, &config, "/data/key", &[(JOINER, "good bad good"), (M1, "good"), (M2, "good")]).await?;
    ran(&t, &other, ["app:1 app:2 app:1", "app:1", "app:1"]).await
}

async fn a_newer_edit_starts_again_at_the_first_stage(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    shipped(&t, &[&web, &policy(&t, &[&web]).set("soak", "5m")]).await?;
    t.apply(&[&web.running_image("app:2")]).await?;
    rollout_says(&t, &["soaks until"]).await?;
    t.apply(&[&web.running_image("app:3")]).await?;
    ran(&t, &web, ["app:1 app:2 app:3", "app:1", "app:1"]).await?;
    shipped(&t, &[&policy(&t, &[&web])]).await?;
    ran(&t, &web, ["app:1 app:2 app:3", "app:1 app:3", "app:1 app:3"]).await
}

async fn a_renamed_config_map_stays_where_the_old_revision_runs(t: Case, _: Mode) -> Result<()> {
    let (old, new) = (t.config_map("config-a"), t.config_map("config-b"));
    let web = t.deployment("web", 2).running_image("app:1");
    let policy = policy(&t, &[&web]).with_dependencies();
    shipped(&t, &[&old, &web.mounting(&[&old]), &policy.set("soak", "5m")]).await?;
    t.apply(&[&new, &web.mounting(&[&new]).running_image("app:2")]).await?;
    t.delete(&[&old]).await?;
    rollout_says(&t, &["soaks until"]).await?;
    for member in STAGES {
        t.sees(member, &old, "plain").await?;
    }
    t.linger(7).await?;
    t.apply(&[&policy]).await?;
    ran(&t, &web, ["app:1 app:2"; 3]).await?;
    for member in STAGES {
        t.sees(member, &old, "plain gone").await?;
    }
    Ok(())
}

async fn a_fix_for_a_broken_service_ships(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    t.pods_take(Duration::MAX);
    t.apply(&[&web, &policy(&t, &[&web]).set("stage-timeout", "3s")]).await?;
    ran(&t, &web, ["app:1"; 3]).await?;
    t.comes_to_rest().await?;
    t.apply(&[&web.running_image("app:2")]).await?;
    t.status_says(&web, &["Waiting", "not ready before the edit", JOINER]).await?;
    t.linger(5).await?;
    ran(&t, &web, ["app:1 app:2", "app:1", "app:1"]).await?;
    t.apply(&[&policy(&t, &[&web])]).await?;
    t.pods_take(Duration::ZERO);
    ran(&t, &web, ["app:1 app:2"; 3]).await
}

async fn an_unrelated_edit_goes_past_one_that_is_rolled_back(t: Case, _: Mode) -> Result<()> {
    let other = t.deployment("other", 1).running_image("app:1");
    t.apply(&[&other]).await?;
    let bad = rolled_back(&t, |web| impatient(&t, &[web, &other])).await?;
    t.apply(&[&policy(&t, &[&bad, &other]), &other.running_image("app:2")]).await?;
    t.moorline(&format!("status --wait --ready --timeout 80s {other}"))?.ok().await?;
    ran(&t, &other, ["app:1 app:2"; 3]).await?;
    ran(&t, &bad, ["app:1 app:broken app:1", "app:1", "app:1"]).await
}

async fn a_progress_deadline_fails_the_stage_at_once(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    t.let_moorline_read_deployments(JOINER).await?;
    shipped(&t, &[&web, &policy(&t, &[&web])]).await?;
    t.apply(&[&web.running_image("app:broken")]).await?;
    rollout_says(&t, &["1 of 2 replicas are updated"]).await?;
    let stuck = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    t.member(JOINER)?.patch_status(&web, json!({"status": {"conditions": [stuck]}})).await?;
    t.status_says(&web, &["RolledBack", "ProgressDeadlineExceeded"]).await?;
    ran(&t, &web, ["app:1 app:broken app:1", "app:1", "app:1"]).await
}
