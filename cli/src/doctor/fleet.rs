//! Outages, bad settings, waits that are stuck, leftovers, and `failback` with no failover to return from.

use jiff::Timestamp;
use moorline_model::World;
use moorline_model::answer::State;
use moorline_model::commands::status::troubles;
use moorline_model::leftovers::Leftover;
use moorline_model::objects::Policy;
use moorline_model::outage::outages;
use moorline_model::text::list;
use moorline_plan::views::doctor::{has_not_failed_over, relies_on_failover};

use super::{Checked, Finding, failure, or_ok, warning};
use crate::plan::lose::evicting_taints;
use crate::session::Session;
use crate::status::Item;
use crate::status::text::folded;

/// `moorline status -A` has the rest.
const MOST: usize = 20;

/// One warning for each item, or for many that have one reason.
fn described<'a>(items: impl Iterator<Item = &'a Item>, remedy: &str) -> impl Iterator<Item = Finding> {
    folded(items).into_iter().take(MOST).map(move |group| {
        let (names, verb) = (
            list(group.iter().map(|it| format!("{} {}", it.kind, it.key()))),
            if group.len() > 1 { "are" } else { "is" },
        );
        warning(format!("{names} {verb} {}: {}", group[0].state.name(), group[0].reason), remedy)
    })
}

pub fn clusters(world: &World) -> Vec<Finding> {
    let findings = outages(world, |_| true).into_iter().map(|it| {
        let remedy = format!("bring it back; `moorline explain cluster/{}` lists what ran there alone", it.cluster);
        if it.workloads_down > 0 { failure(it.to_string(), remedy) } else { warning(it.to_string(), remedy) }
    });
    or_ok(findings, "no cluster is down")
}

pub fn workloads(world: &World, items: &[Item]) -> Vec<Finding> {
    let faults =
        world.bindings().flat_map(|it| troubles(world, it).into_iter().map(move |report| (&it.workload, report)));
    let faults = faults.filter(|(_, report)| report.state != State::Down);
    let faults: Vec<Item> =
        faults.map(|(it, report)| Item::new(&it.kind.name, &it.key, report, Timestamp::now())).collect();
    let troubled = items.iter().filter(|it| it.state == State::Down).chain(&faults);
    or_ok(
        described(troubled, "`moorline explain` has its clusters and their errors"),
        "none is down, refused or unscheduled",
    )
}

pub async fn leftovers(session: &Session, world: &World, mut found: Vec<Leftover>) -> Vec<Finding> {
    let (unmanaged, gap) = crate::leftovers::in_members(session, world).await;
    found.extend(unmanaged);
    let items =
        found.iter().map(|it| Item::new(&it.workload.kind.name, &it.workload.key, it.report(), Timestamp::now()));
    let items: Vec<Item> = items.collect();
    let well = gap.map_or("every Work has its binding, and every copy its Work".into(), |gap| {
        format!("every Work has its binding; {gap}")
    });
    or_ok(described(items.iter(), "`moorline cleanup -A` lists them"), &well)
}

pub fn settings(world: &World, items: &[Item]) -> Vec<Finding> {
    let bad = items.iter().filter(|item| item.state == State::Invalid);
    let bad = described(bad, "correct it; until then it acts as the choice that removes nothing");
    let observing =
        world.rules.config.observing().then(|| {
            warning("mode is Observe, so nothing is protected", "set mode to Enforce in the ConfigMap moorline")
        });
    or_ok(bad.chain(observing), "every setting is valid")
}

pub fn waits(items: &[Item]) -> Vec<Finding> {
    let stuck = items.iter().filter(|item| item.is_stuck);
    or_ok(described(stuck, "mend the cause that it names, or let go with `moorline release`"), "nothing is stuck")
}

/// Karmada's flags cannot be read from its API, so this goes by what they would have caused.
pub async fn failover(session: &Session, world: &World) -> Checked {
    let policies: Vec<&Policy> = world.rules.policies().filter(|it| relies_on_failover(world, it)).collect();
    if policies.is_empty() {
        return Ok(or_ok([], "no policy relies on failover"));
    }
    let flags = "give karmada-controller-manager --feature-gates=Failover=true, and from 1.14 --enable-no-execute-taint-eviction";
    let stuck = list(world.bindings().filter(|it| has_not_failed_over(world, it)).map(|it| &it.workload));
    let stuck = (!stuck.is_empty()).then(|| {
        warning(
            format!("not failed over from a cluster that is down: {stuck}"),
            format!("unless a toleration is still running, {flags}"),
        )
    });

    let untainted = evicting_taints(session).await?.is_some_and(|taints| taints.is_empty()).then(|| {
        let detail = format!(
            "{} can fail back, but no ClusterTaintPolicy adds a NoExecute taint, so nothing fails over",
            list(&policies)
        );
        warning(detail, format!("add one, give karmada-webhook --allow-no-execute-taint-policy, and {flags}"))
    });
    Ok(or_ok(stuck.into_iter().chain(untainted), "nothing suggests that failover is off"))
}
