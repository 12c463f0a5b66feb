//! A plain HTTP client for the bed's servers. It never retries, and it keeps what typed clients drop: status codes,
//! refusal messages and warnings.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, WARNING};
use http::{Method, Request, Response};
use kube::client::Body;
use serde_json::{Value, json};

use super::object::Object;
use super::pki;

/// Longer than an API server waits for all its webhooks.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Api {
    pub url: String,
    client: kube::Client,
}

#[derive(Debug)]
pub struct Reply {
    request: String,
    pub code: u16,
    pub text: String,
    pub warnings: Vec<String>,
}

impl Api {
    /// A client that trusts the PEM bundle `ca`. Either that or the token may be empty.
    pub fn new(url: &str, ca: &str, token: &str) -> Result<Self> {
        let mut config = kube::Config::new(url.parse()?);
        config.root_cert = Some(pki::certificates(ca)?);
        config.default_retry = false;
        config.proxy_url = None;
        if !token.is_empty() {
            config.headers.push((AUTHORIZATION, format!("Bearer {token}").parse()?));
        }
        Ok(Self { url: url.into(), client: config.try_into()? })
    }

    /// Sends a request and returns as soon as the answer's head has come.
    pub async fn open(&self, method: Method, path: &str, content_type: &str, body: Vec<u8>) -> Result<Response<Body>> {
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type);
        Ok(self.client.send(request.header(ACCEPT, "application/json, */*").body(Body::from(body))?).await?)
    }

    pub async fn send(&self, method: Method, path: &str, content_type: &str, body: Vec<u8>) -> Result<Reply> {
        let request = format!("{method} {path}");
        let exchange = async {
            let (head, body) = self.open(method, path, content_type, body).await?.into_parts();
            let text = String::from_utf8_lossy(&body.collect_bytes().await?).into_owned();
            let warnings = head.headers.get_all(WARNING).iter();
            let warnings = warnings.map(|warning| String::from_utf8_lossy(warning.as_bytes()).into_owned()).collect();
            anyhow::Ok(Reply { request: request.clone(), code: head.status.as_u16(), text, warnings })
        };
        let outcome = tokio::time::timeout(CALL_TIMEOUT, exchange).await;
        outcome.map_err(anyhow::Error::from).flatten().with_context(|| format!("{request} at {}", self.url))
    }

    pub async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Reply> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        self.send(method, path, content_type, body.to_string().into()).await
    }

    pub async fn fetch(&self, path: &str) -> Result<Reply> {
        self.send(Method::GET, path, "application/json", Vec::new()).await
    }

    pub async fn find(&self, object: &Object) -> Result<Option<Object>> {
        let reply = self.fetch(&object.path()).await?;
        if reply.code == 404 { Ok(None) } else { reply.object().map(Some) }
    }

    pub async fn get(&self, object: &Object) -> Result<Object> {
        self.fetch(&object.path()).await?.object()
    }

    /// The items at a collection's URL, each with its kind and version.
    pub async fn list(&self, path: &str) -> Result<Vec<Object>> {
        let list = self.fetch(path).await?.object()?;
        let kind = json!({"apiVersion": list["apiVersion"], "kind": list.kind().trim_end_matches("List")});
        Ok(list.items("/items").iter().map(|item| Object(item.clone()).with(kind.clone())).collect())
    }

    /// A server-side apply, whatever its answer.
    pub async fn try_apply(&self, object: &Object) -> Result<Reply> {
        let path = format!("{}?fieldManager=e2e&force=true", object.path());
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", object.0.to_string().into()).await
    }

    pub async fn apply(&self, object: &Object) -> Result<Object> {
        self.try_apply(object).await?.object()
    }

    pub async fn apply_all(&self, objects: &[Object]) -> Result<()> {
        for object in objects {
            self.try_apply(object).await?.ok()?;
        }
        Ok(())
    }

    /// A create that passes through admission and stores nothing.
    pub async fn dry_create(&self, object: &Object) -> Result<Reply> {
        self.call(Method::POST, &format!("{}?dryRun=All", object.collection()), object).await
    }

    pub async fn patch(&self, object: &Object, patch: Value) -> Result<Object> {
        self.call(Method::PATCH, &object.path(), &patch).await?.object()
    }

    pub async fn patch_status(&self, object: &Object, patch: Value) -> Result<Object> {
        self.call(Method::PATCH, &format!("{}/status", object.path()), &patch).await?.object()
    }

    /// A delete with the given `DeleteOptions`, whatever its answer.
    pub async fn try_delete(&self, object: &Object, options: Value) -> Result<Reply> {
        self.call(Method::DELETE, &object.path(), &options).await
    }

    pub async fn delete(&self, object: &Object) -> Result<Reply> {
        self.try_delete(object, json!({})).await?.ok()
    }

    /// Mints a token for a ServiceAccount.
    pub async fn token(&self, account: &Object) -> Result<String> {
        let request = json!({"spec": {"expirationSeconds": 7 * 24 * 3600}});
        let reply = self.call(Method::POST, &format!("{}/token", account.path()), &request).await?;
        Ok(reply.object()?.text("/status/token").into())
    }
}

impl Reply {
    pub fn ok(self) -> Result<Self> {
        ensure!((200..300).contains(&self.code), "{} answered {}: {}", self.request, self.code, self.message());
        Ok(self)
    }

    pub fn object(self) -> Result<Object> {
        let reply = self.ok()?;
        Ok(Object(serde_json::from_str(&reply.text).with_context(|| format!("{} sent no JSON", reply.request))?))
    }

    /// The message of a `Status`, or else the start of the body.
    pub fn message(&self) -> String {
        let status: Value = serde_json::from_str(&self.text).unwrap_or_default();
        status["message"].as_str().map_or_else(|| self.text.chars().take(400).collect(), String::from)
    }

    /// Succeeds if Moorline refused the request with a 403 whose message has all of `words`. The reason matters: a
    /// webhook that is down can refuse too.
    pub fn refused(&self, words: &[&str]) -> Result<()> {
        let message = self.message();
        let reason = message.split_once("denied the request").filter(|(hook, _)| hook.contains("moorline"));
        let (_, reason) = reason.filter(|_| self.code == 403).with_context(|| {
            format!("{} should be refused by Moorline with 403, but answered {}: {message}", self.request, self.code)
        })?;
        mentions(reason, words)
    }

    /// Succeeds if the request did, with warnings that together have all of `words`.
    pub fn warned(self, words: &[&str]) -> Result<()> {
        let reply = self.ok()?;
        mentions(&reply.warnings.join("\n"), words).with_context(|| format!("the warnings of {}", reply.request))
    }
}

/// Succeeds if `text` has all of `words`, in any case. `a|b` stands for either.
pub fn mentions(text: &str, words: &[&str]) -> Result<()> {
    let lower = text.to_lowercase();
    for word in words {
        ensure!(word.to_lowercase().split('|').any(|word| lower.contains(word)), "{word:?} is missing from {text:?}");
    }
    Ok(())
}
