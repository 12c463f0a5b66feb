//! Reads and writes what the controller publishes in each namespace.
//!
//! The pages are annotations of Leases. Karmada never propagates that kind, so no policy can pick one up by accident.

use std::collections::BTreeMap;

use moorline_model::Key;
use moorline_model::history::{self, Entry};
use moorline_model::names::MOORLINE;
use moorline_model::objects::MetaOnly;
use moorline_model::summary::{self, Line, Page, Settings};
use serde_json::{Value, json};

use crate::client::{decode, found};
use crate::watch::Pages;
use crate::{Client, Collection, Error};

/// Its value says what the Lease has: `works`, `leftovers` among those, or `history`.
const LABEL: &str = "moorline.dev/summary";
pub const LINES: &str = "moorline.dev/summary.v1";
const SETTINGS: &str = "moorline.dev/settings.v1";
pub const HISTORY: &str = "moorline-history";
const ENTRIES: &str = "moorline.dev/history.v1";
/// The start of each annotation in which a command hands entries to the controller.
pub const HANDED_IN: &str = "moorline.dev/entries.v1-";
/// Each may have 200 KiB.
pub const AT_ONCE: usize = 25;

/// Those of every namespace.
pub fn leases() -> Collection {
    Collection::leases("").metadata().matching(LABEL)
}

pub fn page_name(number: usize) -> String {
    format!("moorline-summary-{number}")
}

/// What one Lease should say.
#[derive(Debug, Hash)]
pub struct Contents {
    label: String,
    annotations: BTreeMap<String, String>,
}

impl Contents {
    pub fn of_page(page: Page, settings: &Settings) -> Self {
        let annotations = [(LINES.into(), page.text), (SETTINGS.into(), json!(settings).to_string())].into();
        Self { label: if page.has_leftovers { "leftovers" } else { "works" }.into(), annotations }
    }

    pub fn of_history(text: String) -> Self {
        Self { label: "history".into(), annotations: [(ENTRIES.into(), text)].into() }
    }

    /// What it says now, and its other annotations.
    pub fn of_lease(MetaOnly { mut metadata }: MetaOnly) -> (Self, BTreeMap<String, String>) {
        let own = [LINES, SETTINGS, ENTRIES].into_iter().filter_map(|key| metadata.annotations.remove_entry(key));
        let annotations = own.collect();
        (Self { label: metadata.labels.remove(LABEL).unwrap_or_default(), annotations }, metadata.annotations)
    }

    pub fn get(&self, annotation: &str) -> &str {
        self.annotations.get(annotation).map_or("", String::as_str)
    }

    pub fn size(&self) -> usize {
        self.annotations.values().map(String::len).sum()
    }

    pub async fn write(&self, client: &Client, key: &Key) -> Result<(), Error> {
        annotate(client, key, &self.label, json!(self.annotations)).await
    }
}

async fn annotate(client: &Client, key: &Key, label: &str, annotations: Value) -> Result<(), Error> {
    let (leases, labels) =
        (Collection::leases(&key.namespace), json!({LABEL: label, "app.kubernetes.io/name": MOORLINE}));
    let lease = json!({"metadata": {"name": key.name, "labels": labels, "annotations": annotations}});
    match found(client.patch(&leases.item(&key.name), &lease).await)? {
        Some(_) => Ok(()),
        None => client.create(&leases.path(), &lease).await.map(drop),
    }
}

pub async fn delete(client: &Client, key: &Key) -> Result<(), Error> {
    found(client.delete(&Collection::leases(&key.namespace).item(&key.name), None).await).map(drop)
}

/// The names of all that is published.
pub async fn keys(client: &Client) -> Result<Vec<Key>, Error> {
    let mut keys = Vec::new();
    each(client, leases(), |lease| keys.push(lease.metadata.key())).await?;
    Ok(keys.into_iter().filter(|it| is_ours(&it.name)).collect())
}

/// Whether the role lets Moorline write a Lease of this name. Anyone can give the label to another.
pub fn is_ours(name: &str) -> bool {
    name == HISTORY || (0..summary::MOST_PAGES).any(|it| page_name(it) == name)
}

async fn each(client: &Client, leases: Collection, mut visit: impl FnMut(MetaOnly)) -> Result<(), Error> {
    let mut pages = Pages::new(client, leases).of_size(4 * AT_ONCE);
    while let Some(page) = pages.next().await? {
        page.iter().try_for_each(|it| decode("a summary", it.get()).map(&mut visit))?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    All,
    /// Only the pages that have some.
    Leftovers,
}

/// Shows `visit` each line of one namespace, or with an empty name, of all. Returns the settings, if it has a summary.
pub async fn read(
    client: &Client,
    home: &str,
    namespace: &str,
    part: Part,
    mut visit: impl FnMut(Line),
) -> Result<Option<Settings>, Error> {
    let selector = format!("{LABEL} in ({})", if part == Part::All { "works,leftovers" } else { "leftovers" });
    let mut settings = None;
    each(client, Collection::leases(namespace).metadata().matching(&selector), |MetaOnly { metadata }| {
        summary::lines(metadata.annotation(LINES).unwrap_or_default(), &metadata.namespace, home).for_each(&mut visit);
        settings = metadata.annotation(SETTINGS).and_then(|it| serde_json::from_str(it).ok());
    })
    .await?;
    Ok(settings)
}

/// The entries of one namespace, with those that are handed in and not taken yet, and the count of damaged lines.
pub async fn history(client: &Client, namespace: &str) -> Result<(Vec<Entry>, usize), Error> {
    let found: Vec<MetaOnly> =
        Pages::new(client, Collection::leases(namespace).metadata().named(HISTORY)).collect().await?;
    let annotations = found.iter().flat_map(|it| &it.metadata.annotations);
    let texts = annotations.filter(|(key, _)| *key == ENTRIES || key.starts_with(HANDED_IN));
    let (mut entries, damaged) = history::read(texts.map(|(_, text)| &**text));
    entries.dedup_by(|a, b| a.id == b.id);
    Ok((entries, damaged))
}

/// For someone who may not write the history itself. The controller takes the entries from there.
pub async fn hand_in(client: &Client, namespace: &str, entries: &[Entry]) -> Result<(), Error> {
    let key = format!("{HANDED_IN}{}", jiff::Timestamp::now().as_nanosecond());
    annotate(client, &Key::new(namespace, HISTORY), "history", json!({key: history::append("", entries)})).await
}

pub async fn forget_handed_in(
    client: &Client,
    namespace: &str,
    keys: impl Iterator<Item = &String>,
) -> Result<(), Error> {
    let annotations: Value = keys.map(|key| (key, Value::Null)).collect();
    let path = Collection::leases(namespace).item(HISTORY);
    found(client.patch(&path, &json!({"metadata": {"annotations": annotations}})).await).map(drop)
}
