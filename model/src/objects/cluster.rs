//! A member cluster, without the parts of its status that change all the time.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::meta::{Labels, Meta, RawMeta};
use super::template::Kind;
use crate::names::DRAIN;
use crate::settings::{Declared, Place};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Raw")]
pub struct Cluster {
    pub meta: Meta,
    pub generation: i64,
    pub labels: Labels,
    pub settings: Declared,
    pub taints: Vec<Taint>,
    /// Since when it has been ready, if it is.
    pub ready: Option<Timestamp>,
    /// Since when it has not been ready, once Karmada has found that.
    pub down: Option<Timestamp>,
    pub pull_mode: bool,
    provider: String,
    region: String,
    zones: Vec<String>,
    /// Kinds by group version.
    apis: BTreeMap<String, Vec<String>>,
    apis_complete: bool,
    /// When this process last saw any of the above change. The API does not record when a taint or label went.
    pub changed: Timestamp,
    /// When this process last saw a taint come or go.
    pub retainted: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Taint {
    pub fn drain() -> Self {
        Self { key: DRAIN.into(), value: String::new(), effect: "NoSchedule".into() }
    }

    pub fn is_drain(&self) -> bool {
        self.key == DRAIN && self.effect == "NoSchedule"
    }
}

#[derive(Deserialize)]
struct Raw {
    metadata: RawMeta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    sync_mode: String,
    provider: String,
    region: String,
    zones: Vec<String>,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    api_enablements: Vec<Enablement>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    pub r#type: String,
    pub status: String,
    pub message: String,
    pub last_transition_time: Option<Timestamp>,
}

impl Condition {
    pub(crate) fn find<'a>(conditions: &'a [Self], name: &str, status: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type == name && condition.status == status)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Enablement {
    group_version: String,
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    kind: String,
}

impl From<Raw> for Cluster {
    fn from(Raw { metadata, spec, status }: Raw) -> Self {
        let when_true = |name: &str| Condition::find(&status.conditions, name, "True");
        let kinds = |api: Enablement| (api.group_version, api.resources.into_iter().map(|r| r.kind).collect());
        Self {
            // Without the resource version, a routine status update leaves the view equal.
            meta: Meta { version: Box::default(), ..Meta::from(&metadata) },
            generation: metadata.generation,
            settings: Declared::from_annotations(Place::Cluster, &metadata.annotations),
            labels: metadata.labels.into(),
            taints: spec.taints,
            ready: when_true("Ready").map(|ready| ready.last_transition_time.unwrap_or_default()),
            down: (status.conditions.iter().find(|it| it.r#type == "Ready" && it.status != "True"))
                .map(|it| it.last_transition_time.unwrap_or_default()),
            pull_mode: spec.sync_mode == "Pull",
            provider: spec.provider,
            region: spec.region,
            zones: spec.zones,
            apis_complete: when_true("CompleteAPIEnablements").is_some(),
            apis: status.api_enablements.into_iter().map(kinds).collect(),
            changed: Timestamp::default(),
            retainted: None,
        }
    }
}

impl Cluster {
    /// Whether every affinity matches both or neither.
    pub fn is_selected_as(&self, other: &Self) -> bool {
        (&self.labels, &self.provider, &self.region, &self.zones)
            == (&other.labels, &other.provider, &other.region, &other.zones)
    }

    pub fn name(&self) -> &str {
        &self.meta.key.name
    }

    pub fn is_joining(&self) -> bool {
        self.ready.is_none() && self.down.is_none()
    }

    pub fn drain_taint(&self) -> Option<&Taint> {
        self.taints.iter().find(|taint| taint.is_drain())
    }

    pub fn serves(&self, kind: &Kind) -> bool {
        self.apis.get(&*kind.api_version).is_some_and(|kinds| kinds.iter().any(|name| *name == *kind.name))
    }

    /// Whether it serves the kind under any version.
    pub(crate) fn serves_in_group(&self, group: &str, kind: &str) -> bool {
        self.apis.iter().any(|(api, kinds)| {
            api.split_once('/').is_some_and(|(g, _)| g == group) && kinds.iter().any(|name| name == kind)
        })
    }

    /// Whether its API list is complete and current, so that a kind which is not in it is surely not served.
    pub(crate) fn discovery_is_whole(&self) -> bool {
        self.ready.is_some() && self.apis_complete && !self.apis.is_empty()
    }

    pub(super) fn field(&self, name: &str) -> Vec<&str> {
        let values = match name {
            "provider" => std::slice::from_ref(&self.provider),
            "region" => std::slice::from_ref(&self.region),
            "zone" => &self.zones,
            _ => &[],
        };
        values.iter().map(String::as_str).filter(|value| !value.is_empty()).collect()
    }
}
