//! The promises, judged from what users did and what the members hold. It reads none of Moorline's decisions.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use moorline_model::answer::{Change, Step};
use moorline_model::names::{APPLIED_PLACEMENT, FINALIZER};
use moorline_model::objects::Target;
use serde_json::Value;

use crate::api::{Api, CLUSTERS, OVERRIDE, Table, finalizers, is_live, items, name, text};
use crate::karmada::{
    DEPENDENCY, DEPLOYMENTS, Leeway, PARENT, SERVICE, SHIPPED, VOLUME_CLAIM, WORKLOADS, affinities, allows, binding,
    claim, claimant, is_tainted, lists, selects,
};
use crate::members::{Copy, Members, Place, work_name};

const SETTLE: SignedDuration = SignedDuration::from_secs(5);

pub type Verdict = Result<(), String>;

fn promise(holds: bool, broken: &str, workload: &str) -> Verdict {
    if holds { Ok(()) } else { Err(format!("{broken}: {workload}")) }
}

#[derive(Clone, Default)]
pub struct Judge {
    /// When the override was last deleted under Moorline's finalizer, and the workloads that may not revert yet.
    pub override_deleted: Option<Timestamp>,
    protected: BTreeSet<&'static str>,
    /// Policies by permanent ID, with when they were made.
    created: BTreeMap<String, Timestamp>,
    webhook_has_failed: bool,
    shipped: BTreeSet<&'static str>,
    /// Workloads for which a claiming policy asked for `Withdraw` or `Detach`, in either of its settings.
    asked: BTreeSet<(&'static str, String)>,
    /// Claims, by permanent ID, that stood while the webhook was down. Nothing records the moment that such a claim
    /// ends, so what its policy says later counts too.
    unsealed: BTreeSet<(&'static str, String)>,
    must_go: BTreeSet<&'static str>,
    /// Workloads that were all ready, and have had the same policy and no outage since, with the replicas that must stay so.
    steady: BTreeMap<&'static str, u64>,
    /// Where the scheduler took a paused workload from, for as long as that pause lasts.
    vacated: BTreeSet<Place>,
    /// Workloads that came to rest with no policy, and have had none since.
    kept: BTreeSet<&'static str>,
    /// Where the volume claim came to rest, and has not been released since.
    data_at_rest: BTreeSet<&'static str>,
    /// Where it has been released, until its copy goes.
    data_released: BTreeSet<&'static str>,
    /// Workloads that may lose their only copy: they have had a policy that allows it, or have been released.
    unguarded: BTreeSet<&'static str>,
    /// The user has let go of the Service's own move, since things were last at rest.
    is_service_released: bool,
    /// In a prune or an uninstall, the only promise: these copies stay, with their override and their replicas.
    pub lasting: Option<BTreeMap<Place, Copy>>,
    /// The state in which policies and claims were last looked at.
    observed: (u64, bool),
}

fn is_selected(api: &Api, workload: &str) -> bool {
    let template = api.get(Table::Templates, workload).unwrap();
    api.list(Table::Policies).iter().any(|policy| is_live(policy) && selects(policy, &template))
}

pub fn is_claimed(api: &Api, workload: &str) -> bool {
    let template = api.get(Table::Templates, workload).unwrap();
    let owns =
        |object: &Value| claimant(api, object).is_some_and(|policy| is_live(&policy) && selects(&policy, &template));
    owns(&template) || binding(api, workload).is_some_and(|binding| owns(&binding))
}

pub fn is_paused(binding: &Value) -> bool {
    binding["spec"]["suspension"]["dispatching"] == true
}

/// No move of its application can end until a person acts.
pub fn is_companion_frozen(api: &Api) -> bool {
    [SERVICE, VOLUME_CLAIM].iter().any(|it| binding(api, it).is_some_and(|it| is_paused(&it)))
}

pub fn move_record(binding: &Value) -> Value {
    binding["metadata"]["annotations"]["moorline.dev/move"].as_str().map_or(Value::Null, |it| it.parse().unwrap())
}

/// Whether a rebalance answers for the scheduler's next result: it is past its preparations, and no edit meets its rollback.
fn is_rebalancing(binding: &Value) -> bool {
    let record = move_record(binding);
    let is_edited = binding["metadata"]["annotations"][APPLIED_PLACEMENT] != text(&binding["spec"]["placement"]);
    let is_forward = record["phase"].get("Triggered").is_some();
    record.is_object() && record["by"].is_null() && record["phase"] != "Holding" && (is_forward || !is_edited)
}

/// A move or a last copy does so if no cluster fits, and a guarded move if it is frozen. Holds and gates stay meanwhile.
fn waits_for_a_person(binding: &Value) -> bool {
    let record = move_record(binding);
    let is_kept = items(&binding["spec"]["gracefulEvictionTasks"]).iter().any(|task| task["suppressDeletion"] == true);
    let fits_nowhere = binding["spec"]["clusters"].is_null() || binding["status"]["conditions"][0]["status"] == "False";
    ((record.is_object() || is_kept) && fits_nowhere) || (record["by"] == "Other" && is_paused(binding))
}

/// The workload whose policy this one goes by.
fn governed_as(workload: &str) -> &str {
    if workload == DEPENDENCY { PARENT } else { workload }
}

impl Judge {
    pub fn leeway(&self, workload: &str) -> Leeway {
        Leeway { may_be_bare: !self.protected.contains(workload), may_leave_bare: self.webhook_has_failed }
    }

    pub fn policy_created(&mut self, api: &Api, id: String) {
        self.created.insert(id, api.now);
    }

    pub fn policy_deleted(&mut self, api: &Api, policy: &Value) {
        let withdraws = policy["metadata"]["annotations"]["moorline.dev/on-delete"] == "Withdraw";
        for workload in WORKLOADS.into_iter().filter(|_| finalizers(policy).contains(&FINALIZER) && api.webhook_is_up) {
            let template = api.get(Table::Templates, workload).unwrap();
            let claims = |object: &Value| claim(object) == claim(policy);
            if claims(&template) && selects(policy, &template) && binding(api, workload).is_some_and(|it| claims(&it)) {
                // Only what it says now counts, and `observe` takes that down.
                self.asked.retain(|(it, _)| *it != workload);
                self.must_go.extend(withdraws.then_some(workload));
            }
        }
    }

    pub fn override_deleted(&mut self, api: &Api, it: &Value) {
        self.override_deleted = Some(api.now);
        self.protected = SHIPPED.into_iter().filter(|_| finalizers(it).contains(&FINALIZER)).collect();
    }

    /// Nothing may revert any more: the override was applied again, or everything is going with the namespace.
    pub fn deletion_is_void(&mut self) {
        self.override_deleted = None;
    }

    /// No first dispatch waits in a namespace that is going, and no move.
    pub fn namespace_deleted(&mut self) {
        self.disturbed();
        self.unguarded.extend(WORKLOADS);
        self.shipped.extend(SHIPPED);
    }

    pub fn scaled(&mut self, workload: &str, replicas: u64) {
        self.steady.get_mut(workload).into_iter().for_each(|floor| *floor = replicas.min(*floor));
    }

    pub fn scheduled(&mut self, api: &Api, workload: &'static str, before: &Value) {
        let after = &binding(api, workload).unwrap()["spec"]["clusters"];
        // With the webhook down, only a move of Moorline's own that has a floor in every old cluster is safe from this.
        if !api.webhook_is_up && !is_rebalancing(before) && *after != before["spec"]["clusters"] {
            self.steady.remove(workload);
        }
        let dropped = CLUSTERS
            .into_iter()
            .filter(|it| is_paused(before) && lists(&before["spec"]["clusters"], it) && !lists(after, it));
        // A Work that is terminating already was deleted for some earlier reason.
        let is_running =
            |cluster: &&str| api.get(Table::Works, &work_name(workload, cluster)).is_some_and(|it| is_live(&it));
        self.vacated.extend(dropped.filter(is_running).map(|cluster| (workload, cluster)));
    }

    /// A release lets go of a move that an edit asked for.
    pub fn released(&mut self, api: &Api, workload: &'static str) {
        let binding = binding(api, workload).unwrap();
        let (record, applied) = (move_record(&binding), &binding["metadata"]["annotations"][APPLIED_PLACEMENT]);
        let terms = |placement: &Value| ["clusterAffinity", "clusterAffinities"].map(|it| placement[it].clone());
        let affinity = |json: &Value| json.as_str().map(|it| terms(&it.parse().unwrap()));
        let is_edited = [affinity(applied), Some(terms(&binding["spec"]["placement"]))]
            .iter()
            .any(|now| *now != affinity(&record["fromPlacement"]));
        if record["by"] == "Other" || is_edited {
            self.steady.remove(workload);
            self.unguarded.insert(workload);
            self.is_service_released |= workload == SERVICE;
        }
    }

    pub fn data_released(&mut self, api: &Api) {
        let binding = binding(api, VOLUME_CLAIM).unwrap();
        self.data_released.extend(CLUSTERS.into_iter().filter(|it| !lists(&binding["spec"]["clusters"], it)));
    }

    pub fn relabelled(&mut self, workload: &str) {
        self.must_go.remove(workload);
    }

    pub fn disturbed(&mut self) {
        self.steady.clear();
    }

    /// After every step of anyone's.
    pub fn observe(&mut self, api: &Api, members: &Members) -> Verdict {
        self.webhook_has_failed |= !api.webhook_is_up;
        if self.lasting.is_some() {
            return Ok(());
        }
        let settled = api.get(Table::Overrides, OVERRIDE).is_none()
            && self.override_deleted.is_some_and(|at| at + SETTLE <= api.now);
        self.protected.retain(|workload| !(settled && is_claimed(api, governed_as(workload))));
        for (workload, floor) in &self.steady {
            promise(members.ready(workload) >= *floor, "5, no dip", workload)?;
        }
        let state = (api.writes(&[Table::Policies, Table::Templates, Table::Bindings]), api.webhook_is_up);
        if std::mem::replace(&mut self.observed, state) == state {
            return Ok(());
        }
        self.vacated.retain(|(workload, _)| {
            binding(api, workload).is_some_and(|it| is_paused(&it) && !items(&it["spec"]["clusters"]).is_empty())
        });
        // A preserved copy needs no hold, so the controller has to see it anew when that ends.
        if binding(api, VOLUME_CLAIM).is_some_and(|it| it["spec"]["preserveResourcesOnDeletion"] == true) {
            self.data_at_rest.clear();
        }
        self.kept.retain(|workload| !is_selected(api, workload));
        self.must_go.retain(|workload| api.webhook_is_up && !is_selected(api, workload));
        for workload in WORKLOADS {
            let objects = [api.get(Table::Templates, workload), binding(api, workload)];
            for policy in api.list(Table::Policies) {
                let pair = || (workload, claim(&policy).to_string());
                let claims = objects.iter().flatten().any(|it| claim(it) == claim(&policy));
                self.unguarded.extend((claims && name(&policy) == "p").then_some(workload));
                if claims && !api.webhook_is_up {
                    self.unsealed.insert(pair());
                } else if !claims && !self.unsealed.contains(&pair()) {
                    continue;
                }
                let actions = ["moorline.dev/on-delete", "moorline.dev/on-unmatch"]
                    .map(|key| policy["metadata"]["annotations"][key].to_string());
                self.asked.extend(actions.map(|action| (workload, action)));
            }
        }
        Ok(())
    }

    pub fn member_written(
        &mut self,
        api: &Api,
        place @ (workload, _): Place,
        before: Option<Copy>,
        after: Copy,
    ) -> Verdict {
        if let Some(lasting) = &self.lasting {
            let is_worse = |it: &Copy| (it.overridden && !after.overridden) || after.replicas < it.ready;
            return promise(!lasting.get(&place).is_some_and(is_worse), "3, a held copy stays as it is", workload);
        }
        promise(!(after.premature && before.is_some_and(|it| it.overridden)), "1, no reversion", workload)?;
        let is_edited = before.is_some_and(|it| it.edits != after.edits);
        promise(!(is_edited && self.kept.contains(workload)), "4, kept means unchanged", workload)?;
        let is_first = self.shipped.insert(workload) && !self.webhook_has_failed;
        promise(
            !is_first || self.created.values().any(|at| *at + SETTLE <= api.now),
            "1, no bare first dispatch",
            workload,
        )
    }

    pub fn member_deleted(&mut self, api: &Api, members: &Members, (workload, cluster): Place, last: Copy) -> Verdict {
        if let Some(lasting) = &self.lasting {
            return promise(!lasting.contains_key(&(workload, cluster)), "3, a held copy stays", workload);
        } else if workload == VOLUME_CLAIM {
            // With the webhook down, a copy is safe once the controller has seen it.
            let is_guarded = self.data_at_rest.remove(cluster) || !self.webhook_has_failed;
            return promise(self.data_released.remove(cluster) || !is_guarded, "3, data stays", workload);
        }
        let is_asked =
            [r#""Withdraw""#, r#""Detach""#].iter().any(|it| self.asked.contains(&(workload, it.to_string())));
        let may_go = self.webhook_has_failed || self.unguarded.contains(workload) || is_asked || last.ready == 0;
        promise(may_go || members.clusters_of(workload).next().is_some(), "5, the only copy stays", workload)?;
        if workload == SERVICE {
            let goes_with =
                |it: &str| binding(api, it).zip(binding(api, SERVICE)).is_some_and(|(a, b)| claim(&a) == claim(&b));
            let is_needed = |(it, floor): (&&'static str, &u64)| {
                let here = members.copies.get(&(*it, cluster)).map_or(0, |copy| copy.ready);
                goes_with(it) && members.ready(it) - here < *floor
            };
            promise(
                self.webhook_has_failed || self.is_service_released || !self.steady.iter().any(is_needed),
                "5, a move takes no Service away",
                workload,
            )?;
        }
        let is_vacated = self.vacated.contains(&(governed_as(workload), cluster));
        if workload != DEPENDENCY {
            return promise(
                !is_vacated || members.clusters_of(workload).next().is_some(),
                "6, a pause causes no outage",
                workload,
            );
        }
        let is_held = binding(api, PARENT).is_some_and(|it| lists(&it["spec"]["requiredBy"][0]["clusters"], cluster));
        let is_needed = is_held && members.copies.get(&(PARENT, cluster)).is_some_and(|it| it.ready > 0);
        promise(
            !(is_needed && is_vacated && !self.webhook_has_failed),
            "6, a pause takes no dependency away",
            workload,
        )?;
        // In a move that it did not start, Moorline is ahead of the distributor only through the webhook.
        let is_guarded = binding(api, PARENT).is_some_and(|it| move_record(&it)["by"] == "Other");
        let is_steady = self.steady.contains_key(PARENT) && !(is_guarded && self.webhook_has_failed);
        promise(!(is_needed && is_steady), "5, a move takes no dependency away", workload)
    }

    pub fn moorline_writes(&self, api: &Api, step: &Step) -> Verdict {
        let name = &*step.target.key().name;
        promise(
            step.change != Change::Delete || name.starts_with("moorline-"),
            "2, only Moorline's own objects are deleted",
            name,
        )?;
        let (Target::Binding(_), Change::Patch(edit)) = (&step.target, &step.change) else { return Ok(()) };
        let Some(workload) = WORKLOADS.into_iter().find(|workload| name.starts_with(workload)) else { return Ok(()) };
        let spec = &binding(api, workload).unwrap()["spec"];
        if edit.0["spec"].get("clusters") != Some(&Value::Null) || items(&spec["clusters"]).is_empty() {
            return Ok(());
        }
        // A drain takes the clusters away only with a hold on each.
        let held = &edit.0["spec"].get("requiredBy").unwrap_or(&spec["requiredBy"])[0]["clusters"];
        if items(&spec["clusters"]).iter().all(|share| lists(held, share["name"].as_str().unwrap())) {
            return Ok(());
        }
        let action = if spec["preserveResourcesOnDeletion"] == true { r#""Detach""# } else { r#""Withdraw""# };
        promise(
            self.asked.contains(&(workload, action.into())) && !is_selected(api, workload),
            "3, nothing unasked",
            workload,
        )
    }

    /// Once every member is well, and nothing has anything left to do.
    pub fn at_rest(&mut self, api: &Api, members: &Members) -> Verdict {
        self.nothing_is_held(api)?;
        self.is_service_released = false;
        if self.lasting.is_some() {
            return Ok(());
        }
        self.data_at_rest = members.clusters_of(VOLUME_CLAIM).collect();
        for workload in WORKLOADS {
            let is_there = members.clusters_of(workload).next().is_some();
            promise(
                !(is_there && self.must_go.contains(workload)) || workload == VOLUME_CLAIM,
                "2, withdrawn means gone",
                workload,
            )?;
            let Some(binding) = binding(api, workload) else { continue };
            let (spec, is_claimed) = (&binding["spec"], is_claimed(api, workload));
            // A copy that its placement has ruled out keeps its override, at the cost of edits.
            let terms = || affinities(&binding).into_iter().chain(items(&spec["placement"]["clusterAffinities"]));
            let is_wanted =
                |cluster: &str| lists(&spec["clusters"], cluster) && terms().any(|it| allows(api, it, cluster));
            let works = CLUSTERS
                .into_iter()
                .filter(|it| is_wanted(it))
                .filter_map(|it| api.get(Table::Works, &work_name(workload, it)));
            let is_gated = works.into_iter().any(|it| !it["metadata"]["annotations"]["moorline.dev/gate"].is_null());
            let serves = |share: &Value| {
                workload == SERVICE
                    && DEPLOYMENTS
                        .iter()
                        .any(|it| api.get(Table::Works, &work_name(it, share["name"].as_str().unwrap())).is_some())
            };
            let is_required = !items(&spec["requiredBy"][0]["clusters"]).iter().all(serves);
            let is_held = (is_required || (is_gated && is_claimed)) && workload != VOLUME_CLAIM;
            let is_free = if is_paused(&binding) { !is_claimed } else { !is_held };
            let lacks_companion = is_companion_frozen(api) && move_record(&binding)["by"] == "Other";
            let is_free = is_free || waits_for_a_person(&binding) || lacks_companion;
            promise(is_free, "6, nothing stays paused or held", workload)?;
            let runs = |it: &'static str| {
                CLUSTERS
                    .into_iter()
                    .all(|cluster| !lists(&spec["clusters"], cluster) || members.copies.contains_key(&(it, cluster)))
            };
            promise(
                !is_claimed || (runs(workload) && (workload != PARENT || runs(DEPENDENCY))),
                "6, what has a policy runs",
                workload,
            )?;
            let edits = api.get(Table::Templates, workload).unwrap()["spec"]["edits"].as_u64().unwrap_or(0);
            let mut placed = members.copies.iter().filter(|((it, cluster), _)| *it == workload && is_wanted(cluster));
            let is_current = placed.all(|(_, copy)| copy.edits == edits);
            promise(!is_claimed || is_paused(&binding) || is_current, "6, what has a policy gets its edits", workload)?;
            if !is_selected(api, workload) && !self.webhook_has_failed {
                self.kept.insert(workload);
            }
            if !DEPLOYMENTS.contains(&workload) {
                continue;
            }
            let replicas = spec["replicas"].as_u64().unwrap();
            let is_drained = |cluster: &str| is_tainted(api, cluster, "NoSchedule");
            let has_way_out = affinities(&binding)
                .into_iter()
                .any(|term| CLUSTERS.into_iter().any(|it| allows(api, term, it) && !is_drained(it)));
            let lingers = CLUSTERS.into_iter().any(|it| lists(&spec["clusters"], it) && is_drained(it));
            promise(
                !(is_claimed && has_way_out && lingers) || lacks_companion,
                "of a drain, that what can leave does",
                workload,
            )?;
            if is_claimed && !spec["clusters"].is_null() && members.ready(workload) >= replicas {
                self.steady.insert(workload, replicas);
            }
        }
        Ok(())
    }

    pub fn nothing_is_held(&self, api: &Api) -> Verdict {
        let rules = [Table::Policies, Table::Overrides].into_iter().flat_map(|table| api.list(table));
        rules.into_iter().try_for_each(|it| {
            promise(is_live(&it) && !name(&it).starts_with("moorline-"), "6, nothing stays held", name(&it))
        })
    }

    /// The clusters of each workload that has no policy, and that Moorline knew when it had one.
    pub fn orphans(&self, api: &Api) -> Vec<(&'static str, BTreeSet<String>)> {
        let orphans = WORKLOADS.into_iter().filter(|it| !self.webhook_has_failed && !is_selected(api, it));
        let clusters =
            |binding: &Value| items(&binding["spec"]["clusters"]).iter().map(|it| it["name"].to_string()).collect();
        orphans.filter_map(|workload| Some((workload, clusters(&binding(api, workload)?.value)))).collect()
    }

    pub fn stayed_put(&self, api: &Api, before: &[(&'static str, BTreeSet<String>)]) -> Verdict {
        let mut pairs = self.orphans(api).into_iter().zip(before);
        pairs.try_for_each(|((workload, now), (_, then))| promise(now.is_subset(then), "4, no resurrection", workload))
    }
}
