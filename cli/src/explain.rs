//! `moorline explain`: one object, all that it hangs together with, and what deleting each part would do.

use jiff::Timestamp;
use moorline_model::admission::forecast::forecast;
use moorline_model::commands::status;
use moorline_model::facts::{claim, exposure};
use moorline_model::objects::{Binding, Share, Target};
use moorline_model::preview::{Preview, Proposal};
use moorline_model::{Task, World};
use serde::Serialize;

use crate::session::Session;
use crate::{Exit, output};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// A template, a policy, an override or a binding, such as deployment/web or cop/zero
    #[arg(value_name = "KIND/NAME")]
    object: String,
}

#[derive(Serialize)]
struct Node {
    /// What it is to its parent.
    role: &'static str,
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node>,
}

fn node(role: &'static str, text: impl ToString, children: impl IntoIterator<Item = Node>) -> Node {
    Node { role, text: text.to_string(), children: children.into_iter().collect() }
}

impl Node {
    fn draw(&self, first: &str, rest: &str) -> String {
        let children = self.children.iter().enumerate().map(|(index, child)| {
            let (branch, trunk) =
                if index + 1 == self.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            child.draw(&format!("{rest}{branch}"), &format!("{rest}{trunk}"))
        });
        [output::line(&format!("{first}{}: {}", self.role, self.text))].into_iter().chain(children).collect()
    }
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let world = session.world().await?;
    let task = session.find(&world, &flags.object).await?;
    let tree = match world.binding(task.target().key()).filter(|_| matches!(task, Task::Binding(_))) {
        Some(binding) => workload(&world, binding),
        None => rule(&world, &task, None),
    };
    session.format.print(&tree, || tree.draw("", ""))?;
    Ok(Exit::Done)
}

fn states(world: &World, task: &Task) -> Vec<Node> {
    let now = Timestamp::now();
    let states = status::reports(world, task, now).into_iter().map(|report| {
        let left =
            report.until.map(|until| format!(" ({}s left)", until.duration_since(now).as_secs())).unwrap_or_default();
        node("state", format!("{}: {}{left}", report.state.name(), report.reason), [])
    });
    states.collect()
}

/// A policy or an override, and what its deletion does: to one workload and its dependencies, or to all.
fn rule(world: &World, task: &Task, only: Option<&Binding>) -> Node {
    let target = task.target();
    let role = if matches!(task, Task::Policy(_)) { "policy" } else { "override" };
    let deletion = Vec::from_iter(Proposal::deleting(&target));
    let mut children = states(world, task);
    if world.meta(&target).is_some_and(|meta| meta.deleted.is_none()) {
        let preview = Preview::new(world, &deletion);
        let mut outcomes = preview.outcomes();
        let refusals = forecast(&preview, &outcomes).refusals;
        children.extend(refusals.into_iter().map(|why| node("if deleted", format!("refused: {why}"), [])));
        if let Some(binding) = only {
            outcomes.retain(|outcome| {
                world.dependencies(binding).chain([binding]).any(|it| it.workload == outcome.workload)
            });
        }
        children.extend(outcomes.is_empty().then(|| node("if deleted", "nothing changes", [])));
        children.extend(outcomes.into_iter().map(|it| {
            node(
                "if deleted",
                format!("{} {} ({}): {}", it.action.verb(), it.workload, it.clusters.join(", "), it.reason),
                [],
            )
        }));
    }
    node(role, target, children)
}

fn workload(world: &World, binding: &Binding) -> Node {
    let key = &binding.meta.key;
    let policy = |it: &Binding| {
        claim::owner(world, it).map(|policy| rule(world, &Task::Policy(policy.meta.key.clone()), Some(binding)))
    };
    let mut children = states(world, &Task::Binding(key.clone()));
    children.extend(policy(binding).or_else(|| binding.parents().next().is_none().then(|| node("policy", "none", []))));
    children.extend(world.parents(binding).map(|parent| node("required by", &parent.workload, policy(parent))));
    let overrides = world.rules.overrides_reaching(&key.namespace).filter(|it| exposure::uses(world, binding, it));
    children.extend(overrides.map(|it| rule(world, &Task::Override(it.meta.key.clone()), Some(binding))));

    let group = Some(&binding.scheduling.group).filter(|group| !group.is_empty()).map(|group| node("group", group, []));
    let dependencies = world.dependencies(binding).map(|it| {
        node(
            "dependency",
            &it.workload,
            states(world, &Task::Binding(it.meta.key.clone())).into_iter().chain(clusters(world, it)),
        )
    });
    children.push(node(
        "binding",
        Target::Binding(key.clone()),
        group.into_iter().chain(clusters(world, binding)).chain(dependencies),
    ));
    node("template", &binding.workload, children)
}

fn clusters(world: &World, binding: &Binding) -> Vec<Node> {
    let mut names = binding.targets();
    names.extend(world.works(&binding.meta.key).iter().map(|work| work.cluster()));
    let describe = |name: &str| {
        let (work, assigned) = (world.work(binding, name), Share::of(&binding.clusters, name));
        let facts = [
            assigned.filter(|replicas| *replicas > 0).map(|replicas| format!("{replicas} assigned")),
            work.and_then(|work| work.replicas).map(|replicas| format!("{replicas} rendered")),
            work.and_then(|work| work.ready_replicas).map(|replicas| format!("{replicas} ready")),
            Some(String::from(match work {
                None => "no Work yet",
                Some(work) if work.terminating() => "leaving",
                Some(work) if work.suspended => "suspended",
                Some(work) if work.applied => "applied",
                Some(_) => "not applied",
            })),
            (!world.is_ready(name)).then(|| "the cluster is not ready".into()),
        ];
        node("cluster", format!("{name} ({})", facts.into_iter().flatten().collect::<Vec<_>>().join(", ")), [])
    };
    names.into_iter().map(describe).collect()
}
