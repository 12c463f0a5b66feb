//! What goes wrong in the demo. Only the last accident's policy has annotations of Moorline's.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use crate::bed::POLICY_API;
use crate::bed::journal::Event;
use crate::bed::object::Object;
use crate::bed::pods::IMAGE;
use crate::harness::fixtures::{M1, M2, deployment, volume_claim};
use crate::harness::lowest_ready;

pub const MEMBERS: [&str; 3] = [M1, M2, "m3"];

/// The events of one object, with the member of each.
pub type Seen = Vec<(&'static str, Arc<Event>)>;

pub struct Accident {
    pub title: &'static str,
    pub before: Vec<Object>,
    /// A verb of kubectl's, a file and what is in it. They come a second apart.
    pub commands: Vec<(&'static str, &'static str, Vec<Object>)>,
    pub watched: Object,
    /// Judges the events after a revision.
    pub harm: fn(Seen, u64) -> Option<String>,
}

/// Each has a namespace of its own, which begins with `prefix`.
pub fn all(prefix: &str) -> Vec<Accident> {
    let web = |name: &str| deployment("web", 3).within(&format!("{prefix}-{name}"));
    let rule =
        |kind: &str, it: &Object| Object::new(POLICY_API, kind, it.name()).within(it.namespace()).selecting(&[it]);
    let place = |it: &Object, cluster: &str| rule("PropagationPolicy", it).on(&[cluster]);
    let stop = |it: &Object| rule("OverridePolicy", it).replacing("/spec/replicas", json!(0));
    let edited = |title, watched: Object, cluster: &str, harm| Accident {
        title,
        before: vec![watched.clone(), place(&watched, M1)],
        commands: vec![("apply", "policy.yaml", vec![place(&watched, cluster)])],
        watched,
        harm,
    };
    let (pair, late, staged) = (web("pair"), web("late"), web("staged").running_image("app:1"));
    let in_stages =
        place(&staged, M1).on(&MEMBERS).set("rollout", "Staged").set("settle", "1s").set("stage-timeout", "5s");
    vec![
        Accident {
            title: "A policy is deleted together with the override that sets 0 replicas",
            before: vec![stop(&pair), pair.clone(), place(&pair, M1)],
            commands: vec![("delete", "policies.yaml", vec![stop(&pair), place(&pair, M1)])],
            watched: pair,
            harm: ran,
        },
        Accident {
            title: "A new Deployment comes a second before the override that sets 0 replicas",
            before: vec![place(&late, M1)],
            commands: vec![("apply", "web.yaml", vec![late.clone()]), ("apply", "override.yaml", vec![stop(&late)])],
            watched: late,
            harm: ran,
        },
        edited("A policy says m11 where it should say m1", web("typo"), "m11", dipped),
        edited("A policy moves a Deployment from m1 to m2", web("move"), M2, dipped),
        edited(
            "A policy moves a volume claim from m1 to m2",
            volume_claim("data").within(&format!("{prefix}-data")),
            M2,
            lost,
        ),
        Accident {
            title: "A Deployment gets an image that never starts, under `rollout: Staged`",
            before: vec![staged.clone(), in_stages],
            commands: vec![("apply", "web.yaml", vec![staged.running_image("app:broken")])],
            watched: staged,
            harm: spread,
        },
    ]
}

fn ran(seen: Seen, _: u64) -> Option<String> {
    let most = seen.iter().map(|(_, event)| event.object.count("/spec/replicas")).max().filter(|it| *it > 0)?;
    Some(format!("The member was told to run {most} replicas without the override."))
}

fn dipped(seen: Seen, since: u64) -> Option<String> {
    let lowest = lowest_ready(seen, since);
    (lowest < 3).then(|| format!("Ready replicas fell from 3 to {lowest}."))
}

fn spread(seen: Seen, _: u64) -> Option<String> {
    let is_bad = |event: &Event| event.object.text(IMAGE) == "app:broken";
    let reached: BTreeSet<&str> = seen.iter().filter(|(_, event)| is_bad(event)).map(|(member, _)| *member).collect();
    let is_left = seen.iter().rfind(|(member, _)| *member == M1).is_some_and(|(_, event)| is_bad(event));
    (reached.len() > 1 || is_left)
        .then(|| format!("The bad image reached {} clusters, and stays there.", reached.len()))
}

fn lost(seen: Seen, _: u64) -> Option<String> {
    let (member, _) = seen.iter().find(|(_, event)| event.is_deletion() || event.object.is_terminating())?;
    Some(format!("The claim in {member} is deleted, and its data goes with it."))
}
