//! Admission of bindings: gathers what the model needs for one write, and turns its edit into a JSON patch.

use std::collections::BTreeSet;

use futures::future::{OptionFuture, join_all};
use jiff::Timestamp;
use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, Error, act};
use moorline_model::admission::bindings::{self, Mutation};
use moorline_model::admission::review::{Context, Write};
use moorline_model::deletion;
use moorline_model::deletion::removal::awaits_detach;
use moorline_model::objects::{Binding, Key, MetaOnly, Policy, Target};
use moorline_model::prune;
use moorline_model::settings::Action;

use crate::app::App;
use crate::gates;
use crate::review::{Answer, Request};

pub async fn mutate(app: &App, request: &Request<'_>) -> Result<Answer, String> {
    let (old, Some(new)) = request.objects::<Binding>()? else { return Ok(Answer::default()) };
    let write = Write { old: old.as_ref(), new: &new };
    // Reads that hang would take longer together than the API server waits.
    let gathered = if app.is_cut_off().await { Err(Error::Stale) } else { gather(app, write).await };
    let can_read = !matches!(gathered, Err(Error::Stale | Error::Unreachable { .. }));
    let (policy, parents, members) = gathered.unwrap_or_else(|error| {
        // A pause can still be kept, and the controller makes up for the rest.
        tracing::warn!(binding = %new.meta.key, %error, "admitting with the cache alone");
        (
            cached(app, write),
            Vec::new(),
            new.clusters.iter().chain(old.iter().flat_map(|it| &it.clusters)).map(|it| it.name.clone()).collect(),
        )
    });
    let labels_decide = can_read && write.reads_template(policy.as_ref());
    let template = if labels_decide { app.reader.template(&new.workload).await.ok().flatten() } else { None };
    let now = Timestamp::now();
    let Mutation { edit, gates, after } = {
        let (controller_up, world) = (app.controller_is_up(now), app.cache.world.read());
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
    if let Some(after) = after.filter(|_| can_read && !request.dry_run)
        && let Err(error) = Box::pin(crate::staging::prepare(app, &after, &write.staged_arrivals())).await
    {
        // A failover must not wait for this. The cluster then gets the newest revision, which the controller reports.
        tracing::warn!(binding = %new.meta.key, %error, "cannot prepare a new cluster for the proven revision");
    }
    let gated = old.as_ref().filter(|_| can_read && !request.dry_run).map(|old| gates::ahead_of(app, old, &gates));
    match OptionFuture::from(gated).await {
        Some(Err(error)) if !error.is_denial() => {
            Ok(Answer::refusing(format!("its Works cannot be made ready for this change; try again: {error}")))
        }
        Some(_) | None => request.patched(&edit),
    }
}

fn cached(app: &App, write: Write) -> Option<Policy> {
    app.cache.world.read().rules.claimant(write.claim()?).cloned()
}

async fn gather(app: &App, write: Write<'_>) -> Result<(Option<Policy>, Vec<Binding>, BTreeSet<String>), Error> {
    let (client, mut policy) = (&app.reader.client, cached(app, write));
    if let Some(claim) = write.policy_to_read(policy.as_ref()) {
        policy = client
            .get::<Policy>(&act::path(&Target::Policy(claim.policy.clone())))
            .await?
            .filter(|it| it.id == claim.id);
    }
    let parents = read_bindings(app, write.parents_to_read()).await?;
    let mut members = BTreeSet::new();
    if write.empties() {
        let clusters: Vec<MetaOnly> = Pages::new(client, Collection::clusters().metadata()).collect().await?;
        members.extend(
            clusters.into_iter().map(|it| it.metadata).filter(|it| it.deletion_timestamp.is_none()).map(|it| it.name),
        );
    }
    Ok((policy, parents, members))
}

/// An update comes here only when the mutating hook has failed to put a pause back.
pub fn unpaused(request: &Request) -> Result<Answer, String> {
    let (old, new) = request.objects::<Binding>()?;
    let refusal = new.and_then(|new| bindings::refusal(Write { old: old.as_ref(), new: &new }));
    Ok(refusal.map(Answer::refusing).unwrap_or_default())
}

pub async fn deleted(app: &App, request: &Request<'_>) -> Result<Answer, String> {
    let (Some(old), _) = request.objects::<Binding>()? else { return Ok(Answer::default()) };
    if prune::admission::may_refuse(&app.cache.world.read().rules, &old) && !is_detached(app, &old) {
        // A CRD takes its templates along, and their copies too. Any other error proves nothing.
        let is_free = match app.reader.template(&old.workload).await {
            Ok(template) => prune::admission::is_by_hand(&old, template.as_ref()),
            Err(error) => {
                old.records.prune.is_none() && (matches!(error, Error::NotServed(_)) || error.code() == Some(404))
            }
        };
        if !is_free {
            return Ok(Answer::refusing(prune::admission::HELD));
        }
    }
    let is_early = is_deleted_early(app, &old).await.map_err(|error| error.to_string())?;
    Ok(if is_early { Answer::refusing(deletion::admission::DEFERRED) } else { Answer::default() })
}

fn is_detached(app: &App, binding: &Binding) -> bool {
    let world = app.cache.world.read();
    let policy = binding.records.stamp.as_ref().and_then(|stamp| world.rules.policy(&stamp.policy));
    binding.records.prune.is_none() && awaits_detach(binding, policy)
}

/// The policies are read anew, since the same command may have deleted one a moment ago.
async fn is_deleted_early(app: &App, binding: &Binding) -> Result<bool, Error> {
    let (client, now, mut sources) = (&app.reader.client, Timestamp::now(), Vec::new());
    let parents = read_bindings(app, Write { old: None, new: binding }.parents_to_read()).await?;
    for source in parents.into_iter().chain([binding.clone()]) {
        let policy = match source.records.stamp.as_ref().filter(|stamp| stamp.on_delete == Action::Detach) {
            Some(stamp) => client.get(&act::path(&Target::Policy(stamp.policy.clone()))).await?,
            None => None,
        };
        sources.push((source, policy));
    }
    if !app.controller_is_up(now)
        || !deletion::admission::is_early(&app.cache.world.read().rules, binding, &sources, now)
    {
        return Ok(false);
    }
    Ok(app.reader.template(&binding.workload).await?.is_none_or(|template| template.meta.deleted.is_some()))
}

async fn read_bindings(app: &App, keys: impl Iterator<Item = Key>) -> Result<Vec<Binding>, Error> {
    let paths: Vec<String> = keys.map(|key| act::path(&Target::Binding(key))).collect();
    join_all(paths.iter().map(|path| app.reader.client.get(path)))
        .await
        .into_iter()
        .filter_map(Result::transpose)
        .collect()
}
