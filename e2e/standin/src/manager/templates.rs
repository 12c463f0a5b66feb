//! Watches every kind that the control plane serves, in its preferred version, as kinds come and go.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::Notify, time::timeout};

use crate::{
    kit::{Cache, Change, Client, Discovery, Json, Key, Resource, discover},
    names,
    resources::CRDS,
};

/// Discovery trails a CRD's own events by a moment. The wait also folds a burst of CRDs into few passes.
const DISCOVERY_LAG: Duration = Duration::from_millis(200);
/// For what CRD events miss.
const REDISCOVER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    api_version: String,
    name: String,
}

impl Kind {
    /// Reads an object, a reference or a selector.
    pub fn of(typed: &Value) -> Self {
        Self { api_version: typed["apiVersion"].text().into(), name: typed.kind().into() }
    }

    fn served_as(resource: &Resource) -> Self {
        Self { api_version: resource.api_version.to_string(), name: resource.kind.to_string() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template {
    pub kind: Kind,
    pub key: Key,
}

impl Template {
    pub fn of(object: &Value) -> Self {
        Self { kind: Kind::of(object), key: object.key() }
    }

    pub fn referenced(reference: &Value) -> Self {
        Self { kind: Kind::of(reference), key: Key::referenced(reference) }
    }

    pub fn binding(&self) -> Key {
        names::binding(&self.kind.name, &self.key)
    }
}

/// A binding's `spec.resource`. The `resourceVersion` is how an edit of the template reaches the Works.
pub fn reference(template: &Value) -> Value {
    let mut reference = json!({"apiVersion": template["apiVersion"], "kind": template["kind"]});
    for field in ["namespace", "name", "uid", "resourceVersion"] {
        reference.put(&[field], template["metadata"][field].clone());
    }
    reference
}

/// An object without the fields that change on their own.
pub fn specification(object: &Value) -> Value {
    let mut object = object.clone();
    object.unset(&["status"]);
    object.unset(&["metadata", "resourceVersion"]);
    object
}

type Subscriber = Arc<dyn Fn(&Change) + Send + Sync>;

#[derive(Default)]
pub struct Templates {
    caches: Mutex<HashMap<Kind, Arc<Cache>>>,
    served: Mutex<HashMap<Kind, Resource>>,
    subscribers: Mutex<Vec<Subscriber>>,
}

impl Templates {
    pub async fn start(client: &Client) -> Arc<Self> {
        let templates = Arc::new(Self::default());
        while !templates.refresh(client).await {
            tokio::time::sleep(DISCOVERY_LAG).await;
        }
        for cache in templates.caches() {
            // A kind that cannot be listed must not hold up the rest.
            let _ = timeout(REDISCOVER, cache.until_filled()).await;
        }

        let crd_changed = Arc::new(Notify::new());
        if let Ok(crds) = templates.cache(&Kind::served_as(&CRDS)) {
            let crd_changed = crd_changed.clone();
            crds.subscribe(move |_| crd_changed.notify_one());
        }
        let (this, client) = (templates.clone(), client.clone());
        tokio::spawn(async move {
            loop {
                let _ = timeout(REDISCOVER, crd_changed.notified()).await;
                tokio::time::sleep(DISCOVERY_LAG).await;
                this.refresh(&client).await;
            }
        });
        templates
    }

    /// Reports objects of every kind, later kinds included, but not changes to their status alone.
    pub fn subscribe(&self, subscriber: impl Fn(&Change) + Send + Sync + 'static) {
        let subscriber: Subscriber = Arc::new(move |change| match change {
            Change::Updated { old, new } if specification(old) == specification(new) => {}
            _ => subscriber(change),
        });
        let mut subscribers = self.subscribers.lock();
        self.caches().iter().for_each(|cache| attach(cache, &subscriber));
        subscribers.push(subscriber);
    }

    pub fn resource(&self, kind: &Kind) -> Result<Resource> {
        self.served.lock().get(kind).cloned().with_context(|| format!("{kind:?} is not served"))
    }

    pub fn cache(&self, kind: &Kind) -> Result<Arc<Cache>> {
        self.caches.lock().get(kind).cloned().with_context(|| format!("{kind:?} is not watched"))
    }

    pub fn get(&self, template: &Template) -> Option<Arc<Value>> {
        self.cache(&template.kind).ok()?.get(&template.key)
    }

    /// Like `get`, but makes sure that an absent template is not just late.
    pub async fn fetch(&self, template: &Template) -> Result<Option<Arc<Value>>> {
        match self.get(template) {
            None => self.cache(&template.kind)?.live(&template.key).await,
            found => Ok(found),
        }
    }

    fn caches(&self) -> Vec<Arc<Cache>> {
        self.caches.lock().values().cloned().collect()
    }

    async fn refresh(&self, client: &Client) -> bool {
        let found = discover(client).await.inspect_err(|error| tracing::info!("discovery failed: {error:#}"));
        found.map(|found| self.follow(client, &found)).is_ok()
    }

    fn follow(&self, client: &Client, found: &Discovery) {
        let served = found.served.iter().map(|served| (Kind::served_as(&served.resource), served.resource.clone()));
        let served: HashMap<_, _> = served.collect();
        self.caches.lock().retain(|kind, _| served.contains_key(kind));
        *self.served.lock() = served;

        let subscribers = self.subscribers.lock();
        let mut seen = HashSet::new();
        for resource in found.served.iter().filter(|served| served.watchable).map(|served| &served.resource) {
            let preferred = seen.insert((resource.group(), &resource.plural));
            let kind = Kind::served_as(resource);
            if preferred && can_propagate(resource) && self.cache(&kind).is_err() {
                let cache = Arc::new(Cache::start(client, resource.clone()));
                self.caches.lock().insert(kind, cache.clone());
                subscribers.iter().for_each(|subscriber| attach(&cache, subscriber));
            }
        }
    }
}

fn attach(cache: &Cache, subscriber: &Subscriber) {
    let subscriber = subscriber.clone();
    cache.subscribe(move |change| subscriber(change));
}

fn can_propagate(resource: &Resource) -> bool {
    !resource.group().ends_with(".karmada.io") && !matches!(&*resource.kind, "Event" | "Lease")
}
