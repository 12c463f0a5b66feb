//! The six promises, judged from what users did and what the members hold. It reads none of Moorline's decisions.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use moorline_model::decision::{Change, Step, Target};
use moorline_model::names::FINALIZER;
use serde_json::Value;

use crate::api::{Api, Table, finalizers, is_live, items, name};
use crate::karmada::{Copy, Karmada, OVERRIDE, REPLICAS, WORKLOADS, binding, claim, claimant, selects};

const SETTLE: SignedDuration = SignedDuration::from_secs(5);

pub type Verdict = Result<(), String>;

fn promise(holds: bool, broken: &str, workload: &str) -> Verdict {
    if holds { Ok(()) } else { Err(format!("{broken}: {workload}")) }
}

#[derive(Default)]
pub struct Judge {
    /// When the override was last deleted under Moorline's finalizer, and the workloads that may not revert yet.
    override_deleted: Option<Timestamp>,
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
    /// Divided workloads that were all ready, and that no user has disturbed since.
    steady: BTreeSet<&'static str>,
}

fn is_selected(api: &Api, workload: &str) -> bool {
    let template = api.get(Table::Templates, workload).unwrap();
    api.list(Table::Policies).iter().any(|policy| is_live(policy) && selects(policy, &template))
}

fn is_claimed(api: &Api, workload: &str) -> bool {
    let template = api.get(Table::Templates, workload).unwrap();
    let owns =
        |object: &Value| claimant(api, object).is_some_and(|policy| is_live(&policy) && selects(&policy, &template));
    owns(&template) || binding(api, workload).is_some_and(|binding| owns(&binding))
}

impl Judge {
    pub fn may_be_bare(&self, workload: &str) -> bool {
        !self.protected.contains(workload)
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
        self.protected = WORKLOADS.into_iter().filter(|_| finalizers(it).contains(&FINALIZER)).collect();
    }

    pub fn relabelled(&mut self, workload: &str) {
        self.must_go.remove(workload);
    }

    pub fn disturbed(&mut self) {
        self.steady.clear();
    }

    /// After every step of anyone's.
    pub fn observe(&mut self, api: &Api, karmada: &Karmada) -> Verdict {
        self.webhook_has_failed |= !api.webhook_is_up;
        let settled = api.get(Table::Overrides, OVERRIDE).is_none()
            && self.override_deleted.is_some_and(|at| at + SETTLE <= api.now);
        self.protected.retain(|workload| !(settled && is_claimed(api, workload)));
        self.must_go.retain(|workload| api.webhook_is_up && !is_selected(api, workload));
        for workload in WORKLOADS {
            let objects = [api.get(Table::Templates, workload), binding(api, workload)];
            for policy in api.list(Table::Policies) {
                let pair = || (workload, claim(&policy).to_string());
                let claims = objects.iter().flatten().any(|it| claim(it) == claim(&policy));
                if claims && !api.webhook_is_up {
                    self.unsealed.insert(pair());
                } else if !claims && !self.unsealed.contains(&pair()) {
                    continue;
                }
                let actions = ["moorline.dev/on-delete", "moorline.dev/on-unmatch"]
                    .map(|key| policy["metadata"]["annotations"][key].to_string());
                self.asked.extend(actions.map(|action| (workload, action)));
            }
            promise(!self.steady.contains(workload) || karmada.ready(workload) >= REPLICAS, "5, no dip", workload)?;
        }
        Ok(())
    }

    pub fn member_written(&mut self, api: &Api, workload: &'static str, before: Option<Copy>, after: Copy) -> Verdict {
        promise(!(after.premature && before.is_some_and(|it| it.overridden)), "1, no reversion", workload)?;
        let is_first = self.shipped.insert(workload) && !self.webhook_has_failed;
        promise(
            !is_first || self.created.values().any(|at| *at + SETTLE <= api.now),
            "1, no bare first dispatch",
            workload,
        )
    }

    pub fn moorline_writes(&self, api: &Api, step: &Step) -> Verdict {
        let name = &*step.target.key().name;
        promise(step.change != Change::Delete || name.starts_with("moorline-pin"), "2, only pins are deleted", name)?;
        let (Target::Binding(_), Change::Patch(edit)) = (&step.target, &step.change) else { return Ok(()) };
        let workload = WORKLOADS.into_iter().find(|workload| name.starts_with(workload)).unwrap();
        let spec = &binding(api, workload).unwrap()["spec"];
        if edit.0["spec"].get("clusters") != Some(&Value::Null) || items(&spec["clusters"]).is_empty() {
            return Ok(());
        }
        let action = if spec["preserveResourcesOnDeletion"] == true { r#""Detach""# } else { r#""Withdraw""# };
        promise(
            self.asked.contains(&(workload, action.into())) && !is_selected(api, workload),
            "3, nothing unasked",
            workload,
        )
    }

    /// Once nothing has anything left to do.
    pub fn at_rest(&mut self, api: &Api, karmada: &Karmada) -> Verdict {
        for rule in [Table::Policies, Table::Overrides].into_iter().flat_map(|table| api.list(table)) {
            promise(is_live(&rule) && !name(&rule).starts_with("moorline-pin"), "6, nothing stays held", name(&rule))?;
        }
        for workload in WORKLOADS {
            let is_there = karmada.copies.keys().any(|(it, _)| *it == workload);
            promise(!(is_there && self.must_go.contains(workload)), "2, withdrawn means gone", workload)?;
            let Some(binding) = binding(api, workload) else { continue };
            let spec = &binding["spec"];
            let is_free = spec["requiredBy"].is_null()
                && !(is_claimed(api, workload) && spec["suspension"]["dispatching"] == true);
            promise(is_free, "6, nothing stays paused or held", workload)?;
            if is_claimed(api, workload)
                && !spec["placement"]["replicaScheduling"].is_null()
                && karmada.ready(workload) >= REPLICAS
            {
                self.steady.insert(workload);
            }
        }
        Ok(())
    }

    /// The clusters of each workload that has no policy, and that Moorline knew when it had one.
    pub fn orphans(&self, api: &Api) -> Vec<(&'static str, BTreeSet<String>)> {
        let orphans = WORKLOADS.into_iter().filter(|it| !self.webhook_has_failed && !is_selected(api, it));
        let clusters =
            |binding: &Value| items(&binding["spec"]["clusters"]).iter().map(|it| it["name"].to_string()).collect();
        orphans.filter_map(|workload| Some((workload, clusters(&*binding(api, workload)?)))).collect()
    }

    pub fn stayed_put(&self, api: &Api, before: &[(&'static str, BTreeSet<String>)]) -> Verdict {
        let mut pairs = self.orphans(api).into_iter().zip(before);
        pairs.try_for_each(|((workload, now), (_, then))| promise(now.is_subset(then), "4, no resurrection", workload))
    }
}
