//! Builds a folder as `kubectl apply -k` does.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail, ensure};
use moorline_model::manifest::texts;
use serde_json::Value;

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The kustomization of a folder, or the path itself if it is one.
pub fn find(path: &Path) -> Option<PathBuf> {
    let is_one = path.is_file() && path.file_name().is_some_and(|name| NAMES.iter().any(|it| name == *it));
    // `Path::parent` of a bare file name is empty, which is no folder to build.
    is_one
        .then(|| Path::new(".").join(path))
        .or_else(|| NAMES.iter().map(|name| path.join(name)).find(|it| it.is_file()))
}

/// The files and folders outside their own that these kustomizations build on. Such a base is not applied by itself.
pub fn parts(kustomizations: &[PathBuf]) -> BTreeSet<PathBuf> {
    let of = |file: &PathBuf| {
        let read: Value = serde_saphyr::from_str(&std::fs::read_to_string(file).ok()?).ok()?;
        let folder = file.parent()?.canonicalize().ok()?;
        let named = ["resources", "bases", "components"].into_iter().flat_map(|field| texts(&read[field]));
        let found = named.filter_map(|it| folder.join(it).canonicalize().ok());
        Some(found.filter(|it| !folder.starts_with(it)).collect::<Vec<_>>())
    };
    kustomizations.iter().filter_map(of).flatten().collect()
}

pub fn build(folder: &Path) -> anyhow::Result<Vec<u8>> {
    // An absolute path cannot pass for a flag or for a URL.
    let path = folder.canonicalize().with_context(|| folder.display().to_string())?;
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let output = match Command::new(program).arg(verb).arg(&path).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            output => output.with_context(|| format!("cannot run {program}"))?,
        };
        ensure!(
            output.status.success(),
            "`{program} {verb} {}` failed: {}",
            folder.display(),
            String::from_utf8_lossy(&output.stderr).trim()
        );
        return Ok(output.stdout);
    }
    bail!("{} has a kustomization, and neither kustomize nor kubectl is on PATH to build it", folder.display())
}
