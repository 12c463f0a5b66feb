//! Admission of a Work's delete.

use std::time::Duration;

use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, Error, act};
use moorline_model::answer::writes;
use moorline_model::data::deletes::{Deleted, OnDelete};
use moorline_model::objects::{Binding, Cluster, Target};
use serde_json::Value;
use tokio::time::timeout;

use crate::app::App;
use crate::review::{Answer, Request};

/// The API server gives up after 10 seconds, and would then let the delete through.
const FOR_A_DELETE: Duration = Duration::from_secs(8);
/// A member that takes longer counts as unreadable, so that it cannot block an unjoin.
const FOR_A_LOOK: Duration = Duration::from_secs(5);

/// Lets a Work go without its copy, unless someone has asked for the data in that copy to go.
///
/// Karmada's finalizer comes off while the delete is under review. The API server then finds that the Work has changed,
/// tries the delete again, and removes the Work at once.
pub async fn deleted(app: &App, request: &Request<'_>) -> Result<Answer, String> {
    let deleted = request.objects::<Value>()?.0.as_ref().and_then(Deleted::of);
    let is_off = request.dry_run || app.cache.world.read().rules.config.observing();
    let Some(deleted) = deleted.filter(|_| !is_off) else { return Ok(Answer::default()) };
    let outcome = timeout(FOR_A_DELETE, part(app, &deleted)).await;
    let why = match outcome {
        Ok(Ok(true)) => {
            return Ok(Answer::warning([format!("{} holds data, and stays in its member", deleted.workload)]));
        }
        Ok(Ok(false)) => return Ok(Answer::default()),
        // A webhook that has lost its rights is as good as down.
        Ok(Err(error)) if error.is_denial() => return Err(error.to_string()),
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    Ok(Answer::refusing(format!(
        "{} may hold data, and that cannot be checked now; try again: {why}",
        deleted.workload
    )))
}

/// Says whether the copy stays.
async fn part(app: &App, deleted: &Deleted) -> Result<bool, Error> {
    let (reader, cluster) = (&app.reader, deleted.work.cluster());
    let binding = async {
        let Some(key) = deleted.work.binding.clone() else { return Ok(None) };
        reader.client.get::<Binding>(&act::path(&Target::Binding(key))).await
    };
    let template = async {
        // A CRD takes its templates along.
        reader.template(&deleted.workload).await.or_else(|error| match error {
            Error::NotServed(_) => Ok(None),
            error => moorline_karmada::client::found(Err(error)),
        })
    };
    let member = Pages::new(&reader.client, Collection::clusters().named(cluster)).collect::<Cluster>();
    let (template, binding, member) = futures::try_join!(template, binding, member)?;
    let stays = match deleted.on_delete(template.as_ref(), binding.as_ref(), member.first()) {
        OnDelete::Goes => false,
        OnDelete::Stays => true,
        OnDelete::Look => match timeout(FOR_A_LOOK, reader.member(cluster).metadata(&deleted.workload, true)).await {
            Ok(Ok(seen)) => seen.owns_data,
            Ok(Err(_)) | Err(_) => !template.is_some_and(|it| app.cache.world.read().rules.config.of(&it).movable()),
        },
    };
    if stays {
        // After a conflict the API server's own attempt meets one too, and it calls again with the Work as it is.
        reader
            .apply(&writes::leave_copy(&deleted.work))
            .await
            .or_else(|it| if it.is_race() { Ok(None) } else { Err(it) })?;
        tracing::info!(workload = %deleted.workload, cluster, "its Work is deleted, and the copy stays for its data");
    }
    Ok(stays)
}
