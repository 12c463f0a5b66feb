//! Moorline's servers in the bed: run under the chart's own RBAC, with the webhook's replicas behind one address.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::SYSTEM_NAMESPACE;
use super::api::Api;
use super::fleet::Fleet;
use super::object::Object;
use super::processes::{flags, free_port};
use super::service::Service;
use super::shell::Shell;
use crate::{wait, workspace};

pub const FINALIZER: &str = "moorline.dev/hold";
pub const WEBHOOK: &str = "moorline-webhook";
pub const CONTROLLER: &str = "moorline-controller";

pub fn account() -> Object {
    Object::new("v1", "ServiceAccount", "moorline").within(SYSTEM_NAMESPACE)
}

pub fn lease() -> Object {
    Object::new("coordination.k8s.io/v1", "Lease", "moorline").within(SYSTEM_NAMESPACE)
}

pub fn config() -> Object {
    Object::new("v1", "ConfigMap", "moorline").within(SYSTEM_NAMESPACE)
}

pub fn secret() -> Object {
    Object::new("v1", "Secret", "moorline-tls").within(SYSTEM_NAMESPACE)
}

/// The mutating and the validating webhook configuration.
pub fn hooks() -> [Object; 2] {
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]
        .map(|kind| Object::new("admissionregistration.k8s.io/v1", kind, "moorline"))
}

/// An override that selects everything in `default`, and changes nothing.
pub fn probe() -> Object {
    Object::new(super::POLICY_API, "OverridePolicy", "probe").within("default").spec(serde_json::json!({}))
}

/// Succeeds if the API server calls the webhook. The hooks fail open, so only their effect shows that.
pub async fn admits(api: &Api) -> Result<()> {
    ensure!(api.dry_create(&probe()).await?.object()?.has_finalizer(FINALIZER), "a new override got no finalizer");
    Ok(())
}

/// One running webhook or controller.
#[derive(Clone)]
pub struct Replica {
    /// The name of its process and its log.
    pub name: String,
    /// Where a webhook listens.
    pub port: u16,
    pub probes: Api,
}

impl Replica {
    /// The sum of the series that start with `name`.
    pub async fn metric(&self, name: &str) -> Result<f64> {
        let text = self.probes.fetch("/metrics").await?.ok()?.text;
        let series = text.lines().filter(|line| line.starts_with(name));
        Ok(series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum())
    }
}

pub struct Moorline {
    fleet: Arc<Fleet>,
    service: Service,
    rights: OnceCell<()>,
    started: AtomicUsize,
    running: Mutex<Vec<Replica>>,
}

impl Moorline {
    /// Starts nothing yet, and leaves the control plane untouched.
    pub async fn new(fleet: Arc<Fleet>) -> Result<Self> {
        let service = Service::start().await?;
        Ok(Self { fleet, service, rights: OnceCell::new(), started: AtomicUsize::new(0), running: Mutex::default() })
    }

    /// Starts whichever of the servers are not running: two webhook replicas together, and one controller.
    pub async fn start(&self) -> Result<()> {
        if self.replicas(WEBHOOK).is_empty() {
            tokio::try_join!(self.start_webhook("--drain=0s"), self.start_webhook("--drain=0s"))?;
            self.wait_admitting().await?;
        }
        if self.replicas(CONTROLLER).is_empty() {
            self.start_controller("").await?;
            self.wait_leading().await?;
        }
        Ok(())
    }

    pub async fn start_webhook(&self, more_flags: &str) -> Result<Replica> {
        self.when_ready(self.launch(WEBHOOK, "moorline.kubeconfig", more_flags).await?).await
    }

    pub async fn start_controller(&self, more_flags: &str) -> Result<Replica> {
        self.when_ready(self.launch(CONTROLLER, "moorline.kubeconfig", more_flags).await?).await
    }

    /// Waits for a replica, and puts a webhook into the Service.
    pub async fn when_ready(&self, replica: Replica) -> Result<Replica> {
        self.fleet.servers.wait_ready(&replica.name, &replica.probes).await?;
        if replica.name.starts_with(WEBHOOK) {
            self.service.add(replica.port);
        }
        Ok(replica)
    }

    /// Starts a server with a kubeconfig from the bed's folder, and waits for nothing.
    pub async fn launch(&self, program: &str, kubeconfig: &str, more_flags: &str) -> Result<Replica> {
        self.launch_from(&self.fleet.servers.own_program(program)?, &[], kubeconfig, more_flags).await
    }

    /// The same for any build of a server, with variables as `NAME=VALUE`.
    pub async fn launch_from(
        &self,
        path: &Path,
        variables: &[String],
        kubeconfig: &str,
        more_flags: &str,
    ) -> Result<Replica> {
        let program = path.file_name().unwrap_or_default().to_string_lossy();
        self.rights.get_or_try_init(|| self.grant_rights()).await?;
        let (servers, port, probes) = (&self.fleet.servers, free_port()?, free_port()?);
        let mut arguments = format!("--kubeconfig={kubeconfig} --probe-listen=127.0.0.1:{probes} {more_flags}");
        if program == WEBHOOK {
            arguments += &format!(" --listen=127.0.0.1:{port} --url={}", self.url());
        }
        let name = format!("{program}-{}", self.started.fetch_add(1, Ordering::Relaxed) + 1);
        let command = [variables, &[path.to_string_lossy().into()], &flags(&arguments)].concat();
        servers.processes.start(&name, Path::new("env"), command)?;
        let replica =
            Replica { name, port, probes: Api::new(&format!("http://127.0.0.1:{probes}"), &servers.pki.ca, "")? };
        self.running.lock().push(replica.clone());
        Ok(replica)
    }

    async fn grant_rights(&self) -> Result<()> {
        let words = "template moorline -n karmada-system --set rbac.create=true --set rbac.importCrds=true
            --show-only templates/rbac.yaml";
        let rendered =
            Shell::tool(&self.fleet, "helm", words).path(&workspace::root().join("deploy/chart")).ok().await?;
        let Fleet { api, servers, .. } = &*self.fleet;
        api.apply_all(&Object::parse_all(&rendered.stdout)?).await?;
        servers.pki.kubeconfig("moorline", &api.url, &api.token(&account()).await?)?;
        Ok(())
    }

    /// The address that the API server calls.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.service.port)
    }

    /// The running replicas of [`WEBHOOK`] or [`CONTROLLER`], or of both for `moorline`.
    pub fn replicas(&self, program: &str) -> Vec<Replica> {
        self.running.lock().iter().filter(|replica| replica.name.starts_with(program)).cloned().collect()
    }

    /// Ends a replica as a crash would.
    pub fn kill(&self, replica: &Replica) {
        self.forget(replica);
        self.fleet.servers.processes.kill(&replica.name);
    }

    pub fn kill_all(&self, program: &str) {
        self.replicas(program).iter().for_each(|replica| self.kill(replica));
    }

    /// Stops a replica as a kubelet would. It must exit cleanly.
    pub async fn stop(&self, replica: &Replica) -> Result<()> {
        self.forget(replica);
        let status = self.fleet.servers.processes.terminate(&replica.name).await?;
        ensure!(status.success(), "{} answered SIGTERM with {status}", replica.name);
        Ok(())
    }

    pub async fn stop_all(&self, program: &str) -> Result<()> {
        futures::future::try_join_all(self.replicas(program).iter().map(|replica| self.stop(replica))).await.map(drop)
    }

    fn forget(&self, replica: &Replica) {
        self.service.remove(replica.port);
        self.running.lock().retain(|other| other.name != replica.name);
    }

    pub async fn admits(&self) -> Result<()> {
        admits(&self.fleet.api).await
    }

    pub async fn wait_admitting(&self) -> Result<()> {
        wait::until("the API server to call the webhook", || self.admits()).await
    }

    /// Waits until a controller renews the Lease, which a dead holder does not. Returns the holder.
    pub async fn wait_leading(&self) -> Result<String> {
        let since = Timestamp::now();
        wait::until("a controller to hold the Lease", || async {
            let lease = self.fleet.api.get(&lease()).await?;
            let holder = lease.text("/spec/holderIdentity");
            let renewed: Timestamp = lease.text("/spec/renewTime").parse()?;
            ensure!(!holder.is_empty() && renewed > since, "the Lease says {}", lease["spec"]);
            Ok(holder.to_owned())
        })
        .await
    }

    /// The CA bundle that the API server is told to trust, as PEM.
    pub async fn ca_bundle(&self) -> Result<String> {
        let [mutating, _] = hooks();
        let bundle =
            BASE64_STANDARD.decode(self.fleet.api.get(&mutating).await?.text("/webhooks/0/clientConfig/caBundle"))?;
        String::from_utf8(bundle).context("the CA bundle is not PEM")
    }

    /// The paths at which the API server calls the mutating and the validating hook for policies, with their token.
    pub async fn paths(&self) -> Result<Vec<String>> {
        let read = futures::future::try_join_all(hooks().map(async |it| self.fleet.api.get(&it).await)).await?;
        Ok(read.iter().map(|it| it.text("/webhooks/0/clientConfig/url").replace(&self.url(), "")).collect())
    }

    /// A client that calls one webhook replica directly, over HTTP/1.1, and trusts what the API server trusts.
    pub async fn dial(&self, replica: &Replica) -> Result<Api> {
        Api::new(&format!("https://127.0.0.1:{}", replica.port), &self.ca_bundle().await?, "")
    }

    /// The `moorline` command with the given words.
    pub fn command(&self, words: &str) -> Result<Shell> {
        Ok(Shell::new(&self.fleet, &self.fleet.servers.own_program("moorline")?, words))
    }
}
