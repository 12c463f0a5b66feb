//! What the webhook adds, refuses and warns of, and how it takes bad input.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};

use super::ordering::shipped_with;
use crate::bed::api::{Api, Reply, mentions};
use crate::bed::moorline::{CONTROLLER, FINALIZER, WEBHOOK, account};
use crate::bed::object::{MOORLINE, Object};
use crate::bed::service::Service;
use crate::harness::fixtures::{M1, Pair};
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

const MIB: usize = 1 << 20;

pub fn steady() -> Vec<Scenario> {
    scenarios![deletion:
        only_a_finalizer_is_added_to_what_users_wrote,
        a_bad_setting_is_refused_with_the_nearest_spelling,
        withdraw_on_a_preserving_policy_is_refused,
        a_dry_run_says_what_a_delete_would_do_and_does_nothing,
        an_edit_to_a_terminating_policy_is_refused,
        a_held_overrides_finalizer_can_be_removed_by_hand,
        a_malformed_review_gets_a_clear_error,
        two_objects_of_3_mib_pass_and_9_mib_does_not,
    ]
}

/// Starts replicas of its own, which other scenarios would count as running.
pub fn alone() -> Vec<Scenario> {
    scenarios![deletion: an_unreachable_api_server_is_retried_and_readiness_says_so]
}

async fn only_a_finalizer_is_added_to_what_users_wrote(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw").ship(&t).await?;
    let broad = [policy.cluster_wide(), zero.cluster_wide()];
    t.apply(&[&broad[0], &broad[1]]).await?;
    for written in [&policy, &zero, &broad[0], &broad[1], &web] {
        let live = t.api.get(written).await?;
        ensure!(live.marks(MOORLINE) == written.marks(MOORLINE), "{written} has {:?}", live.marks(MOORLINE));
        ensure!(live.has_finalizer(FINALIZER) == (written != &web), "{written} has {}", live["metadata"]["finalizers"]);
    }
    ensure!(!t.api.get(&web.binding()).await?.marks(MOORLINE).is_empty(), "the binding has no stamp");
    Ok(())
}

async fn a_bad_setting_is_refused_with_the_nearest_spelling(t: Case) -> Result<()> {
    let Pair { policy, zero, .. } = t.pair("Keep");
    for (object, words) in [
        (policy.set("on-delete", "Withdrew"), ["on-delete", "Withdraw"]),
        (policy.set("on-delte", "Withdraw").cluster_wide(), ["on-delte", "on-delete"]),
        (policy.set("handover", "25h"), ["handover", "24"]),
        (policy.set("handover", "-5m"), ["handover", "-5m"]),
        (zero.set("ordering", "Hodl"), ["ordering", "Hold"]),
        (zero.set("settle", "soon").cluster_wide(), ["settle", "soon"]),
    ] {
        t.api.dry_create(&object).await?.refused(&words)?;
    }
    t.api.dry_create(&policy.set("on-delete", " withDRAW ").set("handover", "1m30s")).await?.ok().map(drop)
}

async fn withdraw_on_a_preserving_policy_is_refused(t: Case) -> Result<()> {
    let policy = t.pair("Withdraw").policy.spec(json!({"preserveResourcesOnDeletion": true}));
    t.api.dry_create(&policy).await?.refused(&["Withdraw", "preserveResourcesOnDeletion"])
}

async fn a_dry_run_says_what_a_delete_would_do_and_does_nothing(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw").ship(&t).await?;
    let dry_run = json!({"dryRun": ["All"]});
    t.api.try_delete(&policy, dry_run.clone()).await?.warned(&["withdr"])?;
    t.api.try_delete(&zero, dry_run).await?.warned(&["revert|lose"])?;
    t.linger(3).await?;
    ensure!(!t.api.get(&web.binding()).await?.is_paused(), "a dry run paused the workload");
    t.intact(&policy).await?;
    t.intact(&zero).await
}

async fn an_edit_to_a_terminating_policy_is_refused(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    let policy = policy.set("wait-for-members", "true").set("handover", "1h");
    t.ship(&web, &policy).await?;
    t.delete(&[&policy]).await?;
    t.api.try_apply(&policy.label("adopted", "true")).await?.refused(&["again"])?;
    t.moorline(&format!("release {policy} --yes"))?.ok().await?;
    t.gone(&[&policy]).await
}

async fn a_held_overrides_finalizer_can_be_removed_by_hand(t: Case) -> Result<()> {
    let Pair { web, zero, .. } = shipped_with(&t, "ordering", "Hold").await?;
    t.delete(&[&zero]).await?;
    t.api.patch(&zero, json!({"metadata": {"finalizers": null}})).await?;
    t.sees(M1, &web, "0 3").await
}

async fn webhook(t: &Case) -> Result<Api> {
    t.bed.moorline.dial(&t.bed.moorline.replicas(WEBHOOK)[0]).await
}

async fn post(webhook: &Api, path: &str, body: impl Into<Vec<u8>>) -> Result<Reply> {
    webhook.send(Method::POST, path, "application/json", body.into()).await
}

fn update_review(object: &Object) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "review-1", "operation": "UPDATE", "name": object.name(), "namespace": object.namespace(),
        "kind": {"group": "policy.karmada.io", "version": "v1alpha1", "kind": object.kind()},
        "resource": {"group": "policy.karmada.io", "version": "v1alpha1", "resource": "overridepolicies"},
        "userInfo": {"username": "e2e"}, "object": object.0, "oldObject": object.0,
    }})
}

async fn a_malformed_review_gets_a_clear_error(t: Case) -> Result<()> {
    let webhook = webhook(&t).await?;
    let review = update_review(&t.pair("Keep").zero).to_string();
    for path in &t.bed.moorline.paths().await? {
        for body in ["", "not json", "[]", r#"{"kind":"AdmissionReview"}"#, &review[..review.len() / 2]] {
            let reply = post(&webhook, path, body).await?;
            ensure!(reply.code == 400, "{path} answered {} to {body:?}", reply.code);
            mentions(&reply.text, &["review"])?;
        }
        let odd = update_review(&t.pair("Keep").zero.with(json!({"spec": 7})));
        let answer = post(&webhook, path, odd.to_string()).await?.object()?;
        ensure!(answer["response"]["uid"] == "review-1", "{path} answered {} about an odd object", answer.0);
    }
    Ok(())
}

async fn two_objects_of_3_mib_pass_and_9_mib_does_not(t: Case) -> Result<()> {
    let webhook = webhook(&t).await?;
    let validate = &t.bed.moorline.paths().await?[1];
    let of_size = |bytes| update_review(&t.pair("Keep").zero.replacing("/data", json!("x".repeat(bytes)))).to_string();
    let answer = post(&webhook, validate, of_size(3 * MIB)).await?.object()?;
    ensure!(answer["response"]["allowed"] == true, "two objects of 3 MiB got {}", answer.0);
    let reply = post(&webhook, validate, of_size(9 * MIB / 2)).await?;
    ensure!(reply.code == 413, "a review of 9 MiB got {}", reply.code);
    mentions(&reply.text, &["8 MiB"])
}

async fn an_unreachable_api_server_is_retried_and_readiness_says_so(t: Case) -> Result<()> {
    let (fleet, moorline) = (&t.bed.fleet, &t.bed.moorline);
    let (door, token) = (Service::start().await?, t.api.token(&account()).await?);
    fleet.servers.pki.kubeconfig("cut-off", &format!("https://127.0.0.1:{}", door.port), &token)?;
    let replicas = [
        moorline.launch(WEBHOOK, "cut-off.kubeconfig", "--drain=0s").await?,
        moorline.launch(CONTROLLER, "cut-off.kubeconfig", "").await?,
    ];
    wait::seconds(2).await;
    for replica in &replicas {
        wait::until("the probes to answer", || async { replica.probes.fetch("/healthz").await?.ok() }).await?;
        let readiness = replica.probes.fetch("/readyz").await?;
        ensure!(readiness.code == 503 && !readiness.text.is_empty(), "{} answered {readiness:?}", replica.name);
        wait::until("a line in the log", || async {
            mentions(&fleet.servers.processes.log(&replica.name), &["warn|error"])
        })
        .await?;
    }
    door.add(t.api.url.rsplit(':').next().unwrap_or_default().parse()?);
    for replica in &replicas {
        fleet.servers.wait_ready(&replica.name, &replica.probes).await?;
        moorline.stop(replica).await?;
    }
    Ok(())
}
