//! The host cluster of the chart test, with an API server in a Pod that plays Karmada's. No controller of Karmada's runs.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::Images;
use crate::bed::api::Api;
use crate::bed::object::{Object, plural};
use crate::bed::pki::{ADMIN_TOKEN, Pki};
use crate::bed::processes::{flags, free_port};
use crate::bed::shell::Shell;
use crate::bed::{SYSTEM_NAMESPACE, crd, namespace};
use crate::tools::Tools;
use crate::{wait, workspace};

const API_SERVER: &str = "karmada-apiserver";
/// Group, version, kind, and whether it has a cluster-scoped twin.
const KINDS: [(&str, &str, &str, bool); 4] = [
    ("policy.karmada.io", "v1alpha1", "PropagationPolicy", true),
    ("policy.karmada.io", "v1alpha1", "OverridePolicy", true),
    ("work.karmada.io", "v1alpha2", "ResourceBinding", true),
    ("work.karmada.io", "v1alpha1", "Work", false),
];

pub struct Host {
    tools: Tools,
    pub images: Images,
    /// The release's. Karmada's API server has another, so that this one can be seen to be empty.
    pub namespace: String,
    karmadas: String,
    folder: TempDir,
    pki: Pki,
    port: u16,
    forward: Mutex<Option<Child>>,
    /// Karmada's API server, through a forwarded port.
    pub karmada: Api,
}

fn definition(group: &str, version: &str, kind: &str, scope: &str) -> Object {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    crd(&format!("{}.{group}", plural(kind))).spec(json!({
        "group": group, "scope": scope, "names": {"kind": kind, "plural": plural(kind)},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    }))
}

impl Host {
    /// Touches nothing yet.
    pub fn new(tools: Tools, images: Images) -> Result<Self> {
        let (folder, port) = (TempDir::new()?, free_port()?);
        let (pki, namespace) =
            (Pki::create(folder.path())?, format!("moorline-test-{}", jiff::Timestamp::now().as_second()));
        let karmada = Api::new(&format!("https://127.0.0.1:{port}"), &pki.ca, ADMIN_TOKEN)?;
        let karmadas = format!("{namespace}-karmada");
        Ok(Self { tools, images, namespace, karmadas, folder, pki, port, forward: Mutex::default(), karmada })
    }

    fn tool(&self, name: &str, namespace: &str, words: &str) -> Shell {
        Shell::outside(&self.tools.program(name), &format!("-n {namespace} {words}"))
    }

    pub fn kubectl(&self, words: &str) -> Shell {
        self.tool("kubectl", &self.namespace, words)
    }

    pub fn helm(&self, words: &str) -> Shell {
        self.tool("helm", &self.namespace, words)
    }

    /// Installs or upgrades the release, with these flags beside the image.
    pub async fn deploy(&self, more: &str) -> Result<()> {
        let (repository, tag) = self.images.image.rsplit_once(':').context("--image must be NAME:TAG")?;
        let words =
            format!("upgrade --install moorline --set-string image.repository={repository},image.tag={tag} {more}");
        self.helm(&words).path(&workspace::root().join("deploy/chart")).ok().await.map(drop)
    }

    pub async fn list(&self, words: &str) -> Result<Vec<Object>> {
        let list = self.kubectl(&format!("get -o json {words}")).ok().await?.json()?;
        Ok(list.items("/items").iter().cloned().map(Object).collect())
    }

    /// The image that was asked for, or else that of the cluster's own part of this name.
    async fn image_of(&self, part: &str, asked: &Option<String>) -> Result<String> {
        let words = format!("get pods -l component={part} -o jsonpath={{.items[0].spec.containers[0].image}}");
        match asked {
            Some(image) => Ok(image.clone()),
            None => Ok(self
                .tool("kubectl", "kube-system", &words)
                .ok()
                .await
                .with_context(|| format!("give --{part}-image"))?
                .stdout),
        }
    }

    fn server(&self, name: &str, port: u16, container: Value) -> [Object; 2] {
        let mounts = json!([{"name": "pki", "mountPath": "/pki"}, {"name": "data", "mountPath": "/data"}]);
        let container = Object(container).with(json!({"name": name, "workingDir": "/pki", "volumeMounts": mounts}));
        let volumes = json!([{"name": "pki", "secret": {"secretName": "pki"}}, {"name": "data", "emptyDir": {}}]);
        let (labels, pod) = (
            json!({"app": name}),
            json!({"containers": [container.0], "volumes": volumes, "terminationGracePeriodSeconds": 1}),
        );
        [
            Object::new("apps/v1", "Deployment", name).spec(
                json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}),
            ),
            Object::new("v1", "Service", name).spec(json!({"selector": labels, "ports": [{"port": port}]})),
        ]
    }

    pub async fn set_up(&self) -> Result<()> {
        let (etcd, api_server) = (
            self.image_of("etcd", &self.images.etcd_image).await?,
            self.image_of("kube-apiserver", &self.images.kube_apiserver_image).await?,
        );
        let restricted = namespace(&self.namespace).label("pod-security.kubernetes.io/enforce", "restricted");
        self.kubectl("create -f -").objects(&[&restricted, &namespace(&self.karmadas)]).ok().await?;
        self.tool("kubectl", &self.karmadas, "create secret generic pki --from-file")
            .path(self.folder.path())
            .ok()
            .await?;
        let store =
            "etcd --data-dir=/data/etcd --listen-client-urls=http://[::]:2379 --advertise-client-urls=http://etcd:2379";
        let serve = "kube-apiserver --etcd-servers=http://etcd:2379 --secure-port=5443 --endpoint-reconciler-type=none
            --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv --authorization-mode=RBAC
            --service-account-issuer=https://karmada.test --service-account-key-file=sa.pub --service-account-signing-key-file=sa.key";
        let ready = json!({"httpGet": {"scheme": "HTTPS", "path": "/readyz", "port": 5443}, "periodSeconds": 1});
        let servers = [
            self.server("etcd", 2379, json!({"image": etcd, "command": flags(store)})),
            self.server(
                API_SERVER,
                5443,
                json!({"image": api_server, "command": flags(serve), "readinessProbe": ready}),
            ),
        ];
        self.tool("kubectl", &self.karmadas, "create -f -")
            .objects(&servers.iter().flatten().collect::<Vec<_>>())
            .ok()
            .await?;
        self.start_karmada().await?;

        let mut objects =
            vec![namespace(SYSTEM_NAMESPACE), definition("cluster.karmada.io", "v1alpha1", "Cluster", "Cluster")];
        for (group, version, kind, has_twin) in KINDS {
            objects.push(definition(group, version, kind, "Namespaced"));
            objects.extend(has_twin.then(|| definition(group, version, &format!("Cluster{kind}"), "Cluster")));
        }
        self.karmada.apply_all(&objects).await?;

        // By name, which a static program has to resolve with no library to load.
        let path =
            self.pki.kubeconfig("pods", &format!("https://{API_SERVER}.{}.svc:5443", self.karmadas), ADMIN_TOKEN)?;
        let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(path)?)?;
        kubeconfig["clusters"][0]["cluster"]["tls-server-name"] = json!("localhost");
        let secret = Object::new("v1", "Secret", "karmada-kubeconfig")
            .with(json!({"stringData": {"kubeconfig": kubeconfig.to_string()}}));
        self.kubectl("create -f -").objects(&[&secret]).ok().await.map(drop)
    }

    /// Returns as soon as the API server says that it is ready, having sent it nothing else.
    pub async fn start_karmada(&self) -> Result<()> {
        self.tool("kubectl", &self.karmadas, &format!("scale deployment/{API_SERVER} --replicas=1")).ok().await?;
        self.tool("kubectl", &self.karmadas, &format!("rollout status deployment/{API_SERVER} --timeout=5m"))
            .ok()
            .await?;
        let words = format!("-n {} port-forward deployment/{API_SERVER} {}:5443", self.karmadas, self.port);
        let mut command = Command::new(self.tools.program("kubectl"));
        *self.forward.lock() = Some(command.args(flags(&words)).stdout(Stdio::null()).kill_on_drop(true).spawn()?);
        wait::until("the forwarded port", || async { self.karmada.fetch("/readyz").await?.ok().map(drop) }).await
    }

    pub async fn stop_karmada(&self) -> Result<()> {
        self.forward.lock().take();
        self.tool("kubectl", &self.karmadas, &format!("scale deployment/{API_SERVER} --replicas=0")).ok().await?;
        wait::until("Karmada's API server to go", || async {
            let pods =
                self.tool("kubectl", &self.karmadas, &format!("get pods -o name -l app={API_SERVER}")).ok().await?;
            ensure!(pods.stdout.is_empty(), "there is {}", pods.stdout);
            Ok(())
        })
        .await
    }

    /// What someone would look at first after a failure.
    pub async fn evidence(&self) -> String {
        let mut text = String::new();
        for namespace in [&self.karmadas, &self.namespace] {
            for words in [
                "get pods,jobs",
                "events --types=Warning",
                "logs -l pod-template-hash --all-containers --prefix --tail=8",
            ] {
                text.extend(self.tool("kubectl", namespace, words).run().await.map(|it| it.stdout));
            }
        }
        text
    }

    pub async fn tear_down(&self) -> Result<()> {
        self.forward.lock().take();
        let words = format!("delete namespace --ignore-not-found {} {}", self.namespace, self.karmadas);
        self.kubectl(&words).ok().await.map(drop)
    }
}
