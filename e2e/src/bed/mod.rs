//! The test bed: a Karmada control plane, member API servers and Moorline, all as processes on loopback.

pub mod api;
pub mod audit;
pub mod fleet;
pub mod journal;
pub mod karmada;
pub mod member;
pub mod moorline;
pub mod object;
pub mod pki;
pub mod pods;
pub mod processes;
pub mod rights;
pub mod servers;
pub mod service;
pub mod shell;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use self::fleet::{Fleet, Layout};
use self::karmada::Backend;
use self::moorline::Moorline;
use self::object::Object;
use crate::tools::Tools;

pub const SYSTEM_NAMESPACE: &str = "karmada-system";
pub const CLUSTER_NAMESPACE: &str = "karmada-cluster";
pub const POLICY_API: &str = "policy.karmada.io/v1alpha1";

pub fn namespace(name: &str) -> Object {
    Object::new("v1", "Namespace", name)
}

pub fn cluster(name: &str) -> Object {
    Object::new("cluster.karmada.io/v1alpha1", "Cluster", name)
}

pub fn crd(name: &str) -> Object {
    Object::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)
}

/// The URL of the Works that are meant for a member.
pub fn works_in(member: &str) -> String {
    format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{member}/works")
}

/// A running fleet, and a Moorline that is ready to be started in it.
pub struct Bed {
    pub fleet: Arc<Fleet>,
    pub moorline: Moorline,
}

impl Bed {
    /// Starts a fleet in a new folder, on the backend that the environment names.
    pub async fn start(tools: Tools, layout: Layout) -> Result<Self> {
        let backend = Backend::from_environment()?;
        let started = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        let folder = crate::workspace::cache().join(format!("runs/{started}-{}", std::process::id()));
        println!("Starting the test bed with {backend}, in {}", folder.display());
        let fleet = Fleet::start(&folder, tools, backend, layout).await;
        let fleet = Arc::new(fleet.with_context(|| format!("the bed did not start; see {}", folder.display()))?);
        Ok(Self { moorline: Moorline::new(fleet.clone()).await?, fleet })
    }

    /// Stops every process and removes the folder, or with `keep_logs` only what is large. Returns what is kept.
    pub fn finish(&self, keep_logs: bool) -> Option<PathBuf> {
        let servers = &self.fleet.servers;
        servers.processes.kill_all();
        for part in if keep_logs { &["etcd", "bin", "cache"][..] } else { &[""] } {
            // Leftovers are only untidy, and some of these may never have been made.
            let _ = fs::remove_dir_all(servers.folder.join(part));
        }
        keep_logs.then(|| servers.folder.clone())
    }
}
