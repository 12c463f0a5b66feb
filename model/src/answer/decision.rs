//! The shape of every answer: at most one write, what is being waited for, and when to ask again.

use jiff::Timestamp;

use super::report::Report;
use super::step::Step;
use crate::names::MANAGED;
use crate::objects::{RawMeta, Task, Workload};
use crate::settings::Config;

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub step: Option<Step>,
    /// What to read from a member if there is no step. Its answer is added to this one.
    pub look: Option<Box<Look>>,
    pub reports: Vec<Report>,
    /// When time alone changes the answer.
    pub wake: Option<Timestamp>,
    /// Others whose answer has changed for a reason that no event tells them.
    pub also_wake: Vec<Task>,
    /// The answer in `Observe` mode, where it differs. A step that [begins](Step::begins) something is never part of it.
    pub if_observing: Option<Box<Self>>,
}

impl From<Step> for Decision {
    fn from(step: Step) -> Self {
        Self { if_observing: step.begins.then(Box::default), step: Some(step), ..Self::default() }
    }
}

impl From<Report> for Decision {
    fn from(report: Report) -> Self {
        Self { wake: report.until, reports: vec![report], ..Self::default() }
    }
}

impl<T: Into<Self>> From<Option<T>> for Decision {
    fn from(answer: Option<T>) -> Self {
        answer.map(T::into).unwrap_or_default()
    }
}

impl Decision {
    pub(crate) fn at(wake: Timestamp) -> Self {
        Self { wake: Some(wake), ..Self::default() }
    }

    /// Both answers. Of two steps, this one's goes first.
    pub fn then(self, other: impl Into<Self>) -> Self {
        self.combined(other.into(), |first, _| first)
    }

    /// As [`Self::then`], for steps that touch different fields and so can share a patch.
    pub(crate) fn with(self, other: Self) -> Self {
        self.combined(other, Step::joined)
    }

    fn combined(mut self, other: Self, steps: fn(Step, Step) -> Step) -> Self {
        if other.is_empty() && other.if_observing.is_none() {
            return self;
        } else if self.if_observing.is_some() || other.if_observing.is_some() {
            self.if_observing = Some(Box::new(self.clone().observed().combined(other.clone().observed(), steps)));
        }
        self.step = self.step.into_iter().chain(other.step).reduce(steps);
        self.look = self.look.or(other.look);
        self.reports.extend(other.reports);
        self.also_wake.extend(other.also_wake);
        self.wake = self.wake.into_iter().chain(other.wake).min();
        self
    }

    pub(crate) fn without_reports(self) -> Self {
        Self { reports: Vec::new(), if_observing: self.if_observing.map(|it| Box::new(it.without_reports())), ..self }
    }

    /// This answer in `Enforce` mode, and `instead` in `Observe` mode.
    pub(crate) fn or_if_observing(self, instead: impl Into<Self>) -> Self {
        let instead = instead.into().observed();
        let is_same = self.is_empty() && instead.is_empty();
        Self { if_observing: (!is_same).then(|| Box::new(instead)), ..self }
    }

    /// The answer for the mode that is set. Rules give both answers, and this is the one place that chooses.
    pub(crate) fn under(self, config: &Config) -> Self {
        let mut chosen = if config.observing() { self.observed() } else { Self { if_observing: None, ..self } };
        for answer in chosen.look.iter_mut().flat_map(|look| look.answers()) {
            *answer = std::mem::take(answer).under(config);
        }
        chosen
    }

    fn is_empty(&self) -> bool {
        self.step.is_none()
            && self.look.is_none()
            && self.reports.is_empty()
            && self.wake.is_none()
            && self.also_wake.is_empty()
    }

    fn observed(mut self) -> Self {
        self.if_observing.take().map_or(self, |instead| *instead)
    }
}

/// A question for a member about its copy of a workload.
#[derive(Clone, Debug)]
pub struct Look {
    pub cluster: String,
    pub workload: Workload,
    pub question: Question,
    pub if_unreadable: Decision,
}

/// Each holds the answer for every result.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "it lives only in a boxed `Look`")]
pub enum Question {
    Presence { if_gone: Decision, if_terminating: Decision, if_running: Decision },
    Data { if_owned: Decision, if_none: Decision },
    Rollout { if_failed: Decision },
}

/// What a member has shown.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// The object of the workload's name.
    pub object: Option<RawMeta>,
    /// For [`Question::Data`]: it owns something that stores data, directly or through other objects.
    pub owns_data: bool,
    /// For [`Question::Rollout`]: it has failed for good.
    pub has_failed: bool,
}

impl Look {
    fn answers(&mut self) -> Vec<&mut Decision> {
        let mut answers = match &mut self.question {
            Question::Presence { if_gone, if_terminating, if_running } => vec![if_gone, if_terminating, if_running],
            Question::Data { if_owned, if_none } => vec![if_owned, if_none],
            Question::Rollout { if_failed } => vec![if_failed],
        };
        answers.push(&mut self.if_unreadable);
        answers
    }

    /// An object of that name which is not Karmada's is no copy.
    pub fn answer<E>(self, seen: Result<Seen, E>) -> Decision {
        let Ok(Seen { object, owns_data, has_failed }) = seen else { return self.if_unreadable };
        let copy = object.filter(|copy| copy.labels.get(MANAGED).is_some_and(|it| it == "true"));
        match (self.question, copy) {
            (Question::Presence { if_gone, .. }, None) => if_gone,
            (Question::Presence { if_terminating, .. }, Some(copy)) if copy.deletion_timestamp.is_some() => {
                if_terminating
            }
            (Question::Presence { if_running, .. }, Some(_)) => if_running,
            (Question::Data { if_owned, .. }, Some(_)) if owns_data => if_owned,
            (Question::Data { if_none, .. }, _) => if_none,
            (Question::Rollout { if_failed }, _) if has_failed => if_failed,
            (Question::Rollout { .. }, _) => Decision::default(),
        }
    }
}
