//! Carries out one step: confirms what it rests on, then writes on the condition that the object has not changed.

use moorline_model::answer::{Change, Confirm, Decision, Step};
use moorline_model::objects::{MetaOnly, Target, Template, Workload};
use moorline_model::world::{Fact, Source};

use crate::client::decode;
use crate::discovery::Discovery;
use crate::member::Member;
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
            if !self.is_true_of(fact).await? {
                return Err(Error::Stale);
            }
        }
        let (collection, source) = match &step.target {
            Target::Template(workload) => (self.discovery.templates(&workload.kind).await?, None),
            target @ Target::Policy(_) => (Collection::of_karmada(&target.kind()), Some(Source::Policies)),
            target @ Target::Override(_) => (Collection::of_karmada(&target.kind()), Some(Source::Overrides)),
            target @ Target::Binding(_) => (Collection::of_karmada(&target.kind()), Some(Source::Bindings)),
            target @ Target::Work(_) => (Collection::of_karmada(&target.kind()), None),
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

    /// Makes the read that a decision without a step asks for, and adds its answer.
    pub async fn look(&self, mut decision: Decision) -> Decision {
        let Some(look) = decision.look.take().filter(|_| decision.step.is_none()) else { return decision };
        let seen = self.member(&look.cluster).see(&look.workload, &look.question).await;
        if let Err(error) = &seen {
            tracing::debug!(workload = %look.workload, cluster = look.cluster, %error, "cannot read the copy");
        }
        decision.then(look.answer(seen))
    }

    pub fn member<'a>(&'a self, cluster: &'a str) -> Member<'a> {
        Member::new(&self.client, &self.discovery, cluster)
    }

    pub async fn template(&self, workload: &Workload) -> Result<Option<Template>, Error> {
        let mut found: Vec<MetaOnly> = Pages::new(&self.client, self.only(workload).await?).collect().await?;
        Ok(found.pop().map(|object| Template::new(&workload.kind, object.metadata)))
    }

    /// A list of one name. The right to `get` every kind would include `clusters/proxy`, and so the members.
    async fn only(&self, workload: &Workload) -> Result<Collection, Error> {
        Ok(self.discovery.templates(&workload.kind).await?.within(&workload.key.namespace).named(&workload.key.name))
    }

    async fn is_true_of(&self, fact: &Confirm) -> Result<bool, Error> {
        let collections = match fact {
            Confirm::Policy(meta) => {
                let kind = Target::Policy(meta.key.clone()).kind();
                vec![Collection::of_karmada(&kind).within(&meta.key.namespace).named(&meta.key.name)]
            }
            Confirm::Template(workload, _) | Confirm::Deleted(workload, _) => vec![self.only(workload).await?],
            Confirm::Policies(namespace, _) => {
                let [namespaced, cluster_wide] = Collection::policies();
                [cluster_wide]
                    .into_iter()
                    .chain((!namespace.is_empty()).then(|| namespaced.within(namespace)))
                    .collect()
            }
            Confirm::Binding(key, _) => {
                vec![
                    Collection::of_karmada(&Target::Binding(key.clone()).kind())
                        .within(&key.namespace)
                        .named(&key.name),
                ]
            }
            Confirm::Reach(it, _) => Collection::bindings_under(&it.meta.key, &it.selectors),
            Confirm::Unserved(kinds) => {
                kinds.iter().for_each(|kind| self.discovery.forget(kind));
                let found =
                    futures::future::try_join_all(kinds.iter().map(|kind| self.discovery.resource(kind))).await?;
                return Ok(found.iter().any(Option::is_none));
            }
        };
        for collection in collections {
            let mut pages = Pages::new(&self.client, collection.metadata());
            while let Some(page) = pages.next().await? {
                let live = page.iter().map(|it| decode::<MetaOnly>("a list", it.get()).map(|it| it.metadata));
                if !fact.is_true_of(&live.collect::<Result<Vec<_>, _>>()?) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
