//! The ends of a history after which the usual promises do not apply: each has its own.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use moorline_model::World;
use moorline_model::answer::Step;
use moorline_model::commands::uninstall;
use serde_json::{Value, json};

use crate::api::{OVERRIDE, Table, is_live, name};
use crate::controller::{Controller, Loses};
use crate::happenings::{Actor, Happening};
use crate::history::Fleet;
use crate::judge::{Verdict, is_claimed, is_paused, move_record};
use crate::karmada::{DEPLOYMENTS, VOLUME_CLAIM, WORKLOADS, aims_at, binding, selects};
use crate::members::{Copy, Place, work_name};

fn fits(binding: &Value) -> bool {
    binding["status"]["conditions"][0]["status"] == "True"
}

impl Fleet {
    /// Karmada renders nothing when a cluster is relabelled, so a copy may have an override that is due to end with its
    /// next render. Only a gate promises otherwise.
    fn as_promised(&self, (workload, cluster): Place, copy: Copy) -> Copy {
        let work = self.api.get(Table::Works, &work_name(workload, cluster));
        let is_promised = work.is_some_and(|it| {
            let gate = it["metadata"]["annotations"]["moorline.dev/gate"].as_str().unwrap_or_default();
            let is_kept = gate.contains("keepsOverrides") || gate.contains("withholds");
            gate.contains("suspends") || (is_kept && it["spec"]["workload"]["manifests"][0]["overridden"] == true)
        });
        let is_due = !is_promised
            && self.api.get(Table::Overrides, OVERRIDE).is_some_and(|it| !aims_at(&self.api, &it, cluster));
        Copy { overridden: copy.overridden && !is_due, ..copy }
    }

    /// No copy may go or change, and afterwards each workload gets its edits again.
    pub fn prune(&mut self, meanwhile: &[Happening]) -> Verdict {
        self.come_to_rest()?;
        for policy in self.api.list(Table::Policies) {
            let window = json!({"metadata": {"annotations": {"moorline.dev/undo-window": "30m"}}});
            self.api.patch(Table::Policies, name(&policy), &window);
        }
        self.come_to_rest()?;
        let is_plain = |it: &&str| {
            let is_at_rest =
                binding(&self.api, it).is_some_and(|it| !is_paused(&it) && move_record(&it).is_null() && fits(&it));
            // Applied again, it would go to the best of several policies.
            let template = self.api.get(Table::Templates, it).unwrap();
            let has_one = self.api.list(Table::Policies).iter().filter(|it| selects(it, &template)).count() == 1;
            is_at_rest && has_one && is_claimed(&self.api, it) && self.members.clusters_of(it).next().is_some()
        };
        let file = |it| {
            let live = self.api.get(Table::Templates, it).unwrap();
            (it, json!({"metadata": {"labels": {"ship": live["metadata"]["labels"]["ship"]}}, "spec": live["spec"]}))
        };
        let files: BTreeMap<&str, _> = WORKLOADS.into_iter().filter(is_plain).map(file).collect();
        let copies = self.members.copies.iter().filter(|((it, _), _)| files.contains_key(it));
        let kept = copies.map(|(place, copy)| (*place, self.as_promised(*place, *copy)));
        self.judge.lasting = Some(kept.collect());
        for happening in meanwhile.iter().chain(&WORKLOADS.map(Happening::ApplyTemplate)) {
            match *happening {
                Happening::DeleteTemplate(it) | Happening::ApplyTemplate(it) if !files.contains_key(it) => {}
                Happening::DeleteTemplate(it) => self.api.delete(Table::Templates, it),
                Happening::ApplyTemplate(it) => _ = self.api.patch(Table::Templates, it, &files[it]),
                _ => self.happen(happening)?,
            }
        }
        self.come_to_rest()?;
        self.judge.lasting = None;
        self.judge.disturbed();
        files.keys().try_for_each(|it| self.happen(&Happening::Edit(it)))?;
        self.come_to_rest()
    }

    /// What holds data stays, and so does what serves in a move or has nowhere to go. No copy loses an override that is not deleted.
    pub fn uninstall(&mut self) -> Verdict {
        let karmada_alone = |fleet: &mut Self| {
            (0..12).try_for_each(|_| fleet.turn(Actor::Controller.bit() | Actor::Pods.bit(), Loses::Nothing).map(drop))
        };
        self.api.webhook_is_up = true;
        (0..12).try_for_each(|_| self.turn(Actor::Pods.bit(), Loses::Nothing).map(drop))?;
        karmada_alone(self)?;
        let is_held = |it: &str| binding(&self.api, it).is_some_and(|it| !move_record(&it).is_null() || !fits(&it));
        // One that has replaced a deleted override may aim at other clusters.
        let is_overridden = |cluster: &str| {
            let live = self.api.get(Table::Overrides, OVERRIDE).filter(|it| is_live(it));
            live.is_some_and(|it| self.judge.override_deleted.is_none() || aims_at(&self.api, &it, cluster))
        };
        let lasting = self.members.copies.iter().filter(|((it, cluster), copy)| {
            let serves = DEPLOYMENTS.contains(it) && is_held(it) && copy.ready > 0;
            (*it == VOLUME_CLAIM || serves)
                && !self.members.down.contains(cluster)
                && (is_overridden(cluster) || !copy.overridden)
        });
        // A pause may have kept a scaling from the member.
        let floor = |(place, copy): (&Place, &Copy)| {
            let work = self.api.get(Table::Works, &work_name(place.0, place.1)).filter(|it| is_live(it))?;
            let given = work["spec"]["workload"]["manifests"][0]["spec"]["replicas"].as_u64();
            Some((*place, Copy { ready: copy.ready.min(given.unwrap_or(0)), ..self.as_promised(*place, *copy) }))
        };
        self.judge.lasting = Some(lasting.filter_map(floor).collect());
        self.write_all(uninstall::hold_last_copies)?;
        self.api.webhook_stands_by = true;
        let now = self.api.now;
        self.write_all(|world| world.bindings().filter_map(|it| uninstall::prepare(world, it, now).step).collect())?;
        self.write_all(uninstall::before_suspending)?;
        karmada_alone(self)?;
        self.write_all(|world| world.bindings().filter_map(|it| uninstall::suspend(world, it)).collect())?;
        karmada_alone(self)?;
        self.api.has_hooks = false;
        self.write_all(uninstall::steps)?;
        karmada_alone(self)?;
        self.judge.nothing_is_held(&self.api)
    }

    fn write_all(&mut self, next: impl Fn(&World) -> Vec<Step>) -> Verdict {
        for _ in 0..20 {
            let mut command = Controller::start(&self.api, None);
            let steps = next(&command.world);
            if steps.is_empty() {
                return Ok(());
            }
            steps.iter().for_each(|step| command.send(&mut self.api, step, Loses::Nothing));
        }
        Err("6, an uninstall ends".into())
    }

    /// Kubernetes empties a namespace one kind at a time, here with the overrides first and the bindings last.
    pub fn delete_namespace(&mut self) -> Verdict {
        self.judge.namespace_deleted();
        self.api.patch(Table::Namespaces, "n", &json!({"metadata": {"namespace": null, "finalizers": ["kubernetes"]}}));
        self.api.delete(Table::Namespaces, "n");
        self.api.webhook_is_up = true;
        for table in [Table::Overrides, Table::Policies, Table::Overrides] {
            self.happen(&Happening::DeleteOverride)?;
            self.judge.deletion_is_void();
            self.api.list(table).iter().for_each(|it| self.api.delete(table, name(it)));
            for _ in 0..2 {
                (0..8).try_for_each(|_| self.turn(0, Loses::Nothing).map(drop))?;
                self.api.now += SignedDuration::from_secs(6);
            }
        }
        self.judge.nothing_is_held(&self.api)
    }
}
