//! `moorline rollout`: follows a staged roll-out, and asks the controller to change its course. It reads and writes
//! nothing but bindings.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use moorline_karmada::Collection;
use moorline_karmada::watch::Pages;
use moorline_model::objects::staging::Verb;
use moorline_model::objects::{Binding, Key};
use moorline_model::staging::command::{NONE, State, Summary, ask, summaries};
use moorline_model::text::list;
use moorline_model::world::Fact;
use moorline_model::{Task, World};
use serde_json::json;
use tokio::time::sleep;

use crate::session::Session;
use crate::{Exit, output};

const BETWEEN_READINGS: Duration = Duration::from_millis(500);
/// For a write that loses a race, and for the controller's answer.
const ATTEMPTS: usize = 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each stage, its revision and what it waits for
    Status {
        /// Only the roll-out that this object is part of
        #[arg(value_name = "KIND/NAME")]
        object: Option<String>,
        /// Follow until every roll-out has ended
        #[arg(long, short)]
        watch: bool,
    },
    /// Let the stage that waits for approval begin
    Approve(Subject),
    /// Take every cluster back to the proven revision
    Abort(Subject),
    /// Try the failed revision again, from the first stage
    Retry(Subject),
    /// Send the edit to every cluster now
    Promote(Subject),
}

#[derive(clap::Args)]
pub struct Subject {
    /// An object of the roll-out. Those that changed with it go along
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(session: &Session, command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Status { object, watch } => status(session, object.as_deref(), watch).await,
        Command::Approve(subject) => request(session, subject, Verb::Approve, "lets the waiting stage begin").await,
        Command::Abort(subject) => {
            request(session, subject, Verb::Abort, "takes every cluster back to the proven revision").await
        }
        Command::Retry(subject) => request(session, subject, Verb::Retry, "tries it again from the first stage").await,
        Command::Promote(subject) => {
            request(session, subject, Verb::Promote, "sends it to every cluster now, with no way back").await
        }
    }
}

/// The bindings of the namespace, and the cluster-scoped ones if the user may list them.
async fn read(session: &Session) -> anyhow::Result<World> {
    let ([namespaced, cluster_wide], mut world) = (Collection::bindings(), World::default());
    let own = if session.all_namespaces { namespaced } else { namespaced.within(&session.namespace) };
    let mut bindings: Vec<Binding> = Pages::new(session.client(), own).collect().await?;
    match Pages::new(session.client(), cluster_wide).collect::<Binding>().await {
        Ok(found) => bindings.extend(found),
        Err(error) if error.is_denial() => {}
        Err(error) => return Err(error.into()),
    }
    bindings.into_iter().for_each(|it| world.suppose(Fact::Binding(it)));
    Ok(world)
}

async fn find(session: &Session, reference: &str) -> anyhow::Result<Key> {
    match session.find(&read(session).await?, reference).await? {
        Task::Binding(key) => Ok(key),
        Task::Policy(_) | Task::Override(_) => bail!("name a workload, as in deployment/web"),
    }
}

async fn status(session: &Session, object: Option<&str>, watch: bool) -> anyhow::Result<Exit> {
    let only = match object {
        Some(reference) => Some(find(session, reference).await?),
        None => None,
    };
    let mut shown = None;
    loop {
        let all = summaries(&read(session).await?, only.as_ref());
        if shown.as_ref() != Some(&all) {
            session.format.print(&json!({"rollouts": all}), || text(&all))?;
        }
        let has_failed = |it: &Summary| matches!(it.state, State::RolledBack | State::Halted);
        if !watch || all.iter().all(has_failed) {
            return Ok(if watch && !all.is_empty() { Exit::StillPending } else { Exit::Done });
        }
        shown = Some(all);
        sleep(BETWEEN_READINGS).await;
    }
}

fn text(all: &[Summary]) -> String {
    let one = |it: &Summary| {
        let rows = it.stages.iter().zip(1..).map(|(stage, number): (_, usize)| {
            [
                number.to_string(),
                list(&stage.clusters),
                stage.revision.clone(),
                format!("{:?}", stage.state),
                stage.reason.clone(),
            ]
        });
        let stages = match it.stages[..] {
            [] => output::line(&it.reason),
            _ => output::table(&["STAGE", "CLUSTERS", "REVISION", "STATE", "REASON"], rows),
        };
        output::line(&format!("{}: revision {} is {:?}", list(&it.workloads), it.revision, it.state)) + &stages
    };
    if all.is_empty() {
        output::line("No edit is being staged.")
    } else {
        all.iter().map(one).collect::<Vec<_>>().join("\n")
    }
}

async fn request(session: &Session, subject: Subject, verb: Verb, what: &str) -> anyhow::Result<Exit> {
    let (key, by) = (find(session, &subject.object).await?, session.user().await.unwrap_or_else(|| "unknown".into()));
    let refusal = |why: &str| anyhow!("{}: {why}", subject.object);
    let world = read(session).await?;
    let all = summaries(&world, Some(&key));
    let edited = all.first().with_context(|| refusal(NONE))?.edited;
    ask(&world, &key, verb, &by, edited).map_err(refusal)?;
    session.format.print(&json!({"rollouts": all}), || text(&all) + &output::line(&format!("This {what}.")))?;
    output::confirm(subject.yes)?;
    for left in (0..ATTEMPTS).rev() {
        match session.actor.apply(&ask(&read(session).await?, &key, verb, &by, edited).map_err(refusal)?).await {
            Ok(_) => break,
            Err(error) if error.is_race() && left > 0 => {}
            Err(error) => return Err(error.into()),
        }
    }
    for _ in 0..ATTEMPTS {
        if read(session).await?.binding(&key).and_then(Binding::run).is_none_or(|it| it.request.is_none()) {
            output::remark("Done.");
            return Ok(Exit::Done);
        }
        sleep(BETWEEN_READINGS).await;
    }
    output::remark("warning: no controller has answered yet. The request stands until one does.");
    Ok(Exit::Done)
}
