//! Whether a copy is what its template says now.

use crate::answer::{Report, State};
use crate::deletion::claim;
use crate::objects::Binding;
use crate::plan::{Estate, drift};
use crate::text::list;

/// The clusters whose copies the gate waits for: those that are ready, and that nobody has suspended.
pub fn awaited<'a>(estate: &Estate, binding: &'a Binding) -> Vec<&'a str> {
    let world = &estate.world;
    let is_followed = claim::governor(world, binding).is_some_and(|it| !it.lazy)
        && !binding.suspended
        && !claim::is_going(world, binding);
    let mut placed: Vec<&str> =
        binding.clusters.iter().chain(binding.parents().flat_map(|it| &it.clusters)).map(|it| &*it.name).collect();
    placed.sort_unstable();
    placed.dedup();
    placed.retain(|name| is_followed && world.is_ready(name) && !binding.is_suspended_in(name));
    placed
}

/// Why the Work in this cluster is not what would be rendered now.
pub fn staleness(estate: &Estate, binding: &Binding, cluster: &str) -> Option<Report> {
    let (work, _) = estate.work(&binding.meta.key, cluster)?;
    let drift = drift::of(estate, binding, estate.world.cluster(cluster)?).filter(|it| !it.fields.is_empty())?;
    let paths = list(drift.fields.iter().map(|it| &it.path));
    Some(match &drift.retargeted[..] {
        _ if work.terms().may_withhold() || work.holds_an_edit() => {
            Report::new(State::Waiting, format!("Moorline holds back {paths} in {cluster}"))
        }
        [] => Report::new(State::Waiting, format!("Karmada has yet to render {paths} for {cluster}")),
        some => Report::new(
            State::Unconfirmed,
            format!(
                "{paths} in {cluster} is not as {} would have it, and may stay so until the next edit, if that cluster was relabelled",
                list(some)
            ),
        ),
    })
}
