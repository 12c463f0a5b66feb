//! Writes into the history who deleted or edited a rule, and whom Moorline refused.
//!
//! An allowed write may still fail, in another webhook or on a conflict. So it is recorded only once the watch shows it.

use std::time::Duration;

use jiff::Timestamp;
use moorline_karmada::lease::Lease;
use moorline_model::World;
use moorline_model::history::{self, Entry};
use moorline_model::objects::{Meta, MetaOnly, Policy, Target};

use crate::app::App;
use crate::review::{Operation, Request, Subject};

const LOOK_EVERY: Duration = Duration::from_millis(50);
const LOOKS: usize = 200;

/// An edit that may be worth an entry, with the policy that it makes.
pub struct Edited(Entry, Policy);

impl Edited {
    pub fn of(request: &Request, old: Option<&Policy>, new: Option<&Policy>) -> Option<Self> {
        let (old, new) = old.zip(new).filter(|(old, new)| !request.dry_run && old.generation != new.generation)?;
        Some(Self(history::edited(old, new, Timestamp::now())?, new.clone()))
    }
}

pub fn record(app: &App, request: &Request, refusal: Option<&str>, edited: Option<Edited>) {
    if request.dry_run || (refusal.is_none() && edited.is_none() && request.operation != Operation::Delete) {
        return;
    }
    let Some(MetaOnly { metadata }) = request.objects().ok().and_then(|(old, new)| old.or(new)) else { return };
    let (meta, user, now) = (Meta::from(&metadata), request.user(), Timestamp::now());
    let target = if request.subject() == Subject::Policy {
        Target::Policy(metadata.key())
    } else {
        Target::Override(metadata.key())
    };
    // The port takes any caller's word, so only a write that the watch has yet to show can be the one under review.
    let (is_known, generation) = {
        let world = app.cache.world.read();
        let is_known = world.meta(&target).is_some_and(|it| it.uid == meta.uid && it.deleted.is_none());
        (is_known, world.rules.recorded(&meta.key, &meta.uid).map(|it| it.generation))
    };
    match (refusal, edited) {
        (Some(why), _) => {
            let verb = format!("{:?}", request.operation).to_lowercase();
            app.journal.record([history::refused(&target, &verb, why, user, now)]);
        }
        (None, Some(Edited(_, new))) if generation >= Some(new.generation) => {}
        (None, Some(Edited(entry, new))) => once_seen(app, entry.by(Some(user)), move |world| {
            world.rules.recorded(&meta.key, &meta.uid).is_some_and(|it| {
                it.generation > new.generation
                    || (it.generation == new.generation
                        && it.selectors == new.selectors
                        && it.placement == new.placement)
            })
        }),
        (None, None) if meta.deleted.is_some() || !is_known => {}
        (None, None) => once_seen(app, history::deleted(&target, &meta, now).by(Some(user)), move |world| {
            world.meta(&target).is_none_or(|it| it.uid != meta.uid || it.deleted.is_some())
        }),
    }
}

fn once_seen(app: &App, entry: Entry, has_happened: impl Fn(&World) -> bool + Send + 'static) {
    let (cache, journal, lease) = (app.cache.clone(), app.journal.clone(), app.lease.clone());
    tokio::spawn(async move {
        for _ in 0..LOOKS {
            tokio::time::sleep(LOOK_EVERY).await;
            if lease.borrow().as_ref().is_some_and(Lease::is_uninstalled) {
                return;
            } else if has_happened(&cache.world.read()) {
                return journal.record([entry]);
            }
        }
    });
}
