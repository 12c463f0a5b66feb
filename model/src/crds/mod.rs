//! CRDs in both directions. No decision here deletes a CRD or drops a version.

pub mod distribute;
pub mod import;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::answer::{Report, State};
use crate::names::{IMPORTED_FROM, PREFIX};
use crate::objects::Kind;

pub fn kind() -> Kind {
    Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition")
}

/// A CRD is named `PLURAL.GROUP`.
pub fn group(name: &str) -> &str {
    name.split_once('.').map_or("", |(_, group)| group)
}

pub fn is_karmadas(name: &str) -> bool {
    name.ends_with(".karmada.io")
}

/// A whole CRD. One can be a megabyte, so it is read when needed and never cached.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Crd(pub Value);

impl Crd {
    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub(crate) fn kind_name(&self) -> &str {
        self.0["spec"]["names"]["kind"].as_str().unwrap_or_default()
    }

    pub fn versions(&self) -> &[Value] {
        self.0["spec"]["versions"].as_array().map_or(&[], Vec::as_slice)
    }

    fn version(&self, name: &Value) -> Option<&Value> {
        self.versions().iter().find(|version| version["name"] == *name)
    }

    pub fn served(&self) -> impl Iterator<Item = &str> {
        self.versions()
            .iter()
            .filter(|version| version["served"] == true)
            .filter_map(|version| version["name"].as_str())
    }

    pub(crate) fn storage(&self) -> &str {
        let stored = self.versions().iter().find(|version| version["storage"] == true);
        stored.and_then(|version| version["name"].as_str()).unwrap_or_default()
    }

    /// The member that it is a copy from.
    pub fn source(&self) -> Option<&str> {
        self.0["metadata"]["annotations"][format!("{PREFIX}{IMPORTED_FROM}")].as_str()
    }

    fn is_terminating(&self) -> bool {
        !self.0["metadata"]["deletionTimestamp"].is_null()
    }

    /// The first way in which this fails to describe what `other` does.
    fn shortfall(&self, other: &Self) -> Option<String> {
        if self.0["spec"]["scope"] != other.0["spec"]["scope"] || self.kind_name() != other.kind_name() {
            return Some("its scope or kind".into());
        }
        other.versions().iter().find_map(|theirs| {
            let name = theirs["name"].as_str().unwrap_or_default();
            match self.version(&theirs["name"]) {
                Some(ours) => (ours["schema"] != theirs["schema"]).then(|| format!("the schema of {name}")),
                None => Some(format!("the version {name}")),
            }
        })
    }
}

/// Something that only the controller can find out, such as a right that it lacks. It stores these in a ConfigMap for
/// `moorline status`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub name: String,
    pub reason: String,
}

impl Finding {
    pub fn report(&self) -> Report {
        Report::new(State::NotCopied, &self.reason)
    }
}

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
