//! Requests to one API server, each with a deadline and without hidden retries.

use std::{borrow::Cow, path::Path, time::Duration};

use anyhow::{Context, Result};
use base64::prelude::*;
use futures::{Stream, TryStreamExt, stream};
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::{
    Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;

use super::{Json, Key};

/// Long enough for a starved machine, short enough that a frozen member frees its workers within a scenario.
const DEADLINE: Duration = Duration::from_secs(15);
const JSON: &str = "application/json";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub api_version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

impl Resource {
    pub const fn namespaced(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self::fixed(api_version, kind, plural, true)
    }

    pub const fn global(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self::fixed(api_version, kind, plural, false)
    }

    const fn fixed(api_version: &'static str, kind: &'static str, plural: &'static str, namespaced: bool) -> Self {
        use Cow::Borrowed;
        Self { api_version: Borrowed(api_version), kind: Borrowed(kind), plural: Borrowed(plural), namespaced }
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }

    /// The path of the objects in one namespace, or of all if that is empty.
    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        match namespace {
            "" => format!("/{root}/{}/{}", self.api_version, self.plural),
            _ => format!("/{root}/{}/namespaces/{namespace}/{}", self.api_version, self.plural),
        }
    }

    pub fn path(&self, key: &Key) -> String {
        format!("{}/{}", self.collection(&key.namespace), key.name)
    }
}

/// An API server's answer other than success.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    code: StatusCode,
    message: String,
}

impl Refusal {
    pub fn is(error: &anyhow::Error, code: StatusCode) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.code == code)
    }
}

#[derive(Clone)]
pub struct Client(kube::Client);

impl Client {
    pub async fn from_kubeconfig(path: &Path) -> Result<Self> {
        let file = Kubeconfig::read_from(path).with_context(|| format!("reading {}", path.display()))?;
        Self::new(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?)
    }

    /// A client for a Cluster's endpoint, with the token of one Secret and the CA of another.
    pub fn for_member(cluster: &Value, token: &Value, ca: &Value) -> Result<Self> {
        let field = |secret: &Value, name| BASE64_STANDARD.decode(secret["data"][name].text());
        let mut config = Config::new(cluster["spec"]["apiEndpoint"].text().parse().context("spec.apiEndpoint")?);
        config.auth_info.token = Some(String::from_utf8(field(token, "token")?)?.into());
        let authorities: Vec<_> = CertificateDer::pem_slice_iter(&field(ca, "caBundle")?).collect::<Result<_, _>>()?;
        config.root_cert = Some(authorities.iter().map(|authority| authority.to_vec()).collect());
        Self::new(config)
    }

    fn new(mut config: Config) -> Result<Self> {
        // The test bed is on loopback, whatever the environment says about proxies.
        config.proxy_url = None;
        config.default_retry = false;
        Ok(Self(config.try_into()?))
    }

    /// Returns the answer as it comes, whatever its status.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Body>> {
        Ok(tokio::time::timeout(DEADLINE, self.0.send(request.map(Body::from))).await??)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.get_as(path, JSON).await
    }

    pub async fn get_as(&self, path: &str, media_type: &str) -> Result<Value> {
        self.exchange(Request::get(path).header(header::ACCEPT, media_type).body(Vec::new())?).await
    }

    pub async fn find(&self, resource: &Resource, key: &Key) -> Result<Option<Value>> {
        unless_missing(self.get(&resource.path(key)).await)
    }

    pub async fn create(&self, resource: &Resource, object: &Value) -> Result<Value> {
        self.write(Method::POST, &resource.collection(object.namespace()), JSON, object).await
    }

    pub async fn dry_create(&self, resource: &Resource, object: &Value) -> Result<Value> {
        self.write(Method::POST, &(resource.collection(object.namespace()) + "?dryRun=All"), JSON, object).await
    }

    pub async fn replace(&self, path: &str, object: &Value) -> Result<Value> {
        self.write(Method::PUT, path, JSON, object).await
    }

    pub async fn merge(&self, path: &str, patch: &Value) -> Result<Value> {
        self.write(Method::PATCH, path, "application/merge-patch+json", patch).await
    }

    /// Server-side apply.
    pub async fn apply(&self, resource: &Resource, mut object: Value) -> Result<Value> {
        object.put(&["apiVersion"], &*resource.api_version);
        object.put(&["kind"], &*resource.kind);
        let path = format!("{}?fieldManager=karmada-standin&force=true", resource.path(&object.key()));
        self.write(Method::PATCH, &path, "application/apply-patch+yaml", &object).await
    }

    /// Succeeds if the object is already gone.
    pub async fn delete(&self, resource: &Resource, key: &Key) -> Result<()> {
        let request = Request::delete(format!("{}?propagationPolicy=Background", resource.path(key)));
        unless_missing(self.exchange(request.body(Vec::new())?).await).map(drop)
    }

    async fn write(&self, method: Method, path: &str, media_type: &str, body: &Value) -> Result<Value> {
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, media_type);
        self.exchange(request.body(serde_json::to_vec(body)?)?).await
    }

    async fn exchange(&self, request: Request<Vec<u8>>) -> Result<Value> {
        let (head, body) = self.send(request).await?.into_parts();
        let body = tokio::time::timeout(DEADLINE, body.collect_bytes()).await??;
        if head.status.is_success() {
            return Ok(serde_json::from_slice(&body)?);
        }
        let message = match serde_json::from_slice::<Value>(&body) {
            Ok(status) => status["message"].text().to_owned(),
            Err(_) => String::from_utf8_lossy(&body).trim().to_owned(),
        };
        Err(Refusal { code: head.status, message }.into())
    }
}

pub fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if Refusal::is(&error, StatusCode::NOT_FOUND) => Ok(None),
        other => other.map(Some),
    }
}

/// A body's lines as they arrive, each with its line feed.
pub fn lines(body: Body) -> impl Stream<Item = Result<String>> + Send {
    let start = (Box::pin(body.into_data_stream()), Vec::new());
    stream::try_unfold(start, |(mut chunks, mut buffer)| async move {
        let mut searched = 0;
        let length = loop {
            if let Some(offset) = buffer[searched..].iter().position(|&byte| byte == b'\n') {
                break searched + offset + 1;
            }
            searched = buffer.len();
            match chunks.try_next().await? {
                Some(chunk) => buffer.extend_from_slice(&chunk),
                None if buffer.is_empty() => return Ok(None),
                None => break searched,
            }
        };
        let rest = buffer.split_off(length);
        Ok(Some((String::from_utf8(buffer)?, (chunks, rest))))
    })
}
