//! `plan`: what it predicts is what then happens.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::WOULD_REMOVE;
use super::diff::shows;
use crate::bed::object::Object;
use crate::bed::shell::Output;
use crate::harness::fixtures::{M1, M2, Pair};
use crate::harness::{Case, Scenario};
use crate::scenarios;
use crate::scenarios::deletion::ordering::shipped_with;

pub fn steady() -> Vec<Scenario> {
    scenarios![cli:
        a_planned_delete_matches_the_outcome,
        a_planned_edit_matches_the_outcome,
        a_plan_that_removes_nothing_exits_with_zero,
        prune_plans_the_deletion_of_what_the_files_lack,
        plan_shows_what_admission_would_refuse, plan_knows_that_an_apply_keeps_a_label_added_by_hand, plan_names_only_the_clusters_that_would_revert,
    ]
}

/// Succeeds if the plan has exactly these actions, by workload name.
pub fn plans(output: &Output, expected: &[(&str, &str)]) -> Result<()> {
    let plan = output.json()?;
    let changes = plan.items("/changes").iter();
    let found: BTreeMap<_, _> =
        changes.map(|change| (change["workload"]["name"].as_str(), change["action"].as_str())).collect();
    let expected: BTreeMap<_, _> = expected.iter().map(|(name, action)| (Some(*name), Some(*action))).collect();
    ensure!(found == expected && plan.items("/changes").len() == expected.len(), "the plan is {}", plan.0);
    Ok(())
}

async fn a_planned_delete_matches_the_outcome(t: Case) -> Result<()> {
    let actions = ["withdraw", "detach", "freeze", "hand-over", "revert", "keep"];
    let workloads = actions.map(|action| t.config_map(action));
    let [withdrawn, detached, frozen, handed, reverted, kept] = &workloads;
    let doomed = [
        &t.overrides("change", &[frozen, reverted]),
        &t.policy("withdraw", &[withdrawn, handed]).on(&[M1, M2]).set("on-delete", "Withdraw"),
        &t.policy("detach", &[detached]).set("on-delete", "Detach"),
        &t.policy("keep", &[frozen, kept]),
    ];
    t.apply(&doomed).await?;
    t.apply(&workloads.each_ref()).await?;
    t.sees(M2, handed, "plain").await?;
    t.apply(&[&t.policy("staying", &[handed, reverted])]).await?;
    for workload in &workloads {
        t.sees(M1, workload, if [frozen, reverted].contains(&workload) { "changed" } else { "plain" }).await?;
    }

    let output = t.moorline("plan --delete -f - -o json")?.objects(&doomed).exits(WOULD_REMOVE).await?;
    let expected = ["detach detach m1", "freeze freeze m1", "hand-over hand-over m1,m2", "leave hand-over m2"];
    shows(&output, &[&expected[..], &["keep keep m1", "revert revert m1", "withdraw withdraw m1,m2"]].concat())?;
    t.moorline("plan --delete -f -")?.objects(&doomed).exits(WOULD_REMOVE).await?.says(&actions)?;
    t.linger(1).await?;
    for object in doomed {
        t.intact(object).await?;
    }

    t.delete(&doomed).await?;
    t.sees(M1, withdrawn, "plain gone").await?;
    t.detached(M1, detached).await?;
    t.sees(M2, handed, "plain gone").await?;
    t.sees(M1, reverted, "changed plain").await?;
    t.status_says(frozen, &["Frozen"]).await?;
    t.managed(M1, kept).await
}

async fn a_planned_edit_matches_the_outcome(t: Case) -> Result<()> {
    let [staying, dropped, relabelled] = ["staying", "dropped", "relabelled"].map(|name| t.deployment(name, 3));
    let by_name = t.policy("by-name", &[&staying, &dropped]).set("on-unmatch", "Withdraw");
    t.ship(&relabelled.label("ship", "true"), &by_name.named("by-label").selecting_by_label()).await?;
    t.ship(&staying, &by_name).await?;
    t.ship(&dropped, &by_name).await?;

    let edits: [&Object; 2] = [&by_name.selecting(&[&staying]), &relabelled.label("ship", "false")];
    let output = t.moorline("plan -f - -o json")?.objects(&edits).exits(WOULD_REMOVE).await?;
    plans(&output, &[("dropped", "withdraw"), ("relabelled", "withdraw")])?;
    t.apply(&edits).await?;
    t.sees(M1, &dropped, "3 gone").await?;
    t.sees(M1, &relabelled, "3 gone").await
}

async fn a_plan_that_removes_nothing_exits_with_zero(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep").ship(&t).await?;
    plans(&t.moorline("plan -f - -o json")?.objects(&[&web, &policy, &zero]).ok().await?, &[])?;
    plans(&t.moorline("plan --delete -f - -o json")?.objects(&[&policy]).ok().await?, &[("web", "keep")])
}

async fn prune_plans_the_deletion_of_what_the_files_lack(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw").ship(&t).await?;
    let prune = |kept: &[&Object]| anyhow::Ok(t.moorline("plan --prune -f - -o json")?.objects(kept));
    plans(&prune(&[&web, &zero])?.exits(WOULD_REMOVE).await?, &[("web", "withdraw")])?;
    plans(&prune(&[&web, &zero, &policy.named("renamed")])?.ok().await?, &[("web", "hand-over")])
}

async fn plan_shows_what_admission_would_refuse(t: Case) -> Result<()> {
    let Pair { policy, zero, .. } = shipped_with(&t, "ordering", "Deny").await?;
    for (words, object, reason) in
        [("--delete", &zero, policy.name()), ("", &policy.set("on-delete", "Withdrew"), "Withdrew")]
    {
        let output = t.moorline(&format!("plan {words} -f - -o json"))?.objects(&[object]).run().await?;
        let refusals = output.json()?["refusals"].to_string();
        ensure!(output.code != Some(0) && refusals.contains(reason), "exit {:?} with refusals {refusals}", output.code);
    }
    Ok(())
}

async fn plan_knows_that_an_apply_keeps_a_label_added_by_hand(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.apply(&[&web, &policy.selecting_by_label().set("on-unmatch", "Withdraw")]).await?;
    t.tool("kubectl", "label deployment web ship=true").ok().await?;
    t.sees(M1, &web, "3").await?;
    plans(&t.moorline("plan -f - -o json")?.objects(&[&web]).ok().await?, &[])?;
    t.apply(&[&web]).await?;
    t.linger(crate::scenarios::PAST_HANDOVER).await
}

async fn plan_names_only_the_clusters_that_would_revert(t: Case) -> Result<()> {
    let Pair { web, policy, mut zero } = t.pair("Keep");
    zero.0["spec"]["overrideRules"][0]["targetCluster"] = serde_json::json!({"clusterNames": [M1]});
    let Pair { web, zero, .. } = Pair { web, policy: policy.on(&[M1, M2]), zero }.ship(&t).await?;
    t.sees(M2, &web, "3").await?;
    let plan = t.moorline("plan --delete -f - -o json")?.objects(&[&zero]).ok().await?.json()?;
    ensure!(plan["changes"][0]["clusters"] == serde_json::json!([M1]), "the plan is {}", plan.0);
    Ok(())
}
