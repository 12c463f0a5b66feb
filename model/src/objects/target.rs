//! Names the objects that Moorline decides on and writes.

use std::fmt;

use super::meta::Key;
use super::template::{Kind, Workload};

/// An object that can be written to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Policy(Key),
    Override(Key),
    Binding(Key),
    Work(Key),
    Template(Workload),
}

impl Target {
    pub fn key(&self) -> &Key {
        match self {
            Self::Policy(key) | Self::Override(key) | Self::Binding(key) | Self::Work(key) => key,
            Self::Template(workload) => &workload.key,
        }
    }

    pub fn kind(&self) -> Kind {
        let twin = |api_version: &str, name: &str| {
            Kind::new(api_version, &format!("{}{name}", if self.key().cluster_wide() { "Cluster" } else { "" }))
        };
        match self {
            Self::Policy(_) => twin("policy.karmada.io/v1alpha1", "PropagationPolicy"),
            Self::Override(_) => twin("policy.karmada.io/v1alpha1", "OverridePolicy"),
            Self::Binding(_) => twin("work.karmada.io/v1alpha2", "ResourceBinding"),
            Self::Work(_) => Kind::new("work.karmada.io/v1alpha1", "Work"),
            Self::Template(workload) => workload.kind.clone(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind().name, self.key())
    }
}

/// An object that has a decision made for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Task {
    Policy(Key),
    Override(Key),
    Binding(Key),
}

impl Task {
    pub fn target(&self) -> Target {
        match self {
            Self::Policy(key) => Target::Policy(key.clone()),
            Self::Override(key) => Target::Override(key.clone()),
            Self::Binding(key) => Target::Binding(key.clone()),
        }
    }
}
