//! Which policy a workload has, or would get.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::answer::Confirm;
use crate::names::CLAIMED_BY;
use crate::objects::{Binding, Claim, Key, Kind, Match, Policy, Selector, Template, Workload};
use crate::overrides::namespaces::is_reserved;
use crate::text::list;
use crate::world::World;

/// A `Lazy` policy claims the template without touching the binding, so both count.
pub(crate) fn claims<'a>(world: &'a World, binding: &'a Binding) -> impl Iterator<Item = &'a Claim> {
    binding.claim.iter().chain(world.template(&binding.workload).and_then(|template| template.claim.as_ref()))
}

/// Whether some other controller places it, so that it has no policy by design. Karmada's detector skips these.
pub fn is_foreign(world: &World, binding: &Binding) -> bool {
    let claimed_by = || world.labels(&binding.workload)?.get(CLAIMED_BY);
    binding.managed_elsewhere || claimed_by().is_some_and(|by| !by.is_empty())
}

/// Whether the policy is live and selects the workload, or may, where its labels cannot be read.
pub(crate) fn wants(world: &World, policy: &Policy, binding: &Binding) -> bool {
    policy.live()
        && policy.selects(&binding.workload, world.labels(&binding.workload)) != Match::No
        && !is_foreign(world, binding)
}

/// The live policy that claims the workload and still selects it.
pub fn owner<'a>(world: &'a World, binding: &'a Binding) -> Option<&'a Policy> {
    claims(world, binding).filter_map(|claim| world.rules.claimant(claim)).find(|policy| wants(world, policy, binding))
}

/// The live policy that it lives by: its owner, or that of a workload that requires it.
pub fn effective_policy<'a>(world: &'a World, binding: &'a Binding) -> Option<&'a Policy> {
    owner(world, binding).or_else(|| world.parents(binding).find_map(|parent| owner(world, parent)))
}

/// The live policy that Karmada would pick for the workload, whether or not it has claimed it yet.
pub(crate) fn successor<'a>(world: &'a World, binding: &Binding) -> Option<&'a Policy> {
    matching_policies(world, &binding.workload).into_iter().next().filter(|_| !is_foreign(world, binding))
}

/// The live policies that select a template, or may, in the order in which Karmada prefers them.
pub fn matching_policies<'a>(world: &'a World, workload: &Workload) -> Vec<&'a Policy> {
    let labels = world.labels(workload);
    let precision = |policy: &Policy| {
        let matching = policy.selectors.iter().filter(|selector| selector.matches(workload, labels) != Match::No);
        matching.map(Selector::precision).max()
    };
    let reaching = world.rules.policies_reaching(&workload.key.namespace);
    let mut selecting: Vec<&Policy> =
        reaching.filter(|it| it.live() && it.selects(workload, labels) != Match::No).collect();
    selecting
        .sort_by_key(|it| (it.meta.key.cluster_wide(), Reverse(it.priority), Reverse(precision(it)), &it.meta.key));
    selecting
}

/// Why Karmada lets no policy claim this template, if it does not.
pub fn why_unclaimable(world: &World, workload: &Workload) -> Option<&'static str> {
    let Workload { kind, key } = workload;
    let is_transient =
        matches!((kind.group(), &*kind.name), ("" | "events.k8s.io", "Event") | ("coordination.k8s.io", "Lease"));
    if kind.is_karmadas() || is_transient {
        Some("Karmada never propagates this kind")
    } else if world.superseded.contains_key(kind) {
        Some("Karmada sees it only in the version of its kind that the API server prefers")
    } else if is_reserved(if *kind == Kind::namespace() { &key.name } else { &key.namespace }) {
        Some("Karmada propagates nothing from this namespace")
    } else if world.labels(workload).and_then(|it| it.get(CLAIMED_BY)).is_some_and(|by| !by.is_empty()) {
        Some("another controller places it")
    } else {
        None
    }
}

/// The overrides that the policy waits for before it claims anything.
pub fn awaited<'a>(world: &World, policy: &'a Policy) -> Vec<&'a String> {
    let exists = |name: &str| world.rules.overriding(&Key::new(&policy.meta.key.namespace, name)).is_some();
    policy.dependent_overrides.iter().filter(|name| !exists(name)).collect()
}

/// All that the finding "no live policy selects this workload" rests on.
pub(crate) fn evidence(world: &World, binding: &Binding, template: &Template) -> [Confirm; 2] {
    let namespace = &binding.workload.key.namespace;
    let policies = world.rules.policies_reaching(namespace).map(|policy| policy.meta.clone()).collect();
    [Confirm::Policies(namespace.to_string(), policies), Confirm::template(&binding.workload, template)]
}

/// Whether the binding is about to be deleted with its template or its namespace, whatever any policy says.
pub fn is_going(world: &World, binding: &Binding) -> bool {
    world.template_is_gone(&binding.workload) || world.rules.is_closing(&binding.meta.key.namespace)
}

/// Says so if other policies have every workload that this one selects, so that it claims nothing.
pub fn why_it_claims_nothing(world: &World, policy: &Policy) -> Option<String> {
    let selected =
        world.candidates(&policy.meta.key, &policy.selectors).into_iter().filter(|it| wants(world, policy, it));
    let other = |it| owner(world, it).filter(|owner| owner.meta.key != policy.meta.key).map(ToString::to_string);
    let owners =
        selected.map(other).collect::<Option<BTreeSet<String>>>().filter(|all| !all.is_empty() && !policy.preempts)?;
    Some(format!("it claims nothing for now, since all that it selects belongs to {}", list(owners)))
}
