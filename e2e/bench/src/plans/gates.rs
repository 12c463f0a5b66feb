//! Holds the verdicts of `status --wait` and `plan` against what Karmada then does.

use std::time::Duration;

use anyhow::{Result, ensure};
use moorline_e2e::bed::Bed;
use moorline_e2e::bed::object::Object;
use moorline_e2e::wait;

use super::verdict::Copies;

/// If the gate passes, the namespace with its copies at that moment.
pub async fn passed(bed: &Bed, namespace: &str) -> Result<Option<(String, Copies)>> {
    let gate = bed.moorline.command(&format!("status --wait --timeout 20s -n {namespace}"))?.run().await?;
    // It has said which copies it cannot vouch for.
    if gate.code != Some(0) || gate.stdout.contains("Unconfirmed") {
        return Ok(None);
    }
    Ok(Some((namespace.into(), super::copies(bed, namespace).await?)))
}

/// Nothing may change after the gate has passed.
pub fn was_early((namespace, then): &(String, Copies), after: &Copies) -> Option<String> {
    let mut places = then.keys().chain(after.keys()).filter(|it| it[0] == *namespace);
    places.find(|it| then.get(*it) != after.get(*it)).map(|it| format!("the gate passed before {it:?} had changed"))
}

/// Plans and applies an override that cannot be applied. Both commands must fail if Karmada does, and only then.
pub async fn failure(bed: &Bed, failing: Object) -> Result<Option<String>> {
    let (api, namespace) = (&bed.fleet.api, failing.namespace());
    let path = failing.text("/spec/overrideRules/0/overriders/plaintext/0/path");
    let plan = bed.moorline.command("plan -o json -f -")?.objects(&[&failing]).run().await?.json()?;
    api.apply(&failing).await?;
    let gate = bed.moorline.command(&format!("status --wait --timeout 3s -n {namespace}"))?.run().await?;
    let events = Object::new("v1", "Event", "").within(namespace).collection();
    let by_karmada = wait::within(Duration::from_secs(5), "Karmada's Event", || async {
        let found = api.list(&format!("{events}?fieldSelector=reason%3DSyncWorkFailed")).await?;
        ensure!(found.iter().any(|it| it.text("/message").contains(path)), "there is none");
        Ok(())
    });
    let fails = by_karmada.await.is_ok();
    api.delete(&failing).await?;
    let (is_refused, is_judged) = (plan["refusals"].to_string().contains(path), plan.items("/unjudged").is_empty());
    let is_closed = gate.code != Some(0) && gate.stdout.contains(path);
    // Karmada drops Events when it has many, so their absence proves nothing.
    let is_wrong = if is_refused { !is_closed } else { fails && (is_judged || !is_closed) };
    Ok(is_wrong.then(|| format!("{namespace}: Karmada fails: {fails}, the plan: {is_refused}, the gate: {is_closed}")))
}
