//! Runs scenarios side by side, and takes each step of their script once all of them are ready for it.
//!
//! A scenario asks for the steps that it cares about, in the script's order, and waits through the others. The whole
//! script always runs, so it must leave the bed as it found it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::JoinSet;

use super::tally::Tally;
use super::{Case, Scenario, Step};
use crate::bed::Bed;

/// Between the starts of two scenarios. In a burst, Karmada falls seconds behind, which is longer than many timers.
const STAGGER: Duration = Duration::from_millis(300);

pub struct Round {
    script: Vec<Step>,
    pub(super) scenarios: Vec<Scenario>,
}

struct Progress {
    /// How many steps have been taken.
    taken: usize,
    /// For each scenario, how many steps may be taken before it has something to do again.
    allowed: Vec<usize>,
}

/// A scenario's place in its round.
pub(super) struct Cue {
    script: Vec<Step>,
    progress: watch::Sender<Progress>,
    index: usize,
    /// Given up at the first step, or a round with more scenarios than slots would never get there.
    slot: Mutex<Option<OwnedSemaphorePermit>>,
    slots: Arc<Semaphore>,
}

impl Cue {
    /// Returns once the next `step` of the script has been taken.
    pub(super) async fn wait_for(&self, step: Step) -> Result<()> {
        let taken = self.progress.borrow().taken;
        let ahead = self.script[taken..].iter().position(|scripted| *scripted == step);
        let allowed =
            taken + 1 + ahead.with_context(|| format!("{step:?} is not in the rest of this round's script"))?;
        self.allow(allowed);
        self.progress.subscribe().wait_for(|progress| progress.taken >= allowed).await?;
        // A join starts whole rounds, whose scenarios would together swamp Karmada's one scheduler.
        if matches!(step, Step::Join(_) | Step::JoinByAgent(_)) {
            let slot = self.slots.clone().acquire_owned().await?;
            *self.slot.lock() = Some(slot);
        }
        Ok(())
    }

    fn allow(&self, steps: usize) {
        self.slot.lock().take();
        self.progress.send_modify(|progress| progress.allowed[self.index] = steps);
    }
}

impl Round {
    pub fn new(script: &[Step], groups: impl IntoIterator<Item = Vec<Scenario>>) -> Self {
        Self { script: script.into(), scenarios: groups.into_iter().flatten().collect() }
    }

    /// Fails only if a step does, which leaves the bed in an unknown state.
    pub(super) async fn run(self, bed: &Arc<Bed>, tally: &Arc<Tally>, slots: &Arc<Semaphore>) -> Result<()> {
        let progress = watch::Sender::new(Progress { taken: 0, allowed: vec![0; self.scenarios.len()] });
        let mut running = JoinSet::new();
        for (index, scenario) in self.scenarios.into_iter().enumerate() {
            let slot = Mutex::new(Some(slots.clone().acquire_owned().await?));
            let cue = Arc::new(Cue {
                script: self.script.clone(),
                progress: progress.clone(),
                index,
                slot,
                slots: slots.clone(),
            });
            running.spawn(play(scenario, bed.clone(), cue, tally.clone()));
            tokio::time::sleep(STAGGER).await;
        }
        for (taken, step) in self.script.iter().enumerate() {
            progress.subscribe().wait_for(|progress| progress.allowed.iter().all(|allowed| *allowed > taken)).await?;
            tally.note(&format!("step {step:?}"));
            step.take(bed).await.with_context(|| format!("the step {step:?}"))?;
            progress.send_modify(|progress| progress.taken += 1);
        }
        running.join_all().await;
        Ok(())
    }
}

async fn play(Scenario { name, body, .. }: Scenario, bed: Arc<Bed>, cue: Arc<Cue>, tally: Arc<Tally>) {
    let (case, started) = (Case::new(bed, &name, cue.clone()), Instant::now());
    let checks = async {
        case.set_up().await?;
        body(case.clone()).await?;
        case.conclude().await
    };
    let outcome = AssertUnwindSafe(checks).catch_unwind().await.unwrap_or_else(|_| Err(anyhow!("it panicked")));
    if outcome.is_err() {
        case.save_evidence().await;
    }
    tally.record(&name, started.elapsed(), &outcome.with_context(|| format!("in {}", case.namespace)));
    case.tear_down().await;
    cue.allow(usize::MAX);
}
