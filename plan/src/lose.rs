//! `moorline plan --lose`: what keeps serving if some clusters fail, what fails over, and what goes dark.

use std::collections::BTreeSet;

use crate::{Action, Change, Counts, Plan};
use moorline_model::deletion::claim;
use moorline_model::moves::readiness;
use moorline_model::objects::{Binding, Eviction, Placement, Share, Taint};
use moorline_model::outage::runs_something;
use moorline_model::scheduling::eligibility;
use moorline_model::scheduling::scheduler::{Destination, Size, schedule};
use moorline_model::settings::Failback;
use moorline_model::text::{count, list};
use moorline_model::world::World;

pub struct Loss<'a> {
    pub world: &'a World,
    pub clusters: &'a BTreeSet<String>,
    /// The NoExecute taints that a cluster gets when it is down. Karmada's own flags cannot be read, so even with some
    /// its failover may be off.
    pub taints: &'a [Taint],
}

impl Loss<'_> {
    pub fn plan<'b>(&self, bindings: impl Iterator<Item = &'b Binding>) -> Plan {
        let mut plan = Plan::default();
        for binding in bindings.filter(|it| it.meta.deleted.is_none()) {
            let works = self.world.works(&binding.meta.key).iter().filter(|it| !it.terminating());
            let (lost, left): (Vec<_>, Vec<_>) = works.partition(|it| self.clusters.contains(it.cluster()));
            let (workload, names) = (&binding.workload, || lost.iter().map(|it| it.cluster().to_owned()).collect());
            let is_alone = !left.iter().any(|it| it.applied && self.world.is_ready(it.cluster()));
            if lost.is_empty() || lost.iter().all(|it| it.wanted() == Some(0)) {
                continue;
            } else if runs_something(self.world, binding) {
                self.replicas(binding, names(), &mut plan);
            } else if is_alone && workload.kind.is_volume() {
                let reason = "its data is nowhere else, and cannot be reached until that cluster returns";
                plan.changes.push(Change { clusters: names(), ..Change::new(workload, Action::Keep, "", reason) });
            } else if is_alone && !workload.kind.is_inert() {
                let what = match self.refuge(binding) {
                    Ok(to) => format!("it may fail over to {}", list(to.clusters.keys())),
                    Err(why) => format!("it has nowhere to go: {why}"),
                };
                plan.doubt(workload, format!("it has no other copy, and no replicas that Moorline can count; {what}"));
            }
        }
        plan
    }

    fn replicas(&self, binding: &Binding, lost: Vec<String>, plan: &mut Plan) {
        let (world, workload) = (self.world, &binding.workload);
        let ready_in = |name: &str| readiness::ready(world, binding, &Share { name: name.into(), replicas: 1 });
        let counts = world.works(&binding.meta.key).iter().map(|it| (it.cluster(), i64::from(ready_in(it.cluster()))));
        let serving: Vec<_> =
            counts.clone().filter(|(name, ready)| *ready > 0 && !self.clusters.contains(*name)).collect();
        let (before, after): (i64, i64) = (counts.map(|it| it.1).sum(), serving.iter().map(|it| it.1).sum());
        let refuge = self.refuge(binding);
        for (name, ready) in &serving {
            let reason = format!("it keeps serving, with {after} of its {before} ready replicas left in all");
            let replicas = Some(Counts { before: *ready, after: *ready });
            plan.add(Change { replicas, ..Change::new(workload, Action::Keep, name, reason) });
        }
        let to = match refuge {
            Ok(to) => to,
            Err(_) if after > 0 => return,
            Err(why) => {
                let reason = format!("no ready replica would be left, and {why}");
                let replicas = (lost.len() == 1).then_some(Counts { before, after });
                return plan.changes.push(Change {
                    clusters: lost,
                    replicas,
                    ..Change::new(workload, Action::Down, "", reason)
                });
            }
        };
        let gap = if after == 0 { ", and nothing serves until it is ready there" } else { "" };
        let has_volumes = world.works(&binding.meta.key).iter().any(|it| it.has_volumes);
        let data = if has_volumes { "; its volumes start empty" } else { "" };
        let reason = format!("it fails over from {}{gap}{data}", list(&lost));
        for (name, assignment) in to.clusters.iter().filter(|(_, assignment)| assignment.is_sure) {
            let had = Share::of(&binding.clusters, name);
            let gets = assignment.replicas.as_ref().map_or(binding.replicas, |it| *it.start());
            let is_exact = assignment.replicas.as_ref().is_none_or(|it| it.start() == it.end());
            let is_known = is_exact && gets > 0 && !readiness::overridden(world, binding, name);
            let replicas = is_known.then(|| Counts { before: had.unwrap_or(0).into(), after: gets.into() });
            match had {
                None => plan.add(Change { replicas, ..Change::new(workload, Action::Arrive, name, &reason) }),
                Some(had) if binding.is_divided() && had != gets => {
                    let share = count(usize::try_from(gets).unwrap_or(0), "replica");
                    let reason = format!("it takes over from {}, and gets {share}", list(&lost));
                    plan.add(Change { replicas, ..Change::new(workload, Action::Rescale, name, reason) });
                }
                Some(_) => {}
            }
        }
        to.doubt.into_iter().for_each(|why| plan.doubt(workload, format!("{reason}, but {why}")));
        if after == 0 && self.taints.is_empty() {
            let why = "no ClusterTaintPolicy is known to give a cluster that is down a NoExecute taint";
            plan.doubt(workload, format!("it goes dark unless Karmada evicts it, and {why}"));
        }
    }

    /// Where the scheduler would put it once it is evicted, or why that would not help.
    fn refuge(&self, binding: &Binding) -> Result<Destination, String> {
        let (world, mut evicted) = (self.world, binding.clone());
        let Some(policy) = claim::owner(world, binding) else {
            return Err("it has no policy to place it elsewhere".into());
        };
        let placement: &Placement = binding.placement.as_deref().unwrap_or(&policy.placement);
        let is_tolerated = |taint: &Taint| placement.tolerates_for_good(taint);
        if binding.scheduling.elsewhere || (binding.suspended && !binding.is_paused()) {
            return Err("its scheduling or dispatching is suspended, or left to another scheduler".into());
        } else if !self.taints.is_empty() && self.taints.iter().all(is_tolerated) {
            return Err("its policy tolerates the taint of a cluster that is down".into());
        }
        let is_out = |name: &str| self.clusters.contains(name) || !world.is_ready(name);
        let out = world.clusters().map(|it| it.name()).filter(|it| is_out(it));
        evicted.evictions.extend(out.map(|name| Eviction { from_cluster: name.into(), ..Eviction::default() }));
        evicted.clusters.retain(|share| !is_out(&share.name));
        // The scheduler then starts afresh, as it does for a placement that it has not seen.
        evicted.placement = None;
        let (earlier, ahead) = placement.groups().split_at(placement.group_index(&binding.scheduling.group));
        let may_return = world.rules.config.of(policy).failback() != Failback::Off;
        let fit = eligibility::first_fit(world, &evicted, placement, ahead);
        let fit = fit.or_else(|| eligibility::first_fit(world, &evicted, placement, earlier).filter(|_| may_return));
        evicted.scheduling.group = fit.ok_or("no other cluster fits its placement")?.group;
        let mut to = schedule(world, &evicted, placement, Size::of(binding));
        to.clusters.retain(|name, _| !binding.is_suspended_in(name));
        let is_new = |name: &String| !binding.is_in(name) || binding.is_divided();
        match to.refused {
            Some(_) => Err("too few clusters are left for its spreadConstraints".into()),
            None if !to.clusters.keys().any(is_new) => Err("no further cluster fits its placement".into()),
            None => Ok(to),
        }
    }
}
