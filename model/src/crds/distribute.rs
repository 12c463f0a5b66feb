//! Brings a CRD to the members that lack it, through a ClusterPropagationPolicy that the CRD owns.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Crd, group, is_karmadas, kind};
use crate::answer::Reason;
use crate::answer::{Change, Decision, Edit, Report, State, Step, writes};
use crate::holding::works;
use crate::names::binding_name;
use crate::objects::{Key, Policy, Target, Template};
use crate::text::list;
use crate::world::World;

const POLICY_PREFIX: &str = "moorline-crd-";
const BINDING_SUFFIX: &str = "-customresourcedefinition";

fn policy_key(crd: &str) -> Key {
    Key::new("", &format!("{POLICY_PREFIX}{crd}"))
}

/// The CRD whose distribution a policy or a binding with this key may be part of.
pub fn concerns(key: &Key) -> Option<&str> {
    key.name
        .strip_prefix(POLICY_PREFIX)
        .or_else(|| key.name.strip_suffix(BINDING_SUFFIX))
        .filter(|_| key.cluster_wide())
}

/// Whether a change in the fleet can change anything for this CRD.
pub fn is_involved(world: &World, crd: &Template) -> bool {
    is_wanted(world, crd) || world.rules.policy(&policy_key(&crd.meta.key.name)).is_some()
}

pub fn is_wanted(world: &World, crd: &Template) -> bool {
    crd.meta.deleted.is_none() && !is_karmadas(&crd.meta.key.name) && world.rules.config.of(crd).distribute()
}

fn binding_key(crd: &str) -> Key {
    Key::new("", &binding_name(&kind().name, crd))
}

/// `wanted` is the CRD, with its metadata, if it [`is_wanted`].
pub fn decide(world: &World, name: &str, wanted: Option<(&Template, &Crd)>) -> Decision {
    let key = policy_key(name);
    let policy = world.rules.policy(&key);
    let decision = match (wanted, policy) {
        (_, Some(policy)) if !policy.live() => Decision::default(),
        (Some((template, crd)), policy) => place(world, template, crd, policy),
        (None, Some(policy)) => Step::new(Target::Policy(key), &policy.meta.version, Change::Delete).into(),
        (None, None) => Decision::default(),
    };
    // Karmada cannot take its marks off a CRD that it does not manage or cannot reach. The Work would wait for ever,
    // and block an unjoin.
    let binding = binding_key(name);
    let ours = world.binding(&binding).is_none_or(|it| it.policies_named().any(|policy| *policy == policy_key(name)));
    let stuck =
        world.works(&binding).iter().filter(|work| ours && works::is_hopeless(world, work)).find_map(writes::abandon);
    let decision = decision.then(stuck);
    let announced = decision
        .step
        .as_ref()
        .map(|_| Report::new(State::NotCopied, "mode is Observe, so its distribution is not changed"));
    decision.clone().or_if_observing(Decision { step: None, ..decision }.then(announced)).under(&world.rules.config)
}

fn place(world: &World, template: &Template, crd: &Crd, policy: Option<&Policy>) -> Decision {
    let (name, key) = (crd.name(), policy_key(crd.name()));
    let problem = |reason: String| Report::new(State::NotCopied, reason);
    if let Some(other) =
        template.claim.as_ref().and_then(|it| world.rules.claimant(it)).filter(|it| it.live() && it.meta.key != key)
    {
        return problem(format!("{other} already propagates it; name the members there, or stop selecting the CRD"))
            .into();
    }
    let before = policy.map(|policy| &policy.placement.cluster_affinity);
    let (mut named, mut excluded, mut unknown, mut failing) =
        (BTreeSet::new(), BTreeSet::new(), Vec::new(), Vec::new());
    for cluster in world.clusters().filter(|cluster| cluster.meta.deleted.is_none()) {
        let (member, has_it) = (cluster.name(), cluster.serves_in_group(group(name), crd.kind_name()));
        // A member with a Work stays named, whichever policy made that Work: if it is not preserved, dropping the
        // member would delete the CRD there.
        let work = world.works(&binding_key(name)).iter().find(|work| work.cluster() == member);
        let was_excluded = before.is_some_and(|it| it.exclude.iter().any(|it| it == member));
        // A member that had the CRD first stays excluded until its API list shows that copy.
        if work.is_some_and(|work| work.collides) || (was_excluded && (!has_it || work.is_some())) {
            excluded.insert(member);
        } else if !was_excluded
            && (before.is_some_and(|it| it.matches(cluster)) || work.is_some_and(|it| !it.terminating()))
        {
            named.insert(member);
            failing.extend(work.filter(|work| work.refused && cluster.ready.is_some()).map(|_| member));
        } else if !has_it && cluster.discovery_is_whole() {
            named.insert(member);
        } else if !has_it && !cluster.is_joining() {
            unknown.push(member);
        }
    }

    // An empty list of names would mean every cluster.
    let names = if named.is_empty() { &excluded } else { &named };
    let is_current = before.is_some_and(|it| it.cluster_names.iter().eq(names) && it.exclude.iter().eq(&excluded));
    let affinity = json!({"clusterNames": names, "exclude": excluded});
    let target = Target::Policy(key);
    let step = match policy {
        Some(policy) if names.is_empty() => Some(Step::new(target, &policy.meta.version, Change::Delete)),
        Some(_) if is_current => None,
        Some(policy) => {
            let edit = Edit::default().spec("placement", json!({"clusterAffinity": affinity}));
            Some(Step::new(target, &policy.meta.version, Change::Patch(edit)))
        }
        None if named.is_empty() => None,
        None => Some(Step::new(target.clone(), "", Change::Create(manifest(&target, template, affinity)))),
    };
    let step = step.map(|it| {
        if named.is_empty() { it } else { it.saying(Reason::Distributing, format!("distributed to {}", list(&named))) }
    });
    let unknown = (!unknown.is_empty()).then(|| {
        problem(format!(
            "{} is unreachable or lists its APIs only in part; mend that, and it gets the CRD if it lacks it",
            list(unknown)
        ))
    });
    let failing = (!failing.is_empty()).then(|| {
        problem(format!("{} rejects it; the Applied condition of its Work says what to correct", list(failing)))
    });
    Decision { step, reports: unknown.into_iter().chain(failing).collect(), ..Decision::default() }
}

fn manifest(policy: &Target, crd: &Template, affinity: Value) -> Value {
    let (kind, policy_kind, name) = (kind(), policy.kind(), &crd.meta.key.name);
    json!({
        "apiVersion": policy_kind.api_version,
        "kind": policy_kind.name,
        "metadata": {
            "name": policy.key().name,
            "labels": {"app.kubernetes.io/managed-by": "moorline"},
            // Stated in full, so that no default in the ConfigMap applies.
            "annotations": {
                "moorline.dev/on-delete": "Detach", "moorline.dev/on-unmatch": "Keep", "moorline.dev/settle": "0s",
                "moorline.dev/keep-last-copy": "false", "moorline.dev/wait-for-members": "false",
            },
            "ownerReferences": [{"apiVersion": kind.api_version, "kind": kind.name, "name": name, "uid": crd.meta.uid}],
        },
        "spec": {
            "resourceSelectors": [{"apiVersion": kind.api_version, "kind": kind.name, "name": name}],
            // An eviction would end its updates, and gain nothing.
            "placement": {"clusterAffinity": affinity, "clusterTolerations": [{"operator": "Exists"}]},
            "preserveResourcesOnDeletion": true,
            "conflictResolution": "Abort",
        },
    })
}
