//! What users have declared: policies, overrides and defaults. This is all of the world that the webhook caches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::within;
use crate::objects::{Claim, Key, Override, Policy};
use crate::settings::Config;

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub config: Config,
    pub(super) policies: BTreeMap<Key, Arc<Policy>>,
    pub(super) overrides: BTreeMap<Key, Arc<Override>>,
    deleted_overrides: BTreeMap<Key, Arc<Override>>,
    pins: BTreeMap<Key, Arc<Override>>,
    /// Namespaces that are being deleted.
    pub(super) closing: BTreeSet<Arc<str>>,
}

/// The cluster-wide entries and those of one namespace.
fn reaching<'a, T>(map: &'a BTreeMap<Key, Arc<T>>, namespace: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let own = (!namespace.is_empty()).then(|| within(map, namespace));
    within(map, "").chain(own.into_iter().flatten()).map(|entry| &**entry)
}

impl Rules {
    pub fn policy(&self, key: &Key) -> Option<&Policy> {
        self.policies.get(key).map(|policy| &**policy)
    }

    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.policies.values().map(|policy| &**policy)
    }

    pub fn policies_reaching(&self, namespace: &str) -> impl Iterator<Item = &Policy> + use<'_> {
        reaching(&self.policies, namespace)
    }

    /// The policy that made this claim, and not a later one of the same name.
    pub fn claimant(&self, claim: &Claim) -> Option<&Policy> {
        self.policy(&claim.policy).filter(|policy| policy.id == claim.id)
    }

    /// The policy that a record names.
    pub fn recorded(&self, key: &Key, uid: &str) -> Option<&Policy> {
        self.policy(key).filter(|policy| *policy.meta.uid == *uid)
    }

    pub fn overriding(&self, key: &Key) -> Option<&Override> {
        self.overrides.get(key).map(|it| &**it)
    }

    pub fn overrides(&self) -> impl Iterator<Item = &Override> {
        self.overrides.values().map(|it| &**it)
    }

    /// Users' overrides, without Moorline's pins.
    pub fn overrides_reaching(&self, namespace: &str) -> impl Iterator<Item = &Override> + use<'_> {
        reaching(&self.overrides, namespace).filter(|it| it.pin_of.is_none())
    }

    pub fn deleted_overrides_reaching(&self, namespace: &str) -> impl Iterator<Item = &Override> + use<'_> {
        reaching(&self.deleted_overrides, namespace)
    }

    pub fn pins(&self) -> impl Iterator<Item = &Override> {
        self.pins.values().map(|pin| &**pin)
    }

    pub fn is_closing(&self, namespace: &str) -> bool {
        self.closing.contains(namespace)
    }

    pub(super) fn set_override(&mut self, key: &Key, new: Option<Arc<Override>>) -> Option<Arc<Override>> {
        self.deleted_overrides.remove(key);
        self.pins.remove(key);
        let Some(new) = new else { return self.overrides.remove(key) };
        if new.pin_of.is_some() {
            self.pins.insert(key.clone(), new.clone());
        } else if new.meta.deleted.is_some() {
            self.deleted_overrides.insert(key.clone(), new.clone());
        }
        self.overrides.insert(key.clone(), new)
    }
}
