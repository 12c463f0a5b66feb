//! The copy of a template that Karmada makes for one cluster.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::estate::Estate;
use crate::manifest::{items, overriders};
use crate::objects::{Cluster, Labels, Match, Override, Selector, Share, Target, Workload};

pub const REPLICAS: &str = "/spec/replicas";

/// An override, and its whole object.
pub type Source<'a> = (&'a Override, &'a Value);

pub struct Rendered<'a> {
    /// Or why it could not be made. Karmada then leaves the member's copy as it is.
    pub copy: Result<Value, String>,
    /// In the order in which they applied.
    pub overrides: Vec<&'a Override>,
}

/// `replicas` is the cluster's share, where they are divided.
pub fn render<'a>(
    workload: &Workload,
    template: &Value,
    replicas: Option<i32>,
    cluster: &Cluster,
    all: &[Source<'a>],
) -> Rendered<'a> {
    let (mut copy, mut overrides) = (template.clone(), Vec::new());
    if let Some((field, replicas)) = copy.pointer_mut(REPLICAS).zip(replicas) {
        *field = replicas.into();
    }
    // Karmada's claim is in both maps, so a patch can count on them.
    for map in ["labels", "annotations"] {
        copy["metadata"][map] = json!(copy["metadata"][map].as_object().cloned().unwrap_or_default());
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
        let selects = |(it, _): &&Source| {
            it.meta.key.cluster_wide() == cluster_wide && it.selects(workload, Some(&labels)) == Match::Yes
        };
        let mut matching: Vec<&Source> = all.iter().filter(selects).collect();
        matching.sort_by_key(|(it, _)| (precision(it).unwrap_or(0), &it.meta.key.name));
        for (it, whole) in matching {
            // The deprecated form is one rule at the top level.
            let rules = Some(items(&whole["spec"]["overrideRules"])).filter(|it| !it.is_empty());
            let rules = rules.unwrap_or(std::slice::from_ref(&whole["spec"])).iter().zip(&it.rules);
            let aimed: Vec<_> = rules.filter(|(_, rule)| rule.target.matches(cluster)).collect();
            let outcome = match &it.unreadable {
                Some(_) => Err("its spec cannot be read".into()),
                None if aimed.is_empty() => continue,
                None if aimed.iter().any(|(_, rule)| rule.target.is_disputed(cluster)) => {
                    Err("whether its `zone In` takes this cluster depends on Karmada's release".into())
                }
                None => aimed.iter().try_for_each(|(whole, _)| overriders::apply(&mut copy, &whole["overriders"])),
            };
            overrides.push(*it);
            if let Err(why) = outcome {
                return Rendered { copy: Err(format!("{it}: {why}")), overrides };
            }
        }
    }
    Rendered { copy: Ok(copy), overrides }
}

impl Estate {
    /// The users' overrides that can apply in a namespace. One that is being deleted still does.
    pub fn overrides(&self, namespace: &str) -> Vec<Source<'_>> {
        let reaching = self.world.rules.overrides_reaching(namespace);
        reaching.filter_map(|it| Some((it, self.object(&Target::Override(it.meta.key.clone()))?))).collect()
    }

    /// The copy for a cluster as things stand. `None` if the template has not been read.
    pub fn render(&self, workload: &Workload, cluster: &Cluster) -> Option<Rendered<'_>> {
        let divided = self.world.binding_of(workload).filter(|it| it.is_divided());
        let replicas = divided.and_then(|it| Share::of(&it.clusters, cluster.name()));
        Some(render(workload, self.template(workload)?, replicas, cluster, &self.overrides(&workload.key.namespace)))
    }
}
