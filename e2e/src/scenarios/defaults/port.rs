//! The admission port tells strangers nothing.

use anyhow::{Context, Result, ensure};
use http::Method;
use serde_json::{Value, json};

use crate::bed::api::Reply;
use crate::bed::moorline::WEBHOOK;
use crate::bed::object::Object;
use crate::harness::{Case, Scenario};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    scenarios![defaults: a_caller_without_the_token_learns_nothing_and_leaves_no_history]
}

/// Sends one of the bed's webhook replicas the review of a delete, as someone who is not the API server.
pub async fn review_delete(t: &Case, path: &str, object: &Object) -> Result<Reply> {
    let replica = t.bed.moorline.replicas(WEBHOOK).into_iter().next().context("no webhook is running")?;
    let request = json!({"uid": "1", "operation": "DELETE", "kind": {"kind": object.kind()}, "userInfo": {"username": "stranger"}, "oldObject": object.0});
    let review: Value = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    t.bed.moorline.dial(&replica).await?.call(Method::POST, path, &review).await
}

async fn a_caller_without_the_token_learns_nothing_and_leaves_no_history(t: Case) -> Result<()> {
    let web = t.deployment("web", 3);
    let policy = t.policy("place", &[&web]).set("on-delete", "Withdraw").set("max-withdraw", "0");
    t.ship(&web, &policy).await?;
    let (policy, guessed) = (t.api.get(&policy).await?, format!("/validate/{}", "0".repeat(32)));
    for path in ["/validate", "/mutate", &guessed] {
        let reply = review_delete(&t, path, &policy).await?;
        ensure!(reply.code == 403 && reply.text.contains("token"), "{path} answered {}: {}", reply.code, reply.text);
    }
    for path in ["/pauses", "/gate"] {
        let answer = review_delete(&t, path, &policy).await?.object()?;
        ensure!(answer["response"] == json!({"uid": "1", "allowed": true}), "{path} answered {}", answer.0);
    }
    t.api.try_delete(&policy, json!({})).await?.refused(&["max-withdraw"])?;
    let history = crate::wait::until("the real refusal to be in the history", || async {
        let history = t.moorline("history -o json")?.ok().await?;
        history.says(&["max-withdraw"]).map(|()| history)
    });
    ensure!(!history.await?.stdout.contains("stranger"), "the stranger is in the history");
    t.apply(&[&t.policy("place", &[&web])]).await
}
