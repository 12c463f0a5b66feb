//! Runs scenarios on one shared bed, and reports them.
//!
//! A [`Suite`] is a list of phases that run one after another. The [`Round`]s of a phase run side by side, and so do
//! the scenarios of a round. A round has a script of disruptions ([`Step`]s), each of which serves all its scenarios.

mod case;
mod evidence;
pub mod fixtures;
mod judge;
mod need;
mod readiness;
mod reports;
mod rights;
mod round;
mod step;
mod tally;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use tokio::sync::Semaphore;

pub use self::case::{Case, STAYS_HOME};
pub use self::judge::trail;
pub use self::need::Need;
pub use self::readiness::lowest_ready;
pub use self::round::Round;
pub use self::step::Step;
use self::tally::Tally;
use crate::bed::Bed;
use crate::bed::fleet::Layout;
use crate::bed::karmada::Backend;
use crate::tools::Tools;

/// Scenarios mostly wait, so many fit on two cores. With far more, a gap of 3 s would stretch past `settle`.
pub const DEFAULT_JOBS: u16 = 18;

/// One named behaviour and the code that checks it.
pub struct Scenario {
    name: String,
    needs: Vec<Need>,
    body: Box<dyn FnOnce(Case) -> BoxFuture<'static, Result<()>> + Send>,
}

impl Scenario {
    pub fn new<F>(name: impl Into<String>, body: impl FnOnce(Case) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self { name: name.into(), needs: Vec::new(), body: Box::new(|case| body(case).boxed()) }
    }
}

/// Lists functions as scenarios, each named `area::function`.
#[macro_export]
macro_rules! scenarios {
    ($area:ident: $($function:ident),+ $(,)?) => {
        vec![$($crate::harness::Scenario::new(concat!(stringify!($area), "::", stringify!($function)), $function)),+]
    };
}

/// Rounds that do not disturb each other.
pub struct Phase {
    with_moorline: bool,
    rounds: Vec<Round>,
}

impl Phase {
    /// A phase that starts on stock Karmada. All of these must come first.
    pub fn stock(rounds: impl Into<Vec<Round>>) -> Self {
        Self { with_moorline: false, rounds: rounds.into() }
    }

    /// A phase that starts with Moorline running.
    pub fn protected(rounds: impl Into<Vec<Round>>) -> Self {
        Self { with_moorline: true, rounds: rounds.into() }
    }
}

pub struct Suite {
    pub layout: Layout,
    pub phases: Vec<Phase>,
}

impl Suite {
    fn scenarios(&self) -> impl Iterator<Item = &Scenario> {
        self.phases.iter().flat_map(|phase| &phase.rounds).flat_map(|round| &round.scenarios)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.scenarios().map(|scenario| scenario.name.as_str())
    }

    /// By name, the scenarios that cannot run on this backend, each with the reason.
    fn unable_on(&self, backend: &Backend) -> Result<BTreeMap<String, String>> {
        let mut unable = BTreeMap::new();
        for scenario in self.scenarios() {
            for need in &scenario.needs {
                unable.extend(need.unmet_by(backend)?.map(|reason| (scenario.name.clone(), reason)));
            }
        }
        Ok(unable)
    }

    /// Keeps the scenarios whose name passes, and only the rounds and phases that they need.
    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) {
        for phase in &mut self.phases {
            phase.rounds.iter_mut().for_each(|round| round.scenarios.retain(|scenario| wanted(&scenario.name)));
            phase.rounds.retain(|round| !round.scenarios.is_empty());
        }
        self.phases.retain(|phase| !phase.rounds.is_empty());
    }
}

/// Runs what the backend can run of the suite, and says whether all of that passed.
pub async fn run(mut suite: Suite, tools: Tools, jobs: u16, keep_logs: bool) -> Result<bool> {
    let not_run = suite.unable_on(&Backend::from_environment()?)?;
    suite.retain(|name| !not_run.contains_key(name));
    let tally = Arc::new(Tally::new(suite.names(), not_run));
    if suite.phases.is_empty() {
        tally.summarise(None);
        bail!("none of these scenarios can run here");
    }
    let bed = Arc::new(Bed::start(tools, suite.layout).await?);
    if let Err(error) = run_phases(suite.phases, &bed, &tally, jobs).await {
        tally.abandon(&error);
    }
    let kept = bed.finish(keep_logs || !tally.all_passed());
    tally.summarise(kept.as_deref());
    Ok(tally.all_passed())
}

async fn run_phases(phases: Vec<Phase>, bed: &Arc<Bed>, tally: &Arc<Tally>, jobs: u16) -> Result<()> {
    let slots = Arc::new(Semaphore::new(jobs.into()));
    for phase in phases {
        if phase.with_moorline {
            bed.moorline.start().await?;
        }
        try_join_all(phase.rounds.into_iter().map(|round| round.run(bed, tally, &slots))).await?;
    }
    Ok(())
}
