//! The questions of an incident: why is it not here, has it arrived, and who did this?

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::STILL_PENDING;
use crate::bed::api::{Api, mentions};
use crate::bed::object::Object;
use crate::bed::shell::Shell;
use crate::harness::fixtures::{M1, M2, Pair};
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![cli:
        explain_names_the_policy_that_nearly_selects_a_template,
        a_copy_that_a_member_refuses_closes_the_gate,
        an_override_that_fails_closes_the_gate,
        the_gate_can_wait_for_readiness,
        history_names_who_deleted_the_policy,
        history_names_who_edited_and_who_was_refused,
    ]
}

pub fn alone() -> Vec<Scenario> {
    scenarios![cli: history_survives_a_crash_and_guesses_no_actor]
}

async fn explain_names_the_policy_that_nearly_selects_a_template(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.apply(&[&web.label("ship", "ture"), &policy.selecting_by_label()]).await?;
    t.moorline("explain deploy/web")?.ok().await?.says(&["no policy selects it", "place", "ship=true", "ship=ture"])
}

async fn a_copy_that_a_member_refuses_closes_the_gate(t: Case) -> Result<()> {
    let settings = t.config_map("settings");
    let policy = t.policy("place", &[&settings]).on(&[M1, M2]);
    t.member(M2)?.apply(&settings.annotate("value", "theirs")).await?;
    t.apply(&[&settings, &policy]).await?;
    let words = ["m2 refuses", "already exist", "conflictResolution"];
    t.status_says(&settings, &words).await?;
    t.moorline("status --wait --timeout 2s")?.exits(STILL_PENDING).await?.says(&words)?;
    let explained = t.moorline(&format!("explain {settings}"))?.ok().await?;
    explained.says(&[&words[..], &["it is in clusterNames", "primary: it is not in clusterNames"]].concat())?;
    t.apply(&[&policy.spec(json!({"conflictResolution": "Overwrite"}))]).await?;
    t.comes_to_rest().await?;
    ensure!(
        t.member(M2)?.get(&settings).await?.text("/metadata/annotations/value") == "plain",
        "the gate opened early"
    );
    Ok(())
}

async fn an_override_that_fails_closes_the_gate(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep");
    t.ship(&web, &policy).await?;
    t.apply(&[&zero.replacing("/spec/absent", json!(1))]).await?;
    // At once, so before any Event of Karmada's.
    t.moorline("status --wait --timeout 2s")?.exits(STILL_PENDING).await?.says(&["Refused", "zero", "/spec/absent"])?;
    t.apply(&[&zero]).await?;
    t.comes_to_rest().await?;
    t.sees(M1, &web, "3 0").await
}

async fn the_gate_can_wait_for_readiness(t: Case) -> Result<()> {
    let (Pair { web, policy, .. }, settings) = (t.pair("Keep"), t.config_map("settings"));
    t.pods_take(Duration::MAX);
    t.apply(&[&settings, &web.mounting(&[&settings]), &policy.with_dependencies()]).await?;
    t.comes_to_rest().await?;
    t.member(M1)?.get(&settings).await?;
    t.moorline("status --wait --ready --timeout 2s")?.exits(STILL_PENDING).await?.says(&["web", "not ready in m1"])?;
    t.pods_take(Duration::ZERO);
    t.moorline(&format!("status --wait --ready --timeout {}s", wait::PATIENCE.as_secs()))?.ok().await?;
    t.is_running(&web, &[(M1, 3)])
}

/// Karmada's API server, as a user who may do anything in the scenario's namespace.
async fn as_user(t: &Case, name: &str) -> Result<Api> {
    let any = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
    t.user(name, any, json!({"nonResourceURLs": ["/version"], "verbs": ["get"]})).await?;
    let account = Object::new("v1", "ServiceAccount", name).within(&t.namespace);
    Api::new(&t.api.url, &t.bed.fleet.servers.pki.ca, &t.api.token(&account).await?)
}

/// Waits for the entry, and returns it.
async fn recorded(t: &Case, action: &str, object: &Object, words: &[&str]) -> Result<Object> {
    wait::until(&format!("the history to have {action} {object} with {words:?}"), || async {
        let history = t.moorline("history -o json")?.ok().await?.json()?;
        let mut entries =
            history.items("/items").iter().filter(|it| it["action"] == action && it["object"]["name"] == object.name());
        let entry = entries.find(|it| mentions(&it.to_string(), words).is_ok());
        entry.cloned().map(Object).with_context(|| format!("it is {}", history.0))
    })
    .await
}

async fn history_names_who_deleted_the_policy(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy).await?;
    as_user(&t, "trying").await?.try_delete(&policy, json!({"dryRun": ["All"]})).await?.ok()?;
    as_user(&t, "deleting").await?.delete(&policy).await?;
    t.sees(M1, &web, "3 gone").await?;
    recorded(&t, "Withdrawn", &web, &["place", ":deleting", M1]).await?;
    t.tool("kubectl", "delete events --all").ok().await?;
    let history = t.moorline("history --since 1h")?.ok().await?;
    history.says(&["Withdrawn", "Deleted", ":deleting"])?;
    ensure!(!history.stdout.contains("trying"), "a dry run is in {}", history.stdout);
    t.moorline(&format!("explain {web}"))?.ok().await?.says(&["history", "Withdrawn", ":deleting"])?;
    t.linger(2).await?;
    t.moorline("history --since 1s")?.ok().await?.says(&["Nothing is recorded"])
}

async fn history_names_who_edited_and_who_was_refused(t: Case) -> Result<()> {
    let [moved, dropped] = ["moved", "dropped"].map(|name| t.deployment(name, 3));
    let policy = t.policy("place", &[&moved, &dropped]).guarded().set("on-unmatch", "Withdraw");
    t.ship(&moved, &policy).await?;
    t.ship(&dropped, &policy).await?;
    let (narrowed, mover) = (policy.selecting(&[&moved]), as_user(&t, "moving").await?);
    as_user(&t, "narrowing").await?.apply(&narrowed).await?;
    recorded(&t, "Withdrawn", &dropped, &[":narrowing"]).await?;
    t.sees(M1, &dropped, "3 gone").await?;
    mover.apply(&narrowed.on(&[M2])).await?;
    recorded(&t, "Moved", &moved, &[":moving", M1, M2]).await?;
    t.sees(M1, &moved, "3 gone").await?;
    mover.try_apply(&narrowed.set("on-delete", "Withdrew")).await?.refused(&["Withdrew"])?;
    recorded(&t, "Refused", &policy, &[":moving", "Withdrew"]).await.map(drop)
}

async fn history_survives_a_crash_and_guesses_no_actor(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy).await?;
    t.comes_to_rest().await?;
    t.bed.moorline.kill_all("moorline-webhook");
    t.delete(&[&policy]).await?;
    t.becomes(&web.binding(), "emptied", |it| it.items("/spec/clusters").is_empty()).await?;
    t.bed.moorline.kill_all("moorline");
    // As if the controller had died before it wrote the entry.
    Shell::tool(&t.bed.fleet, "kubectl", "delete configmaps -n karmada-system -l app.kubernetes.io/name=moorline")
        .ok()
        .await?;
    t.bed.moorline.start().await?;
    t.sees(M1, &web, "3 gone").await?;
    let entry = recorded(&t, "Withdrawn", &web, &["place"]).await?;
    ensure!(entry["actor"] == "unknown", "the entry is {}", entry.0);
    Ok(())
}
