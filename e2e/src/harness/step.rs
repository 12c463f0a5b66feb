//! The disruptions that scenarios share, because they touch the whole bed or take long.

use anyhow::Result;
use serde_json::{Map, json};

use crate::bed::Bed;
use crate::bed::fleet::{API_SERVER, DRAIN};
use crate::bed::karmada::{CONTROLLER_MANAGER, SCHEDULER};
use crate::bed::moorline::{self, CONTROLLER};
use crate::wait;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Does nothing, but only once every other scenario has finished or waits for a later step.
    Turn(&'static str),
    Join(&'static str),
    Unjoin(&'static str),
    /// Joins a member in pull mode.
    JoinByAgent(&'static str),
    UnjoinByAgent(&'static str),
    /// Kills a member's API server.
    Fail(&'static str),
    Recover(&'static str),
    /// Puts the drain taint on a member, with no command.
    Drain(&'static str),
    Undrain(&'static str),
    /// Gives a member that is well a NoExecute taint, or takes that off.
    Evict(&'static str, bool),
    /// Kills Karmada's controller manager and scheduler.
    KillKarmada,
    StartKarmada,
    /// Kills Karmada's API server, and leaves it down for so many seconds.
    KillApi(u64),
    /// Starts it again, and waits until Moorline is at work. Karmada's own watches may still be away.
    StartApi,
    /// Kills both of Moorline's servers, which leaves the Lease to run out.
    KillMoorline,
    /// Stops Moorline's controller gracefully.
    StopController,
    /// Starts whatever part of Moorline is not running.
    StartMoorline,
    /// Replaces the contents of Moorline's ConfigMap.
    Configure(&'static [(&'static str, &'static str)]),
}

impl Step {
    pub(super) async fn take(self, bed: &Bed) -> Result<()> {
        let (fleet, processes) = (&bed.fleet, &bed.fleet.servers.processes);
        match self {
            Self::Turn(_) => {}
            Self::Join(member) => fleet.join(member).await?,
            Self::Unjoin(member) => fleet.unjoin(member).await?,
            Self::JoinByAgent(member) => fleet.join_by_agent(member).await?,
            Self::UnjoinByAgent(member) => fleet.unjoin_by_agent(member).await?,
            Self::Fail(member) => fleet.fail(member).await?,
            Self::Recover(member) => fleet.recover(member).await?,
            Self::Drain(member) => fleet.taint(member, DRAIN, Some("NoSchedule")).await?,
            Self::Undrain(member) => fleet.taint(member, DRAIN, None).await?,
            Self::Evict(member, does) => fleet.taint(member, "e2e.test/evict", does.then_some("NoExecute")).await?,
            Self::KillKarmada => [CONTROLLER_MANAGER, SCHEDULER].into_iter().for_each(|name| processes.kill(name)),
            Self::StartKarmada => {
                [CONTROLLER_MANAGER, SCHEDULER].into_iter().try_for_each(|name| processes.resume(name))?
            }
            Self::KillApi(seconds) => {
                processes.kill(API_SERVER);
                wait::seconds(seconds).await;
            }
            Self::StartApi => {
                fleet.resume_api().await?;
                bed.moorline.wait_admitting().await?;
                bed.moorline.wait_leading().await?;
            }
            Self::KillMoorline => bed.moorline.kill_all("moorline"),
            Self::StopController => bed.moorline.stop_all(CONTROLLER).await?,
            Self::StartMoorline => bed.moorline.start().await?,
            Self::Configure(settings) => {
                let data: Map<_, _> = settings.iter().map(|(key, value)| (key.to_string(), json!(value))).collect();
                fleet.api.apply(&moorline::config().with(json!({"data": data}))).await?;
                // Nothing shows from outside that every replica's watch has delivered it.
                wait::seconds(1).await;
            }
        }
        Ok(())
    }
}
