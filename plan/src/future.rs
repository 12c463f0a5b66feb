//! Who would claim each workload after a change, where it would run, and what it would bring along.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::inventory::Inventory;
use crate::render::{Overriding, REPLICAS};
use crate::request::Edits;
use moorline_model::data;
use moorline_model::deletion::claim;
use moorline_model::manifest::references::references;
use moorline_model::moves::hazards;
use moorline_model::names::{RETAIN_REPLICAS, binding_name};
use moorline_model::objects::{Binding, Key, Kind, Match, Override, Policy, Share, Target, Workload};
use moorline_model::overrides::exposure;
use moorline_model::overrides::exposure::Exposure;
use moorline_model::overrides::namespaces;
use moorline_model::preview::{Outcome, Preview, Proposal};
use moorline_model::scheduling::eligibility;
use moorline_model::scheduling::scheduler::{Destination, Size, schedule};
use moorline_model::settings::{Failback, MakeBeforeBreak};
use moorline_model::text::list;
use moorline_model::world::{Fact, World};

pub(crate) struct Future<'a> {
    pub inventory: &'a Inventory,
    pub edits: &'a Edits,
    /// After the change, with a blank binding for each template that has none.
    pub world: World,
    /// Those that Moorline would keep in place although they are deleted.
    held_overrides: BTreeSet<Key>,
    /// The workloads that are withdrawn or detached.
    pub removed: BTreeSet<&'a Workload>,
}

/// Where one workload's own policy would have it.
pub(crate) struct Prediction<'a> {
    pub policy: Option<&'a Policy>,
    pub destination: Destination,
    /// Its template, its policy or its choice of policy changes.
    pub is_touched: bool,
    /// No cluster fits, for this reason.
    pub nowhere: Option<String>,
    /// Where it is open which policy acts, or when: whether any of them has `propagateDeps`.
    may_bring: Option<bool>,
}

impl<'a> Future<'a> {
    pub(crate) fn new(inventory: &'a Inventory, edits: &'a Edits, preview: &Preview, outcomes: &'a [Outcome]) -> Self {
        let mut world = preview.after.clone();
        for proposal in &edits.proposals {
            if let Proposal::Template(kind, it) = proposal {
                world.suppose(Fact::Template(kind.clone(), it.clone()));
            }
        }
        edits.clusters().for_each(|cluster| world.suppose(Fact::Cluster(cluster)));
        let templates = world.templates().map(|(kind, it)| Workload { kind: kind.clone(), key: it.meta.key.clone() });
        let blanks = templates.filter_map(|it| {
            let key = Key::new(&it.key.namespace, &binding_name(&it.kind.name, &it.key.name));
            let blank = json!({"metadata": key, "spec": {"resource": it}}).to_string();
            serde_json::from_str(&blank).ok().filter(|_| world.binding(&key).is_none())
        });
        blanks.collect::<Vec<Binding>>().into_iter().for_each(|blank| world.suppose(Fact::Binding(blank)));

        let after = &preview.after;
        let is_held = |it: &&Override| {
            let keeps = |binding: &Binding| {
                let exposure = exposure::of(after, binding, it, Timestamp::MAX);
                !edits.deleted.contains(&Target::Template(binding.workload.clone()))
                    && matches!(exposure, Exposure::InUse(_) | Exposure::Preserved | Exposure::Unprotected(_))
            };
            !after.rules.config.observing()
                && (after.candidates(&it.meta.key, &it.selectors).into_iter().any(keeps) || namespaces::keep(after, it))
        };
        let deleted =
            after.rules.overrides().filter(|it| edits.deleted.contains(&Target::Override(it.meta.key.clone())));
        let is_own =
            |it: &&Outcome| it.policy.is_some() || edits.deleted.contains(&Target::Template(it.workload.clone()));
        Self {
            held_overrides: deleted.filter(is_held).map(|it| it.meta.key.clone()).collect(),
            removed: outcomes
                .iter()
                .filter(|it| it.action.removes() || (it.empties && !after.rules.config.observing()))
                .filter(is_own)
                .map(|it| &it.workload)
                .collect(),
            inventory,
            edits,
            world,
        }
    }

    pub(crate) fn edits_template(&self, workload: &Workload) -> bool {
        self.edits.touches(&Target::Template(workload.clone()))
    }

    /// As the files have it, or else as it is.
    fn latest(&self, target: &Target) -> Option<&'a Value> {
        self.edits.objects.get(target).or_else(|| self.inventory.object(target))
    }

    pub(crate) fn template(&self, workload: &Workload) -> Option<&'a Value> {
        let target = Target::Template(workload.clone());
        self.latest(&target).filter(|_| !self.edits.deleted.contains(&target))
    }

    pub(crate) fn overrides(&self, namespace: &str) -> Vec<Overriding<'_>> {
        let remaining = self.world.rules.overrides_reaching(namespace).filter_map(|it| {
            let target = Target::Override(it.meta.key.clone());
            let remains = !self.edits.deleted.contains(&target) || self.held_overrides.contains(&it.meta.key);
            self.latest(&target).filter(|_| remains).map(|whole| (it, whole))
        });
        remaining.collect()
    }

    /// Whether an override that may apply to it comes, goes or changes.
    pub(crate) fn edits_overrides(&self, workload: &Workload) -> bool {
        let mut all = [&self.inventory.world, &self.world]
            .into_iter()
            .flat_map(|it| it.rules.overrides_reaching(&workload.key.namespace));
        all.any(|it| {
            it.selects(workload, None) != Match::No && self.edits.touches(&Target::Override(it.meta.key.clone()))
        })
    }

    fn is_edited(&self, policy: &Policy) -> bool {
        self.edits.touches(&Target::Policy(policy.meta.key.clone()))
            || claim::awaited(&self.inventory.world, policy) != claim::awaited(&self.world, policy)
    }

    /// Whether an edit of some Cluster changes what the policy's placement allows.
    fn has_other_clusters(&self, policy: &Policy) -> bool {
        let mut edited = self.edits.objects.keys().filter(|it| it.kind() == Kind::cluster()).map(|it| &it.key().name);
        edited.any(|name| {
            let [before, after] = [&self.inventory.world, &self.world].map(|world| world.cluster(name));
            let mut groups = policy.placement.groups().iter();
            before.zip(after).is_some_and(|(before, after)| groups.any(|it| it.matches(before) != it.matches(after)))
        })
    }

    pub(crate) fn prediction<'b>(&'b self, binding: &'b Binding) -> Prediction<'b> {
        let (world, workload, present) = (&self.world, &binding.workload, Destination::present(binding));
        let is_claimable = claim::why_unclaimable(world, workload).is_none() && !binding.managed_elsewhere;
        let (owner, had) = (claim::owner(world, binding), claim::owner(&self.inventory.world, binding));
        let matching_policies = if is_claimable { claim::matching_policies(world, workload) } else { Vec::new() };
        let policy = owner.or(matching_policies.first().copied()).filter(|_| is_claimable);
        let is_touched = self.edits_template(workload)
            || had.into_iter().chain(policy).any(|it| self.is_edited(it) || self.has_other_clusters(it));
        let prediction = |destination| Prediction { policy, destination, is_touched, nowhere: None, may_bring: None };
        let divides = policy.is_some_and(|it| it.placement.divides()) || binding.is_divided();
        let anywhere = |policies: &[&Policy], may_stay: bool, doubt: String| {
            let allowed = world.clusters().filter(|it| policies.iter().any(|policy| policy.placement.allows(it)));
            let names = allowed
                .map(|it| it.name().to_owned())
                .chain(Share::names(&binding.clusters).into_iter().filter(|_| may_stay));
            Prediction { is_touched: true, ..prediction(Destination::among(names, divides, doubt)) }
        };
        let open = |policies: &[&Policy], may_stay: bool, doubt: String| Prediction {
            may_bring: Some(policies.iter().any(|it| it.propagates_deps)),
            ..anywhere(policies, may_stay, doubt)
        };
        let gone = Prediction { policy: None, is_touched: true, ..prediction(Destination::default()) };
        if self.edits.deleted.contains(&Target::Template(workload.clone())) {
            return gone;
        }
        let Some(policy) = policy else {
            let passing = if is_claimable && is_touched { self.passing(workload, had) } else { Vec::new() };
            let doubt = format!(
                "{} may claim it before this change takes that away, and then decides its fate",
                list(&passing)
            );
            return match (self.removed.contains(workload), passing.is_empty()) {
                (true, true) => gone,
                (true, false) => Prediction { destination: Destination::among([], divides, doubt), ..gone },
                (false, true) => prediction(present),
                (false, false) => open(&passing, true, doubt),
            };
        };
        if let Some(doubt) = self.contested(binding, owner, &matching_policies) {
            return open(&matching_policies, owner.is_some(), doubt);
        } else if !is_touched {
            return prediction(present);
        }
        if binding.has_components {
            return anywhere(
                &[policy],
                true,
                "it has several Pod templates, which the scheduler places by capacity".into(),
            );
        }
        let destination = schedule(world, binding, &policy.placement, self.size(binding));
        let settings = world.rules.config.of(policy);
        let left =
            list(binding.clusters.iter().map(|it| &it.name).filter(|it| !destination.clusters.contains_key(*it)));
        if let Some(why) = self.delay(binding, policy).filter(|_| {
            destination.clusters != present.clusters || policy.lazy || !claim::awaited(world, policy).is_empty()
        }) {
            return open(
                &[policy],
                true,
                if left.is_empty() { why } else { format!("{why}; then it would leave {left}") },
            );
        }
        let groups = policy.placement.groups();
        if destination.clusters.is_empty()
            && eligibility::first_fit(world, binding, &policy.placement, &groups[destination.group..]).is_none()
        {
            let nowhere = Some(eligibility::why_none(world, binding, &policy.placement, &groups[destination.group..]));
            let is_kept = settings.keep_last_copy() && !world.rules.config.observing();
            let stays = is_kept || self.guard(binding, Some(policy)).is_ok();
            let returns = settings.failback() != Failback::Off
                && eligibility::first_fit(world, binding, &policy.placement, groups).is_some();
            if returns {
                return anywhere(
                    &[policy],
                    is_kept,
                    "its present group no longer fits, so failback takes it to an earlier one".into(),
                );
            }
            return Prediction { nowhere, ..prediction(if stays { present } else { destination }) };
        }
        match self.moved_by_moorline(binding, policy, &destination) {
            Some(doubt) => anywhere(&[policy], false, doubt),
            None => prediction(destination),
        }
    }

    /// The policies that select a workload which is left without any, until the change deletes or narrows them too.
    fn passing(&self, workload: &Workload, had: Option<&Policy>) -> Vec<&'a Policy> {
        let others = self.inventory.world.rules.policies_reaching(&workload.key.namespace);
        let others = others.filter(|it| it.live() && had.is_none_or(|had| had.meta.key != it.meta.key));
        others.filter(|it| it.selects(workload, self.world.labels(workload)) == Match::Yes).collect()
    }

    /// Why it cannot be told which policy would have the workload.
    fn contested(&self, binding: &Binding, owner: Option<&Policy>, matching_policies: &[&Policy]) -> Option<String> {
        let (workload, is_relabelled) =
            (&binding.workload, self.inventory.world.labels(&binding.workload) != self.world.labels(&binding.workload));
        let (best, rival) = (matching_policies.first()?, matching_policies.get(1)?);
        let old = |it: &Policy| self.inventory.world.rules.policy(&it.meta.key).filter(|it| it.live());
        let selects_anew =
            |it: &Policy| old(it).is_none_or(|old| (&old.selectors, old.priority) != (&it.selectors, it.priority));
        let Some(owner) = owner else {
            let had = claim::owner(&self.inventory.world, binding);
            let is_pruned = had.is_some_and(|it| self.edits.deleted.contains(&Target::Policy(it.meta.key.clone())));
            let is_open = matching_policies.iter().any(|it| selects_anew(it))
                && (selects_anew(best) || old(rival).is_some_and(|it| it.priority != rival.priority));
            if is_pruned && is_open && !matching_policies.iter().all(|it| selects_anew(it)) {
                let orders =
                    format!("{best} claims it if deletions come last, as in Flux, and {rival} may if they come first");
                return Some(format!("{orders}, as in Argo CD without PruneLast"));
            }
            return is_open.then(|| {
                format!("{best} and {rival} both select it, and the order of the apply decides which claims it")
            });
        };
        let outranks =
            |it: &Policy| (!it.meta.key.cluster_wide(), it.priority) > (!owner.meta.key.cluster_wide(), owner.priority);
        let mut preempting = matching_policies
            .iter()
            .filter(|it| it.preempts && outranks(it) && (self.is_edited(it) || self.is_edited(owner)));
        if let Some(it) = preempting.next() {
            return Some(format!("{it} takes it from {owner} if Karmada's PolicyPreemption gate is on"));
        }
        let lets_go = owner.selects(workload, self.inventory.world.labels(workload)) == Match::No;
        (is_relabelled && lets_go)
            .then(|| format!("{owner} may let go of it before its new labels arrive, and another policy selects it"))
    }

    /// Why Karmada would not act on the policy now.
    fn delay(&self, binding: &Binding, policy: &Policy) -> Option<String> {
        let awaited = claim::awaited(&self.world, policy);
        Some(if !awaited.is_empty() {
            format!("{policy} waits for the overrides {}", list(awaited))
        } else if policy.lazy && !self.edits_template(&binding.workload) {
            format!("{policy} is Lazy, and takes effect with the next edit of the template")
        } else if policy.has_other_scheduler || binding.scheduling.elsewhere {
            "its scheduling is suspended, or left to another scheduler".into()
        } else if !binding.evictions.is_empty() || (binding.records.moving.is_some() && policy.placement.divides()) {
            "it is being moved already".into()
        } else {
            return None;
        })
    }

    /// What `failback` or `rebalance` would do on top of the scheduler, if the change sets them off.
    fn moved_by_moorline(&self, binding: &Binding, policy: &Policy, destination: &Destination) -> Option<String> {
        let (world, placement) = (&self.world, &policy.placement);
        let settings = world.rules.config.of(policy);
        let had = claim::owner(&self.inventory.world, binding)?;
        let before = self.inventory.world.rules.config.of(had);
        let earlier = eligibility::first_fit(world, binding, placement, &placement.groups()[..destination.group]);
        let is_new = |was_on: bool| {
            !world.rules.config.observing() && (!was_on || had.placement.canonical() != placement.canonical())
        };
        if let Some(goal) =
            earlier.filter(|_| settings.failback() == Failback::Auto && is_new(before.failback() == Failback::Auto))
        {
            return Some(format!("failback may move it to {goal}, with no dip"));
        }
        let eligible = eligibility::eligible(world, binding, placement, &placement.groups()[destination.group]);
        let is_uneven = binding.is_divided() && eligible.iter().any(|name| !destination.clusters.contains_key(name));
        let is_redivided =
            placement.has_static_weights() && destination.clusters != Destination::present(binding).clusters;
        (settings.rebalances() && is_new(before.rebalances()) && is_uneven && !is_redivided)
            .then(|| format!("rebalance may spread it over {}, with no dip", list(eligible)))
    }

    fn size(&self, binding: &Binding) -> Size {
        let (workload, kind) = (&binding.workload, &binding.workload.kind);
        let stated = |template: Option<&Value>| i32::try_from(template?.pointer(REPLICAS)?.as_i64()?).ok();
        let is_retained = self.world.labels(workload).is_some_and(|it| it.get(RETAIN_REPLICAS) == Some("true"));
        // A count on the binding that is not the template's comes from a customized interpreter, or is about to change.
        let is_native =
            binding.placement.is_none() || stated(self.inventory.template(workload)) == Some(binding.replicas);
        match (kind.group(), &*kind.name) {
            ("apps", "Deployment" | "StatefulSet") if is_native && !is_retained => {
                stated(self.template(workload)).map_or(Size::Unknown, Size::Replicas)
            }
            ("apps", "DaemonSet") | ("batch", "CronJob") => Size::Whole,
            _ if kind.is_inert() => Size::Whole,
            _ if binding.placement.is_some()
                && binding.replicas == 0
                && !kind.is_known()
                && !self.edits_template(workload) =>
            {
                Size::Whole
            }
            _ => Size::Unknown,
        }
    }

    /// The dependencies that the workload would bring along, and why those cannot all be known.
    pub(crate) fn dependencies(
        &self,
        binding: &Binding,
        prediction: &Prediction,
    ) -> (BTreeSet<Workload>, Option<&'static str>) {
        let workload = &binding.workload;
        let attached = self.world.dependencies(binding).filter(|it| !it.required_for(&binding.meta.key).is_empty());
        let mut brought: BTreeSet<Workload> = attached.map(|it| it.workload.clone()).collect();
        let brings = prediction
            .policy
            .filter(|_| prediction.is_touched)
            .map_or(binding.propagates_deps, |it| it.propagates_deps);
        if let Some(may_bring) = prediction.may_bring {
            brought.extend(named_by(workload, self.template(workload).filter(|_| may_bring)));
            return (brought, None);
        } else if prediction.policy.is_none() {
            // Karmada goes on bringing along what it finds for a binding that has lost its claim.
            let is_new = |it: &Workload| {
                binding.propagates_deps && self.edits_template(it) && self.inventory.template(it).is_none()
            };
            brought.extend(named_by(workload, self.template(workload)).into_iter().filter(is_new));
            return (brought, None);
        } else if !brings {
            return (BTreeSet::new(), None);
        }
        let [before, after] =
            [self.inventory.template(workload), self.template(workload)].map(|it| named_by(workload, it));
        // What its template does not explain comes from an interpreter, or is left over from before it lost its policy.
        let is_left_over = workload.kind.is_known() && claim::owner(&self.inventory.world, binding).is_none();
        brought.retain(|it| !before.contains(it) && !is_left_over);
        brought.extend(after.into_iter().filter(|it| {
            prediction.is_touched
                || self.edits_template(it)
                || self.world.binding_of(it).is_some_and(|it| !it.required_for(&binding.meta.key).is_empty())
        }));
        let is_news = self.edits_template(workload) || !binding.propagates_deps;
        let doubt = if self.inventory.is_unread(workload) {
            "its template cannot be read, so its dependencies are not known"
        } else {
            "only Karmada's interpreter knows the dependencies of this kind"
        };
        (
            brought,
            Some(doubt).filter(|_| {
                prediction.is_touched && is_news && (!workload.kind.is_known() || self.inventory.is_unread(workload))
            }),
        )
    }

    /// Why its copy would stay in a cluster that it is taken from.
    pub(crate) fn keeps_data(&self, binding: &Binding, cluster: &str) -> Option<&'static str> {
        data::why_it_stays(&self.world, binding, cluster)
    }

    /// Whether `make-before-break` would hold the workload, and if not, why.
    pub(crate) fn guard(&self, binding: &Binding, policy: Option<&Policy>) -> Result<(), String> {
        let config = &self.world.rules.config;
        let setting = |it: &Policy| config.of(it).make_before_break();
        let policy = policy.filter(|it| setting(it) != MakeBeforeBreak::Off).ok_or("make-before-break is off")?;
        let edited =
            Binding { placement: Some(policy.placement.clone()), preserves: policy.preserves, ..binding.clone() };
        let hazard = if config.observing() {
            Some("mode is Observe")
        } else {
            hazards::against_holding(&self.world, &edited, setting(policy))
        };
        hazard.map_or(Ok(()), |why| Err(format!("make-before-break does not hold it, because {why}")))
    }
}

/// The objects that a template refers to.
pub(crate) fn named_by(workload: &Workload, template: Option<&Value>) -> BTreeSet<Workload> {
    let named = template.map(references).unwrap_or_default().into_iter();
    named
        .map(|(kind, name)| Workload { kind: Kind::new("v1", kind), key: Key::new(&workload.key.namespace, name) })
        .collect()
}
