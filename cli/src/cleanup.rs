//! `moorline cleanup`: workloads that run without a policy, and leftovers. It records the user's choice on each binding and then runs
//! the controller's own decisions, so it needs no controller, and one can finish what it began.

use std::time::Duration;

use anyhow::{bail, ensure};
use jiff::Timestamp;
use moorline_karmada::server;
use moorline_model::answer::Change;
use moorline_model::commands::cleanup::clean_up;
use moorline_model::deletion::removal::{AFTER_PRESERVING, is_being_removed};
use moorline_model::deletion::standing::is_orphan;
use moorline_model::history::What;
use moorline_model::leftovers::{self, Leftover};
use moorline_model::objects::{Binding, Key, Share, Target, Workload};
use moorline_model::settings::Action;
use moorline_model::text::count;
use moorline_model::{Decision, Task, World, decide, history};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use crate::reference::Reference;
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
    // Only the Works themselves will do for removing one.
    let snapshot = session.snapshot_for(&flags.workloads, |it| it.leftovers.is_empty()).await?;
    let (mut world, mut strays) = (snapshot.world, snapshot.leftovers);
    let (unmanaged, gap) = crate::leftovers::in_members(session, &world).await;
    gap.iter().for_each(|gap| output::remark(&format!("warning: {gap}")));
    strays.extend(unmanaged);
    strays.retain(|it| session.covers(&it.workload.key));
    let (mut picked, mut named): (Vec<&Binding>, Vec<Leftover>) = (Vec::new(), Vec::new());
    for reference in &flags.workloads {
        let (parsed, before) = (Reference::parse(reference)?, named.len());
        for it in strays.iter().filter(|it| *it.workload.key.name == parsed.name) {
            let resource = session.actor.discovery.resource(&it.workload.kind).await?.unwrap_or_default();
            named.extend(parsed.names(&it.workload.kind, &resource).then(|| it.clone()));
        }
        if named.len() > before {
            continue;
        }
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
    let mut strays = if flags.workloads.is_empty() { strays } else { named };
    show(session, &world, &picked, &strays, action)?;
    let listed = picked.len() + strays.len();
    strays.retain(|it| leftovers::command::clean_up(&world, it, action).is_ok());
    let allowed = picked.iter().filter(|it| clean_up(&world, it, action, Timestamp::now()).is_ok());
    let keys: Vec<Key> = allowed.map(|binding| binding.meta.key.clone()).collect();
    if action == Action::Keep && listed > 0 {
        output::remark("Nothing was changed. Name some as KIND/NAME, or use --all, with --withdraw or --detach.");
    }
    let exit =
        if flags.workloads.is_empty() || keys.len() + strays.len() == listed { Exit::Done } else { Exit::Failed };
    if action == Action::Keep || (keys.is_empty() && strays.is_empty()) {
        return Ok(exit);
    }
    output::confirm(flags.yes)?;

    let mut entries = Vec::new();
    for it in &strays {
        let next = |world: &World| leftovers::command::clean_up(world, it, action).ok().flatten();
        if action == Action::Detach {
            session.drive(&mut world, |world| next(world).filter(|it| it.change != Change::Delete).into()).await?;
            tokio::time::sleep(AFTER_PRESERVING.unsigned_abs()).await;
        }
        session.drive(&mut world, |world| next(world).into()).await?;
        let reason = format!("its Work for {}, a leftover, for {action:?} in `moorline cleanup`", it.cluster);
        entries.push(history::by_hand(What::Picked, &Target::Template(it.workload.clone()), &reason, Timestamp::now()));
    }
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
    entries.extend(keys.iter().filter_map(|key| history::picked(world.binding(key)?)));
    session.record(entries).await;
    let finished = finish(session, world, &keys, Instant::now() + flags.timeout).await;
    session.record(Vec::new()).await;
    finished.map(|()| exit)
}

#[derive(Serialize)]
struct Item<'a> {
    workload: &'a Workload,
    clusters: Vec<String>,
    dependencies: Vec<String>,
    action: String,
    leftover: bool,
}

fn show(
    session: &Session,
    world: &World,
    picked: &[&Binding],
    strays: &[Leftover],
    action: Action,
) -> anyhow::Result<()> {
    let plan = |obstacle: Option<&str>| obstacle.map_or(format!("{action:?}"), |why| format!("Keep, because {why}"));
    let orphans = picked.iter().map(|it| Item {
        workload: &it.workload,
        clusters: Share::names(&it.clusters),
        dependencies: world.dependencies(it).map(|it| it.workload.to_string()).collect(),
        action: plan(clean_up(world, it, action, Timestamp::now()).err()),
        leftover: false,
    });
    let strays = strays.iter().map(|it| Item {
        workload: &it.workload,
        clusters: vec![it.cluster.clone()],
        dependencies: Vec::new(),
        action: plan(leftovers::command::clean_up(world, it, action).err()),
        leftover: true,
    });
    let items: Vec<Item> = orphans.chain(strays).collect();
    let row = |it: &Item| {
        let name = format!("{}{}", it.workload, if it.leftover { " (leftover)" } else { "" });
        [name, it.clusters.join(","), it.dependencies.join(", "), it.action.clone()]
    };
    session.format.print(&json!({"items": items}), || {
        let table = output::table(&["WORKLOAD", "CLUSTERS", "DEPENDENCIES", "ACTION"], items.iter().map(row));
        if items.is_empty() { output::line("No workload here runs without a policy.") } else { table }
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
            if session.is_from_summary.get() {
                let Decision { step, reports, .. } = next(&world, key);
                let wait = reports.into_iter().find(|it| it.state.is_pending()).map(|it| it.reason);
                waits.extend(wait.or(step.map(|_| "the controller has yet to act".into())).map(|it| (key, it)));
                continue;
            }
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
