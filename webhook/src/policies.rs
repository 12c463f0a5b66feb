//! Admission of policies and overrides.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use jiff::Timestamp;
use moorline_model::admission::policies as checks;
use moorline_model::admission::tally::{self, Tally};
use moorline_model::objects::{Binding, Kind, Match, MetaOnly, Override, Policy, Selector};
use moorline_model::preview::{Preview, Proposal};
use moorline_model::settings::catalog::{MAX_WITHDRAW, ON_DELETE, ON_UNMATCH};
use moorline_model::settings::{Action, Ordering};

use crate::app::App;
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
    let (_, Some(MetaOnly { metadata })) = request.objects()? else { return Ok(Answer::default()) };
    let patch = checks::needs_finalizer(&app.cache.world.read().rules, &metadata).then(|| {
        if metadata.finalizers.is_empty() {
            r#"[{"op":"add","path":"/metadata/finalizers","value":["moorline.dev/hold"]}]"#.into()
        } else {
            r#"[{"op":"add","path":"/metadata/finalizers/-","value":"moorline.dev/hold"}]"#.into()
        }
    });
    Ok(Answer { patch, ..Answer::default() })
}

pub async fn validate(app: &App, request: &Request<'_>) -> Result<Answer, String> {
    if let Some(answer) = while_terminating(app, request)? {
        return Ok(softened(app, answer));
    }
    let answer = match request.subject() {
        Subject::Policy => policy(app, request.objects()?).await,
        _ => overriding(app, request.objects()?).await,
    };
    Ok(softened(app, answer))
}

/// In `Observe` mode a refusal is only announced.
fn softened(app: &App, mut answer: Answer) -> Answer {
    if app.cache.world.read().rules.config.observing() && (answer.refusal.is_some() || !answer.warnings.is_empty()) {
        answer.warnings.extend(answer.refusal.take().map(|why| format!("this would be refused: {why}")));
        answer.warnings.push("mode is Observe, so Moorline does none of this".into());
    }
    answer
}

/// The answer for an object, or a namespace, that is on its way out.
fn while_terminating(app: &App, request: &Request) -> Result<Option<Answer>, String> {
    if request.operation == Operation::Create {
        return Ok(None);
    }
    let (Some(MetaOnly { metadata: old }), new) = request.objects()? else { return Ok(None) };
    let closing = app.cache.world.read().rules.is_closing(&old.namespace);
    Ok(match new.map(|new| checks::lets_go(&old, &new.metadata)) {
        _ if closing => Some(Answer::default()),
        _ if old.deletion_timestamp.is_none() => None,
        Some(false) => Some(Answer::refusing(checks::TERMINATING)),
        Some(true) | None => Some(Answer::default()),
    })
}

async fn policy(app: &App, objects: (Option<Policy>, Option<Policy>)) -> Answer {
    match objects {
        (old, Some(new)) => {
            let problems = checks::policy_problems(old.as_ref(), &new);
            if !problems.is_empty() {
                return Answer::refusing(problems.join("; "));
            }
            let kinds = unserved(app, old.as_ref().map_or(&[], |old| &old.selectors), &new.selectors).await;
            let mut answer = match old.filter(|old| old.selectors != new.selectors) {
                Some(old) => Box::pin(losing(app, &old, Some(&new))).await,
                None => Answer::default(),
            };
            answer.warnings.extend(kinds);
            answer
        }
        (Some(old), None) => Box::pin(losing(app, &old, None)).await,
        (None, None) => Answer::default(),
    }
}

/// What deleting a policy, or editing its selectors, does to the workloads that it claims.
async fn losing(app: &App, old: &Policy, new: Option<&Policy>) -> Answer {
    let (config, policy) = (app.cache.world.read().rules.config.clone(), new.unwrap_or(old));
    let settings = config.with(&policy.settings);
    let withdraws = settings.action(if new.is_some() { &ON_UNMATCH } else { &ON_DELETE }) == Action::Withdraw;
    let limit = settings.limit(&MAX_WITHDRAW).filter(|_| withdraws);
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
        Some(why) => Answer::refusing(why),
        None if guarded && tally.partial => Answer::refusing(format!(
            "{policy} claims more workloads than moorline.dev/max-withdraw allows to be withdrawn, and they could not \
             all be checked in time; check with `moorline plan`, and raise the limit"
        )),
        None if new.is_some() => Answer::warning(tally.policy_edited(policy)),
        None => Answer::warning([tally.policy_deleted(&config, policy)]),
    }
}

async fn overriding(app: &App, objects: (Option<Override>, Option<Override>)) -> Answer {
    match objects {
        (old, Some(new)) => {
            let problems = checks::new_problems(old.as_ref().map(|old| &old.settings), &new.settings);
            if !problems.is_empty() {
                return Answer::refusing(problems.join("; "));
            }
            let mut warnings = unserved(app, old.as_ref().map_or(&[], |old| &old.selectors), &new.selectors).await;
            if old.is_none() {
                warnings.extend(Box::pin(too_late(app, &new)).await);
            }
            Answer::warning(warnings)
        }
        (Some(old), None) => Box::pin(override_deleted(app, &old)).await,
        (None, None) => Answer::default(),
    }
}

async fn too_late(app: &App, it: &Override) -> Option<String> {
    let (now, mut warning) = (Timestamp::now(), None);
    let recent = |binding: &Binding| {
        tally::is_recent(binding.meta.created, now) && it.selects(&binding.workload, None) != Match::No
    };
    let found = Scan::of_override(app, it, FOR_A_HINT).run(false, recent, |world| {
        warning = tally::just_shipped(world, it, now);
        if warning.is_some() { Break(()) } else { Continue(()) }
    });
    found.await;
    warning
}

/// A `Deny` that cannot be checked in time lets the delete through: the controller then holds it, as for `Hold`.
async fn override_deleted(app: &App, it: &Override) -> Answer {
    let config = app.cache.world.read().rules.config.clone();
    let guarded = config.with(&it.settings).ordering() == Ordering::Deny;
    let proposals = [Proposal::DeleteOverride(it.meta.key.clone())];
    let (mut tally, mut users, mut batches) = (Tally::default(), BTreeSet::new(), 0);
    let reached = |binding: &Binding| it.selects(&binding.workload, None) != Match::No;
    let whole =
        Scan::of_override(app, it, if guarded { FOR_A_GUARD } else { FOR_A_WARNING }).run(guarded, reached, |world| {
            users.extend(tally::users(world, it).map(Policy::to_string));
            tally.add(&Preview::new(world, &proposals).outcomes());
            // One policy settles the matter. A few more batches name the others, so that one attempt is enough.
            batches += usize::from(guarded && !users.is_empty());
            if batches > 4 { Break(()) } else { Continue(()) }
        });
    tally.partial = !whole.await;
    match tally::in_use(&config, it, &users) {
        Some(why) => Answer::refusing(why),
        None => Answer::warning([tally.override_deleted(&config, it, &users)]),
    }
}

/// Warnings for selectors whose kind is not served. A kind that has been seen before costs no request.
async fn unserved(app: &App, old: &[Selector], new: &[Selector]) -> Vec<String> {
    let discovery = &app.reader.discovery;
    let unknown: Vec<Kind> =
        checks::new_kinds(old, new).into_iter().filter(|kind| !discovery.knows(kind)).take(MOST_KINDS).collect();
    if unknown.is_empty() {
        return Vec::new();
    }
    let look = async {
        let mut missing = Vec::new();
        for kind in &unknown {
            // A group that does not answer proves nothing.
            missing.extend(matches!(discovery.resource(kind).await, Ok(None)).then_some(kind));
        }
        let served = if missing.is_empty() { Default::default() } else { discovery.all().await.ok()? };
        Some(missing.into_iter().map(|kind| checks::unserved(kind, served.keys())).collect())
    };
    tokio::time::timeout(FOR_A_WARNING, Box::pin(look)).await.ok().flatten().unwrap_or_default()
}
