//! A Kubernetes object as plain JSON, which knows its own URL. Edits return a changed copy, so fixtures chain.

use std::fmt;
use std::ops::Deref;

use anyhow::Result;
use serde_json::{Value, json};

/// The prefix of Moorline's settings and records.
pub const MOORLINE: &str = "moorline.dev/";

#[derive(Clone, Debug, PartialEq)]
pub struct Object(pub Value);

impl Object {
    /// A cluster-scoped object, until [`Object::within`] gives it a namespace.
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        Self(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}))
    }

    /// The documents of a YAML stream, less the empty ones.
    pub fn parse_all(yaml: &str) -> Result<Vec<Self>> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
        Ok(documents.into_iter().filter(Value::is_object).map(Self).collect())
    }

    /// Applies a JSON merge patch.
    pub fn with(&self, patch: Value) -> Self {
        let mut changed = self.clone();
        json_patch::merge(&mut changed.0, &patch);
        changed
    }

    pub fn within(&self, namespace: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    pub fn named(&self, name: &str) -> Self {
        self.with(json!({"metadata": {"name": name}}))
    }

    pub fn spec(&self, patch: Value) -> Self {
        self.with(json!({"spec": patch}))
    }

    pub fn label(&self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotate(&self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Sets one of Moorline's settings.
    pub fn set(&self, key: &str, value: &str) -> Self {
        self.annotate(&format!("{MOORLINE}{key}"), value)
    }

    /// The string at a JSON pointer, or nothing.
    pub fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    /// The number at a JSON pointer, or zero.
    pub fn count(&self, pointer: &str) -> u64 {
        self.pointer(pointer).and_then(Value::as_u64).unwrap_or_default()
    }

    /// The list at a JSON pointer, or an empty one.
    pub fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    /// The resource version. All API servers of the bed share one etcd, so it orders writes across clusters.
    pub fn revision(&self) -> u64 {
        self.text("/metadata/resourceVersion").parse().unwrap_or_default()
    }

    pub fn is_terminating(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.items("/metadata/finalizers").iter().any(|finalizer| finalizer == name)
    }

    /// The labels and annotations whose key contains `part`.
    pub fn marks(&self, part: &str) -> Vec<(&String, &Value)> {
        let maps = ["labels", "annotations"].into_iter().filter_map(|map| self["metadata"][map].as_object());
        maps.flatten().filter(|(key, _)| key.contains(part)).collect()
    }

    /// The status of a condition: `True`, `False`, `Unknown` or nothing.
    pub fn condition(&self, kind: &str) -> &str {
        let found = self.items("/status/conditions").iter().find(|condition| condition["type"] == kind);
        found.and_then(|condition| condition["status"].as_str()).unwrap_or_default()
    }

    /// The URL of this kind in all namespaces.
    pub fn everywhere(&self) -> String {
        self.collection_in("")
    }

    /// The URL of this kind in the object's namespace.
    pub fn collection(&self) -> String {
        self.collection_in(self.namespace())
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name())
    }

    fn collection_in(&self, namespace: &str) -> String {
        let version = self.text("/apiVersion");
        let root = if version.contains('/') { "apis" } else { "api" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        format!("/{root}/{version}{scope}/{}", plural(self.kind()))
    }
}

/// The resource name of a kind. The rule holds for every kind that the bed touches.
pub fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    let regular = || format!("{kind}{}", if kind.ends_with('s') { "es" } else { "s" });
    kind.strip_suffix('y').map_or_else(regular, |stem| format!("{stem}ies"))
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

/// `kind/name`, as kubectl and `moorline` take it.
impl fmt::Display for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind().to_lowercase(), self.name())
    }
}
