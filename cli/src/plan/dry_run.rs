//! Asks the API server whether it would take the changed objects, as far as the user's rights allow.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use moorline_karmada::{Collection, Error};
use moorline_model::objects::{Kind, Target};
use moorline_model::text::list;
use moorline_plan::Plan;
use serde_json::Value;

use crate::session::Session;

const AT_ONCE: usize = 16;
const OPTIONS: &str = "?dryRun=All&fieldValidation=Strict";

/// With one of these annotations, a GitOps tool deletes an object that cannot be changed, and creates it again.
const RECREATING: [&str; 3] = ["argocd.argoproj.io/hook", "helm.sh/hook", "kustomize.toolkit.fluxcd.io/force"];

#[derive(Debug, PartialEq)]
enum Verdict {
    Taken,
    Refused(String),
    /// The pipeline changes the object before it applies it.
    Unfinished,
    LacksNamespace,
    Unchecked,
}

fn verdict(object: &Value, code: u16, message: &str) -> Verdict {
    let is_recreated = RECREATING.iter().any(|key| !object["metadata"]["annotations"][key].is_null());
    // Nothing but its words tells a webhook's refusal from a missing right.
    let is_refusal =
        matches!(code, 400 | 422) || message.contains("denied the request") || message.contains("cannot be handled as");
    match code {
        // The plan has Moorline's own refusals already.
        _ if message.contains("moorline.dev\" denied") => Verdict::Taken,
        404 if message.starts_with("namespaces ") => Verdict::LacksNamespace,
        _ if !is_refusal => Verdict::Unchecked,
        _ if is_recreated && message.contains("field is immutable") => Verdict::Taken,
        _ if !object["sops"].is_null() || message.contains("${") => Verdict::Unfinished,
        // The message would quote its values.
        _ if object["kind"] == "Secret" && matches!(code, 400 | 422) => {
            Verdict::Refused("the API server finds it invalid; `kubectl apply --dry-run=server` says why".into())
        }
        _ => Verdict::Refused(message.into()),
    }
}

pub async fn check(session: &Session, writes: BTreeMap<Target, Value>, plan: &mut Plan) {
    let mut answers = stream::iter(&writes)
        .map(async |(target, object)| (target, object, send(session, target, object).await))
        .buffered(AT_ONCE);
    let (mut unchecked, mut absent) = (BTreeSet::new(), BTreeSet::new());
    while let Some((target, object, answer)) = answers.next().await {
        let verdict = match answer {
            Ok(()) => Verdict::Taken,
            Err(Error::Api { code, message, .. }) => verdict(object, code, &message),
            Err(_) => Verdict::Unchecked,
        };
        match verdict {
            Verdict::Taken => {}
            Verdict::Refused(why) => plan.refusals.push(format!("{target}: {why}")),
            Verdict::Unfinished => plan.warnings.push(format!(
                "{target} is encrypted or has a variable, so the apply may yet refuse what your pipeline makes of it"
            )),
            Verdict::LacksNamespace => {
                absent.insert(&*target.key().namespace);
                unchecked.insert(target.kind().name);
            }
            Verdict::Unchecked => _ = unchecked.insert(target.kind().name),
        }
    }
    absent.retain(|name| !writes.keys().any(|it| it.kind() == Kind::namespace() && *it.key().name == **name));
    for name in absent {
        plan.warnings
            .push(format!("the Namespace {name} does not exist, so the apply fails unless something creates it"));
    }
    if !unchecked.is_empty() {
        plan.warnings.push(format!(
            "a dry run was not possible for these kinds, so the apply may yet refuse them: {}",
            list(unchecked)
        ));
    }
}

async fn send(session: &Session, target: &Target, object: &Value) -> Result<(), Error> {
    let all = match target {
        Target::Template(it) => session.actor.discovery.templates(&it.kind).await?,
        rule => Collection::of_karmada(&rule.kind()),
    };
    let (key, client) = (target.key(), session.client());
    let answer = if object["metadata"]["uid"].is_null() {
        client.create(&(all.within(&key.namespace).path() + OPTIONS), object).await
    } else {
        client.replace(&(all.object(key) + OPTIONS), object).await
    };
    answer.map(drop)
}

#[test]
fn an_answer_is_a_refusal_only_if_the_real_apply_would_get_it() {
    use serde_json::json;
    let (plain, hook) = (json!({"kind": "Job"}), json!({"metadata": {"annotations": {"helm.sh/hook": "pre-upgrade"}}}));
    let refused = |why: &str| Verdict::Refused(why.into());
    for (object, code, message, expected) in [
        (&plain, 422, "field is immutable", refused("field is immutable")),
        (&hook, 422, "field is immutable", Verdict::Taken),
        (&hook, 422, "Required value", refused("Required value")),
        (&plain, 403, "webhook \"x\" denied the request", refused("webhook \"x\" denied the request")),
        (&plain, 403, "webhook \"policies.moorline.dev\" denied the request", Verdict::Taken),
        (&plain, 403, "cannot create", Verdict::Unchecked),
        (&plain, 409, "has been modified", Verdict::Unchecked),
        (&plain, 404, "namespaces \"shpo\" not found", Verdict::LacksNamespace),
        (&plain, 422, "Invalid value: \"${DOMAIN}\"", Verdict::Unfinished),
        (&json!({"kind": "Secret", "sops": {}}), 400, "illegal base64 data", Verdict::Unfinished),
    ] {
        assert_eq!(verdict(object, code, message), expected, "{message}");
    }
    assert!(
        matches!(verdict(&json!({"kind": "Secret"}), 400, "hunter2"), Verdict::Refused(it) if !it.contains("hunter2"))
    );
}
