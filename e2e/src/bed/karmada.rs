//! Starts Karmada's own programs, or the stand-in for them, with failover on and every timer short.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::api::Api;
use super::object::Object;
use super::processes::{flags, free_port};
use super::servers::Servers;
use super::{POLICY_API, cluster};

/// The process names of the two programs that scenarios stop and start.
pub const CONTROLLER_MANAGER: &str = "karmada-controller-manager";
pub const SCHEDULER: &str = "karmada-scheduler";
/// The process name of the agent. The bed has at most one member in pull mode.
pub const AGENT: &str = "karmada-agent";

const CRDS: &str = "charts/karmada/_crds/bases";
const KUBECONFIG: &str = "--kubeconfig=karmada.kubeconfig";
const QUICK_STATUS: &str =
    "--cluster-status-update-frequency=2s --cluster-failure-threshold=2s --cluster-success-threshold=2s";
const UNOBSERVED: &str = "--metrics-bind-address=0 --health-probe-bind-address=0 --leader-elect=false";

/// What plays Karmada.
pub enum Backend {
    StandIn,
    Real { programs: PathBuf, source: PathBuf },
}

impl Backend {
    pub fn from_environment() -> Result<Self> {
        let folder = |key| env::var_os(key).filter(|value| !value.is_empty()).map(std::path::absolute).transpose();
        match (folder("KARMADA_BIN")?, folder("KARMADA_SRC")?) {
            (Some(programs), Some(source)) => Ok(Self::Real { programs, source }),
            (None, None) => Ok(Self::StandIn),
            _ => bail!("real Karmada needs both KARMADA_BIN and KARMADA_SRC"),
        }
    }

    /// Whether this is a real release, and has a program of this name.
    pub fn has_program(&self, name: &str) -> bool {
        matches!(self, Self::Real { programs, .. } if programs.join(name).exists())
    }

    /// Whether this is a real release, and one of its CRDs has a field, or allows a value, of this name.
    pub fn has_field(&self, name: &str) -> Result<bool> {
        let Self::Real { source, .. } = self else { return Ok(false) };
        let lines = [format!("{name}:"), format!("- {name}")];
        for file in files_under(&source.join(CRDS))? {
            if fs::read_to_string(file)?.lines().any(|line| lines.iter().any(|wanted| wanted == line.trim())) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Installs Karmada's kinds, its webhook and the cluster API.
    pub async fn start_api(&self, servers: &Servers, api: &Api) -> Result<()> {
        let name = match self {
            Self::Real { programs, source } => start_real_api(servers, api, programs, source).await?,
            Self::StandIn => {
                let arguments = format!("api {KUBECONFIG} --port={} --cert-dir=.", free_port()?);
                servers.processes.start("karmada-api", &servers.own_program("karmada-standin")?, flags(&arguments))?;
                "karmada-api"
            }
        };
        let clusters = cluster("").collection();
        servers.processes.wait_ready(name, || async { api.list(&clusters).await.map(drop) }).await?;
        crate::wait::until("Karmada's webhook", || taint_clusters_that_are_down(api)).await
    }

    /// Starts the controller manager and the scheduler. Real ones send up to `qps` requests a second.
    pub fn start_controllers(&self, servers: &Servers, qps: u32) -> Result<()> {
        let Self::Real { programs, .. } = self else {
            let program = servers.own_program("karmada-standin")?;
            servers.processes.start(
                CONTROLLER_MANAGER,
                &program,
                flags(&format!("controller-manager {KUBECONFIG}")),
            )?;
            return servers.processes.start(SCHEDULER, &program, flags(&format!("scheduler {KUBECONFIG}")));
        };
        // A release refuses to start with a gate that it does not know.
        let affinity = if self.has_field("workloadAffinity")? { ",WorkloadAffinity=true" } else { "" };
        let gates = format!("--feature-gates=Failover=true,MultiClusterService=true{affinity}");
        let burst = qps * 3 / 2;
        let rate = format!("--kube-api-qps={qps} --kube-api-burst={burst}");
        let manager = format!(
            "{UNOBSERVED} {rate} --cluster-api-qps={qps} --cluster-api-burst={burst}
            {QUICK_STATUS} --cluster-monitor-period=2s {gates} --enable-no-execute-taint-eviction=true
            --failover-eviction-timeout=1s --resource-eviction-rate=100"
        );
        start_real(servers, programs, "controller-manager", &manager)?;
        let (metrics, health) = (free_port()?, free_port()?);
        let scheduler = format!(
            "{rate} {gates} --leader-elect=false --metrics-bind-address=127.0.0.1:{metrics}
            --health-probe-bind-address=127.0.0.1:{health}"
        );
        start_real(servers, programs, "scheduler", &scheduler)
    }

    /// Starts a member's agent, which registers it in pull mode. It reports no secrets, so no proxy reaches the member.
    pub fn start_agent(&self, servers: &Servers, member: &str) -> Result<()> {
        let Self::Real { programs, .. } = self else { bail!("the stand-in has no pull mode") };
        let arguments = format!(
            "--kubeconfig={member}.kubeconfig --karmada-kubeconfig=karmada.kubeconfig --cluster-name={member}
            --report-secrets=None {UNOBSERVED} {QUICK_STATUS}"
        );
        servers.processes.start(AGENT, &programs.join("agent"), flags(&arguments))
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StandIn => write!(formatter, "the stand-in for Karmada"),
            Self::Real { programs, .. } => write!(formatter, "Karmada from {}", programs.display()),
        }
    }
}

/// Returns the name of the process that serves the cluster API.
async fn start_real_api(servers: &Servers, api: &Api, programs: &Path, source: &Path) -> Result<&'static str> {
    for file in files_under(&source.join(CRDS))? {
        api.apply_all(&Object::parse_all(&fs::read_to_string(file)?)?).await?;
    }
    let (hook, aggregated, etcd) = (free_port()?, free_port()?, &servers.etcd);
    let arguments = format!(
        "--authentication-kubeconfig=karmada.kubeconfig --authorization-kubeconfig=karmada.kubeconfig
        --etcd-servers={etcd} --etcd-compaction-interval=0 --secure-port={aggregated} --bind-address=127.0.0.1
        --tls-cert-file=tls.crt --tls-private-key-file=tls.key --enable-priority-and-fairness=false"
    );
    start_real(servers, programs, "aggregated-apiserver", &arguments)?;
    let arguments = format!(
        "{UNOBSERVED} --bind-address=127.0.0.1 --secure-port={hook} --cert-dir=. --allow-no-execute-taint-policy=true
        --default-not-ready-toleration-seconds=1 --default-unreachable-toleration-seconds=1"
    );
    start_real(servers, programs, "webhook", &arguments)?;

    for file in ["karmada-aggregated-apiserver-apiservice.yaml", "webhook-configuration.yaml"] {
        let path = source.join("artifacts/deploy").join(file);
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let text = text.replace("{{caBundle}}", &servers.pki.ca_base64());
        let text = text.replace("karmada-webhook.karmada-system.svc:443", &format!("127.0.0.1:{hook}"));
        for object in Object::parse_all(&text)? {
            let on_loopback = match object.kind() {
                "APIService" => object.spec(json!({"service": {"port": aggregated}})),
                "Service" => object.spec(json!({"externalName": "localhost"})),
                _ => object,
            };
            api.apply(&on_loopback).await?;
        }
    }
    Ok("karmada-aggregated-apiserver")
}

/// Starts one of Karmada's programs with those of the flags that its release knows.
fn start_real(servers: &Servers, programs: &Path, name: &str, wanted: &str) -> Result<()> {
    let program = programs.join(name);
    let help = Command::new(&program).arg("--help").output();
    let help = help.with_context(|| format!("cannot run {}", program.display()))?;
    let help = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned();
    let mut arguments = flags(&format!("{KUBECONFIG} {wanted}"));
    arguments.retain(|flag| help.split_whitespace().any(|word| flag.split('=').next() == Some(word)));
    servers.processes.start(&format!("karmada-{name}"), &program, arguments)
}

/// From 1.14 nothing is evicted without such a policy. Earlier releases lack the kind and add the taint themselves.
async fn taint_clusters_that_are_down(api: &Api) -> Result<()> {
    let ready_is = |values| json!([{"conditionType": "Ready", "operator": "In", "statusValues": values}]);
    let policy = Object::new(POLICY_API, "ClusterTaintPolicy", "failover").spec(json!({
        "addOnConditions": ready_is(json!(["False", "Unknown"])),
        "removeOnConditions": ready_is(json!(["True"])),
        "taints": [{"key": "e2e.test/down", "effect": "NoExecute"}],
    }));
    if api.find(&super::crd("clustertaintpolicies.policy.karmada.io")).await?.is_some() {
        api.apply(&policy).await?;
    }
    Ok(())
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() { files.extend(files_under(&path)?) } else { files.push(path) }
    }
    Ok(files)
}
