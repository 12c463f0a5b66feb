//! Paged lists, and watches that outlive errors. Objects are handed on one by one as text, so a relist never holds
//! more than a page, and one that does not decode concerns only itself.

use std::collections::HashSet;
use std::time::Duration;

use http::Method;
use http_body_util::BodyExt;
use moorline_model::Key;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::client::{JSON, decode};
use crate::{Client, Collection, Error};

const PAGE: usize = 500;
/// etcd counts all the remaining keys for each page, so a list in pages of one size takes quadratic time. Pages that
/// hold a hundredth of the collection keep their number down, until they reach [`LARGEST_PAGE`].
const MOST_PAGES: usize = 100;
/// A page is in memory twice while it is read, on top of the whole fleet during a relist.
const LARGEST_PAGE: usize = 1200;
/// The server ends each watch after this long, so a longer silence means a dead connection.
const WATCH_SECONDS: u64 = 60;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 15);
/// A watch that ends sooner was ended by a proxy, or by a server that is stopping while another takes over.
const EARLY: Duration = Duration::from_secs(WATCH_SECONDS - 3);
const RETRY: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(5)];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    name: String,
    namespace: String,
    resource_version: String,
    r#continue: String,
    remaining_item_count: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Headed {
    metadata: Head,
    /// Of an error.
    code: u16,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: Head,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

fn accept(collection: &Collection, kind: &str) -> String {
    if collection.metadata_only { format!("{JSON};as={kind};g=meta.k8s.io;v=v1,{JSON}") } else { JSON.into() }
}

/// A consistent list, a page at a time.
pub struct Pages<'a> {
    client: &'a Client,
    collection: Collection,
    size: usize,
    grows: bool,
    next: Option<String>,
    version: String,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a Client, collection: Collection) -> Self {
        Self { client, collection, size: PAGE, grows: false, next: Some(String::new()), version: String::new() }
    }

    pub fn of_size(self, size: usize) -> Self {
        Self { size, ..self }
    }

    /// For a reader that will take every page.
    pub fn growing(self) -> Self {
        Self { grows: true, ..self }
    }

    pub fn is_done(&self) -> bool {
        self.next.is_none()
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Box<RawValue>>>, Error> {
        let Some(token) = &self.next else { return Ok(None) };
        let version = if self.collection.from_cache && token.is_empty() { "0" } else { "" };
        let path = self.collection.query(&[
            ("limit", &self.size.to_string()),
            ("continue", token),
            ("resourceVersion", version),
        ]);
        let text =
            self.client.call(Method::GET, &path, &accept(&self.collection, "PartialObjectMetadataList"), None).await?;
        let page: Page = decode(&self.collection.path(), &text)?;
        if self.grows {
            self.size = self.size.max((page.metadata.remaining_item_count / MOST_PAGES).min(LARGEST_PAGE));
        }
        self.next = Some(page.metadata.r#continue).filter(|token| !token.is_empty());
        self.version = page.metadata.resource_version;
        Ok(Some(page.items.unwrap_or_default()))
    }

    /// How many objects there are, at the cost of one. The API server does not say that of a list with a selector.
    pub async fn count(self) -> Result<usize, Error> {
        let (path, accept) =
            (self.collection.query(&[("limit", "1")]), accept(&self.collection, "PartialObjectMetadataList"));
        let page: Page = decode(&self.collection.path(), &self.client.call(Method::GET, &path, &accept, None).await?)?;
        Ok(page.items.map_or(0, |it| it.len()) + page.metadata.remaining_item_count)
    }

    /// Every object that is left, decoded.
    pub async fn collect<T: serde::de::DeserializeOwned>(mut self) -> Result<Vec<T>, Error> {
        let (path, mut objects) = (self.collection.path(), Vec::new());
        while let Some(page) = self.next().await? {
            for object in page {
                objects.push(decode(&path, object.get())?);
            }
        }
        Ok(objects)
    }
}

pub enum Update<'a> {
    /// From a list. It holds even if it looks older than what is known, as it does after etcd was restored.
    Listed(&'a Key, &'a str),
    Changed(&'a Key, &'a str),
    Gone(&'a Key),
    /// Everything has been delivered, and the watch is open.
    Current,
    Failed(&'a Error),
}

/// Follows one collection.
pub struct Watch {
    client: Client,
    collection: Collection,
    page: Option<usize>,
    known: Known,
    version: Option<String>,
    /// The server that the version came from.
    server: http::Uri,
}

/// What has been delivered, to tell what was deleted between two lists.
enum Known {
    Kept(HashSet<Key>),
    Asked(Box<dyn Fn() -> Vec<Key> + Send + Sync>),
}

impl Known {
    fn note(&mut self, key: Key, exists: bool) {
        match self {
            Self::Kept(keys) if exists => _ = keys.insert(key),
            Self::Kept(keys) => _ = keys.remove(&key),
            Self::Asked(_) => {}
        }
    }

    fn sorted(&self) -> Vec<Key> {
        let mut keys = match self {
            Self::Kept(keys) => keys.iter().cloned().collect(),
            Self::Asked(ask) => ask(),
        };
        keys.sort_unstable();
        keys
    }
}

impl Watch {
    pub fn new(client: &Client, collection: Collection) -> Self {
        let known = Known::Kept(HashSet::new());
        Self { client: client.clone(), collection, page: None, known, version: None, server: client.server() }
    }

    /// For a sink that stores the objects, and so can name them. That saves a second copy of every key.
    pub fn stored_in(self, keys: impl Fn() -> Vec<Key> + Send + Sync + 'static) -> Self {
        Self { known: Known::Asked(Box::new(keys)), ..self }
    }

    /// For objects so large that a usual page would be a burden.
    pub fn in_pages_of(self, page: usize) -> Self {
        Self { page: Some(page), ..self }
    }

    /// Runs until it is dropped.
    pub async fn run(mut self, mut sink: impl FnMut(Update)) {
        let mut backoff = Backoff::default();
        loop {
            let error = self.until_failure(&mut sink, &mut backoff).await;
            sink(Update::Failed(&error));
            backoff.wait(&self.collection.path(), &error).await;
        }
    }

    pub async fn until_failure(&mut self, sink: &mut impl FnMut(Update), backoff: &mut Backoff) -> Error {
        loop {
            let started = tokio::time::Instant::now();
            match self.round(sink).await {
                Ok(()) => *backoff = Backoff::default(),
                Err(error) if error.code() == Some(410) => self.version = None,
                Err(error) => {
                    // The server may come back with a restored etcd, in which this version means something else.
                    self.version = None;
                    if started.elapsed() > RETRY[1] {
                        *backoff = Backoff::default();
                    }
                    return error;
                }
            }
            // A server that ends every watch at once must not be asked in a tight loop.
            tokio::time::sleep_until(started + RETRY[0]).await;
        }
    }

    async fn round(&mut self, sink: &mut impl FnMut(Update)) -> Result<(), Error> {
        if std::mem::replace(&mut self.server, self.client.server()) != self.server {
            self.version = None;
        }
        if self.version.is_none() {
            self.relist(sink).await?;
        }
        let what = format!("watch {}", self.collection.path());
        let path = self.collection.query(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &WATCH_SECONDS.to_string()),
            ("resourceVersion", self.version.as_deref().unwrap_or_default()),
        ]);
        let mut body = self
            .client
            .open(Method::GET, &path, &accept(&self.collection, "PartialObjectMetadata"), None)
            .await?
            .into_body();
        sink(Update::Current);
        let (mut pending, opened) = (Vec::new(), tokio::time::Instant::now());
        while let Some(frame) =
            tokio::time::timeout(SILENCE, body.frame()).await.map_err(|e| Error::unreachable(&what, &e))?
        {
            let frame = frame.map_err(|error| Error::unreachable(&what, &error))?;
            for piece in frame.data_ref().into_iter().flat_map(|data| data.split_inclusive(|byte| *byte == b'\n')) {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    self.deliver(&what, &String::from_utf8_lossy(&std::mem::take(&mut pending)), sink)?;
                }
            }
        }
        if opened.elapsed() < EARLY && self.is_from_the_future().await? {
            self.version = None;
        }
        Ok(())
    }

    /// A watch from a version that the server has yet to reach is silent, and gives no error.
    async fn is_from_the_future(&self) -> Result<bool, Error> {
        let mut newest = Pages::new(&self.client, self.collection.clone().metadata()).of_size(1);
        newest.next().await?;
        let revision = |version: &str| version.parse::<u64>().ok();
        Ok(revision(&newest.version) < self.version.as_deref().and_then(revision))
    }

    async fn relist(&mut self, sink: &mut impl FnMut(Update)) -> Result<(), Error> {
        let pages = Pages::new(&self.client, self.collection.clone());
        let mut pages = match self.page {
            Some(size) => pages.of_size(size),
            None => pages.growing(),
        };
        let before = self.known.sorted();
        let mut is_seen = vec![false; before.len()];
        while let Some(page) = pages.next().await? {
            for object in page {
                let head = decode::<Headed>(&self.collection.path(), object.get())?.metadata;
                let key = Key::new(&head.namespace, &head.name);
                sink(Update::Listed(&key, object.get()));
                if let Ok(at) = before.binary_search(&key) {
                    is_seen[at] = true;
                }
                self.known.note(key, true);
            }
        }
        for (key, _) in before.into_iter().zip(is_seen).filter(|(_, is_seen)| !is_seen) {
            sink(Update::Gone(&key));
            self.known.note(key, false);
        }
        self.version = Some(pages.version);
        Ok(())
    }

    fn deliver(&mut self, what: &str, line: &str, sink: &mut impl FnMut(Update)) -> Result<(), Error> {
        let unreadable = |error| Error::Decode { request: what.into(), cause: moorline_model::objects::cause(&error) };
        let line: Line = serde_json::from_str(line).map_err(unreadable)?;
        let Headed { metadata: head, code } = decode(what, line.object.get())?;
        let key = Key::new(&head.namespace, &head.name);
        match line.r#type {
            "ERROR" => return Err(Error::refusal(what, code, line.object.get())),
            "BOOKMARK" => {}
            "DELETED" => {
                sink(Update::Gone(&key));
                self.known.note(key, false);
            }
            _ => {
                sink(Update::Changed(&key, line.object.get()));
                self.known.note(key, true);
            }
        }
        self.version = Some(head.resource_version);
        Ok(())
    }
}

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Logs the first failure and then one in twelve, which is about one a minute.
    pub async fn wait(&mut self, what: &str, error: &Error) {
        if self.failures.is_multiple_of(12) {
            tracing::warn!(what, %error, "retrying");
        }
        tokio::time::sleep((RETRY[0] * (1 << self.failures.min(5))).min(RETRY[1])).await;
        self.failures = self.failures.wrapping_add(1);
    }
}
