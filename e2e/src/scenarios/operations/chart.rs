//! The chart and the rendered manifests, against a real API server. A member plays the host cluster.
//!
//! No Pod runs there, so this shows that the objects are accepted, and that the programs take the chart's flags. The
//! [chart test](crate::chart) runs them.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::bed::moorline::{CONTROLLER, WEBHOOK};
use crate::bed::object::Object;
use crate::bed::shell::Shell;
use crate::bed::{SYSTEM_NAMESPACE, namespace};
use crate::harness::fixtures::{M1, M2};
use crate::harness::{Case, Scenario};
use crate::{scenarios, workspace};

pub fn steady() -> Vec<Scenario> {
    scenarios![operations:
        the_chart_installs_with_its_defaults_under_the_restricted_profile,
        each_preset_mounts_its_kubeconfig_secret,
        the_optional_parts_render_and_bad_values_are_refused,
        the_rendered_manifests_match_the_chart_and_are_accepted,
        the_own_identity_script_gives_a_kubeconfig_with_few_rights,
        the_own_identity_script_removes_all_that_it_made,
        a_release_has_checksums_and_a_krew_manifest,
    ]
}

fn helm(t: &Case, words: &str) -> Shell {
    t.tool("helm", &format!("{words} --kubeconfig {M2}.kubeconfig"))
}

fn with_chart(command: Shell) -> Shell {
    command.path(&workspace::root().join("deploy/chart"))
}

async fn objects(command: Shell) -> Result<Vec<Object>> {
    Object::parse_all(&command.ok().await?.stdout)
}

fn of_kind<'a>(objects: &'a [Object], kind: &str) -> Result<&'a Object> {
    objects.iter().find(|object| object.kind() == kind).with_context(|| format!("there is no {kind}"))
}

fn script(t: &Case, name: &str, words: &str) -> Result<Shell> {
    let path = t.bed.fleet.servers.tools.path()?;
    Ok(Shell::new(&t.bed.fleet, &workspace::root().join("deploy").join(name), words)
        .env("PATH", &path.to_string_lossy()))
}

async fn the_chart_installs_with_its_defaults_under_the_restricted_profile(t: Case) -> Result<()> {
    let host = t.member(M2)?;
    host.apply(&namespace(&t.namespace).label("pod-security.kubernetes.io/enforce", "restricted")).await?;
    with_chart(helm(&t, "install moorline")).ok().await?;
    let (installed, hooks) =
        (objects(helm(&t, "get manifest moorline")).await?, objects(helm(&t, "get hooks moorline")).await?);
    let (servers, job) = (host.get(of_kind(&installed, "Deployment")?).await?, of_kind(&hooks, "Job")?);
    host.get(of_kind(&installed, "PodDisruptionBudget")?).await?;
    ensure!(servers.count("/spec/replicas") == 2, "it has {} replicas", servers["spec"]["replicas"]);
    ensure!(!servers.items("/spec/template/spec/topologySpreadConstraints").is_empty(), "the replicas are not spread");
    for container in servers.items("/spec/template/spec/containers") {
        let parts = [&container["livenessProbe"], &container["resources"]["requests"]];
        let decides_readiness = container["readinessProbe"].is_object();
        ensure!(decides_readiness == (container["name"] == "webhook"), "the webhook alone must decide readiness");
        ensure!(parts.iter().all(|part| part.is_object()), "{} lacks a probe or its requests", container["name"]);
    }
    let uninstalls =
        job.items("/spec/template/spec/containers/0/args").starts_with(&[json!("uninstall"), json!("--yes")]);
    ensure!(uninstalls && job["metadata"]["annotations"]["helm.sh/hook"] == "pre-delete", "the hook is {}", job.0);

    for owner in [&servers, job] {
        let pod =
            Object::new("v1", "Pod", "probe").within(&t.namespace).spec(owner["spec"]["template"]["spec"].clone());
        host.dry_create(&pod).await?.ok()?;
        for container in pod.items("/spec/containers").iter().cloned().map(Object) {
            let words: Vec<_> = container.items("/args").iter().filter_map(|word| word.as_str()).collect();
            let program = t.bed.fleet.servers.own_program(container.text("/command/0"))?;
            // The flags before `--help` are parsed, and nothing starts.
            Shell::new(&t.bed.fleet, &program, &format!("{} --help", words.join(" "))).ok().await?;
        }
    }
    helm(&t, "uninstall moorline --no-hooks").ok().await.map(drop)
}

async fn each_preset_mounts_its_kubeconfig_secret(t: Case) -> Result<()> {
    for (values, secret, key) in [
        ("karmada.preset=helm", "karmada-kubeconfig", "kubeconfig"),
        ("karmada.preset=operator", "karmada-admin-config", "karmada.config"),
        ("karmada.preset=operator,karmada.name=demo", "demo-karmada-admin-config", "karmada.config"),
        ("karmada.preset=karmadactl", "karmada-controller-manager-config", "karmada.config"),
        ("karmada.preset=scripts", "karmada-controller-manager-config", "karmada.config"),
        ("karmada.preset=host", "", ""),
    ] {
        let rendered = objects(with_chart(helm(&t, &format!("template moorline --set {values}")))).await?;
        let servers = of_kind(&rendered, "Deployment")?;
        let mounted = ["secretName", "items/0/key"]
            .map(|part| servers.text(&format!("/spec/template/spec/volumes/0/secret/{part}")));
        ensure!(mounted == [secret, key], "{values} mounts {mounted:?}");
        let account = servers.text("/spec/template/spec/serviceAccountName");
        ensure!(of_kind(&rendered, "ServiceAccount")?.name() == account, "{values} lacks {account}");
        ensure!(of_kind(&rendered, "ClusterRole").is_ok() == secret.is_empty(), "{values} has the wrong identity");
        t.member(M2)?.dry_create(&servers.named("preset")).await?.ok()?;
    }
    Ok(())
}

async fn the_optional_parts_render_and_bad_values_are_refused(t: Case) -> Result<()> {
    let all = "controller.separate=true,networkPolicy.enabled=true,serviceMonitor.enabled=true,prometheusRule.enabled=true,webhook.certificateSecret=tls";
    let rendered = objects(with_chart(helm(&t, &format!("template moorline --set {all}")))).await?;
    of_kind(&rendered, "ServiceMonitor")?;
    of_kind(&rendered, "PrometheusRule")?;
    for kind in ["NetworkPolicy", "Deployment", "Service", "PodDisruptionBudget"] {
        let objects: Vec<_> = rendered.iter().filter(|it| it.kind() == kind).collect();
        ensure!(objects.len() == 2, "a separate controller should make two of {kind}, not {}", objects.len());
        for object in objects {
            t.member(M2)?.dry_create(&object.named("optional")).await?.ok()?;
        }
    }
    for (value, named) in [("karmada.preset=guess", "preset"), ("replicass=3", "replicass")] {
        with_chart(helm(&t, &format!("template moorline --set {value}"))).exits(1).await?.says(&["schema", named])?;
    }
    Ok(())
}

async fn the_rendered_manifests_match_the_chart_and_are_accepted(t: Case) -> Result<()> {
    fs::create_dir_all(t.folder())?;
    script(&t, "render.sh", "")?.path(&t.folder()).ok().await?;
    t.member(M2)?.apply(&namespace(SYSTEM_NAMESPACE)).await?;
    for (file, cluster) in [("host.yaml", M2), ("karmada-rbac.yaml", "karmada")] {
        let committed = workspace::root().join("deploy/manifests").join(file);
        ensure!(fs::read(&committed)? == fs::read(t.folder().join(file))?, "{file} is stale: run deploy/render.sh");
        let words = format!("apply --dry-run=server --validate=strict --kubeconfig {cluster}.kubeconfig -f");
        Shell::tool(&t.bed.fleet, "kubectl", &words).path(&committed).ok().await?;
    }
    Ok(())
}

async fn the_own_identity_script_gives_a_kubeconfig_with_few_rights(t: Case) -> Result<()> {
    // With the same values as the bed's own install, whose roles this applies again.
    let printed = script(&t, "own-identity.sh", &format!("{} --set rbac.importCrds=true", t.api.url))?.ok().await?;
    let kubeconfig = t.write("kubeconfig", printed.stdout)?;
    for (request, code) in [("patch resourcebindings", 0), ("delete deployments", 1), ("create clusterrolebindings", 1)]
    {
        let asked =
            Shell::tool(&t.bed.fleet, "kubectl", &format!("auth can-i {request} --kubeconfig")).path(&kubeconfig);
        asked.exits(code).await?.says(&[if code == 0 { "yes" } else { "no" }])?;
    }
    for (program, flags) in [(WEBHOOK, "--drain=0s"), (CONTROLLER, "")] {
        let replica = t.bed.moorline.launch(program, &format!("{}/kubeconfig", t.namespace), flags).await?;
        t.bed.fleet.servers.wait_ready(&replica.name, &replica.probes).await?;
        t.bed.moorline.stop(&replica).await?;
    }
    Ok(())
}

/// In a member, since the bed's own Moorline needs the identity in the control plane.
async fn the_own_identity_script_removes_all_that_it_made(t: Case) -> Result<()> {
    let (member, home) = (t.member(M1)?, format!("--set karmada.namespace={}", t.namespace));
    let mut made = objects(with_chart(helm(
        &t,
        &format!("template moorline -s templates/rbac.yaml --set rbac.create=true {home}"),
    )))
    .await?;
    made.push(Object::new("v1", "Secret", "moorline-token").within(&t.namespace));
    member.apply_all(&made).await?;
    // The second time nothing is left, and the namespace comes from the flag.
    for flags in ["", &home] {
        script(&t, "own-identity.sh", &format!("--remove {flags}"))?
            .env("KUBECONFIG", &format!("{M1}.kubeconfig"))
            .ok()
            .await?;
    }
    for object in &made {
        ensure!(member.find(object).await?.is_none(), "{object} is left");
    }
    Ok(())
}

async fn a_release_has_checksums_and_a_krew_manifest(t: Case) -> Result<()> {
    let platforms = ["darwin-amd64", "darwin-arm64", "linux-amd64", "linux-arm64"];
    for platform in platforms {
        t.write(&format!("programs/{platform}/moorline"), platform)?;
    }
    let (url, out) = ("https://moorline.test/releases/download/v1.2.3", t.folder().join("out"));
    script(&t, "package.sh", &format!("1.2.3 {url}"))?.path(&t.folder().join("programs")).path(&out).ok().await?;
    let (sums, manifest) =
        (fs::read_to_string(out.join("checksums.txt"))?, fs::read_to_string(out.join("moorline.yaml"))?);
    let listed = Object::parse_all(&manifest)?.remove(0).items("/spec/platforms").to_vec();
    ensure!(listed.len() == platforms.len(), "it lists {listed:?}");
    for (entry, platform) in listed.into_iter().map(Object).zip(platforms) {
        let archive = format!("moorline-1.2.3-{platform}.tar.gz");
        let selected = ["os", "arch"].map(|key| entry.text(&format!("/selector/matchLabels/{key}"))).join("-");
        ensure!(selected == platform && entry["uri"] == format!("{url}/{archive}"), "{platform} has {}", entry.0);
        ensure!(sums.contains(&format!("{}  {archive}", entry.text("/sha256"))), "{archive} has another checksum");
        let words = format!("-xzO {} -f", entry.text("/bin"));
        Shell::new(&t.bed.fleet, "tar".as_ref(), &words).path(&out.join(archive)).ok().await?.says(&[platform])?;
    }
    Ok(())
}
