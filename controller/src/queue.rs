//! The work queue. A task is in it at most once, is never worked on twice at once, and runs again if it was woken
//! meanwhile. What a user is waiting for goes before passes over the whole fleet.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::time::Duration;

use moorline_model::Task;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// Tasks that an idle queue has room for.
const ROOM: usize = 1024;

/// The lower number goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Policies and overrides. They are few, and a deletion waits for them.
    Rules = 0,
    Changes = 1,
    Sweep = 2,
}

impl Lane {
    pub const ALL: [(Self, &str); 3] = [(Self::Rules, "rules"), (Self::Changes, "changes"), (Self::Sweep, "sweep")];
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// An entry counts only if `waiting` agrees: moving a task up leaves the old entry behind.
    lanes: [VecDeque<Task>; 3],
    waiting: HashMap<Task, Lane>,
    running: HashSet<Task>,
    timers: BTreeSet<(Instant, Task)>,
    timer_of: HashMap<Task, (Instant, Lane)>,
}

impl State {
    fn add(&mut self, task: Task, lane: Lane) {
        if self.waiting.get(&task).is_none_or(|known| lane < *known) {
            self.waiting.insert(task.clone(), lane);
            self.lanes[lane as usize].push_back(task);
        }
    }

    fn cancel_timer(&mut self, task: &Task) -> Option<Lane> {
        let (at, lane) = self.timer_of.remove(task)?;
        self.timers.remove(&(at, task.clone()));
        Some(lane)
    }

    fn take(&mut self) -> Option<(Task, Lane)> {
        while let Some((_, task)) = self.timers.first().filter(|(at, _)| *at <= Instant::now()).cloned() {
            let lane = self.cancel_timer(&task)?;
            self.add(task, lane);
        }
        for (lane, _) in Lane::ALL {
            while let Some(task) = self.lanes[lane as usize].pop_front() {
                // One that is running stays in `waiting`, and is put back when it is done.
                if self.waiting.get(&task) == Some(&lane) && self.running.insert(task.clone()) {
                    self.waiting.remove(&task);
                    self.cancel_timer(&task);
                    return Some((task, lane));
                }
            }
        }
        // A pass over a large fleet leaves megabytes of room.
        self.lanes.iter_mut().for_each(|lane| lane.shrink_to(ROOM));
        self.waiting.shrink_to(ROOM);
        None
    }
}

impl Queue {
    pub fn add(&self, tasks: impl IntoIterator<Item = (Task, Lane)>) {
        let mut tasks = tasks.into_iter().peekable();
        if tasks.peek().is_some() {
            let mut state = self.state.lock();
            tasks.for_each(|(task, lane)| state.add(task, lane));
            self.changed.notify_waiters();
        }
    }

    /// Waits for a task, which the caller must hand back through [`Self::done`].
    pub async fn next(&self) -> (Task, Lane) {
        loop {
            let changed = self.changed.notified();
            let timer = {
                let mut state = self.state.lock();
                if let Some(next) = state.take() {
                    return next;
                }
                state.timers.first().map(|(at, _)| *at)
            };
            match timer {
                Some(at) => _ = tokio::time::timeout_at(at, changed).await,
                None => changed.await,
            }
        }
    }

    pub fn done(&self, task: Task, again: Option<(Duration, Lane)>) {
        let mut state = self.state.lock();
        state.running.remove(&task);
        if let Some(lane) = state.waiting.get(&task).copied() {
            state.lanes[lane as usize].push_back(task.clone());
        }
        if let Some((after, lane)) = again {
            let at = Instant::now() + after;
            state.timers.insert((at, task.clone()));
            state.timer_of.insert(task, (at, lane));
        }
        self.changed.notify_waiters();
    }

    pub fn clear(&self) {
        *self.state.lock() = State::default();
    }

    pub fn depth(&self, lane: Lane) -> usize {
        self.state.lock().waiting.values().filter(|waiting| **waiting == lane).count()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use moorline_model::Key;

    use super::*;

    fn task(name: &str) -> Task {
        Task::Binding(Key::new("n", name))
    }

    fn next(queue: &Queue) -> Option<Task> {
        queue.next().now_or_never().map(|(task, _)| task)
    }

    #[tokio::test]
    async fn a_change_overtakes_a_sweep_and_runs_once() {
        let queue = Queue::default();
        queue.add(["a", "b"].map(|name| (task(name), Lane::Sweep)));
        queue.add([(task("b"), Lane::Changes), (task("b"), Lane::Sweep)]);
        assert_eq!([next(&queue), next(&queue), next(&queue)], [Some(task("b")), Some(task("a")), None]);
    }

    #[tokio::test]
    async fn a_task_woken_while_it_runs_runs_again_afterwards() {
        let queue = Queue::default();
        queue.add([(task("a"), Lane::Changes)]);
        assert_eq!(next(&queue), Some(task("a")));
        queue.add([(task("a"), Lane::Changes)]);
        assert_eq!(next(&queue), None);
        queue.done(task("a"), None);
        assert_eq!(next(&queue), Some(task("a")));
    }

    #[tokio::test(start_paused = true)]
    async fn a_timer_brings_a_task_back() {
        let (queue, start) = (Queue::default(), Instant::now());
        queue.done(task("a"), Some((Duration::from_secs(5), Lane::Changes)));
        assert_eq!(queue.next().await, (task("a"), Lane::Changes));
        assert_eq!(start.elapsed(), Duration::from_secs(5));
    }
}
