//! Admission of a Namespace's delete, which takes every workload in it out of the members.

use std::time::Duration;

use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, Error};
use moorline_model::admission::verdict::Verdict;
use moorline_model::objects::{Binding, MetaOnly};
use moorline_model::prune::admission::Contents;
use moorline_model::text::count;

use crate::app::App;
use crate::review::{Answer, Request};

/// The API server gives up after 10 seconds, and would then let the delete through.
const PATIENCE: Duration = Duration::from_secs(8);
const PAGE: usize = 250;

pub async fn deleted(app: &App, request: &Request<'_>) -> Result<Answer, String> {
    let (Some(MetaOnly { metadata }), _) = request.objects()? else { return Ok(Answer::default()) };
    let (mut contents, mut unread) = (Contents::default(), 0);
    let read = async {
        let [bindings, _] = Collection::bindings();
        let mut pages = Pages::new(&app.reader.client, bindings.within(&metadata.name)).of_size(PAGE);
        while let Some(page) = pages.next().await? {
            for object in page {
                serde_json::from_str::<Binding>(object.get()).map_or_else(|_| unread += 1, |it| contents.add(&it));
            }
        }
        Ok::<_, Error>(())
    };
    let is_whole = matches!(tokio::time::timeout(PATIENCE, read).await, Ok(Ok(())));
    let config = app.cache.world.read().rules.config.clone();
    let Verdict { refusal, mut warnings } = contents.verdict(&config, &metadata.name).under(&config);
    warnings.extend((!is_whole).then(|| "not all that it holds could be read in time".into()));
    warnings.extend((unread > 0).then(|| format!("{} in it could not be read", count(unread, "binding"))));
    Ok(Answer { refusal, warnings, patch: None })
}
