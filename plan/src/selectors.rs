//! The policies that nearly select a template, and what differs.

use moorline_model::objects::{Labels, Policy, Selector, Workload};
use moorline_model::world::World;

/// A name within this many edits of another is taken for a slip of the hand.
const TYPO: usize = 2;
const MOST: usize = 5;

/// The nearest first. A policy is near if one of its selectors misses in one part, or in two by slips of the hand.
pub(crate) fn near_misses<'a>(world: &'a World, workload: &Workload) -> Vec<(&'a Policy, String)> {
    let labels = world.labels(workload).cloned().unwrap_or_default();
    let nearest = |policy: &'a Policy| {
        let misses = policy.selectors.iter().map(|it| misses(it, workload, &labels));
        let (distance, text) = misses
            .filter_map(|parts| {
                let slips = parts.iter().filter(|it| it.is_slip).count();
                let text = parts.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join(", and ");
                let is_near = (1..=2).contains(&parts.len())
                    && parts.len() - slips <= 1
                    && parts.iter().all(|it| it.is_comparable);
                is_near.then_some(((parts.len() - slips, parts.len()), text))
            })
            .min()?;
        Some((distance, policy, text))
    };
    let mut near: Vec<_> =
        world.rules.policies_reaching(&workload.key.namespace).filter(|it| it.live()).filter_map(nearest).collect();
    near.sort_by_key(|(distance, policy, _)| (*distance, policy.meta.key.cluster_wide()));
    near.into_iter().take(MOST).map(|(_, policy, text)| (policy, text)).collect()
}

struct Miss {
    text: String,
    is_slip: bool,
    /// False for a selector that is plainly meant for another kind.
    is_comparable: bool,
}

fn is_slip(wanted: &str, actual: &str) -> bool {
    let edits = strsim::damerau_levenshtein(&wanted.trim().to_lowercase(), &actual.to_lowercase());
    edits <= TYPO && edits * 2 < actual.len().max(1)
}

fn misses(selector: &Selector, workload: &Workload, labels: &Labels) -> Vec<Miss> {
    let mut misses = Vec::new();
    for (part, wanted, actual) in [
        ("apiVersion", &selector.api_version, &workload.kind.api_version),
        ("kind", &selector.kind, &workload.kind.name),
        ("namespace", &selector.namespace, &workload.key.namespace),
        ("name", &selector.name, &workload.key.name),
    ] {
        if !wanted.is_empty() && **wanted != **actual {
            let is_slip = is_slip(wanted, actual);
            // The same name under another kind is worth pointing out.
            let is_comparable = part != "kind" || is_slip || *selector.name == *workload.key.name;
            misses.push(Miss {
                text: format!("it selects the {part} {wanted}, and the template has {actual}"),
                is_slip,
                is_comparable,
            });
        }
    }
    let Some(by_labels) = selector.label_selector.as_ref().filter(|_| selector.name.is_empty()) else { return misses };
    let namesake = |key: &str| {
        labels.iter().find(|(other, _)| *other == key).or_else(|| labels.iter().find(|(other, _)| is_slip(key, other)))
    };
    let mut miss = |wanted: String, key: &str, values: &[String]| {
        let (has, is_slip) = match namesake(key) {
            Some((other, value)) => (format!("{other}={value}"), values.iter().any(|it| is_slip(it, value))),
            None => (format!("no label {key}"), false),
        };
        misses.push(Miss {
            text: format!("it selects {wanted}, and the template has {has}"),
            is_slip,
            is_comparable: true,
        });
    };
    for (key, value) in by_labels.match_labels.iter().filter(|(key, value)| labels.get(key) != Some(value)) {
        miss(format!("{key}={value}"), key, std::slice::from_ref(value));
    }
    for term in by_labels.match_expressions.iter().filter(|term| !term.matches(labels)) {
        miss(term.to_string(), &term.key, &term.values);
    }
    misses
}
