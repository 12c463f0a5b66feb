//! `moorline release`: lets go of something that Moorline holds, with or without its servers.

use anyhow::Context;
use jiff::Timestamp;
use moorline_model::commands::release::Release;
use moorline_model::history::{self, What};
use moorline_model::{Decision, Task, decide};
use serde_json::json;

use crate::session::{Session, subject};
use crate::{Exit, output};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// A deleted policy or override, a workload, or `budget` for every withdrawal that is past withdraw-budget
    #[arg(value_name = "KIND/NAME|budget", required = true)]
    objects: Vec<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let is_budget = |reference: &String| ["budget", "withdraw-budget"].contains(&&*reference.trim().to_lowercase());
    let named: Vec<String> = flags.objects.iter().filter(|it| !is_budget(it)).cloned().collect();
    let mut world = session.snapshot_for(&named, |_| true).await?.world;
    let mut releases = Vec::new();
    for reference in &flags.objects {
        if is_budget(reference) {
            // The budget is one for the whole fleet, so only an explicit -n narrows it.
            let bindings = world
                .bindings()
                .map(|it| &it.meta.key)
                .filter(|key| !session.namespace_is_given || session.covers(key));
            let held = bindings.filter_map(|key| Release::of(&world, &Task::Binding(key.clone())));
            releases.extend(held.filter(|release| matches!(release, Release::Budget(_) | Release::Prune(_, true))));
        } else {
            let task = session.find(&world, reference).await?;
            let nothing = || {
                format!("Moorline holds nothing of {}; `moorline status` lists what it does", subject(&world, &task))
            };
            releases.push(Release::of(&world, &task).with_context(nothing)?);
        }
    }
    let consequences: Vec<String> = releases.iter().map(|release| release.consequence(&world)).collect();
    session
        .format
        .print(&json!({"consequences": consequences}), || consequences.iter().map(|it| output::line(it)).collect())?;
    if releases.is_empty() {
        output::remark("No withdrawal is waiting for the budget.");
        return Ok(Exit::Done);
    }
    output::confirm(flags.yes)?;
    let progress = output::progress("Released");
    let entry = |(release, what): (&Release, &String)| {
        history::by_hand(What::Released, &subject(&world, &release.task()), what, Timestamp::now())
    };
    let entries = releases.iter().zip(&consequences).map(entry).collect();
    for release in &releases {
        session.drive(&mut world, |world| release.next(world, Timestamp::now())).await?;
        if let Release::Budget(key) | Release::Prune(key, _) = release
            && !session.is_from_summary.get()
        {
            // The controller may be down, so the withdrawal is made from here.
            let task = Task::Binding(key.clone());
            session
                .drive(&mut world, |world| Decision { wake: None, ..decide(world, &task, Timestamp::now()) })
                .await?;
        }
        progress.inc(1);
    }
    drop(progress);
    session.record(entries).await;
    output::remark("Released.");
    Ok(Exit::Done)
}
