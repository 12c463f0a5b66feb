//! Plays a member's Deployment controller and kubelets: replicas that go do so at once, and new ones take time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::api::Api;
use super::journal::Event;
use super::object::Object;

const TICK: Duration = Duration::from_millis(100);
pub const IMAGE: &str = "/spec/template/spec/containers/0/image";

#[derive(Default)]
struct State {
    /// By namespace. Replicas elsewhere are ready at once.
    delays: HashMap<String, Duration>,
    /// The Deployments whose status is behind, by UID, with the time when their count last changed.
    behind: HashMap<String, (Object, Instant)>,
}

#[derive(Clone)]
pub struct Pods(Arc<Mutex<State>>);

impl Pods {
    pub fn start(api: &Api) -> Self {
        let pods = Self(Arc::default());
        let (api, state) = (api.clone(), Arc::downgrade(&pods.0));
        tokio::spawn(async move {
            while let Some(pods) = state.upgrade().map(Self) {
                for (deployment, ready) in pods.due() {
                    // A conflict brings a newer event, and a member that is down is tried again at the next tick.
                    let _ = api.patch_status(&deployment, status(&deployment, ready)).await;
                }
                sleep(TICK).await;
            }
        });
        pods
    }

    /// Sets how long new replicas take to become ready in a namespace. `Duration::MAX` is never.
    pub fn take(&self, namespace: &str, delay: Duration) {
        self.0.lock().delays.insert(namespace.into(), delay);
    }

    pub fn observe(&self, event: &Event) {
        let (deployment, behind) = (&event.object, &mut self.0.lock().behind);
        let (uid, wanted) = (deployment.text("/metadata/uid"), deployment.count("/spec/replicas"));
        let earlier = behind.remove(uid).filter(|(earlier, _)| earlier.count("/spec/replicas") == wanted);
        if !event.is_deletion() && !reports(deployment, wanted) {
            behind.insert(uid.into(), (deployment.clone(), earlier.map_or_else(Instant::now, |(_, since)| since)));
        }
    }

    /// The Deployments whose status should change now, each with its ready count.
    fn due(&self) -> Vec<(Object, u64)> {
        let state = self.0.lock();
        let due = state.behind.values().filter_map(|(deployment, since)| {
            let started = since.elapsed() >= state.delays.get(deployment.namespace()).copied().unwrap_or_default();
            let ready = if started { deployment.count("/spec/replicas") } else { ready_replicas(deployment) };
            (!reports(deployment, ready)).then(|| (deployment.clone(), ready))
        });
        due.collect()
    }
}

/// The replicas that serve. Those past a lowered count are already on their way out, whatever the status says.
pub fn ready_replicas(deployment: &Object) -> u64 {
    deployment.count("/status/readyReplicas").min(deployment.count("/spec/replicas"))
}

fn reports(deployment: &Object, ready: u64) -> bool {
    deployment.count("/status/observedGeneration") == deployment.count("/metadata/generation")
        && deployment.count("/status/readyReplicas") == ready
}

fn status(deployment: &Object, ready: u64) -> serde_json::Value {
    let wanted = deployment.count("/spec/replicas");
    // One new Pod never starts, and the old ones serve on.
    let is_stuck = deployment.text(IMAGE).contains("broken");
    json!({
        "metadata": {"resourceVersion": deployment.text("/metadata/resourceVersion")},
        "status": {
            "observedGeneration": deployment.count("/metadata/generation"),
            "replicas": wanted + u64::from(is_stuck), "updatedReplicas": if is_stuck { 1 } else { wanted },
            "readyReplicas": ready, "availableReplicas": ready, "unavailableReplicas": wanted - ready,
        },
    })
}
