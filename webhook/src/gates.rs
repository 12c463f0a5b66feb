//! The gates on Works: enforcing them, and setting them ahead of the writes that call for them.

use std::ops::ControlFlow::Continue;
use std::time::Duration;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, Error, act};
use moorline_model::moves::admission::arrival;
use moorline_model::names::{EXECUTION_SPACE_PREFIX, binding_id};
use moorline_model::objects::{Ahead, Binding, Override, Sameness, Target, Terms, Work};
use moorline_model::settings::later;
use moorline_model::{holding, overrides, staging};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::app::App;
use crate::review::{Answer, Request};
use crate::scan::Scan;

/// Karmada writes a Work's status often, but not this often.
const ATTEMPTS: usize = 5;
/// For each half of the work on an edited override. The API server gives up after 10 seconds.
const FOR_AN_OVERRIDE: Duration = Duration::from_secs(4);
const WRITES_AT_ONCE: usize = 16;

/// What a gate and a mark read of a Work. The rest, mostly `managedFields`, is a third of its text and stays undecoded.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Gated {
    metadata: GatedMeta,
    spec: Value,
    status: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GatedMeta {
    uid: Value,
    annotations: Value,
    finalizers: Value,
}

impl From<Gated> for Value {
    fn from(Gated { metadata, spec, status }: Gated) -> Self {
        let GatedMeta { uid, annotations, finalizers } = metadata;
        let metadata = Self::from_iter([("uid", uid), ("annotations", annotations), ("finalizers", finalizers)]);
        Self::from_iter([("metadata", metadata), ("spec", spec), ("status", status)])
    }
}

/// It reads nothing but the request.
pub fn enforce(request: &Request) -> Result<Answer, String> {
    let (Some(old), Some(new)) = request.objects::<Gated>()? else { return Ok(Answer::default()) };
    let (old, new) = (old.into(), new.into());
    let edit = staging::admission::enforce(&old, &new, holding::admission::enforce(&old, &new));
    Ok(Answer::patching(new, &edit))
}

pub async fn born(app: &App, request: &Request<'_>) -> Result<Answer, String> {
    let ((None, Some(work)), (_, Some(object))) = (request.objects::<Work>()?, request.objects::<Value>()?) else {
        return Ok(Answer::default());
    };
    let read = async {
        let Some(key) = work.binding.clone() else { return Ok(None) };
        let binding = app.reader.client.get::<Binding>(&act::path(&Target::Binding(key))).await?;
        let Some(binding) = binding.filter(|it| it.records.moving.is_some() || !it.evictions.is_empty()) else {
            return Ok(None);
        };
        Ok::<_, Error>(Some((works_of::<Work>(app, &binding, Collection::works()).await?, binding)))
    };
    match read.await {
        Ok(Some((others, binding))) => request.patched(&arrival::mutate(&object, work.cluster(), &binding, &others)),
        Ok(None) => Ok(Answer::default()),
        Err(error) if error.is_denial() => Err(error.to_string()),
        Err(error) => Ok(Answer::refusing(format!("its binding cannot be read now; try again: {error}"))),
    }
}

pub async fn works_of<T: DeserializeOwned>(app: &App, binding: &Binding, among: Collection) -> Result<Vec<T>, Error> {
    let Some(id) = &binding.id else { return Ok(Vec::new()) };
    Pages::new(&app.reader.client, among.with_label(binding_id(binding.meta.key.cluster_wide()), id)).collect().await
}

/// Gives the Works their terms, before the write that follows `binding` is admitted.
pub async fn ahead_of(app: &App, binding: &Binding, gates: &[(String, Terms)]) -> Result<(), Error> {
    let ahead = holding::admission::ahead_of(binding, Timestamp::now());
    try_join_all(gates.iter().map(|(cluster, terms)| tighten(app, binding, cluster, *terms, ahead))).await.map(drop)
}

/// Lets the copies that an edit takes an override from keep it for `settle`. Returns a warning if some may not.
pub async fn ahead_of_override(app: &App, old: &Override, new: &Override) -> Option<String> {
    let config = app.cache.world.read().rules.config.clone();
    let settle = config.of(new).settle();
    if config.observing() || settle.is_zero() || !new.is_users() || !overrides::admission::is_aimed_anew(old, new) {
        return None;
    }
    let mut copies = Vec::new();
    let is_whole = Scan::of_override(app, old, FOR_AN_OVERRIDE).await.run(
        true,
        |_| true,
        |world| {
            copies.extend(overrides::admission::losing(world, old, new));
            Continue(())
        },
    );
    let is_whole = is_whole.await;
    // The edit is stored only once all of these are written.
    let until = later(later(Timestamp::now(), settle), jiff::SignedDuration::from_millis(10 * copies.len() as i64));
    let (terms, ahead) = (Terms::keeping(Sameness::Name), Ahead { generation: None, until });
    let writes = stream::iter(copies)
        .map(|(binding, cluster)| async move { tighten(app, &binding, &cluster, terms, ahead).await });
    let written =
        tokio::time::timeout(FOR_AN_OVERRIDE, writes.buffer_unordered(WRITES_AT_ONCE).try_collect::<()>()).await;
    (!(is_whole && matches!(written, Ok(Ok(()))))).then(|| {
        format!("not every copy that {old} stops applying to could be reached in time, so some may lose it at once")
    })
}

async fn tighten(app: &App, binding: &Binding, cluster: &str, terms: Terms, ahead: Ahead) -> Result<(), Error> {
    let there = Collection::works().within(&format!("{EXECUTION_SPACE_PREFIX}{cluster}"));
    for _ in 0..ATTEMPTS {
        let found: Vec<Work> = works_of(app, binding, there.clone()).await?;
        let work = found.iter().find(|work| !work.terminating());
        let Some(step) = work.and_then(|work| holding::admission::tighten(binding, work, terms, ahead)) else {
            return Ok(());
        };
        match app.reader.apply(&step).await {
            Err(error) if error.is_race() => {}
            written => return written.map(drop),
        }
    }
    Err(Error::Stale)
}
