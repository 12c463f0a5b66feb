//! The demo: six everyday accidents, each on stock Karmada and then with Moorline.

mod accidents;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use jiff::Timestamp;

use self::accidents::{Accident, MEMBERS, Seen};
use crate::bed::fleet::Layout;
use crate::bed::journal::Event;
use crate::bed::pods::{IMAGE, ready_replicas};
use crate::bed::shell::{Shell, yaml};
use crate::bed::{Bed, namespace};
use crate::harness::fixtures::M1;
use crate::tools::Tools;
use crate::wait;

const START_UP: Duration = Duration::from_secs(3);
/// Longer than `settle` and a start-up together, so that whatever was going to happen has.
const AFTERMATH: u64 = 12;

/// With `keep`, the bed then runs until Ctrl-C.
pub async fn run(tools: Tools, keep: bool) -> Result<()> {
    let bed =
        wait::unless_interrupted(Bed::start(tools, Layout { joined: MEMBERS.into(), ..Layout::default() })).await?;
    let outcome = wait::unless_interrupted(play(&bed)).await;
    if keep && outcome.is_ok() {
        // The manual's drain expects the members to be empty.
        Shell::tool(&bed.fleet, "kubectl", "delete deployments,persistentvolumeclaims --all -A").ok().await?;
        bed.fleet.let_the_administrator_in(&MEMBERS).await?;
        invite(&bed)?;
        wait::interrupt().await?;
    }
    if let Some(logs) = bed.finish(outcome.is_err()) {
        eprintln!("Logs are in {}", logs.display());
    }
    outcome
}

async fn play(bed: &Bed) -> Result<()> {
    println!("\nThe three members run no Pods. They report new replicas as ready after {START_UP:?}.");
    println!("Each accident happens twice, which takes about a minute.");
    let all = |prefix: &'static str| try_join_all(accidents::all(prefix).into_iter().map(|it| happen(bed, it)));
    let without = all("stock").await?;
    bed.moorline.start().await?;
    for ((title, before, harm), (_, after, left)) in without.into_iter().zip(all("demo").await?) {
        println!("\n{title}\n  Without Moorline\n{before}    {}", harm.as_deref().unwrap_or("No harm."));
        println!("  With Moorline\n{after}    {}", left.as_deref().unwrap_or("No harm."));
        ensure!(harm.is_some() && left.is_none(), "Moorline should have made the difference");
    }
    Ok(())
}

/// Returns its title, what was typed and what the members did, and the harm done.
async fn happen(bed: &Bed, it: Accident) -> Result<(&'static str, String, Option<String>)> {
    let (fleet, name) = (&bed.fleet, it.watched.namespace());
    fleet.api.apply(&namespace(name)).await?;
    fleet.api.apply_all(&it.before).await?;
    wait::seconds(AFTERMATH).await;
    if it.before.iter().any(|object| object.path() == it.watched.path()) {
        let has_arrived = || async { fleet.member(M1)?.holds(&it.watched)?.ok_or(anyhow::anyhow!("it is not there")) };
        wait::until(&format!("{} to reach {M1}", it.watched), has_arrived).await?;
    }
    fleet.members.iter().for_each(|member| member.pods.take(name, START_UP));

    let (since, started, mut lines) = (fleet.revision().await?, Timestamp::now(), Vec::new());
    for (verb, file, objects) in &it.commands {
        let file = format!("{name}/{file}");
        std::fs::create_dir_all(fleet.servers.folder.join(name))?;
        std::fs::write(fleet.servers.folder.join(&file), yaml(&objects.iter().collect::<Vec<_>>()))?;
        let (at, words) = (Timestamp::now(), format!("{verb} -f {file}"));
        let output = Shell::tool(fleet, "kubectl", &words).ok().await?;
        let warnings = output.stderr.lines().filter(|line| line.contains("moorline:"));
        lines.push((at, format!("$ kubectl {words}")));
        lines.extend(warnings.map(|line| (at, format!("  {line}"))));
        wait::seconds(1).await;
    }
    wait::seconds(AFTERMATH).await;

    let mut seen: Seen = Vec::new();
    for member in &fleet.members {
        seen.extend(member.events(&it.watched)?.into_iter().map(|event| (member.name, event)));
    }
    seen.sort_by_key(|(_, event)| event.object.revision());
    let mut said = BTreeMap::new();
    for (member, event) in &seen {
        if said.insert(member, state(event)) != Some(state(event)) && event.object.revision() > since {
            lines.push((event.received, format!("{member}: {} {}", it.watched, state(event))));
        }
    }
    lines.sort_by_key(|(at, _)| *at);
    let line =
        |(at, text): &(Timestamp, String)| format!("    {:4.1}s  {text}\n", at.duration_since(started).as_secs_f64());
    Ok((it.title, lines.iter().map(line).collect(), (it.harm)(seen, since)))
}

fn state(event: &Event) -> String {
    match event.object["spec"]["replicas"].as_u64() {
        _ if event.is_deletion() || event.object.is_terminating() => "is deleted".into(),
        Some(replicas) => {
            format!("has {replicas} replicas of {}, {} ready", event.object.text(IMAGE), ready_replicas(&event.object))
        }
        None => "is there".into(),
    }
}

fn invite(bed: &Bed) -> Result<()> {
    let (fleet, folder) = (&bed.fleet, &bed.fleet.servers.folder);
    println!("\nThe test bed runs until Ctrl-C. In another shell:");
    println!("  export KUBECONFIG=\"{}\"", fleet.kubeconfig.display());
    println!("  export PATH=\"{}:{}:$PATH\"", folder.join("bin").display(), fleet.servers.tools.prefix()?.display());
    println!("  moorline status -A");
    println!("  kubectl --kubeconfig \"{}\" get deployments -A --watch", fleet.member(M1)?.kubeconfig.display());
    Ok(())
}
