//! How far the objects that changed together have come, as of now.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::facts::stages;
use super::trial::{JudgedCopy, judged_copies};
use crate::objects::Binding;
use crate::objects::rollout::Rollout;
use crate::objects::staging::{Blocked, End, Progress, Trial};
use crate::settings::catalog::WINDOW;
use crate::settings::{OnFailure, Settings, later};
use crate::text::list;
use crate::world::World;

/// For so long after a stage is first ready, a status that is not exact may turn out to have been about the last revision.
const FOR_A_STATUS: SignedDuration = SignedDuration::from_secs(5);
/// No event tells that a Deployment is past its progress deadline, or that a workload of another policy has changed.
const BETWEEN_LOOKS: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct Batch<'a> {
    pub world: &'a World,
    pub settings: Settings<'a>,
    pub members: Vec<&'a Binding>,
    pub now: Timestamp,
}

pub(super) struct Next<'a> {
    pub progress: Progress,
    pub wake: Option<Timestamp>,
    /// Copies that are not ready, and whose members may know that they never will be.
    pub suspects: Vec<JudgedCopy<'a>>,
}

fn until<'a>(progress: Progress, wake: Option<Timestamp>) -> Next<'a> {
    Next { progress, wake, suspects: Vec::new() }
}

fn blocked<'a>(progress: Progress, why: String, wake: Option<Timestamp>) -> Next<'a> {
    until(Progress { blocked: Some(Blocked::Other(why)), ..progress }, wake)
}

impl<'a> Batch<'a> {
    pub(crate) fn advance(&self, before: &Progress) -> Next<'a> {
        if before.end.is_some() {
            return until(before.clone(), None);
        }
        let due: BTreeSet<&String> = self.members.iter().filter_map(|it| it.run()).flat_map(|it| it.due()).collect();
        let mut progress = Progress { blocked: None, ..before.clone() };
        let gathered = later(progress.edited, self.settings.settle());
        if !due.is_empty() && self.now < gathered {
            return until(progress, Some(gathered));
        }
        if let Some(mut trial) = progress.trial.take() {
            // Otherwise the edit would follow the workload from one cluster to the next.
            let mut evictions = self.members.iter().flat_map(|it| &it.evictions).filter(|it| !it.is_for_taint());
            if let Some(task) = evictions.find(|it| trial.clusters.contains(&it.from_cluster)) {
                let why = format!("Karmada found it unhealthy in {}, and moved it away", task.from_cluster);
                return until(self.failed(Progress { trial: Some(trial), ..progress }, why), None);
            }
            trial.clusters.retain(|name| due.contains(name));
            if !trial.clusters.is_empty() {
                let next = self.judge(progress, trial);
                if next.progress.trial.is_some() {
                    return next;
                }
                progress = next.progress;
            }
        }
        progress.stages = match stages(self.world, self.settings, due) {
            Ok(stages) => stages,
            Err(why) => return blocked(progress, why, None),
        };
        match progress.stages.iter().map(|it| it - &progress.passed).find(|it| !it.is_empty()) {
            Some(clusters) => self.begin(progress, clusters),
            None => until(Progress { end: Some(End::Done), ..progress }, None),
        }
    }

    pub(crate) fn failed(&self, progress: Progress, why: String) -> Progress {
        let end =
            if self.settings.on_failure() == OnFailure::RollBack { End::RolledBack(why) } else { End::Halted(why) };
        Progress { end: Some(end), blocked: None, ..progress }
    }

    fn down(&self, clusters: &BTreeSet<String>) -> Option<String> {
        let down: Vec<&String> = clusters.iter().filter(|name| !self.world.is_ready(name)).collect();
        (!down.is_empty()).then(|| format!("{} is not ready, and so can prove nothing", list(down)))
    }

    fn begin(&self, progress: Progress, clusters: BTreeSet<String>) -> Next<'a> {
        let Self { world, now, .. } = *self;
        let settings = || clusters.iter().filter_map(|name| Some((name, world.rules.config.of(world.cluster(name)?))));
        let closed =
            settings().filter_map(|(name, it)| Some((it.window()?.next(now), name))).max().filter(|(at, _)| now < *at);
        let unapproved: BTreeSet<String> = settings()
            .filter(|(name, it)| it.approval() && !progress.approved.contains(*name))
            .map(|(name, _)| name.clone())
            .collect();
        if let Some(paused) = self.members.iter().find(|it| it.is_paused()) {
            blocked(progress, format!("{} is paused", paused.workload), None)
        } else if let Some((name, _)) = settings().find(|(_, it)| it.is_bad(&WINDOW)) {
            blocked(progress, format!("moorline.dev/window of {name} must be {}", (WINDOW.expects)()), None)
        } else if !unapproved.is_empty() {
            until(Progress { blocked: Some(Blocked::Approval(unapproved)), ..progress }, None)
        } else if let Some(why) = self.down(&clusters) {
            blocked(progress, why, None)
        } else if let Some((opens, name)) = closed {
            blocked(progress, format!("the window of {name} opens at {opens:.0}"), Some(opens))
        } else {
            // What an earlier, unproven edit has broken is no excuse for this one.
            let all = judged_copies(world, &self.members, &clusters);
            let tried: BTreeSet<&str> = all
                .iter()
                .filter(|it| it.work.mark().is_some_and(|it| it.trial.is_some() || it.restored))
                .map(|it| it.work.cluster())
                .collect();
            let broken = all
                .iter()
                .filter(|it| !it.serves(world) && !tried.contains(it.work.cluster()))
                .map(|it| it.id())
                .collect();
            until(Progress { trial: Some(Trial { clusters, broken, ..Trial::default() }), ..progress }, Some(now))
        }
    }

    fn is_sent(&self, clusters: &BTreeSet<String>) -> bool {
        self.members.iter().all(|binding| {
            let revisions = binding.run().into_iter().flat_map(|it| &it.revisions);
            revisions.filter(|(name, revision)| clusters.contains(*name) && !revision.is_empty()).all(
                |(name, revision)| {
                    self.world.work(binding, name).is_some_and(|it| {
                        !it.suspended && it.mark().is_some_and(|it| it.trial.as_ref() == Some(revision))
                    })
                },
            )
        })
    }

    /// The answer has no trial if this one has passed.
    fn judge(&self, mut progress: Progress, mut trial: Trial) -> Next<'a> {
        let (now, poll) = (self.now, later(self.now, BETWEEN_LOOKS));
        let with = |progress: Progress, trial: Trial, note: String| Progress {
            trial: Some(Trial { note, ..trial }),
            ..progress
        };
        // A cluster that is down keeps its stage from passing, but not the others in it from failing.
        let up: BTreeSet<String> = trial.clusters.iter().filter(|name| self.world.is_ready(name)).cloned().collect();
        let is_suspended = |name: &&String| self.members.iter().any(|it| it.is_suspended_in(name));
        let suspended =
            trial.clusters.iter().find(is_suspended).map(|name| format!("dispatching to {name} is suspended"));
        let obstacle = self.down(&trial.clusters).or(suspended);
        if up.is_empty() || !self.is_sent(&up) {
            let progress = Progress { blocked: obstacle.map(Blocked::Other), ..progress };
            return until(
                with(progress, Trial { sent: None, ready: None, ..trial }, "Karmada has yet to render it".into()),
                None,
            );
        }
        let all = judged_copies(self.world, &self.members, &up);
        let shape = all.iter().fold(0, |sum: u32, it| sum.wrapping_add(it.shape()));
        let unready: Vec<(JudgedCopy, String, bool)> = all
            .iter()
            .filter_map(|it| match it.rollout() {
                Rollout::Done => None,
                Rollout::Waiting(why) => Some((*it, why, false)),
                Rollout::Failed(why) => Some((*it, why, true)),
            })
            .collect();
        trial.broken.retain(|id| unready.iter().any(|(it, ..)| it.id() == *id));
        let (sent, timeout) = (*trial.sent.get_or_insert(now), self.settings.stage_timeout());
        let (excused, counted): (Vec<_>, Vec<_>) = unready.iter().partition(|(it, ..)| trial.broken.contains(&it.id()));
        let name = |it: &JudgedCopy| format!("{} in {}", it.binding.workload, it.work.cluster());

        let Some((worst, why, is_final)) = counted.iter().find(|it| it.2).or(counted.first()) else {
            if let Some((it, why, _)) = excused.first() {
                let what = format!("{} was not ready before the edit and still is not, which proves nothing", name(it));
                return blocked(with(progress, Trial { ready: None, ..trial }, why.clone()), what, Some(poll));
            }
            if let Some(why) = self.down(&trial.clusters) {
                return blocked(with(progress, Trial { ready: None, ..trial }, String::new()), why, None);
            }
            let ends = later(*trial.ready.get_or_insert(now), self.settings.soak());
            if now >= ends {
                progress.passed.extend(trial.clusters);
                return until(progress, None);
            }
            let unknown: BTreeSet<&str> = all
                .iter()
                .map(|it| &it.binding.workload.kind)
                .filter(|it| !it.is_known())
                .map(|it| &*it.name)
                .collect();
            let doubt = (!unknown.is_empty())
                .then(|| format!("; unless Karmada has an interpreter for {}, that goes by time alone", list(unknown)));
            let note = format!("it is ready, and soaks until {ends:.0}{}", doubt.unwrap_or_default());
            return until(with(progress, Trial { shape, ..trial }, note), Some(ends.min(poll)));
        };
        let is_scaled = trial.ready.is_some() && trial.shape != shape;
        let has_dropped =
            trial.ready.is_some_and(|since| worst.is_exact() || now >= later(since, FOR_A_STATUS)) && !is_scaled;
        let returned = self.world.cluster(worst.work.cluster()).and_then(|it| it.ready).unwrap_or(sent);
        let deadline = later(if is_scaled { now } else { sent.max(returned) }, timeout);
        let verdict = if *is_final {
            Some("has failed".into())
        } else if has_dropped {
            Some("stopped being ready during its soak".into())
        } else {
            (now >= deadline).then(|| format!("was not ready within {timeout:#}"))
        };
        trial = Trial { ready: None, sent: Some(if is_scaled { now } else { sent }), ..trial };
        let progress = with(progress, trial, format!("{} is not ready yet: {why}", name(worst)));
        if let Some(verdict) = verdict {
            return until(self.failed(progress, format!("{} {verdict}: {why}", name(worst))), None);
        }
        let has_reported = |it: &JudgedCopy| it.work.marked.as_ref().is_none_or(|it| it.generation > it.mark.after);
        let suspects =
            counted.iter().map(|it| it.0).filter(|it| it.binding.workload.kind.is("Deployment") && has_reported(it));
        let suspects = suspects.filter(|_| now >= later(sent, BETWEEN_LOOKS)).collect();
        Next { progress, wake: Some(deadline.min(poll)), suspects }
    }
}
