//! Makes the one move that `moorline rebalance` has asked for, whatever the policy's settings.

use jiff::SignedDuration;

use crate::answer::Reason;
use crate::answer::{Decision, Edit, Report, State, Step};
use crate::moves::afresh;
use crate::moves::case::Case;
use crate::moves::start::Start;
use crate::moves::timing::timing;
use crate::objects::records::Mover;
use crate::settings::later;

/// How long a request outlasts something that stands in its way. The command marks one object after another, so a
/// Service may be asked before the workload that it follows.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);

/// `None` unless it was asked for.
pub fn decide(case: Case) -> Option<Decision> {
    let Case { binding, now, .. } = case;
    let asked = binding.notes().next.asked?;
    let done =
        || Step::on(binding, Edit::default().noting(binding, |it| (it.next.asked, it.next.wanted) = (None, None)));
    let Some(goal) = afresh::goal(case) else { return Some(done().into()) };
    let start = Start::of(case, &goal, asked, Mover::Setting);
    let is_left_out =
        matches!(start, Start::Follows(it) if it.notes().next.asked.is_none() && it.records.moving.is_none());
    let obstacle = start.obstacle().or(is_left_out.then(|| "the workloads of its policy stay".into()));
    let expiry = later(asked, case.settings.move_timeout().max(PATIENCE));
    // Nobody expects a move long after they asked, unless it has been waiting its turn.
    let is_late = now >= expiry && !matches!(start, Start::Full | Start::Open);
    let decision = match obstacle.or(is_late.then(|| "it could not start within move-timeout".into())) {
        Some(why) if now >= later(asked, PATIENCE) => done()
            .warning(Reason::NotMoved, format!("`moorline rebalance` asked for a move to {goal}, but {why}"))
            .into(),
        Some(why) => {
            Report::new(State::Waiting, format!("to move to {goal}, but {why}")).until(later(asked, PATIENCE)).into()
        }
        // This note has the rest of its application wake it.
        None if binding.notes().next.wanted.is_none() => {
            Step::noting(binding, |notes| notes.next.wanted = Some((goal, asked))).into()
        }
        None => {
            let timing = timing(case, &goal, asked, Mover::Setting);
            let is_waiting = timing.step.is_none() && now < expiry;
            timing.then(is_waiting.then(|| Decision::at(expiry)))
        }
    };
    Some(Decision::or_if_observing(decision, done()))
}
