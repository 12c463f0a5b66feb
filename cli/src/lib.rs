//! The `moorline` command. Each subcommand reads the control plane once and asks the controller's own decisions.

mod cleanup;
mod crds;
mod doctor;
mod drain;
mod explain;
mod fleet;
mod history;
mod kustomize;
mod leftovers;
mod manifests;
mod output;
mod plan;
mod rebalance;
mod reference;
mod release;
mod rollout;
mod session;
mod status;
mod survey;
mod uninstall;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use moorline_model::text::printable;

use crate::output::Format;
use crate::session::Session;

const EXIT_CODES: &str = "\
Exit codes:
  0  done
  1  an error, a refusal that `plan` foresees, or a question answered with no
  2  wrong usage
  3  `plan`: something would be withdrawn or detached, leave a member or go down, or what --fail-on names
  4  `status --wait`: something has failed, or was still pending at the timeout; `drain`, `rebalance`: something is left;
     `rollout status --watch`: a roll-out has failed
  5  `doctor`: a check failed";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Done = 0,
    Failed = 1,
    WouldRemove = 3,
    StillPending = 4,
    Unwell = 5,
}

/// Explains, previews and operates Moorline, the safety add-on for Karmada.
#[derive(Parser)]
#[command(name = "moorline", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// Kubeconfig for Karmada's API server [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Context in the kubeconfig
    #[arg(long, global = true)]
    context: Option<String>,
    /// Namespace [default: the context's]
    #[arg(long, short, global = true)]
    namespace: Option<String>,
    /// Every namespace
    #[arg(long, short = 'A', global = true)]
    all_namespaces: bool,
    /// Output format. Only `plan` has markdown
    #[arg(long, short, global = true, value_enum, ignore_case = true, default_value_t)]
    output: Format,
    /// The namespace that the servers were given
    #[arg(long, global = true, default_value = "karmada-system", value_name = "NAMESPACE")]
    moorline_namespace: String,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the clusters, and what runs in each
    Fleet(fleet::Flags),
    /// List what is down, held, paused, moving, waiting, refused by a member or without a policy
    Status(status::Flags),
    /// Show why a workload is where it is and what deleting its parts would do, or what runs in a cluster
    Explain(explain::Flags),
    /// Show what each member would get or lose if manifests were applied or deleted, or if a cluster failed. Changes nothing
    Plan(plan::Flags),
    /// List what Moorline removed, moved and refused, and who caused it
    History(history::Flags),
    /// List the workloads that have no policy or are left over, and withdraw or detach those that you pick
    Cleanup(cleanup::Flags),
    /// Let go of a held policy or override, a pause, a move, a kept dependency or the withdraw budget
    Release(release::Flags),
    /// Follow a staged roll-out, or approve, abort, retry or promote it
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// Move workloads to where their policies would put them afresh, once and with no dip
    Rebalance(rebalance::Flags),
    /// Move everything that can leave off a cluster, with no dip
    Drain(drain::Flags),
    /// Take a drained cluster back into use
    Undrain(drain::Member),
    /// Compare the CRDs of the control plane and the members, or import some
    Crds(crds::Flags),
    /// Check the installation
    Doctor,
    /// Take Moorline's webhooks, finalizers, pauses, annotations and history out of Karmada. No workload changes
    Uninstall(uninstall::Flags),
    /// Print a completion script for a shell
    #[command(alias = "completions")]
    Completion {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

async fn run(Cli { command, common }: Cli) -> anyhow::Result<Exit> {
    if common.output == Format::Markdown && !matches!(command, Command::Plan(_)) {
        Cli::command().error(clap::error::ErrorKind::InvalidValue, "only `plan` has -o markdown").exit();
    }
    let is_fleet_wide =
        matches!(command, Command::Drain(_) | Command::Undrain(_) | Command::Doctor | Command::Uninstall(_));
    let tells_presence = !matches!(command, Command::Doctor | Command::Uninstall(_) | Command::Crds(_));
    let session = Session::open(common, is_fleet_wide, tells_presence);
    match command {
        Command::Fleet(flags) => fleet::run(&session.await?, flags).await,
        Command::Rebalance(flags) => rebalance::run(&session.await?, flags).await,
        Command::Status(flags) => status::run(&session.await?, flags).await,
        Command::Explain(flags) => explain::run(&session.await?, flags).await,
        Command::Plan(flags) => plan::run(&session.await?, flags).await,
        Command::History(flags) => history::run(&session.await?, flags).await,
        Command::Cleanup(flags) => cleanup::run(&session.await?, flags).await,
        Command::Release(flags) => release::run(&session.await?, flags).await,
        Command::Rollout(command) => rollout::run(&session.await?, command).await,
        Command::Drain(flags) => drain::run(&session.await?, flags).await,
        Command::Undrain(member) => drain::undo(&session.await?, member).await,
        Command::Crds(flags) => crds::run(&session.await?, flags).await,
        Command::Doctor => doctor::run(&session.await?).await,
        Command::Uninstall(flags) => uninstall::run(&session.await?, flags).await,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "moorline", &mut script);
            output::write(&String::from_utf8_lossy(&script))?;
            Ok(Exit::Done)
        }
    }
}

#[tokio::main]
pub async fn main() -> ExitCode {
    let exit = run(Cli::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&format!("{error:#}")));
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}
