//! What users have declared: policies, overrides and defaults. This is all of the world that the webhook caches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::batches::{Batch, Batches};
use super::ranges::within;
use crate::objects::{Claim, Key, Override, Policy, Workload};
use crate::settings::{Config, later};

/// How long one of Karmada's watches may stay away once its API server is back: twice their longest backoff.
pub(crate) const WATCH_RETURNS: SignedDuration = SignedDuration::from_mins(2);
/// How long after an outage a controller has surely renewed the Lease, and the webhook has seen that.
const TO_RENEW: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub config: Config,
    pub(super) policies: BTreeMap<Key, Arc<Policy>>,
    pub(super) overrides: BTreeMap<Key, Arc<Override>>,
    deleted_overrides: BTreeMap<Key, Arc<Override>>,
    pins: BTreeMap<Key, Arc<Override>>,
    spares: BTreeMap<Key, Arc<Override>>,
    pub(super) batches: Batches,
    /// The last time that this process could not reach the API server.
    pub outage: Option<Outage>,
    /// When each Namespace was created.
    pub(super) namespaces: BTreeMap<Arc<str>, Timestamp>,
    /// Those that are being deleted.
    pub(super) closing: BTreeSet<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outage {
    pub began: Timestamp,
    /// The last request that failed.
    pub lasted_until: Timestamp,
}

/// The cluster-wide entries and those of one namespace.
fn reaching<'a, T>(map: &'a BTreeMap<Key, Arc<T>>, namespace: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let namespaced = (!namespace.is_empty()).then(|| within(map, namespace));
    within(map, "").chain(namespaced.into_iter().flatten()).map(|entry| &**entry)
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

    /// Users' overrides, without Moorline's pins and spares.
    pub fn overrides_reaching(&self, namespace: &str) -> impl Iterator<Item = &Override> + use<'_> {
        reaching(&self.overrides, namespace).filter(|it| it.is_users())
    }

    pub fn deleted_overrides_reaching(&self, namespace: &str) -> impl Iterator<Item = &Override> + use<'_> {
        reaching(&self.deleted_overrides, namespace)
    }

    pub(crate) fn pins(&self) -> impl Iterator<Item = &Override> {
        self.pins.values().map(|pin| &**pin)
    }

    pub(crate) fn spares_reaching(&self, namespace: &str) -> impl Iterator<Item = &Override> + use<'_> {
        reaching(&self.spares, namespace)
    }

    /// Whether some override may apply to Namespaces, which then have to be read although they have no bindings.
    pub fn overrides_namespaces(&self) -> bool {
        self.overrides_reaching("").any(|it| !it.namespace_selectors().is_empty())
    }

    /// The latest arrivals and deletions of policies and overrides near this workload.
    pub(crate) fn batch(&self, workload: &Workload) -> Batch {
        self.batches.around(workload)
    }

    /// The outage after which Karmada's watches may still be away.
    pub(crate) fn recent_outage(&self, now: Timestamp) -> Option<Outage> {
        self.outage.filter(|outage| now < later(outage.lasted_until, WATCH_RETURNS))
    }

    /// The moment at which someone must have held the Lease for a controller to count as up. None is renewed during an
    /// outage, so for a while that is the outage's start. But if the API server has long been calling a webhook that
    /// cannot call back, as with a revoked token, it is Moorline that is down, and nobody would end a pause.
    pub fn lease_counts_at(&self, cut_off_since: Option<Timestamp>, now: Timestamp) -> Timestamp {
        let is_recent = |at: Timestamp| now < later(at, TO_RENEW);
        let excuses =
            |it: &Outage| is_recent(it.lasted_until) && cut_off_since.is_none_or(|at| at < it.began || is_recent(at));
        self.outage.filter(excuses).map_or(now, |it| it.began)
    }

    /// Notes that a watch could not reach the API server.
    pub fn unreachable(&mut self, now: Timestamp) {
        self.outage = Some(Outage { began: self.recent_outage(now).map_or(now, |it| it.began), lasted_until: now });
    }

    /// When the Namespace was created, unless it is gone or going.
    pub fn open_since(&self, namespace: &str) -> Option<Timestamp> {
        self.namespaces.get(namespace).copied().filter(|_| !self.is_closing(namespace))
    }

    /// Whether a deletion in this namespace is made to wait, by the finalizer or by a refusal.
    pub fn guards(&self, namespace: &str) -> bool {
        !self.config.observing() && !self.is_closing(namespace)
    }

    pub fn is_closing(&self, namespace: &str) -> bool {
        self.closing.contains(namespace)
    }

    pub(super) fn set_override(&mut self, key: &Key, new: Option<Arc<Override>>) -> Option<Arc<Override>> {
        self.deleted_overrides.remove(key);
        self.pins.remove(key);
        self.spares.remove(key);
        let Some(new) = new else { return self.overrides.remove(key) };
        if new.pin_of.is_some() {
            self.pins.insert(key.clone(), new.clone());
        } else if new.spare_of.is_some() {
            self.spares.insert(key.clone(), new.clone());
        } else if new.meta.deleted.is_some() {
            self.deleted_overrides.insert(key.clone(), new.clone());
        }
        self.overrides.insert(key.clone(), new)
    }
}
