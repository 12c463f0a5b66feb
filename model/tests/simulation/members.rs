//! The member clusters, and Karmada's execution of Works in them.

use std::collections::{BTreeMap, BTreeSet};

use moorline_model::answer::Seen;
use moorline_model::names::MANAGED;
use moorline_model::objects::RawMeta;
use serde_json::{Value, json};

use crate::api::{Api, Table, is_live, name};
use crate::karmada::{DEPENDENCY, binding};

/// A workload and a cluster.
pub type Place = (&'static str, &'static str);

/// A workload in a member.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Copy {
    pub replicas: u64,
    pub ready: u64,
    /// How often its template had been edited.
    pub edits: u64,
    pub overridden: bool,
    /// It was rendered without the override at a time when that was not allowed.
    pub premature: bool,
}

pub enum Effect {
    Written(Option<Copy>, Copy),
    Deleted(Copy),
}

#[derive(Clone, Default)]
pub struct Members {
    pub copies: BTreeMap<Place, Copy>,
    pub down: BTreeSet<&'static str>,
    /// No new replica gets ready in these.
    pub stalled: BTreeSet<&'static str>,
    /// Karmada's cache lacks the next workload that is withdrawn, so it only lets the Work go.
    pub misses_a_deletion: bool,
    missed: BTreeSet<Place>,
}

pub fn work_name(workload: &str, cluster: &str) -> String {
    [workload, "-", cluster].concat()
}

impl Members {
    /// Carries out a Work.
    pub fn execute(&mut self, api: &mut Api, place @ (workload, cluster): Place) -> Option<Effect> {
        let is_withdrawn = |api: &Api| {
            let is_recorded = |loss: &Value| loss.as_str().is_some_and(|it| it.contains("removed"));
            binding(api, workload).is_some_and(|it| {
                it["spec"]["placement"].is_null() && is_recorded(&it["metadata"]["annotations"]["moorline.dev/loss"])
            })
        };
        // What is left once a policy takes the workload back is no longer Moorline's to remove.
        if self.missed.contains(&place) && !is_withdrawn(api) && self.missed.remove(&place) {
            self.copies.remove(&place);
        }
        let work = api.get(Table::Works, &work_name(workload, cluster)).filter(|_| !self.down.contains(cluster))?;
        let (spec, before) = (&work["spec"], self.copies.get(&place).copied());
        let manifest = &spec["workload"]["manifests"][0];
        let replicas = manifest["spec"]["replicas"].as_u64().unwrap_or(0);
        let ready = before.map_or(0, |it| it.ready.min(replicas));
        let copy = Copy {
            replicas,
            ready,
            edits: manifest["edits"].as_u64().unwrap_or(0),
            overridden: manifest["overridden"] == true,
            premature: manifest["premature"] == true,
        };
        if !is_live(&work) {
            api.patch(Table::Works, name(&work), &json!({"metadata": {"finalizers": null}}));
            // A preserved Work is written one last time, paused or not.
            let is_preserved = spec["preserveResourcesOnDeletion"] == true;
            if is_preserved
                || workload == DEPENDENCY
                || !is_withdrawn(api)
                || !std::mem::take(&mut self.misses_a_deletion)
            {
                let last = self.copies.remove(&place)?;
                return Some(if is_preserved { Effect::Written(before, copy) } else { Effect::Deleted(last) });
            }
            self.missed.insert(place);
            return None;
        }
        let is_suspended = spec["suspendDispatching"] == true;
        if !is_suspended {
            self.copies.insert(place, copy);
        }
        // The status of an applied Work follows the member, also while it is suspended.
        let held = self.copies.get(&place).filter(|_| !is_suspended || !work["status"].is_null())?;
        let (health, reported) =
            (if held.ready == held.replicas { "Healthy" } else { "Unhealthy" }, &work["status"]["manifestStatuses"][0]);
        if reported["health"] != health || reported["status"]["readyReplicas"] != held.ready {
            let member = json!({"health": health, "status": {"readyReplicas": held.ready}});
            let status = json!({"conditions": [{"type": "Applied", "status": "True"}], "manifestStatuses": [member]});
            api.patch(Table::Works, name(&work), &json!({"status": status}));
        }
        (!is_suspended && before != Some(copy)).then_some(Effect::Written(before, copy))
    }

    /// Says whether any Pod became ready.
    pub fn start_pods(&mut self) -> bool {
        let starting = self
            .copies
            .iter_mut()
            .filter(|((_, cluster), copy)| copy.ready < copy.replicas && !self.stalled.contains(cluster));
        starting.map(|(_, copy)| copy.ready = copy.replicas).count() > 0
    }

    pub fn ready(&self, workload: &str) -> u64 {
        self.copies.iter().filter(|((it, _), _)| *it == workload).map(|(_, copy)| copy.ready).sum()
    }

    pub fn clusters_of(&self, workload: &str) -> impl Iterator<Item = &'static str> {
        self.copies.keys().filter(move |(it, _)| *it == workload).map(|(_, cluster)| *cluster)
    }

    /// What the cluster proxy answers.
    pub fn read(&self, workload: &str, cluster: &str) -> Result<Seen, ()> {
        let copy = || RawMeta { labels: [(MANAGED.into(), "true".into())].into(), ..RawMeta::default() };
        if self.down.contains(cluster) {
            Err(())
        } else {
            Ok(Seen { object: self.clusters_of(workload).any(|it| it == cluster).then(copy), ..Seen::default() })
        }
    }
}
