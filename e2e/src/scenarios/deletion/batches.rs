//! Many overrides deleted with their policy. However long the deletes take in all, they are one batch.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bed::object::Object;
use crate::bed::{audit, moorline};
use crate::harness::fixtures::M1;
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![deletion: a_batch_that_takes_longer_than_settle_does_not_revert]
}

pub fn in_bulk() -> Vec<Scenario> {
    scenarios![deletion:
        a_batch_of_31_overrides_and_their_policy_does_not_revert,
        a_review_does_not_read_every_template,
    ]
}

/// An override of the ConfigMaps with this `part` label. No binding shows whether it selects a template.
fn by_label(t: &Case, part: &str) -> Object {
    let selector = json!({"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": {"matchLabels": {"part": part}}});
    t.overrides(part, &[]).spec(json!({"resourceSelectors": [selector]}))
}

fn parts(t: &Case, count: usize) -> Vec<Object> {
    let names = (0..count).map(|index| format!("part-{index}"));
    names.map(|name| t.config_map(&name).label("part", &name)).collect()
}

/// Ships ConfigMaps that have an override each. Returns them, and the overrides followed by the policy.
async fn shipped(t: &Case, count: usize) -> Result<(Vec<Object>, Vec<Object>)> {
    let configs = parts(t, count);
    let mut batch: Vec<_> = configs.iter().map(|config| by_label(t, config.name())).collect();
    batch.push(t.policy("place", &[&t.config_map("")]).set("on-delete", "Withdraw").with_default("settle"));
    t.apply(&configs.iter().chain(&batch).collect::<Vec<_>>()).await?;
    all_see(t, &configs, "changed").await?;
    Ok((configs, batch))
}

async fn all_see(t: &Case, configs: &[Object], trail: &str) -> Result<()> {
    for config in configs {
        t.sees(M1, config, trail).await?;
    }
    Ok(())
}

async fn a_batch_that_takes_longer_than_settle_does_not_revert(t: Case) -> Result<()> {
    let (configs, batch) = shipped(&t, 10).await?;
    for object in &batch {
        tokio::join!(t.api.delete(object), wait::seconds(1)).0?;
    }
    all_see(&t, &configs, "changed gone").await
}

async fn a_batch_of_31_overrides_and_their_policy_does_not_revert(t: Case) -> Result<()> {
    let (configs, batch) = shipped(&t, 31).await?;
    t.tool("kubectl", "delete -f -").objects(&batch.iter().collect::<Vec<_>>()).ok().await?;
    all_see(&t, &configs, "changed gone").await
}

async fn a_review_does_not_read_every_template(t: Case) -> Result<()> {
    let (configs, first) = (parts(&t, 80), by_label(&t, "part-0"));
    // Nothing needs to reach a member: the bindings are what a review walks.
    let policy = t.policy("place", &[&t.config_map("")]).on(&["nowhere"]).set("settle", "0s");
    t.apply(&configs.iter().chain([&first, &policy]).collect::<Vec<_>>()).await?;
    for config in &configs {
        t.becomes(&config.binding(), "claimed", |binding| !binding.claimant().is_empty()).await?;
    }
    let reads = || {
        let requests = audit::requests(&t.bed.fleet.servers.folder, &moorline::account())?;
        anyhow::Ok(requests.iter().filter(|request| request.uri.starts_with(&configs[0].collection())).count())
    };
    wait::seconds(2).await;
    let before = reads()?;
    t.api.try_delete(&first, json!({"dryRun": ["All"]})).await?.warned(&[first.name()])?;
    let cost = reads()? - before;
    ensure!(cost < configs.len() / 2, "one review made {cost} requests for {} templates", configs.len());
    Ok(())
}
