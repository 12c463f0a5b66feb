//! Bad settings, holds that are stuck, and `failback` with no failover to return from.

use jiff::{SignedDuration, Timestamp};
use moorline_karmada::Collection;
use moorline_karmada::client::found;
use moorline_karmada::watch::Pages;
use moorline_model::World;
use moorline_model::decision::State;
use moorline_model::lifecycle::standing;
use moorline_model::objects::Policy;
use moorline_model::settings::Failback;
use moorline_model::text::list;
use serde_json::Value;

use super::{Checked, Finding, or_ok, warning};
use crate::session::Session;
use crate::status::Item;

/// Longer than `wait-for-members`, the longest wait that Moorline sets itself.
const STUCK: SignedDuration = SignedDuration::from_mins(11);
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

pub fn holds(items: &[Item]) -> Vec<Finding> {
    let overdue = |item: &Item| {
        item.pending
            && item.seconds_left.is_none_or(|left| left == 0)
            && item.since.is_some_and(|since| Timestamp::now().duration_since(since) > STUCK)
    };
    let stuck = items
        .iter()
        .filter(|item| overdue(item) || matches!(item.state, State::OverBudget | State::Frozen | State::NotCopied));
    let stuck = stuck
        .take(MOST)
        .map(|item| warning(described(item), "mend the cause that it names, or let go with `moorline release`"));
    or_ok(stuck, "nothing is stuck")
}

/// Karmada's flags cannot be read from its API, so this goes by what they would have caused.
pub async fn failover(session: &Session, world: &World) -> Checked {
    let fails_back = |policy: &&Policy| {
        policy.placement.groups().len() > 1 && world.rules.config.with(&policy.settings).failback() != Failback::Off
    };
    let policies: Vec<&Policy> = world.rules.policies().filter(fails_back).collect();
    if policies.is_empty() {
        return Ok(or_ok([], "no policy relies on failover"));
    }
    let flags = "give karmada-controller-manager --feature-gates=Failover=true, and from 1.14 --enable-no-execute-taint-eviction";
    let governed = world.bindings().filter(|it| standing::owner(world, it).is_some_and(|policy| fails_back(&policy)));
    let stuck =
        governed.filter(|it| it.evictions.is_empty() && it.clusters.iter().any(|share| !world.is_ready(&share.name)));
    let stuck = list(stuck.map(|binding| &binding.workload));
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
