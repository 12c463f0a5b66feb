//! `moorline uninstall`. Each stage reads the state anew, so it can be interrupted and run again.

mod job;
mod remains;

use std::time::Duration;

use anyhow::bail;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use moorline_karmada::client::found;
use moorline_karmada::lease::Lease;
use moorline_karmada::{Collection, crds, history, installation, summary};
use moorline_model::World;
use moorline_model::answer::Step;
use moorline_model::commands::uninstall::{
    before_suspending, hold_last_copies, is_exposed, listing, prepare, steps, suspend,
};
use moorline_model::holding::works::unpaused;
use moorline_model::names::{FINDINGS, MOORLINE, TLS_SECRET};
use moorline_model::objects::Workload;
use serde_json::json;
use tokio::time::Instant;

use crate::session::Session;
use crate::{Exit, output};

const WRITES_AT_ONCE: usize = 16;
const PASSES: usize = 30;
/// A pause is safe on its binding even if Karmada is down and never shows it, so the wait is short.
const FOR_PAUSES: Duration = Duration::from_secs(20);
/// Time for the servers to see the mark, and for the API server to drop the hooks.
const TO_NOTICE: Duration = Duration::from_secs(1);
/// Time for Karmada to answer the write of a policy.
const FOR_THE_DETECTOR: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Only list what is under way, and what would stay behind
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let (client, home) = (session.client(), &session.home);
    if job::is_stale().await? {
        bail!("this Job is left over from an earlier release, so it uninstalls nothing; delete it");
    }
    let under_way = listing(&session.world().await?);
    if flags.dry_run {
        return print(session, &under_way, "Nothing was changed.").await;
    }
    under_way.iter().for_each(|(workload, note)| output::remark(&format!("{workload} {note}")));
    output::remark(
        "This stops Moorline's servers from acting, and removes its webhooks, finalizers, records and history in every \
         namespace. It changes nothing in any member.",
    );
    output::confirm(flags.yes)?;
    write_all(session, hold_last_copies).await?;
    Lease::end_installation(client, home, installation::own()?.as_deref()).await?;
    tokio::time::sleep(TO_NOTICE).await;
    let left = make_safe(session).await?;

    for hooks in Collection::webhook_configurations() {
        found(client.delete(&hooks.item(MOORLINE), None).await)?;
    }
    tokio::time::sleep(TO_NOTICE).await;
    write_all(session, steps).await?;
    // The hooks again, in case a server was in the middle of mending them.
    let hooks = Collection::webhook_configurations().map(|hooks| hooks.item(MOORLINE));
    let stored = [Collection::secrets(home).item(TLS_SECRET), crds::findings_map(home).item(FINDINGS)];
    for path in hooks.into_iter().chain(stored) {
        found(client.delete(&path, None).await)?;
    }
    for path in history::paths(home) {
        match found(client.delete(&path, None).await) {
            // A role from before there was a history has no right to it, and could not write one either.
            Err(error) if error.code() == Some(403) => output::remark(&format!("warning: {error}")),
            result => _ = result?,
        }
    }

    let published = summary::keys(client).await?;
    let mut deletions =
        stream::iter(&published).map(|key| summary::delete(client, key)).buffer_unordered(WRITES_AT_ONCE);
    while let Some(deleted) = deletions.next().await {
        deleted?;
    }

    print(session, &left, "Moorline is uninstalled. Its servers stand by until they are removed.").await
}

async fn print(session: &Session, left: &[(Workload, String)], end: &str) -> anyhow::Result<Exit> {
    let items: Vec<_> = left.iter().map(|(workload, note)| json!({"workload": workload, "note": note})).collect();
    let remains = remains::find(session).await;
    session.format.print(&json!({"items": items, "remains": remains}), || {
        let notes = left.iter().map(|(workload, note)| format!("{workload} {note}"));
        notes
            .chain(remains.iter().map(ToString::to_string))
            .chain([end.to_owned()])
            .map(|it| output::line(&it))
            .collect()
    })?;
    Ok(Exit::Done)
}

/// Does what needs the hooks, and returns what stays behind.
async fn make_safe(session: &Session) -> anyhow::Result<Vec<(Workload, String)>> {
    let mut world = session.snapshot().await?.world;
    let keys: Vec<_> = world.bindings().map(|binding| binding.meta.key.clone()).collect();
    for key in keys {
        let next =
            |world: &World| world.binding(&key).map(|it| prepare(world, it, Timestamp::now())).unwrap_or_default();
        session.drive(&mut world, next).await?;
    }
    let deadline = Instant::now() + FOR_PAUSES;
    while world.bindings().any(|it| is_exposed(&world, it, Timestamp::now()) && !unpaused(&world, it).is_empty())
        && Instant::now() < deadline
    {
        tokio::time::sleep(Duration::from_millis(500)).await;
        world = session.snapshot().await?.world;
    }
    if !before_suspending(&world).is_empty() {
        write_all(session, before_suspending).await?;
        tokio::time::sleep(FOR_THE_DETECTOR).await;
    }
    if world.bindings().any(|it| suspend(&world, it).is_some()) {
        write_all(session, |world| world.bindings().filter_map(|it| suspend(world, it)).collect()).await?;
        tokio::time::sleep(TO_NOTICE).await;
    }
    Ok(listing(&world))
}

/// Writes until a fresh reading calls for no more.
async fn write_all(session: &Session, steps: impl Fn(&World) -> Vec<Step>) -> anyhow::Result<()> {
    let progress = output::progress("Objects written");
    for _ in 0..PASSES {
        let steps = steps(&session.snapshot().await?.world);
        if steps.is_empty() {
            return Ok(());
        }
        let mut writes = stream::iter(&steps).map(|step| session.actor.apply(step)).buffer_unordered(WRITES_AT_ONCE);
        while let Some(written) = writes.next().await {
            match written {
                Err(error) if !error.is_race() => return Err(error.into()),
                _ => progress.inc(1),
            }
        }
    }
    bail!(
        "objects keep changing, or something puts Moorline's marks back; check --moorline-namespace, and run this again"
    )
}
