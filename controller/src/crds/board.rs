//! What is known of CRDs on both sides, which of them need a look, and what was found wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use moorline_model::Task;
use moorline_model::crds::{self, Finding, distribute};
use moorline_model::objects::Template;
use moorline_model::world::Wakes;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

const RETRY: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(60)];

#[derive(Clone, PartialEq)]
pub struct Member {
    pub patterns: Vec<String>,
    pub pull_mode: bool,
}

#[derive(Default)]
pub struct Board {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// The control plane's CRDs have been listed, so one that is not in `local` does not exist.
    listed: bool,
    fleet_changed: bool,
    local: BTreeMap<String, Template>,
    /// For each CRD, the members that have it and are to be imported from.
    offered: BTreeMap<String, BTreeSet<String>>,
    dirty: BTreeSet<String>,
    /// Failures in a row, and when to try again.
    retries: BTreeMap<String, (u32, Option<Instant>)>,
    crd_problems: BTreeMap<String, Vec<String>>,
    member_problems: BTreeMap<String, String>,
    told: BTreeSet<Finding>,
}

pub struct Work {
    pub fleet_changed: bool,
    pub names: Vec<String>,
}

impl Board {
    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_one();
    }

    pub fn reset(&self) {
        self.update(|state| *state = State { fleet_changed: true, ..State::default() });
    }

    /// Picks out the changes in the fleet that bear on a CRD's distribution.
    pub fn hear(&self, wakes: &Wakes) {
        if wakes.fleet {
            self.update(|state| state.fleet_changed = true);
        }
        let keys = wakes.now.iter().map(|(Task::Policy(key) | Task::Override(key) | Task::Binding(key))| key);
        keys.filter_map(distribute::concerns).for_each(|crd| self.touch(crd));
    }

    /// Marks the control plane's CRDs that are `concerned`, and with `imports`, every one that a member offers.
    pub(super) fn touch_all(&self, concerned: impl Fn(&Template) -> bool, imports: bool) {
        self.update(|State { local, offered, dirty, .. }| {
            dirty.extend(local.iter().filter(|(_, crd)| concerned(crd)).map(|(name, _)| name.clone()));
            dirty.extend(offered.keys().filter(|_| imports).cloned());
        });
    }

    fn touch(&self, crd: &str) {
        self.update(|state| _ = state.dirty.insert(crd.into()));
    }

    pub(super) fn set_listed(&self) {
        self.update(|state| state.listed = true);
    }

    pub(super) fn set_local(&self, name: &str, crd: Option<Template>) {
        match crd {
            Some(crd) => self.state.lock().local.insert(name.into(), crd),
            None => self.state.lock().local.remove(name),
        };
        self.touch(name);
    }

    pub(super) fn local(&self, name: &str) -> Option<Template> {
        self.state.lock().local.get(name).cloned()
    }

    pub(super) fn set_offered(&self, member: &str, crd: &str, offered: bool) {
        self.update(|state| {
            let members = state.offered.entry(crd.into()).or_default();
            if offered {
                members.insert(member.into())
            } else {
                members.remove(member)
            };
            if members.is_empty() {
                state.offered.remove(crd);
            }
            state.dirty.insert(crd.into());
        });
    }

    /// The members that offer this CRD, and whether any was left out because it cannot be read at present.
    pub(super) fn offering(&self, crd: &str) -> (Vec<String>, bool) {
        let state = self.state.lock();
        let members = state.offered.get(crd).into_iter().flatten().cloned();
        let (failing, well): (Vec<_>, Vec<_>) = members.partition(|member| state.member_problems.contains_key(member));
        (well, !failing.is_empty())
    }

    /// Forgets the members that are no longer followed. `down` are those that would be, each after its problem.
    pub(super) fn set_members(&self, followed: impl Fn(&str) -> bool, down: Vec<(String, String)>) {
        self.update(|State { offered, dirty, member_problems, .. }| {
            offered.retain(|crd, members| {
                dirty.extend(members.extract_if(.., |member| !followed(member)).map(|_| crd.clone()));
                !members.is_empty()
            });
            member_problems.retain(|member, _| followed(member) || down.iter().any(|(_, name)| name == member));
            down.into_iter().for_each(|(problem, member)| _ = member_problems.entry(member).or_insert(problem));
        });
    }

    /// A member's first problem stands until it is well again: the wording of a failure can differ on each try.
    pub(super) fn set_member_problem(&self, member: &str, problem: Option<String>) {
        self.update(|state| match problem {
            Some(problem) => _ = state.member_problems.entry(member.into()).or_insert(problem),
            None if state.member_problems.remove(member).is_some() => {
                let waiting = state
                    .offered
                    .iter()
                    .filter(|(crd, members)| members.contains(member) && state.retries.contains_key(*crd));
                state.dirty.extend(waiting.map(|(crd, _)| crd.clone()));
            }
            None => {}
        });
    }

    pub(super) fn finish(&self, crd: &str, problems: Vec<String>, retry: bool) {
        let mut state = self.state.lock();
        if problems.is_empty() {
            state.crd_problems.remove(crd)
        } else {
            state.crd_problems.insert(crd.into(), problems)
        };
        let failures = state.retries.remove(crd).map_or(0, |(failures, _)| failures);
        if retry {
            let wait = (RETRY[0] * (1 << failures.min(8))).min(RETRY[1]);
            state.retries.insert(crd.into(), (failures + 1, Some(Instant::now() + wait)));
        }
    }

    pub(super) fn take(&self, most: usize) -> Work {
        let State { listed, fleet_changed, dirty, retries, .. } = &mut *self.state.lock();
        for (crd, (_, at)) in retries {
            dirty.extend(at.take_if(|at| *at <= Instant::now()).map(|_| crd.clone()));
        }
        let names = std::iter::from_fn(|| dirty.pop_first()).take(if *listed { most } else { 0 }).collect();
        Work { fleet_changed: std::mem::take(fleet_changed), names }
    }

    /// Returns when there may be something to take.
    pub(super) async fn changed(&self) {
        let (is_due, retry) = {
            let state = self.state.lock();
            (state.listed && !state.dirty.is_empty(), state.retries.values().filter_map(|(_, at)| *at).min())
        };
        match retry {
            _ if is_due => tokio::task::yield_now().await,
            Some(at) => _ = tokio::time::timeout_at(at, self.changed.notified()).await,
            None => self.changed.notified().await,
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let state = self.state.lock();
        let finding = |kind: &str, name: &String, reason: &String| Finding {
            kind: kind.into(),
            name: name.clone(),
            reason: reason.clone(),
        };
        let members = state.member_problems.iter().map(|(name, reason)| finding("Cluster", name, reason));
        let crds = state
            .crd_problems
            .iter()
            .flat_map(|(name, reasons)| reasons.iter().map(move |it| finding(&crds::kind().name, name, it)));
        members.chain(crds).collect()
    }

    /// The findings that have had no Event yet.
    pub(super) fn news(&self) -> Vec<Finding> {
        let findings: BTreeSet<Finding> = self.findings().into_iter().collect();
        let told = std::mem::replace(&mut self.state.lock().told, findings.clone());
        findings.difference(&told).cloned().collect()
    }
}
