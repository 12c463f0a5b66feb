//! The copy of a template that Karmada makes for one cluster.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::inventory::Inventory;
use moorline_model::deletion::claim;
use moorline_model::manifest::items;

use crate::manifest::overriders;
use moorline_model::names::{
    APPLIED_CLUSTER_OVERRIDES, APPLIED_OVERRIDES, BINDING_NAME, BINDING_NAMESPACE, EXECUTION_SPACE_PREFIX,
};
use moorline_model::objects::{Cluster, Kind, Labels, Match, Override, Selector, Share, Target, Workload};
use moorline_model::world::{self, World};

pub(crate) const REPLICAS: &str = "/spec/replicas";

/// An override, and its whole object.
pub(crate) type Overriding<'a> = (&'a Override, &'a Value);

pub(crate) struct Rendered<'a> {
    /// Or why it could not be made. Karmada then leaves the member's copy as it is.
    pub copy: Result<Value, String>,
    /// In the order in which they applied.
    pub overrides: Vec<&'a Override>,
    /// The copy could not be made, and Karmada cannot make it either.
    pub fails: bool,
}

/// `replicas` is the cluster's share, where they are divided.
pub(crate) fn render<'a>(
    world: &World,
    workload: &Workload,
    template: &Value,
    replicas: Option<i32>,
    cluster: &Cluster,
    all: &[Overriding<'a>],
) -> Rendered<'a> {
    let (mut copy, mut overrides) = (template.clone(), Vec::new());
    if let Some((field, replicas)) = copy.pointer_mut(REPLICAS).zip(replicas) {
        *field = replicas.into();
    }
    // Karmada's claim is in both maps, so a patch can count on them.
    for map in ["labels", "annotations"] {
        copy["metadata"][map] = json!(copy["metadata"][map].as_object().cloned().unwrap_or_default());
    }
    // A dependency gets no claim. It may still get annotations from whoever applies it.
    let lacks_labels = template["metadata"]["labels"].as_object().is_none_or(|it| it.is_empty());
    if lacks_labels
        && !all.is_empty()
        && claim::matching_policies(world, workload).is_empty()
        && !world.binding_of(workload).is_some_and(|it| it.is_placed())
        && workload.kind != Kind::namespace()
    {
        copy["metadata"].as_object_mut().map(|it| it.remove("labels"));
    }
    // Namespaced overrides are matched against the labels that the cluster-wide ones leave.
    for cluster_wide in [true, false] {
        let labels: Labels =
            serde_json::from_value::<BTreeMap<_, _>>(copy["metadata"]["labels"].clone()).unwrap_or_default().into();
        let precision = |it: &Override| {
            it.selectors
                .iter()
                .filter(|it| it.matches(workload, Some(&labels)) == Match::Yes)
                .map(Selector::precision)
                .max()
        };
        let selects = |(it, _): &&Overriding| {
            it.meta.key.cluster_wide() == cluster_wide && it.selects(workload, Some(&labels)) == Match::Yes
        };
        let mut matching: Vec<&Overriding> = all.iter().filter(selects).collect();
        matching.sort_by_key(|(it, _)| (precision(it).unwrap_or(0), &it.meta.key.name));
        for (it, whole) in matching {
            // The deprecated form is one rule at the top level.
            let rules = Some(items(&whole["spec"]["overrideRules"])).filter(|it| !it.is_empty());
            let rules = rules.unwrap_or(std::slice::from_ref(&whole["spec"])).iter().zip(&it.rules);
            let aimed: Vec<_> = rules.filter(|(_, rule)| rule.target.matches(cluster)).collect();
            let is_disputed = aimed.iter().any(|(_, rule)| rule.target.is_disputed(cluster));
            let is_known = aimed.iter().all(|(whole, _)| overriders::unknown(&whole["overriders"]).is_none());
            let outcome = match &it.unreadable {
                Some(_) => Err("its spec cannot be read".into()),
                None if aimed.is_empty() => continue,
                None if is_disputed => {
                    Err("whether its `zone In` takes this cluster depends on Karmada's release".into())
                }
                None => aimed.iter().try_for_each(|(whole, _)| overriders::apply(&mut copy, &whole["overriders"])),
            };
            overrides.push(*it);
            if let Err(why) = outcome {
                return Rendered {
                    copy: Err(format!("{it}: {why}")),
                    overrides,
                    fails: it.unreadable.is_none() && is_known && !is_disputed,
                };
            }
        }
    }
    copy["metadata"]["labels"] = json!(copy["metadata"]["labels"].as_object().cloned().unwrap_or_default());
    Rendered { copy: Ok(copy), overrides, fails: false }
}

impl Inventory {
    /// The users' overrides that can apply in a namespace. One that is being deleted still does.
    pub(crate) fn overrides(&self, namespace: &str) -> Vec<Overriding<'_>> {
        let reaching = self.world.rules.overrides_reaching(namespace);
        reaching.filter_map(|it| Some((it, self.object(&Target::Override(it.meta.key.clone()))?))).collect()
    }

    /// The copy for a cluster as things stand. `None` if the template has not been read.
    pub(crate) fn render(&self, workload: &Workload, cluster: &Cluster) -> Option<Rendered<'_>> {
        let divided = self.world.binding_of(workload).filter(|it| it.is_divided());
        let replicas = divided.and_then(|it| Share::of(&it.clusters, cluster.name()));
        Some(render(
            &self.world,
            workload,
            self.template(workload)?,
            replicas,
            cluster,
            &self.overrides(&workload.key.namespace),
        ))
    }
}

/// The world with each Work as it renders now. Reading the real ones would take rights in every member's namespace.
pub(super) fn with_works(inventory: &Inventory) -> World {
    let mut world = inventory.world.clone();
    for binding in inventory.world.bindings() {
        let key = &binding.meta.key;
        for cluster in binding.targets().into_iter().filter_map(|name| inventory.world.cluster(name)) {
            let Some(rendered) = inventory.render(&binding.workload, cluster) else { continue };
            let named = |cluster_wide: bool| {
                let applied = rendered.overrides.iter().filter(|it| it.meta.key.cluster_wide() == cluster_wide);
                applied.map(|it| json!({"policyName": it.meta.key.name})).collect::<Value>().to_string()
            };
            let annotations = json!({
                BINDING_NAMESPACE: key.namespace, BINDING_NAME: key.name,
                APPLIED_OVERRIDES: named(false), APPLIED_CLUSTER_OVERRIDES: named(true),
            });
            let copy = rendered.copy.unwrap_or_default();
            let manifest = json!({"apiVersion": copy["apiVersion"], "kind": copy["kind"], "spec": copy["spec"]});
            let work = json!({
                "metadata": {"namespace": format!("{EXECUTION_SPACE_PREFIX}{}", cluster.name()), "name": key.to_string(), "annotations": annotations},
                "spec": {"suspendDispatching": binding.suspended, "workload": {"manifests": [manifest]}},
                "status": {"conditions": [{"type": "Applied", "status": "True"}]},
            });
            world::Source::Works.decode(&work.to_string()).into_iter().for_each(|work| world.suppose(work));
        }
    }
    world
}
