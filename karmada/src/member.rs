//! Reads a member through Karmada's cluster proxy: whether it has a copy, and whether that copy owns data.

use std::collections::BTreeSet;
use std::time::Duration;

use moorline_model::answer::{Question, Seen};
use moorline_model::names::MANAGED;
use moorline_model::objects::rollout::{self, Rollout};
use moorline_model::objects::{Key, Kind, MetaOnly, Owner, RawMeta, Workload};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::client::found;
use crate::discovery::{Discovery, Resource};
use crate::watch::Pages;
use crate::{Client, Collection, Error, paths};

/// For each request. A member that hangs must not keep a worker for long.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Member<'a> {
    client: Client,
    discovery: &'a Discovery,
    cluster: &'a str,
}

#[derive(Deserialize)]
struct StatefulSet {
    metadata: RawMeta,
    spec: Claims,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Claims {
    volume_claim_templates: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Listing {
    resources: Vec<Resource>,
}

impl<'a> Member<'a> {
    pub(crate) fn new(client: &Client, discovery: &'a Discovery, cluster: &'a str) -> Self {
        Self { client: client.within(PATIENCE), discovery, cluster }
    }

    /// The whole copy.
    pub async fn read(&self, workload: &Workload) -> Result<Option<serde_json::Value>, Error> {
        let copies = self.discovery.templates(&workload.kind).await?.in_member(self.cluster);
        self.client.get(&copies.object(&workload.key)).await
    }

    /// The objects of a kind that have Karmada's label, in one namespace or with an empty name in all.
    pub async fn managed(&self, kind: &Kind, namespace: &str) -> Result<Vec<RawMeta>, Error> {
        let copies = self.discovery.templates(kind).await?.in_member(self.cluster).within(namespace);
        let found = found(Pages::new(&self.client, copies.with_label(MANAGED, "true")).collect::<MetaOnly>().await)?;
        Ok(found.into_iter().flatten().map(|it| it.metadata).collect())
    }

    pub async fn see(&self, workload: &Workload, question: &Question) -> Result<Seen, Error> {
        if let Question::Rollout { .. } = question {
            let rollout = self.read(workload).await?.and_then(|copy| rollout::of(&workload.kind, &copy));
            return Ok(Seen { has_failed: matches!(rollout, Some(Rollout::Failed(_))), ..Seen::default() });
        }
        self.metadata(workload, matches!(question, Question::Data { .. })).await
    }

    pub async fn metadata(&self, workload: &Workload, with_data: bool) -> Result<Seen, Error> {
        let copies = self.discovery.templates(&workload.kind).await?.in_member(self.cluster);
        let object = self.client.get_metadata(&copies.object(&workload.key)).await?;
        let owns_data = match object.as_ref().filter(|_| with_data) {
            Some(copy) => self.owns_any(copy, self.stores(&workload.key).await?).await?,
            None => false,
        };
        Ok(Seen { object, owns_data, has_failed: false })
    }

    /// The objects with data that an object of this key could own. A StatefulSet with claims counts whatever its
    /// retention policy, since operators delete those claims themselves.
    async fn stores(&self, key: &Key) -> Result<Vec<RawMeta>, Error> {
        let of =
            |api_version, plural| Collection::new(api_version, plural).in_member(self.cluster).within(&key.namespace);
        let sets: Vec<StatefulSet> = Pages::new(&self.client, of("apps/v1", "statefulsets")).collect().await?;
        let mut stores: Vec<RawMeta> =
            sets.into_iter().filter(|it| !it.spec.volume_claim_templates.is_empty()).map(|it| it.metadata).collect();
        let cluster_wide =
            [of("v1", "persistentvolumes"), of("v1", "namespaces"), Collection::crds().in_member(self.cluster)];
        for all in cluster_wide.into_iter().filter(|_| key.cluster_wide()).chain([of("v1", "persistentvolumeclaims")]) {
            let found: Vec<MetaOnly> = Pages::new(&self.client, all.metadata()).collect().await?;
            stores.extend(found.into_iter().map(|it| it.metadata));
        }
        Ok(stores)
    }

    /// Climbs from these objects through their owners. An owner that cannot be read is an error only if no other path
    /// leads to the copy.
    async fn owns_any(&self, copy: &RawMeta, mut objects: Vec<RawMeta>) -> Result<bool, Error> {
        let (mut visited, mut unread) = (BTreeSet::from_iter(objects.iter().map(|it| it.uid.clone())), Ok(false));
        while !objects.is_empty() {
            if objects.iter().flat_map(|it| &it.owner_references).any(|owner| owner.uid == copy.uid) {
                return Ok(true);
            }
            for object in std::mem::take(&mut objects) {
                for owner in object.owner_references.iter().filter(|owner| visited.insert(owner.uid.clone())) {
                    match self.owner(owner, &object.namespace).await {
                        Ok(found) => objects.extend(found),
                        Err(error) => unread = Err(error),
                    }
                }
            }
        }
        unread
    }

    /// Its kind may be served only in the member.
    async fn owner(&self, owner: &Owner, namespace: &str) -> Result<Option<RawMeta>, Error> {
        let kind = Kind::new(&owner.api_version, &owner.kind);
        let api = format!("{}/proxy{}", Collection::clusters().item(self.cluster), paths::api(&kind.api_version));
        let listing: Listing = self.client.get(&api).await?.unwrap_or_default();
        let mut served = listing.resources.into_iter();
        let Some(resource) = served.find(|it| it.kind == *kind.name && !it.name.contains('/')) else {
            return Ok(None);
        };
        let key = Key::new(if resource.namespaced { namespace } else { "" }, &owner.name);
        self.client
            .get_metadata(&Collection::new(&kind.api_version, &resource.name).in_member(self.cluster).object(&key))
            .await
    }
}
