//! A Work that is gone is not a copy that is gone: Karmada deletes only what its cache of the member shows, and does
//! not wait for finalizers. So after a withdrawal Moorline looks into each member.

use jiff::{SignedDuration, Timestamp};

use crate::answer::Reason;
use crate::answer::{Decision, Edit, Look, Question, Report, State, Step};
use crate::data;
use crate::deletion::removal;
use crate::holding::Wishes;
use crate::objects::records::{LastLook, Loss, PauseReason, Why};
use crate::objects::{Binding, Share};
use crate::overrides::pause;
use crate::settings::later;
use crate::text::list;
use crate::world::World;

/// The wait for the next look is as long as the withdrawal is old, within these bounds.
const BETWEEN_LOOKS: [SignedDuration; 2] = [SignedDuration::from_secs(2), SignedDuration::from_secs(30)];
/// How long a member that cannot be read is reported, and tried again.
const WHILE_UNREADABLE: SignedDuration = SignedDuration::from_hours(24);

pub fn decide(world: &World, binding: &Binding, loss: &Loss, now: Timestamp) -> Decision {
    let Some(removed) = loss.removed.filter(|_| !loss.unconfirmed.is_empty()) else { return Decision::default() };
    let (targets, retried, last_day) =
        (binding.targets(), binding.holds().iter().filter(|it| it.why.is_own()), later(removed, WHILE_UNREADABLE));
    let mut open = loss.clone();
    open.unconfirmed.retain(|name, last| {
        let may_yet_leave =
            retried.clone().any(|it| it.cluster == *name) || data::unchecked(binding).any(|it| it == name);
        let is_needed_there = targets.contains(name.as_str()) && !may_yet_leave;
        world.is_member(name) && !is_needed_there && !(last.failed && now >= last_day)
    });
    if open != *loss {
        return Step::on(binding, Edit::default().record(&open)).into();
    }
    let (unread, unseen): (Vec<_>, Vec<_>) = loss.unconfirmed.keys().partition(|name| loss.unconfirmed[*name].failed);
    let said = |state: State, names: Vec<&String>, what: &str| {
        (!names.is_empty()).then(|| Report::after(loss, state, what.replace("{}", &list(names))).since(removed))
    };
    let pending =
        said(State::Leaving, unseen, "its Work is gone, but its copy in {} is not seen to be; it may have a finalizer");
    if binding.is_placed() || !removal::remnants(world, binding).is_empty() {
        return Decision::default();
    } else if binding.holds().has(Why::Retry) {
        return pending.into();
    }
    let due = |last: &LastLook| {
        last.at.map_or(Timestamp::MIN, |at| later(at, between_looks(at.duration_since(removed), last.failed)))
    };
    let next = loss.unconfirmed.iter().min_by_key(|(_, last)| due(last)).map(|(cluster, last)| match due(last) {
        due if now < due => Decision::at(if last.failed { due.min(last_day) } else { due }),
        _ => Decision { look: Some(Box::new(look(binding, loss, cluster, now))), ..Decision::default() },
    });
    let unread = said(
        State::Unconfirmed,
        unread,
        "its Work is gone, but Moorline cannot read {}, so it is unconfirmed that the copy is",
    );
    Decision::from(next).then(pending).then(unread)
}

fn between_looks(age: SignedDuration, failed: bool) -> SignedDuration {
    if failed { age.max(BETWEEN_LOOKS[1]) } else { age.clamp(BETWEEN_LOOKS[0], BETWEEN_LOOKS[1]) }
}

fn look(binding: &Binding, loss: &Loss, cluster: &str, now: Timestamp) -> Look {
    let noting = |step: Step, last: Option<LastLook>| {
        let mut loss = loss.clone();
        loss.unconfirmed.remove(cluster);
        loss.unconfirmed.extend(last.map(|last| (cluster.into(), last)));
        step.editing(|edit| edit.record(&loss))
    };
    let plain = || Step::on(binding, Edit::default());
    let seen = Some(LastLook { at: Some(now), failed: false });
    let wait = if loss.unconfirmed[cluster].failed {
        noting(plain(), seen).into()
    } else {
        Decision::at(later(now, between_looks(now.duration_since(loss.removed.unwrap_or(now)), false)))
    };
    // Under a hold Karmada makes a Work again, which the pause keeps from the member. The hold then goes, and with it
    // the Work and the copy.
    let holds =
        binding.holds().clone().with_shares(Why::Retry, [Share { name: cluster.into(), replicas: binding.replicas }]);
    let pause = pause::extended(binding, PauseReason::NewWorkload, now, now);
    let retry = noting(Wishes { holds: &holds, pause: Some(&pause), ..Wishes::of(binding) }.write(), seen).warning(
        Reason::Retrying,
        format!("its Work is gone and {cluster} still has the copy, so Karmada is made to delete it again"),
    );
    Look {
        cluster: cluster.into(),
        workload: binding.workload.clone(),
        question: Question::Presence {
            if_gone: noting(plain(), None).into(),
            if_running: Decision::from(retry).or_if_observing(wait.clone()),
            if_terminating: wait,
        },
        if_unreadable: noting(plain(), Some(LastLook { at: Some(now), failed: true })).into(),
    }
}
