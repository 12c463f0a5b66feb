//! Marks the Works of a staged binding, and has each admit, keep or give back the revision that its roll-out calls for.

use jiff::{SignedDuration, Timestamp};

use crate::answer::{Change, Decision, Edit, Report, State, Step, writes};
use crate::objects::staging::{End, Mark, Run, Staged, UNDO_TRIAL};
use crate::objects::{Binding, Key, Target, Work};
use crate::settings::later;
use crate::staging::facts::{self, describe, marked};
use crate::text::list;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding) -> Decision {
    let works = world.works(&binding.meta.key);
    if facts::policy(world, binding).is_none() {
        let lets_go = facts::is_turned_off(world, binding) || works.is_empty();
        let unmarked = marked(world, binding)
            .next()
            .map(|(work, mark)| opening(binding, work, mark.offered.is_some(), writes::unmark(Edit::default())));
        let forgotten =
            || binding.records.staged.as_ref().map(|_| Step::on(binding, Edit::default().forget::<Staged>()));
        return unmarked.or_else(forgotten).filter(|_| lets_go).into();
    } else if binding.records.staged.is_none() {
        return Step::on(binding, Edit::default().record(&Staged::default())).into();
    }
    // A first deployment is not staged, since nothing serves yet.
    let has_shipped = works.iter().any(|it| it.applied || it.marked.is_some());
    let step = works.iter().filter(|it| has_shipped && !it.terminating()).find_map(|work| {
        let Some(has) = work.mark() else {
            let late = binding.run().is_some_and(|it| it.due().next().is_some());
            return Some(Step::on_work(work, Edit::default().record(&Mark { late, ..Mark::default() })));
        };
        let mark = Some(facts::wanted(binding, work, has)).filter(|it| it != has)?;
        let edit = Edit::default().record(&mark);
        let edit = if mark.trial.is_none() { edit.annotate(UNDO_TRIAL, None) } else { edit };
        Some(opening(binding, work, mark.admits.is_some(), edit))
    });
    Decision {
        step,
        reports: binding.run().map(|run| reports(world, binding, run)).unwrap_or_default(),
        ..Decision::default()
    }
}

/// Nothing judges the copies of a deleted template, so an edit that is on trial there is taken back.
pub(crate) fn without_template(world: &World, binding: &Binding) -> Option<Step> {
    let is_proven = binding.run().is_some_and(|it| it.progress.end == Some(End::Done));
    let (work, has) = marked(world, binding).find(|(_, it)| it.trial.is_some() && !it.irreversible && !is_proven)?;
    Some(Step::on_work(work, Edit::default().record(&Mark { restores: true, admits: None, ..has.clone() })))
}

/// Deletes the empty Work that was made for a write of a binding which then failed. It may have a Secret's old values.
pub(crate) fn unused(world: &World, key: &Key, now: Timestamp) -> Option<Decision> {
    /// Karmada fills it within moments of a write that succeeds, unless its controller manager is down.
    const PATIENCE: SignedDuration = SignedDuration::from_mins(1);
    let work = world.works(key).first().filter(|it| it.key == *key && !it.terminating())?;
    let is_awaited = |it: &Key| world.binding(it).is_some_and(|it| it.is_rendered_for(work.cluster()));
    let due = later(work.mark()?.made?, PATIENCE);
    Some(if now < due || world.bindings_with_work(&work.key).any(is_awaited) {
        Decision::at(due.max(later(now, PATIENCE)))
    } else {
        Step::new(Target::Work(work.key.clone()), &work.version, Change::Delete).into()
    })
}

/// Karmada renders again only when the binding changes, so that is noted before a Work is opened to a revision.
fn opening(binding: &Binding, work: &Work, opens: bool, edit: Edit) -> Step {
    Step::noting(binding, |notes| notes.needs_render |= opens).unwrap_or_else(|| Step::on_work(work, edit))
}

fn reports(world: &World, binding: &Binding, run: &Run) -> Vec<Report> {
    let clusters = |test: fn(&Mark) -> bool| {
        Some(marked(world, binding).filter(|(_, it)| test(it)).map(|(work, _)| work.cluster()).collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
    };
    let (progress, go_on) = (&run.progress, "edit it again, or `moorline rollout retry`");
    let (state, reason) = match (&progress.end, &progress.blocked, &progress.trial) {
        (Some(End::RolledBack(why)), ..) => (State::RolledBack, format!("its edit is undone, since {why}; {go_on}")),
        (Some(End::Halted(why)), ..) => {
            (State::Failed, format!("its roll-out has halted, since {why}; {go_on} or `abort`"))
        }
        (Some(End::Done), ..) => (State::Waiting, "its edit is going to every cluster".into()),
        (None, Some(blocked), _) => (State::Waiting, format!("its edit is staged, and {}", describe(blocked))),
        (None, None, Some(trial)) => {
            (State::Waiting, format!("its edit is staged, and on trial in {}", list(&trial.clusters)))
        }
        (None, None, None) => (State::Waiting, "its edit is staged, and waits for what changes with it".into()),
    };
    let doubts = [
        clusters(|it| it.late).map(|all| {
            format!(
                "{} was scheduled when the proven revision could not be given to it, and has some or all of the newest",
                list(all)
            )
        }),
        clusters(|it| it.irreversible)
            .map(|all| format!("its edit cannot be undone in {}, since what it replaced is over 100 KiB", list(all))),
    ];
    let doubts = doubts.into_iter().flatten().map(|it| Report::new(State::Unconfirmed, it));
    [Report::new(state, reason)].into_iter().chain(doubts).collect()
}
