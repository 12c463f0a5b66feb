//! Takes a task, asks the model, and carries out the answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use moorline_karmada::act::Actor;
use moorline_karmada::cache::Cache;
use moorline_karmada::events::Recorder;
use moorline_karmada::history::Journal;
use moorline_karmada::limit::Fence;
use moorline_karmada::server::Observed;
use moorline_karmada::snapshot::{FLEET, RULES};
use moorline_karmada::watch::Backoff;
use moorline_karmada::{Client, Error};
use moorline_model::answer::Reason;
use moorline_model::answer::{Event, State, Step};
use moorline_model::commands::status::troubles;
use moorline_model::deletion::standing::is_unsettled;
use moorline_model::objects::Target;
use moorline_model::world::Wakes;
use moorline_model::{Decision, Task, decide, history};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use crate::crds::{Board, Crds};
use crate::metrics::Metrics;
use crate::publisher::{Agenda, Publisher};
use crate::queue::{Lane, Queue};
use crate::reports::Reports;
use crate::watchdog::Watchdog;

/// A lost race is mended by the next watch event, so its retry is only a net. Other failures back off much further.
const RACE_RETRY: [Duration; 2] = [Duration::from_millis(25), Duration::from_secs(2)];
const FAILURE_RETRY: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(30)];
/// A deleted override is woken by each of its workloads and looks at all of them. Resting this many times as long as
/// a decision took bounds the share of a core that one task can use.
const REST: u32 = 10;
/// Summaries have a limit of their own, so that they never delay a step.
const PUBLISHED_PER_SECOND: u32 = 50;

pub struct Controller {
    cache: Arc<Cache>,
    queue: Arc<Queue>,
    actor: Actor,
    events: Recorder,
    pub journal: Arc<Journal>,
    crds: Crds,
    watchdog: Watchdog,
    publisher: Publisher,
    reports: Reports,
    metrics: Metrics,
    fence: Arc<Fence>,
    /// Some controller has been seen to lead. The webhook pauses nothing without one, so readiness waits for that.
    pub has_leader: AtomicBool,
    /// Held from deciding on an exclusive step until its result is in the cache.
    turn: tokio::sync::Mutex<()>,
    /// Failures in a row, and for those that were no race, the write and when it may be sent again.
    failures: Mutex<HashMap<Task, Failure>>,
}

#[derive(Default)]
struct Failure {
    count: u32,
    refused: Option<(Target, Box<str>, Instant)>,
}

fn lanes(wakes: Wakes, in_passing: bool) -> impl Iterator<Item = (Task, Lane)> {
    let lane = move |task: Task, swept: bool| match task {
        Task::Binding(_) => (task, if swept || in_passing { Lane::Sweep } else { Lane::Changes }),
        Task::Policy(_) | Task::Override(_) => (task, Lane::Rules),
    };
    wakes
        .now
        .into_iter()
        .map(move |task| lane(task, false))
        .chain(wakes.sweep.into_iter().map(move |task| lane(task, true)))
}

impl Controller {
    /// Fills its caches whether or not it leads, so that it can take over at once.
    pub fn start(client: &Client, home: &str, fence: Arc<Fence>, qps: u32) -> Self {
        let queue = Arc::new(Queue::default());
        let board = Arc::new(Board::default());
        let (waking, marking, leading) = (queue.clone(), board.clone(), fence.clone());
        let writer = client.fenced(fence.clone());
        let journal = Journal::start(&writer, home);
        let (recording, agenda) = (journal.clone(), Arc::new(Agenda::default()));
        let publishing = agenda.clone();
        let cache = Cache::start(client, home, &[RULES, FLEET].concat(), move |wakes, in_passing| {
            if leading.remaining().is_some() {
                recording.record(wakes.departures.iter().filter_map(history::departed));
                marking.hear(&wakes);
                publishing.hear(&wakes);
                waking.add(lanes(wakes, in_passing));
            }
        });
        let actor = Actor { client: writer.limited(qps), discovery: cache.discovery.clone() };
        let events = Recorder::start(&writer);
        Self {
            crds: Crds {
                board,
                cache: cache.clone(),
                actor: actor.clone(),
                watcher: client.clone(),
                events: events.clone(),
                home: home.into(),
            },
            journal,
            publisher: Publisher {
                agenda,
                cache: cache.clone(),
                watcher: client.clone(),
                writer: writer.limited(PUBLISHED_PER_SECOND),
                home: home.into(),
            },
            watchdog: Watchdog { client: writer, events: events.clone(), home: home.into() },
            actor,
            events,
            reports: Reports::default(),
            metrics: Metrics::new(),
            has_leader: AtomicBool::new(false),
            turn: tokio::sync::Mutex::default(),
            failures: Mutex::default(),
            cache,
            queue,
            fence,
        }
    }

    pub async fn filled(&self) {
        self.cache.filled().await;
    }

    /// Works until it is dropped.
    pub async fn lead(&self, workers: usize) {
        self.recall_removals().await;
        {
            let world = self.cache.world.read();
            // The last leader may have died between a removal and its entry.
            self.journal.record(world.bindings().filter_map(|it| history::removal(&world, it)));
            // Deletions and pauses that were under way go before the adoption of the rest.
            let (now, sweep) = world.tasks().partition(|task| is_unsettled(&world, task));
            self.queue.add(lanes(Wakes { now, sweep, ..Wakes::default() }, false));
        }
        tokio::join!(
            futures::future::join_all((0..workers).map(|_| self.work())),
            self.crds.lead(),
            self.watchdog.run(),
            self.publisher.lead()
        );
    }

    /// The binding of a deleted template is gone within seconds, and only the history still counts it for the budgets.
    async fn recall_removals(&self) {
        let mut backoff = Backoff::default();
        loop {
            match moorline_karmada::history::load(&self.actor.client, &self.publisher.home, None).await {
                Ok((entries, _)) => return history::recall(&mut self.cache.world.write(), &entries),
                Err(error) => backoff.wait("the history", &error).await,
            }
        }
    }

    pub fn stand_by(&self) {
        self.queue.clear();
        self.reports.clear();
        self.crds.board.reset();
        self.cache.world.write().clear_queue();
        self.failures.lock().clear();
    }

    async fn work(&self) {
        loop {
            let (task, lane) = self.queue.next().await;
            let again = self.reconcile(&task, lane).await;
            self.queue.done(task, again);
            // Most decisions await nothing, and the Lease is renewed on this same task.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn decide(&self, task: &Task) -> Decision {
        decide(&self.cache.world.read(), task, Timestamp::now())
    }

    /// Returns when to come back, if no event will say so.
    async fn reconcile(&self, task: &Task, lane: Lane) -> Option<(Duration, Lane)> {
        let started = Instant::now();
        let mut decision = self.decide(task);
        let took = started.elapsed();
        self.metrics.decided(took);
        let mut turn = None;
        if decision.step.as_ref().is_some_and(|step| step.exclusive) {
            turn = Some(self.turn.lock().await);
            decision = self.decide(task);
        }
        let decision = self.actor.look(decision).await;
        let Some(step) = &decision.step else {
            drop(turn);
            self.failures.lock().remove(task);
            self.publish(task, &decision);
            self.queue.add(decision.also_wake.into_iter().map(|task| (task, Lane::Changes)));
            if !matches!(task, Task::Binding(_)) && took > Duration::from_millis(1) {
                tokio::time::sleep(took * REST).await;
            }
            let wait = |at: Timestamp| Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
            return decision.wake.map(|at| (wait(at).min(Duration::from_secs(86_400)), lane.min(Lane::Changes)));
        };
        if let Some(wait) = self.resting(task, step) {
            return Some((wait, lane));
        }
        if !step.confirm.is_empty() && self.cache.problem().is_some() {
            // Such a write is hard to take back, and it rests on more than what is read again.
            return Some((FAILURE_RETRY[0], lane));
        }
        let entries = history::of_step(&self.cache.world.read(), step, Timestamp::now());
        let retry = match self.actor.apply(step).await {
            Ok(written) => {
                self.journal.record(entries);
                self.failures.lock().remove(task);
                self.done(task, step);
                // Without the reply in the cache, deciding again at once would repeat the step.
                let seen = written.is_some_and(|fact| self.cache.written(fact));
                if seen { Duration::ZERO } else { RACE_RETRY[1] }
            }
            Err(error) => self.failed(task, step, &decision, &error),
        };
        Some((retry, lane))
    }

    /// How much longer a write that was refused must wait, however often its task is woken.
    fn resting(&self, task: &Task, step: &Step) -> Option<Duration> {
        let failures = self.failures.lock();
        let (target, version, until) = failures.get(task)?.refused.as_ref()?;
        until.checked_duration_since(Instant::now()).filter(|_| *target == step.target && *version == step.version)
    }

    fn done(&self, task: &Task, step: &Step) {
        tracing::debug!(task = %task.target(), written = %step.target, "step done");
        self.metrics.wrote("ok");
        for note in &step.events {
            self.metrics.acted(note.reason.name());
            self.tell(&step.target, note);
        }
    }

    fn failed(&self, task: &Task, step: &Step, decision: &Decision, error: &Error) -> Duration {
        let [first, longest] = if error.is_race() { RACE_RETRY } else { FAILURE_RETRY };
        let (wait, is_news) = {
            let mut failures = self.failures.lock();
            let failure = failures.entry(task.clone()).or_default();
            let (wait, is_news) = ((first * (1 << failure.count.min(8))).min(longest), failure.refused.is_none());
            failure.count = failure.count.saturating_add(1);
            failure.refused =
                (!error.is_race()).then(|| (step.target.clone(), step.version.clone(), Instant::now() + wait));
            (wait, is_news)
        };
        self.metrics.wrote(if error.is_race() { "conflict" } else { "error" });
        if !error.is_race() && !matches!(error, Error::Fenced) {
            self.publish(task, decision);
            if is_news {
                let message = format!("cannot write {}, and keeps trying: {error}", step.target);
                self.tell(&task.target(), &Event { reason: Reason::WriteFailed, message, warning: true });
            }
        }
        wait
    }

    fn publish(&self, task: &Task, decision: &Decision) {
        let was_queued = self.reports.has(task, State::Queued);
        let (mut reports, mut template) = (decision.reports.clone(), task.target());
        if let Task::Binding(key) = task {
            let world = self.cache.world.read();
            if let Some(binding) = world.binding(key) {
                reports.extend(troubles(&world, binding));
                template = Target::Template(binding.workload.clone());
            }
        }
        for (state, note) in self.reports.update(task, &reports) {
            self.tell(&if state.is_the_templates() { template.clone() } else { task.target() }, &note);
        }
        let queued = decision.reports.iter().any(|report| report.state == State::Queued);
        if let (Task::Binding(key), true) = (task, queued != was_queued) {
            let next = self.cache.world.write().set_queued(key, queued);
            self.queue.add(next.into_iter().map(|task| (task, Lane::Changes)));
        }
    }

    fn tell(&self, target: &Target, note: &Event) {
        let uid = self.cache.world.read().meta(target).map(|meta| meta.uid.clone()).unwrap_or_default();
        self.events.record(&target.kind(), target.key(), &uid, note);
    }
}

impl Observed for Controller {
    fn problem(&self) -> Option<String> {
        let led = self.has_leader.load(Ordering::Relaxed);
        self.cache.problem().or_else(|| (!led).then(|| "no controller has renewed the Lease yet".into()))
    }

    fn metrics(&self) -> &Registry {
        self.metrics.refreshed(
            &self.queue,
            &self.reports,
            self.crds.board.findings().len(),
            self.fence.remaining().is_some(),
        )
    }
}
