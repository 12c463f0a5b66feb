//! Installs the Kubernetes programs from conda-forge, with whichever of its clients the machine has.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

const CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];
const PACKAGES: [&str; 4] =
    ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16", "kubernetes-helm=4.2.0"];

/// Creates an environment at `prefix`, in place of whatever an interrupted attempt left there.
pub fn install(prefix: &Path) -> Result<()> {
    let path = super::search_path();
    let client = CLIENTS.into_iter().find(|client| super::holder(&path, client).is_some());
    let client = client.with_context(|| format!("none of {} is on PATH", CLIENTS.join(", ")))?;
    if prefix.exists() {
        fs::remove_dir_all(prefix).with_context(|| format!("cannot clear {}", prefix.display()))?;
    }
    eprintln!("Getting {} from conda-forge with {client}", PACKAGES.join(" "));
    let flags = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"];
    super::run(Command::new(client).args(flags).arg(prefix).args(PACKAGES))
}
