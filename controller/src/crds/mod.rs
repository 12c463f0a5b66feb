//! Imports and distributes CRDs. Both sides are watched as metadata, and a CRD is read whole only when it has changed.

mod board;
mod reconcile;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use moorline_karmada::act::Actor;
use moorline_karmada::cache::Cache;
use moorline_karmada::events::Recorder;
use moorline_karmada::watch::{Update, Watch};
use moorline_karmada::{Client, Collection, crds};
use moorline_model::answer::Reason;
use moorline_model::answer::{Event, State};
use moorline_model::crds::{Finding, distribute, import};
use moorline_model::objects::{Key, Kind, MetaOnly, Template};
use tokio::task::{AbortHandle, JoinSet};

pub use board::Board;
use board::Member;

/// CRDs worked on at once. Each may hold a few megabytes meanwhile.
const AT_ONCE: usize = 4;
const RETRY_FINDINGS: Duration = Duration::from_secs(5);

pub struct Crds {
    pub board: Arc<Board>,
    pub cache: Arc<Cache>,
    pub actor: Actor,
    /// Not rate-limited, for watches.
    pub watcher: Client,
    pub events: Recorder,
    pub home: String,
}

impl Crds {
    /// Works until it is dropped, which ends its watches too: only the leader reads the members.
    pub async fn lead(&self) {
        self.board.reset();
        let (mut watches, mut following) = (JoinSet::new(), BTreeMap::new());
        watches.spawn(follow_local(self.watcher.clone(), self.board.clone()));
        let (mut stored, mut told) = (crds::findings(&self.watcher, &self.home).await.ok(), Vec::new());
        let mut observing = false;
        loop {
            let work = self.board.take(AT_ONCE);
            if work.fleet_changed {
                self.follow_members(&mut watches, &mut following);
                self.tell_bad_settings(&mut told);
                let world = self.cache.world.read();
                let mode_changed = std::mem::replace(&mut observing, world.rules.config.observing()) != observing;
                self.board.touch_all(|crd| distribute::is_involved(&world, crd), mode_changed);
            }
            futures::future::join_all(work.names.iter().map(|name| self.reconcile(name))).await;
            for finding in self.board.news() {
                self.tell(
                    &finding.kind,
                    &finding.name,
                    &Event { reason: Reason::State(State::NotCopied), message: finding.reason, warning: true },
                );
            }
            let findings: Vec<Finding> = self.board.findings();
            if stored.as_ref().map_or(!findings.is_empty(), |stored| *stored != findings) {
                match crds::store_findings(&self.actor.client, &self.home, &findings).await {
                    Ok(()) => stored = Some(findings),
                    Err(error) => {
                        tracing::warn!(%error, "cannot store the findings for `moorline status`");
                        _ = tokio::time::timeout(RETRY_FINDINGS, self.board.changed()).await;
                        continue;
                    }
                }
            }
            self.board.changed().await;
        }
    }

    /// One watch for each ready member that has `import-crds`.
    fn follow_members(&self, watches: &mut JoinSet<()>, following: &mut BTreeMap<String, (Member, AbortHandle)>) {
        let mut wanted = BTreeMap::new();
        let mut down = Vec::new();
        let world = self.cache.world.read();
        for cluster in world.clusters().filter(|cluster| cluster.meta.deleted.is_none() && !cluster.is_joining()) {
            let (name, patterns) = (cluster.name().to_owned(), world.rules.config.of(cluster).import_crds().0);
            if !patterns.is_empty() && cluster.ready.is_some() {
                wanted.insert(name, Member { patterns, pull_mode: cluster.pull_mode });
            } else if !patterns.is_empty() {
                down.push((import::unreadable(&name, cluster.pull_mode, None, "it is not ready"), name));
            }
        }
        following.retain(|name, (member, watch)| {
            let stays = wanted.get(name) == Some(member);
            if !stays {
                watch.abort();
            }
            stays
        });
        while watches.try_join_next().is_some() {}
        self.board.set_members(|name| following.contains_key(name), down);
        for (name, member) in wanted {
            following.entry(name).or_insert_with_key(|name| {
                let watch = follow_member(self.watcher.clone(), self.board.clone(), name.clone(), member.clone());
                (member, watches.spawn(watch))
            });
        }
    }

    /// The ConfigMap and the Clusters have no task of their own, and no admission.
    fn tell_bad_settings(&self, told: &mut Vec<(Kind, Key, String)>) {
        let problems = self.cache.world.read().stray_problems(&self.home);
        for (kind, key, problem) in problems.iter().filter(|problem| !told.contains(problem)) {
            self.events.record(
                kind,
                key,
                "",
                &Event { reason: Reason::State(State::Invalid), message: problem.clone(), warning: true },
            );
        }
        *told = problems;
    }

    fn tell(&self, kind: &str, name: &str, note: &Event) {
        let (kind, uid) = match self.cache.world.read().cluster(name).filter(|_| kind == "Cluster") {
            Some(cluster) => (Kind::cluster(), cluster.meta.uid.clone()),
            None => (moorline_model::crds::kind(), self.board.local(name).map(|crd| crd.meta.uid).unwrap_or_default()),
        };
        self.events.record(&kind, &Key::new("", name), &uid, note);
    }
}

async fn follow_local(client: Client, board: Arc<Board>) {
    let follow = Watch::new(&client, Collection::crds().metadata()).in_pages_of(100).run(|event| match event {
        Update::Listed(key, json) | Update::Changed(key, json) => {
            let crd = serde_json::from_str::<MetaOnly>(json).ok();
            board.set_local(&key.name, crd.map(|crd| Template::new(&moorline_model::crds::kind(), crd.metadata)));
        }
        Update::Gone(key) => board.set_local(&key.name, None),
        Update::Current => board.set_listed(),
        Update::Failed(_) => {}
    });
    follow.await;
}

async fn follow_member(client: Client, board: Arc<Board>, name: String, member: Member) {
    let follow =
        Watch::new(&client, Collection::crds().metadata().in_member(&name)).in_pages_of(100).run(|event| match event {
            Update::Listed(key, _) | Update::Changed(key, _) if import::is_wanted(&member.patterns, &key.name) => {
                board.set_offered(&name, &key.name, true);
            }
            Update::Listed(..) | Update::Changed(..) => {}
            Update::Gone(key) => board.set_offered(&name, &key.name, false),
            Update::Current => board.set_member_problem(&name, None),
            Update::Failed(error) => {
                board.set_member_problem(
                    &name,
                    Some(import::unreadable(&name, member.pull_mode, error.code(), &error.to_string())),
                );
            }
        });
    follow.await;
}
