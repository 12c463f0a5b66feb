//! Admission of a guarded binding's delete, and of a Namespace's.

use std::collections::{BTreeMap, BTreeSet};

use crate::admission::cel;
use crate::admission::verdict::Verdict;
use crate::names::EXECUTION_SPACE_PREFIX;
use crate::objects::records::{Notes, Record, Stamp};
use crate::objects::{Binding, Key, Prune, Target, Template, Workload};
use crate::prune::{held, is_guarded};
use crate::settings::Config;
use crate::text::{count, list};
use crate::world::Rules;

pub const HELD: &str =
    "its copies are guarded against the deletion of its template; `moorline status` says what becomes of them";

/// The `matchCondition` of the hook for a binding's delete: [`is_guarded`], in CEL. It fails closed.
pub fn condition() -> String {
    let is_noted =
        [Stamp::ANNOTATION, Notes::ANNOTATION].map(|record| cel::record_has("oldObject", record, r#""onPrune":"#));
    let required = format!("{}.exists(entry, {})", cel::list("oldObject", "requiredBy"), cel::has_clusters("entry"));
    format!(
        "({} ? !{} : {}) && !has(oldObject.metadata.deletionTimestamp) && ({} || {required}) \
         && !(has(oldObject.spec.preserveResourcesOnDeletion) && oldObject.spec.preserveResourcesOnDeletion)",
        cel::has_key("oldObject", "annotations", Prune::ANNOTATION),
        cel::record_has("oldObject", Prune::ANNOTATION, r#""removed":"#),
        is_noted.join(" || "),
        cel::has_clusters("oldObject.spec"),
    )
}

/// Whether the delete may have to be refused, which takes a look at the template.
pub fn may_refuse(rules: &Rules, binding: &Binding) -> bool {
    is_guarded(binding) && rules.guards(&binding.meta.key.namespace) && binding.records.unreadable.is_empty()
}

/// Whether someone is deleting the binding of a template that is still there, which is no prune.
pub fn is_by_hand(binding: &Binding, template: Option<&Template>) -> bool {
    binding.records.prune.is_none()
        && template.is_some_and(|it| it.meta.deleted.is_none() && *it.meta.uid == *binding.template_uid)
}

/// The `matchCondition` of the hook for a Namespace's delete.
pub fn namespace_condition() -> String {
    format!(
        "!has(oldObject.metadata.deletionTimestamp) && !oldObject.metadata.name.startsWith('{EXECUTION_SPACE_PREFIX}')"
    )
}

/// What the deletion of a Namespace would take out of the members, gathered page by page.
#[derive(Default)]
pub struct Contents {
    leaving: usize,
    clusters: BTreeSet<String>,
    /// Those that are marked `keep`, or are held already.
    kept: BTreeSet<Workload>,
    /// By policy, how many leave and how many may.
    limited: BTreeMap<Key, (usize, usize)>,
}

impl Contents {
    pub fn add(&mut self, binding: &Binding) {
        if binding.targets().is_empty() || binding.meta.deleted.is_some() {
            return;
        }
        self.leaving += 1;
        self.clusters.extend(binding.targets().into_iter().map(String::from));
        let is_kept = held(binding).map_or(binding.guard().keep, |it| {
            !it.released && (it.guard.keep || it.over_budget || !it.guard.undo_window.is_zero())
        });
        self.kept.extend(is_kept.then(|| binding.workload.clone()));
        if let Some((stamp, most)) = binding.records.stamp.as_ref().and_then(|it| Some((it, it.on_prune.max_withdraw?)))
        {
            self.limited.entry(stamp.policy.clone()).or_insert((0, most)).0 += 1;
        }
    }

    /// A Namespace cannot come back once it is terminating, so no hold would do.
    pub fn verdict(&self, config: &Config, namespace: &str) -> Verdict {
        let takes = format!(
            "deleting the Namespace {namespace} takes {} out of {}",
            count(self.leaving, "object"),
            list(&self.clusters)
        );
        let budget = config.global().withdraw_budget().filter(|most| self.leaving > *most);
        let limit = self.limited.iter().find(|(_, (leaving, most))| leaving > most);
        let why = match (budget, limit) {
            _ if !self.kept.is_empty() => format!("among them what Moorline keeps: {}", list(&self.kept)),
            (Some(most), _) => format!("and withdraw-budget allows {most}"),
            (None, Some((policy, (_, most)))) => {
                format!("and the max-withdraw of {} allows {most}", Target::Policy(policy.clone()))
            }
            (None, None) => return Verdict::warning((self.leaving > 0).then_some(takes)),
        };
        Verdict::refusing(format!(
            "{takes}, {why}. That cannot be undone. To go on, delete its templates first, and `moorline release` what is held"
        ))
    }
}
