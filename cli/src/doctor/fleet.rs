//! Bad settings, waits that are stuck, and `failback` with no failover to return from.

use moorline_karmada::Collection;
use moorline_karmada::client::found;
use moorline_karmada::watch::Pages;
use moorline_model::World;
use moorline_model::answer::State;
use moorline_model::commands::doctor::{has_not_failed_over, relies_on_failover};
use moorline_model::objects::Policy;
use moorline_model::text::list;
use serde_json::Value;

use super::{Checked, Finding, or_ok, warning};
use crate::session::Session;
use crate::status::Item;

/// `moorline status -A` has the rest.
const MOST: usize = 20;

fn described(item: &Item) -> String {
    format!("{} {} is {}: {}", item.kind, item.key(), item.state.name(), item.reason)
}

pub fn settings(world: &World, items: &[Item]) -> Vec<Finding> {
    let bad = items.iter().filter(|item| item.state == State::Invalid).take(MOST);
    let bad =
        bad.map(|item| warning(described(item), "correct it; until then it acts as the choice that removes nothing"));
    let observing =
        world.rules.config.observing().then(|| {
            warning("mode is Observe, so nothing is protected", "set mode to Enforce in the ConfigMap moorline")
        });
    or_ok(bad.chain(observing), "every setting is valid")
}

pub fn waits(items: &[Item]) -> Vec<Finding> {
    let stuck = items.iter().filter(|item| item.is_stuck);
    let stuck = stuck
        .take(MOST)
        .map(|item| warning(described(item), "mend the cause that it names, or let go with `moorline release`"));
    or_ok(stuck, "nothing is stuck")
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

    let rules = found(
        Pages::new(session.client(), Collection::new("policy.karmada.io/v1alpha1", "clustertaintpolicies"))
            .collect::<Value>()
            .await,
    )?;
    let evicts = |rule: &Value| {
        rule["spec"]["taints"]
            .as_array()
            .is_some_and(|taints| taints.iter().any(|taint| taint["effect"] == "NoExecute"))
    };
    let untainted = rules.is_some_and(|rules| !rules.iter().any(evicts)).then(|| {
        let detail = format!(
            "{} can fail back, but no ClusterTaintPolicy adds a NoExecute taint, so nothing fails over",
            list(&policies)
        );
        warning(detail, format!("add one, give karmada-webhook --allow-no-execute-taint-policy, and {flags}"))
    });
    Ok(or_ok(stuck.into_iter().chain(untainted), "nothing suggests that failover is off"))
}
