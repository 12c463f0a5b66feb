//! `moorline status`: what the controller's decisions are waiting for.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use moorline_karmada::snapshot::Depth;
use moorline_karmada::{crds, server};
use moorline_model::answer::{Report, State};
use moorline_model::commands::doctor::is_stuck;
use moorline_model::commands::status::reports;
use moorline_model::objects::Key;
use moorline_model::text::count;
use moorline_model::{Task, World};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use crate::session::{Session, subject};
use crate::{Exit, output};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Block until nothing is pending. What is Frozen, Kept or NoPolicy has come to rest, and does not count
    #[arg(long)]
    wait: bool,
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

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let deadline = Instant::now() + flags.timeout;
    let progress = flags.wait.then(|| output::progress("Pending"));
    loop {
        let started = Instant::now();
        let snapshot = session.read(Depth::Reports).await?;
        let (shown, hidden): (Vec<_>, Vec<_>) =
            items(session, &snapshot.world).await?.into_iter().partition(|(_, covered)| *covered);
        let shown: Vec<Item> = shown.into_iter().map(|(item, _)| item).collect();
        let pending = shown.iter().filter(|item| item.pending).count();
        if let Some(progress) = progress.as_ref().filter(|_| pending > 0 && Instant::now() < deadline) {
            progress.set_position(pending as u64);
            // A large fleet is read less often.
            tokio::time::sleep_until(deadline.min(Instant::now() + started.elapsed().max(Duration::from_millis(500))))
                .await;
            continue;
        }
        drop(progress);
        snapshot.gaps.iter().for_each(|gap| output::remark(&format!("warning: {gap}")));
        session.format.print(&json!({"items": shown}), || text(&shown))?;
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
