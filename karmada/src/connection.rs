//! The address and credentials behind a client, which are renewed when the kubeconfig or a file that it names changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use http::header::USER_AGENT;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use parking_lot::Mutex;
use serde_json::Value;

use crate::Error;

/// The kubelet swaps mounted files without a signal.
const LOOK_AT_FILES: Duration = Duration::from_secs(2);

pub struct Connection {
    source: Source,
    /// What the files held just before the first link was made from them.
    first: Contents,
    link: Mutex<Link>,
    /// That of the context at the start.
    pub namespace: String,
}

#[derive(Clone)]
pub struct Link {
    pub kube: kube::Client,
    pub server: http::Uri,
}

#[derive(Default)]
struct Source {
    path: Option<PathBuf>,
    context: Option<String>,
}

/// The kubeconfig, and the files that it names.
type Contents = Option<(Value, Vec<Option<Vec<u8>>>)>;

fn unusable(error: impl std::error::Error) -> Error {
    Error::Config(error.to_string())
}

impl Link {
    fn new(mut config: kube::Config) -> Result<Self, Error> {
        // kube would retry an overloaded server for minutes, past any Lease or admission deadline.
        config.default_retry = false;
        config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("moorline/", env!("CARGO_PKG_VERSION")))));
        Ok(Self { server: config.cluster_url.clone(), kube: kube::Client::try_from(config).map_err(unusable)? })
    }
}

impl Source {
    fn read(&self) -> Result<Kubeconfig, KubeconfigError> {
        self.path.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from)
    }

    async fn link(&self) -> Result<Link, Error> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Link::new(
            kube::Config::from_custom_kubeconfig(self.read().map_err(unusable)?, &options).await.map_err(unusable)?,
        )
    }

    /// None where there is no kubeconfig to read. kube itself renews the token of a Pod's own credentials.
    fn contents(&self) -> Contents {
        let kubeconfig = self.read().ok()?;
        let users = kubeconfig.auth_infos.iter().flat_map(|it| &it.auth_info);
        let files = users.flat_map(|it| [&it.client_certificate, &it.client_key, &it.token_file]);
        let authorities = kubeconfig.clusters.iter().flat_map(|it| &it.cluster).map(|it| &it.certificate_authority);
        let named = files.chain(authorities).flatten().map(|path| std::fs::read(path).ok());
        Some((serde_json::to_value(&kubeconfig).ok()?, named.collect()))
    }
}

impl Connection {
    pub async fn open(path: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        let source = Source { path: path.map(Path::to_owned), context: context.map(str::to_owned) };
        let first = source.contents();
        let link = match (path, context) {
            (None, None) => Link::new(kube::Config::infer().await.map_err(unusable)?)?,
            _ => source.link().await?,
        };
        Ok(Self::new(source, first, link))
    }

    pub fn of_host() -> Result<Self, Error> {
        Ok(Self::new(Source::default(), None, Link::new(kube::Config::incluster().map_err(unusable)?)?))
    }

    pub fn anonymous(url: &str, authorities: &[Vec<u8>]) -> Result<Self, Error> {
        let mut config = kube::Config::new(url.parse().map_err(unusable)?);
        config.root_cert = Some(authorities.to_vec());
        Ok(Self::new(Source::default(), None, Link::new(config)?))
    }

    fn new(source: Source, first: Contents, link: Link) -> Self {
        Self { source, first, namespace: link.kube.default_namespace().into(), link: Mutex::new(link) }
    }

    pub fn current(&self) -> Link {
        self.link.lock().clone()
    }

    /// Requests that are under way keep their connection, which for a watch is a minute at most.
    pub async fn follow(self: Arc<Self>) {
        let mut known = self.first.clone();
        loop {
            tokio::time::sleep(LOOK_AT_FILES).await;
            let contents = self.source.contents();
            if contents == known {
                continue;
            }
            known = contents;
            match self.source.link().await {
                Ok(link) => {
                    *self.link.lock() = link;
                    tracing::info!("the kubeconfig is reloaded");
                }
                // The error is left out, since that of a parser may quote a key.
                Err(_) => tracing::warn!("the changed kubeconfig cannot be used, so the last one stays in effect"),
            }
        }
    }
}
