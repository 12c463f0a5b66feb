//! A wrong path or a bad merge has a GitOps tool delete the templates.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::json;

use crate::bed::object::Object;
use crate::bed::shell::yaml;
use crate::bed::{moorline, namespace};
use crate::harness::fixtures::M1;
use crate::harness::{Case, Scenario, Step};
use crate::scenarios::cli::WOULD_REMOVE;
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![prune:
        the_copies_of_a_kept_template_stay_until_they_are_released,
        a_prune_past_max_withdraw_is_held_and_undone,
        a_foreground_prune_is_undone_with_the_override_last,
        a_prune_is_undone_with_the_policy_last,
        a_helm_release_that_is_installed_again_takes_its_copies_over,
        the_copies_go_after_the_undo_window,
        a_namespace_with_a_kept_template_is_not_deleted,
        an_unguarded_delete_is_in_the_history,
    ]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![prune: a_guarded_delete_waits_for_moorline_to_return, a_budget_outlasts_a_restart]
}

pub fn alone() -> Vec<Scenario> {
    scenarios![prune: a_prune_past_the_fleets_budget_is_held_until_it_is_released]
}

/// A Deployment whose override sets two replicas, the ConfigMap that it brings, the override and the policy.
async fn application(t: &Case, shape: impl Fn([Object; 4]) -> [Object; 4]) -> Result<[Object; 4]> {
    let config = t.config_map("config");
    let web = t.deployment("web", 5).mounting(&[&config]);
    let (two, policy) = (t.scale("two", &web, 2), t.policy("place", &[&web]).with_dependencies());
    let all = shape([web, config, two, policy]);
    t.apply(&[&all[2], &all[1], &all[0], &all[3]]).await?;
    t.sees(M1, &all[0], "2").await?;
    t.sees(M1, &all[1], "plain").await?;
    t.comes_to_rest().await?;
    Ok(all)
}

fn with_window(window: &str) -> impl Fn([Object; 4]) -> [Object; 4] {
    move |[web, config, two, policy]| [web, config, two, policy.set("undo-window", window)]
}

/// The trails show that no copy was made anew or lost its override.
async fn is_undone(t: &Case, [web, config, ..]: &[Object; 4]) -> Result<()> {
    t.edits_flow(M1, web).await?;
    t.edits_flow(M1, config).await?;
    t.comes_to_rest().await?;
    let copy = t.member(M1)?.get(web).await?;
    ensure!(copy["spec"] == t.events(M1, web).await?[0].object["spec"], "its spec has changed, which restarts Pods");
    t.linger(1).await
}

async fn the_copies_of_a_kept_template_stay_until_they_are_released(t: Case) -> Result<()> {
    let all = application(&t, |[web, config, two, policy]| [web.set("keep", "true"), config, two, policy]).await?;
    let [web, config, ..] = &all;
    t.moorline("plan --delete -f -")?.objects(&[web, config]).ok().await?.says(&[
        "keep",
        "moorline release",
        "2 keep",
    ])?;
    t.delete(&[config, web]).await?;
    t.status_says(web, &["Kept", "template is deleted", "moorline release"]).await?;
    t.status_says(config, &["Kept", "web"]).await?;
    t.linger(7).await?;
    t.moorline(&format!("release {web} --yes"))?.ok().await?.says(&["deleted from", M1])?;
    t.sees(M1, web, "2 gone").await?;
    t.sees(M1, config, "plain gone").await?;
    t.gone(&[&web.binding(), &config.binding()]).await
}

async fn a_prune_past_max_withdraw_is_held_and_undone(t: Case) -> Result<()> {
    let all: Vec<Object> = (0..6).map(|index| t.deployment(&format!("web-{index}"), 1)).collect();
    let policy = t.policy("place", &[&t.deployment("", 0)]).set("max-withdraw", "2");
    let repository: Vec<&Object> = all.iter().chain([&policy]).collect();
    t.apply(&repository).await?;
    try_join_all(all.iter().map(|web| t.member_has(M1, web, "there", |_| true))).await?;
    t.comes_to_rest().await?;
    t.moorline("plan --delete -f -")?.objects(&repository).exits(WOULD_REMOVE).await?.says(&["at least 4 of the 6"])?;
    t.tool("kubectl", "delete -f -").objects(&repository).ok().await?;
    let removed = async || {
        let events = try_join_all(all.iter().map(|web| t.events(M1, web))).await?;
        anyhow::Ok(events.iter().filter(|events| events.iter().any(|it| it.is_deletion())).count())
    };
    wait::until("two to go and four to be held", || async {
        let held = t.status(&all[0]).await?.iter().filter(|it| it["state"] == "OverBudget").count();
        ensure!((held, removed().await?) == (4, 2), "{held} are held");
        Ok(())
    })
    .await?;
    t.apply(&repository).await?;
    try_join_all(all.iter().map(|web| t.edits_flow(M1, web))).await?;
    ensure!(removed().await? == 2, "more copies were deleted");
    t.apply(&[&t.policy("place", &[&t.deployment("", 0)])]).await?;
    t.comes_to_rest().await
}

/// Argo CD deletes in the foreground, and applies custom resources after Deployments.
async fn a_foreground_prune_is_undone_with_the_override_last(t: Case) -> Result<()> {
    let all = application(&t, with_window("10m")).await?;
    let [web, config, two, policy] = &all;
    t.tool("kubectl", "delete --cascade=foreground -f -").objects(&[policy, two, web, config]).ok().await?;
    t.apply(&[config, web, policy]).await?;
    t.status_says(web, &["Paused", "waits for", "two"]).await?;
    t.linger(4).await?;
    t.apply(&[two]).await?;
    is_undone(&t, &all).await
}

async fn a_prune_is_undone_with_the_policy_last(t: Case) -> Result<()> {
    let all = application(&t, with_window("10m")).await?;
    let [web, config, two, policy] = &all;
    t.delete(&[web, config, two, policy]).await?;
    t.gone(&[two, policy]).await?;
    t.status_says(web, &["Waiting", "applied again"]).await?;
    t.apply(&[web, config, two]).await?;
    t.linger(4).await?;
    t.apply(&[policy]).await?;
    is_undone(&t, &all).await
}

async fn a_helm_release_that_is_installed_again_takes_its_copies_over(t: Case) -> Result<()> {
    let config = t.config_map("config");
    let web = t.deployment("web", 5).mounting(&[&config]);
    let (two, policy) =
        (t.scale("two", &web, 2).with_default("settle"), t.policy("place", &[&web]).with_default("settle"));
    let all = with_window("10m")([web, config, two, policy.with_dependencies()]);
    t.own(&all.each_ref());
    t.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")?;
    t.write("chart/templates/all.yaml", yaml(&all.each_ref()))?;
    let install = format!("install shop {}", t.folder().join("chart").display());
    t.tool("helm", &install).ok().await?;
    t.sees(M1, &all[0], "2").await?;
    t.sees(M1, &all[1], "plain").await?;
    t.comes_to_rest().await?;
    t.tool("helm", "uninstall shop --wait").ok().await?;
    t.tool("helm", &install).ok().await?;
    is_undone(&t, &all).await
}

async fn the_copies_go_after_the_undo_window(t: Case) -> Result<()> {
    let [web, config, ..] = application(&t, with_window("8s")).await?;
    t.delete(&[&web, &config]).await?;
    t.linger(4).await?;
    t.sees(M1, &web, "2 gone").await?;
    t.sees(M1, &config, "plain gone").await
}

async fn a_namespace_with_a_kept_template_is_not_deleted(t: Case) -> Result<()> {
    let [web, ..] =
        application(&t, |[web, config, two, policy]| [web.set("keep", "true"), config, two, policy]).await?;
    let (own, dry_run) = (namespace(&t.namespace), json!({"dryRun": ["All"]}));
    t.api.try_delete(&own, json!({})).await?.refused(&["keeps", "web", "moorline release"])?;
    t.apply(&[&web.set("keep", "false")]).await?;
    wait::until("the delete to be allowed", || async {
        t.api.try_delete(&own, dry_run.clone()).await?.warned(&["takes 2 objects out of", M1])
    })
    .await
}

async fn an_unguarded_delete_is_in_the_history(t: Case) -> Result<()> {
    let [web, config, ..] = application(&t, |all| all).await?;
    t.delete(&[&web]).await?;
    t.sees(M1, &web, "2 gone").await?;
    t.sees(M1, &config, "plain gone").await?;
    wait::until("its entry", || async {
        t.moorline("history")?.ok().await?.says(&["Removed", "web", "from m1", "was deleted"])
    })
    .await
}

async fn a_guarded_delete_waits_for_moorline_to_return(t: Case) -> Result<()> {
    let [web, config, ..] = application(&t, with_window("1s")).await?;
    t.step(Step::KillMoorline).await?;
    t.delete(&[&web, &config]).await?;
    t.linger(4).await?;
    t.step(Step::StartMoorline).await?;
    t.sees(M1, &web, "2 gone").await?;
    t.sees(M1, &config, "plain gone").await
}

async fn a_budget_outlasts_a_restart(t: Case) -> Result<()> {
    let [first, second] = ["first", "second"].map(|name| t.deployment(name, 3));
    let policy = t.policy("place", &[&first, &second]).set("max-withdraw", "1");
    t.ship(&first, &policy).await?;
    t.ship(&second, &policy).await?;
    t.comes_to_rest().await?;
    t.delete(&[&first]).await?;
    t.sees(M1, &first, "3 gone").await?;
    t.gone(&[&first.binding()]).await?;
    t.step(Step::StopController).await?;
    t.step(Step::StartMoorline).await?;
    t.delete(&[&second]).await?;
    t.status_says(&second, &["OverBudget", "max-withdraw"]).await?;
    t.moorline("release budget --yes")?.ok().await?;
    t.sees(M1, &second, "3 gone").await
}

async fn a_prune_past_the_fleets_budget_is_held_until_it_is_released(t: Case) -> Result<()> {
    t.api.apply(&moorline::config().with(json!({"data": {"withdraw-budget": "0"}}))).await?;
    let outcome = async {
        let all = application(&t, |all| all).await?;
        t.delete(&all.each_ref()).await?;
        t.status_says(&all[0], &["OverBudget", "withdraw-budget"]).await?;
        t.linger(3).await?;
        t.moorline("release budget --yes")?.ok().await?;
        t.sees(M1, &all[0], "2 gone").await?;
        t.sees(M1, &all[1], "plain gone").await
    };
    let outcome = outcome.await;
    t.api.apply(&moorline::config().with(json!({"data": {}}))).await?;
    outcome
}
