//! Which objects `status` is about: a namespace, or only those that are named, labelled or in some files.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use moorline_karmada::Collection;
use moorline_karmada::client::allowed;
use moorline_karmada::snapshot::{Depth, namespace};
use moorline_karmada::watch::Pages;
use moorline_model::World;
use moorline_model::answer::Report;
use moorline_model::objects::{Key, Kind, MetaOnly, Target, Workload};
use moorline_model::text::quoted;
use moorline_plan::views::selection;

use super::Flags;
use crate::session::Session;
use crate::{explain, manifests, plan};

/// What the user has asked for. With no objects, that is the session's namespace.
#[derive(Default)]
pub struct Selection {
    objects: Option<BTreeSet<Target>>,
    /// Those that were given by name, and so are meant to ship.
    named: BTreeSet<Target>,
}

pub struct Scope<'a> {
    pub session: &'a Session,
    only: Option<BTreeSet<Target>>,
}

impl Selection {
    pub async fn of(session: &Session, flags: &Flags) -> anyhow::Result<Self> {
        let (mut objects, mut named) = (BTreeSet::new(), BTreeSet::new());
        for reference in &flags.objects {
            named.insert(explain::resolve(session, reference).await?);
        }
        if !flags.files.is_empty() {
            objects.extend(applied(session, manifests::read_all(&flags.files)?).await?);
        }
        if let Some(selector) = &flags.selector {
            objects.extend(labelled(session, selector).await?);
        }
        objects.extend(named.iter().cloned());
        if objects.is_empty() && flags.wait && !session.all_namespaces {
            ensure!(
                exists(session, &session.namespace).await?,
                "no namespace is called {}",
                quoted(&session.namespace)
            );
        }
        // Karmada copies a Namespace with no binding, so there is nothing to read for one.
        // With -n, a cluster-wide policy or override stands for its workloads there.
        let is_narrowed =
            |it: &&Target| session.namespace_is_given && it.key().cluster_wide() && !matches!(it, Target::Template(_));
        let placed = objects.iter().filter(|it| it.kind() != Kind::namespace() && !is_narrowed(it));
        match placed.map(|it| &*it.key().namespace).collect::<BTreeSet<_>>() {
            all if all.len() > 1 => session.reach(""),
            all => all.into_iter().for_each(|only| session.reach(only)),
        }
        Ok(Self { objects: Some(objects).filter(|all| !all.is_empty()), named })
    }

    pub fn is_everything(&self) -> bool {
        self.objects.is_none()
    }

    pub fn scope<'a>(&self, session: &'a Session, world: &World) -> Scope<'a> {
        Scope { session, only: self.objects.as_ref().map(|objects| selection::widened(world, objects)) }
    }

    pub fn unshipped(&self, world: &World) -> Vec<(Workload, Report)> {
        self.objects.as_ref().map(|objects| selection::unshipped(world, objects, &self.named)).unwrap_or_default()
    }
}

impl Scope<'_> {
    pub fn is_whole(&self) -> bool {
        self.only.is_none()
    }

    pub fn takes_in(&self, target: &Target) -> bool {
        self.only.as_ref().map_or_else(|| self.session.covers(target.key()), |only| only.contains(target))
    }

    pub fn has(&self, workload: &Workload) -> bool {
        self.only.as_ref().map_or_else(
            || self.session.covers(&workload.key),
            |only| only.contains(&Target::Template(workload.clone())),
        )
    }
}

/// Someone who may not ask has no rights there, unless it exists.
async fn exists(session: &Session, name: &str) -> anyhow::Result<bool> {
    Ok(allowed(namespace(session.client(), name).await)?.is_none_or(|found| found.is_some()))
}

fn collection(target: &Target, templates: Option<Collection>) -> Collection {
    templates.unwrap_or_else(|| Collection::of_karmada(&target.kind()).metadata()).within(&target.key().namespace)
}

/// The objects of some files, all of which must exist.
async fn applied(session: &Session, files: Vec<manifests::Manifest>) -> anyhow::Result<BTreeSet<Target>> {
    ensure!(!files.is_empty(), "the input holds no Kubernetes object");
    let request = plan::files::request(session, files, Vec::new(), false).await?;
    ensure!(request.unserved.is_empty(), "the API server does not serve the kind of {}", request.unserved[0]);
    let (namespaces, mut missing): (BTreeSet<&Target>, _) =
        request.apply.keys().partition(|it| it.kind() == Kind::namespace());
    for it in namespaces {
        ensure!(exists(session, &it.key().name).await?, "{it} has not been applied");
    }
    while let Some(first) = missing.first().copied() {
        let templates = match first {
            Target::Template(it) => Some(session.actor.discovery.templates(&it.kind).await?),
            _ => None,
        };
        let found: Vec<MetaOnly> = Pages::new(session.client(), collection(first, templates)).collect().await?;
        let found: BTreeSet<Key> = found.iter().map(|it| it.metadata.key()).collect();
        missing.retain(|it| !(it.kind() == first.kind() && found.contains(it.key())));
        let is_listed = |it: &&&Target| it.kind() == first.kind() && it.key().namespace == first.key().namespace;
        if let Some(it) = missing.iter().find(is_listed) {
            bail!("{it} has not been applied");
        }
    }
    let config = request.config.map(|(it, _)| Target::Template(it));
    Ok(request.apply.into_keys().chain(config).collect())
}

/// Among the policies, the overrides, and the templates of every kind that is propagated or selected.
async fn labelled(session: &Session, selector: &str) -> anyhow::Result<BTreeSet<Target>> {
    let (world, mut found) = (session.read(Depth::Reports).await?.world, BTreeSet::new());
    let kinds: BTreeSet<&Kind> = world.templates().map(|(kind, _)| kind).collect();
    let rules = [Key::new("any", ""), Key::default()]
        .into_iter()
        .flat_map(|key| [Target::Policy(key.clone()), Target::Override(key)]);
    for like in rules
        .chain(kinds.into_iter().map(|kind| Target::Template(Workload { kind: kind.clone(), key: Key::default() })))
    {
        let all = match &like {
            Target::Template(it) => session.actor.discovery.templates(&it.kind).await?,
            rule => Collection::of_karmada(&rule.kind()).metadata(),
        };
        let is_cluster_wide = !matches!(like, Target::Template(_)) && like.key().cluster_wide();
        let all = if world.is_partial && !is_cluster_wide { all.within(&session.namespace) } else { all };
        let matching: Vec<MetaOnly> = Pages::new(session.client(), all.matching(selector)).collect().await?;
        found.extend(matching.iter().map(|it| it.metadata.key()).filter(|key| session.covers(key)).map(
            |key| match &like {
                Target::Template(it) => Target::Template(Workload { kind: it.kind.clone(), key }),
                Target::Policy(_) => Target::Policy(key),
                _ => Target::Override(key),
            },
        ));
    }
    ensure!(!found.is_empty(), "no policy, override or propagated object matches {}", quoted(selector));
    Ok(found)
}
