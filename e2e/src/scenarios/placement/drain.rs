//! The drain taint, and the commands that set it and take it away.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{PAST_STABLE, START_UP, running};
use crate::bed::cluster;
use crate::bed::fleet::DRAIN;
use crate::bed::object::Object;
use crate::harness::fixtures::{BACKUP, M1, M2, PRIMARY};
use crate::harness::{Case, Need, Scenario, Step};
use crate::scenarios;

const DRAINED: Step = Step::Drain(PRIMARY);
const UNDRAINED: Step = Step::Undrain(PRIMARY);
pub const SCRIPT: [Step; 4] = [DRAINED, Step::KillMoorline, Step::StartMoorline, UNDRAINED];
const SOMETHING_IS_LEFT: i32 = 4;

pub fn across_a_drain() -> Vec<Scenario> {
    let mut all = scenarios![placement:
        a_drain_moves_divided_replicas_and_rebalance_brings_them_back,
        a_drain_moves_an_application_and_failback_brings_it_back,
        a_drain_leaves_a_backup_for_its_primary_against_failback_off,
        a_drain_takes_one_of_two_whole_copies,
        what_has_nowhere_to_go_stays_through_a_drain_with_its_service,
        a_drain_outlasts_both_servers,
        a_stalled_drain_is_rolled_back_by_an_undrain,
    ];
    all.extend(Need::Real("spread constraints").of(scenarios![placement: a_drain_respects_a_spread_constraint]));
    all
}

pub fn alone() -> Vec<Scenario> {
    scenarios![placement: the_drain_command_shows_asks_waits_and_names_what_is_left]
}

async fn a_drain_moves_divided_replicas_and_rebalance_brings_them_back(t: Case) -> Result<()> {
    let (web, thirds) = (t.deployment("web", 6), [(M1, 2), (M2, 2), (PRIMARY, 2)]);
    let policy = t.policy("place", &[&web]).on(&[M1, M2, PRIMARY]).divided().set("rebalance", "Auto");
    let since = running(&t, &web, &[&policy], &thirds).await?;
    t.step(DRAINED).await?;
    let since = t.moves(&web, since, &[(M1, 3), (M2, 3)]).await?;
    t.step(UNDRAINED).await?;
    t.moves(&web, since, &thirds).await.map(drop)
}

async fn a_drain_moves_an_application_and_failback_brings_it_back(t: Case) -> Result<()> {
    let (config, service) = (t.config_map("config"), t.service("web"));
    let web = t.deployment("web", 3).mounting(&[&config]);
    let policy =
        t.policy("place", &[&web, &service]).tiers(PRIMARY, BACKUP).with_dependencies().set("keep-last-copy", "true");
    let since = running(&t, &web, &[&config, &service, &policy.set("stable-for", "1h")], &[(PRIMARY, 3)]).await?;
    t.sees(PRIMARY, &service, "there").await?;
    t.step(DRAINED).await?;
    let later = t.moves(&web, since, &[(BACKUP, 3)]).await?;
    t.accompanied(&web, &service, [PRIMARY, BACKUP]).await?;
    t.dependency_stayed(PRIMARY, &web, &config, since).await?;
    t.apply(&[&policy.set("failback", "Auto")]).await?;
    t.step(UNDRAINED).await?;
    t.sees(PRIMARY, &service, "there gone there").await?;
    t.moves(&web, later, &[(PRIMARY, 3)]).await?;
    t.sees(BACKUP, &service, "there gone").await
}

async fn a_drain_leaves_a_backup_for_its_primary_against_failback_off(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = t.policy("place", &[&web]).labelled_or(PRIMARY).set("failback", "Off");
    let since = running(&t, &web, &[&policy], &[(PRIMARY, 3)]).await?;
    t.label_clusters(&[M1], true).await?;
    t.step(DRAINED).await?;
    t.moves(&web, since, &[(M1, 3)]).await.map(drop)
}

async fn a_drain_takes_one_of_two_whole_copies(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    running(&t, &web, &[&t.policy("place", &[&web]).on(&[M1, PRIMARY])], &[(M1, 3), (PRIMARY, 3)]).await?;
    t.sees(M1, &web, "3").await?;
    t.step(DRAINED).await?;
    t.sees(PRIMARY, &web, "3 gone").await?;
    t.step(UNDRAINED).await?;
    t.sees(PRIMARY, &web, "3 gone 3").await
}

async fn what_has_nowhere_to_go_stays_through_a_drain_with_its_service(t: Case) -> Result<()> {
    let [sole, tolerant] = ["sole", "tolerant"].map(|name| t.deployment(name, 3));
    let (db, service) = (t.deployment("db", 3).mounting(&[&t.volume_claim("data")]), t.service("db"));
    let anything = json!({"clusterTolerations": [{"key": DRAIN, "operator": "Exists"}]});
    let policies = [
        t.policy("sole", &[&sole]).on(&[PRIMARY]),
        t.policy("tolerant", &[&tolerant]).tiers(PRIMARY, M1).placement(anything),
        t.policy("db", &[&db, &service]).tiers(PRIMARY, M1),
    ];
    t.apply(&[&sole, &tolerant, &db, &service]).await?;
    t.apply(&policies.each_ref()).await?;
    let cases = [
        (&sole, "3", "no other cluster fits"),
        (&tolerant, "3", "tolerates"),
        (&db, "3", "volumes"),
        (&service, "there", "db"),
    ];
    for (object, trail, _) in cases {
        t.sees(PRIMARY, object, trail).await?;
    }
    t.step(DRAINED).await?;
    for (object, _, why) in cases {
        t.status_says(object, &["NotMoving", why]).await?;
    }
    t.edits_flow(PRIMARY, &sole).await?;
    t.linger(PAST_STABLE).await
}

async fn a_drain_respects_a_spread_constraint(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let spread = json!({"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 2, "maxGroups": 2}]});
    let policy = t.policy("place", &[&web]).on(&[M1, PRIMARY]).placement(spread);
    running(&t, &web, &[&policy], &[(M1, 3), (PRIMARY, 3)]).await?;
    t.sees(M1, &web, "3").await?;
    t.step(DRAINED).await?;
    t.status_says(&web, &["NotMoving", "spreadConstraints"]).await?;
    t.was_never_held(&web)
}

/// Drains [`PRIMARY`] of a Deployment whose new replicas, in [`M1`], do not get ready.
async fn stalled(t: &Case) -> Result<(Object, u64)> {
    let web = t.deployment("web", 3);
    let since = running(t, &web, &[&t.policy("place", &[&web]).tiers(PRIMARY, M1).divided()], &[(PRIMARY, 3)]).await?;
    t.pods_take(Duration::MAX);
    t.step(DRAINED).await?;
    t.sees(M1, &web, "3").await?;
    Ok((web, since))
}

async fn a_drain_outlasts_both_servers(t: Case) -> Result<()> {
    let (web, since) = stalled(&t).await?;
    t.step(Step::KillMoorline).await?;
    t.pods_take(Duration::ZERO);
    t.step(Step::StartMoorline).await?;
    t.moves(&web, since, &[(M1, 3)]).await.map(drop)
}

async fn a_stalled_drain_is_rolled_back_by_an_undrain(t: Case) -> Result<()> {
    let (web, _) = stalled(&t).await?;
    t.step(UNDRAINED).await?;
    t.sees(M1, &web, "3 gone").await?;
    t.unheld(&web).await?;
    t.sees(PRIMARY, &web, "3").await
}

async fn the_drain_command_shows_asks_waits_and_names_what_is_left(t: Case) -> Result<()> {
    let [web, sole, freed] = ["web", "sole", "freed"].map(|name| t.deployment(name, 3));
    let data = t.volume_claim("data");
    let (pinned, detaching) =
        (t.policy("sole", &[&sole, &data]).on(&[BACKUP]), t.policy("freed", &[&freed]).on(&[BACKUP]));
    t.apply(&[&sole, &data, &freed, &pinned, &detaching.set("on-delete", "Detach")]).await?;
    let since = running(&t, &web, &[&t.policy("place", &[&web]).tiers(BACKUP, M1)], &[(BACKUP, 3)]).await?;
    t.sees(BACKUP, &freed, "3").await?;
    t.delete(&[&detaching]).await?;
    t.detached(BACKUP, &freed).await?;
    let is_tainted = async || anyhow::Ok(!t.api.get(&cluster(BACKUP)).await?.items("/spec/taints").is_empty());

    let preview = t.moorline("drain Cluster/BACKUP --dry-run -o json")?.ok().await?.json()?;
    for (list, name, field, value) in [
        ("/items", "web", "to", json!([M1])),
        ("/items", "sole", "action", json!("stay")),
        ("/unjoin", "sole", "stake", json!("last-copy")),
        ("/unjoin", "data", "stake", json!("data")),
        ("/unjoin", "freed", "stake", json!("detached")),
    ] {
        let item = preview.items(list).iter().find(|it| it["workload"]["name"] == name);
        ensure!(item.context("it is not listed")?[field] == value, "{name} is wrong in {list} of {}", preview.0);
    }
    t.moorline("drain nosuch --yes")?.exits(1).await?.says(&["no cluster is called", M1])?;
    t.moorline("drain backup")?.input("n\n").exits(1).await?.says(&["leaves", "stays", "not confirmed"])?;
    ensure!(!is_tainted().await?, "a preview or a refusal set the taint");

    t.pods_take(Duration::MAX);
    t.moorline("drain backup --yes --timeout 2s")?
        .exits(SOMETHING_IS_LEFT)
        .await?
        .says(&["still to leave", "Left in"])?;
    t.pods_take(START_UP);
    let left = t.moorline("drain backup --yes -o json")?.exits(SOMETHING_IS_LEFT).await?.json()?;
    let names: Vec<_> = left.items("/left").iter().map(|it| &it["workload"]["name"]).collect();
    ensure!(names == ["data", "sole"], "it says that {names:?} are left");
    t.is_running(&web, &[(M1, 3)])?;
    t.never_dipped(&web, since, 3).await?;
    t.delete(&[&sole, &data]).await?;
    t.gone(&[&sole.binding(), &data.binding()]).await?;
    t.moorline("drain backup --yes")?.ok().await?.says(&["is drained"])?;
    t.moorline("undrain backup")?.ok().await?.says(&["in use again"])?;
    t.moorline("undrain backup")?.ok().await?.says(&["was not drained"])?;
    ensure!(!is_tainted().await?, "the taint is still there");
    Ok(())
}
