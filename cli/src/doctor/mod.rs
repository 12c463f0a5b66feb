//! `moorline doctor`: every check ends in a finding, and every finding that is not ok names its remedy.

mod fleet;
mod hooks;
mod install;

use moorline_karmada::snapshot::Snapshot;
use serde::Serialize;
use serde_json::json;

use crate::session::Session;
use crate::status::{self, scope::Selection};
use crate::{Exit, output};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Failure,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    detail: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    remedy: String,
}

fn ok(detail: impl Into<String>) -> Finding {
    Finding { level: Level::Ok, detail: detail.into(), remedy: String::new() }
}

fn warning(detail: impl Into<String>, remedy: impl Into<String>) -> Finding {
    Finding { level: Level::Warning, detail: detail.into(), remedy: remedy.into() }
}

fn failure(detail: impl Into<String>, remedy: impl Into<String>) -> Finding {
    Finding { level: Level::Failure, ..warning(detail, remedy) }
}

/// The findings, or else that all is well.
fn or_ok(findings: impl IntoIterator<Item = Finding>, well: &str) -> Vec<Finding> {
    let findings: Vec<Finding> = findings.into_iter().collect();
    if findings.is_empty() { vec![ok(well)] } else { findings }
}

type Checked = anyhow::Result<Vec<Finding>>;

#[derive(Serialize)]
struct Row {
    check: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

pub async fn run(session: &Session) -> anyhow::Result<Exit> {
    let Snapshot { world, leftovers, .. } = session.snapshot_for(&[], |_| true).await?;
    let items = status::items(&Selection::default().scope(session, &world), &world).await?;
    let items: Vec<_> = items.into_iter().map(|(item, _)| item).collect();
    let checks = [
        ("clusters", Ok(fleet::clusters(&world))),
        ("workloads", Ok(fleet::workloads(&world, &items))),
        ("versions", install::versions(session).await),
        ("rights", install::rights(session).await),
        ("Lease", install::lease(session).await),
        ("certificates", hooks::certificates(session).await),
        ("hooks", hooks::dry_runs(session, &world).await),
        ("settings", Ok(fleet::settings(&world, &items))),
        ("holds", Ok(fleet::waits(&items))),
        ("leftovers", Ok(fleet::leftovers(session, &world, leftovers).await)),
        ("failover", fleet::failover(session, &world).await),
    ];
    let rows = checks.into_iter().flat_map(|(check, checked)| {
        let unchecked =
            |error| vec![warning(format!("not checked: {error:#}"), "run this with an administrator's kubeconfig")];
        checked.unwrap_or_else(unchecked).into_iter().map(move |finding| Row { check, finding })
    });
    let rows: Vec<Row> = rows.collect();
    let healthy = rows.iter().all(|row| row.finding.level != Level::Failure);
    session.format.print(&json!({"healthy": healthy, "findings": rows}), || {
        let lines = rows.iter().flat_map(|Row { check, finding }| {
            let level = match finding.level {
                Level::Ok => "ok",
                Level::Warning => "WARN",
                Level::Failure => "FAIL",
            };
            let remedy = (!finding.remedy.is_empty())
                .then(|| [String::new(), String::new(), format!("remedy: {}", finding.remedy)]);
            [[level.into(), (*check).into(), finding.detail.clone()]].into_iter().chain(remedy)
        });
        output::table(&["RESULT", "CHECK", "DETAIL"], lines)
    })?;
    Ok(if healthy { Exit::Done } else { Exit::Unwell })
}
