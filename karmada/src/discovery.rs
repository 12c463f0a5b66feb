//! Which kinds the API server serves, and under what names.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource as Resource;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use moorline_model::objects::Kind;
use parking_lot::Mutex;

use crate::{Client, Collection, Error, paths};

/// Remembers what it has found. A kind that it does not know is always asked for again: its CRD may be new.
#[derive(Clone)]
pub struct Discovery {
    client: Client,
    known: Arc<Mutex<BTreeMap<Kind, Resource>>>,
    /// By group, the preferred one first.
    versions: Arc<Mutex<BTreeMap<String, Vec<String>>>>,
}

impl Discovery {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), known: Arc::default(), versions: Arc::default() }
    }

    pub fn knows(&self, kind: &Kind) -> bool {
        self.known.lock().contains_key(kind)
    }

    pub fn forget(&self, kind: &Kind) {
        self.known.lock().remove(kind);
    }

    pub async fn resource(&self, kind: &Kind) -> Result<Option<Resource>, Error> {
        if !self.knows(kind) && !kind.api_version.is_empty() {
            self.read(&kind.api_version).await?;
        }
        Ok(self.known.lock().get(kind).cloned())
    }

    /// The version of a served kind that Karmada goes by, if that is another: the first of its group that has it.
    pub async fn better_than(&self, kind: &Kind) -> Result<Option<Kind>, Error> {
        let group = kind.group();
        let known = self.versions.lock().get(group).cloned();
        let versions = match known {
            _ if group.is_empty() || group == "apps" => return Ok(None),
            Some(versions) => versions,
            None => {
                let listing = self.client.get::<APIGroup>(&paths::api_group(group)).await?.unwrap_or_default();
                let listed = listing.preferred_version.into_iter().chain(listing.versions);
                let versions: Vec<String> = listed.map(|it| it.group_version).collect();
                self.versions.lock().insert(group.into(), versions.clone());
                versions
            }
        };
        for version in versions.iter().take_while(|it| ***it != *kind.api_version) {
            let better = Kind::new(version, &kind.name);
            if self.resource(&better).await?.is_some() {
                return Ok(self.resource(kind).await?.map(|_| better));
            }
        }
        Ok(None)
    }

    /// The templates of a kind, as metadata.
    pub async fn templates(&self, kind: &Kind) -> Result<Collection, Error> {
        let resource = self
            .resource(kind)
            .await?
            .ok_or_else(|| Error::NotServed(format!("{} {}", kind.api_version, kind.name)))?;
        Ok(Collection::new(&kind.api_version, &resource.name).metadata())
    }

    /// The kinds of these group versions, and any others that are known by now.
    pub async fn of(&self, api_versions: &[&str]) -> Result<BTreeMap<Kind, Resource>, Error> {
        futures::future::try_join_all(api_versions.iter().map(|it| self.read(it))).await?;
        Ok(self.known.lock().clone())
    }

    /// Everything, leaving out groups that do not answer: one broken aggregated API is common.
    pub async fn all(&self) -> Result<BTreeMap<Kind, Resource>, Error> {
        let groups = self.client.get::<APIGroupList>("/apis").await?.unwrap_or_default().groups;
        let mut versions: Vec<String> =
            groups.into_iter().flat_map(|it| it.versions).map(|it| it.group_version).collect();
        versions.push("v1".into());
        self.known.lock().retain(|kind, _| versions.iter().any(|version| **version == *kind.api_version));
        futures::stream::iter(versions)
            .for_each_concurrent(8, |version| async move { _ = self.read(&version).await })
            .await;
        Ok(self.known.lock().clone())
    }

    async fn read(&self, api_version: &str) -> Result<(), Error> {
        let resources = self.client.get::<APIResourceList>(&paths::api(api_version)).await?.map(|it| it.resources);
        let whole_objects = resources.into_iter().flatten().filter(|resource| !resource.name.contains('/'));
        let mut known = self.known.lock();
        known.retain(|kind, _| *kind.api_version != *api_version);
        known.extend(whole_objects.map(|resource| (Kind::new(api_version, &resource.kind), resource)));
        Ok(())
    }
}
