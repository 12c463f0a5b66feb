//! `moorline drain` and `undrain`. The taint is all that a drain stores, and the controller does the work, so the command
//! can be interrupted and run again.

use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use moorline_karmada::{Collection, server};
use moorline_model::World;
use moorline_model::drain::command::{AtRisk, Fate, Item, Ready, Risk, at_risk, items, supposing};
use moorline_model::objects::Taint;
use moorline_model::text::{count, quoted};
use moorline_model::{history, moves};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::Exit;
use crate::output::{self, Format};
use crate::session::{ATTEMPTS, Session};

#[derive(clap::Args)]
#[group(skip)]
pub struct Member {
    /// The member cluster
    cluster: String,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    member: Member,
    /// Only show what would leave and stay, and what an unjoin would delete
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// How long to wait. The drain goes on afterwards
    #[arg(long, default_value = "10m", value_parser = server::duration)]
    timeout: Duration,
}

/// A cluster's name is lower case. It may be given as kubectl prints it, with its kind in front.
pub fn cluster_name(given: &str) -> String {
    let given = given.trim().to_lowercase();
    let bare = given.split_once('/').filter(|(kind, _)| kind.starts_with("cluster"));
    bare.map_or(&*given, |(_, name)| name).into()
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let (cluster, world) = (cluster_name(&flags.member.cluster), session.world().await?);
    if world.cluster(&cluster).is_none() {
        bail!(output::no_such_cluster(&cluster, world.clusters().map(|it| it.name())));
    }
    let plan = items(&supposing(&world, &cluster), &cluster, Timestamp::now());
    if flags.dry_run {
        let lost = at_risk(&world, &cluster);
        let data = json!({"cluster": cluster, "items": plan, "unjoin": lost});
        session.format.print(&data, || table(&cluster, &plan) + &unjoin_table(&cluster, &lost))?;
        return Ok(Exit::Done);
    }
    // Other formats keep standard output for one document, the result.
    if session.format == Format::Table {
        output::write(&table(&cluster, &plan))?
    } else {
        eprint!("{}", table(&cluster, &plan))
    }
    for (item, ready) in plan.iter().filter_map(|item| Some((item, item.ready?))) {
        output::remark(&format!("warning: {}: {}", item.workload, falls(ready)));
    }
    output::confirm(flags.yes)?;
    set_taint(session, &cluster, true).await?;
    let left = wait(session, &cluster, Instant::now() + flags.timeout).await?;
    session.format.print(&json!({"cluster": cluster, "items": plan, "left": left}), || {
        if left.is_empty() {
            return output::line(&format!(
                "{cluster} is drained. `moorline undrain {cluster}` takes it back into use."
            ));
        }
        output::line(&format!("Left in {cluster}, where the drain goes on:")) + &table(&cluster, &left)
    })?;
    Ok(if left.is_empty() { Exit::Done } else { Exit::StillPending })
}

pub async fn undo(session: &Session, member: Member) -> anyhow::Result<Exit> {
    let cluster = cluster_name(&member.cluster);
    let changed = set_taint(session, &cluster, false).await?;
    let world = session.world().await?;
    let afresh = world.bindings().filter_map(|it| moves::command::item(&world, it, Timestamp::now()));
    let is_missed = |it: &moves::command::Item| it.to.contains(&cluster) && !it.from.contains(&cluster);
    let away: Vec<_> = afresh.filter(|it| is_missed(it) && (!it.is_automatic || it.reason.is_some())).collect();
    session.format.print(&json!({"cluster": cluster, "changed": changed, "away": away}), || {
        let what = if changed { "is in use again" } else { "was not drained" };
        let row = |it: &moves::command::Item| {
            [
                it.workload.to_string(),
                it.from.join(","),
                it.reason.clone().map(|why| format!("it cannot move: {why}")).unwrap_or_default(),
            ]
        };
        let rest = (!away.is_empty()).then(|| {
            output::line("These do not return by themselves. `moorline rebalance --all -A` brings them back.")
                + &output::table(&["OBJECT", "IN", "NOTE"], away.iter().map(row))
        });
        output::line(&format!("{cluster} {what}.")) + &rest.unwrap_or_default()
    })?;
    Ok(Exit::Done)
}

/// Says whether that changed anything. Other taints stay as they are, with the fields that Moorline does not read.
async fn set_taint(session: &Session, cluster: &str, present: bool) -> anyhow::Result<bool> {
    let (path, mut races) = (Collection::clusters().item(cluster), 0);
    let written = loop {
        let object: Option<Value> = session.client().get(&path).await?;
        let object = object.filter(|_| !cluster.is_empty());
        let object = object.with_context(|| format!("no cluster is called {}", quoted(cluster)))?;
        let taints = object["spec"]["taints"].as_array().cloned().unwrap_or_default();
        let (ours, mut taints): (Vec<_>, Vec<_>) =
            taints.into_iter().partition(|it| Taint::deserialize(it).is_ok_and(|it| it.is_drain()));
        if ours.is_empty() != present {
            return Ok(false);
        }
        let Taint { key, effect, .. } = Taint::drain();
        taints.extend(present.then(|| json!({"key": key, "effect": effect})));
        let version = &object["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}});
        match session.client().patch(&path, &patch).await {
            Err(error) if error.is_race() && races < ATTEMPTS => races += 1,
            result => break result?,
        }
    };
    session.record(vec![history::retainted(&serde_json::from_str(&written)?, Timestamp::now())]).await;
    Ok(true)
}

/// Returns what is in the cluster once nothing more is leaving it, or at the deadline.
async fn wait(session: &Session, cluster: &str, deadline: Instant) -> anyhow::Result<Vec<Item>> {
    let (mut told, mut was_at_rest) = (None, false);
    loop {
        let started = Instant::now();
        let world: World = session.snapshot().await?.world;
        if !world.is_draining(cluster) {
            bail!("{cluster} has been undrained or unjoined meanwhile");
        }
        let left = items(&world, cluster, Timestamp::now());
        let leaving = left.iter().filter(|it| matches!(it.fate, Fate::Leave { .. })).count();
        // The lists are not of one moment, so a single reading can make a move look like a reason to stay.
        if left.is_empty() || (leaving == 0 && was_at_rest) || Instant::now() >= deadline {
            return Ok(left);
        } else if leaving > 0 && told.replace(leaving) != Some(leaving) {
            output::remark(&format!("{} still to leave {cluster}", count(leaving, "object")));
        }
        was_at_rest = leaving == 0;
        // A large fleet is read less often.
        let pause = (started.elapsed() * 3).max(Duration::from_millis(500));
        tokio::time::sleep_until(deadline.min(Instant::now() + pause)).await;
    }
}

fn falls(Ready { before, after }: Ready) -> String {
    format!("no cluster replaces this copy, so ready replicas fall from {before} to {after}")
}

fn table(cluster: &str, items: &[Item]) -> String {
    let row = |item: &Item| match &item.fate {
        Fate::Leave { to } => {
            [item.workload.to_string(), "leaves".into(), to.join(","), item.ready.map(falls).unwrap_or_default()]
        }
        Fate::Stay { reason, to } if to.is_empty() => {
            [item.workload.to_string(), "stays".into(), "-".into(), reason.clone()]
        }
        Fate::Stay { reason, to } => [
            item.workload.to_string(),
            "stays".into(),
            to.join(","),
            format!("{reason}; a copy goes along with the rest"),
        ],
    };
    if items.is_empty() {
        return output::line(&format!("Karmada has no workload in {cluster}."));
    }
    output::table(&["OBJECT", "ACTION", "TO", "REASON"], items.iter().map(row))
}

fn unjoin_table(cluster: &str, lost: &[AtRisk]) -> String {
    let row = |it: &AtRisk| {
        let stake = match it.stake {
            Risk::LastCopy => "last copy",
            Risk::Detached => "detached",
            Risk::Data => "data",
        };
        [it.workload.to_string(), stake.into(), it.reason.into()]
    };
    if lost.is_empty() {
        return format!(
            "\n{}",
            output::line(&format!("An unjoin of {cluster} would take no last copy and no known data from the fleet."))
        );
    }
    let heading = output::line(&format!("An unjoin of {cluster} now, with no drain, would take these from the fleet:"));
    format!("\n{heading}{}", output::table(&["OBJECT", "WHAT", "REASON"], lost.iter().map(row)))
}
