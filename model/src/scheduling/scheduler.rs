//! Where Karmada's scheduler would put a workload, as far as that does not depend on capacity or on chance.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::division::{Party, divide};
use crate::objects::records::Goal;
use crate::objects::{Binding, Placement, Share};
use crate::scheduling::eligibility;
use crate::text::list;
use crate::world::World;

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// Otherwise it may get a copy, or may not.
    pub is_sure: bool,
    /// The replicas that the scheduler assigns. `None` where each copy has the template's.
    pub replicas: Option<RangeInclusive<i32>>,
}

#[derive(Clone, Debug, Default)]
pub struct Destination {
    pub clusters: BTreeMap<String, Assignment>,
    /// The index of the group of `clusterAffinities`.
    pub group: usize,
    pub doubt: Option<String>,
    /// The scheduler will fail for this reason, and leave the clusters as they are.
    pub refused: Option<&'static str>,
    /// The scheduler will choose among the clusters by `spreadConstraints`.
    pub is_thinned: bool,
}

/// What the scheduler takes a template for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    /// It has no replicas to divide.
    Whole,
    Replicas(i32),
    /// Only Karmada's interpreter can tell.
    Unknown,
}

impl Size {
    /// As the scheduler takes it now.
    pub fn of(binding: &Binding) -> Self {
        if binding.replicas > 0 { Self::Replicas(binding.replicas) } else { Self::Whole }
    }
}

impl Destination {
    /// Where the binding is now.
    pub fn present(binding: &Binding) -> Self {
        let assignment = |share: &Share| Assignment {
            is_sure: true,
            replicas: binding.is_divided().then_some(share.replicas..=share.replicas),
        };
        let group = binding.placement.as_ref().map_or(0, |it| it.group_index(&binding.scheduling.group));
        Self {
            clusters: binding.clusters.iter().map(|share| (share.name.clone(), assignment(share))).collect(),
            group,
            ..Default::default()
        }
    }

    /// Any of these clusters, with any number of replicas if they are divided.
    pub fn among(clusters: impl IntoIterator<Item = String>, divides: bool, doubt: String) -> Self {
        let assignment = Assignment { is_sure: false, replicas: divides.then_some(0..=i32::MAX) };
        Self {
            clusters: clusters.into_iter().map(|name| (name, assignment.clone())).collect(),
            doubt: Some(doubt),
            ..Default::default()
        }
    }
}

/// `binding` is as it is now, and `placement` and `size` as they would be.
pub fn schedule(world: &World, binding: &Binding, placement: &Placement, size: Size) -> Destination {
    let is_edited = binding.placement.as_ref().is_none_or(|old| placement.differs_for(old, &binding.scheduling.group));
    let divides = placement.divides() && size != Size::Whole;
    let is_scaled = if let Size::Replicas(replicas) = size { replicas != binding.replicas } else { divides };
    let start = placement.group_index(&binding.scheduling.group);
    // The scheduler looks at these again on any write, and at the others only when their placement or size changes.
    let follows_clusters = !divides && placement.spread_constraints.is_empty() && size != Size::Replicas(0);
    if !is_edited && !is_scaled && !follows_clusters {
        return Destination { group: start, ..Destination::present(binding) };
    }
    let ahead = &placement.groups()[start..];
    let Some(fit) = eligibility::first_fit(world, binding, placement, ahead) else {
        return Destination { group: start, ..Destination::default() };
    };
    let can_spread = |goal: &Goal| {
        placement.can_spread_over(&goal.clusters.iter().filter_map(|it| world.cluster(it)).collect::<Vec<_>>())
    };
    let mut fits = ahead.chunks(1).filter_map(|group| eligibility::first_fit(world, binding, placement, group));
    if !placement.has_static_weights() && !fits.any(|it| can_spread(&it)) {
        let refused = Some(
            "too few clusters fit its spreadConstraints, so the scheduler refuses the placement and leaves it as it is",
        );
        return Destination { group: start, refused, ..Destination::present(binding) };
    }
    let (index, count) = (placement.group_index(&fit.group), fit.clusters.len());
    let (group, later) = (&placement.groups()[index], &placement.groups()[index..]);
    // A group that fails for want of room passes the workload on to the next.
    let open = |what: &str| {
        let tiers = later.iter().flat_map(|it| it.overflow_affinities.iter().chain([it]));
        let all: BTreeSet<String> = tiers.flat_map(|it| eligibility::eligible(world, binding, placement, it)).collect();
        let doubt = format!("{what}, among {}", list(&all));
        Destination { group: index, ..Destination::among(all, divides, doubt) }
    };
    let each = |replicas: Option<RangeInclusive<i32>>, is_sure: bool| {
        fit.clusters.iter().map(|name| (name.clone(), Assignment { is_sure, replicas: replicas.clone() })).collect()
    };
    let clusters = || fit.clusters.iter().filter_map(|name| world.cluster(name));
    let disputed: Vec<&str> = clusters().filter(|it| group.is_disputed(it)).map(|it| it.name()).collect();
    match size {
        _ if !disputed.is_empty() => {
            open(&format!("whether `zone In` takes {} depends on Karmada's release", list(disputed)))
        }
        _ if placement.has_workload_affinity() => open("its clusters depend on where other workloads are"),
        _ if !group.overflow_affinities.is_empty() => open("its overflow tiers are filled by free capacity"),
        _ if !placement.takes_all_of(count) => Destination {
            is_thinned: true,
            ..open("the scheduler chooses its clusters by spreadConstraints and free capacity")
        },
        Size::Unknown if divides => open("only Karmada's interpreter knows how the replicas of this kind are divided"),
        Size::Replicas(0) => Destination {
            clusters: each(Some(0..=0), false),
            group: index,
            doubt: Some("with no replicas, some releases of Karmada keep its copies, and others remove them".into()),
            ..Default::default()
        },
        Size::Replicas(replicas) if divides && placement.has_static_weights() => {
            let weighed =
                clusters().filter_map(|it| Some((it.name(), placement.static_weight(it).filter(|it| *it > 0)?)));
            let mut parties: Vec<(&str, Party)> = weighed
                .map(|(name, weight)| (name, Party { weight, has: Share::of(&binding.clusters, name).unwrap_or(0) }))
                .collect();
            if parties.is_empty() {
                parties = clusters().map(|it| (it.name(), Party { weight: 1, has: 0 })).collect();
            }
            Destination { group: index, ..by_weights(replicas, &parties) }
        }
        Size::Replicas(replicas) if divides => {
            let kept: Vec<Share> =
                binding.clusters.iter().filter(|it| fit.clusters.contains(&it.name)).cloned().collect();
            let shares = match &kept[..] {
                _ if !placement.spread_constraints.is_empty() => None,
                _ if Share::sum(&kept) == replicas => Some(kept.clone()),
                [only] if only.replicas > replicas => Some(vec![Share { replicas, ..only.clone() }]),
                _ => None,
            };
            let assignment =
                |it: Share| (it.name, Assignment { is_sure: true, replicas: Some(it.replicas..=it.replicas) });
            match shares {
                Some(shares) => Destination {
                    clusters: shares.into_iter().map(assignment).collect(),
                    group: index,
                    ..Default::default()
                },
                None => open(&format!("its {replicas} replicas are divided by free capacity")),
            }
        }
        Size::Whole | Size::Replicas(_) | Size::Unknown => {
            Destination { clusters: each(None, true), group: index, ..Default::default() }
        }
    }
}

fn by_weights(replicas: i32, parties: &[(&str, Party)]) -> Destination {
    let ranges = divide(replicas, &parties.iter().map(|it| it.1).collect::<Vec<_>>());
    let shares = parties.iter().map(|it| it.0).zip(ranges).filter(|(_, range)| *range.end() > 0);
    let clusters: BTreeMap<String, Assignment> = shares
        .map(|(name, range)| (name.into(), Assignment { is_sure: *range.start() > 0, replicas: Some(range) }))
        .collect();
    let open = clusters.iter().filter_map(|(name, assignment)| {
        let range = assignment.replicas.as_ref().filter(|it| it.start() != it.end())?;
        Some(format!("{} to {} in {name}", range.start(), range.end()))
    });
    let open = list(open);
    let doubt = (!open.is_empty())
        .then(|| format!("{replicas} replicas do not divide evenly, and Karmada's rounding decides: {open}"));
    Destination { clusters, doubt, ..Default::default() }
}
