//! `moorline fleet`: the clusters, and what runs in each.

mod grid;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal};
use std::time::Duration;

use moorline_karmada::Collection;
use moorline_karmada::client::allowed;
use moorline_karmada::summary::{self, Part};
use moorline_karmada::watch::Pages;
use moorline_model::World;
use moorline_model::commands::status::Presence;
use moorline_model::objects::{Cluster, Key, Kind, MetaOnly};
use moorline_model::summary::Line;
use moorline_model::text::count;
use moorline_model::world::Fact;
use moorline_plan::views::fleet::{Member, Row};
use serde::Serialize;
use tokio::time::Instant;

use crate::Exit;
use crate::output::{self, Format};
use crate::session::{Session, warn};

/// Past this many bindings, the Works take too long to read, and the controller's summaries are used in their place.
const MOST_READ_DIRECTLY: usize = 3000;
const BETWEEN_READINGS: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Only the templates that match this label selector
    #[arg(long, short = 'l')]
    selector: Option<String>,
    /// Show it again whenever it changes, until interrupted
    #[arg(long, short)]
    watch: bool,
}

#[derive(PartialEq, Serialize)]
pub struct View {
    pub clusters: Vec<Member>,
    pub workloads: Vec<Row>,
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let is_terminal = io::stdout().is_terminal() && session.format == Format::Table;
    let has_colour = is_terminal && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    let mut shown = None;
    loop {
        let started = Instant::now();
        let view = view(session, flags.selector.as_deref(), session.all_namespaces).await?;
        if shown.as_ref() != Some(&view) {
            let before = match session.format {
                _ if flags.watch && is_terminal => "\x1b[H\x1b[2J",
                Format::Yaml if shown.is_some() => "---\n",
                Format::Table if shown.is_some() => "\n",
                _ => "",
            };
            output::write(before)?;
            session.format.print(&view, || grid::draw(&view, has_colour))?;
        }
        if !flags.watch {
            return Ok(Exit::Done);
        }
        shown = Some(view);
        tokio::time::sleep(started.elapsed().max(BETWEEN_READINGS)).await;
    }
}

/// With `everywhere`, it takes in every namespace that the user may read, unless one was named.
pub async fn view(session: &Session, selector: Option<&str>, everywhere: bool) -> anyhow::Result<View> {
    let everywhere = everywhere && !session.namespace_is_given;
    let covers = |key: &Key| everywhere || session.covers(key);
    let size = if session.namespace_is_given { 0 } else { size(session).await? };
    let (world, mut workloads) = if size > MOST_READ_DIRECTLY && session.presence_now().await? == Presence::Leading {
        let (mut world, mut rows) = (World::default(), Vec::new());
        let clusters: Vec<Cluster> = Pages::new(session.client(), Collection::clusters()).collect().await?;
        clusters.into_iter().for_each(|it| world.suppose(Fact::Cluster(it)));
        let mut published = 0;
        let add = |line: Line| {
            published += usize::from(!line.version.is_empty() && !line.workload.key.cluster_wide());
            rows.extend(Row::of(&world, &line).filter(|it| covers(&it.workload.key)));
        };
        let settings = summary::read(session.client(), &session.home, "", Part::All, add).await?;
        settings.into_iter().for_each(|it| world.suppose(it.config()));
        if published < size {
            let missing = count(size - published, "binding");
            output::remark(&format!("warning: the controller's summaries lack {missing}, which only -n can show"));
        }
        (world, rows)
    } else {
        let snapshot = session.snapshot().await?;
        warn(&snapshot);
        let world = snapshot.world;
        let keys = world.bindings().map(|it| &it.meta.key).chain(world.outlived()).filter(|key| covers(key));
        let rows = keys.filter_map(|key| Row::of(&world, &Line::of(&world, key)?)).collect();
        (world, rows)
    };
    if let Some(selector) = selector {
        let namespace = if world.is_partial { &*session.namespace } else { "" };
        let mut matching = BTreeMap::<Kind, BTreeSet<Key>>::new();
        for kind in workloads.iter().map(|it| it.workload.kind.clone()).collect::<BTreeSet<_>>() {
            let templates = session.actor.discovery.templates(&kind).await?.within(namespace).matching(selector);
            let found = allowed(Pages::new(session.client(), templates).growing().collect::<MetaOnly>().await)?;
            if found.is_none() {
                output::remark(&format!("warning: you may not list the kind {}, so it is left out", kind.name));
            }
            matching.insert(kind, found.into_iter().flatten().map(|it| it.metadata.key()).collect());
        }
        workloads.retain(|it| matching.get(&it.workload.kind).is_some_and(|all| all.contains(&it.workload.key)));
    }
    workloads.sort_by(|a, b| (&a.workload.key, &a.workload.kind).cmp(&(&b.workload.key, &b.workload.kind)));
    workloads.dedup_by(|a, b| a.workload == b.workload);
    Ok(View { clusters: world.clusters().map(|it| Member::of(&world, it)).collect(), workloads })
}

/// How many ResourceBindings there are, or 0 for someone who may not count them.
async fn size(session: &Session) -> anyhow::Result<usize> {
    let [bindings, _] = Collection::bindings();
    Ok(allowed(Pages::new(session.client(), bindings.metadata()).count().await)?.unwrap_or(0))
}
