//! The `moorline-e2e` command: parses flags and starts the demo, the scenarios or the whole test run.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, Parser};
use moorline_e2e::bed::processes;
use moorline_e2e::harness::{self, Suite};
use moorline_e2e::tools::Tools;
use moorline_e2e::{chart, demo, scenarios, wait, workspace};

/// Runs Moorline against real API servers on loopback.
///
/// A stand-in plays Karmada, unless KARMADA_BIN and KARMADA_SRC name the programs and the source tree of a release.
#[derive(Parser)]
enum Command {
    /// Plays six accidents without Moorline and with it, and prints what the members saw
    Demo {
        /// Leave the test bed running until Ctrl-C, to try things by hand
        #[arg(long)]
        keep: bool,
        /// Use the programs that are already built, or those in MOORLINE_BIN
        #[arg(long)]
        no_build: bool,
    },
    /// Gets the programs, builds, and runs every unit test and every scenario
    TestAll,
    /// Runs scenarios
    Scenarios(Selection),
    /// Tests the chart and an image in the cluster that KUBECONFIG names, in two namespaces of its own
    Chart(chart::Images),
    /// Prints a PATH prefix that holds etcd, kube-apiserver, kube-controller-manager, kubectl and helm
    Tools,
    /// Becomes the given program, which then dies with its parent
    #[command(hide = true)]
    Tethered {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
}

#[derive(Args)]
struct Selection {
    /// Run only the scenarios whose name contains one of these
    filter: Vec<String>,
    /// Print the names and run nothing
    #[arg(long)]
    list: bool,
    /// Use the programs that are already built, or those in MOORLINE_BIN
    #[arg(long)]
    no_build: bool,
    /// Run only the control runs, which show Karmada's faults without Moorline
    #[arg(long)]
    controls_only: bool,
    /// Keep the logs even if everything passes
    #[arg(long)]
    keep_logs: bool,
    /// How many scenarios start at once
    #[arg(long, default_value_t = harness::DEFAULT_JOBS, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
}

fn main() -> Result<ExitCode> {
    let passed = match Command::parse() {
        Command::Tethered { command } => return Err(processes::become_tethered(&command)),
        Command::Tools => {
            println!("{}", Tools::get()?.prefix()?.display());
            true
        }
        Command::Demo { keep, no_build } => {
            let tools = prepare(no_build)?;
            tokio::runtime::Runtime::new()?.block_on(demo::run(tools, keep))?;
            true
        }
        Command::TestAll => {
            let tools = prepare(false)?;
            workspace::cargo(&["test", "--workspace"], &tools)?;
            println!("not run: the chart test (needs a host cluster with kubelets: cargo chart-test)");
            run(scenarios::suite(), tools, harness::DEFAULT_JOBS, false)?
        }
        Command::Chart(images) => {
            let tools = Tools::get()?;
            tokio::runtime::Runtime::new()?.block_on(chart::run(tools, images))?;
            true
        }
        Command::Scenarios(selection) => select(selection)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn prepare(no_build: bool) -> Result<Tools> {
    let tools = Tools::get()?;
    if !no_build {
        workspace::cargo(&["build", "--workspace", "--bins"], &tools)?;
    }
    Ok(tools)
}

fn select(selection: Selection) -> Result<bool> {
    let mut suite = scenarios::suite();
    if let Some(unknown) = selection.filter.iter().find(|filter| !suite.names().any(|name| name.contains(*filter))) {
        bail!("no scenario's name contains {unknown:?}; --list prints them all");
    }
    suite.retain(|name| selection.filter.is_empty() || selection.filter.iter().any(|filter| name.contains(filter)));
    suite.retain(|name| !selection.controls_only || name.starts_with("control::"));
    if suite.names().next().is_none() {
        bail!("the filters match no control run");
    }
    if selection.list {
        suite.names().for_each(|name| println!("{name}"));
        return Ok(true);
    }
    run(suite, prepare(selection.no_build)?, selection.jobs, selection.keep_logs)
}

fn run(suite: Suite, tools: Tools, jobs: u16, keep_logs: bool) -> Result<bool> {
    tokio::runtime::Runtime::new()?.block_on(wait::unless_interrupted(harness::run(suite, tools, jobs, keep_logs)))
}
