//! Reading and editing Kubernetes objects as JSON. What is absent reads as Go's zero value.

use std::fmt;

use jiff::Timestamp;
use serde_json::{Value, json};

/// An object's place within its resource. The namespace is empty at cluster scope.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn global(name: &str) -> Self {
        Self::new("", name)
    }

    /// Reads the `namespace` and `name` fields of a reference.
    pub fn referenced(reference: &Value) -> Self {
        Self::new(reference["namespace"].text(), reference["name"].text())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The present time in whole seconds, which is all that Kubernetes stores.
pub fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

pub trait Json {
    fn value(&self) -> &Value;
    fn value_mut(&mut self) -> &mut Value;

    fn text(&self) -> &str {
        self.value().as_str().unwrap_or_default()
    }

    fn int(&self) -> i64 {
        self.value().as_i64().unwrap_or_default()
    }

    fn flag(&self) -> bool {
        self.value().as_bool().unwrap_or_default()
    }

    fn time(&self) -> Option<Timestamp> {
        self.text().parse().ok()
    }

    fn items(&self) -> &[Value] {
        self.value().as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.value().as_object().into_iter().flatten()
    }

    fn has(&self, item: &str) -> bool {
        self.items().iter().any(|present| present == item)
    }

    fn kind(&self) -> &str {
        self.value()["kind"].text()
    }

    fn name(&self) -> &str {
        self.value()["metadata"]["name"].text()
    }

    fn namespace(&self) -> &str {
        self.value()["metadata"]["namespace"].text()
    }

    fn key(&self) -> Key {
        Key::referenced(&self.value()["metadata"])
    }

    fn uid(&self) -> &str {
        self.value()["metadata"]["uid"].text()
    }

    fn generation(&self) -> i64 {
        self.value()["metadata"]["generation"].int()
    }

    /// The `resourceVersion` as a number, which it is wherever etcd is the store.
    fn revision(&self) -> u64 {
        self.value()["metadata"]["resourceVersion"].text().parse().unwrap_or_default()
    }

    fn is_terminating(&self) -> bool {
        !self.value()["metadata"]["deletionTimestamp"].is_null()
    }

    fn label(&self, key: &str) -> &str {
        self.value()["metadata"]["labels"][key].text()
    }

    fn annotation(&self, key: &str) -> &str {
        self.value()["metadata"]["annotations"][key].text()
    }

    fn has_finalizer(&self, finalizer: &str) -> bool {
        self.value()["metadata"]["finalizers"].has(finalizer)
    }

    fn condition(&self, kind: &str) -> &Value {
        let conditions = self.value()["status"]["conditions"].items();
        conditions.iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
    }

    fn is(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    /// The `ownerReferences` of an object that this one controls.
    fn as_owner(&self) -> Value {
        json!([{"apiVersion": self.value()["apiVersion"], "kind": self.kind(), "name": self.name(), "uid": self.uid(),
            "controller": true, "blockOwnerDeletion": true}])
    }

    /// Sets a nested field. Null or an empty list removes it, as `omitempty` would.
    fn put(&mut self, path: &[&str], value: impl Into<Value>) {
        let value = value.into();
        if value.is_null() || value.as_array().is_some_and(Vec::is_empty) {
            return self.unset(path);
        }
        let slot = path.iter().fold(self.value_mut(), |parent, field| {
            if !parent.is_object() {
                *parent = json!({});
            }
            &mut parent[field]
        });
        *slot = value;
    }

    fn unset(&mut self, path: &[&str]) {
        let Some((last, parents)) = path.split_last() else { return };
        let parent = parents.iter().try_fold(self.value_mut(), |parent, field| parent.get_mut(field));
        if let Some(Value::Object(fields)) = parent {
            fields.remove(*last);
        }
    }

    fn set_label(&mut self, key: &str, value: impl Into<Value>) {
        self.put(&["metadata", "labels", key], value);
    }

    fn set_annotation(&mut self, key: &str, value: impl Into<Value>) {
        self.put(&["metadata", "annotations", key], value);
    }

    fn add_finalizer(&mut self, finalizer: &str) {
        if !self.has_finalizer(finalizer) {
            let all = [self.value()["metadata"]["finalizers"].items(), &[finalizer.into()]].concat();
            self.put(&["metadata", "finalizers"], all);
        }
    }

    fn remove_finalizer(&mut self, finalizer: &str) {
        let mut rest = self.value()["metadata"]["finalizers"].items().to_vec();
        rest.retain(|present| present != finalizer);
        self.put(&["metadata", "finalizers"], rest);
    }

    fn set_condition(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        let status = if holds { "True" } else { "False" };
        let old = self.condition(kind);
        let since = if old["status"] == status { old["lastTransitionTime"].clone() } else { now().into() };
        let new =
            json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since});
        let mut all = self.value()["status"]["conditions"].items().to_vec();
        match all.iter_mut().find(|condition| condition["type"] == kind) {
            Some(slot) => *slot = new,
            None => all.push(new),
        }
        self.put(&["status", "conditions"], all);
    }
}

impl Json for Value {
    fn value(&self) -> &Value {
        self
    }

    fn value_mut(&mut self) -> &mut Value {
        self
    }
}
