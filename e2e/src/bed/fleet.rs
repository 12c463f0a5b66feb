//! A Karmada control plane and its members, and the things that happen to members: joining, leaving and failing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::try_join_all;
use serde_json::json;

use super::api::Api;
use super::journal::Journal;
use super::karmada::{AGENT, Backend};
use super::member::Member;
use super::object::Object;
use super::pki::ADMIN_TOKEN;
use super::processes::flags;
use super::servers::Servers;
use super::{CLUSTER_NAMESPACE, SYSTEM_NAMESPACE, audit, cluster, namespace};
use crate::tools::Tools;
use crate::wait;

/// The process name of Karmada's API server.
pub const API_SERVER: &str = "karmada";
pub const DRAIN: &str = "moorline.dev/drain";

/// What a fleet starts with.
#[derive(Default)]
pub struct Layout {
    /// Members that are joined from the start.
    pub joined: Vec<&'static str>,
    /// Members that run but have not joined.
    pub spare: Vec<&'static str>,
    /// Put into the control plane before Karmada starts, since it looks for new kinds only every 30 seconds.
    pub crds: Vec<Object>,
    /// Requests a second for real Karmada, in place of its default of 40.
    pub qps: Option<u32>,
}

pub struct Fleet {
    pub servers: Servers,
    pub backend: Backend,
    /// Karmada's API server, as its administrator.
    pub api: Api,
    pub kubeconfig: PathBuf,
    pub members: Vec<Member>,
    /// Every version of every ResourceBinding.
    pub bindings: Arc<Journal>,
}

impl Fleet {
    pub async fn start(folder: &Path, tools: Tools, backend: Backend, layout: Layout) -> Result<Self> {
        let servers = Servers::start(folder, tools).await?;
        let control_plane = async {
            audit::write_policy(folder)?;
            let (api, kubeconfig) = servers.api_server(API_SERVER, audit::FLAGS).await?;
            api.apply_all(&[namespace(SYSTEM_NAMESPACE), namespace(CLUSTER_NAMESPACE)]).await?;
            api.apply_all(&layout.crds).await?;
            backend.start_api(&servers, &api).await?;
            Ok((api, kubeconfig))
        };
        let members = try_join_all(layout.joined.iter().chain(&layout.spare).map(|name| Member::start(&servers, name)));
        let ((api, kubeconfig), members) = tokio::try_join!(control_plane, members)?;

        let arguments = "--kubeconfig=karmada.kubeconfig --secure-port=0 --leader-elect=false --kube-api-qps=200
            --kube-api-burst=300 --service-account-private-key-file=sa.key
            --controllers=namespace,garbagecollector,clusterrole-aggregation,serviceaccount-token";
        let name = "kube-controller-manager";
        servers.processes.start(name, &servers.tools.program(name), flags(arguments))?;
        backend.start_controllers(&servers, layout.qps.unwrap_or(40))?;

        let bindings = Journal::from_now(&api, "/apis/work.karmada.io/v1alpha2/resourcebindings").await?;
        let fleet = Self { servers, backend, api, kubeconfig, members, bindings };
        try_join_all(layout.joined.iter().map(|name| fleet.join(name))).await?;
        Ok(fleet)
    }

    pub fn member(&self, name: &str) -> Result<&Member> {
        self.members.iter().find(|member| member.name == name).with_context(|| format!("the bed has no member {name}"))
    }

    /// Registers a member in push mode, and waits until Karmada can use it.
    pub async fn join(&self, name: &str) -> Result<()> {
        let member = self.member(name)?;
        let impersonator = format!("{name}-impersonator");
        let secret = |name: &str, token: &str| {
            let data = json!({"caBundle": self.servers.pki.ca_base64(), "token": BASE64_STANDARD.encode(token)});
            Object::new("v1", "Secret", name).within(CLUSTER_NAMESPACE).with(json!({"data": data}))
        };
        self.api.apply_all(&[secret(name, ADMIN_TOKEN), secret(&impersonator, &member.impersonator_token)]).await?;
        let registration = cluster(name).spec(json!({
            "syncMode": "Push", "apiEndpoint": member.api.url, "id": name, "region": format!("{name}-region"),
            "secretRef": {"namespace": CLUSTER_NAMESPACE, "name": name},
            "impersonatorSecretRef": {"namespace": CLUSTER_NAMESPACE, "name": impersonator},
        }));
        self.api.call(http::Method::POST, &registration.collection(), &registration).await?.ok()?;
        self.wait_usable(name).await
    }

    /// Has a member's agent register it in pull mode, and waits until Karmada can use it.
    pub async fn join_by_agent(&self, name: &str) -> Result<()> {
        self.backend.start_agent(&self.servers, name)?;
        self.servers.processes.wait_ready(AGENT, || async { self.api.get(&cluster(name)).await.map(drop) }).await?;
        self.wait_usable(name).await
    }

    /// The agent must outlast the member's Works, since only it deletes their copies.
    pub async fn unjoin_by_agent(&self, name: &str) -> Result<()> {
        self.unjoin(name).await?;
        self.servers.processes.kill(AGENT);
        Ok(())
    }

    pub async fn unjoin(&self, name: &str) -> Result<()> {
        self.api.delete(&cluster(name)).await?;
        wait::until(&format!("{name} to leave"), || async {
            if self.api.find(&cluster(name)).await?.is_some() {
                let works = self.api.list(&super::works_in(name)).await?;
                anyhow::bail!("its Works are {:?}", works.iter().map(Object::name).collect::<Vec<_>>());
            }
            Ok(())
        })
        .await
    }

    /// Kills a member's API server, and waits until Karmada has tainted the cluster for eviction.
    pub async fn fail(&self, name: &str) -> Result<()> {
        self.servers.processes.kill(name);
        wait::until(&format!("{name} to be tainted"), || async {
            let cluster = self.api.get(&cluster(name)).await?;
            let evicts = cluster.items("/spec/taints").iter().any(|taint| taint["effect"] == "NoExecute");
            ensure!(evicts, "its taints are {}", cluster["spec"]["taints"]);
            Ok(())
        })
        .await
    }

    /// Starts a failed member again, and waits until Karmada can use it.
    pub async fn recover(&self, name: &str) -> Result<()> {
        self.servers.processes.resume(name)?;
        self.servers.wait_ready(name, &self.member(name)?.api).await?;
        self.wait_usable(name).await
    }

    /// Gives a member the taint with this key, or without an effect, takes it away.
    pub async fn taint(&self, name: &str, key: &str, effect: Option<&str>) -> Result<()> {
        wait::until(&format!("the taints of {name} to be written"), || async {
            let live = self.api.get(&cluster(name)).await?;
            let others = live.items("/spec/taints").iter().filter(|taint| taint["key"] != key).cloned();
            let taints: Vec<_> = others.chain(effect.map(|effect| json!({"key": key, "effect": effect}))).collect();
            let metadata = json!({"resourceVersion": live.text("/metadata/resourceVersion")});
            self.api.patch(&live, json!({"metadata": metadata, "spec": {"taints": taints}})).await.map(drop)
        })
        .await
    }

    /// Starts Karmada's API server again, and waits until it serves clusters too. [`Fleet::bindings`] cannot be resumed.
    pub async fn resume_api(&self) -> Result<()> {
        self.servers.processes.resume(API_SERVER)?;
        self.servers.wait_ready(API_SERVER, &self.api).await?;
        let clusters = cluster("").collection();
        wait::until("the cluster API", || self.api.list(&clusters)).await.map(drop)
    }

    pub fn is_up(&self, name: &str) -> bool {
        self.servers.processes.id(name).is_some()
    }

    async fn wait_usable(&self, name: &str) -> Result<()> {
        let usable = || async {
            let cluster = self.api.get(&cluster(name)).await?;
            ensure!(
                cluster.condition("Ready") == "True",
                "{name} has the conditions {}",
                cluster["status"]["conditions"]
            );
            ensure!(cluster.items("/spec/taints").is_empty(), "{name} has the taints {}", cluster["spec"]["taints"]);
            ensure!(!cluster.items("/status/apiEnablements").is_empty(), "{name} lists no APIs");
            Ok(())
        };
        self.servers.processes.wait_ready(super::karmada::CONTROLLER_MANAGER, usable).await
    }

    /// A revision that is later than every write so far, in any cluster.
    pub async fn revision(&self) -> Result<u64> {
        let mark = Object::new("v1", "ConfigMap", "clock").within(CLUSTER_NAMESPACE);
        Ok(self.api.apply(&mark.with(json!({"data": {"now": jiff::Timestamp::now()}}))).await?.revision())
    }
}
