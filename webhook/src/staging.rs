//! What a staged roll-out needs from the reviews of bindings and policies.

use std::ops::ControlFlow::Continue;
use std::time::Duration;

use futures::future::try_join_all;
use jiff::Timestamp;
use moorline_karmada::client::decode;
use moorline_karmada::{Collection, Error};
use moorline_model::manifest::text;
use moorline_model::moves::admission::arrival;
use moorline_model::objects::{Binding, Policy, Work};
use moorline_model::staging::admission::{is_placeholder, letting_go, placeholder};
use serde_json::Value;

use crate::app::App;
use crate::gates::works_of;
use crate::scan::Scan;

/// Makes the marked, empty Works of these clusters, before the write that gives them to `binding` is admitted.
pub async fn prepare(app: &App, binding: &Binding, clusters: &[&str]) -> Result<(), Error> {
    if clusters.is_empty() {
        return Ok(());
    }
    let others: Vec<Value> = works_of(app, binding, Collection::works()).await?;
    // A Work that cannot be read must not let the revision into the new clusters.
    let views: Vec<Work> = others.iter().filter_map(|it| decode("a Work", &it.to_string()).ok()).collect();
    let works = clusters.iter().filter_map(|cluster| {
        placeholder(
            binding,
            cluster,
            &others,
            arrival::terms(others.first()?, cluster, binding, &views),
            Timestamp::now(),
        )
    });
    try_join_all(works.map(|work| make(app, work)).collect::<Vec<_>>()).await.map(drop)
}

async fn make(app: &App, mut work: Value) -> Result<(), Error> {
    let (client, there) = (&app.reader.client, Collection::works().within(text(&work["metadata"]["namespace"])));
    let path = there.item(text(&work["metadata"]["name"]));
    match client.get::<Value>(&path).await? {
        None => client.create(&there.path(), &work).await.map(drop),
        Some(stale) if is_placeholder(&stale) => {
            work["metadata"]["resourceVersion"] = stale["metadata"]["resourceVersion"].clone();
            client.replace(&path, &work).await.map(drop)
        }
        Some(_) => Ok(()),
    }
}

/// Says what will ship if this edit of a policy turns staging off.
pub async fn turned_off(app: &App, old: &Policy, new: &Policy, time: Duration) -> Option<String> {
    let config = app.cache.world.read().rules.config.clone();
    if !old.is_staged(&config) || new.is_staged(&config) {
        return None;
    }
    let mut held = Vec::new();
    let is_whole = Scan::of_policy(app, old, time).run(
        false,
        |_| true,
        |world| {
            held.extend(world.bindings().filter(|it| it.run().is_some()).map(|it| it.workload.to_string()));
            Continue(())
        },
    );
    let is_whole = is_whole.await;
    held.sort();
    held.dedup();
    letting_go(new, &held, is_whole)
}
