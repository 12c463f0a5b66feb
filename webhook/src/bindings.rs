//! Admission of bindings: gathers what the model needs for one write, and turns its edit into a JSON patch.

use std::collections::BTreeSet;

use futures::future::join_all;
use jiff::Timestamp;
use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, Error, act};
use moorline_model::admission::bindings::{self, Context, Write};
use moorline_model::decision::Target;
use moorline_model::objects::{Binding, Match, MetaOnly, Policy};
use serde_json::Value;

use crate::app::App;
use crate::review::{Answer, Request};

/// The distributor changes one parent at a time. A restore brings them all at once, and needs no pause.
const MOST_PARENTS: usize = 8;

pub async fn mutate(app: &App, request: &Request<'_>) -> Result<Answer, String> {
    let (old, Some(new)) = request.objects::<Binding>()? else { return Ok(Answer::default()) };
    let write = Write { old: old.as_ref(), new: &new };
    let (policy, parents, members) = gather(app, write).await.unwrap_or_else(|error| {
        // A pause can still be kept, and the controller makes up for the rest.
        tracing::warn!(binding = %new.meta.key, %error, "admitting with the cache alone");
        (
            cached(app, write),
            Vec::new(),
            new.clusters.iter().chain(old.iter().flat_map(|it| &it.clusters)).map(|it| it.name.clone()).collect(),
        )
    });
    let by_label = |policy: &Policy| !policy.live() && policy.selects(&new.workload, None) == Match::Maybe;
    let labels_decide = write.unclaims() && policy.as_ref().is_some_and(by_label);
    let template = if labels_decide { app.reader.template(&new.workload).await.ok().flatten() } else { None };
    let now = Timestamp::now();
    let edit = {
        let (world, controller_up) = (app.cache.world.read(), app.controller_is_up(now));
        let rules = &world.rules;
        bindings::mutate(
            write,
            &Context {
                rules,
                policy: policy.as_ref(),
                template: template.as_ref(),
                parents: &parents,
                members: &members,
                controller_up,
                now,
            },
        )
    };
    let (Some(object), false) = (request.object, edit.is_empty()) else { return Ok(Answer::default()) };
    let before: Value = serde_json::from_str(object.get()).map_err(|error| error.to_string())?;
    let mut after = before.clone();
    json_patch::merge(&mut after, &edit.0);
    let patch = json_patch::diff(&before, &after);
    Ok(Answer { patch: (!patch.is_empty()).then(|| patch.to_string().into()), ..Answer::default() })
}

fn cached(app: &App, write: Write) -> Option<Policy> {
    app.cache.world.read().rules.claimant(write.claim()?).cloned()
}

async fn gather(app: &App, write: Write<'_>) -> Result<(Option<Policy>, Vec<Binding>, BTreeSet<String>), Error> {
    let (client, mut policy) = (&app.reader.client, cached(app, write));
    // Karmada acts within milliseconds of an edit. A deleted policy can no longer change, so its cached copy will do.
    let may_be_behind = policy.as_ref().is_none_or(|it| it.live() && (write.unclaims() || write.empties()));
    if let Some(claim) = write.claim().filter(|_| may_be_behind) {
        policy = client
            .get::<Policy>(&act::path(&Target::Policy(claim.policy.clone())))
            .await?
            .filter(|it| it.id == claim.id);
    }
    let paths: Vec<String> =
        write.changed_parents().into_iter().take(MOST_PARENTS).map(|key| act::path(&Target::Binding(key))).collect();
    let parents =
        join_all(paths.iter().map(|path| client.get::<Binding>(path))).await.into_iter().filter_map(Result::transpose);
    let parents = parents.collect::<Result<_, _>>()?;
    let mut members = BTreeSet::new();
    if write.empties() {
        let clusters: Vec<MetaOnly> = Pages::new(client, Collection::clusters().metadata()).collect().await?;
        members.extend(
            clusters.into_iter().map(|it| it.metadata).filter(|it| it.deletion_timestamp.is_none()).map(|it| it.name),
        );
    }
    Ok((policy, parents, members))
}

/// Called only when the mutating hook has failed to put a pause back.
pub fn validate(request: &Request) -> Result<Answer, String> {
    let (old, new) = request.objects::<Binding>()?;
    let refusal = new.and_then(|new| bindings::refusal(Write { old: old.as_ref(), new: &new }));
    Ok(refusal.map(Answer::refusing).unwrap_or_default())
}
