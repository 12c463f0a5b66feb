//! What a write rests on, beyond the version of its target.

use std::collections::BTreeMap;

use crate::objects::{Key, Kind, Match, Meta, Override, RawMeta, Template, Workload};

/// A fact from a cache that must be read again from the API server just before a write that is hard to take back.
#[derive(Clone, Debug)]
pub enum Confirm {
    /// This policy has not changed.
    Policy(Meta),
    /// This template has not changed in anything that matters.
    Template(Workload, Box<Template>),
    /// The template with this UID has been deleted.
    Deleted(Workload, Box<str>),
    /// These are all the policies that reach this namespace, and none has changed.
    Policies(String, Vec<Meta>),
    /// These are all the bindings that this override may select, each with its generation.
    Reach(Box<Override>, BTreeMap<Key, i64>),
    /// This binding is at this version, or with none, does not exist.
    Binding(Key, Option<Box<str>>),
    /// The API server does not serve one of these kinds. Only its discovery can bear that out.
    Unserved(Vec<Kind>),
}

impl Confirm {
    pub(crate) fn template(workload: &Workload, cached: &Template) -> Self {
        Self::Template(workload.clone(), Box::new(cached.clone()))
    }

    /// Whether `live`, the metadata of what the fact is about as it is now, bears it out.
    pub fn is_true_of(&self, live: &[RawMeta]) -> bool {
        match self {
            Self::Unserved(_) => false,
            Self::Binding(_, version) => live.first().map(|it| &*it.resource_version) == version.as_deref(),
            Self::Deleted(_, uid) => live.iter().all(|it| *it.uid != **uid || it.deletion_timestamp.is_some()),
            Self::Policy(cached) => {
                live.iter().any(|it| it.key() == cached.key && *it.resource_version == *cached.version)
            }
            Self::Template(workload, cached) => live
                .iter()
                .any(|it| it.key() == workload.key && Template::new(&workload.kind, it.clone()).same_as(cached)),
            // A deleted policy cannot take a workload over, so its version does not matter. Its settings still decide
            // what becomes of its workloads, so the cache must at least know of it.
            Self::Policies(_, cached) => {
                let cached: BTreeMap<_, _> = cached.iter().map(|meta| (&*meta.uid, &*meta.version)).collect();
                live.iter().all(|it| {
                    let version = cached.get(&*it.uid);
                    version.is_some_and(|version| it.deletion_timestamp.is_some() || **version == *it.resource_version)
                })
            }
            Self::Reach(overriding, cached) => live.iter().filter(|it| it.deletion_timestamp.is_none()).all(|it| {
                // A binding is owned by its template.
                let mut templates = it.owner_references.iter().map(|owner| Workload {
                    kind: Kind::new(&owner.api_version, &owner.kind),
                    key: Key::new(&it.namespace, &owner.name),
                });
                cached.get(&it.key()) == Some(&it.generation)
                    || templates.all(|it| overriding.selects(&it, None) == Match::No)
            }),
        }
    }
}
