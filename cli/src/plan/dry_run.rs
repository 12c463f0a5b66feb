//! Asks the API server whether it would take the changed objects, as far as the user's rights allow.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use moorline_karmada::{Collection, Error};
use moorline_model::objects::Target;
use moorline_model::plan::Plan;
use moorline_model::text::list;
use serde_json::Value;

use crate::session::Session;

const AT_ONCE: usize = 16;
const OPTIONS: &str = "?dryRun=All&fieldValidation=Strict";

pub async fn check(session: &Session, writes: BTreeMap<Target, Value>, plan: &mut Plan) {
    let mut answers = stream::iter(&writes)
        .map(async |(target, object)| (target, send(session, target, object).await))
        .buffered(AT_ONCE);
    let mut unchecked = BTreeSet::new();
    while let Some((target, answer)) = answers.next().await {
        match answer {
            // Its Namespace may come with the same change, and the plan has Moorline's own refusals already.
            Err(error) if error.is_race() => {}
            Err(Error::Api { message, .. }) if message.contains("moorline.dev\" denied") => {}
            Err(Error::Api { code: 400 | 422, .. }) if target.kind().is_secret() => {
                plan.refusals.push(format!(
                    "{target}: the API server finds it invalid; `kubectl apply --dry-run=server` says why"
                ));
            }
            // Nothing but its words tells a webhook's refusal from a missing right.
            Err(Error::Api { code, message, .. })
                if matches!(code, 400 | 422)
                    || message.contains("denied the request")
                    || message.contains("cannot be handled as") =>
            {
                plan.refusals.push(format!("{target}: {message}"));
            }
            Err(_) => _ = unchecked.insert(target.kind().name),
            Ok(()) => {}
        }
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
