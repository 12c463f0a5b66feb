//! A webhook that hangs is taken out of Karmada's way.

use anyhow::{Result, ensure};
use rustix::process::Signal;

use crate::bed::moorline::{WEBHOOK, hooks};
use crate::harness::fixtures::{M1, Pair};
use crate::harness::{Case, Scenario};
use crate::{scenarios, wait};

pub fn alone() -> Vec<Scenario> {
    scenarios![operations: a_hung_webhook_is_taken_out_and_comes_back]
}

async fn a_hung_webhook_is_taken_out_and_comes_back(t: Case) -> Result<()> {
    let (moorline, processes) = (&t.bed.moorline, &t.bed.fleet.servers.processes);
    let signal = |signal| moorline.replicas(WEBHOOK).iter().try_for_each(|it| processes.signal(&it.name, signal));
    signal(Signal::STOP)?;
    let without_it = async {
        for configuration in hooks() {
            t.becomes(&configuration, "taken out", |it| it.text("/webhooks/0/matchConditions/0/expression") == "false")
                .await?;
        }
        let Pair { web, policy, .. } = t.pair("Withdraw");
        t.ship(&web, &policy).await?;
        anyhow::Ok((web, policy))
    };
    let shipped = without_it.await;
    signal(Signal::CONT)?;
    let (web, policy) = shipped?;
    moorline.wait_admitting().await?;
    wait::until("both configurations to be mended", || async {
        for configuration in hooks() {
            ensure!(!t.api.get(&configuration).await?.0.to_string().contains("hangs"), "{configuration} is not");
        }
        Ok(())
    })
    .await?;
    t.delete(&[&policy]).await?;
    t.sees(M1, &web, "3 gone").await
}
