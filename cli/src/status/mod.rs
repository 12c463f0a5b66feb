//! `moorline status`: what the controller's decisions are waiting for, and what Karmada has yet to get into the members.

mod copies;
pub mod scope;
pub mod text;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use moorline_karmada::client::allowed;
use moorline_karmada::snapshot::Depth;
use moorline_karmada::{crds, server};
use moorline_model::answer::{Report, State};
use moorline_model::commands::delivery;
use moorline_model::commands::status::reports;
use moorline_model::objects::{Binding, Key, Kind, Workload};
use moorline_model::outage::outages;
use moorline_model::text::{count, list};
use moorline_model::{Task, World};
use moorline_plan::Reach;
use moorline_plan::views::currency;
use moorline_plan::views::doctor::is_stuck;
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use self::copies::Copies;
use self::scope::{Scope, Selection};
use crate::session::{STALE, Session, subject};
use crate::{Exit, leftovers, output};

/// A verdict stands only once two readings agree. A Work does not say which manifest its status is about, so right after
/// a render it still speaks of the last one.
const BETWEEN_READINGS: Duration = Duration::from_millis(300);
/// In a fleet with more clusters or bindings than this, only `doctor` and `cleanup` look into the members.
const MOST_LOOKED_INTO: (usize, usize) = (10, 3000);

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Only these objects, as KIND/NAME. A policy or an override stands for its workloads, and a workload brings its dependencies
    objects: Vec<String>,
    /// Only the templates, policies and overrides that match this label selector
    #[arg(long, short = 'l')]
    selector: Option<String>,
    /// Only the objects in this file or folder, or in standard input for -. May be repeated
    #[arg(long = "filename", short, value_name = "FILE|DIR|-")]
    files: Vec<PathBuf>,
    /// Block until every copy is applied and nothing else is pending. What is Frozen, Kept or NoPolicy has come to rest, and does not count
    #[arg(long)]
    wait: bool,
    /// Also count a copy as pending until it has rolled out, as `kubectl rollout status` means that
    #[arg(long)]
    ready: bool,
    /// How long to wait
    #[arg(long, default_value = "10m", value_parser = server::duration, requires = "wait")]
    timeout: Duration,
    /// Do not look into the members for copies that have no Work. Neither does --wait
    #[arg(long)]
    skip_members: bool,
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
    pub fn new(kind: &str, key: &Key, report: Report, now: Timestamp) -> Self {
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

/// Everything, in every namespace, each with whether the scope takes it in.
pub async fn items(scope: &Scope<'_>, world: &World) -> anyhow::Result<Vec<(Item, bool)>> {
    let (session, now, mut items) = (scope.session, Timestamp::now(), Vec::new());
    let presence = if session.presence.problem().is_some() { session.presence_now().await? } else { session.presence };
    let here = |binding: &Binding| scope.has(&binding.workload);
    for task in world.tasks() {
        let (reports, target) = (reports(world, &task, presence, now), subject(world, &task));
        // A cluster-wide policy or override concerns the namespaces that it has workloads in.
        let covered = !reports.is_empty()
            && (scope.takes_in(&target)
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
        let is_anothers = kind == Kind::namespace() && !session.covers(&Key::new(&key.name, ""));
        items.push((
            Item::new(&kind.name, &key, Report::new(State::Invalid, problem), now),
            scope.is_whole() && !is_anothers,
        ));
    }
    for finding in allowed(crds::findings(session.client(), &session.home).await)?.unwrap_or_default() {
        items.push((Item::new(&finding.kind, &Key::new("", &finding.name), finding.report(), now), scope.is_whole()));
    }
    Ok(items)
}

/// What Karmada has yet to deliver in the scope, of the workloads that Moorline has nothing to say about.
async fn undelivered(
    scope: &Scope<'_>,
    world: &World,
    reported: &[Item],
    ready: bool,
) -> anyhow::Result<Vec<(Workload, Report)>> {
    let explains_a_gap = |it: &&Item| it.pending || matches!(it.state, State::Kept | State::Frozen);
    let reported: BTreeSet<(&str, Key)> =
        reported.iter().filter(explains_a_gap).map(|it| (it.kind.as_str(), it.key())).collect();
    let covered = || world.bindings().filter(|it| scope.has(&it.workload));
    let mut reports: Vec<(Workload, Report)> =
        delivery::unbound(world, Timestamp::now()).filter(|(it, _)| scope.has(it)).collect();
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
            scope.session.survey(&workloads.iter().map(|it| it.key.namespace.to_string()).collect(), &|_| {}).await?;
        let reach = Reach { workloads, ..Reach::default() };
        survey.reach(&reach).await?;
        reports.extend(reach.workloads.iter().flat_map(|it| {
            currency::unrendered(&survey.inventory, it, true).into_iter().map(|report| (it.clone(), report))
        }));
    }
    Ok(reports)
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let (deadline, selection) = (Instant::now() + flags.timeout, Selection::of(session, &flags).await?);
    let progress = flags.wait.then(|| output::progress("Pending"));
    let (mut copies, mut last) = (Copies::default(), None);
    loop {
        let started = Instant::now();
        let snapshot = session.read(Depth::Reports).await?;
        let scope = selection.scope(session, &snapshot.world);
        let (shown, hidden): (Vec<_>, Vec<_>) =
            items(&scope, &snapshot.world).await?.into_iter().partition(|(_, covered)| *covered);
        let mut shown: Vec<Item> = shown.into_iter().map(|(item, _)| item).collect();
        let mut reports = undelivered(&scope, &snapshot.world, &shown, flags.ready).await?;
        if flags.wait || flags.ready {
            let found = copies.check(&scope, &snapshot.world, flags.ready).await?;
            // What is found in a copy says more than Karmada's word on it.
            reports.retain(|(it, report)| report.state != State::Waiting || found.iter().all(|(other, _)| other != it));
            reports.retain(|it| !found.contains(it));
            reports.extend(found);
        }
        reports.extend(selection.unshipped(&snapshot.world));
        let stale = snapshot.stale.iter().chain(&copies.stale).filter(|it| scope.has(it)).collect::<BTreeSet<_>>();
        reports.extend(stale.into_iter().map(|it| (it.clone(), Report::new(State::Waiting, STALE))));
        let (world, mut unsearched) = (&snapshot.world, None);
        let mut strays = snapshot.leftovers.clone();
        if !flags.wait && !flags.skip_members && selection.is_everything() && !snapshot.is_from_summary {
            let is_small =
                world.clusters().count() <= MOST_LOOKED_INTO.0 && world.bindings().count() <= MOST_LOOKED_INTO.1;
            let by_doctor = "only `moorline doctor` looks into a fleet of this size for copies that have no Work";
            let (found, gap) = if is_small {
                leftovers::in_members(session, world).await
            } else {
                (Vec::new(), Some(by_doctor.into()))
            };
            strays.extend(found);
            unsearched = gap.filter(|_| session.all_namespaces);
        }
        reports.extend(strays.iter().filter(|it| scope.has(&it.workload)).map(|it| (it.workload.clone(), it.report())));
        shown.extend(
            reports.into_iter().map(|(it, report)| Item::new(&it.kind.name, &it.key, report, Timestamp::now())),
        );
        shown.iter_mut().for_each(|it| it.pending |= flags.ready && it.state == State::Down);
        shown.sort_by_key(|it| it.state != State::Down);

        let pending = shown.iter().filter(|item| item.pending).count();
        let verdict = if shown.iter().any(|it| it.state.is_final()) {
            Some(Exit::StillPending)
        } else {
            (pending == 0).then_some(Exit::Done)
        };
        let is_over = (verdict.is_some() && last == verdict) || Instant::now() >= deadline;
        last = verdict;
        if let Some(progress) = progress.as_ref().filter(|_| !is_over) {
            progress.set_position(pending as u64);
            // A large fleet is read less often.
            let pause = if verdict.is_some() { BETWEEN_READINGS } else { started.elapsed().max(BETWEEN_READINGS) };
            tokio::time::sleep_until(deadline.min(Instant::now() + pause)).await;
            continue;
        }
        drop(progress);
        let outages = outages(world, |it| scope.has(&it.workload));
        session.format.print(&json!({"outages": outages, "items": shown}), || text::table(&outages, &shown))?;
        let covered = snapshot.world.bindings().filter(|it| flags.ready && scope.has(&it.workload));
        let kinds: BTreeSet<&str> =
            covered.map(|it| &it.workload.kind).filter(|it| !delivery::has_health(it)).map(|it| &*it.name).collect();
        let unjudged = (!kinds.is_empty()).then(|| {
            format!("unless it has an interpreter for them, Karmada calls these ready once applied: {}", list(kinds))
        });
        for warning in snapshot.gaps.iter().cloned().chain(unjudged).chain(copies.gap()).chain(unsearched) {
            output::remark(&format!("warning: {warning}"));
        }
        if !hidden.is_empty() && selection.is_everything() {
            output::remark(&format!(
                "{} outside the namespace {}: use -A.",
                count(hidden.len(), "more line"),
                session.namespace
            ));
        }
        return Ok(if flags.wait && pending > 0 { Exit::StillPending } else { Exit::Done });
    }
}
