//! How the manifest in a Work differs from what Karmada would render now.

use serde_json::Value;

use crate::inventory::Inventory;
use crate::manifest::diff::{Difference, differences};
use crate::render::{REPLICAS, Rendered};
use moorline_model::manifest::without_karmadas;
use moorline_model::objects::{Binding, Cluster, Match, Override, Work};

pub(crate) struct Drift<'a> {
    /// From the Work's manifest to the new render.
    pub fields: Vec<Difference>,
    /// The overrides whose aim goes by a cluster's labels or fields, and that the Work disagrees with. Karmada renders
    /// nothing when those change.
    pub retargeted: Vec<&'a Override>,
}

/// `None` if the Work or the template has not been read, or the copy does not render.
pub(crate) fn of<'a>(inventory: &'a Inventory, binding: &Binding, cluster: &Cluster) -> Option<Drift<'a>> {
    let (work, whole) = inventory.work(&binding.meta.key, cluster.name())?;
    let Rendered { copy, overrides, .. } = inventory.render(&binding.workload, cluster)?;
    let (manifest, copy) = (&whole["spec"]["workload"]["manifests"][0], copy.ok()?);
    let mut fields = differences(&without_karmadas(manifest.clone()), &without_karmadas(copy));
    let may_be_rewritten = !overrides.is_empty();
    fields.retain(|it| !(is_count(binding, work, it) || (may_be_rewritten && is_same_document(it))));
    let disagrees = |it: &&Override| {
        let applies = overrides.iter().any(|applied| applied.meta.key == it.meta.key);
        is_aimed_by_label(it) && (applies != work.names_override(&it.meta.key) || (applies && it.rules.len() > 1))
    };
    let reaching = inventory.world.rules.overrides_reaching(&binding.workload.key.namespace);
    let selecting =
        reaching.filter(|it| it.selects(&binding.workload, inventory.world.labels(&binding.workload)) != Match::No);
    let retargeted = selecting.filter(disagrees).filter(|_| !fields.is_empty()).collect();
    Some(Drift { fields, retargeted })
}

pub fn is_aimed_by_label(it: &Override) -> bool {
    it.rules.iter().any(|rule| rule.target.label_selector.is_some() || rule.target.field_selector.is_some())
}

/// Whether it is a count that Karmada divides as it renders, or that a gate holds.
fn is_count(binding: &Binding, work: &Work, it: &Difference) -> bool {
    let (path, kind) = (it.path.as_str(), &binding.workload.kind);
    // Only Karmada's interpreter knows where other kinds have their count.
    let is_divided = binding.placement.as_ref().is_some_and(|it| it.divides());
    let is_predicted =
        (kind.is("Deployment") || kind.is("StatefulSet")) && binding.is_divided() && binding.is_in(work.cluster());
    it.before.is_i64() && if is_predicted { path == REPLICAS && work.gate.is_some() } else { is_divided }
}

/// A `fieldOverrider` writes its text in another layout than Karmada's.
fn is_same_document(it: &Difference) -> bool {
    let parsed =
        |it: &Value| serde_saphyr::from_str::<Value>(it.as_str()?).ok().filter(|it| it.is_object() || it.is_array());
    parsed(&it.before).is_some_and(|before| Some(before) == parsed(&it.after))
}
