//! Carries out one step: confirms what it rests on, then writes on the condition that the object has not changed.

use std::collections::BTreeMap;

use moorline_model::decision::{Change, Confirm, Step, Target};
use moorline_model::objects::{MetaOnly, Template, Workload};
use moorline_model::world::{Fact, Source};

use crate::discovery::Discovery;
use crate::watch::Pages;
use crate::{Client, Collection, Error};

#[derive(Clone)]
pub struct Actor {
    pub client: Client,
    pub discovery: Discovery,
}

/// The path of a policy, an override, a binding or a Work.
pub fn path(target: &Target) -> String {
    Collection::of_karmada(&target.kind()).object(target.key())
}

impl Actor {
    /// Returns the object as the write left it, for the kinds whose caches take that.
    pub async fn apply(&self, step: &Step) -> Result<Option<Fact>, Error> {
        for fact in &step.confirm {
            if !self.holds(fact).await? {
                return Err(Error::Stale);
            }
        }
        let (collection, source) = match &step.target {
            Target::Template(workload) => (self.discovery.templates(&workload.kind).await?, None),
            target @ Target::Policy(_) => (Collection::of_karmada(&target.kind()), Some(Source::Policies)),
            target @ Target::Override(_) => (Collection::of_karmada(&target.kind()), Some(Source::Overrides)),
            target @ Target::Binding(_) => (Collection::of_karmada(&target.kind()), Some(Source::Bindings)),
            target => (Collection::of_karmada(&target.kind()), None),
        };
        let key = step.target.key();
        let reply = match &step.change {
            Change::Patch(edit) | Change::PatchStatus(edit) => {
                let subresource = if matches!(step.change, Change::PatchStatus(_)) { "/status" } else { "" };
                let patch = edit.clone().set(&["metadata", "resourceVersion"], &step.version);
                self.client.patch(&format!("{}{subresource}", collection.object(key)), &patch.0).await?
            }
            Change::Create(object) => self.client.create(&collection.within(&key.namespace).path(), object).await?,
            Change::Delete => {
                return self.client.delete(&collection.object(key), Some(&step.version)).await.map(|()| None);
            }
        };
        Ok(source.and_then(|source| source.decode(&reply).ok()))
    }

    /// Asks by a list of one name. The right to `get` every kind would include `clusters/proxy`, and so the members.
    pub async fn template(&self, workload: &Workload) -> Result<Option<Template>, Error> {
        let named =
            self.discovery.templates(&workload.kind).await?.within(&workload.key.namespace).named(&workload.key.name);
        let mut found: Vec<MetaOnly> = Pages::new(&self.client, named).collect().await?;
        Ok(found.pop().map(|object| Template::new(&workload.kind, object.metadata)))
    }

    async fn holds(&self, fact: &Confirm) -> Result<bool, Error> {
        Ok(match fact {
            Confirm::Policy(meta) => {
                let live = self.client.get::<MetaOnly>(&path(&Target::Policy(meta.key.clone()))).await?;
                live.is_some_and(|live| *live.metadata.resource_version == *meta.version)
            }
            Confirm::Template(workload, cached) => {
                self.template(workload).await?.is_some_and(|live| live.same_as(cached))
            }
            Confirm::Policies(namespace, cached) => {
                let [namespaced, cluster_wide] = Collection::policies().map(Collection::metadata);
                let mut live: Vec<MetaOnly> = Pages::new(&self.client, cluster_wide).collect().await?;
                if !namespace.is_empty() {
                    live.extend(Pages::new(&self.client, namespaced.within(namespace)).collect().await?);
                }
                let cached: BTreeMap<_, _> = cached.iter().map(|meta| (&meta.key, &*meta.version)).collect();
                // One that has gone since, or is going, cannot be a successor.
                let mut live = live.iter().map(|it| &it.metadata).filter(|it| it.deletion_timestamp.is_none());
                live.all(|it| cached.get(&it.key()) == Some(&&*it.resource_version))
            }
        })
    }
}
