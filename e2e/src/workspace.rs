//! The checkout that this program was built from: its folders, its built programs, and Cargo.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::tools::Tools;

/// The top of the checkout.
pub fn root() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}

fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Where fetched programs and the logs of runs are kept.
pub fn cache() -> PathBuf {
    target().join("e2e")
}

/// One of the workspace's programs: from `MOORLINE_BIN` if it is there, else as Cargo built it.
pub fn program(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("MOORLINE_BIN").map(PathBuf::from).into_iter().chain([target().join("debug")]);
    folders.map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// The folder with the servers of the last release.
pub fn previous() -> Option<PathBuf> {
    env::var_os("MOORLINE_PREVIOUS_BIN").and_then(|folder| std::path::absolute(folder).ok())
}

/// Runs Cargo at the top of the checkout, with the tools on PATH.
pub fn cargo(arguments: &[&str], tools: &Tools) -> Result<()> {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` sets these for this package. Build scripts that watch them, as ring's does, would run again.
    for (key, _) in env::vars_os() {
        if key.to_str().is_some_and(|key| key.starts_with("CARGO_PKG_") || key.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(key);
        }
    }
    let status = command.args(arguments).current_dir(root()).env("PATH", tools.path()?).status();
    ensure!(status.context("cannot run cargo")?.success(), "`cargo {}` failed", arguments.join(" "));
    Ok(())
}
