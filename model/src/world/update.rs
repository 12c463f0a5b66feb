//! Takes in what the API server says, and keeps the indexes in step.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::batches::Batch;
use super::state::{BUDGET_WINDOW, World};
use super::wake::{Departure, Wakes};
use crate::objects::records::Why;
use crate::objects::{
    Binding, Cluster, Key, Kind, Meta, MetaOnly, Namespace, Override, Policy, Task, Template, Work, Workload,
};
use crate::settings::{Action, Config};

/// A collection that feeds the world.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Policies,
    Overrides,
    Bindings,
    Works,
    Clusters,
    Namespaces,
    Config,
    RenderFailures,
    Templates(Kind),
}

/// One object as it is now.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a fact is moved once, and its variants are public")]
pub enum Fact {
    Policy(Policy),
    Override(Override),
    Binding(Binding),
    Work(Work),
    Cluster(Cluster),
    Namespace(Namespace),
    Config(Key, Config),
    RenderFailure(Key, Box<str>, Timestamp),
    Template(Kind, Template),
}

/// One object that no longer exists.
pub struct Gone<'a>(pub &'a Source, pub &'a Key);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    involved_object: Involved,
    last_timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Involved {
    #[serde(default)]
    uid: Box<str>,
}

impl Source {
    pub fn decode(&self, json: &str) -> serde_json::Result<Fact> {
        let meta = || serde_json::from_str::<MetaOnly>(json).map(|object| object.metadata);
        Ok(match self {
            Self::Policies => Fact::Policy(serde_json::from_str(json)?),
            Self::Overrides => Fact::Override(Override::decode(json)?),
            Self::Bindings => Fact::Binding(serde_json::from_str(json)?),
            Self::Works => Fact::Work(serde_json::from_str(json)?),
            Self::Clusters => Fact::Cluster(serde_json::from_str(json)?),
            Self::Namespaces => Fact::Namespace(serde_json::from_str(json)?),
            Self::Config => Fact::Config(meta()?.key(), serde_json::from_str(json)?),
            Self::RenderFailures => {
                let event: Event = serde_json::from_str(json)?;
                Fact::RenderFailure(meta()?.key(), event.involved_object.uid, event.last_timestamp.unwrap_or_default())
            }
            Self::Templates(kind) => Fact::Template(kind.clone(), Template::new(kind, meta()?)),
        })
    }
}

impl Fact {
    pub fn key(&self) -> &Key {
        match self {
            Self::Policy(Policy { meta, .. })
            | Self::Override(Override { meta, .. })
            | Self::Binding(Binding { meta, .. })
            | Self::Cluster(Cluster { meta, .. })
            | Self::Template(_, Template { meta, .. })
            | Self::Namespace(Namespace { meta, .. }) => &meta.key,
            Self::Work(Work { key, .. }) | Self::Config(key, _) | Self::RenderFailure(key, ..) => key,
        }
    }
}

impl World {
    /// Stores a fact, and says which decisions it may have changed.
    pub fn learn(&mut self, mut fact: Fact, now: Timestamp) -> Wakes {
        self.share_names(&mut fact);
        let key = fact.key().clone();
        self.note_batch(&fact, now);
        match fact {
            Fact::Policy(policy) => self.set_policy(&key, Some(policy)),
            Fact::Override(it) => self.set_override(&key, Some(it)),
            Fact::Binding(binding) => {
                while self.withdrawals.first_key_value().is_some_and(|((at, _), _)| *at < now - BUDGET_WINDOW) {
                    self.withdrawals.pop_first();
                }
                self.set_binding(&key, Some(binding))
            }
            Fact::Work(work) => self.set_work(&key, Some(work)),
            Fact::Cluster(mut cluster) => {
                let known = self.cluster(&key.name);
                (cluster.changed, cluster.retainted) =
                    known.map_or((now, None), |known| (known.changed, known.retainted));
                if known == Some(&cluster) {
                    return Wakes::default();
                }
                cluster.changed = now;
                if known.is_some_and(|known| known.taints != cluster.taints) {
                    cluster.retainted = Some(now);
                }
                self.clusters.insert(key.name, Arc::new(cluster));
                self.wake_all()
            }
            Fact::Namespace(it) => self.set_namespace(&key, Some(it)),
            Fact::Config(_, config) => self.set_config(config),
            Fact::RenderFailure(_, uid, at) => {
                let reported = self.render_failures.insert(key.clone(), (uid, at));
                if reported.is_some_and(|(_, before)| before == at) {
                    Wakes::default()
                } else {
                    self.wake_failure(&key)
                }
            }
            Fact::Template(kind, template) => self.set_template(Workload { kind, key }, Some(template)),
        }
    }

    /// The bindings that have a Work of this name.
    pub(crate) fn bindings_with_work(&self, work: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        self.named_like(work).map(|(_, binding)| binding)
    }

    fn named_like(&self, work: &Key) -> impl Iterator<Item = &(Arc<str>, Key)> + use<'_> {
        let name = work.name.clone();
        self.work_names.range((name.clone(), Key::default())..).take_while(move |(it, _)| *it == name)
    }

    /// The keys of all that is stored from one of the sources that grow with the fleet.
    pub fn keys(&self, source: &Source) -> Option<Vec<Key>> {
        match source {
            Source::Bindings => Some(self.bindings().map(|it| it.meta.key.clone()).collect()),
            Source::Works => Some(self.works.values().flatten().map(|work| work.key.clone()).collect()),
            Source::Templates(kind) => Some(
                self.templates
                    .get(kind)
                    .map(|it| it.templates.values().map(|it| it.meta.key.clone()).collect())
                    .unwrap_or_default(),
            ),
            Source::Policies | Source::Overrides | Source::Clusters | Source::Namespaces => None,
            Source::Config | Source::RenderFailures => None,
        }
    }

    fn note_batch(&mut self, fact: &Fact, now: Timestamp) {
        let config = &self.rules.config;
        let (meta, selectors, settings, created) = match fact {
            Fact::Policy(it) => (&it.meta, &it.selectors, config.of(it), None),
            Fact::Override(it) if it.is_users() => (&it.meta, &it.selectors, config.of(it), Some(it.meta.created)),
            Fact::Override(_) | Fact::Binding(_) | Fact::Work(_) | Fact::Cluster(_) | Fact::Namespace(_) => return,
            Fact::Config(..) | Fact::RenderFailure(..) | Fact::Template(..) => return,
        };
        let Some(at) = meta.deleted.or(created) else { return };
        let open_until = settings.settled_after(at);
        let batch = Batch { created: created.unwrap_or(Timestamp::MIN), open_until };
        self.rules.batches.note(&meta.key, selectors, batch, now);
    }

    /// Stores a fact in a world that nobody watches, without working out whom it would wake.
    pub fn suppose(&mut self, fact: Fact) {
        match fact {
            Fact::Policy(policy) => _ = self.rules.policies.insert(policy.meta.key.clone(), Arc::new(policy)),
            Fact::Override(it) => _ = self.rules.set_override(&it.meta.key.clone(), Some(Arc::new(it))),
            Fact::Cluster(cluster) => _ = self.clusters.insert(cluster.meta.key.name.clone(), Arc::new(cluster)),
            Fact::Binding(_)
            | Fact::Work(_)
            | Fact::Namespace(_)
            | Fact::Config(..)
            | Fact::RenderFailure(..)
            | Fact::Template(..) => _ = self.learn(fact, Timestamp::UNIX_EPOCH),
        }
    }

    pub fn forget(&mut self, Gone(source, key): Gone) -> Wakes {
        match source {
            Source::Policies => self.set_policy(key, None),
            Source::Overrides => self.set_override(key, None),
            Source::Bindings => self.set_binding(key, None),
            Source::Works => self.set_work(key, None),
            Source::Clusters => self.clusters.remove(&key.name).map(|_| self.wake_all()).unwrap_or_default(),
            Source::Namespaces => self.set_namespace(key, None),
            Source::Config => self.set_config(Config::default()),
            Source::RenderFailures => self.render_failures.remove(key).map(|_| Wakes::default()).unwrap_or_default(),
            Source::Templates(kind) => self.set_template(Workload { kind: kind.clone(), key: key.clone() }, None),
        }
    }

    /// What is stored of the object that `fact` is about, for the kinds that Moorline writes and then reads back.
    fn stored<'a>(&'a self, fact: &'a Fact) -> Option<(&'a Meta, &'a Meta)> {
        match fact {
            Fact::Policy(new) => Some((&self.rules.policy(&new.meta.key)?.meta, &new.meta)),
            Fact::Override(new) => Some((&self.rules.overriding(&new.meta.key)?.meta, &new.meta)),
            Fact::Binding(new) => Some((&self.binding(&new.meta.key)?.meta, &new.meta)),
            Fact::Work(_) | Fact::Cluster(_) | Fact::Namespace(_) | Fact::Config(..) => None,
            Fact::RenderFailure(..) | Fact::Template(..) => None,
        }
    }

    /// Whether `fact` is a later state of a stored object. The reply to a write is stored only then, since the watch
    /// may already have reported more, a deletion included.
    pub fn is_behind(&self, fact: &Fact) -> bool {
        self.stored(fact).is_some_and(|(stored, new)| stored.precedes(new))
    }

    /// Whether a later state is stored already: the watch is catching up with the reply to a write.
    pub fn is_ahead_of(&self, fact: &Fact) -> bool {
        self.stored(fact).is_some_and(|(stored, new)| new.precedes(stored))
    }

    /// Every template of this kind has been listed.
    pub fn complete(&mut self, kind: &Kind) -> Wakes {
        let was_whole = std::mem::replace(&mut self.templates.entry(kind.clone()).or_default().whole, true);
        if was_whole { Wakes::default() } else { self.wake_kind(kind) }
    }

    /// Forgets the templates of a kind that no binding names. Says whether it did.
    pub fn drop_unused(&mut self, kind: &Kind) -> bool {
        let used = self.has_bindings_of(kind) || (*kind == Kind::namespace() && self.rules.overrides_namespaces());
        if !used {
            self.templates.remove(kind);
        }
        !used
    }

    fn set_policy(&mut self, key: &Key, new: Option<Policy>) -> Wakes {
        let old = match new {
            Some(new) => self.rules.policies.insert(key.clone(), Arc::new(new)),
            None => self.rules.policies.remove(key),
        };
        self.wake_policy(key, old.as_deref())
    }

    fn set_override(&mut self, key: &Key, new: Option<Override>) -> Wakes {
        let old = self.rules.set_override(key, new.map(Arc::new));
        self.wake_override(key, old.as_deref())
    }

    fn set_config(&mut self, config: Config) -> Wakes {
        let config = Config { namespaces: self.rules.config.namespaces.clone(), ..config };
        let old = std::mem::replace(&mut self.rules.config, config);
        if old.settings == self.rules.config.settings { Wakes::default() } else { self.wake_all() }
    }

    fn set_namespace(&mut self, key: &Key, new: Option<Namespace>) -> Wakes {
        let (rules, name) = (&mut self.rules, &key.name);
        let is_closing = new.as_ref().is_some_and(|it| it.meta.deleted.is_some());
        let mut has_changed = if is_closing { rules.closing.insert(name.clone()) } else { rules.closing.remove(name) };
        has_changed |= match &new {
            Some(it) => rules.namespaces.insert(name.clone(), it.meta.created).is_none(),
            None => rules.namespaces.remove(name).is_some(),
        };
        let defaults = new.and_then(|it| it.defaults);
        if rules.config.namespaces.get(name) != defaults.as_ref() {
            let all = Arc::make_mut(&mut rules.config.namespaces);
            all.remove(name);
            all.extend(defaults.map(|it| (name.clone(), it)));
            has_changed = true;
        }
        if has_changed { self.wake_namespace(name) } else { Wakes::default() }
    }

    fn set_template(&mut self, workload: Workload, new: Option<Template>) -> Wakes {
        let of_kind = &mut self.templates.entry(workload.kind.clone()).or_default().templates;
        let same = of_kind.get(&workload.key).zip(new.as_ref()).is_some_and(|(old, new)| old.same_as(new));
        match new {
            Some(new) => of_kind.insert(Arc::new(new)),
            None => _ = of_kind.remove(&workload.key),
        }
        if same {
            return Wakes::default();
        }
        let mut wakes = self.wake_unbound(&workload.kind);
        wakes.join(self.binding_of(&workload).map(|binding| self.wake_around(binding)).unwrap_or_default());
        wakes
    }

    fn set_work(&mut self, key: &Key, mut new: Option<Work>) -> Wakes {
        let has_it = |binding: &&Key| self.works(binding).iter().any(|work| work.key == *key);
        let old_binding = self.bindings_with_work(key).find(has_it).cloned();
        let was_live =
            old_binding.iter().flat_map(|it| self.works(it)).any(|work| work.key == *key && !work.terminating());
        let was_serving =
            old_binding.iter().flat_map(|it| self.works(it)).any(|it| it.key == *key && it.serves() && was_live);
        let departure =
            new.as_ref().filter(|it| was_live && !it.preserves && it.is_executed).zip(old_binding.as_ref()).and_then(
                |(work, binding)| {
                    let is_member = self.is_member(work.cluster());
                    Some(Departure {
                        binding: self.binding(binding)?.clone(),
                        cluster: work.cluster().into(),
                        at: work.deleted?,
                        is_member,
                    })
                },
            );
        if let Some(bound_to) = &old_binding
            && let Some(works) = self.works.get_mut(bound_to)
        {
            works.retain(|work| work.key != *key);
            if works.iter().all(|work| work.key.name != key.name) {
                self.work_names.remove(&(key.name.clone(), bound_to.clone()));
            }
            if works.is_empty() {
                self.works.remove(bound_to);
            }
        }
        let bound_to = new.as_mut().and_then(|work| work.binding.take());
        if let Some((bound_to, work)) = bound_to.clone().zip(new) {
            self.work_names.insert((key.name.clone(), bound_to.clone()));
            let works = self.works.entry(bound_to).or_default();
            works.reserve_exact(1);
            works.insert(works.partition_point(|other| other.key < work.key), work);
        }
        let Some(bound_to) = bound_to.or(old_binding) else { return Wakes::default() };
        self.note_replicas(&bound_to, was_serving);
        match self.binding(&bound_to) {
            Some(binding) => Wakes { departures: departure.into_iter().collect(), ..self.wake_around(binding) },
            None => Wakes { now: vec![Task::Binding(bound_to)], ..Wakes::default() },
        }
    }

    fn set_binding(&mut self, key: &Key, new: Option<Binding>) -> Wakes {
        let mut wakes = Wakes::default();
        let old = self.bindings.remove(key);
        if let Some(old) = &old {
            wakes = self.wake_around(old);
            self.index(old, false);
        }
        if let Some(mut new) = new {
            let shared =
                new.claim.as_ref().and_then(|claim| self.rules.claimant(claim)).map(|policy| &policy.placement);
            if let Some(shared) = shared.filter(|shared| new.placement.as_ref() == Some(shared)) {
                new.placement = Some(shared.clone());
            }
            let new = Arc::new(new);
            self.index(&new, true);
            wakes.join(self.wake_around(&new));
            self.bindings.insert(new);
        }
        self.note_replicas(key, false);
        let mover = |it: &Binding| it.records.moving.as_ref().map(|moving| moving.by);
        let before = old.and_then(|old| mover(&old));
        if before.is_some() && before != self.binding(key).and_then(mover) {
            wakes.join(self.wake_queue());
        }
        wakes
    }

    fn index(&mut self, binding: &Arc<Binding>, present: bool) {
        fn set<T: Ord>(index: &mut BTreeSet<T>, entry: T, present: bool) {
            if present {
                index.insert(entry)
            } else {
                index.remove(&entry)
            };
        }
        let (key, records) = (&binding.meta.key, &binding.records);
        for policy in binding.policies_named() {
            let naming = self.by_policy.entry(policy.clone()).or_default();
            if present {
                naming.insert(binding.clone());
            } else {
                naming.remove(key);
            }
            if naming.is_empty() {
                self.by_policy.remove(policy);
            }
        }
        let holders = binding.holds().iter().filter_map(|it| it.why.parent());
        let holders = holders.map(|name| Key::new(&key.namespace, name));
        for parent in binding.required_by.iter().map(|entry| entry.key()).chain(holders).filter(|parent| parent != key)
        {
            set(&mut self.by_parent, (parent, key.clone()), present);
        }
        let detaches = records.loss.as_ref().is_some_and(|loss| loss.action == Action::Detach);
        let runs_unclaimed = binding.claim.is_none() && !binding.targets().is_empty();
        let is_preserved = runs_unclaimed && (binding.preserves || detaches);
        set(&mut self.preserved, key.clone(), present && (is_preserved || !records.unreadable.is_empty()));
        set(&mut self.moving, key.clone(), present && records.moving.is_some());
        let is_attentive =
            records.moving.is_some() || binding.notes().next.wanted.is_some() || binding.holds().has(Why::Application);
        set(&mut self.attentive, key.clone(), present && is_attentive);
        set(&mut self.pruned, key.clone(), present && records.prune.is_some());
        set(&mut self.paused, key.clone(), present && records.pause.is_some());
        if !present {
            self.by_workload.remove(&binding.workload);
            return;
        }
        self.by_workload.insert(binding.clone());
        let withdrawn = records
            .loss
            .as_ref()
            .filter(|loss| loss.action == Action::Withdraw && !binding.workload.kind.stores_data());
        let withdrawn = withdrawn.and_then(|loss| Some((loss.removed?, loss.policy_uid.clone())));
        let policy = || records.stamp.as_ref().map(|stamp| stamp.policy_uid.clone()).unwrap_or_default();
        // A dependency goes with its parent, which has been counted.
        let pruned = records
            .prune
            .as_ref()
            .filter(|_| !binding.clusters.is_empty())
            .and_then(|it| Some((it.removed?, policy())));
        self.withdrawals.extend(withdrawn.into_iter().chain(pruned).map(|(at, policy)| ((at, key.clone()), policy)));
    }

    /// Gives a fact the names that are stored already, its own and those of the objects that it belongs with.
    fn share_names(&mut self, fact: &mut Fact) {
        match fact {
            Fact::Binding(binding) => {
                if let Some((key, _)) = self.works.get_key_value(&binding.meta.key) {
                    binding.meta.key = key.clone();
                }
                if let Some(template) = self.template(&binding.workload) {
                    binding.workload.key = template.meta.key.clone();
                }
                self.texts.share_binding(binding);
            }
            Fact::Template(kind, template) => {
                let workload = Workload { kind: kind.clone(), key: template.meta.key.clone() };
                let stored = self.template(&workload).map(|it| &it.meta.key);
                if let Some(key) = stored.or_else(|| Some(&self.binding_of(&workload)?.workload.key)) {
                    template.meta.key = key.clone();
                }
                self.texts.share(&mut template.meta.key.namespace);
                template.claim.iter_mut().for_each(|claim| self.texts.share_policy(&mut claim.policy));
            }
            Fact::Work(work) => {
                if let Some((name, _)) = self.named_like(&work.key).next() {
                    work.key.name = name.clone();
                }
                self.texts.share(&mut work.key.namespace);
                self.shapes.share(&mut work.shape);
                if let Some(bound_to) = &mut work.binding {
                    let stored = self.works.get_key_value(bound_to).map(|(key, _)| key);
                    if let Some(key) = stored.or_else(|| Some(&self.binding(bound_to)?.meta.key)) {
                        *bound_to = key.clone();
                    }
                    self.texts.share(&mut bound_to.namespace);
                }
            }
            Fact::Policy(_) | Fact::Override(_) | Fact::Cluster(_) | Fact::Namespace(_) => {}
            Fact::Config(..) | Fact::RenderFailure(..) => {}
        }
    }
}
