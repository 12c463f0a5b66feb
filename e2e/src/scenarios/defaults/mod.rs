//! With no setting, no change of placement or policy takes a service down or loses data.
//!
//! Each scenario runs twice: its workload starts in [`JOINER`], which joins once in push mode and once in pull mode.

pub mod counts;
pub mod data;
pub mod failover;
pub mod kept;
pub mod outgoing;
pub mod overlaps;
pub mod port;
pub mod service;

use anyhow::Result;

use crate::bed::object::Object;
use crate::harness::fixtures::{JOINER, M2};
use crate::harness::{Case, Need, Round, Scenario, Step};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Push,
    Pull,
}

const DRAINED: Step = Step::Drain(JOINER);

impl Mode {
    pub fn join(self) -> Step {
        if self == Self::Push { Step::Join(JOINER) } else { Step::JoinByAgent(JOINER) }
    }

    pub fn unjoin(self) -> Step {
        if self == Self::Push { Step::Unjoin(JOINER) } else { Step::UnjoinByAgent(JOINER) }
    }

    pub fn round(self) -> Round {
        let script = [
            self.join(),
            Step::Evict(M2, true),
            Step::Evict(M2, false),
            Step::KillKarmada,
            Step::StartKarmada,
            DRAINED,
            self.unjoin(),
        ];
        let all: Vec<Scenario> =
            [service::all, data::all, kept::all, outgoing::all, counts::all, overlaps::all, failover::all]
                .into_iter()
                .flat_map(|all| all(self))
                .collect();
        Round::new(&script, [if self == Self::Pull { Need::Program("agent").of(all) } else { all }])
    }
}

/// Lists functions of a [`Case`] and a [`Mode`] as scenarios, which begin once the member has joined.
macro_rules! in_mode {
    ($mode:ident: $($function:ident),+ $(,)?) => { in_mode![defaults, $mode: $($function),+] };
    ($area:ident, $mode:ident: $($function:ident),+ $(,)?) => {
        vec![$($crate::harness::Scenario::new(
            format!("{}::{}::{}", stringify!($area), if $mode == Mode::Push { "push" } else { "pull" }, stringify!($function)),
            move |t: Case| async move {
                t.step($mode.join()).await?;
                $function(t, $mode).await
            },
        )),+]
    };
}
pub(super) use in_mode;

/// A policy for [`JOINER`] with none of the settings that guard, and short timers.
fn policy(t: &Case, templates: &[&Object]) -> Object {
    t.policy("place", templates).on(&[JOINER])
}

/// Applies the templates with their policy, and waits until all are in [`JOINER`] and nothing is pending.
async fn shipped(t: &Case, templates: &[&Object], policy: &Object) -> Result<()> {
    t.apply(&[templates, &[policy]].concat()).await?;
    for template in templates {
        t.member_has(JOINER, template, "there", |_| true).await?;
    }
    t.comes_to_rest().await
}
