//! The Kubernetes servers of a bed: one etcd, and any number of API servers on top of it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::api::Api;
use super::pki::{ADMIN_TOKEN, Pki};
use super::processes::{Processes, flags, free_port};
use crate::tools::Tools;
use crate::workspace;

pub struct Servers {
    /// Holds the logs, keys and kubeconfigs, and is every process's working directory.
    pub folder: PathBuf,
    pub tools: Tools,
    pub pki: Pki,
    pub processes: Processes,
    pub etcd: String,
}

impl Servers {
    pub async fn start(folder: &Path, tools: Tools) -> Result<Self> {
        copy_programs(&folder.join("bin"))?;
        let (pki, processes) = (Pki::create(folder)?, Processes::new(folder));
        let (etcd, peers) = (format!("http://127.0.0.1:{}", free_port()?), free_port()?);
        // The data is thrown away, so waiting for the disk buys nothing.
        let arguments = format!(
            "--data-dir=etcd --listen-client-urls={etcd} --advertise-client-urls={etcd}
            --listen-peer-urls=http://127.0.0.1:{peers} --unsafe-no-fsync --quota-backend-bytes=8000000000"
        );
        processes.start("etcd", &tools.program("etcd"), flags(&arguments))?;
        let health = Api::new(&etcd, &pki.ca, "")?;
        processes.wait_ready("etcd", || async { health.fetch("/health").await?.ok().map(drop) }).await?;
        Ok(Self { folder: folder.to_owned(), tools, pki, processes, etcd })
    }

    /// Starts an API server, and returns an administrator's client and kubeconfig once it is ready.
    pub async fn api_server(&self, name: &str, more_flags: &str) -> Result<(Api, PathBuf)> {
        let (port, etcd) = (free_port()?, &self.etcd);
        let arguments = format!(
            "--etcd-servers={etcd} --etcd-prefix=/{name} --etcd-compaction-interval=0 --secure-port={port}
            --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
            --tls-cert-file=tls.crt --tls-private-key-file=tls.key --client-ca-file=ca.crt --token-auth-file=tokens.csv
            --authorization-mode=RBAC --service-account-issuer=https://fleet.test --service-account-key-file=sa.pub
            --service-account-signing-key-file=sa.key --service-cluster-ip-range=10.96.0.0/12
            --disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount,TaintNodesByCondition
            --enable-priority-and-fairness=false
            --proxy-client-cert-file=proxy.crt --proxy-client-key-file=proxy.key --requestheader-client-ca-file=ca.crt
            --requestheader-allowed-names=front-proxy-client --requestheader-username-headers=X-Remote-User
            --requestheader-group-headers=X-Remote-Group --requestheader-extra-headers-prefix=X-Remote-Extra-
            {more_flags}"
        );
        self.processes.start(name, &self.tools.program("kube-apiserver"), flags(&arguments))?;
        let url = format!("https://127.0.0.1:{port}");
        let api = Api::new(&url, &self.pki.ca, ADMIN_TOKEN)?;
        self.wait_ready(name, &api).await?;
        Ok((api, self.pki.kubeconfig(name, &url, ADMIN_TOKEN)?))
    }

    /// Waits until the process `name` answers `/readyz` at `api`.
    pub async fn wait_ready(&self, name: &str, api: &Api) -> Result<()> {
        self.processes.wait_ready(name, || async { api.fetch("/readyz").await?.ok().map(drop) }).await
    }

    /// This bed's copy of one of the workspace's programs.
    pub fn own_program(&self, name: &str) -> Result<PathBuf> {
        let copy = self.folder.join("bin").join(name);
        ensure!(copy.exists(), "{name} is not built: run `cargo build --workspace`, or set MOORLINE_BIN");
        Ok(copy)
    }
}

/// Copies the programs that are built, so that a build during the run changes nothing. It must come before any child
/// is started: one that inherits a file which is open for writing keeps that file from being run.
fn copy_programs(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for name in ["moorline", "moorline-webhook", "moorline-controller", "karmada-standin"] {
        if let Some(built) = workspace::program(name) {
            fs::copy(&built, folder.join(name)).with_context(|| format!("cannot copy {}", built.display()))?;
        }
    }
    Ok(())
}
