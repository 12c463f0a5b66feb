//! Karmada copies Namespaces to every member with no policy and no binding, and applies cluster-wide overrides to them.

use crate::names::{EXECUTION_SPACE_PREFIX, SKIP_AUTO_PROPAGATION};
use crate::objects::{Kind, Match, Override, Template, Workload};
use crate::settings::Ordering;
use crate::world::World;

/// Whether Karmada propagates nothing from this namespace, by its defaults. Its flag `--skipped-propagating-namespaces`
/// cannot be seen.
pub(crate) fn is_reserved(name: &str) -> bool {
    ["karmada-system", "karmada-cluster"].contains(&name)
        || ["kube-", EXECUTION_SPACE_PREFIX].iter().any(|prefix| name.starts_with(prefix))
}

pub fn is_copied(namespace: &Template) -> bool {
    let name = &*namespace.meta.key.name;
    namespace.meta.deleted.is_none()
        && name != "default"
        && !is_reserved(name)
        && !namespace.labels.get(SKIP_AUTO_PROPAGATION).is_some_and(|skip| skip.eq_ignore_ascii_case("true"))
}

/// The copied Namespaces that the override selects. `None` if it may select some, and they have not been read.
pub(crate) fn selected(world: &World, it: &Override) -> Option<Vec<Workload>> {
    if it.namespace_selectors().is_empty() {
        return Some(Vec::new());
    }
    let copied = world.templates_of(&Kind::namespace())?.filter(|namespace| is_copied(namespace));
    let selected = copied.filter_map(|namespace| {
        let workload = Workload { kind: Kind::namespace(), key: namespace.meta.key.clone() };
        (it.selects(&workload, Some(&namespace.labels)) != Match::No).then_some(workload)
    });
    Some(selected.collect())
}

/// Whether Namespaces keep this deleted override in place for as long as they exist, by its `ordering`.
pub fn keep(world: &World, it: &Override) -> bool {
    world.rules.config.of(it).ordering() != Ordering::Settle
        && !it.reapplied
        && selected(world, it).is_some_and(|selected| !selected.is_empty())
}
