//! What a change would do to the members, by asking the controller's rules about a world in which it has happened.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use crate::data;
use crate::deletion::loss::known_loss;
use crate::deletion::{claim, removal};
use crate::objects::records::{Cause, Loss};
use crate::objects::{Binding, Key, Kind, Meta, Namespace, Override, Policy, Share, Target, Template, Workload};
use crate::overrides::pause::Outlook;
use crate::overrides::{exposure, namespaces};
use crate::settings::{Action, Config, Ordering};
use crate::text::list;
use crate::world::{Fact, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Withdraw,
    Detach,
    Revert,
    Freeze,
    HandOver,
    Keep,
}

impl Effect {
    /// In the order in which a summary names them.
    pub(crate) const ALL: [Self; 6] =
        [Self::Withdraw, Self::Detach, Self::Revert, Self::Freeze, Self::HandOver, Self::Keep];

    pub fn verb(self) -> &'static str {
        match self {
            Self::Withdraw => "withdraw",
            Self::Detach => "detach",
            Self::Revert => "revert",
            Self::Freeze => "freeze",
            Self::HandOver => "hand over",
            Self::Keep => "keep",
        }
    }

    /// Whether a workload leaves a member, or Karmada's care.
    pub fn removes(self) -> bool {
        matches!(self, Self::Withdraw | Self::Detach)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    pub workload: Workload,
    pub action: Effect,
    pub clusters: Vec<String>,
    pub reason: String,
    /// What `action` would be outside `Observe` mode.
    #[serde(skip)]
    pub intended: Effect,
    /// The policy that the workload loses, which excludes attached dependencies.
    #[serde(skip)]
    pub policy: Option<Key>,
    /// It loses the clusters of its own, even if it stays in them as a dependency or for its data.
    #[serde(skip)]
    pub empties: bool,
    /// What only a look into the members will settle.
    #[serde(skip)]
    pub doubt: Option<String>,
}

/// A change to be tried.
#[derive(Clone, Debug)]
pub enum Proposal {
    Policy(Policy),
    Override(Override),
    Template(Kind, Template),
    Config(Config),
    Namespace(Namespace),
    DeletePolicy(Key),
    DeleteOverride(Key),
    DeleteTemplate(Workload),
}

impl Proposal {
    /// `None` for the objects that only Karmada deletes.
    pub fn deleting(target: &Target) -> Option<Self> {
        match target {
            Target::Policy(key) => Some(Self::DeletePolicy(key.clone())),
            Target::Override(key) => Some(Self::DeleteOverride(key.clone())),
            Target::Template(workload) => Some(Self::DeleteTemplate(workload.clone())),
            Target::Binding(_) | Target::Work(_) => None,
        }
    }
}

/// The world as it is, and as it would be the moment after some changes.
pub struct Preview<'a> {
    pub before: &'a World,
    pub after: World,
    deleted_templates: BTreeSet<Workload>,
    pub proposals: &'a [Proposal],
}

/// Later than any write of the ConfigMap, whatever the clocks say.
const DELETED: Option<Timestamp> = Some(Timestamp::MAX);

impl<'a> Preview<'a> {
    pub fn new(before: &'a World, proposals: &'a [Proposal]) -> Self {
        let (mut after, mut deleted_templates) = (before.clone(), BTreeSet::new());
        let facts = proposals.iter().cloned().filter_map(|proposal| match proposal {
            Proposal::Policy(new) => {
                Some(Fact::Policy(match before.rules.policy(&new.meta.key).filter(|it| it.live()) {
                    Some(old) => Policy { meta: old.meta.clone(), id: old.id.clone(), ..new },
                    None => new,
                }))
            }
            Proposal::Override(new) => Some(Fact::Override(new)),
            Proposal::Template(kind, new) => {
                let old = before.template(&Workload { kind: kind.clone(), key: new.meta.key.clone() })?;
                Some(Fact::Template(kind, Template { labels: new.labels, settings: new.settings, ..old.clone() }))
            }
            Proposal::Config(config) => Some(Fact::Config(Key::default(), config)),
            Proposal::Namespace(it) => Some(Fact::Namespace(it)),
            Proposal::DeletePolicy(key) => {
                let old = before.rules.policy(&key).filter(|it| it.live())?.clone();
                Some(Fact::Policy(Policy { meta: Meta { deleted: DELETED, ..old.meta }, ..old }))
            }
            Proposal::DeleteOverride(key) => {
                let old = before.rules.overriding(&key)?.clone();
                Some(Fact::Override(Override { meta: Meta { deleted: DELETED, ..old.meta }, ..old }))
            }
            Proposal::DeleteTemplate(workload) => {
                deleted_templates.insert(workload);
                None
            }
        });
        facts.for_each(|fact| after.suppose(fact));
        Self { before, after, deleted_templates, proposals }
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        let changed = self.before.rules.overrides().filter(|old| {
            let new = self.after.rules.overriding(&old.meta.key);
            old.meta.deleted.is_none()
                && new.is_none_or(|new| new.meta.deleted.is_some() || new.selectors != old.selectors)
        });
        let mut touched: BTreeSet<&Key> =
            changed.flat_map(|it| self.before.candidates(&it.meta.key, &it.selectors)).map(|it| &it.meta.key).collect();
        let relabelled = self.proposals.iter().filter_map(|proposal| {
            let Proposal::Template(kind, it) = proposal else { return None };
            self.before.binding_of(&Workload { kind: kind.clone(), key: it.meta.key.clone() })
        });
        touched.extend(relabelled.map(|binding| &binding.meta.key));
        let present = self.after.bindings().filter(|it| it.meta.deleted.is_none());
        let outcomes = present.flat_map(|binding| self.outcomes_of(binding, touched.contains(&binding.meta.key)));
        outcomes.chain(self.before.rules.overrides_reaching("").flat_map(|it| self.namespaces_losing(it))).collect()
    }

    /// What becomes of the copied Namespaces that this override stops applying to.
    fn namespaces_losing(&self, old: &Override) -> Vec<Outcome> {
        let (after, selected) = (&self.after, |world, it| namespaces::selected(world, it).unwrap_or_default());
        let mut losing = if old.meta.deleted.is_none() { selected(self.before, old) } else { Vec::new() };
        for new in after.rules.overrides_reaching("").filter(|it| it.meta.deleted.is_none()) {
            let kept = (!losing.is_empty() && (new.meta.key == old.meta.key || new.rules == old.rules))
                .then(|| selected(after, new));
            losing.retain(|it| !kept.iter().flatten().any(|kept| kept == it));
        }
        let (action, what) = match after.rules.overriding(&old.meta.key).filter(|it| it.meta.deleted.is_some()) {
            Some(it) if namespaces::keep(after, it) && !after.rules.config.observing() => {
                (Effect::Keep, "stays while it exists")
            }
            Some(_) => (Effect::Revert, "is deleted"),
            None => (Effect::Revert, "no longer selects it"),
        };
        let clusters =
            || after.clusters().filter(|it| old.rules_for(it).next().is_some()).map(|it| it.name().into()).collect();
        let outcome = |workload| Outcome {
            workload,
            action,
            clusters: clusters(),
            reason: format!("{old} {what}"),
            intended: action,
            policy: None,
            empties: false,
            doubt: None,
        };
        losing.into_iter().map(outcome).collect()
    }

    /// What the change does to the clusters that the scheduler gave it, if it loses its policy or its template.
    fn direct(&self, binding: &Binding) -> Option<(Effect, String, Option<Key>)> {
        if self.deleted_templates.contains(&binding.workload) {
            let effect = if binding.preserves { Effect::Detach } else { Effect::Withdraw };
            return Some((effect, "its template is deleted, and Karmada follows".into(), None));
        }
        let had = claim::owner(self.before, binding).filter(|_| claim::owner(&self.after, binding).is_none())?;
        let key = Some(had.meta.key.clone());
        if let Some(successor) = claim::successor(&self.after, binding) {
            return Some((Effect::HandOver, format!("from {had} to {successor}"), key));
        }
        let known = known_loss(&self.after, binding);
        let Some(loss) = known.loss() else {
            return Some((Effect::Keep, "its old policy's settings no longer apply".into(), key));
        };
        let loss = Loss { observed: false, ..loss.clone() };
        let setting = if loss.cause == Cause::Deleted { "on-delete" } else { "on-unmatch" };
        let asked = format!("{had} has {setting}: {:?}", loss.action);
        let frozen = loss.action == Action::Detach && exposure::is_relabelled_away(&self.after, binding);
        let obstacle = removal::obstacle(&self.after, binding, &loss).or(frozen.then_some("it would lose an override"));
        Some(match (obstacle, loss.action) {
            (Some(obstacle), _) => (Effect::Keep, format!("{asked}, but {obstacle}"), key),
            (None, Action::Keep) => (Effect::Keep, asked, key),
            (None, Action::Withdraw) => (Effect::Withdraw, asked, key),
            (None, Action::Detach) => (Effect::Detach, asked, key),
        })
    }

    fn outcomes_of(&self, binding: &Binding, overrides_differ: bool) -> Vec<Outcome> {
        let outcome = |intended: Effect, clusters: &BTreeSet<&str>, reason: String, policy: Option<Key>| {
            let by_moorline = intended != Effect::HandOver && !self.deleted_templates.contains(&binding.workload);
            let (action, reason) = match intended {
                _ if !by_moorline || !self.after.rules.config.observing() => (intended, reason),
                Effect::Keep | Effect::Revert => (intended, reason),
                Effect::Freeze => (Effect::Revert, format!("mode is Observe, so it is not frozen: {reason}")),
                Effect::Withdraw | Effect::Detach | Effect::HandOver => {
                    (Effect::Keep, format!("mode is Observe, or else: {reason}"))
                }
            };
            let doubt = data::doubt(&self.after, binding).filter(|_| by_moorline && intended == Effect::Withdraw);
            let reason = doubt.as_ref().map_or_else(|| reason.clone(), |doubt| format!("{reason}; {doubt}"));
            let clusters = clusters.iter().map(|name| (*name).to_owned()).collect();
            Outcome {
                workload: binding.workload.clone(),
                action,
                clusters,
                reason,
                intended,
                policy,
                empties: action.removes(),
                doubt,
            }
        };
        let direct = self.direct(binding);
        let mut staying = binding.targets();
        let mut outcomes = Vec::new();
        if let Some((effect, reason, leaving)) = self.removal(binding, direct.as_ref()) {
            let (policy, is_asked) = (
                direct.as_ref().and_then(|direct| direct.2.clone()),
                self.deleted_templates.contains(&binding.workload),
            );
            let why_kept = |name: &str| {
                data::why_it_stays(&self.after, binding, name).filter(|_| effect == Effect::Withdraw && !is_asked)
            };
            let (kept, leaving): (BTreeSet<&str>, BTreeSet<&str>) =
                leaving.into_iter().partition(|name| why_kept(name).is_some());
            if let Some(why) = kept.first().and_then(|name| why_kept(name)) {
                let reason = format!("{reason}, but {why}, so it stays until `moorline release`");
                outcomes.push(Outcome { empties: true, ..outcome(Effect::Keep, &kept, reason, policy.clone()) });
            }
            staying.retain(|name| !effect.removes() || !leaving.contains(name));
            outcomes.extend((!leaving.is_empty()).then(|| outcome(effect, &leaving, reason, policy)));
        } else if let Some((effect, reason, policy)) = direct.filter(|_| !staying.is_empty()) {
            outcomes.push(if effect.removes() {
                let reason = format!("{reason}, but another workload needs it");
                Outcome { empties: true, ..outcome(Effect::Keep, &staying, reason, policy) }
            } else {
                outcome(effect, &staying, reason, policy)
            });
        }
        if let Some((effect, reason)) =
            (overrides_differ && !staying.is_empty()).then(|| self.unoverridden(binding, &mut staying)).flatten()
        {
            outcomes.retain(|it| it.intended != Effect::Keep || effect != Effect::Freeze);
            outcomes.push(outcome(effect, &staying, reason, None));
        }
        outcomes
    }

    /// The clusters that the binding leaves, through its policy or its parents', or is kept in against them.
    fn removal<'b>(
        &self,
        binding: &'b Binding,
        direct: Option<&(Effect, String, Option<Key>)>,
    ) -> Option<(Effect, String, BTreeSet<&'b str>)> {
        let names = |shares: &'b [Share]| shares.iter().map(|share| share.name.as_str());
        let mut cause = direct.filter(|direct| direct.0.removes()).map(|(effect, reason, _)| (*effect, reason.clone()));
        if self.deleted_templates.contains(&binding.workload) {
            return cause.map(|(effect, reason)| (effect, reason, binding.targets())).filter(|it| !it.2.is_empty());
        }
        let mut leaving = binding.targets();
        let mut spared = None;
        if cause.is_none() {
            names(&binding.clusters).for_each(|name| _ = leaving.remove(name));
        }
        for entry in &binding.required_by {
            let parent = self.after.binding(&entry.key()).filter(|_| !entry.is(&binding.meta.key));
            match parent.and_then(|it| Some((it, self.direct(it)?))).filter(|(_, direct)| direct.0.removes()) {
                Some((parent, (effect, _, policy))) => {
                    let action = if effect == Effect::Detach { Action::Detach } else { Action::Withdraw };
                    spared =
                        spared.or(policy.and_then(|_| removal::why_dependency_stays(&self.after, binding, action)));
                    cause.get_or_insert((effect, format!("it follows {}", parent.workload)));
                }
                None if entry.is(&binding.meta.key) && binding.records.moving.is_some() => {}
                None if entry.is(&binding.meta.key) => {
                    let held = binding.holds().iter().map(|it| it.cluster.as_str());
                    held.chain(data::left_behind(binding).map(|(name, _)| name.as_str()))
                        .for_each(|it| _ = leaving.remove(it));
                }
                None => names(&entry.clusters).for_each(|name| _ = leaving.remove(name)),
            }
        }
        let (effect, reason) = cause.filter(|_| !leaving.is_empty())?;
        Some(match spared {
            Some(why) => (Effect::Keep, format!("{reason}, but {why}"), leaving),
            None => (effect, reason, leaving),
        })
    }

    /// What follows from the overrides that stop applying to a workload that stays. For a reversion, it narrows
    /// `clusters` to those that they aimed at.
    fn unoverridden(&self, binding: &Binding, clusters: &mut BTreeSet<&str>) -> Option<(Effect, String)> {
        let (before, after, namespace) = (self.before, &self.after, &binding.meta.key.namespace);
        let applies = |world: &World, it: &Override| it.meta.deleted.is_none() && exposure::uses(world, binding, it);
        let remaining: Vec<&Override> =
            after.rules.overrides_reaching(namespace).filter(|it| applies(after, it)).collect();
        let replaced =
            |old: &Override| remaining.iter().any(|new| new.meta.key == old.meta.key || new.rules == old.rules);
        let going: Vec<&Override> =
            before.rules.overrides_reaching(namespace).filter(|it| applies(before, it) && !replaced(it)).collect();
        let is_deleted =
            |it: &Override| after.rules.overriding(&it.meta.key).is_none_or(|it| it.meta.deleted.is_some());
        let is_kept_in_use = |it: &Override| is_deleted(it) && after.rules.config.of(it).ordering() != Ordering::Settle;
        let names = list(&going);
        let (effect, reason) = match exposure::user(after, binding) {
            _ if going.is_empty() => return None,
            None if exposure::is_relabelled_away(after, binding) => {
                (Effect::Freeze, format!("{names} no longer selects it, and it has no policy"))
            }
            _ if going.iter().any(|it| !is_deleted(it)) => (Effect::Revert, format!("{names} no longer selects it")),
            Some(policy) if going.iter().all(|it| is_kept_in_use(it)) => {
                (Effect::Keep, format!("{names} stays while {policy} uses it"))
            }
            None if exposure::ends_preserved(after, binding) => {
                (Effect::Keep, format!("{names} stays while it is preserved"))
            }
            Some(_) | None => match Outlook::of(after, binding, true) {
                Outlook::Foreign if going.iter().all(|it| is_kept_in_use(it)) => {
                    (Effect::Keep, format!("{names} stays while it is used"))
                }
                Outlook::Resumes(_) | Outlook::Foreign | Outlook::AwaitsClaim(_) => {
                    (Effect::Revert, format!("{names} is deleted"))
                }
                Outlook::Spent | Outlook::AwaitsWithdrawal | Outlook::AwaitsRetry | Outlook::Frozen => {
                    (Effect::Freeze, format!("{names} is deleted, and it has no policy"))
                }
            },
        };
        let aimed_at = |name: &str| {
            before.cluster(name).is_none_or(|cluster| going.iter().any(|it| it.rules_for(cluster).next().is_some()))
        };
        clusters.retain(|name| effect != Effect::Revert || aimed_at(name));
        (!clusters.is_empty()).then_some((effect, reason))
    }
}
