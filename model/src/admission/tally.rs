//! Sums up what a change would do, page by page, into a refusal or a warning.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::objects::{Key, Kind, Override, Policy, Workload};
use crate::overrides::{exposure, namespaces};
use crate::preview::{Effect, Outcome};
use crate::settings::{Config, Ordering, later};
use crate::text::{count, list};
use crate::world::World;

/// A workload this young probably came in the same batch as an override that is being created.
const JUST_SHIPPED: SignedDuration = SignedDuration::from_secs(30);
const MOST_DOUBTS: usize = 5;

#[derive(Debug, Default)]
pub struct Tally {
    effects: BTreeMap<Effect, usize>,
    doubts: BTreeSet<String>,
    reverting_namespaces: BTreeSet<Key>,
    /// Not every workload has been looked at.
    pub partial: bool,
}

impl Tally {
    pub fn add<'a>(&mut self, outcomes: impl IntoIterator<Item = &'a Outcome>) {
        for outcome in outcomes {
            *self.effects.entry(outcome.intended).or_default() += 1;
            let Workload { kind, key } = &outcome.workload;
            self.doubts.extend(outcome.doubt.clone());
            if outcome.intended == Effect::Revert && *kind == Kind::namespace() {
                self.reverting_namespaces.insert(key.clone());
            }
        }
    }

    /// Further warnings, for what a count does not say.
    pub fn cautions(&self) -> impl Iterator<Item = String> {
        let namespaces = Some(&self.reverting_namespaces).filter(|all| !all.is_empty());
        let namespaces = namespaces
            .map(|all| format!("these Namespaces revert in the members, and no pause can stop that: {}", list(all)));
        self.doubts.iter().take(MOST_DOUBTS).cloned().chain(namespaces)
    }

    pub(crate) fn of(&self, effect: Effect) -> usize {
        self.effects.get(&effect).copied().unwrap_or(0)
    }

    fn summary(&self, none: &str) -> String {
        let parts = Effect::ALL
            .iter()
            .filter_map(|it| Some(format!("{} {}", it.verb(), count(*self.effects.get(it)?, "workload"))));
        match (parts.collect::<Vec<_>>().join(", "), self.partial) {
            (parts, false) if parts.is_empty() => none.into(),
            (parts, true) if parts.is_empty() => "affects none of the workloads checked so far".into(),
            (parts, partial) => format!("will {parts}{}", if partial { ", of those checked so far" } else { "" }),
        }
    }

    /// The refusal, if more would be withdrawn than `max-withdraw` allows.
    pub fn over_limit(&self, config: &Config, policy: &Policy) -> Option<String> {
        let limit = config.of(policy).max_withdraw()?;
        let (withdrawn, at_least) = (self.of(Effect::Withdraw), if self.partial { "at least " } else { "" });
        (withdrawn > limit).then(|| {
            format!(
                "this would withdraw {at_least}{} of {policy}, and moorline.dev/max-withdraw is {limit}; raise it first \
                 if that is meant",
                count(withdrawn, "workload")
            )
        })
    }

    pub fn policy_deleted(&self, config: &Config, policy: &Policy) -> String {
        let settings = config.of(policy);
        let summary = self.summary("affects no workload");
        let action = format!("on-delete: {:?}", settings.on_delete());
        if self.of(Effect::Withdraw) + self.of(Effect::Detach) == 0 {
            return format!("deleting {policy} {summary} ({action})");
        }
        format!("deleting {policy} {summary} ({action}, after a handover of {:#})", settings.handover())
    }

    pub fn policy_edited(&self, policy: &Policy) -> Option<String> {
        (!self.effects.is_empty()).then(|| format!("this edit of {policy} {} (on-unmatch)", self.summary("")))
    }

    pub fn override_deleted(&self, config: &Config, it: &Override, users: &BTreeSet<String>) -> String {
        let settings = config.of(it);
        if settings.ordering() != Ordering::Settle && !users.is_empty() {
            return format!("{it} stays until these are deleted: {} (ordering: Hold)", list(users));
        }
        let summary = self.summary("affects no workload");
        if self.of(Effect::Revert) == 0 {
            return format!("deleting {it} {summary}");
        }
        format!(
            "deleting {it} {summary}, unless it is replaced or their policy goes within {:#} (settle)",
            settings.settle()
        )
    }
}

/// The live policies whose workloads use the override.
pub fn users<'a>(world: &'a World, it: &'a Override) -> impl Iterator<Item = &'a Policy> {
    let using = world.candidates(&it.meta.key, &it.selectors).into_iter().filter(move |binding| {
        binding.meta.deleted.is_none()
            && !world.template_is_gone(&binding.workload)
            && exposure::uses(world, binding, it)
    });
    using.filter_map(|binding| exposure::user(world, binding))
}

/// What must be deleted before the override is out of use: those policies, and the Namespaces that it applies to.
pub fn user_names(world: &World, it: &Override) -> BTreeSet<String> {
    let namespaces = namespaces::selected(world, it).unwrap_or_default();
    users(world, it).map(Policy::to_string).chain(namespaces.iter().map(Workload::to_string)).collect()
}

/// The refusal under `ordering: Deny`.
pub fn in_use(config: &Config, it: &Override, users: &BTreeSet<String>) -> Option<String> {
    let denied = config.of(it).ordering() == Ordering::Deny && !users.is_empty();
    denied.then(|| format!("{it} is in use, and moorline.dev/ordering is Deny; delete these first: {}", list(users)))
}

pub fn is_recent(created: Timestamp, now: Timestamp) -> bool {
    now < later(created, JUST_SHIPPED)
}

/// The warning for a new override that came a moment too late for a workload.
pub fn just_shipped(world: &World, it: &Override, now: Timestamp) -> Option<String> {
    let missed = world
        .candidates(&it.meta.key, &it.selectors)
        .into_iter()
        .find(|binding| is_recent(binding.meta.created, now) && exposure::is_dispatched_with(world, binding, it))?;
    Some(format!(
        "{} has only just shipped without this override; a new workload waits for its overrides only under \
         moorline.dev/settle-new-workloads, and only for moorline.dev/settle",
        missed.workload
    ))
}
