//! Compares, for each workload and cluster, the copy of now with the copy after the change.

use std::collections::{BTreeMap, BTreeSet};

use crate::contents::{self, Obstacle, Side};
use crate::drift;
use crate::forecast::forecast;
use crate::future::{Future, Prediction, named_by};
use crate::inventory::Inventory;
use crate::notices;
use crate::render::{REPLICAS, with_works};
use crate::report::{Action, Change, Counts, Plan};
use crate::request::Request;
use moorline_model::data;
use moorline_model::deletion::claim;
use moorline_model::moves::application;
use moorline_model::objects::{
    Binding, Cluster, Key, Kind, Match, Override, Policy, Requirer, Share, Storage, Target, Workload,
};
use moorline_model::overrides::namespaces;
use moorline_model::preview::{Effect, Outcome, Preview};
use moorline_model::scheduling::eligibility;
use moorline_model::scheduling::scheduler::{Assignment, Destination};
use moorline_model::text::list;
use moorline_model::world::World;

pub fn plan(inventory: &Inventory, request: &Request) -> Plan {
    let (edits, before) = (request.edits(inventory), with_works(inventory));
    let preview = Preview::new(&before, &edits.proposals);
    let outcomes = preview.outcomes();
    let admission = forecast(&preview, &outcomes);
    let mut plan = Plan {
        refusals: admission.refusals,
        warnings: admission.warnings,
        unread: inventory.unread.clone(),
        ..Plan::default()
    };

    let future = Future::new(inventory, &edits, &preview, &outcomes);
    let present = || future.world.bindings().filter(|it| it.meta.deleted.is_none());
    let predictions = present().map(|it| (&it.workload, future.prediction(it))).collect();
    let mut fleet = Fleet {
        future: &future,
        predictions,
        outcomes: BTreeMap::new(),
        parents: BTreeMap::new(),
        users: BTreeMap::new(),
    };
    outcomes.iter().for_each(|it| fleet.outcomes.entry(&it.workload).or_default().push(it));
    for binding in present() {
        let (workload, prediction) = (&binding.workload, &fleet.predictions[&binding.workload]);
        let (brought, doubt) = future.dependencies(binding, prediction);
        doubt.into_iter().for_each(|doubt| plan.doubt(workload, doubt));
        brought.into_iter().for_each(|it| fleet.parents.entry(it).or_default().push(binding));
        named_by(workload, future.template(workload))
            .into_iter()
            .for_each(|it| fleet.users.entry(it).or_default().push(workload));
    }
    present().for_each(|binding| fleet.compare(binding, &mut plan));
    notices::add(&future, request, &fleet.predictions, &fleet.parents, &mut plan);
    plan
}

struct Fleet<'a> {
    future: &'a Future<'a>,
    predictions: BTreeMap<&'a Workload, Prediction<'a>>,
    /// What Moorline's own rules do to each workload.
    outcomes: BTreeMap<&'a Workload, Vec<&'a Outcome>>,
    /// For each object, the workloads that would bring it along.
    parents: BTreeMap<Workload, Vec<&'a Binding>>,
    /// For each object, the workloads that would refer to it.
    users: BTreeMap<Workload, Vec<&'a Workload>>,
}

const WHOLE: Assignment = Assignment { is_sure: true, replicas: None };

fn is_kept(binding: &Binding, cluster: &str) -> bool {
    binding.holds().kept().any(|it| it == cluster) || data::left_behind(binding).any(|(name, _)| name == cluster)
}

/// Whether the binding's own entry in `requiredBy` has this cluster only in case its data should need holding.
fn is_standby(binding: &Binding, cluster: &str) -> bool {
    let is_held = binding.holds().includes(cluster)
        || binding.records.moving.as_ref().is_some_and(|moving| moving.started_in(cluster));
    !is_held && binding.records.data.is_some() && binding.is_wanted_in(cluster)
}

impl Fleet<'_> {
    fn parents(&self, workload: &Workload) -> impl Iterator<Item = (&Binding, &Prediction<'_>)> {
        self.parents.get(workload).into_iter().flatten().map(|it| (*it, &self.predictions[&it.workload]))
    }

    /// The clusters where it is held for a move or a pause that this change may bring to its end.
    fn ending_holds<'b>(&self, binding: &'b Binding) -> BTreeSet<&'b str> {
        let goes_on =
            |it: &Binding| self.predictions.get(&it.workload).is_some_and(|it| it.is_touched && it.nowhere.is_none());
        let held = binding.required_for(&binding.meta.key).iter().map(|it| it.name.as_str());
        held.filter(|name| {
            !is_kept(binding, name)
                && !is_standby(binding, name)
                && (goes_on(binding) || self.future.world.parents(binding).any(goes_on))
        })
        .collect()
    }

    /// The clusters that have a copy now, and those that would have one.
    fn assignments(&self, binding: &Binding) -> [BTreeMap<String, Assignment>; 2] {
        let (future, workload) = (self.future, &binding.workload);
        let (mut before, mut after) =
            (Destination::present(binding).clusters, self.predictions[workload].destination.clusters.clone());
        binding.targets().into_iter().for_each(|name| _ = before.entry(name.into()).or_insert(WHOLE));
        let required = self.parents(workload).flat_map(|(_, prediction)| &prediction.destination.clusters);
        let mut required: Vec<(&str, bool)> =
            required.map(|(name, assignment)| (name.as_str(), assignment.is_sure)).collect();
        // The entry of a parent that has not been read stays as it is.
        let unknown = binding
            .required_by
            .iter()
            .filter(|it| it.is(&binding.meta.key) || future.world.binding(&it.key()).is_none());
        let is_own = |entry: &Requirer| entry.is(&binding.meta.key);
        let unknown = unknown.flat_map(|entry| {
            entry.clusters.iter().filter(move |it| !(is_own(entry) && is_standby(binding, &it.name)))
        });
        let ending = self.ending_holds(binding);
        let removals = self.outcomes.get(workload).into_iter().flatten().filter(|it| it.action.removes());
        let emptied: BTreeSet<&String> = removals.flat_map(|it| &it.clusters).collect();
        // Its own removal leaves a hold that is there for the sake of a workload which it was kept without.
        let stays =
            |name: &String| !future.removed.contains(workload) || (is_kept(binding, name) && !emptied.contains(name));
        required.extend(unknown.filter(|it| stays(&it.name)).map(|it| (it.name.as_str(), !ending.contains(&*it.name))));
        let is_copied = |world: &World| {
            workload.kind == Kind::namespace() && world.template(workload).is_some_and(namespaces::is_copied)
        };
        let members = || future.world.clusters().map(Cluster::name).filter(|name| future.world.is_member(name));
        if is_copied(&future.inventory.world) {
            before.extend(members().map(|name| (name.into(), WHOLE)));
        }
        required.extend(
            members()
                .filter(|_| is_copied(&future.inventory.world) || is_copied(&future.world))
                .map(|name| (name, true)),
        );
        for (name, is_sure) in required {
            after.entry(name.into()).or_insert(Assignment { is_sure, replicas: None }).is_sure |= is_sure;
        }
        after.retain(|_, _| !future.edits.deleted.contains(&Target::Template(workload.clone())));
        [before, after]
    }

    fn compare(&self, binding: &Binding, plan: &mut Plan) {
        let (future, workload, prediction) = (self.future, &binding.workload, &self.predictions[&binding.workload]);
        let [before, after] = self.assignments(binding);
        let outcomes = self.outcomes.get(workload).map_or(&[][..], Vec::as_slice);
        let mut settled = self.by_moorline(binding, outcomes, &before, &after, plan);
        let refused = prediction
            .destination
            .refused
            .iter()
            .flat_map(|why| binding.clusters.iter().map(move |it| (why, &it.name)));
        refused.for_each(|(why, name)| plan.add(Change::new(workload, Action::Keep, name, *why)));
        plan.warnings.extend(prediction.destination.refused.map(|why| format!("{workload}: {why}")));
        prediction.destination.doubt.iter().for_each(|doubt| plan.doubt(workload, doubt));
        let open = after
            .iter()
            .filter(|(name, assignment)| !assignment.is_sure && !prediction.destination.clusters.contains_key(*name));
        let ending = self.ending_holds(binding);
        let (held, following): (Vec<_>, Vec<_>) = open.map(|it| it.0).partition(|name| ending.contains(name.as_str()));
        if !held.is_empty() {
            plan.doubt(
                workload,
                format!("it is held in {} for a move or a pause, and leaves when that ends", list(held)),
            );
        }
        if !following.is_empty() {
            let names = list(following);
            plan.doubt(workload, format!("whether it is in {names} follows a workload whose placement is not judged"));
        }
        if let Some(why) = prediction.nowhere.as_ref().filter(|_| !prediction.destination.clusters.is_empty()) {
            let reason = format!("no cluster fits ({why}), so it stays where it runs");
            prediction
                .destination
                .clusters
                .keys()
                .for_each(|name| plan.add(Change::new(workload, Action::Keep, name, &reason)));
        }
        self.thin_out(binding, &after, plan);
        let is_edited = future.edits_template(workload) || future.edits_overrides(workload);
        let mut overrides = future.world.rules.overrides_reaching(&workload.key.namespace);
        let may_have_drifted = |it: &Override| {
            drift::is_aimed_by_label(it) && it.selects(workload, future.world.labels(workload)) != Match::No
        };
        if is_edited && !future.inventory.has_works && !before.is_empty() && overrides.any(may_have_drifted) {
            plan.warnings.push(format!("without the right to list Works, the plan takes it that no cluster of {workload} was relabelled since its last render"));
        }
        if (is_edited || prediction.is_touched) && after.values().all(|it| !it.is_sure) {
            let sides =
                after.keys().filter_map(|name| Some(Side { workload, cluster: future.world.cluster(name)?, future }));
            plan.refusals.extend(contents::fails_everywhere(sides).map(|why| format!("{workload}: {why}")));
        }
        let is_frozen = outcomes.iter().any(|it| it.action == Effect::Freeze);
        let resumes =
            (binding.suspended || self.may_be_behind(binding)) && prediction.policy.is_some() && prediction.is_touched;
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let Some(cluster) = future.world.cluster(name).filter(|_| !settled.remove(name)) else { continue };
            match (before.get(name), after.get(name)) {
                (Some(_), None) => self.leave(binding, cluster, plan),
                (old, Some(new))
                    if !is_frozen && (old != Some(new) || is_edited || resumes || self.unsuspends(binding, name)) =>
                {
                    self.stay_or_arrive(binding, cluster, old, new, plan);
                }
                (_, _) => {}
            }
        }
    }

    /// A lower `maxGroups` is sure to take copies away, though not which.
    fn thin_out(&self, binding: &Binding, after: &BTreeMap<String, Assignment>, plan: &mut Plan) {
        let (workload, prediction) = (&binding.workload, &self.predictions[&binding.workload]);
        let Some(policy) = prediction.policy.filter(|_| prediction.is_touched && prediction.destination.is_thinned)
        else {
            return;
        };
        let mut clusters = Share::names(&binding.clusters);
        clusters.retain(|name| after.get(name).is_some_and(|it| !it.is_sure));
        let Some(excess) = policy.placement.most_clusters().and_then(|most| clusters.len().checked_sub(most)) else {
            return;
        };
        let guard = self.future.guard(binding, Some(policy));
        let (action, fate) = match clusters.iter().find_map(|name| self.future.keeps_data(binding, name)) {
            Some(why) => (Action::Keep, format!("{why}, so it stays until `moorline release`")),
            None => (Action::Leave, guarding(&guard)),
        };
        let reason = format!(
            "under {policy}, maxGroups takes it from {excess} of these, and the scheduler chooses which; {fate}"
        );
        let change = Change {
            clusters,
            among: Some(excess),
            guarded: Some(guard.is_ok()),
            ..Change::new(workload, action, "", reason)
        };
        plan.changes.extend((excess > 0).then_some(change));
    }

    /// Adds what Moorline's rules do, and returns the clusters of which that says everything.
    fn by_moorline(
        &self,
        binding: &Binding,
        outcomes: &[&Outcome],
        before: &BTreeMap<String, Assignment>,
        after: &BTreeMap<String, Assignment>,
        plan: &mut Plan,
    ) -> BTreeSet<String> {
        let (future, workload, mut settled) = (self.future, &binding.workload, BTreeSet::new());
        let is_gone = |it: &Workload| future.edits.deleted.contains(&Target::Template(it.clone()));
        let has_lost_parent = future.world.parents(binding).any(|it| future.removed.contains(&it.workload));
        let namespace = Workload { kind: Kind::namespace(), key: Key::new("", &workload.key.namespace) };
        for outcome in outcomes {
            let mut change = Change::from(*outcome);
            if outcome.action == Effect::Freeze && future.edits.kept.contains_key(workload) {
                // That it is kept says more.
                continue;
            } else if outcome.action == Effect::Revert && !future.inventory.is_unread(workload) {
                // Comparing the copies says more.
                continue;
            } else if outcome.action == Effect::Keep
                && outcome.empties
                && change.clusters.iter().all(|it| future.keeps_data(binding, it).is_some())
            {
                settled.extend(change.clusters.iter().filter(|name| !after.contains_key(*name)).cloned());
            } else if outcome.action == Effect::Keep && outcome.empties {
                change.clusters.retain(|name| after.contains_key(name));
            } else if outcome.action.removes() || (outcome.action == Effect::Keep && has_lost_parent) {
                change
                    .clusters
                    .retain(|name| !outcome.action.removes() || !after.get(name).is_some_and(|it| it.is_sure));
                settled.extend(change.clusters.iter().filter(|name| !after.contains_key(*name)).cloned());
            }
            if is_gone(workload) && is_gone(&namespace) {
                // Not even a preserved copy outlasts a Namespace that Karmada copied.
                let goes_there = future.inventory.world.template(&namespace).is_some_and(namespaces::is_copied);
                change.action = if goes_there { Action::Withdraw } else { change.action };
                change.reason = format!("its Namespace {} is deleted", namespace.key);
            }
            if change.action == Action::Withdraw {
                change.reason += &self.still_needed(workload, &change.clusters);
            }
            if !change.clusters.is_empty() {
                plan.add(change);
            }
        }
        if is_gone(workload) && workload.kind == Kind::namespace() {
            for name in before.keys().filter(|name| settled.insert((*name).clone())) {
                let reason = "it is deleted with all that is in it there, also what is detached or was never Karmada's";
                plan.add(Change::new(workload, Action::Withdraw, name, reason));
            }
        }
        settled
    }

    fn still_needed(&self, workload: &Workload, clusters: &[String]) -> String {
        let runs_there = |it: &&&Workload| {
            clusters.iter().any(|name| self.predictions[**it].destination.clusters.contains_key(name))
        };
        let users = list(self.users.get(workload).into_iter().flatten().filter(runs_there));
        if users.is_empty() { users } else { format!("; {users} still needs it there") }
    }

    fn leave(&self, binding: &Binding, cluster: &Cluster, plan: &mut Plan) {
        let (future, world, name) = (self.future, &self.future.world, cluster.name());
        let (workload, prediction) = (&binding.workload, &self.predictions[&binding.workload]);
        let mut brought_by =
            world.parents(binding).filter(|it| binding.required_for(&it.meta.key).iter().any(|it| it.name == name));
        let parent = brought_by.next().and_then(|it| Some((it, self.predictions.get(&it.workload)?)));
        let (why, guard) = match (prediction.policy.filter(|_| binding.is_in(name)), parent) {
            (Some(policy), _) => {
                let why =
                    eligibility::why_out(world, binding, &policy.placement, prediction.destination.group, cluster);
                let rest = if prediction.nowhere.is_some() { ", and no other cluster fits" } else { "" };
                (format!("under {policy}, {name} {why}{rest}"), future.guard(binding, Some(policy)))
            }
            (None, Some((parent, prediction)))
                if self.parents(workload).any(|(it, _)| it.workload == parent.workload) =>
            {
                (format!("it follows {}", parent.workload), future.guard(parent, prediction.policy))
            }
            (None, Some((parent, prediction))) => {
                let why = match prediction.policy.filter(|it| !it.propagates_deps) {
                    Some(policy) => format!("{policy} does not have propagateDeps"),
                    None => format!("{} no longer refers to it", parent.workload),
                };
                (why, Err("nothing holds it".into()))
            }
            (None, None) => ("the workload that brought it is going".into(), Err("nothing holds it".into())),
        };
        let count = future.inventory.render(workload, cluster).and_then(|it| it.copy.ok()?.pointer(REPLICAS)?.as_i64());
        let (replicas, needed) =
            (count.map(|before| Counts { before, after: 0 }), self.still_needed(workload, &[name.into()]));
        let change = |action: Action, what: String| Change::new(workload, action, name, format!("{why}{what}"));
        let is_moved = guard.is_ok() && application::is_companion(world, binding);
        plan.add(if binding.preserves && prediction.policy.is_none_or(|it| it.preserves) {
            change(Action::Detach, "; preserveResourcesOnDeletion leaves it running there".into())
        } else if let Some(data) = future.keeps_data(binding, name) {
            let stops = world.work(binding, name).is_some_and(|work| work.claims() == Some(Storage::ClaimsWhenDeleted));
            let kept = change(
                if stops { Action::Leave } else { Action::Keep },
                format!(
                    "; {data}, so it stays{} until `moorline release`",
                    if stops { " at zero replicas" } else { "" }
                ),
            );
            if stops { Change { replicas, guarded: Some(false), ..kept } } else { kept }
        } else if is_moved && !needed.is_empty() {
            change(Action::Keep, format!("{needed}, so it stays"))
        } else {
            Change {
                replicas,
                guarded: Some(guard.is_ok()),
                ..change(Action::Leave, format!("{needed}; {}", guarding(&guard)))
            }
        });
        data::doubt(world, binding)
            .filter(|_| !binding.preserves)
            .into_iter()
            .for_each(|doubt| plan.doubt(workload, doubt));
    }

    /// Whether edits of its template may not have reached the members.
    fn may_be_behind(&self, binding: &Binding) -> bool {
        let (before, workload) = (&self.future.inventory.world, &binding.workload);
        let is_lazy = |it: &Policy| it.lazy && !self.future.edits_template(workload);
        binding.is_placed() && !claim::is_foreign(before, binding) && claim::owner(before, binding).is_none_or(is_lazy)
    }

    /// Whether its policy stops suspending dispatching to this cluster.
    fn unsuspends(&self, binding: &Binding, cluster: &String) -> bool {
        let prediction = &self.predictions[&binding.workload];
        prediction.is_touched
            && binding.suspended_by_user().any(|it| it == cluster)
            && prediction.policy.is_some_and(|it| !it.suspends_in.contains(cluster))
    }

    fn stay_or_arrive(
        &self,
        binding: &Binding,
        cluster: &Cluster,
        old: Option<&Assignment>,
        new: &Assignment,
        plan: &mut Plan,
    ) {
        let (future, workload, name) = (self.future, &binding.workload, cluster.name());
        let prediction = &self.predictions[workload];
        let is_lazy = prediction.policy.is_some_and(|it| it.lazy) && !future.edits_template(workload);
        if !new.is_sure && (old.is_none() || (is_lazy && !future.edits_overrides(workload))) {
            return;
        } else if future.inventory.is_unread(workload) {
            return plan.doubt(workload, "its template cannot be read, so its copies are not compared");
        }
        let side = Side { workload, cluster, future };
        let mut changes = match old {
            Some(old) => contents::edited(side, old, new),
            None => contents::arriving(
                side,
                new,
                match (
                    prediction.policy.filter(|_| prediction.destination.clusters.contains_key(name)),
                    self.parents(workload).next(),
                ) {
                    (Some(policy), _) => format!("{policy} places it there"),
                    (None, Some((parent, _))) => format!("it follows {}", parent.workload),
                    (None, None) => "Karmada copies Namespaces to every member".into(),
                },
            ),
        };
        if let Err(Obstacle::Failure(why)) = changes {
            return plan.refusals.push(format!("{workload}: {why}"));
        }
        let is_suspended =
            prediction.policy.is_some_and(|it| it.suspends || it.suspends_in.iter().any(|it| it == name));
        let was_suspended = binding.suspended || binding.suspended_by_user().any(|it| it == name);
        let differs = changes.as_ref().is_ok_and(|it| !it.is_empty());
        if is_suspended && differs {
            changes =
                Err(format!("dispatching to {name} is suspended, so the change gets there only when that is lifted")
                    .into());
        } else if was_suspended && !is_suspended && old.is_some() && (differs || prediction.is_touched) {
            changes = Err(format!(
                "it is paused or suspended in {name}, so the copy there may be older than what renders now, and is replaced when that ends"
            ).into());
        } else if differs && prediction.policy.is_none() && binding.is_placed() && future.edits_template(workload) {
            changes =
                Err("it has no policy, so an edit of its template reaches the members only once a policy claims it"
                    .into());
        } else if old.is_some() && self.may_be_behind(binding) && (differs || prediction.policy.is_some()) {
            changes = Err("it has had no policy, or a Lazy one, so its copies may be older than its template, and this renders them anew".into());
        }
        match changes {
            // With no replicas, none run whether or not the copy stays.
            Ok(changes) if !new.is_sure => {
                let (sure, open): (Vec<_>, Vec<_>) =
                    changes.into_iter().partition(|it| it.replicas.is_some_and(|it| it.after == 0));
                sure.into_iter().for_each(|change| plan.add(change));
                for it in open {
                    let paths = it.fields.iter().map(|it| it.path.as_str()).chain(it.replicas.map(|_| REPLICAS));
                    plan.doubt(
                        workload,
                        format!("if it stays in {name}, {} would {} there", list(paths), it.action.verb()),
                    );
                }
            }
            Ok(changes) => changes.into_iter().for_each(|change| plan.add(self.with_guard(binding, change))),
            Err(Obstacle::Doubt(doubt)) => plan.doubt(workload, doubt),
            Err(Obstacle::Failure(why)) => plan.refusals.push(format!("{workload}: {why}")),
        }
    }

    /// A cluster that loses replicas to another is part of a move.
    fn with_guard(&self, binding: &Binding, change: Change) -> Change {
        let prediction = &self.predictions[&binding.workload];
        let is_edited =
            |old| prediction.policy.is_some_and(|it| it.placement.differs_for(old, &binding.scheduling.group));
        let shrinks =
            change.action == Action::Rescale && change.replicas.is_some_and(|it| it.after < it.before && it.after > 0);
        if !shrinks || !binding.placement.as_deref().is_some_and(is_edited) {
            return change;
        }
        let guard = self.future.guard(binding, prediction.policy);
        Change { reason: format!("{}; {}", change.reason, guarding(&guard)), guarded: Some(guard.is_ok()), ..change }
    }
}

fn guarding(guard: &Result<(), String>) -> String {
    match guard {
        Ok(()) => "guarded: make-before-break keeps it until the new replicas are ready".into(),
        Err(why) => format!("not guarded: {why}"),
    }
}
