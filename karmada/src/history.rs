//! Reads and writes the history's ConfigMaps. Any number of processes may write, each on the condition that nobody else has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use moorline_model::history::{self, Entry, FORMAT, SHARDS, shard_name, shard_of};
use moorline_model::names::MOORLINE;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::watch::Pages;
use crate::{Client, Collection, Error};

/// Entries that come within this time share one write.
const GATHER: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(5);
const RACES: usize = 10;
/// More than the shards hold. While nothing can be written, the oldest entries beyond this are dropped.
const BACKLOG: usize = 12_000;
/// How long a server that is stopping spends on its last entries.
const LAST_WRITE: Duration = Duration::from_secs(2);

fn maps(home: &str) -> Collection {
    Collection::new("v1", "configmaps").within(home)
}

/// The history's own, among others.
pub fn watched(home: &str) -> Collection {
    maps(home).metadata().with_label("app.kubernetes.io/name", MOORLINE)
}

pub fn paths(home: &str) -> impl Iterator<Item = String> {
    (0..SHARDS).map(|shard| maps(home).item(&shard_name(shard)))
}

async fn shard(client: &Client, home: &str, shard: u32) -> Result<Value, Error> {
    Ok(Pages::new(client, maps(home).named(&shard_name(shard))).collect().await?.pop().unwrap_or_default())
}

fn lines(map: &Value) -> &str {
    map["data"][FORMAT].as_str().unwrap_or_default()
}

/// At least the entries of one namespace and the cluster-wide ones, or with none, all. Also counts the lines that are damaged.
pub async fn load(client: &Client, home: &str, namespace: Option<&str>) -> Result<(Vec<Entry>, usize), Error> {
    load_shard(client, home, namespace.map(shard_of)).await
}

/// The same for all the namespaces of one shard.
pub async fn load_shard(client: &Client, home: &str, only: Option<u32>) -> Result<(Vec<Entry>, usize), Error> {
    let wanted = (0..SHARDS).filter(|it| only.is_none_or(|only| [only, shard_of("")].contains(it)));
    let maps = try_join_all(wanted.map(|it| shard(client, home, it))).await?;
    Ok(history::read(maps.iter().map(lines)))
}

/// Storing an entry twice does no harm, so a failure can be retried whole.
pub async fn store(client: &Client, home: &str, entries: &[Entry]) -> Result<(), Error> {
    let mut by_shard = BTreeMap::<u32, Vec<Entry>>::new();
    entries.iter().for_each(|it| by_shard.entry(shard_of(&it.object.key.namespace)).or_default().push(it.clone()));
    for (number, entries) in by_shard {
        let mut races = 0;
        while let Err(error) = add(client, home, number, &entries).await {
            races += 1;
            if !error.is_race() || races > RACES {
                return Err(error);
            }
        }
    }
    Ok(())
}

async fn add(client: &Client, home: &str, number: u32, entries: &[Entry]) -> Result<(), Error> {
    let (stored, name) = (shard(client, home, number).await?, shard_name(number));
    let text = history::append(lines(&stored), entries);
    if text == lines(&stored) {
        return Ok(());
    }
    let version = &stored["metadata"]["resourceVersion"];
    let metadata = json!({"name": name, "resourceVersion": version, "labels": {"app.kubernetes.io/name": MOORLINE}});
    let map = json!({"metadata": metadata, "data": {FORMAT: text}});
    if stored.is_null() {
        client.create(&maps(home).path(), &map).await
    } else {
        client.patch(&maps(home).item(&name), &map).await
    }
    .map(drop)
}

/// Writes entries in the background, so that they delay neither an admission nor a step.
pub struct Journal {
    client: Client,
    home: String,
    waiting: Mutex<Vec<Entry>>,
    writing: tokio::sync::Mutex<()>,
    wake: Notify,
}

impl Journal {
    pub fn start(client: &Client, home: &str) -> Arc<Self> {
        let (waiting, writing, wake) = Default::default();
        let journal = Arc::new(Self { client: client.clone(), home: home.into(), waiting, writing, wake });
        let writer = journal.clone();
        tokio::spawn(async move {
            loop {
                writer.wake.notified().await;
                tokio::time::sleep(GATHER).await;
                while let Err(error) = writer.write().await {
                    if !matches!(error, Error::Fenced) {
                        tracing::warn!(%error, "the history cannot be written yet");
                    }
                    tokio::time::sleep(RETRY).await;
                }
            }
        });
        journal
    }

    pub fn record(&self, entries: impl IntoIterator<Item = Entry>) {
        let mut waiting = self.waiting.lock();
        waiting.extend(entries);
        let excess = waiting.len().saturating_sub(BACKLOG);
        waiting.drain(..excess);
        if !waiting.is_empty() {
            self.wake.notify_one();
        }
    }

    pub async fn finish(&self) {
        if !matches!(tokio::time::timeout(LAST_WRITE, self.write()).await, Ok(Ok(()))) {
            tracing::warn!("the last entries of the history were not written");
        }
    }

    async fn write(&self) -> Result<(), Error> {
        let _turn = self.writing.lock().await;
        let mut entries = std::mem::take(&mut *self.waiting.lock());
        let stored = store(&self.client, &self.home, &entries).await;
        if stored.is_err() {
            let mut waiting = self.waiting.lock();
            entries.append(&mut waiting);
            *waiting = entries;
        }
        stored
    }
}
