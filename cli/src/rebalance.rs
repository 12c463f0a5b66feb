//! `moorline rebalance`. It records the request on each binding and the controller makes the moves, so the command can be
//! interrupted.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use moorline_karmada::server;
use moorline_model::history::{self, What};
use moorline_model::moves::command::{Item, Outcome, along, ask, item, outcome};
use moorline_model::objects::{Binding, Share, Target};
use moorline_model::text::list;
use moorline_model::{Task, World};
use serde_json::json;
use tokio::time::Instant;

use crate::Exit;
use crate::output::{self, Format};
use crate::session::{Session, subject};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Workloads, or policies for all of theirs. What has to move with one goes along
    #[arg(value_name = "KIND/NAME", required_unless_present = "all", conflicts_with = "all")]
    objects: Vec<String>,
    /// Every workload of the namespace, or with -A of the fleet
    #[arg(long)]
    all: bool,
    /// Only show what would move
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// How long to wait. The moves go on afterwards
    #[arg(long, default_value = "10m", value_parser = server::duration)]
    timeout: Duration,
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let mut world = session.snapshot_for(&flags.objects, |_| true).await?.world;
    let (plan, left) = (chosen(session, &world, &flags).await?, |it: &&Item| it.reason.is_some());
    let moving: Vec<&Item> = plan.iter().filter(|it| !left(it)).collect();
    if flags.dry_run || moving.is_empty() {
        session
            .format
            .print(&json!({"items": plan, "left": plan.iter().filter(left).collect::<Vec<_>>()}), || table(&plan))?;
        return Ok(if flags.dry_run || plan.is_empty() { Exit::Done } else { Exit::StillPending });
    }
    // Other formats keep standard output for one document, the result.
    if session.format == Format::Table {
        output::write(&table(&plan))?
    } else {
        eprint!("{}", table(&plan))
    }
    ensure!(
        session.presence.problem().is_none(),
        "only a running controller can move a workload, so nothing was changed"
    );
    output::confirm(flags.yes)?;
    for it in &moving {
        session
            .drive(&mut world, |world| world.binding_of(&it.workload).and_then(|it| ask(it, Timestamp::now())).into())
            .await?;
    }
    let entry = |it: &&Item| {
        let reason = format!("from {} to {}", list(&it.from), list(&it.to));
        history::by_hand(What::Rebalanced, &Target::Template(it.workload.clone()), &reason, Timestamp::now())
    };
    session.record(moving.iter().map(entry).collect()).await;

    let mut left: Vec<Item> = plan.iter().filter(left).cloned().collect();
    left.extend(wait(session, &moving, Instant::now() + flags.timeout).await?);
    session.format.print(&json!({"items": plan, "left": left}), || {
        if left.is_empty() { output::line("Done.") } else { output::line("Not moved:") + &table(&left) }
    })?;
    Ok(if left.is_empty() { Exit::Done } else { Exit::StillPending })
}

async fn chosen(session: &Session, world: &World, flags: &Flags) -> anyhow::Result<Vec<Item>> {
    let mut bindings: Vec<&Binding> = world.bindings().filter(|it| flags.all && session.covers(&it.meta.key)).collect();
    for reference in &flags.objects {
        match session.find(world, reference).await? {
            Task::Policy(key) => bindings.extend(
                world.bindings_naming(&key).filter(|it| !session.namespace_is_given || session.covers(&it.meta.key)),
            ),
            task => {
                let binding = world
                    .binding(task.target().key())
                    .filter(|it| matches!(task, Task::Binding(_)) && it.claim.is_some());
                bindings.push(
                    binding
                        .with_context(|| format!("{} is no workload that a policy places", subject(world, &task)))?,
                );
            }
        }
    }
    let (now, mut seen) = (Timestamp::now(), BTreeSet::new());
    let all = bindings.into_iter().flat_map(|it| along(world, it, now).into_iter().chain([it]));
    let mut items: Vec<Item> =
        all.filter(|it| seen.insert(&it.meta.key)).filter_map(|it| item(world, it, now)).collect();
    items.sort_by(|a, b| a.workload.cmp(&b.workload));
    Ok(items)
}

/// Returns what has not moved once nothing is under way, or at the deadline.
async fn wait(session: &Session, moving: &[&Item], deadline: Instant) -> anyhow::Result<Vec<Item>> {
    let progress = output::progress("Still to move");
    loop {
        let (started, world, mut left, mut under_way) =
            (Instant::now(), session.snapshot().await?.world, Vec::new(), 0);
        for (it, binding) in moving.iter().filter_map(|it| Some((it, world.binding_of(&it.workload)?))) {
            let reason = match outcome(&world, binding, Timestamp::now()) {
                Outcome::Done => continue,
                Outcome::Failed => "the move was rolled back or declined, and the Events of its binding say why",
                Outcome::UnderWay => {
                    under_way += 1;
                    "it is still under way, and `moorline status` says what it waits for"
                }
            };
            left.push(Item { from: Share::names(&binding.clusters), reason: Some(reason.into()), ..(*it).clone() });
        }
        if under_way == 0 || Instant::now() >= deadline {
            return Ok(left);
        }
        progress.set_position(under_way);
        // A large fleet is read less often.
        tokio::time::sleep_until(
            deadline.min(Instant::now() + (started.elapsed() * 3).max(Duration::from_millis(500))),
        )
        .await;
    }
}

pub fn table(items: &[Item]) -> String {
    let row = |it: &Item| {
        let action = if it.reason.is_some() { "stays" } else { "moves" };
        [
            it.workload.to_string(),
            action.into(),
            it.from.join(","),
            it.to.join(","),
            it.reason.clone().unwrap_or_default(),
        ]
    };
    if items.is_empty() {
        return output::line("Everything is where its policy would put it.");
    }
    output::table(&["OBJECT", "ACTION", "FROM", "TO", "REASON"], items.iter().map(row))
}
