//! A watched resource: reads from memory, tells subscribers of changes, and writes through to the API server.

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use http::{Request, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::watch, task::AbortHandle};

use super::{
    Change, Client, Json, Key, Resource,
    client::{Refusal, unless_missing},
    lines,
    store::Store,
};

const RECONNECT: Duration = Duration::from_millis(500);
/// Conflicts that one edit rides out before the work queue's backoff takes over.
const ATTEMPTS: usize = 5;

type Subscriber = Arc<dyn Fn(&Change) + Send + Sync>;

/// The watch ends when this is dropped.
pub struct Cache {
    shared: Arc<Shared>,
    task: AbortHandle,
}

struct Shared {
    client: Client,
    resource: Resource,
    store: Mutex<Store>,
    subscribers: Mutex<Vec<Subscriber>>,
    filled: watch::Sender<bool>,
}

impl Cache {
    pub fn start(client: &Client, resource: Resource) -> Self {
        let shared = Arc::new(Shared {
            client: client.clone(),
            resource,
            store: Mutex::default(),
            subscribers: Mutex::default(),
            filled: watch::Sender::new(false),
        });
        Self { task: tokio::spawn(shared.clone().run()).abort_handle(), shared }
    }

    pub async fn filled(client: &Client, resource: Resource) -> Self {
        let cache = Self::start(client, resource);
        cache.until_filled().await;
        cache
    }

    pub async fn until_filled(&self) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.shared.filled.subscribe().wait_for(|filled| *filled).await;
    }

    pub fn resource(&self) -> &Resource {
        &self.shared.resource
    }

    /// Reports what exists as added, and then every change. Calls may overlap, so subscribers only queue keys.
    pub fn subscribe(&self, subscriber: impl Fn(&Change) + Send + Sync + 'static) {
        let subscriber = Arc::new(subscriber);
        self.shared.subscribers.lock().push(subscriber.clone());
        self.all().into_iter().for_each(|object| subscriber(&Change::Added(object)));
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Value>> {
        self.shared.store.lock().get(key)
    }

    /// Like `get`, but asks the API server while the cache has not been filled.
    pub async fn lookup(&self, key: &Key) -> Result<Option<Arc<Value>>> {
        let filled = *self.shared.filled.borrow();
        if filled { Ok(self.get(key)) } else { self.live(key).await }
    }

    pub async fn live(&self, key: &Key) -> Result<Option<Arc<Value>>> {
        Ok(self.shared.client.find(self.resource(), key).await?.map(Arc::new))
    }

    pub fn all(&self) -> Vec<Arc<Value>> {
        self.shared.store.lock().all()
    }

    pub fn labelled(&self, label: &str, value: &str) -> Vec<Arc<Value>> {
        self.shared.store.lock().labelled(label, value)
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        Ok(self.written(self.shared.client.create(self.resource(), object).await?))
    }

    pub async fn replace(&self, object: &Value) -> Result<Value> {
        Ok(self.written(self.shared.client.replace(&self.resource().path(&object.key()), object).await?))
    }

    /// A merge patch without a precondition.
    pub async fn merge(&self, key: &Key, patch: &Value) -> Result<Value> {
        Ok(self.written(self.shared.client.merge(&self.resource().path(key), patch).await?))
    }

    pub async fn delete(&self, key: &Key) -> Result<()> {
        self.shared.client.delete(self.resource(), key).await
    }

    /// Edits the object if it exists, and writes only if that changed it.
    pub async fn edit(&self, key: &Key, edit: impl Fn(&mut Value)) -> Result<()> {
        self.edit_part(key, "", edit).await
    }

    pub async fn edit_status(&self, key: &Key, edit: impl Fn(&mut Value)) -> Result<()> {
        self.edit_part(key, "/status", edit).await
    }

    /// Edits the object, starting from a blank one if there is none.
    pub async fn upsert(&self, key: &Key, edit: impl Fn(&mut Value) -> Result<()>) -> Result<()> {
        self.update(key, "", |current| {
            let mut object = current.cloned().unwrap_or_else(|| self.blank(key));
            edit(&mut object).map(|()| Some(object))
        })
        .await
    }

    async fn edit_part(&self, key: &Key, subresource: &str, edit: impl Fn(&mut Value)) -> Result<()> {
        let edited = |current: Option<&Value>| {
            let mut object = current.cloned();
            object.iter_mut().for_each(&edit);
            Ok(object)
        };
        unless_missing(self.update(key, subresource, edited).await).map(drop)
    }

    async fn update(
        &self,
        key: &Key,
        subresource: &str,
        next: impl Fn(Option<&Value>) -> Result<Option<Value>>,
    ) -> Result<()> {
        let (client, path) = (&self.shared.client, self.resource().path(key) + subresource);
        let (mut current, mut attempt) = (self.get(key), 1);
        loop {
            let answer = match (current.as_deref(), next(current.as_deref())?) {
                (None, Some(new)) => client.create(self.resource(), &new).await,
                (Some(old), Some(new)) if *old != new => client.replace(&path, &new).await,
                _ => return Ok(()),
            };
            match answer {
                Err(error) if Refusal::is(&error, StatusCode::CONFLICT) && attempt < ATTEMPTS => attempt += 1,
                answer => return answer.map(|object| drop(self.written(object))),
            }
            current = self.live(key).await?;
        }
    }

    fn blank(&self, key: &Key) -> Value {
        let Resource { api_version, kind, .. } = self.resource();
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": key.namespace, "name": key.name}})
    }

    fn written(&self, object: Value) -> Value {
        self.shared.record(|store| store.written(object.clone()));
        object
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Shared {
    fn record(&self, update: impl FnOnce(&mut Store) -> Vec<Change>) {
        // Both locks are released before subscribers run, since those read caches too.
        let changes = update(&mut self.store.lock());
        let subscribers = self.subscribers.lock().clone();
        for change in &changes {
            subscribers.iter().for_each(|subscriber| subscriber(change));
        }
    }

    async fn run(self: Arc<Self>) {
        loop {
            if let Err(error) = self.list_and_watch().await {
                tracing::debug!(kind = %self.resource.kind, "watch failed: {error:#}");
            }
            tokio::time::sleep(RECONNECT).await;
        }
    }

    async fn list_and_watch(&self) -> Result<()> {
        let path = self.resource.collection("");
        let mut list = self.client.get(&path).await?;
        let mut objects: Vec<Value> = serde_json::from_value::<Option<_>>(list["items"].take())?.unwrap_or_default();
        for object in &mut objects {
            // Lists of built-in kinds leave these out of their items.
            object.put(&["apiVersion"], &*self.resource.api_version);
            object.put(&["kind"], &*self.resource.kind);
        }
        self.record(|store| store.listed(objects, list.revision()));
        self.filled.send_replace(true);

        let request = Request::get(format!("{path}?watch=true&resourceVersion={}", list.revision()));
        let response = self.client.send(request.body(Vec::new())?).await?;
        ensure!(response.status().is_success(), "status {}", response.status());
        let mut events = pin!(lines(response.into_body()));
        while let Some(line) = events.try_next().await? {
            let mut event: Value = serde_json::from_str(&line)?;
            ensure!(event["type"] != "ERROR", "{}", event["object"]["message"].text());
            self.record(|store| store.watched(event["object"].take(), event["type"] != "DELETED"));
        }
        Ok(())
    }
}

/// The namespaced and the cluster-scoped variant of a kind, told apart by a key's namespace.
pub struct Pair {
    pub namespaced: Cache,
    pub global: Cache,
}

impl Pair {
    pub async fn filled(client: &Client, namespaced: Resource, global: Resource) -> Self {
        Self { namespaced: Cache::filled(client, namespaced).await, global: Cache::filled(client, global).await }
    }

    pub fn of(&self, key: &Key) -> &Cache {
        if key.namespace.is_empty() { &self.global } else { &self.namespaced }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Value>> {
        self.of(key).get(key)
    }

    pub fn all(&self) -> Vec<Arc<Value>> {
        [self.namespaced.all(), self.global.all()].concat()
    }

    pub fn labelled(&self, label: &str, value: &str) -> Vec<Arc<Value>> {
        [self.namespaced.labelled(label, value), self.global.labelled(label, value)].concat()
    }

    pub async fn edit(&self, key: &Key, edit: impl Fn(&mut Value)) -> Result<()> {
        self.of(key).edit(key, edit).await
    }

    pub fn subscribe(&self, subscriber: impl Fn(&Change) + Clone + Send + Sync + 'static) {
        self.namespaced.subscribe(subscriber.clone());
        self.global.subscribe(subscriber);
    }
}
