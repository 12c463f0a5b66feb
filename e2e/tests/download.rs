//! The download of the Kubernetes programs, against a server on loopback that is laid out like the real hosts.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use axum::http::{StatusCode, Uri};
use moorline_e2e::tools::PROGRAMS;
use moorline_e2e::tools::download::{Hosts, Release, checksum, fetch_all, releases};
use tempfile::TempDir;

const SCRIPT: &str = "#!/bin/sh\necho works\n";

fn contents(release: &Release) -> Vec<u8> {
    if release.members.is_empty() {
        return SCRIPT.into();
    }
    let tree = TempDir::new().unwrap();
    for member in &release.members {
        let path = tree.path().join(member);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, SCRIPT).unwrap();
    }
    Command::new("tar").args(["-czf", "-"]).args(&release.members).current_dir(&tree).output().unwrap().stdout
}

/// Serves every release, lets `spoil` edit or drop each file by its path, and downloads into `folder`.
fn download(folder: &Path, spoil: impl Fn(&str, Vec<u8>) -> Option<Vec<u8>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    let releases = releases(&Hosts { envtest: base.clone(), kubernetes: base.clone(), helm: base.clone() }).unwrap();

    let mut files = HashMap::new();
    for release in &releases {
        let (path, bytes) = (release.url.strip_prefix(&base).unwrap(), contents(release));
        let sums = format!("{}  {path}\n", checksum(release.algorithm, &bytes));
        for (path, bytes) in [(format!("{path}{}", release.checksum_suffix), sums.into()), (path.to_owned(), bytes)] {
            files.extend(spoil(&path, bytes).map(|bytes| (path, bytes)));
        }
    }
    let serve = move |uri: Uri| std::future::ready(files.get(uri.path()).cloned().ok_or(StatusCode::NOT_FOUND));
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
    fetch_all(&releases, folder)
}

#[test]
fn every_program_arrives_ready_to_run() {
    let folder = TempDir::new().unwrap();
    download(folder.path(), |_, bytes| Some(bytes)).unwrap();
    for program in PROGRAMS {
        assert_eq!(Command::new(folder.path().join(program)).output().unwrap().stdout, b"works\n", "{program}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), PROGRAMS.len(), "scratch files are removed");
}

#[test]
fn a_file_that_differs_from_its_checksum_is_not_installed() {
    let folder = TempDir::new().unwrap();
    let cut_short =
        |path: &str, bytes| Some(if path.ends_with("kube-controller-manager") { b"#!".into() } else { bytes });
    let error = format!("{:#}", download(folder.path(), cut_short).unwrap_err());
    assert!(error.contains("kube-controller-manager: its checksum is"), "{error}");
    assert!(!folder.path().join("kube-controller-manager").exists());
}

#[test]
fn a_file_without_a_checksum_is_not_installed() {
    let folder = TempDir::new().unwrap();
    let error = download(folder.path(), |path, bytes| (!path.ends_with(".sha512")).then_some(bytes)).unwrap_err();
    assert!(error.to_string().contains("envtest"), "{error}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
