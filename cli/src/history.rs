//! `moorline history`: what Moorline removed, moved and refused, and who caused it.

use std::time::Duration;

use jiff::Timestamp;
use moorline_karmada::client::allowed;
use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, server};
use moorline_model::history::Entry;
use moorline_model::text::count;
use serde_json::{Value, json};

use crate::session::{Session, warn};
use crate::{Exit, output};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Only what happened within this time, such as 90m or 48h [default: all that is kept]
    #[arg(long, value_name = "DURATION", value_parser = server::duration)]
    since: Option<Duration>,
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    session.check_karmada().await?;
    let (mut entries, damaged) = session.history(session.namespace_is_given.then_some(&session.namespace)).await?;
    let start = flags.since.and_then(|since| Timestamp::now().checked_sub(since).ok()).unwrap_or(Timestamp::MIN);
    entries.retain(|it| it.time >= start);
    let (shown, hidden): (Vec<Entry>, Vec<Entry>) = entries.into_iter().partition(|it| session.covers(&it.object.key));
    let item = |it: &Entry| json!({"time": it.time, "action": it.action, "object": it.object, "policy": it.policy, "actor": it.actor(), "reason": it.reason});
    session.format.print(&json!({"items": shown.iter().map(item).collect::<Vec<Value>>()}), || text(&shown))?;
    // Only the controller brings a team's part of the history up to date, and its summary shows whether it is at work.
    let maps = Collection::new("v1", "configmaps").within(&session.home).metadata();
    if !session.all_namespaces && allowed(Pages::new(session.client(), maps).of_size(1).next().await)?.is_none() {
        session.reach(&session.namespace);
        warn(&session.snapshot().await?);
    }
    if !hidden.is_empty() && !session.namespace_is_given {
        output::remark(&format!(
            "{} outside the namespace {}: use -A.",
            count(hidden.len(), "more line"),
            session.namespace
        ));
    }
    if damaged > 0 {
        output::remark(&format!(
            "warning: {} could not be read, as damaged or from a later release",
            count(damaged, "line")
        ));
    }
    Ok(Exit::Done)
}

fn text(entries: &[Entry]) -> String {
    let row = |it: &Entry| {
        let policy =
            it.policy.iter().filter(|policy| !it.reason.contains(*policy)).map(|policy| format!(" ({policy})"));
        let reason = [it.reason.clone()].into_iter().chain(policy).collect();
        [format!("{:.0}", it.time), format!("{:?}", it.action), it.object.to_string(), it.actor().into(), reason]
    };
    let table = output::table(&["TIME", "ACTION", "OBJECT", "ACTOR", "REASON"], entries.iter().map(row));
    if entries.is_empty() { output::line("Nothing is recorded.") } else { table }
}
