//! Admission of policies and overrides.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use moorline_karmada::discovery::Discovery;
use moorline_model::World;
use moorline_model::admission::policies as checks;
use moorline_model::admission::tally::{self, Tally};
use moorline_model::admission::verdict::Verdict;
use moorline_model::answer::Edit;
use moorline_model::deletion::claim;
use moorline_model::moves::admission::edits::Unguarded;
use moorline_model::names::REAPPLIED;
use moorline_model::objects::{Binding, Kind, Match, Meta, MetaOnly, Override, Policy, Selector};
use moorline_model::preview::{Preview, Proposal};
use moorline_model::settings::{Action, Ordering};

use crate::app::App;
use crate::gates;
use crate::history::{self, Edited};
use crate::review::{Answer, Operation, Request, Subject};
use crate::scan::Scan;

/// How long a look at the fleet may take: for a refusal, most of the hook's 10 seconds, and for a warning, no more than
/// a person would wait.
const FOR_A_GUARD: Duration = Duration::from_secs(7);
const FOR_A_WARNING: Duration = Duration::from_millis(1500);
const FOR_A_HINT: Duration = Duration::from_millis(500);
/// More unserved kinds than this in one object are not all named.
const MOST_KINDS: usize = 8;

pub fn mutate(app: &App, request: &Request) -> Result<Answer, String> {
    let (old, Some(MetaOnly { metadata })) = request.objects()? else { return Ok(Answer::default()) };
    let rules = &app.cache.world.read().rules;
    if request.subject() == Subject::Override
        && old.is_some_and(|old| checks::is_applied_again(rules, &old.metadata, &metadata))
    {
        return request.patched(&Edit::default().annotate(REAPPLIED, Some("true")));
    }
    let patch = checks::needs_finalizer(rules, &metadata).then(|| {
        if metadata.finalizers.is_empty() {
            r#"[{"op":"add","path":"/metadata/finalizers","value":["moorline.dev/hold"]}]"#.into()
        } else {
            r#"[{"op":"add","path":"/metadata/finalizers/-","value":"moorline.dev/hold"}]"#.into()
        }
    });
    Ok(Answer { patch, ..Answer::default() })
}

pub async fn validate(app: &App, request: &Request<'_>) -> Result<Answer, String> {
    let mut edited = None;
    let verdict = match while_terminating(app, request)? {
        Some(verdict) => verdict,
        None if request.subject() == Subject::Policy => {
            let (old, new) = request.objects()?;
            edited = Edited::of(request, old.as_ref(), new.as_ref());
            policy(app, (old, new)).await
        }
        None => overriding(app, request.objects()?, request.dry_run).await,
    };
    let Verdict { refusal, warnings } = verdict.under(&app.cache.world.read().rules.config);
    history::record(app, request, refusal.as_deref(), edited);
    Ok(Answer { refusal, warnings, patch: None })
}

fn while_terminating(app: &App, request: &Request) -> Result<Option<Verdict>, String> {
    if request.operation == Operation::Create {
        return Ok(None);
    }
    let (Some(MetaOnly { metadata: old }), new) = request.objects()? else { return Ok(None) };
    let (rules, new) = (&app.cache.world.read().rules, new.map(|new| new.metadata));
    Ok(match request.subject() {
        Subject::Override => checks::while_override_terminates(rules, &old, new.as_ref()),
        _ => checks::while_terminating(rules, &Meta::from(&old), new.is_some_and(|new| !checks::lets_go(&old, &new))),
    })
}

async fn policy(app: &App, objects: (Option<Policy>, Option<Policy>)) -> Verdict {
    match objects {
        (old, Some(new)) => {
            let problems = checks::policy_problems(old.as_ref(), &new);
            if !problems.is_empty() {
                return Verdict::refusing(problems.join("; "));
            }
            let kinds = unserved(app, old.as_ref().map_or(&[], |old| &old.selectors), &new.selectors).await;
            let (reselected, replaced) = (
                old.as_ref().filter(|old| old.selectors != new.selectors),
                old.as_ref().filter(|old| old.placement != new.placement),
            );
            let (verdict, moves) = futures::join!(
                OptionFuture::from(reselected.map(|old| Box::pin(losing(app, old, Some(&new))))),
                OptionFuture::from(replaced.map(|old| Box::pin(moving(app, old, &new)))),
            );
            let (mut verdict, cautions) =
                (verdict.unwrap_or_default(), checks::cautions(&app.cache.world.read().rules.config, &new));
            verdict.warnings.extend(
                OptionFuture::from(old.is_none().then(|| Box::pin(why_it_claims_nothing(app, &new)))).await.flatten(),
            );
            let turned_off =
                old.as_ref().map(|old| Box::pin(crate::staging::turned_off(app, old, &new, FOR_A_WARNING)));
            verdict.warnings.extend(OptionFuture::from(turned_off).await.flatten());
            verdict.warnings.extend(moves.into_iter().flatten().chain(kinds).chain(cautions));
            verdict
        }
        (Some(old), None) => Box::pin(losing(app, &old, None)).await,
        (None, None) => Verdict::default(),
    }
}

/// Says so if a new policy will claim nothing. That takes seeing all that it selects in one small batch.
async fn why_it_claims_nothing(app: &App, new: &Policy) -> Option<String> {
    let may_compete = |it: &Policy| {
        it.live() && it.selectors.iter().any(|theirs| new.selectors.iter().any(|ours| ours.kind == theirs.kind))
    };
    if !app.cache.world.read().rules.policies_reaching(&new.meta.key.namespace).any(may_compete) {
        return None;
    }
    let mut warning = None;
    let is_selected = |it: &Binding| new.selects(&it.workload, None) != Match::No;
    let is_whole = Scan::of_new_policy(app, new, FOR_A_HINT).run(false, is_selected, |world| {
        warning = claim::why_it_claims_nothing(world, new);
        Break(())
    });
    let is_whole = tokio::time::timeout(FOR_A_HINT, is_whole).await.unwrap_or(false);
    warning.filter(|_| is_whole).map(|why| format!("{new}: {why}"))
}

/// What an edit of the placement moves with nothing to hold it.
async fn moving(app: &App, old: &Policy, new: &Policy) -> Vec<String> {
    let mut unguarded = Unguarded::default();
    let is_running = |it: &Binding| !it.clusters.is_empty() && it.policies_named().any(|key| *key == old.meta.key);
    let whole = Scan::of_policy(app, old, FOR_A_WARNING).for_placement().run(false, is_running, |world| {
        unguarded.add(world, new);
        Continue(())
    });
    unguarded.partial = !whole.await;
    unguarded.warnings(new)
}

/// What deleting a policy, or editing its selectors, does to the workloads that it claims.
async fn losing(app: &App, old: &Policy, new: Option<&Policy>) -> Verdict {
    let (config, policy) = (app.cache.world.read().rules.config.clone(), new.unwrap_or(old));
    let settings = config.of(policy);
    let withdraws = if new.is_some() { settings.on_unmatch() } else { settings.on_delete() } == Action::Withdraw;
    let limit = settings.max_withdraw().filter(|_| withdraws);
    let mut scan = Scan::of_policy(app, old, if limit.is_some() { FOR_A_GUARD } else { FOR_A_WARNING });
    let guarded = match limit {
        Some(limit) if scan.has_at_most(limit).await => {
            scan = Scan::of_policy(app, old, FOR_A_WARNING);
            false
        }
        limit => limit.is_some(),
    };

    let proposals =
        [new.map_or_else(|| Proposal::DeletePolicy(old.meta.key.clone()), |new| Proposal::Policy(new.clone()))];
    let mut tally = Tally::default();
    // A workload that the new selectors take whatever its labels needs no closer look.
    let affected = |it: &Binding| {
        it.policies_named().any(|key| *key == old.meta.key)
            && new.is_none_or(|new| new.selects(&it.workload, None) != Match::Yes)
    };
    let whole = scan.run(guarded, affected, |world| {
        tally.add(Preview::new(world, &proposals).outcomes().iter().filter(|outcome| outcome.policy.is_some()));
        if guarded && tally.over_limit(&config, policy).is_some() { Break(()) } else { Continue(()) }
    });
    tally.partial = !whole.await;
    match tally.over_limit(&config, policy) {
        Some(why) => Verdict::refusing(why),
        None if guarded && tally.partial => Verdict::refusing(format!(
            "{policy} claims more workloads than moorline.dev/max-withdraw allows to be withdrawn, and they could not \
             all be checked in time; check with `moorline plan`, and raise the limit"
        )),
        None if new.is_some() => Verdict::warning(tally.policy_edited(policy).into_iter().chain(tally.cautions())),
        None => Verdict::warning([tally.policy_deleted(&config, policy)].into_iter().chain(tally.cautions())),
    }
}

async fn overriding(app: &App, objects: (Option<Override>, Option<Override>), dry_run: bool) -> Verdict {
    match objects {
        (old, Some(new)) => {
            let problems = checks::new_problems(old.as_ref().map(|old| &old.settings), &new.settings);
            if !problems.is_empty() {
                return Verdict::refusing(problems.join("; "));
            }
            let mut warnings = unserved(app, old.as_ref().map_or(&[], |old| &old.selectors), &new.selectors).await;
            warnings.extend(match &old {
                None => Box::pin(too_late(app, &new)).await,
                Some(_) if dry_run => None,
                Some(old) => Box::pin(gates::ahead_of_override(app, old, &new)).await,
            });
            Verdict::warning(warnings)
        }
        (Some(old), None) => Box::pin(override_deleted(app, &old)).await,
        (None, None) => Verdict::default(),
    }
}

async fn too_late(app: &App, it: &Override) -> Option<String> {
    let (now, mut warning) = (Timestamp::now(), None);
    let recent = |binding: &Binding| tally::is_recent(binding.meta.created, now);
    let found = Scan::of_override(app, it, FOR_A_HINT).await.run(false, recent, |world| {
        warning = tally::just_shipped(world, it, now);
        if warning.is_some() { Break(()) } else { Continue(()) }
    });
    found.await;
    warning
}

/// A `Deny` that cannot be checked in time lets the delete through: the controller then holds it, as for `Hold`.
async fn override_deleted(app: &App, it: &Override) -> Verdict {
    let config = app.cache.world.read().rules.config.clone();
    let guarded = config.of(it).ordering() == Ordering::Deny;
    let proposals = [Proposal::DeleteOverride(it.meta.key.clone())];
    let (mut tally, mut users, mut batches) = (Tally::default(), BTreeSet::new(), 0);
    let scan = Scan::of_override(app, it, if guarded { FOR_A_GUARD } else { FOR_A_WARNING }).await;
    let mut visit = |world: &World| {
        users.extend(tally::user_names(world, it));
        tally.add(&Preview::new(world, &proposals).outcomes());
        // One user settles the matter. A few more batches name the others, so that one attempt is enough.
        batches += usize::from(guarded && !users.is_empty());
        if batches > 4 { Break(()) } else { Continue(()) }
    };
    let namespaces = scan.namespaces(it).await.map(|world| world.iter().for_each(|world| _ = visit(world)));
    tally.partial = !scan.run(guarded, |_| true, visit).await || namespaces.is_err();
    match tally::in_use(&config, it, &users) {
        Some(why) => Verdict::refusing(why),
        None => Verdict::warning([tally.override_deleted(&config, it, &users)].into_iter().chain(tally.cautions())),
    }
}

/// Warnings for selectors whose kind is not served. A kind that has been seen before costs no request.
async fn unserved(app: &App, old: &[Selector], new: &[Selector]) -> Vec<String> {
    let discovery = &app.reader.discovery;
    let may_be_wrong = |kind: &Kind| !discovery.knows(kind) || !matches!(kind.group(), "" | "apps");
    let unknown: Vec<Kind> = checks::new_kinds(old, new).into_iter().filter(may_be_wrong).take(MOST_KINDS).collect();
    if unknown.is_empty() {
        return Vec::new();
    }
    let look = async {
        // A CRD's versions change, so what was read for an earlier review does not count.
        let (afresh, mut missing, mut warnings) = (Discovery::new(&app.reader.client), Vec::new(), Vec::new());
        for kind in &unknown {
            let better = afresh.better_than(kind).await.ok().flatten();
            warnings.extend(better.map(|better| checks::superseded(kind, &better)));
            match discovery.resource(kind).await {
                Ok(found) => missing.extend(found.is_none().then_some(kind)),
                // A group that does not answer proves nothing.
                Err(_) => warnings.extend(checks::unconfirmed([kind].into_iter())),
            }
        }
        let served = if missing.is_empty() { Default::default() } else { discovery.all().await.ok()? };
        Some(missing.into_iter().map(|kind| checks::unserved(kind, served.keys())).chain(warnings).collect())
    };
    let found = tokio::time::timeout(FOR_A_WARNING, Box::pin(look)).await.ok().flatten();
    found.unwrap_or_else(|| checks::unconfirmed(unknown.iter().filter(|it| !discovery.knows(it))).into_iter().collect())
}
