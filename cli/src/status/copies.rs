//! Looks at each copy itself: whether its Work is what renders now, and whether it has rolled out in its member.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use moorline_model::World;
use moorline_model::answer::{Report, State};
use moorline_model::objects::rollout::{self, Rollout};
use moorline_model::objects::{Binding, Workload};
use moorline_model::text::list;
use moorline_plan::views::currency;
use moorline_plan::{Inventory, Reach};
use serde_json::Value;

use super::scope::Scope;
use crate::session::Session;

const READS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Copies {
    /// The members that the cluster proxy has not let this user read. They are not tried again.
    unreadable: BTreeSet<String>,
    /// The Works, each at one generation, that have been seen in their members.
    delivered: BTreeSet<String>,
    /// The workloads whose summary was out of date at the last check.
    pub stale: Vec<Workload>,
}

impl Copies {
    /// With `ready`, a roll-out is waited for. One that has failed for good counts either way.
    pub async fn check(
        &mut self,
        scope: &Scope<'_>,
        world: &World,
        ready: bool,
    ) -> anyhow::Result<Vec<(Workload, Report)>> {
        let workloads: BTreeSet<Workload> =
            world.bindings().map(|it| &it.workload).filter(|it| scope.has(it)).cloned().collect();
        let namespaces = workloads.iter().map(|it| it.key.namespace.to_string()).filter(|it| !it.is_empty()).collect();
        let mut survey = scope.session.survey(&namespaces, &|_| {}).await?;
        survey.reach(&Reach { workloads, ..Reach::default() }).await?;
        survey.copies().await?;
        self.stale = std::mem::take(&mut survey.stale);
        let inventory = &survey.inventory;
        let bindings = inventory.world.bindings().filter(|it| scope.has(&it.workload));
        let copies = bindings
            .flat_map(|binding| currency::awaited(inventory, binding).into_iter().map(move |name| (binding, name)));
        let looks = stream::iter(copies).map(|(binding, cluster)| {
            let whole = inventory.work(&binding.meta.key, cluster).map(|(_, whole)| whole);
            let is_in_doubt = |it: &Value| {
                currency::may_be_undelivered(it, Timestamp::now()) && !self.delivered.contains(&revision(it))
            };
            let reads = ((ready && rollout::needs_the_member(&binding.workload.kind))
                || whole.is_some_and(is_in_doubt))
                && !self.unreadable.contains(cluster);
            async move { (binding, cluster, look(scope.session, inventory, binding, cluster, reads).await) }
        });
        // Karmada's Event of a failed render may be late, or dropped.
        let covered = inventory.world.bindings().map(|it| &it.workload).filter(|it| scope.has(it));
        let unrendered = covered
            .flat_map(|it| currency::unrendered(inventory, it, false).into_iter().map(|report| (it.clone(), report)));
        let mut reports: Vec<_> = unrendered.collect();
        for (binding, cluster, Look { stale, rollout, is_unreadable, delivered }) in
            looks.buffered(READS_AT_ONCE).collect::<Vec<_>>().await
        {
            self.unreadable.extend(is_unreadable.then(|| cluster.to_owned()));
            self.delivered.extend(delivered);
            let unready = match rollout {
                Some(Rollout::Failed(why)) => {
                    Some(Report::new(State::Failed, format!("it has failed in {cluster}: {why}")))
                }
                Some(Rollout::Waiting(why)) if ready => {
                    Some(Report::new(State::Waiting, format!("it is not ready in {cluster} yet: {why}")))
                }
                _ => None,
            };
            reports.extend(stale.into_iter().chain(unready).map(|report| (binding.workload.clone(), report)));
        }
        Ok(reports)
    }

    pub fn gap(&self) -> Option<String> {
        (!self.unreadable.is_empty()).then(|| {
            let clusters = list(&self.unreadable);
            format!("{clusters} cannot be read through the cluster proxy, so its copies are judged by their Works and replica counts alone")
        })
    }
}

#[derive(Default)]
struct Look {
    stale: Option<Report>,
    rollout: Option<Rollout>,
    is_unreadable: bool,
    delivered: Option<String>,
}

fn revision(work: &Value) -> String {
    format!("{}/{}", work["metadata"]["uid"], work["metadata"]["generation"])
}

async fn look(session: &Session, inventory: &Inventory, binding: &Binding, cluster: &str, reads: bool) -> Look {
    let (workload, stale) = (&binding.workload, currency::staleness(inventory, binding, cluster, Timestamp::now()));
    // An old copy's failure says nothing about the new one.
    let is_current = stale.as_ref().is_none_or(|it| !it.state.is_pending());
    let whole = inventory.work(&binding.meta.key, cluster);
    let work = whole.map(|(work, _)| work).or_else(|| inventory.world.work(binding, cluster));
    let Some(work) = work.filter(|work| work.applied && is_current) else { return Look { stale, ..Look::default() } };
    let read = if reads { session.actor.member(cluster).read(workload).await } else { Ok(None) };
    let is_unreadable = read.is_err();
    let generation = |copy: &Value| copy["metadata"]["annotations"]["resourcetemplate.karmada.io/generation"].clone();
    let sent = match whole {
        Some((_, whole)) => Some(generation(&whole["spec"]["workload"]["manifests"][0])),
        None => inventory.world.template(workload).map(|it| it.generation.to_string().into()),
    };
    let copy = read.ok().flatten();
    let both = whole.map(|(_, whole)| whole).zip(copy.as_ref());
    if both.is_some_and(|(whole, copy)| {
        currency::may_be_undelivered(whole, Timestamp::now()) && currency::is_undelivered(whole, copy)
    }) {
        let reason = format!("Karmada has yet to deliver its latest edit to {cluster}");
        return Look { stale: Some(Report::new(State::Waiting, reason)), ..Look::default() };
    }
    let delivered = both.map(|(whole, _)| revision(whole));
    let rollout = match copy {
        Some(copy) if sent.is_some_and(|sent| generation(&copy) != sent) => {
            Some(Rollout::Waiting("it has yet to get the latest edit".into()))
        }
        Some(copy) => rollout::of(&workload.kind, &copy),
        None => work.unfinished.as_deref().cloned(),
    };
    Look { stale, rollout, is_unreadable, delivered }
}
