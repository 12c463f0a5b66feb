//! Types the commands of the tutorial and the how-tos, and compares what they print with the page.

mod page;

use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use self::page::Item;
use crate::bed::shell::Shell;
use crate::harness::fixtures::{M1, M2};
use crate::harness::{Case, Scenario};
use crate::{wait, workspace};

/// These only read, so they are repeated until the fleet has caught up with the page. One with `--wait` is not.
const READING: [&str; 7] = ["status", "fleet", "explain", "history", "doctor", "--dry-run", "kubectl get"];

/// They drain or stop a member.
pub fn alone() -> Vec<Scenario> {
    pages(&["how-to/maintain", "how-to/outage"])
}

pub fn side_by_side() -> Vec<Scenario> {
    let how_to = ["stages", "undo-prune", "decommission", "migrate", "teams", "autoscalers", "gitops"];
    pages(&["tutorial"]).into_iter().chain(how_to.iter().flat_map(|it| pages(&[&format!("how-to/{it}")]))).collect()
}

fn pages(names: &[&str]) -> Vec<Scenario> {
    let scenario = |name: &&str| {
        let path = format!("docs/{name}.md");
        Scenario::new(format!("manual::{}", name.trim_start_matches("how-to/")), |t| follow(t, path))
    };
    names.iter().map(scenario).collect()
}

async fn follow(t: Case, path: String) -> Result<()> {
    let root = workspace::root();
    for file in fs::read_dir(root.join("docs/example"))? {
        let file = file?.path();
        t.write(&format!("app/{}", file.file_name().unwrap_or_default().display()), fs::read(&file)?)?;
    }
    t.write("deploy/team-roles.yaml", fs::read(root.join("deploy/team-roles.yaml"))?)?;
    let items = page::read(&fs::read_to_string(root.join(&path))?)?;
    ensure!(!items.is_empty(), "{path} has no commands");
    t.bed.fleet.let_the_administrator_in(&[M1, M2]).await?;
    let outcome = play(&t, &items).await;
    if !t.bed.fleet.is_up(M1) {
        t.bed.fleet.recover(M1).await?;
    }
    let tidy = "moorline undrain m1; kubectl label cluster m1 m2 moorline.dev/stage- moorline.dev/approval-";
    let is_fleet_wide =
        |it: &Item| matches!(it, Item::Command { line, .. } if line.contains(" cluster ") || line.contains("drain"));
    if items.iter().any(is_fleet_wide) {
        shell(&t, tidy)?.run().await?;
    }
    shell(&t, "kubectl delete -n shop deployments,services,configmaps --all --wait=false")?.run().await?;
    outcome
}

async fn play(t: &Case, items: &[Item]) -> Result<()> {
    let mut transcript = String::new();
    for item in items {
        let (line, shown, code) = match item {
            Item::Command { line, output, code } => (line, output, *code),
            Item::Happening(words) => {
                happen(t, words).await?;
                continue;
            }
        };
        let run = || async {
            let output = shell(t, line)?.run().await?;
            let printed = output.stdout.replace(&t.namespace, "shop");
            t.write("transcript.txt", format!("{transcript}$ {line}\n{printed}"))?;
            ensure!(output.code == Some(code), "`{line}` exited with {:?}:\n{printed}", output.code);
            match page::missing(shown, &printed) {
                Some(lacking) => bail!("`{line}` did not print {lacking:?}:\n{printed}"),
                None => Ok(printed),
            }
        };
        let is_reading = READING.iter().any(|it| line.contains(it)) && !line.contains("--wait");
        let printed = if is_reading { wait::until("the page's output", run).await? } else { run().await? };
        transcript += &format!("$ {line}\n{printed}");
    }
    Ok(())
}

async fn happen(t: &Case, words: &str) -> Result<()> {
    let web = t.deployment("web", 0);
    match words {
        "the example runs" => {
            let lines = "kubectl apply -n shop -f app/ && moorline status -n shop --wait --ready --timeout 90s";
            shell(t, lines)?.ok().await.map(drop)
        }
        "m1 fails" => t.bed.fleet.fail(M1).await,
        "m1 recovers" => t.bed.fleet.recover(M1).await,
        "an autoscaler in m1 scales web to 7" => {
            t.member(M1)?.patch(&web, json!({"spec": {"replicas": 7}})).await.map(drop)
        }
        _ => bail!("the bed cannot play {words:?}"),
    }
}

/// The page's namespace is `shop`, and the scenario's is its own.
fn shell(t: &Case, line: &str) -> Result<Shell> {
    let servers = &t.bed.fleet.servers;
    let own = servers.own_program("moorline")?;
    let (own, tools) = (own.parent().unwrap_or(&own).display(), servers.tools.prefix()?);
    let line = line.replace("shop", &t.namespace);
    let script = format!("cd '{}'; PATH='{own}:{}':$PATH; exec 2>&1; {line}", t.folder().display(), tools.display());
    Ok(Shell::new(&t.bed.fleet, Path::new("sh"), "-c").path(Path::new(&script)))
}
