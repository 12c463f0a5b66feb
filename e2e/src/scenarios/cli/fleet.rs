//! What runs where, what an outage would do and has done, and what is left over.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{ERROR, STILL_PENDING, UNWELL, WOULD_REMOVE};
use crate::bed::moorline::CONTROLLER;
use crate::bed::object::Object;
use crate::bed::pods::IMAGE;
use crate::harness::fixtures::{M1, M2, PRIMARY};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![fleet:
        the_grid_shows_a_copy_with_another_image,
        a_cluster_is_explained_with_what_runs_nowhere_else,
        a_loss_is_planned,
        a_workload_that_loses_its_last_ready_replica_is_down,
        what_is_unscheduled_or_refused_tells_its_template,
        a_rebalance_that_cannot_move_says_why,
    ]
}

pub fn across_outages() -> Vec<Scenario> {
    scenarios![fleet: an_outage_is_named_first_with_what_it_took_down, a_rebalance_brings_an_application_back_once]
}

pub fn across_restarts() -> Vec<Scenario> {
    scenarios![fleet: leftovers_are_found_and_cleaned_up]
}

pub fn alone() -> Vec<Scenario> {
    scenarios![fleet: undrain_lists_what_stays_away_and_a_rebalance_brings_it_back]
}

pub fn across_the_install() -> Vec<Scenario> {
    scenarios![fleet: the_commands_say_that_moorline_is_not_installed]
}

/// The workload's row in `moorline fleet -o json`.
async fn row(t: &Case, workload: &Object, words: &str) -> Result<Value> {
    let fleet = t.moorline(&format!("fleet -o json {words}"))?.ok().await?.json()?;
    let row = fleet.items("/workloads").iter().find(|it| it["workload"]["name"] == workload.name());
    row.cloned().with_context(|| format!("{workload} is not in {}", fleet["workloads"]))
}

/// Waits until the controller counts so many objects of this namespace in a state.
async fn counted(t: &Case, state: &str, count: u8) -> Result<()> {
    let series = format!(r#"moorline_namespace_objects{{namespace="{}",state="{state}"}}"#, t.namespace);
    wait::until(&format!("{series} to be {count}"), || async {
        let value = t.bed.moorline.replicas(CONTROLLER).first().context("no controller")?.metric(&series).await?;
        ensure!(value == f64::from(count), "it is {value}");
        Ok(())
    })
    .await
}

async fn the_grid_shows_a_copy_with_another_image(t: Case) -> Result<()> {
    let (web, other) = (t.deployment("web", 2).running_image("web:1").label("tier", "front"), t.deployment("other", 1));
    let mut newer = t.overrides("newer", &[&web]).replacing(IMAGE, json!("web:2"));
    newer.0["spec"]["overrideRules"][0]["targetCluster"] = json!({"clusterNames": [M2]});
    t.apply(&[&newer, &web, &other, &t.policy("place", &[&web, &other]).on(&[M1, M2])]).await?;
    t.moorline("status --wait --ready --timeout 90s")?.ok().await?;
    let copy =
        |cluster, image| json!({"cluster": cluster, "wanted": 2, "ready": 2, "images": [image], "condition": "Ready"});
    let found = row(&t, &web, "-l tier=front").await?;
    ensure!(found["copies"] == json!([copy(M1, "web:1"), copy(M2, "web:2")]), "the row is {found}");
    let grid = t.moorline("fleet -l tier=front")?.ok().await?;
    grid.says(&["CLUSTER", "Ready", "2/2 web:1 *", "2/2 web:2 *"])?;
    ensure!(!grid.stdout.contains("Deployment/other") && !grid.stdout.contains('\x1b'), "it is {}", grid.stdout);
    t.moorline("explain deploy/web")?.ok().await?.says(&["web:1", "web:2"])
}

async fn a_cluster_is_explained_with_what_runs_nowhere_else(t: Case) -> Result<()> {
    let [db, web] = ["db", "web"].map(|name| t.deployment(name, 3));
    t.apply(&[&db, &web, &t.policy("db", &[&db]), &t.policy("web", &[&web]).on(&[M1, M2])]).await?;
    t.moorline("status --wait --ready --timeout 90s")?.ok().await?;
    let tree = t.moorline("explain cluster/M1")?.ok().await?.stdout;
    let (alone, shared) = tree.split_once("also has").context("the tree has no second part")?;
    ensure!(alone.contains("/db (3 of 3 ready") && !alone.contains("/web") && shared.contains("also in m2"), "{tree}");
    t.moorline("explain cluster/m11")?.exits(ERROR).await?.says(&["no cluster is called", "m11", M2])
}

async fn a_loss_is_planned(t: Case) -> Result<()> {
    let [db, web, api] = ["db", "web", "api"].map(|name| t.deployment(name, 3));
    let [alone, both] = [t.policy("db", &[&db]), t.policy("web", &[&web]).on(&[M1, M2])];
    t.apply(&[&db, &web, &api, &alone, &both, &t.policy("api", &[&api]).tiers(M1, M2)]).await?;
    t.moorline("status --wait --ready --timeout 90s")?.ok().await?;
    let actions = async |clusters: &str, code: i32| -> Result<Vec<String>> {
        let plan = t.moorline(&format!("plan --lose {clusters} -o json"))?.exits(code).await?.json()?;
        let word = |it: &Value| format!("{} {} {}", it["workload"]["name"], it["action"], it["clusters"]);
        let mut all: Vec<String> = plan.items("/changes").iter().map(|it| word(it).replace('"', "")).collect();
        all.sort();
        Ok(all)
    };
    for (clusters, code, expected) in [
        ("m1", WOULD_REMOVE, &["api arrive [m2]", "db down [m1]", "web keep [m2]"][..]),
        ("m2", 0, &["web keep [m1]"]),
        ("m1,m2", WOULD_REMOVE, &["api down [m1]", "db down [m1]", "web down [m1,m2]"]),
    ] {
        let found = actions(clusters, code).await?;
        ensure!(found == expected, "the loss of {clusters} gives {found:?}");
    }
    t.moorline("plan --lose m11")?.exits(ERROR).await?.says(&["no cluster is called", "m11"])
}

async fn a_workload_that_loses_its_last_ready_replica_is_down(t: Case) -> Result<()> {
    let [web, new] = ["web", "new"].map(|name| t.deployment(name, 3));
    t.apply(&[&web, &t.policy("place", &[&web, &new])]).await?;
    t.moorline("status --wait --ready --timeout 90s deploy/web")?.ok().await?;
    t.pods_take(Duration::MAX);
    t.apply(&[&new]).await?;
    t.sees(M1, &new, "3").await?;
    t.member(M1)?.patch_status(&web, json!({"status": {"readyReplicas": 0, "availableReplicas": 0}})).await?;
    t.status_says(&web, &["Down", "m1", "0 ready"]).await?;
    t.event_says(&web, &["Down", "no replica is ready"]).await?;
    // One that has never been ready is starting, and not down.
    counted(&t, "Down", 1).await?;
    t.moorline("explain deploy/web")?.ok().await?.says(&["0 ready|0 of 3 ready"])?;
    t.pods_take(Duration::ZERO);
    counted(&t, "Down", 0).await?;
    t.moorline("status --wait --ready --timeout 90s")?.ok().await.map(drop)
}

async fn what_is_unscheduled_or_refused_tells_its_template(t: Case) -> Result<()> {
    let (lost, settings) = (t.deployment("lost", 1), t.config_map("settings"));
    t.member(M1)?.apply(&settings.annotate("value", "theirs")).await?;
    t.apply(&[&lost, &settings, &t.policy("lost", &[&lost]).on(&["m11"]), &t.policy("place", &[&settings])]).await?;
    for (object, state) in [(&lost, "Unscheduled"), (&settings, "Refused")] {
        t.event_says(object, &[state]).await?;
        counted(&t, state, 1).await?;
    }
    Ok(())
}

async fn an_outage_is_named_first_with_what_it_took_down(t: Case) -> Result<()> {
    let [db, web] = ["db", "web"].map(|name| t.deployment(name, 3));
    let policies = [t.policy("db", &[&db]).on(&[PRIMARY]), t.policy("web", &[&web]).on(&[PRIMARY, M1])];
    t.apply(&[&db, &web, &policies[0], &policies[1]]).await?;
    t.moorline("status --wait --ready --timeout 90s")?.ok().await?;
    t.step(Step::Fail(PRIMARY)).await?;
    t.status_says(&db, &["Down", PRIMARY]).await?;
    let status = t.moorline("status")?.ok().await?.stdout;
    let first = status.lines().next().unwrap_or_default();
    ensure!(first.starts_with("primary has been down since") && first.contains("1 workload has no copy"), "{status}");
    t.event_says(&db, &["Down", PRIMARY]).await?;
    counted(&t, "Down", 1).await?;
    let (down, up) = (row(&t, &db, "").await?, row(&t, &web, "").await?);
    ensure!(down["down"] == true && down["copies"][0]["ready"] == 0 && up["down"] == false, "{down} and {up}");
    t.moorline("explain deploy/db")?.ok().await?.says(&["Down", "0 ready"])?;
    let doctor = t.bed.moorline.command("doctor")?.exits(UNWELL).await?.stdout;
    ensure!(doctor.lines().take(2).any(|it| it.contains("primary has been down since")), "{doctor}");
    t.step(Step::Recover(PRIMARY)).await?;
    counted(&t, "Down", 0).await
}

async fn a_rebalance_brings_an_application_back_once(t: Case) -> Result<()> {
    let (web, service) = (t.deployment("web", 3), t.service("web"));
    t.apply(&[&web, &service, &t.policy("place", &[&web, &service]).tiers(PRIMARY, M1)]).await?;
    t.runs(&web, &[(PRIMARY, 3)]).await?;
    t.step(Step::Fail(PRIMARY)).await?;
    t.runs(&web, &[(M1, 3)]).await?;
    t.step(Step::Recover(PRIMARY)).await?;
    t.runs(&web, &[(M1, 3)]).await?;
    t.comes_to_rest().await?;
    let since = t.runs(&web, &[(M1, 3)]).await?;
    t.pods_take(Duration::from_secs(2));
    t.moorline("rebalance deploy/web --dry-run")?.ok().await?.says(&["moves", M1, PRIMARY, "Service"])?;
    t.moorline("rebalance deploy/web --yes --timeout 90s")?.ok().await?.says(&["Done"])?;
    t.moves(&web, since, &[(PRIMARY, 3)]).await?;
    t.sees(M1, &service, "there gone").await?;
    t.moorline("rebalance --all --yes")?.ok().await?.says(&["where its policy would put it"])?;
    t.moorline("history")?.ok().await?.says(&["Rebalanced"])
}

async fn a_rebalance_that_cannot_move_says_why(t: Case) -> Result<()> {
    let claim = t.volume_claim("data");
    let web = t.deployment("web", 3).mounting(&[&claim]);
    t.apply(&[&web, &t.policy("place", &[&web]).labelled_or(M1)]).await?;
    t.runs(&web, &[(M1, 3)]).await?;
    t.label_clusters(&[M2], true).await?;
    t.moorline("rebalance --all --yes")?.exits(STILL_PENDING).await?.says(&["stays", "volume"])?;
    t.sees(M2, &web, "").await
}

async fn undrain_lists_what_stays_away_and_a_rebalance_brings_it_back(t: Case) -> Result<()> {
    let [web, auto] = ["web", "auto"].map(|name| t.deployment(name, 4));
    let policy = |it: &Object| t.policy(it.name(), &[it]).on(&[M1, M2]).divided();
    t.apply(&[&web, &auto, &policy(&web), &policy(&auto).set("rebalance", "Auto")]).await?;
    t.runs(&web, &[(M1, 2), (M2, 2)]).await?;
    let since = t.runs(&auto, &[(M1, 2), (M2, 2)]).await?;
    t.bed.fleet.taint(M2, crate::bed::fleet::DRAIN, Some("NoSchedule")).await?;
    let drained = async { tokio::try_join!(t.moves(&web, since, &[(M1, 4)]), t.moves(&auto, since, &[(M1, 4)])) }.await;
    let listed = t.bed.moorline.command("undrain m2 -o json")?.ok().await?.json()?;
    drained?;
    let away = listed.items("/away").iter().filter(|it| it["workload"]["namespace"] == *t.namespace);
    ensure!(away.map(|it| &it["workload"]["name"]).eq(["web"]), "it lists {}", listed["away"]);
    t.moorline("rebalance deploy/web --yes --timeout 90s")?.ok().await?;
    t.moves(&web, since, &[(M1, 2), (M2, 2)]).await?;
    t.moves(&auto, since, &[(M1, 2), (M2, 2)]).await.map(drop)
}

async fn leftovers_are_found_and_cleaned_up(t: Case) -> Result<()> {
    let [outlived, forgotten] = ["outlived", "forgotten"].map(|name| t.deployment(name, 3));
    let policy = t.policy("place", &[&outlived, &forgotten]);
    t.bed.fleet.let_the_administrator_in(&[M1, M2]).await?;
    t.ship(&outlived, &policy).await?;
    t.ship(&forgotten, &policy).await?;
    t.comes_to_rest().await?;
    t.step(Step::KillKarmada).await?;
    // As someone does who finds a deletion stuck.
    for object in t.works(&forgotten).await?.iter().chain([&outlived.binding(), &forgotten.binding()]) {
        t.api.patch(object, json!({"metadata": {"finalizers": null}})).await?;
        t.api.delete(object).await?;
    }
    t.delete(&[&outlived, &forgotten]).await?;
    t.step(Step::StartKarmada).await?;
    let words = ["Leftover", "Deployment/outlived", "outlived its binding", "Deployment/forgotten", "has no Work"];
    wait::until("status to list both", || async { t.moorline("status")?.ok().await?.says(&words) }).await?;
    let names = [&outlived, &forgotten].map(|it| format!("{}/{}", t.namespace, it.name()));
    t.bed.moorline.command("doctor")?.run().await?.says(&[&names[0], &names[1]])?;
    t.moorline("cleanup --all --withdraw --yes")?.ok().await?.says(&["(leftover)", "only in the member"])?;
    t.sees(M1, &outlived, "3 gone").await?;
    t.member(M1)?.delete(&forgotten).await?;
    t.sees(M1, &forgotten, "3 gone").await?;
    t.moorline("status")?.ok().await?.says(&["Nothing"])
}

async fn the_commands_say_that_moorline_is_not_installed(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    t.ship(&web, &t.policy("place", &[&web])).await?;
    for words in ["status", "explain deploy/web", "fleet", "history"] {
        let output = t.moorline(words)?.ok().await?;
        output.says(&["Moorline is not installed"])?;
        ensure!(!output.stdout.contains("next step"), "`{words}` prints {}", output.stdout);
    }
    t.bed.moorline.command("doctor")?.exits(UNWELL).await?.says(&["Moorline is not installed"])
}
