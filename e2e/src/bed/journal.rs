//! Every watch event of one collection, kept in memory.
//!
//! A watch that ends is resumed from the last event. One that cannot be resumed makes every later read fail, so that
//! silence proves something.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, bail};
use http::Method;
use http_body_util::BodyExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use super::api::Api;
use super::object::Object;

/// One watch event.
pub struct Event {
    pub received: Timestamp,
    /// `ADDED`, `MODIFIED` or `DELETED`.
    pub action: String,
    pub object: Object,
}

impl Event {
    pub fn is_deletion(&self) -> bool {
        self.action == "DELETED"
    }
}

type Listener = Box<dyn Fn(&Event) + Send + Sync>;

#[derive(Default)]
struct Pages {
    by_object: BTreeMap<(String, String), Vec<Arc<Event>>>,
    revision: u64,
    broken: Option<String>,
}

/// The watch runs for as long as the journal is held.
pub struct Journal {
    pages: Mutex<Pages>,
    listener: Listener,
}

impl Journal {
    /// Records what happens at `path` after `revision`, and shows each event to `listener`.
    pub fn follow(
        api: &Api,
        path: &str,
        revision: u64,
        listener: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let pages = Mutex::new(Pages { revision, ..Pages::default() });
        let journal = Arc::new(Self { pages, listener: Box::new(listener) });
        let (api, path, weak) = (api.clone(), path.to_owned(), Arc::downgrade(&journal));
        tokio::spawn(async move {
            while let Some(revision) = weak.upgrade().and_then(|journal| journal.resume_from()) {
                // A server that is down, or does not serve the kind yet, is simply asked again.
                let _ = watch(&api, &format!("{path}?watch=1&resourceVersion={revision}"), &weak).await;
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        });
        journal
    }

    /// Records what happens at `path` from now on.
    pub async fn from_now(api: &Api, path: &str) -> Result<Arc<Self>> {
        let revision = api.fetch(&format!("{path}?limit=1")).await?.object()?.revision();
        Ok(Self::follow(api, path, revision, |_| ()))
    }

    /// The events of one object, oldest first.
    pub fn of(&self, object: &Object) -> Result<Vec<Arc<Event>>> {
        self.read(|pages| pages.by_object.get(&key(object)).cloned().unwrap_or_default())
    }

    /// The events of all objects, oldest first.
    pub fn all(&self) -> Result<Vec<Arc<Event>>> {
        let mut events: Vec<_> = self.read(|pages| pages.by_object.values().flatten().cloned().collect())?;
        events.sort_by_key(|event| event.object.revision());
        Ok(events)
    }

    fn read<T>(&self, view: impl FnOnce(&Pages) -> T) -> Result<T> {
        let pages = self.pages.lock();
        match &pages.broken {
            Some(cause) => bail!("the watch broke, so events may be missing: {cause}"),
            None => Ok(view(&pages)),
        }
    }

    fn resume_from(&self) -> Option<u64> {
        self.read(|pages| pages.revision).ok()
    }

    fn record(&self, line: &[u8]) -> Result<()> {
        let mut event: Value = serde_json::from_slice(line)?;
        let action = event["type"].as_str().unwrap_or_default().to_owned();
        let mut object = Object(event["object"].take());
        if action == "ERROR" {
            // 410 says that the events since the last one are no longer to be had.
            self.pages.lock().broken = (object.count("/code") == 410).then(|| object.text("/message").into());
            bail!("{}", object.text("/message"));
        }
        object.0["metadata"]["managedFields"].take();
        let event = Arc::new(Event { received: Timestamp::now(), action, object });
        (self.listener)(&event);
        let mut pages = self.pages.lock();
        pages.revision = event.object.revision();
        pages.by_object.entry(key(&event.object)).or_default().push(event);
        Ok(())
    }
}

fn key(object: &Object) -> (String, String) {
    (object.namespace().into(), object.name().into())
}

async fn watch(api: &Api, path: &str, journal: &Weak<Journal>) -> Result<()> {
    let response = api.open(Method::GET, path, "application/json", Vec::new()).await?;
    if !response.status().is_success() {
        bail!("{}", response.status());
    }
    let (mut body, mut pending) = (response.into_body(), Vec::new());
    while let Some(frame) = body.frame().await {
        let Some(journal) = journal.upgrade() else { break };
        for piece in frame?.into_data().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
            pending.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                journal.record(&std::mem::take(&mut pending))?;
            }
        }
    }
    Ok(())
}
