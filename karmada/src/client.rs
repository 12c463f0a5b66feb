//! Requests with a deadline, as JSON text. kube supplies configuration, TLS and credentials. Its typed calls are not
//! used: they log a body that fails to decode, which may be a Secret, and fail a whole list for one such object.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request, Response};
use kube::client::Body;
use moorline_model::objects::{MetaOnly, RawMeta, cause};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::connection::Connection;
use crate::limit::{Fence, RateLimit};

/// Long enough for a page of large objects from a busy server.
const TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const JSON: &str = "application/json";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the kubeconfig: {0}")]
    Config(String),
    #[error("{request}: {message} (HTTP {code})")]
    Api { request: String, code: u16, message: String },
    #[error("{request}: cannot reach the API server: {cause}")]
    Unreachable { request: String, cause: String },
    #[error("{request}: the answer cannot be read: {cause}")]
    Decode { request: String, cause: String },
    #[error("{0} is not served by the API server")]
    NotServed(String),
    #[error("this controller does not hold the Lease")]
    Fenced,
    #[error("the cache was behind")]
    Stale,
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Api { code, .. } = self { Some(*code) } else { None }
    }

    /// Someone else got there first. Deciding again on fresh state settles it.
    pub fn is_race(&self) -> bool {
        matches!(self, Self::Stale) || matches!(self.code(), Some(404 | 409))
    }

    /// The API server does not take these credentials, or they lack the right.
    pub fn is_denial(&self) -> bool {
        matches!(self.code(), Some(401 | 403))
    }

    pub(crate) fn unreachable(request: &str, error: &dyn std::error::Error) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::Unreachable { request: request.into(), cause: root.to_string() }
    }

    /// From a `Status` object, or whatever a proxy sent in its place.
    pub(crate) fn refusal(request: &str, code: u16, body: &str) -> Self {
        let status: Value = serde_json::from_str(body).unwrap_or_default();
        let message = status["message"].as_str().unwrap_or(body).trim().chars().take(600).collect();
        Self::Api { request: request.into(), code, message }
    }
}

pub fn decode<T: DeserializeOwned>(request: &str, json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|error| Error::Decode { request: request.into(), cause: cause(&error) })
}

/// Turns "not found" into `None`.
pub fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.code() == Some(404) => Ok(None),
        result => result.map(Some),
    }
}

/// Turns "forbidden" into `None`.
pub fn allowed<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.code() == Some(403) => Ok(None),
        result => result.map(Some),
    }
}

#[derive(Clone)]
pub struct Client {
    connection: Arc<Connection>,
    limit: Option<Arc<RateLimit>>,
    fence: Option<Arc<Fence>>,
    timeout: Duration,
}

impl Client {
    /// Without a path, it follows `KUBECONFIG`, then `~/.kube/config`, then the Pod's own credentials.
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        Connection::open(kubeconfig, context).await.map(Self::over)
    }

    /// To the cluster that this Pod runs in, whatever `KUBECONFIG` says.
    pub fn of_host() -> Result<Self, Error> {
        Connection::of_host().map(Self::over)
    }

    /// To any HTTPS server whose certificate is from one of these authorities, in DER. It sends no credentials.
    pub fn anonymous(url: &str, authorities: &[Vec<u8>]) -> Result<Self, Error> {
        Connection::anonymous(url, authorities).map(Self::over)
    }

    fn over(connection: Connection) -> Self {
        Self { connection: Arc::new(connection), limit: None, fence: None, timeout: TIMEOUT }
    }

    /// From now on, this client and all its clones take up a kubeconfig that is replaced.
    pub fn follow_kubeconfig(&self) {
        tokio::spawn(self.connection.clone().follow());
    }

    /// The API server's address.
    pub(crate) fn server(&self) -> http::Uri {
        self.connection.current().server
    }

    pub fn limited(&self, per_second: u32) -> Self {
        Self { limit: Some(Arc::new(RateLimit::per_second(per_second))), ..self.clone() }
    }

    pub fn fenced(&self, fence: Arc<Fence>) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    pub fn within(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.connection.namespace
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Error> {
        self.get_text(path).await?.map(|json| decode(path, &json)).transpose()
    }

    /// Asks for no more than the metadata, since the object may be a Secret.
    pub async fn get_metadata(&self, path: &str) -> Result<Option<RawMeta>, Error> {
        let accept = format!("{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}");
        let json = found(self.call(Method::GET, path, &accept, None).await)?;
        json.map(|json| decode::<MetaOnly>(path, &json).map(|object| object.metadata)).transpose()
    }

    pub async fn get_text(&self, path: &str) -> Result<Option<String>, Error> {
        found(self.call(Method::GET, path, JSON, None).await)
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<String, Error> {
        self.call(Method::POST, collection, JSON, Some(object)).await
    }

    /// For Moorline's own objects only: replacing one of Karmada's would drop the fields that a view does not know.
    pub async fn replace(&self, path: &str, object: &Value) -> Result<String, Error> {
        self.call(Method::PUT, path, JSON, Some(object)).await
    }

    /// A JSON merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<String, Error> {
        self.call(Method::PATCH, path, JSON, Some(patch)).await
    }

    /// With a version, it fails if the object has changed since.
    pub async fn delete(&self, path: &str, version: Option<&str>) -> Result<(), Error> {
        let options = serde_json::json!({"preconditions": {"resourceVersion": version}});
        self.call(Method::DELETE, path, JSON, Some(&options)).await.map(drop)
    }

    pub(crate) async fn call(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<String, Error> {
        let request = describe(&method, path);
        let response = self.open(method, path, accept, body).await?;
        self.text(&request, response).await
    }

    async fn text(&self, request: &str, response: Response<Body>) -> Result<String, Error> {
        let bytes = tokio::time::timeout(self.timeout, response.into_body().collect_bytes()).await;
        let bytes = bytes.map_err(|error| Error::unreachable(request, &error))?;
        Ok(String::from_utf8_lossy(&bytes.map_err(|error| Error::unreachable(request, &error))?).into_owned())
    }

    /// Sends a request, and returns once a successful answer has begun.
    pub(crate) async fn open(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Response<Body>, Error> {
        if let Some(limit) = &self.limit {
            limit.admit().await;
        }
        // After the rate limit's wait, and with a deadline that ends with the right to write.
        let timeout = match self.fence.as_ref().filter(|_| method != Method::GET) {
            Some(fence) => fence.remaining().ok_or(Error::Fenced)?.min(self.timeout),
            None => self.timeout,
        };
        let what = describe(&method, path);
        let content = if method == Method::PATCH { "application/merge-patch+json" } else { JSON };
        let request = Request::builder().method(method).uri(path).header(ACCEPT, accept).header(CONTENT_TYPE, content);
        let body = body.map_or_else(Body::empty, |body| Body::from(body.to_string().into_bytes()));
        let request = request.body(body).map_err(|error| Error::unreachable(&what, &error))?;
        let response = tokio::time::timeout(timeout, self.connection.current().kube.send(request)).await;
        let response = response.map_err(|error| Error::unreachable(&what, &error))?;
        let response = response.map_err(|error| Error::unreachable(&what, &error))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(Error::refusal(&what, status.as_u16(), &self.text(&what, response).await?)),
        }
    }
}

fn describe(method: &Method, path: &str) -> String {
    format!("{method} {}", path.split('?').next().unwrap_or(path))
}
