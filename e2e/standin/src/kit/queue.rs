//! A work queue with the habits of Go's: a key waits once, runs on one worker at a time, and backs off on failure.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fmt::Debug,
    hash::Hash,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

/// Karmada's own bounds. The long ceiling is one of its faults: after an outage, a retry can be minutes away.
const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(1000);

/// When a key that succeeded should run again without an event.
pub struct Again(pub Option<Duration>);

impl From<()> for Again {
    fn from((): ()) -> Self {
        Self(None)
    }
}

#[derive(Clone)]
pub struct Queue<K> {
    name: &'static str,
    state: Arc<Mutex<State<K>>>,
    wake: Arc<Notify>,
}

struct State<K> {
    line: VecDeque<K>,
    /// Keys in the line, and running ones that were added again.
    wanted: HashSet<K>,
    running: HashSet<K>,
    failures: HashMap<K, u32>,
    timers: HashMap<K, Instant>,
}

impl<K: Clone + Debug + Eq + Hash + Send + Sync + 'static> Queue<K> {
    pub fn new(name: &'static str) -> Self {
        let state = State {
            line: VecDeque::new(),
            wanted: HashSet::new(),
            running: HashSet::new(),
            failures: HashMap::new(),
            timers: HashMap::new(),
        };
        Self { name, state: Arc::new(Mutex::new(state)), wake: Arc::default() }
    }

    pub fn add(&self, key: K) {
        let mut state = self.state.lock();
        if state.wanted.insert(key.clone()) && !state.running.contains(&key) {
            state.line.push_back(key);
            self.wake.notify_one();
        }
    }

    pub fn serve<C, F, T>(&self, workers: usize, context: &Arc<C>, reconcile: fn(Arc<C>, K) -> F)
    where
        C: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
        T: Into<Again>,
    {
        for _ in 0..workers {
            let (queue, context) = (self.clone(), context.clone());
            tokio::spawn(async move {
                loop {
                    let key = queue.next().await;
                    let outcome = reconcile(context.clone(), key.clone()).await.map(Into::into);
                    queue.finish(key, outcome);
                }
            });
        }
    }

    async fn next(&self) -> K {
        loop {
            if let Some(key) = self.take() {
                return key;
            }
            self.wake.notified().await;
        }
    }

    fn take(&self) -> Option<K> {
        let mut state = self.state.lock();
        let key = state.line.pop_front()?;
        state.wanted.remove(&key);
        state.running.insert(key.clone());
        Some(key)
    }

    fn finish(&self, key: K, outcome: Result<Again>) {
        let mut state = self.state.lock();
        state.running.remove(&key);
        if state.wanted.contains(&key) {
            state.line.push_back(key.clone());
        }
        let delay = match outcome {
            Ok(Again(delay)) => {
                state.failures.remove(&key);
                delay
            }
            Err(error) => {
                tracing::info!(queue = self.name, ?key, "will retry: {error:#}");
                let failures = state.failures.entry(key.clone()).or_default();
                *failures += 1;
                Some(FIRST_RETRY.saturating_mul(2u32.saturating_pow(*failures - 1)).min(LONGEST_RETRY))
            }
        };
        drop(state);
        if let Some(delay) = delay {
            self.add_at(key, Instant::now() + delay);
        }
    }

    /// Only a key's earliest timer counts, so that retries do not multiply.
    fn add_at(&self, key: K, due: Instant) {
        let mut state = self.state.lock();
        if state.timers.get(&key).is_some_and(|earlier| *earlier <= due) {
            return;
        }
        state.timers.insert(key.clone(), due);
        let queue = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep_until(due).await;
            let mut state = queue.state.lock();
            if state.timers.get(&key) == Some(&due) {
                state.timers.remove(&key);
                drop(state);
                queue.add(key);
            }
        });
    }
}
