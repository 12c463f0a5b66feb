//! Keeps each namespace's summary and its part of the history current. It writes only what differs, so an idle fleet and
//! a change of leader cost no write.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use moorline_karmada::cache::Cache;
use moorline_karmada::summary::{self, Contents, HANDED_IN, HISTORY, LINES};
use moorline_karmada::watch::{Update, Watch};
use moorline_karmada::{Client, Error, history};
use moorline_model::history::{SHARDS, shard_name, shard_of, teams};
use moorline_model::summary::{MOST_PAGES, Settings, lines, pages, place};
use moorline_model::world::Wakes;
use moorline_model::{Key, Task};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

/// Changes that come within this time share one write.
const GATHER: Duration = Duration::from_millis(150);
/// The bytes a second that one namespace's summary may cost etcd.
const BANDWIDTH: f64 = 50_000.0;
const RETRY: Duration = Duration::from_secs(5);
const AT_ONCE: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Job {
    Summary(Arc<str>),
    Shard(u32),
    /// Takes the entries that a team has handed in.
    Entries(Arc<str>),
}

/// What is due. The caches tell it of their changes.
#[derive(Default)]
pub struct Agenda {
    due: Mutex<BTreeSet<Job>>,
    wake: Notify,
}

impl Agenda {
    pub fn hear(&self, wakes: &Wakes) {
        let namespaces = wakes.now.iter().chain(&wakes.sweep).filter_map(|task| match task {
            Task::Binding(key) | Task::Policy(key) => Some(key.namespace.clone()),
            Task::Override(_) => None,
        });
        self.add(namespaces.map(Job::Summary));
    }

    fn add(&self, jobs: impl IntoIterator<Item = Job>) {
        let mut due = self.due.lock();
        due.extend(jobs);
        if !due.is_empty() {
            self.wake.notify_one();
        }
    }
}

pub struct Publisher {
    pub agenda: Arc<Agenda>,
    pub cache: Arc<Cache>,
    pub watcher: Client,
    pub writer: Client,
    pub home: String,
}

/// One term as the leader.
struct Term<'a> {
    of: &'a Publisher,
    hasher: RandomState,
    /// A digest of what each Lease says.
    published: Mutex<BTreeMap<Key, u64>>,
    handed_in: Mutex<BTreeMap<Arc<str>, BTreeMap<String, String>>>,
    listed: Notify,
}

impl Publisher {
    /// Runs until it is dropped.
    pub async fn lead(&self) {
        let (hasher, published, handed_in, listed) = Default::default();
        let term = Term { of: self, hasher, published, handed_in, listed };
        let leases = Watch::new(&self.watcher, summary::leases()).in_pages_of(summary::AT_ONCE).run(|it| term.take(it));
        let shards = Watch::new(&self.watcher, history::watched(&self.home)).run(|event| match event {
            Update::Listed(key, _) | Update::Changed(key, _) | Update::Gone(key) => {
                self.agenda.add((0..SHARDS).filter(|it| shard_name(*it) == *key.name).map(Job::Shard));
            }
            Update::Current | Update::Failed(_) => {}
        });
        tokio::join!(leases, shards, term.work());
    }
}

impl Term<'_> {
    fn take(&self, event: Update) {
        let (key, lease) = match event {
            Update::Listed(key, json) | Update::Changed(key, json) => (key, serde_json::from_str(json).ok()),
            Update::Gone(key) => (key, None),
            Update::Current => return self.listed.notify_one(),
            Update::Failed(_) => return,
        };
        if !summary::is_ours(&key.name) {
            return;
        }
        let (contents, mut others) = lease.map(Contents::of_lease).unzip();
        if let (Update::Listed(..), Some(contents)) = (&event, &contents) {
            // The last leader's word on what was serving, for the workloads that have stopped while none was there.
            let served = lines(contents.get(LINES), &key.namespace, &self.of.home).filter(|it| it.served);
            let served: Vec<Key> = served.map(|it| it.key()).collect();
            self.of.cache.have_served(&served);
        }
        others.iter_mut().for_each(|all| all.retain(|name, _| name.starts_with(HANDED_IN)));
        if let Some(entries) = others.filter(|all| !all.is_empty() && *key.name == *HISTORY) {
            self.handed_in.lock().insert(key.namespace.clone(), entries);
            self.of.agenda.add([Job::Entries(key.namespace.clone())]);
        }
        if self.note(key, contents.as_ref()) {
            let is_history = *key.name == *HISTORY;
            self.of.agenda.add([if is_history {
                Job::Shard(shard_of(&key.namespace))
            } else {
                Job::Summary(key.namespace.clone())
            }]);
        }
    }

    /// Says whether that is news.
    fn note(&self, key: &Key, contents: Option<&Contents>) -> bool {
        let (mut published, digest) = (self.published.lock(), contents.map(|it| self.hasher.hash_one(it)));
        let before = match digest {
            Some(digest) => published.insert(key.clone(), digest),
            None => published.remove(key),
        };
        before != digest
    }

    async fn work(&self) {
        self.listed.notified().await;
        let (agenda, mut resting) = (&self.of.agenda, HashMap::<Job, Instant>::new());
        agenda.hear(&Wakes { sweep: self.of.cache.world.read().tasks().collect(), ..Wakes::default() });
        loop {
            agenda.wake.notified().await;
            sleep(GATHER).await;
            resting.retain(|_, until| Instant::now() < *until);
            let due = std::mem::take(&mut *agenda.due.lock());
            let due: BTreeSet<Job> = due.into_iter().map(|job| self.placed(job)).collect();
            let (later, now): (Vec<Job>, Vec<Job>) = due.into_iter().partition(|job| resting.contains_key(job));
            agenda.add(later);
            let mut results = stream::iter(now).map(async |job| (self.run(&job).await, job)).buffer_unordered(AT_ONCE);
            while let Some((result, job)) = results.next().await {
                let rest =
                    result.map(|bytes| Duration::from_secs_f64(bytes as f64 / BANDWIDTH)).unwrap_or_else(|error| {
                        if !error.is_race() && !matches!(error, Error::Fenced) {
                            tracing::warn!(?job, %error, "cannot publish for the namespace's team");
                        }
                        agenda.add([job.clone()]);
                        RETRY
                    });
                resting.insert(job, Instant::now() + rest);
                // Most jobs await nothing, and the Lease is renewed on this same task.
                tokio::task::yield_now().await;
            }
        }
    }

    fn placed(&self, job: Job) -> Job {
        match job {
            Job::Summary(namespace) => {
                Job::Summary(place(&self.of.cache.world.read(), &namespace, &self.of.home).into())
            }
            Job::Shard(_) | Job::Entries(_) => job,
        }
    }

    /// Returns how many bytes it wrote.
    async fn run(&self, job: &Job) -> Result<usize, Error> {
        let Publisher { cache, writer, home, .. } = self.of;
        let wanted: Vec<(Key, Option<Contents>)> = match job {
            Job::Summary(namespace) => {
                let world = cache.world.read();
                let settings = Settings::of(&world.rules.config, namespace);
                let mut pages = pages(&world, namespace, home).into_iter().map(|it| Contents::of_page(it, &settings));
                (0..MOST_PAGES).map(|it| (Key::new(namespace, &summary::page_name(it)), pages.next())).collect()
            }
            Job::Shard(shard) => {
                let (mut entries, _) = history::load_shard(writer, home, Some(*shard)).await?;
                entries.retain(|it| shard_of(&it.object.key.namespace) == *shard);
                let excerpts = teams::excerpts(&cache.world.read(), &entries).into_iter();
                excerpts
                    .map(|(namespace, text)| (Key::new(namespace, HISTORY), Some(Contents::of_history(text))))
                    .collect()
            }
            Job::Entries(namespace) => {
                let texts = self.handed_in.lock().get(namespace).cloned().unwrap_or_default();
                let entries: Vec<_> = texts.values().flat_map(|text| teams::handed_in(text, namespace)).collect();
                history::store(writer, home, &entries).await?;
                summary::forget_handed_in(writer, namespace, texts.keys()).await?;
                self.handed_in.lock().retain(|name, all| name != namespace || *all != texts);
                Vec::new()
            }
        };
        let mut written = 0;
        for (key, contents) in wanted {
            if self.published.lock().get(&key).copied() == contents.as_ref().map(|it| self.hasher.hash_one(it)) {
                continue;
            }
            match &contents {
                Some(contents) => contents.write(writer, &key).await?,
                None => summary::delete(writer, &key).await?,
            }
            self.note(&key, contents.as_ref());
            written += contents.map_or(0, |it| it.size());
        }
        Ok(written)
    }
}
