//! `moorline status`: what the controller's decisions are waiting for, and what Karmada has yet to get into the members.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use moorline_karmada::snapshot::{Depth, works_of};
use moorline_karmada::watch::Pages;
use moorline_karmada::{crds, server};
use moorline_model::answer::{Report, State};
use moorline_model::commands::delivery;
use moorline_model::commands::doctor::is_stuck;
use moorline_model::commands::status::reports;
use moorline_model::objects::{Key, MetaOnly, Workload};
use moorline_model::plan::Reach;
use moorline_model::text::{count, list};
use moorline_model::{Task, World};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use crate::session::{Session, subject};
use crate::{Exit, output};

/// How long nothing must have been pending. A Work does not say which manifest its `Applied` is about, so right after an
/// edit it still speaks of the last one.
const STEADY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Block until every copy is applied and nothing else is pending. What is Frozen, Kept or NoPolicy has come to rest, and does not count
    #[arg(long)]
    wait: bool,
    /// Also count a copy as pending until Karmada calls it healthy
    #[arg(long)]
    ready: bool,
    /// How long to wait
    #[arg(long, default_value = "10m", value_parser = server::duration, requires = "wait")]
    timeout: Duration,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub state: State,
    pub reason: String,
    pub pending: bool,
    pub since: Option<Timestamp>,
    pub seconds_left: Option<i64>,
    #[serde(skip)]
    pub is_stuck: bool,
}

impl Item {
    fn new(kind: &str, key: &Key, report: Report, now: Timestamp) -> Self {
        Self {
            kind: kind.into(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            state: report.state,
            pending: report.state.is_pending(),
            since: report.since,
            seconds_left: report.until.map(|until| until.duration_since(now).as_secs_f64().ceil().max(0.0) as i64),
            is_stuck: is_stuck(&report, now),
            reason: report.reason,
        }
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

/// Everything, in every namespace, each with whether the session's scope takes it in.
pub async fn items(session: &Session, world: &World) -> anyhow::Result<Vec<(Item, bool)>> {
    let (now, mut items) = (Timestamp::now(), Vec::new());
    let here = |binding: &moorline_model::objects::Binding| session.covers(&binding.meta.key);
    for task in world.tasks() {
        let (reports, target) = (reports(world, &task, now), subject(world, &task));
        // A cluster-wide policy or override concerns the namespaces that it has workloads in.
        let covered = !reports.is_empty()
            && (session.covers(target.key())
                || match &task {
                    Task::Policy(key) => world.bindings_naming(key).any(here),
                    Task::Override(key) => world
                        .rules
                        .overriding(key)
                        .is_some_and(|it| world.candidates(key, &it.selectors).into_iter().any(here)),
                    Task::Binding(_) => false,
                });
        items.extend(
            reports.into_iter().map(|report| (Item::new(&target.kind().name, target.key(), report, now), covered)),
        );
    }
    for (kind, key, problem) in world.stray_problems(&session.home) {
        items.push((Item::new(&kind.name, &key, Report::new(State::Invalid, problem), now), true));
    }
    for finding in crds::findings(session.client(), &session.home).await? {
        items.push((Item::new(&finding.kind, &Key::new("", &finding.name), finding.report(), now), true));
    }
    Ok(items)
}

/// What Karmada has yet to deliver in the session's scope, of the workloads that Moorline has nothing to say about.
async fn undelivered(session: &Session, world: &World, reported: &[Item], ready: bool) -> anyhow::Result<Vec<Item>> {
    let explains_a_gap = |it: &&Item| it.pending || matches!(it.state, State::Kept | State::Frozen);
    let reported: BTreeSet<(&str, Key)> =
        reported.iter().filter(explains_a_gap).map(|it| (it.kind.as_str(), it.key())).collect();
    let covered = || world.bindings().filter(|it| session.covers(&it.meta.key));
    let mut reports: Vec<(Workload, Report)> =
        delivery::unbound(world, Timestamp::now()).filter(|(it, _)| session.covers(&it.key)).collect();
    for binding in covered() {
        let is_reported = || reported.contains(&(&*binding.workload.kind.name, binding.workload.key.clone()));
        let own = delivery::of_binding(world, binding, ready)
            .into_iter()
            .filter(|it| it.state == State::Refused || !is_reported());
        reports.extend(own.map(|report| (binding.workload.clone(), report)));
    }
    // The Event of a failed render outlasts the failure, so rendering it here tells whether it still fails.
    let workloads: BTreeSet<Workload> =
        covered().filter(|it| world.render_failed(it).is_some()).map(|it| it.workload.clone()).collect();
    if !workloads.is_empty() {
        let mut survey =
            session.survey(&workloads.iter().map(|it| it.key.namespace.to_string()).collect(), &|_| {}).await?;
        let reach = Reach { workloads, ..Reach::default() };
        survey.reach(&reach).await?;
        reports.extend(
            reach
                .workloads
                .iter()
                .flat_map(|it| delivery::unrendered(&survey.estate, it).into_iter().map(|report| (it.clone(), report))),
        );
    }
    Ok(reports.into_iter().map(|(it, report)| Item::new(&it.kind.name, &it.key, report, Timestamp::now())).collect())
}

/// Notices Karmada working through the Works, as it does for an edited override, of which nothing else shows a trace.
#[derive(Default)]
struct Renders {
    /// By UID, the generation at which each Work was first seen.
    first: BTreeMap<String, i64>,
    /// These do not count again, or an autoscaler could keep the wait going for good.
    seen_changing: BTreeSet<String>,
}

impl Renders {
    /// Whether some Work has been rendered anew for the first time since the wait began.
    async fn go_on(&mut self, session: &Session, world: &World) -> anyhow::Result<bool> {
        let known = self.seen_changing.len();
        for works in works_of(world.bindings().filter(|it| session.covers(&it.meta.key)), &session.home) {
            for MetaOnly { metadata } in Pages::new(session.client(), works.metadata().cached()).collect().await? {
                if *self.first.entry(metadata.uid.clone()).or_insert(metadata.generation) != metadata.generation {
                    self.seen_changing.insert(metadata.uid);
                }
            }
        }
        Ok(self.seen_changing.len() > known)
    }
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let deadline = Instant::now() + flags.timeout;
    let progress = flags.wait.then(|| output::progress("Pending"));
    let (mut clear_since, mut renders) = (None, Renders::default());
    loop {
        let started = Instant::now();
        let snapshot = session.read(Depth::Reports).await?;
        let (shown, hidden): (Vec<_>, Vec<_>) =
            items(session, &snapshot.world).await?.into_iter().partition(|(_, covered)| *covered);
        let mut shown: Vec<Item> = shown.into_iter().map(|(item, _)| item).collect();
        shown.extend(undelivered(session, &snapshot.world, &shown, flags.ready).await?);
        let pending = shown.iter().filter(|item| item.pending).count();
        if flags.wait && pending == 0 && renders.go_on(session, &snapshot.world).await? {
            clear_since = None;
        }
        clear_since = (pending == 0).then(|| clear_since.unwrap_or(started));
        let is_over = clear_since.is_some_and(|since| started >= since + STEADY) || Instant::now() >= deadline;
        if let Some(progress) = progress.as_ref().filter(|_| !is_over) {
            progress.set_position(pending as u64);
            // A large fleet is read less often.
            let next = clear_since
                .map_or(Instant::now() + started.elapsed().max(Duration::from_millis(500)), |since| since + STEADY);
            tokio::time::sleep_until(deadline.min(next)).await;
            continue;
        }
        drop(progress);
        snapshot.gaps.iter().for_each(|gap| output::remark(&format!("warning: {gap}")));
        session.format.print(&json!({"items": shown}), || text(&shown))?;
        let covered = snapshot.world.bindings().filter(|it| flags.ready && session.covers(&it.meta.key));
        let kinds: BTreeSet<&str> =
            covered.map(|it| &it.workload.kind).filter(|it| !delivery::has_health(it)).map(|it| &*it.name).collect();
        if !kinds.is_empty() {
            output::remark(&format!(
                "warning: unless it has an interpreter for them, Karmada calls these ready once applied: {}",
                list(kinds)
            ));
        }
        if !hidden.is_empty() {
            output::remark(&format!(
                "{} outside the namespace {}: use -A.",
                count(hidden.len(), "more line"),
                session.namespace
            ));
        }
        return Ok(if flags.wait && pending > 0 { Exit::StillPending } else { Exit::Done });
    }
}

fn text(items: &[Item]) -> String {
    if items.is_empty() {
        return output::line("Nothing to report.");
    }
    let rows = items.iter().map(|item| {
        let left = item.seconds_left.map_or("-".into(), |seconds| format!("{:#}", SignedDuration::from_secs(seconds)));
        let namespace = if item.namespace.is_empty() { "-" } else { &item.namespace };
        [namespace.into(), format!("{}/{}", item.kind, item.name), item.state.name().into(), left, item.reason.clone()]
    });
    output::table(&["NAMESPACE", "OBJECT", "STATE", "LEFT", "REASON"], rows)
}
