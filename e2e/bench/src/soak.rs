//! Random creates, replacements, deletes and moves in several namespaces, while servers are killed and etcd is compacted.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::future::try_join_all;
use http::Method;
use moorline_e2e::bed::Bed;
use moorline_e2e::bed::api::Api;
use moorline_e2e::bed::moorline::{CONTROLLER, FINALIZER, Replica, WEBHOOK, account};
use moorline_e2e::bed::object::Object;
use moorline_e2e::harness::fixtures::{M1, deployment};
use moorline_e2e::wait::{self, LONG_PATIENCE};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::RwLock;

use crate::measure;
use crate::movers::{Way, keep_editing, keep_moving};

const USERS: usize = 10;
const LEASE_SECONDS: u64 = 3;
const FAULTS: [&str; 6] = [
    "kill the leader",
    "kill the webhook",
    "freeze the leader",
    "compact etcd",
    "kill the standby",
    "kill the API server",
];

pub async fn run(bed: &Bed, rounds: usize, seed: u64) -> Result<()> {
    bed.moorline.start_webhook("").await?;
    start_controller(bed).await?;
    start_controller(bed).await?;
    let (left, mut rng) = (AtomicUsize::new(rounds), Rng::with_seed(seed));
    let users = try_join_all((0..USERS).map(|index| User::new(bed, index, rng.fork()).play(&left)).collect::<Vec<_>>());
    let webhook = RwLock::new(());
    let movers = try_join_all(Way::ALL.map(|way| keep_moving(bed, way, &left, &webhook, rng.fork())));
    let editor = keep_editing(bed, &left, rng.fork());
    let (users, moves, edits, faults) = tokio::try_join!(users, movers, editor, inflict(bed, &left, &webhook, rng))?;
    try_join_all(users.iter().map(User::judge)).await?;
    let (writes, terms) = one_leader_at_a_time(bed)?;
    println!(
        "{rounds} rounds, {edits} staged edits and the moves {:?} under {faults:?}",
        Way::ALL.iter().zip(moves).collect::<Vec<_>>()
    );
    println!(
        "No reversion, no dip, no unasked removal, nothing left held; {writes} writes in {terms} terms, each by the Lease's holder"
    );
    Ok(())
}

/// Each has a token of its own, by which the audit log tells them apart.
async fn start_controller(bed: &Bed) -> Result<Replica> {
    let (api, name) = (&bed.fleet.api, format!("controller-{}", bed.fleet.servers.processes.names().len()));
    bed.fleet.servers.pki.kubeconfig(&name, &api.url, &wait::until("a token", || api_token(api)).await?)?;
    let flags = format!("--lease-duration={LEASE_SECONDS}s");
    bed.moorline.launch(CONTROLLER, &format!("{name}.kubeconfig"), &flags).await
}

async fn api_token(api: &Api) -> Result<String> {
    api.token(&account()).await
}

async fn controller(bed: &Bed, leading: bool) -> Result<Replica> {
    wait::until("a controller", || async {
        for replica in bed.moorline.replicas(CONTROLLER) {
            if (replica.metric("moorline_leader").await? == 1.0) == leading {
                return Ok(replica);
            }
        }
        anyhow::bail!("none has that role")
    })
    .await
}

async fn inflict(
    bed: &Bed,
    left: &AtomicUsize,
    webhook: &RwLock<()>,
    mut rng: Rng,
) -> Result<BTreeMap<&'static str, usize>> {
    let (servers, mut counts) = (&bed.fleet.servers, BTreeMap::new());
    for fault in FAULTS.into_iter().cycle().take_while(|_| left.load(Ordering::Relaxed) > 0) {
        tokio::time::sleep(Duration::from_millis(rng.u64(2000..7000))).await;
        *counts.entry(fault).or_default() += 1;
        match fault {
            "kill the leader" | "kill the standby" => {
                bed.moorline.kill(&controller(bed, fault.ends_with("leader")).await?);
                start_controller(bed).await?;
            }
            "kill the webhook" => {
                let _down = webhook.write().await;
                bed.moorline.kill_all(WEBHOOK);
                wait::seconds(2).await;
                bed.moorline.start_webhook("").await?;
            }
            "freeze the leader" => {
                let leader = controller(bed, true).await?;
                servers.processes.signal(&leader.name, Signal::STOP)?;
                wait::seconds(2 * LEASE_SECONDS).await;
                servers.processes.signal(&leader.name, Signal::CONT)?;
            }
            "compact etcd" => {
                let request = json!({"revision": bed.fleet.revision().await?});
                Api::new(&servers.etcd, &servers.pki.ca, "")?
                    .call(Method::POST, "/v3/kv/compaction", &request)
                    .await?
                    .ok()?;
            }
            _ => {
                servers.processes.kill("karmada");
                servers.processes.resume("karmada")?;
                servers.wait_ready("karmada", &bed.fleet.api).await?;
            }
        }
    }
    Ok(counts)
}

/// One namespace with a Deployment, and at times a policy and an override for it.
struct User<'a> {
    bed: &'a Bed,
    rng: Rng,
    web: Object,
    zero: Object,
    policy: Option<Object>,
    /// How often a `Withdraw` policy was deleted with no successor, and whether that is the last thing that happened.
    withdrawals: usize,
    is_withdrawn: bool,
}

impl<'a> User<'a> {
    fn new(bed: &'a Bed, index: usize, rng: Rng) -> Self {
        let namespace = format!("user-{index}");
        // A replacement has to fall within `settle`, even across a restart of the API server.
        let zero = measure::pair(&namespace, &[])[1].set("settle", "45s");
        Self {
            bed,
            rng,
            web: deployment("web", 3).within(&namespace),
            zero,
            policy: None,
            withdrawals: 0,
            is_withdrawn: true,
        }
    }

    async fn until(&self, what: &str, object: &Object, test: impl Fn(Option<&Object>) -> bool) -> Result<()> {
        let check = || async {
            ensure!(test(self.bed.fleet.api.find(object).await?.as_ref()), "it is not");
            Ok(())
        };
        wait::within(LONG_PATIENCE, &format!("{object} in {} to be {what}", object.namespace()), check).await
    }

    /// The promises start once the finalizer is on, which takes the controller if the webhook is down.
    async fn create(&self, object: &Object) -> Result<()> {
        self.until("gone", object, |it| it.is_none()).await?;
        wait::until("a create", || self.bed.fleet.api.apply(object)).await?;
        self.until("held", object, |it| it.is_some_and(|it| it.has_finalizer(FINALIZER))).await
    }

    async fn delete(&self, object: &Object) -> Result<()> {
        let delete = || async {
            ensure!([200, 404].contains(&self.bed.fleet.api.try_delete(object, json!({})).await?.code), "refused");
            Ok(())
        };
        wait::until("a delete", delete).await
    }

    async fn play(mut self, left: &AtomicUsize) -> Result<Self> {
        wait::until("a namespace", || measure::open_namespace(self.bed, self.web.namespace())).await?;
        wait::until("a template", || self.bed.fleet.api.apply(&self.web)).await?;
        while let Ok(round) = left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)) {
            let on_delete = if self.rng.u8(..3) == 0 { "Keep" } else { "Withdraw" };
            let next = measure::pair(self.web.namespace(), &[M1])[0].named(&format!("place-{round}"));
            let next = next.set("on-delete", on_delete).set("handover", "1s").set("settle", "1s");
            self.policy = match (self.policy.take(), self.rng.u8(..8)) {
                (None, _) => self.create(&self.zero).await.and(self.create(&next).await).map(|()| Some(next))?,
                (Some(old), 0..3) => self.create(&next).await.and(self.delete(&old).await).map(|()| Some(next))?,
                (Some(old), 3) => {
                    self.delete(&self.zero).await.and(self.create(&self.zero).await).map(|()| Some(old))?
                }
                (Some(old), order) => {
                    let [first, second] = if order % 2 == 0 { [&old, &self.zero] } else { [&self.zero, &old] };
                    self.delete(first).await.and(self.delete(second).await)?;
                    self.is_withdrawn = old["metadata"]["annotations"]["moorline.dev/on-delete"] == "Withdraw";
                    self.withdrawals += usize::from(self.is_withdrawn);
                    None
                }
            };
            if let Some(policy) = &self.policy {
                let is_stamped = |it: &Object| {
                    it.marks("moorline.dev/stamp").iter().any(|(_, stamp)| stamp.to_string().contains(policy.name()))
                };
                self.until("stamped", &self.web.binding(), |it| it.is_some_and(is_stamped)).await?;
            }
            tokio::time::sleep(Duration::from_millis(self.rng.u64(..5000))).await;
        }
        Ok(self)
    }

    async fn judge(&self) -> Result<()> {
        let (member, namespace) = (self.bed.fleet.member(M1)?, self.web.namespace());
        wait::within(LONG_PATIENCE, &format!("{namespace} to come to rest"), || async {
            for kind in measure::pair(namespace, &[]) {
                ensure!(
                    !self.bed.fleet.api.list(&kind.collection()).await?.iter().any(Object::is_terminating),
                    "a {} is held",
                    kind.kind()
                );
            }
            let (is_there, binding) =
                (member.api.find(&self.web).await?.is_some(), self.bed.fleet.api.get(&self.web.binding()).await?);
            match self.policy {
                Some(_) => ensure!(is_there && !binding.is_paused(), "it is missing or paused"),
                None => ensure!(!(is_there && self.is_withdrawn), "it is not withdrawn"),
            }
            Ok(())
        })
        .await?;
        let events = member.events(&self.web)?;
        ensure!(events.iter().all(|it| it.object.count("/spec/replicas") == 0), "{namespace} reverted");
        let removals = events.iter().filter(|it| it.is_deletion()).count();
        ensure!(
            removals <= self.withdrawals,
            "{namespace} was removed {removals} times, and {} were asked for",
            self.withdrawals
        );
        Ok(())
    }
}

/// Checks in the audit log that every write to Karmada's objects came from whoever last wrote the Lease.
fn one_leader_at_a_time(bed: &Bed) -> Result<(usize, usize)> {
    let log = std::fs::read_to_string(bed.fleet.servers.folder.join("audit.jsonl"))?;
    let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).map(Object);
    let mut writes: Vec<Object> =
        entries.filter(|it| ["create", "patch", "delete"].contains(&it.text("/verb"))).collect();
    writes.sort_by(|a, b| a.text("/requestReceivedTimestamp").cmp(b.text("/requestReceivedTimestamp")));
    let token_of =
        |write: &'_ Object| write["user"]["extra"].get("authentication.kubernetes.io/credential-id").cloned();
    // The webhook sets gates with no Lease. It was the first to write, when it made its certificate.
    let webhook = writes.iter().find(|it| it.text("/objectRef/resource") == "secrets").and_then(token_of);
    let (mut holder, mut counts) = (None, (0, 0));
    for write in writes.iter().filter(|it| it.text("/objectRef/resource") != "works" || token_of(it) != webhook) {
        let token = token_of(write).context("the audit log names no token")?;
        if write.text("/objectRef/resource") == "leases"
            && write.text("/objectRef/name") == "moorline"
            && write.count("/responseStatus/code") < 300
        {
            counts.1 += usize::from(holder.replace(token.clone()) != Some(token));
        } else if write.text("/objectRef/apiGroup").ends_with(".karmada.io") {
            ensure!(holder == Some(token), "a controller without the Lease sent {}", write.0);
            counts.0 += 1;
        }
    }
    Ok(counts)
}
