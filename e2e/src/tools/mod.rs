//! Finds the Kubernetes programs that the test bed runs: on PATH, else from conda-forge, else by download.

mod conda;
pub mod download;

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace;

/// Every program that the bed needs.
pub const PROGRAMS: [&str; 5] = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm"];

/// Folders that together hold all of [`PROGRAMS`].
#[derive(Clone)]
pub struct Tools {
    folders: Vec<PathBuf>,
}

impl Tools {
    /// Finds the programs, and fetches them into the cache if any is missing.
    pub fn get() -> Result<Self> {
        let (from_conda, downloaded) = (workspace::cache().join("conda"), workspace::cache().join("downloads"));
        let places = [search_path(), vec![from_conda.join("bin")], vec![downloaded.clone()]];
        if let Some(tools) = places.iter().find_map(|folders| Self::among(folders)) {
            return Ok(tools);
        }
        let folder = match conda::install(&from_conda) {
            Ok(()) => from_conda.join("bin"),
            Err(error) => {
                eprintln!("Not using conda-forge: {error:#}");
                download::fetch_all(&download::releases(&download::Hosts::default())?, &downloaded)?;
                downloaded
            }
        };
        Self::among(std::slice::from_ref(&folder))
            .with_context(|| format!("{} lacks one of {}", folder.display(), PROGRAMS.join(", ")))
    }

    fn among(candidates: &[PathBuf]) -> Option<Self> {
        let needed: Vec<_> = PROGRAMS.iter().map(|name| holder(candidates, name)).collect::<Option<_>>()?;
        Some(Self { folders: candidates.iter().filter(|folder| needed.contains(folder)).cloned().collect() })
    }

    /// The full path of one of [`PROGRAMS`].
    pub fn program(&self, name: &str) -> PathBuf {
        holder(&self.folders, name).map_or_else(|| name.into(), |folder| folder.join(name))
    }

    /// The folders, joined as in PATH.
    pub fn prefix(&self) -> Result<OsString> {
        Ok(env::join_paths(&self.folders)?)
    }

    /// The present PATH, with the folders in front.
    pub fn path(&self) -> Result<OsString> {
        Ok(env::join_paths(self.folders.iter().cloned().chain(search_path()))?)
    }
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn holder<'a>(folders: &'a [PathBuf], name: &str) -> Option<&'a PathBuf> {
    folders.iter().find(|folder| is_executable(&folder.join(name)))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Runs a command to its end. What it prints goes to standard error, since standard output carries the PATH prefix.
fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status = command.stdout(std::io::stderr()).status().with_context(|| format!("cannot run {name}"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}
