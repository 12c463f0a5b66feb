//! The webhook as the API server sees it: its certificates, and a dry run through each hook.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use moorline_certs::{Certificate, certificates as parse};
use moorline_karmada::Collection;
use moorline_model::World;
use moorline_model::names::{FINALIZER, MOORLINE, TLS_SECRET};
use moorline_model::objects::records::{Pause, PauseReason, Record};
use serde_json::{Value, json};

use super::{Checked, Finding, failure, ok, warning};
use crate::session::Session;

const RESTART: &str = "start moorline-webhook, or read its logs";
const REACH: &str = "check that moorline-webhook runs, and that Karmada's API server can reach its --url";

async fn registered(session: &Session) -> anyhow::Result<Vec<Value>> {
    let mut hooks = Vec::new();
    for collection in Collection::webhook_configurations() {
        let configuration = session.client().get::<Value>(&collection.item(MOORLINE)).await?.unwrap_or_default();
        hooks.extend(configuration["webhooks"].as_array().cloned().unwrap_or_default());
    }
    Ok(hooks)
}

fn decoded(base64: &Value) -> Vec<Certificate> {
    parse(&String::from_utf8_lossy(&BASE64_STANDARD.decode(base64.as_str().unwrap_or_default()).unwrap_or_default()))
}

/// Renewal is due with a third of the lifetime left, so a sixth means that it is failing.
fn validity(name: &str, certificate: &Certificate) -> Finding {
    let detail = format!("the {name} is valid until {}", certificate.expires);
    match certificate.expires.duration_since(Timestamp::now()) {
        left if left < SignedDuration::ZERO => {
            failure(format!("the {name} expired at {}", certificate.expires), RESTART)
        }
        left if left < certificate.lifetime() / 6 => {
            warning(format!("{detail}, and should have been renewed"), RESTART)
        }
        _ => ok(detail),
    }
}

pub async fn certificates(session: &Session) -> Checked {
    let bundles: Vec<_> =
        registered(session).await?.iter().map(|hook| decoded(&hook["clientConfig"]["caBundle"])).collect();
    let Some(ca) = bundles.iter().flatten().max_by_key(|ca| ca.expires) else {
        return Ok(vec![failure("no CA is registered for the webhook", RESTART)]);
    };
    let secret =
        session.client().get::<Value>(&Collection::secrets(&session.home).item(TLS_SECRET)).await?.unwrap_or_default();
    let serving = match decoded(&secret["data"]["tls.crt"]).first() {
        None => ok("the serving certificate is not in Karmada, so it is taken to be mounted"),
        Some(serving) if bundles.iter().all(|cas| cas.iter().any(|ca| ca.subject == serving.issuer)) => {
            validity("serving certificate", serving)
        }
        Some(_) => warning(
            format!("the hooks do not trust the certificate in {TLS_SECRET}"),
            "with --cert-dir, delete that Secret; else restart the webhook",
        ),
    };
    Ok(vec![validity("CA certificate", ca), serving])
}

/// The hooks fail open, so each is sent something that it visibly acts on.
pub async fn dry_runs(session: &Session, world: &World) -> Checked {
    let dry_run = async |collection: Collection, object: Value| {
        let created = session.client().create(&format!("{}?dryRun=All", collection.path()), &object).await;
        created.map(|text| serde_json::from_str::<Value>(&text).unwrap_or_default())
    };
    let ([_, overrides], [_, bindings]) = (Collection::overrides(), Collection::bindings());
    let target = json!({"apiVersion": "v1", "kind": "Namespace", "name": "moorline-doctor"});
    let object = |api_version: &str, kind: &str, annotations: Value, spec: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": {"generateName": "moorline-doctor-", "annotations": annotations}, "spec": spec});
    let an_override = |annotations| {
        object(
            "policy.karmada.io/v1alpha1",
            "ClusterOverridePolicy",
            annotations,
            json!({"resourceSelectors": [target]}),
        )
    };
    let now = Timestamp::now();
    let pause = Pause {
        why: PauseReason::NewWorkload,
        since: now,
        until: now,
        overrides: Default::default(),
        awaits: Default::default(),
        own: false,
        rechecked: None,
    };
    let binding = object(
        "work.karmada.io/v1alpha2",
        "ClusterResourceBinding",
        json!({Pause::ANNOTATION: pause.encode()}),
        json!({"resource": target}),
    );

    let verdict = |hook: &str, acted: bool| {
        if acted { ok(format!("{hook} answers")) } else { failure(format!("{hook} did not act on a dry run"), REACH) }
    };
    let paused = dry_run(bindings, binding).await?;
    let mut findings = vec![verdict("the webhook for bindings", paused["spec"]["suspension"]["dispatching"] == true)];
    // In Observe mode these two leave no trace but a warning.
    if !world.rules.config.observing() {
        let held = dry_run(overrides.clone(), an_override(json!({}))).await?;
        let finalizers = held["metadata"]["finalizers"].as_array();
        findings.push(verdict(
            "the mutating webhook for policies",
            finalizers.is_some_and(|it| it.contains(&FINALIZER.into())),
        ));
        let refused = dry_run(overrides, an_override(json!({"moorline.dev/ordering": "doctor"}))).await;
        findings.push(verdict(
            "the validating webhook for policies",
            refused.is_err_and(|it| it.to_string().contains("moorline.dev/ordering")),
        ));
    }
    // A dry run that reached these would need a workload that is paused, gated or holds data.
    let hooks = registered(session).await?;
    for (guard, on_failure) in [("pauses", "Fail"), ("gates", "Fail"), ("prunes", "Fail"), ("data", "Ignore")] {
        let name = format!("{guard}.moorline.dev");
        findings.push(if hooks.iter().any(|hook| hook["name"] == name && hook["failurePolicy"] == on_failure) {
            ok(format!("the webhook {name} is registered"))
        } else {
            failure(format!("the webhook {name} is not registered"), RESTART)
        });
    }
    Ok(findings)
}
