//! The demo. Its first act deletes a policy and its override in one `kubectl delete`, on stock Karmada and then with
//! Moorline. Its second edits a placement, without `make-before-break` and with it. Both print what the members saw.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::json;

use crate::bed::fleet::Layout;
use crate::bed::journal::Event;
use crate::bed::object::Object;
use crate::bed::pods::ready_replicas;
use crate::bed::shell::{Shell, yaml};
use crate::bed::{Bed, POLICY_API, namespace};
use crate::harness::fixtures::{M1, M2, deployment};
use crate::harness::{lowest_ready, trail};
use crate::tools::Tools;
use crate::wait;

const FILE: &str = "policies.yaml";
const START_UP: Duration = Duration::from_secs(3);

/// Plays both acts. With `keep`, the bed then runs until Ctrl-C.
pub async fn run(tools: Tools, keep: bool) -> Result<()> {
    let bed = wait::unless_interrupted(Bed::start(tools, Layout { joined: vec![M1, M2], ..Layout::default() })).await?;
    let outcome = wait::unless_interrupted(play(&bed)).await;
    if keep && outcome.is_ok() {
        invite(&bed)?;
        wait::interrupt().await?;
    }
    if let Some(logs) = bed.finish(outcome.is_err()) {
        eprintln!("Logs are in {}", logs.display());
    }
    outcome
}

async fn play(bed: &Bed) -> Result<()> {
    let every_deployment = deployment("", 0).within("demo");
    let policy = Object::new(POLICY_API, "ClusterPropagationPolicy", "all-deployments").set("on-delete", "Withdraw");
    let zero = Object::new(POLICY_API, "ClusterOverridePolicy", "no-replicas").replacing("/spec/replicas", json!(0));
    let (policy, zero) = (policy.selecting(&[&every_deployment]).on(&[M1]), zero.selecting(&[&every_deployment]));
    std::fs::write(bed.fleet.servers.folder.join(FILE), yaml(&[&zero, &policy]))?;
    bed.fleet.api.apply(&namespace("demo")).await?;
    println!("\nAct 1: deleting a policy and its override");
    println!("{FILE} holds a ClusterPropagationPolicy that sends Deployments to the member {M1}, annotated");
    println!("moorline.dev/on-delete: Withdraw, and a ClusterOverridePolicy that sets their replicas to 0.");

    println!("\nWithout Moorline");
    let before = act(bed, "before", "0 3").await?;
    println!("  The member was told to run 3 replicas that nobody wanted, and it stays so, with no policy.");
    bed.fleet.api.delete(&before).await?;

    println!("\nWith Moorline");
    bed.moorline.start().await?;
    let after = act(bed, "after", "0 gone").await?;
    bed.fleet.api.get(&after).await?;
    println!("  The member was never told to run a replica, and the Deployment has left it. Its template stays.");

    println!("\nAct 2: moving a Deployment of 3 replicas from {M1} to {M2}");
    println!("The bed runs no Pods. It reports new replicas as ready {START_UP:?} after a member is told to run them.");
    for guarded in ["false", "true"] {
        println!("\nWith moorline.dev/make-before-break: \"{guarded}\"");
        edit(bed, guarded).await?;
    }
    Ok(())
}

/// Edits the cluster list of a running Deployment's policy, and prints how the ready replicas went.
async fn edit(bed: &Bed, guarded: &str) -> Result<()> {
    let (fleet, name) = (&bed.fleet, format!("edit-{guarded}"));
    let web = deployment("web", 3).within(&name);
    let policy = Object::new(POLICY_API, "PropagationPolicy", "web").within(&name).selecting(&[&web]).on(&[M1]);
    let policy = policy.set("make-before-break", guarded).set("settle", "0s");
    let runs_in = async |member: &str| {
        wait::until(&format!("{web} to run in {member} alone"), || async {
            for it in &fleet.members {
                let ready = it.holds(&web)?.map(|held| ready_replicas(&held));
                ensure!(ready == (it.name == member).then_some(3), "{} has {ready:?} ready", it.name);
            }
            Ok(())
        })
        .await
    };
    fleet.api.apply_all(&[namespace(&name), web.clone(), policy]).await?;
    runs_in(M1).await?;
    fleet.member(M2)?.pods.take(&name, START_UP);
    let (since, started) = (fleet.revision().await?, Timestamp::now());
    let patch = json!({"spec": {"placement": {"clusterAffinity": {"clusterNames": [M2]}}}});
    let words = format!("patch propagationpolicy web -n {name} --type merge -p {patch}");
    say(started, started, &format!("$ kubectl {words}"));
    let output = Shell::tool(fleet, "kubectl", &words).ok().await?;
    output.stderr.lines().for_each(|line| println!("          {line}"));
    runs_in(M2).await?;

    let mut events = Vec::new();
    for member in &fleet.members {
        events.extend(member.events(&web)?.into_iter().map(|event| (member.name, event)));
    }
    events.sort_by_key(|(_, event)| event.object.revision());
    let state = |event: &Event| match ready_replicas(&event.object) {
        _ if event.is_deletion() => "has deleted it".into(),
        ready => format!("has it, with {ready} ready"),
    };
    let mut said = BTreeMap::new();
    for (member, event) in &events {
        if said.insert(member, state(event)) != Some(state(event)) && event.object.revision() > since {
            say(started, event.received, &format!("{member} {}", state(event)));
        }
    }
    let lowest = lowest_ready(events, since);
    println!("  The fewest replicas that were ready at any moment: {lowest} of 3.");
    ensure!((lowest == 3) == (guarded == "true"), "that is not what this setting should give");
    Ok(())
}

fn say(started: Timestamp, at: Timestamp, line: &str) {
    println!("  {:5.1}s  {line}", at.duration_since(started).as_secs_f64());
}

/// Ships a Deployment of three replicas and deletes the file. The member must end up with the trail `expected`.
async fn act(bed: &Bed, name: &str, expected: &str) -> Result<Object> {
    let (web, started) = (deployment(name, 3).within("demo"), Timestamp::now());
    let member = bed.fleet.member(M1)?;
    let mut printed = 0;
    let create = format!("create deployment {name} -n demo --image app --replicas 3");
    let (ship, delete) = ([format!("apply -f {FILE}"), create], [format!("delete -f {FILE}")]);
    for (commands, expected) in [(&ship[..], "0"), (&delete[..], expected)] {
        for words in commands {
            say(started, Timestamp::now(), &format!("$ kubectl {words}"));
            Shell::tool(&bed.fleet, "kubectl", words).ok().await?;
        }
        let events = wait::until(&format!("{M1} to see {web} go {expected:?}"), || async {
            let events = member.events(&web)?;
            ensure!(trail(&events) == expected, "it saw {:?}", trail(&events));
            Ok(events)
        })
        .await?;
        for end in printed..events.len() {
            let event = &events[end];
            if trail(&events[..=end]) != trail(&events[..end]) {
                let replicas = event.object.count("/spec/replicas");
                say(started, event.received, &format!("{M1} saw {} {web}, replicas: {replicas}", event.action));
            }
        }
        printed = events.len();
    }
    Ok(web)
}

fn invite(bed: &Bed) -> Result<()> {
    let (fleet, folder) = (&bed.fleet, &bed.fleet.servers.folder);
    println!("\nThe test bed runs until Ctrl-C. In another shell:");
    println!("  export KUBECONFIG=\"{}\"", fleet.kubeconfig.display());
    println!("  export PATH=\"{}:{}:$PATH\"", folder.join("bin").display(), fleet.servers.tools.prefix()?.display());
    println!("  kubectl apply -f \"{}\"", folder.join(FILE).display());
    println!("  moorline status -A");
    println!("  kubectl --kubeconfig \"{}\" get deployments -A --watch", fleet.member(M1)?.kubeconfig.display());
    Ok(())
}
