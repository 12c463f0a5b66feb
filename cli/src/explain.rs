//! `moorline explain`: finds the object, reads what it hangs together with, and draws the model's tree.

use std::collections::BTreeMap;

use crate::survey::Survey;
use anyhow::Context;
use jiff::Timestamp;
use moorline_karmada::discovery::Resource;
use moorline_model::objects::{Key, Kind, Target, Workload};
use moorline_plan::Reach;
use moorline_plan::views::explain::{Explainer, Node, node, reach};
use moorline_plan::views::member;

use crate::reference::Reference;
use crate::session::{STALE, Session};
use crate::{Exit, fleet, output};

/// Of a workload's own history. `moorline history` has the rest.
const MOST_ENTRIES: usize = 10;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// A template, a policy, an override, a binding or a cluster, such as deployment/web, cop/zero or cluster/east
    #[arg(value_name = "KIND/NAME")]
    object: String,
}

fn draw(it: &Node, first: &str, rest: &str) -> String {
    let children = it.children.iter().enumerate().map(|(index, child)| {
        let (branch, trunk) = if index + 1 == it.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        draw(child, &format!("{rest}{branch}"), &format!("{rest}{trunk}"))
    });
    [output::line(&format!("{first}{}: {}", it.role, it.text))].into_iter().chain(children).collect()
}

pub async fn run(session: &Session, flags: Flags) -> anyhow::Result<Exit> {
    let reference = Reference::parse(&flags.object)?;
    if reference.names(&Kind::cluster(), &Resource { name: "clusters".into(), ..Resource::default() }) {
        return cluster(session, &reference.name.to_lowercase()).await;
    }
    let progress = output::progress("Objects read");
    let count = |objects: usize| progress.inc(objects as u64);
    let mut survey = session.survey(&[session.namespace.clone()].into(), &count).await?;
    let target = find(session, &mut survey, &reference).await?;
    survey.reach(&reach(&survey.inventory.world, &target)).await?;
    let namespace = Some(&*target.key().namespace);
    let (has_works, past) = tokio::join!(survey.progress_of_bindings(), session.history(namespace));
    progress.finish_and_clear();

    let (inventory, has_works) = (&survey.inventory, has_works?);
    let mut tree =
        Explainer { inventory, has_works, presence: session.presence, now: Timestamp::now() }.explain(&target);
    let mut gaps: Vec<String> = inventory.unread.iter().map(|it| format!("{}: {}", it.what, it.why)).collect();
    gaps.extend((!has_works).then(|| "so what Moorline is waiting for is not shown".into()));
    gaps.extend(survey.lacks_config.then(|| session.config_gap()));
    gaps.extend((has_works && !survey.stale.is_empty()).then(|| format!("the latest Works: {STALE}")));
    match past {
        Ok((entries, _)) => {
            let is_own = |it: &Workload| {
                it.key == *target.key()
                    && it.kind.name == target.kind().name
                    && it.kind.group() == target.kind().group()
            };
            let own: Vec<_> = entries.iter().filter(|it| is_own(&it.object)).collect();
            let latest = own[own.len().saturating_sub(MOST_ENTRIES)..].iter();
            tree.children.extend(latest.map(|it| {
                node("history", format!("{:.0} {:?}, by {}: {}", it.time, it.action, it.actor(), it.reason), [])
            }));
        }
        Err(error) => gaps.push(format!("the history: {error}")),
    }
    tree.children.extend(gaps.into_iter().map(|gap| node("could not read", gap, [])));
    session.format.print(&tree, || draw(&tree, "", ""))?;
    Ok(Exit::Done)
}

async fn cluster(session: &Session, name: &str) -> anyhow::Result<Exit> {
    let fleet::View { clusters, workloads } = fleet::view(session, None, true).await?;
    let missing = || crate::output::no_such_cluster(name, clusters.iter().map(|it| &*it.name));
    let tree = member::explain(clusters.iter().find(|it| it.name == name).with_context(missing)?, &workloads);
    session.format.print(&tree, || draw(&tree, "", ""))?;
    Ok(Exit::Done)
}

/// The object that `KIND/NAME` stands for.
pub async fn resolve(session: &Session, reference: &str) -> anyhow::Result<Target> {
    let mut survey = session.survey(&[session.namespace.clone()].into(), &|_| {}).await?;
    find(session, &mut survey, &Reference::parse(reference)?).await
}

/// Reads the object with its neighbours. A binding is found as its template.
async fn find(session: &Session, survey: &mut Survey<'_>, reference: &Reference) -> anyhow::Result<Target> {
    let keys = [Key::new(&session.namespace, &reference.name), Key::new("", &reference.name)];
    for key in &keys {
        for target in [Target::Policy(key.clone()), Target::Override(key.clone()), Target::Binding(key.clone())] {
            let resource = Resource {
                name: moorline_karmada::Collection::of_karmada(&target.kind()).plural().into(),
                ..Resource::default()
            };
            if !reference.names(&target.kind(), &resource) {
                continue;
            } else if matches!(target, Target::Binding(_)) {
                survey.inventory.want(key.clone());
                survey.reach(&Reach::default()).await?;
            }
            let world = &survey.inventory.world;
            let template = world
                .binding(key)
                .filter(|_| matches!(target, Target::Binding(_)))
                .map(|it| Target::Template(it.workload.clone()));
            return world
                .meta(&target)
                .map(|_| template.unwrap_or(target))
                .ok_or_else(|| reference.not_found(&session.namespace));
        }
    }
    // The usual groups go first, which spares a request to every API group.
    let discovery = &session.actor.discovery;
    for is_thorough in [false, true] {
        let served: BTreeMap<Kind, Resource> =
            if is_thorough { discovery.all().await? } else { discovery.of(&["v1", "apps/v1"]).await? };
        let named = served.into_iter().filter(|(kind, resource)| reference.names(kind, resource));
        let workloads = named
            .map(|(kind, resource)| Workload { kind, key: keys[usize::from(!resource.namespaced)].clone() })
            .collect();
        let reach = Reach { workloads, ..Reach::default() };
        survey.reach(&reach).await?;
        let world = &survey.inventory.world;
        let mut found: Vec<&Workload> = reach.workloads.iter().filter(|it| world.binding_of(it).is_some()).collect();
        if found.is_empty() {
            found.extend(reach.workloads.iter().filter(|it| world.template(it).is_some()));
            found.dedup_by_key(|it| it.kind.group().to_owned());
        }
        if !found.is_empty() {
            return reference.only(
                found.into_iter().map(|it| (it.kind.clone(), Target::Template(it.clone()))).collect(),
                &session.namespace,
            );
        }
    }
    let unread = survey.inventory.unread.first().map(|it| anyhow::anyhow!("could not read {}: {}", it.what, it.why));
    Err(unread.unwrap_or_else(|| reference.not_found(&session.namespace)))
}
