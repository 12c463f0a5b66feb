//! A team with the shipped roles in one namespace, and no right to Works or to Moorline's own objects.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{ERROR, STILL_PENDING, WOULD_REMOVE};
use crate::bed::namespace;
use crate::bed::object::Object;
use crate::bed::shell::Shell;
use crate::harness::fixtures::{M1, M2, Pair};
use crate::harness::{Case, STAYS_HOME, Scenario, Step};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![teams:
        a_viewer_sees_its_namespace_and_no_other,
        a_pipeline_plans_and_gates,
        a_developer_sees_a_stalled_move_and_releases_it,
        a_developer_cleans_up,
        a_developer_rebalances,
        a_developer_follows_and_promotes_a_roll_out,
        a_setting_on_the_namespace_is_the_default_of_its_policies,
    ]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![teams: a_stale_summary_is_named_and_closes_the_gate]
}

/// Runs `moorline -n NAMESPACE WORDS` under one of the shipped roles.
async fn as_a(t: &Case, role: &str) -> Result<impl Fn(&str) -> Result<Shell>> {
    let (kubeconfig, t) = (t.team_member(role).await?, t.clone());
    let command = move |words: &str| t.moorline(&format!("--kubeconfig {kubeconfig} {words}"));
    wait::until("the role to be in force", || async { command("history")?.ok().await }).await?;
    Ok(command)
}

async fn says(command: impl Fn(&str) -> Result<Shell>, line: &str, words: &[&str]) -> Result<()> {
    wait::until(&format!("`{line}` to say {words:?}"), || async { command(line)?.ok().await?.says(words) }).await
}

async fn a_viewer_sees_its_namespace_and_no_other(t: Case) -> Result<()> {
    let viewer = as_a(&t, "viewer").await?;
    let elsewhere = format!("{}-other", t.namespace);
    let (web, secret) = (t.deployment("web", 3), t.deployment("theirs", 1).within(&elsewhere));
    let policy = t.policy("place", &[&web]).on(&[M1, M2]);
    t.apply(&[&namespace(&elsewhere).label(STAYS_HOME, "true"), &secret]).await?;
    t.apply(&[&t.policy("theirs", &[&secret]).within(&elsewhere).on(&["m11"]), &web, &policy]).await?;
    t.runs(&web, &[(M1, 3), (M2, 3)]).await?;
    says(&viewer, "fleet", &["Deployment/web", "3/3 app"]).await?;
    says(&viewer, "explain cluster/m1", &["web", "also in m2"]).await?;
    t.delete(&[&policy]).await?;
    says(&viewer, "status", &["Deployment/web", "Kept"]).await?;
    says(&viewer, "history", &["Deleted", "place"]).await?;
    for words in ["fleet", "status", "history", "explain deploy/web", "explain cluster/m1", "rollout status"] {
        let output = viewer(words)?.ok().await?;
        ensure!(output.says(&["theirs"]).is_err() && output.says(&["403"]).is_err(), "`{words}`: {}", output.stdout);
    }
    viewer("plan --lose m1,m2")?.exits(WOULD_REMOVE).await?.says(&["down", "web"])?;
    viewer("status -A")?.exits(ERROR).await?.says(&["-n"])?;
    viewer("cleanup --all --withdraw --yes")?.exits(ERROR).await?.says(&["forbidden|403"])?;
    t.sees(M1, &web, "3").await
}

async fn a_pipeline_plans_and_gates(t: Case) -> Result<()> {
    let (pipeline, Pair { web, policy, zero }) = (as_a(&t, "pipeline").await?, t.pair("Keep"));
    t.apply(&[&web, &policy]).await?;
    pipeline("status --wait --ready --timeout 90s")?.ok().await?;
    t.is_running(&web, &[(M1, 3)])?;
    pipeline("plan -f -")?.objects(&[&policy.on(&[M2])]).exits(WOULD_REMOVE).await?.says(&["leave", "arrive"])?;
    t.apply(&[&zero]).await?;
    pipeline("status --wait --timeout 90s")?.ok().await?;
    ensure!(t.member(M1)?.get(&web).await?["spec"]["replicas"] == 0, "the gate opened before the override was there");
    t.delete(&[&zero]).await?;
    t.apply(&[&web.running_image("app:broken")]).await?;
    t.member_has(M1, &web, "edited", |it| it.count("/spec/replicas") == 3 && it.0.to_string().contains("broken"))
        .await?;
    pipeline("status --wait --ready --timeout 3s")?.exits(STILL_PENDING).await?.says(&["web", M1])
}

async fn a_developer_sees_a_stalled_move_and_releases_it(t: Case) -> Result<()> {
    let (developer, web) = (as_a(&t, "developer").await?, t.deployment("web", 3));
    let policy = t.policy("place", &[&web]).set("move-timeout", "2s");
    t.apply(&[&web, &policy]).await?;
    t.runs(&web, &[(M1, 3)]).await?;
    t.pods_take(std::time::Duration::MAX);
    t.apply(&[&policy.on(&[M2])]).await?;
    says(&developer, "status", &["Stalled", M2]).await?;
    says(&developer, "explain deploy/web", &["Stalled"]).await?;
    developer("release deploy/web --yes")?.ok().await?;
    t.sees(M1, &web, "3 gone").await?;
    says(&developer, "history", &["Released", ":developer"]).await?;
    says(|words| t.moorline(words), "history", &["Released", ":developer"]).await
}

async fn a_developer_cleans_up(t: Case) -> Result<()> {
    let (developer, Pair { web, policy, .. }) = (as_a(&t, "developer").await?, t.pair("Keep"));
    t.ship(&web, &policy).await?;
    t.delete(&[&policy]).await?;
    says(&developer, "cleanup", &["web", M1]).await?;
    developer("cleanup deploy/web --withdraw --yes --timeout 90s")?.ok().await?;
    t.sees(M1, &web, "3 gone").await?;
    says(&developer, "history", &["Picked", "Withdrawn", ":developer"]).await
}

async fn a_developer_rebalances(t: Case) -> Result<()> {
    let (developer, web) = (as_a(&t, "developer").await?, t.deployment("web", 3));
    t.apply(&[&web, &t.policy("place", &[&web]).labelled_or(M1)]).await?;
    let since = t.runs(&web, &[(M1, 3)]).await?;
    t.label_clusters(&[M2], true).await?;
    developer("status --wait --ready --timeout 90s")?.ok().await?;
    developer("rebalance --all --yes --timeout 90s")?.ok().await?;
    t.moves(&web, since, &[(M2, 3)]).await.map(drop)
}

async fn a_developer_follows_and_promotes_a_roll_out(t: Case) -> Result<()> {
    let (developer, web) = (as_a(&t, "developer").await?, t.deployment("web", 3));
    let policy = t.policy("place", &[&web]).on(&[M1, M2]).set("rollout", "Staged").set("soak", "1h");
    t.apply(&[&web, &policy]).await?;
    developer("status --wait --ready --timeout 90s")?.ok().await?;
    t.apply(&[&web.running_image("app:2")]).await?;
    says(&developer, "rollout status", &["Soaking|soak", M1, M2]).await?;
    developer("status --wait --timeout 2s")?.exits(STILL_PENDING).await?;
    developer("rollout promote deploy/web --yes")?.ok().await?;
    developer("status --wait --ready --timeout 90s")?.ok().await?;
    ensure!(t.member(M2)?.get(&web).await?.0.to_string().contains("app:2"), "the gate opened early");
    Ok(())
}

async fn a_setting_on_the_namespace_is_the_default_of_its_policies(t: Case) -> Result<()> {
    let set = async |value: &str| -> Result<Object> {
        let annotations = json!({"metadata": {"annotations": {"moorline.dev/on-delete": value}}});
        t.api.patch(&namespace(&t.namespace), annotations).await
    };
    set("Withdrew").await?;
    t.status_says(&namespace(&t.namespace).within(""), &["Invalid", "Withdraw"]).await?;
    set("Withdraw").await?;
    let [plain, own] = ["plain", "own"].map(|name| t.deployment(name, 3));
    let policies = [t.policy("plain", &[&plain]), t.policy("own", &[&own]).set("on-delete", "Keep")];
    t.ship(&plain, &policies[0]).await?;
    t.ship(&own, &policies[1]).await?;
    let viewer = as_a(&t, "viewer").await?;
    viewer("plan --delete -f -")?.objects(&[&policies[0]]).exits(WOULD_REMOVE).await?.says(&["withdraw"])?;
    t.delete(&[&policies[0], &policies[1]]).await?;
    t.sees(M1, &plain, "3 gone").await?;
    t.status_says(&own, &["Kept"]).await.map(drop)
}

async fn a_stale_summary_is_named_and_closes_the_gate(t: Case) -> Result<()> {
    let (pipeline, web) = (as_a(&t, "pipeline").await?, t.deployment("web", 3));
    t.apply(&[&web, &t.policy("place", &[&web])]).await?;
    pipeline("status --wait --ready --timeout 90s")?.ok().await?;
    t.step(Step::StopController).await?;
    t.edits_flow(M1, &web).await?;
    pipeline("status --wait --timeout 2s")?.exits(STILL_PENDING).await?.says(&["stale"])?;
    pipeline("fleet")?.ok().await?.says(&["stale"])?;
    t.step(Step::StartMoorline).await?;
    pipeline("status --wait --ready --timeout 90s")?.ok().await.map(drop)
}
