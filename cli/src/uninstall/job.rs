//! Ties the chart's uninstall Job to its release. Helm leaves a Job behind that could not start, and it may start later.

use anyhow::Context;
use moorline_karmada::{Client, Collection};
use moorline_model::commands::installation::is_meant;

/// Whether this process is such a Job, and the release in the host cluster is not the one that made it.
pub async fn is_stale() -> anyhow::Result<bool> {
    let (Ok(job), Ok(account)) = (std::env::var("MOORLINE_JOB"), std::env::var("MOORLINE_ACCOUNT")) else {
        return Ok(false);
    };
    let host = Client::of_host()?;
    let read = async |collection: Collection, name: &str| {
        let found = host.get_metadata(&collection.within(host.default_namespace()).item(name)).await;
        found.context("cannot tell whether this Job's release is still the installed one, so it uninstalls nothing")
    };
    let job = read(Collection::new("batch/v1", "jobs"), &job).await?;
    Ok(!is_meant(job.as_ref(), read(Collection::new("v1", "serviceaccounts"), &account).await?.as_ref()))
}
