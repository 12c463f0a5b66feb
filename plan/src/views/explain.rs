//! `moorline explain`: one object, all that it hangs together with, why it is where it is, and what deleting each part would do.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::fleet::Copy;
use crate::forecast::forecast;
use crate::selectors::near_misses;
use crate::{Inventory, Reach};
use moorline_model::admission::policies as checks;
use moorline_model::commands::status::Presence;
use moorline_model::commands::{delivery, status};
use moorline_model::deletion::claim;
use moorline_model::objects::Selector;
use moorline_model::objects::{Binding, Cluster, Kind, Lag, Policy, Share, Target, Task, Workload};
use moorline_model::overrides::{exposure, namespaces};
use moorline_model::preview::{Preview, Proposal};
use moorline_model::scheduling::eligibility;
use moorline_model::text::list;
use moorline_model::world::World;

#[derive(Serialize)]
pub struct Node {
    /// What it is to its parent.
    pub role: &'static str,
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
    /// What `text` says, as fields.
    #[serde(flatten)]
    pub data: Option<Value>,
}

impl Node {
    pub(crate) fn with(self, data: impl Serialize) -> Self {
        Self { data: Some(json!(data)), ..self }
    }
}

pub fn node(role: &'static str, text: impl ToString, children: impl IntoIterator<Item = Node>) -> Node {
    Node { role, text: text.to_string(), children: children.into_iter().collect(), data: None }
}

/// What else must be read, once the object and its neighbours have been.
pub fn reach(world: &World, target: &Target) -> Reach {
    let mut reach = Reach::default();
    match target {
        Target::Policy(key) => world.rules.policy(key).iter().for_each(|it| reach.add(key, &it.selectors)),
        Target::Override(key) => world.rules.overriding(key).iter().for_each(|it| reach.add_override(it)),
        Target::Template(_) | Target::Binding(_) | Target::Work(_) => {
            // What these wait for, or refuse, depends on other workloads.
            let namespace = &target.key().namespace;
            let going = world.rules.deleted_overrides_reaching(namespace);
            going
                .filter(|it| world.bindings().any(|binding| exposure::uses(world, binding, it)))
                .for_each(|it| reach.add_override(it));
            let is_limited = |it: &Binding| {
                claim::owner(world, it).is_some_and(|it| !it.meta.key.cluster_wide() && limit(world, it).is_some())
            };
            if !namespace.is_empty()
                && world.bindings().any(|it| it.records.is_busy() || it.notes().next.wanted.is_some() || is_limited(it))
            {
                reach.namespaces.insert(namespace.to_string());
            }
        }
    }
    reach
}

fn limit(world: &World, policy: &Policy) -> Option<usize> {
    world.rules.config.of(policy).max_withdraw()
}

pub struct Explainer<'a> {
    pub inventory: &'a Inventory,
    /// Without them, nothing is said of what Moorline waits for, since that rests on them.
    pub has_works: bool,
    pub presence: Presence,
    pub now: Timestamp,
}

impl Explainer<'_> {
    pub fn explain(&self, target: &Target) -> Node {
        let world = &self.inventory.world;
        match target {
            Target::Policy(key) => self.rule(&Task::Policy(key.clone()), None),
            Target::Override(key) => self.rule(&Task::Override(key.clone()), None),
            Target::Template(workload) => {
                world.binding_of(workload).map_or_else(|| self.unbound(workload), |it| self.workload(it))
            }
            Target::Binding(key) | Target::Work(key) => {
                world.binding(key).map_or_else(|| node("binding", target, []), |it| self.workload(it))
            }
        }
    }

    fn states(&self, task: &Task) -> Vec<Node> {
        let world = &self.inventory.world;
        let mut reports =
            if self.has_works { status::reports(world, task, self.presence, self.now) } else { Vec::new() };
        let binding =
            world.binding(task.target().key()).filter(|_| matches!(task, Task::Binding(_)) && reports.is_empty());
        reports.extend(binding.into_iter().flat_map(|it| delivery::of_binding(world, it, false)));
        let states = reports.into_iter().map(|report| {
            let left = report
                .until
                .map(|until| format!(" ({}s left)", until.duration_since(self.now).as_secs()))
                .unwrap_or_default();
            node("state", format!("{}: {}{left}", report.state.name(), report.reason), [])
                .with(json!({"state": report.state, "since": report.since}))
        });
        states.collect()
    }

    /// A policy or an override, and what its deletion does: to one workload and its dependencies, or to all.
    fn rule(&self, task: &Task, only: Option<&Binding>) -> Node {
        let (world, target) = (&self.inventory.world, task.target());
        let role = if matches!(task, Task::Policy(_)) { "policy" } else { "override" };
        let deletion = Vec::from_iter(Proposal::deleting(&target));
        let mut children = self.states(task);
        if let Some(policy) =
            world.rules.policy(target.key()).filter(|it| matches!(task, Task::Policy(_)) && it.live() && only.is_none())
        {
            let better = |it: &Selector| {
                Some(checks::superseded(&it.selected_kind(), world.superseded.get(&it.selected_kind())?))
            };
            let warnings =
                policy.selectors.iter().filter_map(better).chain(claim::why_it_claims_nothing(world, policy));
            children.extend(warnings.map(|why| node("warning", why, [])));
        }
        if world.meta(&target).is_some_and(|meta| meta.deleted.is_none()) {
            let preview = Preview::new(world, &deletion);
            let mut outcomes = preview.outcomes();
            let refusals = forecast(&preview, &outcomes).refusals;
            let policy = world
                .rules
                .policy(target.key())
                .filter(|_| matches!(task, Task::Policy(_)) && only.is_some() && refusals.is_empty());
            children.extend(refusals.into_iter().map(|why| node("if deleted", format!("refused: {why}"), [])));
            children.extend(policy.filter(|it| it.meta.key.cluster_wide()).and_then(|it| limit(world, it)).map(
                |limit| {
                    let rest = format!("`moorline explain cpp/{}` counts all its workloads", target.key());
                    node("if deleted", format!("max-withdraw is {limit}, and may refuse that; {rest}"), [])
                },
            ));
            if let Some(binding) = only {
                outcomes.retain(|outcome| {
                    world.dependencies(binding).chain([binding]).any(|it| it.workload == outcome.workload)
                });
            }
            children.extend(outcomes.is_empty().then(|| node("if deleted", "nothing changes", [])));
            children.extend(outcomes.into_iter().map(|it| {
                node(
                    "if deleted",
                    format!("{} {} ({}): {}", it.action.verb(), it.workload, it.clusters.join(", "), it.reason),
                    [],
                )
            }));
        }
        node(role, target, children)
    }

    /// Why no policy has claimed the template.
    fn no_policy(&self, workload: &Workload) -> Node {
        let world = &self.inventory.world;
        let why = match (claim::why_unclaimable(world, workload), claim::matching_policies(world, workload).first()) {
            (Some(why), _) => vec![node("because", why, [])],
            (None, Some(policy)) => {
                let waits =
                    delivery::unbound(world, self.now).find(|(it, _)| it == workload).map(|(_, report)| report.reason);
                vec![node(
                    "because",
                    waits.unwrap_or_else(|| format!("{policy} selects it, and has yet to claim it")),
                    [],
                )]
            }
            (None, None) => {
                let near = near_misses(world, workload)
                    .into_iter()
                    .map(|(it, what)| node("nearly selected by", format!("{it}: {what}"), []));
                [node("because", "no policy selects it", [])].into_iter().chain(near).collect()
            }
        };
        node("policy", "none", why)
    }

    fn unbound(&self, workload: &Workload) -> Node {
        let world = &self.inventory.world;
        if workload.kind == Kind::namespace() && world.template(workload).is_some_and(namespaces::is_copied) {
            let copy = |it: &Cluster| {
                node(
                    "cluster",
                    format!("{} (Karmada copies Namespaces to every member)", it.name()),
                    self.overrides(workload, it),
                )
            };
            return node("template", workload, world.clusters().map(copy));
        }
        node("template", workload, [self.no_policy(workload)])
    }

    fn workload(&self, binding: &Binding) -> Node {
        let (world, key) = (&self.inventory.world, &binding.meta.key);
        let policy = |it: &Binding| {
            claim::owner(world, it).map(|policy| self.rule(&Task::Policy(policy.meta.key.clone()), Some(binding)))
        };
        let mut children = self.states(&Task::Binding(key.clone()));
        children.extend(
            policy(binding).or_else(|| binding.parents().next().is_none().then(|| self.no_policy(&binding.workload))),
        );
        if let Some(owner) = claim::owner(world, binding) {
            let rivals = claim::matching_policies(world, &binding.workload)
                .into_iter()
                .filter(|it| it.meta.key != owner.meta.key);
            children.extend(rivals.map(|it| {
                node("also selected by", format!("{it}, which does not count while {owner} has the claim"), [])
            }));
        }
        children.extend(world.parents(binding).map(|parent| node("required by", &parent.workload, policy(parent))));
        let overrides = world.rules.overrides_reaching(&key.namespace).filter(|it| exposure::uses(world, binding, it));
        children.extend(overrides.map(|it| self.rule(&Task::Override(it.meta.key.clone()), Some(binding))));

        let group =
            Some(&binding.scheduling.group).filter(|group| !group.is_empty()).map(|group| node("group", group, []));
        let dependencies = world.dependencies(binding).map(|it| {
            node(
                "dependency",
                &it.workload,
                self.states(&Task::Binding(it.meta.key.clone())).into_iter().chain(self.clusters(it)),
            )
        });
        let parts =
            group.into_iter().chain(self.clusters(binding)).chain(self.passed_over(binding)).chain(dependencies);
        children.push(node("binding", Target::Binding(key.clone()), parts));
        let copies: Vec<Copy> = world.works(key).iter().map(|it| Copy::of(world, it)).collect();
        let data = json!({"workload": binding.workload, "copies": self.has_works.then_some(copies)});
        node("template", &binding.workload, children).with(data)
    }

    fn overrides(&self, workload: &Workload, cluster: &Cluster) -> Vec<Node> {
        let Some(rendered) = self.inventory.render(workload, cluster) else { return Vec::new() };
        let applied = rendered
            .overrides
            .iter()
            .enumerate()
            .map(|(index, it)| node("overridden by", format!("{}. {it}", index + 1), []));
        applied
            .chain(
                rendered
                    .copy
                    .err()
                    .map(|why| node("error", format!("it does not render, so Karmada sends nothing: {why}"), [])),
            )
            .collect()
    }

    fn clusters(&self, binding: &Binding) -> Vec<Node> {
        let world = &self.inventory.world;
        let mut names = binding.targets();
        names.extend(world.works(&binding.meta.key).iter().map(|work| work.cluster()));
        let describe = |name: &str| {
            let (work, assigned, lag) =
                (world.work(binding, name), Share::of(&binding.clusters, name), binding.delivery.lag(name));
            let copy = work.map(|it| Copy::of(world, it));
            let facts = [
                assigned.filter(|replicas| *replicas > 0).map(|replicas| format!("{replicas} assigned")),
                work.and_then(|work| work.replicas).map(|replicas| format!("{replicas} rendered")),
                copy.as_ref().and_then(|it| it.ready).map(|replicas| format!("{replicas} ready")),
                Some(String::from(match work {
                    None if self.has_works => "no Work yet",
                    None if lag.is_none_or(|it| matches!(it, Lag::Unhealthy | Lag::Unassessed)) => "applied",
                    Some(work) if work.terminating() => "leaving",
                    Some(work) if work.suspended => "suspended",
                    Some(work) if work.applied => "applied",
                    Some(_) | None => "not applied",
                })),
                (!world.is_ready(name)).then(|| "the cluster is not ready".into()),
            ];
            let refusal = if let Some(Lag::Refused(error)) = lag {
                Some(node("error", format!("{name} {}", delivery::refusal(error)), []))
            } else {
                None
            };
            let overrides = world.cluster(name).map(|it| self.overrides(&binding.workload, it)).unwrap_or_default();
            let images = work.filter(|it| !it.images.is_empty()).map(|it| node("images", it.images.join(", "), []));
            let details = [node("because", why_in(world, binding, name), [])]
                .into_iter()
                .chain(images)
                .chain(overrides)
                .chain(refusal);
            let text = format!("{name} ({})", facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
            node("cluster", text, details).with(copy.map_or_else(|| json!({"cluster": name}), |it| json!(it)))
        };
        names.into_iter().map(describe).collect()
    }

    /// The clusters that it is not in, those with one reason together.
    fn passed_over(&self, binding: &Binding) -> Vec<Node> {
        let (world, targets, mut groups) =
            (&self.inventory.world, binding.targets(), Vec::<(String, Vec<&str>)>::new());
        for cluster in world.clusters().filter(|it| !targets.contains(it.name())) {
            let why = match &binding.placement {
                Some(placement) => {
                    let why = eligibility::why_out(
                        world,
                        binding,
                        placement,
                        placement.group_index(&binding.scheduling.group),
                        cluster,
                    );
                    format!("it {why}")
                }
                None if binding.parents().next().is_some() => "no workload that needs it runs there".into(),
                None => "it has no placement".into(),
            };
            match groups.iter_mut().find(|(known, _)| *known == why) {
                Some((_, names)) => names.push(cluster.name()),
                None => groups.push((why, vec![cluster.name()])),
            }
        }
        let named = binding.placement.iter().flat_map(|it| it.groups()).flat_map(|it| &it.cluster_names);
        let absent = named
            .filter(|name| world.cluster(name).is_none())
            .map(|name| node("not in", format!("{name}: no cluster is called {name}"), []));
        groups
            .into_iter()
            .map(|(why, names)| node("not in", format!("{}: {why}", names.join(", ")), []))
            .chain(absent)
            .collect()
    }
}

fn why_in(world: &World, binding: &Binding, name: &str) -> String {
    let parents = list(
        world
            .parents(binding)
            .filter(|it| Share::of(binding.required_for(&it.meta.key), name).is_some())
            .map(|it| &it.workload),
    );
    match binding.placement.as_ref().zip(world.cluster(name)).filter(|_| binding.is_in(name)) {
        Some((placement, cluster)) if !placement.allows(cluster) => {
            "the scheduler chose it, and the placement has stopped matching it since".into()
        }
        Some((placement, cluster)) => {
            let group = &placement.groups()[placement.group_index(&binding.scheduling.group)];
            let how = if group.cluster_names.iter().any(|it| it == name) {
                "is in clusterNames"
            } else {
                "passes the placement's selectors"
            };
            let weight = placement
                .static_weight(cluster)
                .filter(|_| binding.is_divided())
                .map(|it| format!(", with the weight {it}"));
            let taint = cluster
                .taints
                .iter()
                .find(|it| !placement.tolerates(it))
                .map(|it| format!("; its taint {} bars only newcomers", it.key));
            format!("it {how}{}{}", weight.unwrap_or_default(), taint.unwrap_or_default())
        }
        None if binding.is_in(name) => "the scheduler chose it earlier".into(),
        None if !parents.is_empty() => format!("{parents} needs it there"),
        None if binding.is_evicted_from(name) => "it is being evicted, and stays until it is replaced".into(),
        None if binding.is_rendered_for(name) => "Moorline holds it there".into(),
        None => "Karmada has yet to delete it there".into(),
    }
}
