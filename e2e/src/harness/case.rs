//! What a scenario holds: a namespace of its own, ways to act as a user, and a list of what to clear away afterwards.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use serde_json::json;

use super::Step;
use super::round::Cue;
use crate::bed::api::Api;
use crate::bed::object::Object;
use crate::bed::shell::Shell;
use crate::bed::{self, Bed, POLICY_API};

/// Keeps Karmada from copying a namespace to the members, which run no controller that could delete it again.
pub const STAYS_HOME: &str = "namespace.karmada.io/skip-auto-propagation";

#[derive(Clone)]
pub struct Case(Arc<State>);

pub struct State {
    pub bed: Arc<Bed>,
    /// Karmada's API server, as its administrator.
    pub api: Api,
    /// Exists in the control plane and in every member. Also prefixes the scenario's cluster-scoped names.
    pub namespace: String,
    cue: Arc<Cue>,
    pub(super) owned: Mutex<BTreeMap<String, Object>>,
    /// By member and path, the trail that an object must still show when the scenario ends.
    pub(super) expected: Mutex<BTreeMap<(String, String), (Object, String)>>,
}

impl Deref for Case {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Case {
    pub(super) fn new(bed: Arc<Bed>, name: &str, cue: Arc<Cue>) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        // Free of the scenario's own words, so that a message cannot pass a check merely by naming the namespace.
        let area = name.split(':').next().unwrap_or_default();
        let namespace = format!("{}{:03}", &area[..2.min(area.len())], COUNT.fetch_add(1, Ordering::Relaxed));
        let api = bed.fleet.api.clone();
        Self(Arc::new(State { bed, api, namespace, cue, owned: Mutex::default(), expected: Mutex::default() }))
    }

    pub(super) async fn set_up(&self) -> Result<()> {
        let namespace = bed::namespace(&self.namespace).label(STAYS_HOME, "true");
        // A member that another round has stopped is of no use to this scenario, so its error is none either.
        join_all(self.bed.fleet.members.iter().map(|member| member.api.apply(&namespace))).await;
        self.api.apply(&namespace).await.map(drop)
    }

    /// Waits until the round has taken this step.
    pub async fn step(&self, step: Step) -> Result<()> {
        self.cue.wait_for(step).await
    }

    /// Has the objects deleted when the scenario ends.
    pub fn own(&self, objects: &[&Object]) {
        self.owned.lock().extend(objects.iter().map(|object| (object.path(), (*object).clone())));
    }

    /// Applies objects to the control plane, in order.
    pub async fn apply(&self, objects: &[&Object]) -> Result<()> {
        self.own(objects);
        for object in objects {
            self.api.apply(object).await?;
        }
        Ok(())
    }

    /// Deletes objects from the control plane, in order, and does not wait for them to go.
    pub async fn delete(&self, objects: &[&Object]) -> Result<()> {
        for object in objects {
            self.api.delete(object).await?;
        }
        Ok(())
    }

    /// A member's API server, as its administrator.
    pub fn member(&self, name: &str) -> Result<&Api> {
        Ok(&self.bed.fleet.member(name)?.api)
    }

    /// Makes this scenario's new replicas take so long to become ready, in every member.
    pub fn pods_take(&self, delay: Duration) {
        self.bed.fleet.members.iter().for_each(|member| member.pods.take(&self.namespace, delay));
    }

    /// Gives these clusters the label that [`Object::on_labelled`] selects, or takes it away.
    pub async fn label_clusters(&self, names: &[&str], labelled: bool) -> Result<()> {
        let patch = json!({"metadata": {"labels": {&self.namespace: labelled.then_some("true")}}});
        let clusters: Vec<_> = names.iter().map(|name| bed::cluster(name)).collect();
        try_join_all(clusters.iter().map(|cluster| self.api.patch(cluster, patch.clone()))).await.map(drop)
    }

    /// `moorline WORDS`, in this scenario's namespace.
    pub fn moorline(&self, words: &str) -> Result<Shell> {
        self.bed.moorline.command(&format!("-n {} {words}", self.namespace))
    }

    /// `kubectl WORDS` or `helm WORDS`, in this scenario's namespace.
    pub fn tool(&self, name: &str, words: &str) -> Shell {
        Shell::tool(&self.bed.fleet, name, &format!("{words} -n {}", self.namespace))
    }

    /// Writes a file into the scenario's own folder, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write(&path, contents)?;
        Ok(path)
    }

    pub fn folder(&self) -> PathBuf {
        self.bed.fleet.servers.folder.join(&self.namespace)
    }

    /// Deletes the templates and then the policies, so that later disruptions have less to move.
    pub(super) async fn tear_down(&self) {
        let mut owned: Vec<_> = self.owned.lock().values().cloned().collect();
        owned.sort_by_key(|object| (object.text("/apiVersion") == POLICY_API, object.kind().contains("Override")));
        for object in owned {
            // Many are gone already, and what stays is confined to this namespace.
            let _ = self.api.delete(&object).await;
        }
    }
}
