//! Records why a workload lost its policy, and keeps that record up to date.

use jiff::Timestamp;

use crate::answer::Reason;
use crate::answer::{Confirm, Decision, Edit, Report, State, Step};
use crate::deletion::loss::KnownLoss;
use crate::deletion::standing::Lost;
use crate::deletion::{claim, removal};
use crate::holding::Wishes;
use crate::objects::Binding;
use crate::objects::records::{Loss, PauseReason, Stamp};
use crate::overrides::{exposure, pause};
use crate::settings::Action;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, lost: &Lost, now: Timestamp) -> Decision {
    let (Lost { template, policy, successor, loss, .. }, mut edit) = (lost, Edit::default());
    let stamp = match &lost.known {
        KnownLoss::Derived(_, stamp) => stamp,
        KnownLoss::Recorded(before) if *before != loss => {
            if before.preserving && !loss.preserving {
                edit = edit.preserve(false);
            }
            return Step::on(binding, edit.record(loss)).into();
        }
        KnownLoss::Recorded(_) | KnownLoss::Unknown => return Decision::default(),
    };
    // Karmada leaves a relabelled template alone, but any of the writes to come would have it rendered again.
    if !loss.observed && !binding.is_paused() && exposure::is_relabelled_away(world, binding) {
        let pause = pause::extended(binding, PauseReason::UnmatchedOverride, now, now);
        edit = Wishes { pause: Some(&pause), ..Wishes::of(binding) }.edit();
    }
    let follows = successor.map_or_else(|| removal::consequence(world, binding, loss), |it| format!("{it} selects it"));
    let mut step =
        Step::on(binding, edit.record(loss)).saying(Reason::PolicyLost, format!("{}; {follows}", loss.origin()));
    if policy.is_none() && !stamp.sealed {
        // Only the cache says that the policy has gone, and it may just not have seen it yet.
        step = step.confirming(claim::evidence(world, binding, template));
    } else if loss.action != Action::Keep {
        step = step.confirming([Confirm::template(&binding.workload, template)]);
    }
    step.while_unchanged(policy.filter(|policy| policy.live())).into()
}

/// Without the template nothing can be decided. The stamp is brought up to date, since the policy is about to go.
pub(crate) fn template_unread(binding: &Binding, stamp: Option<&Stamp>) -> Decision {
    let report = Report::new(State::NoPolicy, "it has lost its policy, and stays because its template cannot be read");
    let stamp = stamp.filter(|stamp| binding.records.stamp.as_deref() != Some(stamp) || binding.records.loss.is_some());
    Decision::from(stamp.map(|stamp| Step::on(binding, Edit::default().record(stamp).forget::<Loss>()))).then(report)
}

/// What a policy wanted must not come true later, should the other controller let go.
pub(crate) fn foreign(binding: &Binding) -> Decision {
    let has_records = binding.records.stamp.is_some() || binding.records.loss.is_some();
    has_records.then(|| Step::on(binding, Edit::default().forget::<Stamp>().forget::<Loss>())).into()
}

pub(crate) fn unexplained(world: &World, binding: &Binding) -> Decision {
    if binding.clusters.is_empty() {
        return Decision::default();
    } else if let Some(policy) = claim::successor(world, binding) {
        return Report::new(State::Waiting, format!("{policy} selects it and has yet to claim it")).into();
    }
    let reason = match binding.records.stamp {
        Some(_) => "its template was restored or claimed since, so its old policy's settings no longer apply",
        None => "it lost its policy before Moorline had saved that policy's settings",
    };
    Report::new(State::NoPolicy, format!("{reason}; `moorline cleanup` can withdraw or detach it")).into()
}
