//! Reads and writes CRDs, and the findings that the controller leaves for `moorline status`.

use moorline_model::crds::import::{self, Import};
use moorline_model::crds::{Crd, Finding, group};
use moorline_model::names::{FINDINGS, MOORLINE};
use moorline_model::objects::MetaOnly;
use serde_json::{Value, json};

use crate::client::decode;
use crate::watch::Pages;
use crate::{Client, Collection, Error};

/// A page of whole CRDs, each of which can be a megabyte.
pub const PAGE: usize = 20;
/// Keeps the ConfigMap well under its limit of 1 MiB.
const MOST_FINDINGS: usize = 500;

/// Asks by a list of one name, which needs no right beyond those for templates.
pub async fn local(client: &Client, name: &str) -> Result<Option<Crd>, Error> {
    Ok(Pages::new(client, Collection::crds().named(name)).collect().await?.pop())
}

/// What importing `theirs` takes.
pub async fn plan(client: &Client, local: Option<&Crd>, member: &str, theirs: &Crd) -> Result<Import, Error> {
    let mut has_objects = false;
    if let Some(local) = local.filter(|local| import::changes_storage(local, theirs))
        && let Some((version, (plural, _))) = local.served().next().zip(local.name().split_once('.'))
    {
        let objects = Collection::new(&format!("{}/{version}", group(local.name())), plural).metadata();
        has_objects = Pages::new(client, objects).of_size(1).next().await?.is_some_and(|page| !page.is_empty());
    }
    Ok(import::decide(local, member, theirs, has_objects))
}

/// Returns the CRD as written, if the plan was to write. An update carries the version that it was made from.
pub async fn apply(client: &Client, name: &str, plan: &Import) -> Result<Option<Crd>, Error> {
    let reply = match plan {
        Import::Create(object) => client.create(&Collection::crds().path(), object).await?,
        Import::Update(object) => client.replace(&Collection::crds().item(name), object).await?,
        Import::Current | Import::Skip(_) | Import::Conflict(_) => return Ok(None),
    };
    decode(name, &reply).map(Some)
}

pub fn findings_map(home: &str) -> Collection {
    Collection::new("v1", "configmaps").within(home).named(FINDINGS)
}

pub async fn findings(client: &Client, home: &str) -> Result<Vec<Finding>, Error> {
    let map: Option<Value> = Pages::new(client, findings_map(home)).collect().await?.pop();
    let text = map.as_ref().and_then(|map| map["data"]["findings.v1"].as_str());
    Ok(text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default())
}

/// Writes on the condition that the ConfigMap has not changed since it was read here.
pub async fn store_findings(client: &Client, home: &str, findings: &[Finding]) -> Result<(), Error> {
    let stored: Option<MetaOnly> = Pages::new(client, findings_map(home).metadata()).collect().await?.pop();
    let text = json!(findings[..findings.len().min(MOST_FINDINGS)]).to_string();
    let mut map = json!({"metadata": {"name": FINDINGS, "labels": {"app.kubernetes.io/name": MOORLINE}}, "data": {"findings.v1": text}});
    match stored {
        Some(stored) => {
            map["metadata"]["resourceVersion"] = stored.metadata.resource_version.into();
            client.patch(&findings_map(home).item(FINDINGS), &map).await.map(drop)
        }
        None => client.create(&findings_map(home).path(), &map).await.map(drop),
    }
}
