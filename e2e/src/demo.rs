//! The demo: deletes a policy and its override in one `kubectl delete`, first on stock Karmada and then with Moorline,
//! and prints what the member saw.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::json;

use crate::bed::fleet::Layout;
use crate::bed::object::Object;
use crate::bed::shell::{Shell, yaml};
use crate::bed::{Bed, POLICY_API, namespace};
use crate::harness::fixtures::{M1, deployment};
use crate::harness::trail;
use crate::tools::Tools;
use crate::wait;

const FILE: &str = "policies.yaml";

/// Plays both acts. With `keep`, the bed then runs until Ctrl-C.
pub async fn run(tools: Tools, keep: bool) -> Result<()> {
    let bed = wait::unless_interrupted(Bed::start(tools, Layout { joined: vec![M1], ..Layout::default() })).await?;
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
    println!("\n{FILE} holds a ClusterPropagationPolicy that sends Deployments to the member {M1}, annotated");
    println!("moorline.dev/on-delete: Withdraw, and a ClusterOverridePolicy that sets their replicas to 0.");

    println!("\nWithout Moorline");
    let before = act(bed, "before", "0 3").await?;
    println!("  Three Pods started that nobody wanted, and they stay, with no policy.");
    bed.fleet.api.delete(&before).await?;

    println!("\nWith Moorline");
    bed.moorline.start().await?;
    let after = act(bed, "after", "0 gone").await?;
    bed.fleet.api.get(&after).await?;
    println!(
        "  No Pod started. The Deployment waited 15 s for another policy and left the member. Its template stays."
    );
    Ok(())
}

/// Ships a Deployment of three replicas and deletes the file. The member must end up with the trail `expected`.
async fn act(bed: &Bed, name: &str, expected: &str) -> Result<Object> {
    let (web, started) = (deployment(name, 3).within("demo"), Timestamp::now());
    let member = bed.fleet.member(M1)?;
    let say = |at: Timestamp, line: &str| println!("  {:5.1}s  {line}", at.duration_since(started).as_secs_f64());
    let mut printed = 0;
    let create = format!("create deployment {name} -n demo --image app --replicas 3");
    let (ship, delete) = ([format!("apply -f {FILE}"), create], [format!("delete -f {FILE}")]);
    for (commands, expected) in [(&ship[..], "0"), (&delete[..], expected)] {
        for words in commands {
            say(Timestamp::now(), &format!("$ kubectl {words}"));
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
                say(event.received, &format!("{M1} saw {} {web}, replicas: {replicas}", event.action));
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
