//! `moorline cleanup`: workloads that run without a policy. It records the user's choice on each binding and then runs
//! the controller's own decisions, so it needs no controller, and one can finish what it began.

use std::time::Duration;

use anyhow::{bail, ensure};
use jiff::Timestamp;
use moorline_karmada::server;
use moorline_model::commands::cleanup::clean_up;
use moorline_model::deletion::removal::is_being_removed;
use moorline_model::deletion::standing::is_orphan;
use moorline_model::objects::{Binding, Key, Share};
use moorline_model::settings::Action;
use moorline_model::text::count;
use moorline_model::{Decision, Task, World, decide, history};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::session::{Session, subject};
use crate::{Exit, output};

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("action").requires("pick"), group = clap::ArgGroup::new("pick"))]
pub struct Flags {
    /// The workloads to act on
    #[arg(value_name = "KIND/NAME", group = "pick")]
    workloads: Vec<String>,
    /// Act on every workload that is listed
    #[arg(long, group = "pick")]
    all: bool,
    /// Remove them from the members. Their templates stay
    #[arg(long, group = "action")]
    withdraw: bool,
    /// Leave them in the members, without Karmada's marks
    #[arg(long, group = "action")]
    detach: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// How long to wait for the members
    #[arg(long, default_value = "2m", value_parser = server::duration)]
    timeout: Duration,
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let mut world = session.world().await?;
    let mut picked: Vec<&Binding> = Vec::new();
    for reference in &flags.workloads {
        let task = session.find(&world, reference).await?;
        match world.binding(task.target().key()).filter(|it| matches!(task, Task::Binding(_)) && is_orphan(&world, it))
        {
            Some(binding) => picked.push(binding),
            None => {
                bail!("{} is not a workload that runs without a policy; see `moorline explain`", subject(&world, &task))
            }
        }
    }
    if flags.workloads.is_empty() {
        picked
            .extend(world.bindings().filter(|binding| session.covers(&binding.meta.key) && is_orphan(&world, binding)));
    }
    let action = if flags.withdraw {
        Action::Withdraw
    } else if flags.detach {
        Action::Detach
    } else {
        Action::Keep
    };
    show(session, &world, &picked, action)?;
    let allowed = picked.iter().filter(|it| clean_up(&world, it, action, Timestamp::now()).is_ok());
    let keys: Vec<Key> = allowed.map(|binding| binding.meta.key.clone()).collect();
    if action == Action::Keep && !picked.is_empty() {
        output::remark("Nothing was changed. Name some as KIND/NAME, or use --all, with --withdraw or --detach.");
    }
    let exit = if flags.workloads.is_empty() || keys.len() == picked.len() { Exit::Done } else { Exit::Failed };
    if action == Action::Keep || keys.is_empty() {
        return Ok(exit);
    }
    output::confirm(flags.yes)?;

    let progress = output::progress("Workloads marked");
    for key in &keys {
        let mark = |world: &World| {
            let binding = world.binding(key).filter(|binding| is_orphan(world, binding));
            binding
                .and_then(|it| clean_up(world, it, action, Timestamp::now()).ok())
                .map(Decision::from)
                .unwrap_or_default()
        };
        session.drive(&mut world, mark).await?;
        progress.inc(1);
    }
    drop(progress);
    session.record(keys.iter().filter_map(|key| history::picked(world.binding(key)?)).collect()).await;
    let finished = finish(session, world, &keys, Instant::now() + flags.timeout).await;
    session.record(Vec::new()).await;
    finished.map(|()| exit)
}

fn show(session: &Session, world: &World, picked: &[&Binding], action: Action) -> anyhow::Result<()> {
    let plan = |binding: &Binding| match clean_up(world, binding, action, Timestamp::now()) {
        Ok(_) => format!("{action:?}"),
        Err(why) => format!("Keep, because {why}"),
    };
    let attached = |it: &Binding| world.dependencies(it).map(|it| it.workload.to_string()).collect::<Vec<_>>();
    let item = |it: &&Binding| json!({"workload": it.workload, "clusters": Share::names(&it.clusters), "dependencies": attached(it), "action": plan(it)});
    let rows = picked
        .iter()
        .map(|it| [it.workload.to_string(), Share::names(&it.clusters).join(","), attached(it).join(", "), plan(it)]);
    session.format.print(&json!({"items": picked.iter().map(item).collect::<Vec<Value>>()}), || {
        let table = output::table(&["WORKLOAD", "CLUSTERS", "DEPENDENCIES", "ACTION"], rows);
        if picked.is_empty() { output::line("No workload here runs without a policy.") } else { table }
    })
}

async fn finish(session: &Session, mut world: World, keys: &[Key], deadline: Instant) -> anyhow::Result<()> {
    let progress = output::progress("Workloads left");
    let next = |world: &World, key: &Key| {
        if world.binding(key).is_some_and(|it| is_being_removed(world, it)) {
            Decision { wake: None, ..decide(world, &Task::Binding(key.clone()), Timestamp::now()) }
        } else {
            Decision::default()
        }
    };
    loop {
        let mut waits = Vec::new();
        for key in keys {
            session.drive(&mut world, |world| next(world, key)).await?;
            // A look into a member leads to one write at most, and the next round sees what is left.
            let looked = session.actor.look(next(&world, key)).await;
            if let Some(step) = &looked.step {
                match session.actor.apply(step).await {
                    Err(error) if !error.is_race() => return Err(error.into()),
                    _ => {}
                }
            }
            waits
                .extend(looked.reports.into_iter().find(|report| report.state.is_pending()).map(|it| (key, it.reason)));
        }
        let Some((key, reason)) = waits.first() else {
            output::remark("Done.");
            return Ok(());
        };
        let left = count(waits.len(), "workload");
        ensure!(Instant::now() < deadline, "{left} not done yet, and a running controller goes on; {key}: {reason}");
        progress.set_position(waits.len() as u64);
        tokio::time::sleep(Duration::from_millis(500)).await;
        world = session.snapshot().await?.world;
    }
}
