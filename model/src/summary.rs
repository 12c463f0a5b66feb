//! What the controller publishes in each namespace, for people who may read neither Works nor Moorline's ConfigMap.
//!
//! A summary has a line for each binding, with the view of its Works. The line names the binding's version, so a reader
//! can tell that it is stale, and an idle fleet needs no heartbeat.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::leftovers::{Leftover, stray_works, workload_of};
use crate::names::EXECUTION_SPACE_PREFIX;
use crate::objects::{Key, Meta, Namespace, Shape, Work, Workload};
use crate::settings::{Config, Defaults};
use crate::world::{Fact, World};

/// Kubernetes allows an object 256 KiB of annotations.
pub(crate) const LARGEST_PAGE: usize = 200 << 10;
/// The role names each page. What does not fit has no line, and so reads as stale.
pub const MOST_PAGES: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    #[serde(flatten)]
    pub workload: Workload,
    pub binding: Arc<str>,
    /// Empty if the binding is gone.
    pub version: Box<str>,
    /// It has, or last had, a ready replica.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub served: bool,
    /// It has no ready replica left in its Works.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    /// The clusters whose Works are leftovers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leftovers: Vec<String>,
    copies: Vec<Alike>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Alike {
    clusters: Vec<String>,
    #[serde(with = "Work")]
    work: Work,
}

impl Line {
    /// `None` for a Work that has no manifest yet.
    pub fn of(world: &World, key: &Key) -> Option<Self> {
        let (binding, works, mut copies) = (world.binding(key), world.works(key), Vec::<Alike>::new());
        let workload = workload_of(world, key).filter(|it| !it.kind.name.is_empty())?;
        for it in works {
            // A Secret has no fingerprint, and goes by its version instead. Any other would change with each status.
            let mut work = it.clone();
            work.key = Key::default();
            work.version = if workload.kind.is_secret() { work.version } else { Box::default() };
            match copies.iter_mut().find(|alike| alike.work == work) {
                Some(alike) => alike.clusters.push(it.cluster().into()),
                None => copies.push(Alike { clusters: vec![it.cluster().into()], work }),
            }
        }
        let stopped = world.has_stopped(key) || binding.is_some_and(|it| it.notes().down.is_some());
        Some(Self {
            workload,
            binding: key.name.clone(),
            version: binding.map(|it| it.meta.version.clone()).unwrap_or_default(),
            served: stopped || works.iter().any(Work::serves),
            stopped,
            leftovers: stray_works(world, key).map(|it| it.cluster().into()).collect(),
            copies,
        })
    }

    pub fn key(&self) -> Key {
        Key { namespace: self.workload.key.namespace.clone(), name: self.binding.clone() }
    }

    pub fn leftovers(&self) -> impl Iterator<Item = Leftover> {
        let workload = self.workload.clone();
        self.leftovers.iter().map(move |it| Leftover {
            workload: workload.clone(),
            cluster: it.clone(),
            work: Key::default(),
            has_work: true,
        })
    }

    /// Whether it is for the version of the binding that this world has, or for none if that has none.
    pub fn is_current(&self, world: &World) -> bool {
        world.binding(&self.key()).map_or("", |it| &it.meta.version) == &*self.version
    }

    /// Their names are made up, since only someone who can read the Works has a use for those.
    pub fn works(&self) -> impl Iterator<Item = Work> {
        let name: Arc<str> = self.key().to_string().into();
        self.copies.iter().flat_map(move |Alike { clusters, work }| {
            let (mut work, name, mut shape) = (work.clone(), name.clone(), Shape::clone(work));
            shape.kind = self.workload.kind.clone();
            (work.binding, work.shape) = (Some(self.key()), Arc::new(shape));
            clusters.iter().map(move |cluster| {
                let mut work = work.clone();
                work.key = Key { namespace: format!("{EXECUTION_SPACE_PREFIX}{cluster}").into(), name: name.clone() };
                work
            })
        })
    }
}

/// The defaults that apply in a namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    config_map: Arc<BTreeMap<String, String>>,
    namespace: BTreeMap<String, String>,
}

impl Settings {
    pub fn of(config: &Config, namespace: &str) -> Self {
        let own = config.namespaces.get(namespace).map(|it| it.annotations.clone());
        Self { config_map: config.data.clone(), namespace: own.unwrap_or_default() }
    }

    pub fn config(&self) -> Fact {
        Fact::Config(Key::default(), serde_json::from_value(json!({"data": self.config_map})).unwrap_or_default())
    }

    pub fn namespace(&self, name: &str) -> Fact {
        let meta = Meta { key: Key::new("", name), ..Meta::default() };
        Fact::Namespace(Namespace { meta, defaults: Defaults::read(self.namespace.clone()) })
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Page {
    /// One line of JSON for each binding.
    pub text: String,
    pub has_leftovers: bool,
}

/// The namespace whose summary has the bindings of this one. Moorline's own takes in those that have nowhere else to go.
pub fn place<'a>(world: &World, namespace: &'a str, home: &'a str) -> &'a str {
    if world.rules.open_since(namespace).is_some() { namespace } else { home }
}

/// Empty where there is nothing to say.
pub fn pages(world: &World, namespace: &str, home: &str) -> Vec<Page> {
    let is_home = namespace == home;
    let bindings = world.bindings_in(namespace).chain(world.bindings_in("").filter(|_| is_home)).map(|it| &it.meta.key);
    let outlived: Vec<&Key> = match is_home {
        true => world.outlived().filter(|it| place(world, &it.namespace, home) == home).collect(),
        false => world.outlived_in(namespace).collect(),
    };
    let has_policies = world.rules.policies_reaching(namespace).any(|it| !it.meta.key.cluster_wide());
    let mut pages = Vec::from_iter(has_policies.then(Page::default));
    for line in bindings.chain(outlived).filter_map(|key| Line::of(world, key)) {
        let text = serde_json::to_string(&line).unwrap_or_default() + "\n";
        if pages.last().is_none_or(|it| it.text.len() + text.len() > LARGEST_PAGE) {
            pages.push(Page::default());
        }
        if let Some(page) = pages.last_mut().filter(|_| text.len() <= LARGEST_PAGE) {
            page.text += &text;
            page.has_leftovers |= !line.leftovers.is_empty();
        }
    }
    pages.truncate(MOST_PAGES);
    pages
}

/// The lines of a page in this namespace. Its team can edit it, so it counts for no other, unless it is Moorline's own.
pub fn lines<'a>(text: &'a str, namespace: &'a str, home: &'a str) -> impl Iterator<Item = Line> {
    let lines = text.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok());
    lines.filter(move |it| namespace == home || *it.workload.key.namespace == *namespace)
}

/// Gives the world's bindings their Works. Returns those whose line is missing, or is for another version of them.
pub fn adopt(world: &mut World, lines: &[Line]) -> Vec<Workload> {
    let is_current = |it: &Line| it.is_current(world);
    let mut best = BTreeMap::new();
    // The pages are written one by one, so a line may be in two of them for a moment.
    for line in lines.iter().filter(|it| is_current(it) || world.binding(&it.key()).is_some()) {
        best.entry(line.key()).and_modify(|it| *it = if is_current(line) { line } else { *it }).or_insert(line);
    }
    let stale = world.bindings().filter(|it| !best.get(&it.meta.key).is_some_and(|line| is_current(line)));
    let stale = stale.map(|it| it.workload.clone()).collect();
    best.into_values().flat_map(Line::works).for_each(|work| world.suppose(Fact::Work(work)));
    stale
}
