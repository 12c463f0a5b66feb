//! Downloads the Kubernetes programs from their projects' releases, with `curl` and `tar`.
//!
//! A program reaches the cache only after its file matched the checksum published beside it.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use ring::digest::{self, Algorithm, SHA256, SHA512};

const KUBERNETES: &str = "v1.34.1";
const HELM: &str = "v4.2.0";

/// The base URL of each project's downloads.
pub struct Hosts {
    pub envtest: String,
    pub kubernetes: String,
    pub helm: String,
}

impl Default for Hosts {
    fn default() -> Self {
        Self {
            envtest: "https://github.com/kubernetes-sigs/controller-tools/releases/download".into(),
            kubernetes: "https://dl.k8s.io/release".into(),
            helm: "https://get.helm.sh".into(),
        }
    }
}

/// One file to download.
pub struct Release {
    pub url: String,
    /// Appended to the URL, this names the checksum file.
    pub checksum_suffix: &'static str,
    pub algorithm: &'static Algorithm,
    /// The programs' paths inside the archive. Empty if the file is the program itself.
    pub members: Vec<String>,
}

/// The files that hold every program, for this machine.
pub fn releases(hosts: &Hosts) -> Result<Vec<Release>> {
    let arch = match (OS, ARCH) {
        ("linux", "x86_64") => "amd64",
        ("linux", "aarch64") => "arm64",
        _ => bail!("no downloads for {OS} on {ARCH}: put {} on PATH", super::PROGRAMS.join(", ")),
    };
    Ok(vec![
        Release {
            url: format!("{}/envtest-{KUBERNETES}/envtest-{KUBERNETES}-linux-{arch}.tar.gz", hosts.envtest),
            checksum_suffix: ".sha512",
            algorithm: &SHA512,
            members: ["etcd", "kube-apiserver", "kubectl"]
                .map(|name| format!("controller-tools/envtest/{name}"))
                .into(),
        },
        Release {
            url: format!("{}/{KUBERNETES}/bin/linux/{arch}/kube-controller-manager", hosts.kubernetes),
            checksum_suffix: ".sha256",
            algorithm: &SHA256,
            members: Vec::new(),
        },
        Release {
            url: format!("{}/helm-{HELM}-linux-{arch}.tar.gz", hosts.helm),
            checksum_suffix: ".sha256sum",
            algorithm: &SHA256,
            members: vec![format!("linux-{arch}/helm")],
        },
    ])
}

/// Puts the programs of every release into `folder`.
pub fn fetch_all(releases: &[Release], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    releases
        .iter()
        .try_for_each(|release| fetch(release, folder).with_context(|| format!("cannot get {}", release.url)))
}

/// The digest in lower-case hexadecimal, as checksum files have it.
pub fn checksum(algorithm: &'static Algorithm, bytes: &[u8]) -> String {
    digest::digest(algorithm, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn fetch(release: &Release, folder: &Path) -> Result<()> {
    eprintln!("Downloading {}", release.url);
    let scratch = tempfile::tempdir_in(folder)?;
    let (file, sums) = (scratch.path().join(last_part(&release.url)), scratch.path().join("checksum"));
    curl(&format!("{}{}", release.url, release.checksum_suffix), &sums)?;
    curl(&release.url, &file)?;

    let published = fs::read_to_string(sums)?;
    let published = published.split_whitespace().next().context("the checksum file is empty")?;
    let actual = checksum(release.algorithm, &fs::read(&file)?);
    ensure!(published.eq_ignore_ascii_case(&actual), "its checksum is {actual}, but {published} is published");

    if release.members.is_empty() {
        return install(&file, &folder.join(last_part(&release.url)));
    }
    super::run(Command::new("tar").arg("-xzf").arg(&file).arg("-C").arg(scratch.path()).args(&release.members))?;
    release.members.iter().try_for_each(|path| install(&scratch.path().join(path), &folder.join(last_part(path))))
}

fn curl(url: &str, file: &Path) -> Result<()> {
    let flags = ["--fail", "--silent", "--show-error", "--location", "--retry", "3", "--connect-timeout", "30"];
    super::run(Command::new("curl").args(flags).arg("--output").arg(file).arg(url))
}

fn install(from: &Path, to: &Path) -> Result<()> {
    fs::set_permissions(from, fs::Permissions::from_mode(0o755))?;
    Ok(fs::rename(from, to)?)
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
