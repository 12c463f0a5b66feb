//! Remembers what each object was last found to be waiting for: to count it, and to say it only once.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use jiff::Timestamp;
use moorline_model::Task;
use moorline_model::answer::Reason;
use moorline_model::answer::{Event, Report, State};
use parking_lot::Mutex;
use tokio::time::Instant;

/// What a held override waits for changes with each of its workloads. One Event in this span is enough.
const REPEAT: Duration = Duration::from_secs(10);
/// No namespace can have this name.
const OTHERS: &str = "(others)";

#[derive(Default)]
pub struct Reports {
    known: Mutex<HashMap<Task, Vec<Known>>>,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
struct Known {
    state: State,
    since: Timestamp,
    /// The reason that the last Event gave, and when.
    told: (u64, Instant),
}

impl Reports {
    /// Returns what is worth an Event.
    pub fn update(&self, task: &Task, reports: &[Report]) -> Vec<(State, Event)> {
        let mut known = self.known.lock();
        let before = known.remove(task).unwrap_or_default();
        let (mut after, mut news) = (Vec::new(), Vec::new());
        for report in reports {
            let reason = self.hasher.hash_one(&report.reason);
            let same_state = || before.iter().filter(|known| known.state == report.state);
            // A wait with an end, or a situation that stays, is told at once. A passing one may be told late.
            let passing = report.state.is_pending() && report.until.is_none();
            let told =
                same_state().find(|known| known.told.0 == reason || (passing && known.told.1.elapsed() < REPEAT));
            if told.is_none() {
                let until = report.until.map(|until| format!(" (until {until:.0})")).unwrap_or_default();
                let message = format!("{}{until}", report.reason);
                news.push((
                    report.state,
                    Event { reason: Reason::State(report.state), message, warning: report.state.needs_attention() },
                ));
            }
            after.push(Known {
                state: report.state,
                since: report.since.or(same_state().next().map(|known| known.since)).unwrap_or_else(Timestamp::now),
                told: told.map_or((reason, Instant::now()), |known| known.told),
            });
        }
        if !after.is_empty() {
            known.insert(task.clone(), after);
        }
        news
    }

    pub fn has(&self, task: &Task, state: State) -> bool {
        self.known.lock().get(task).is_some_and(|known| known.iter().any(|it| it.state == state))
    }

    /// How many objects are in this state, and since when the oldest.
    pub fn tally(&self, state: State) -> (usize, Option<Timestamp>) {
        let known = self.known.lock();
        let since = || known.values().filter_map(|known| known.iter().find(|it| it.state == state)).map(|it| it.since);
        (since().count(), since().min())
    }

    /// By namespace, how many objects are in a state. Past `most` namespaces, the rest are added up under [`OTHERS`].
    pub fn by_namespace(&self, state: State, most: usize) -> Vec<(String, usize)> {
        let mut counts = BTreeMap::<String, usize>::new();
        for (task, _) in self.known.lock().iter().filter(|(_, known)| known.iter().any(|it| it.state == state)) {
            *counts.entry(task.target().key().namespace.to_string()).or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        let rest: usize = counts.drain(most.min(counts.len())..).map(|(_, count)| count).sum();
        counts.extend((rest > 0).then(|| (OTHERS.into(), rest)));
        counts
    }

    pub fn clear(&self) {
        self.known.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use moorline_model::Key;

    use super::*;

    #[tokio::test]
    async fn the_number_of_namespaces_is_bounded() {
        let reports = Reports::default();
        for (namespace, name) in [("a", "1"), ("a", "2"), ("b", "1"), ("c", "1"), ("d", "1")] {
            reports.update(&Task::Binding(Key::new(namespace, name)), &[Report::new(State::Down, "")]);
        }
        assert_eq!(reports.by_namespace(State::Down, 2), [("a".into(), 2), ("b".into(), 1), (OTHERS.into(), 2)]);
        assert_eq!(reports.by_namespace(State::Refused, 2), []);
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_is_told_once_and_a_changing_one_now_and_then() {
        let (reports, task) = (Reports::default(), Task::Override(Key::new("n", "o")));
        let told = |reason: &str| reports.update(&task, &[Report::new(State::Held, reason)]).len();
        assert_eq!([told("a"), told("a"), told("b")], [1, 0, 0]);
        tokio::time::advance(REPEAT).await;
        assert_eq!([told("a"), told("b"), told("b")], [0, 1, 0]);
        assert_eq!(reports.tally(State::Held).0, 1);
        reports.update(&task, &[]);
        assert_eq!(reports.tally(State::Held), (0, None));
    }
}
