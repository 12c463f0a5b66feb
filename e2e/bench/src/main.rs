//! Runs that take too long for CI: benchmarks, the soak test, and the comparison with Karmada's own matching.

mod admission;
mod agreement;
mod latency;
mod measure;
mod movers;
mod moves;
mod plans;
mod plot;
mod plumbing;
mod prune;
mod rollout;
mod scale;
mod seed;
mod soak;
mod stages;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use moorline_e2e::bed::fleet::Layout;
use moorline_e2e::bed::{Bed, processes};
use moorline_e2e::harness::fixtures::{M1, M2, PRIMARY};
use moorline_e2e::tools::Tools;
use moorline_e2e::{wait, workspace};

/// The stand-in plays Karmada, unless KARMADA_BIN and KARMADA_SRC name a release.
#[derive(Parser)]
enum Command {
    /// Runs the benchmarks on optimised programs, or on those in MOORLINE_BIN
    Measure {
        /// Which to run [default: all]
        which: Vec<Benchmark>,
        /// Workloads for memory, the prune, the roll-out and the stages
        #[arg(long, default_value_t = 500)]
        workloads: usize,
        /// Bindings at each size of the fleet
        #[arg(long, default_values_t = [3000, 30_000, 100_000], value_delimiter = ',')]
        sizes: Vec<usize>,
        /// Where to draw the growth of memory and start-up time, as SVG
        #[arg(long)]
        plot: Option<PathBuf>,
    },
    /// Creates, replaces, deletes and moves at random while servers are killed
    Soak {
        #[arg(long, default_value_t = 300)]
        rounds: usize,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Compares selector matching, cluster eligibility and plans with what Karmada does, on generated cases
    Agreement {
        /// Changes to plan and apply
        #[arg(long, default_value_t = 1000)]
        plans: usize,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    #[command(hide = true)]
    Tethered {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<std::ffi::OsString>,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Benchmark {
    Admission,
    Latency,
    Memory,
    Moves,
    Plumbing,
    Prune,
    Rollout,
    Scale,
    Stages,
}

/// Runs `work` on a bed of its own, and keeps the logs if it fails.
async fn on_bed(members: &[&'static str], qps: Option<u32>, work: impl AsyncFnOnce(&Bed) -> Result<()>) -> Result<()> {
    let bed = Bed::start(Tools::get()?, Layout { joined: members.into(), qps, ..Layout::default() }).await?;
    let outcome = work(&bed).await;
    bed.finish(outcome.is_err());
    outcome
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Measure { which, workloads, sizes, plot } => {
            let wanted = |benchmark| which.is_empty() || which.contains(&benchmark);
            if wanted(Benchmark::Admission) {
                on_bed(&[], None, admission::run).await?;
            }
            if wanted(Benchmark::Latency) {
                on_bed(&[M1, M2], None, latency::run).await?;
            }
            if wanted(Benchmark::Memory) {
                on_bed(&[M1, M2], Some(200), async |bed| rollout::memory(bed, workloads).await).await?;
            }
            if wanted(Benchmark::Moves) {
                on_bed(&[M1, M2], None, moves::run).await?;
            }
            if wanted(Benchmark::Plumbing) {
                on_bed(&[], None, plumbing::run).await?;
            }
            if wanted(Benchmark::Prune) {
                on_bed(&[M1], None, async |bed| prune::run(bed, workloads).await).await?;
            }
            if wanted(Benchmark::Stages) {
                on_bed(&stages::MEMBERS, None, async |bed| stages::run(bed, workloads).await).await?;
            }
            if wanted(Benchmark::Rollout) {
                on_bed(&[M1, M2], None, async |bed| rollout::run(bed, workloads).await).await?;
            }
            if wanted(Benchmark::Scale) {
                scale::run(&sizes, plot.as_deref()).await?;
            }
            Ok(())
        }
        Command::Soak { rounds, seed } => {
            on_bed(&[M1, M2, PRIMARY], Some(200), async |bed| soak::run(bed, rounds, seed).await).await
        }
        Command::Agreement { plans, seed } => {
            on_bed(&agreement::MEMBERS, Some(200), async |bed| agreement::run(bed, seed).await).await?;
            let mut dice = agreement::Dice(fastrand::Rng::with_seed(seed));
            on_bed(&agreement::MEMBERS, Some(200), async |bed| plans::run(bed, &mut dice, plans).await).await
        }
        Command::Tethered { command } => Err(processes::become_tethered(&command)),
    }
}

fn main() -> Result<()> {
    let command = Command::parse();
    if let Command::Tethered { command } = &command {
        return Err(processes::become_tethered(command));
    }
    if std::env::var_os("MOORLINE_BIN").is_none() {
        // The bed looks for programs there, and a process cannot safely set a variable of its own.
        workspace::cargo(&["build", "--release", "--workspace", "--bins"], &Tools::get()?)?;
        let this = std::env::current_exe()?;
        let mut again = std::process::Command::new(&this);
        again.args(std::env::args_os().skip(1)).env("MOORLINE_BIN", this.with_file_name(""));
        return Err(std::os::unix::process::CommandExt::exec(&mut again).into());
    }
    tokio::runtime::Runtime::new()?.block_on(wait::unless_interrupted(run(command)))
}
