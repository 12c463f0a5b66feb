//! Waiting: for a condition, with a deadline, and for the user's interrupt.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};

/// Long enough that a busy machine does not fail a correct run. No scenario judges speed.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// For start-up, and for hundreds of objects at once.
pub const LONG_PATIENCE: Duration = Duration::from_secs(360);

/// Sleeps for whole seconds.
pub async fn seconds(count: u64) {
    sleep(Duration::from_secs(count)).await;
}

/// Repeats `check` until it succeeds. Its last error says what was seen instead of `what`.
pub async fn until<T, F: Future<Output = Result<T>>>(what: &str, check: impl FnMut() -> F) -> Result<T> {
    within(PATIENCE, what, check).await
}

/// [`until`] with another deadline. The pace slackens, so that many long waits do not load the API server.
pub async fn within<T, F: Future<Output = Result<T>>>(
    limit: Duration,
    what: &str,
    mut check: impl FnMut() -> F,
) -> Result<T> {
    let start = Instant::now();
    loop {
        match check().await {
            Ok(value) => return Ok(value),
            Err(error) if start.elapsed() > limit => bail!("waited {}s for {what}: {error:#}", limit.as_secs()),
            Err(_) => sleep((start.elapsed() / 8).clamp(Duration::from_millis(100), Duration::from_secs(1))).await,
        }
    }
}

/// Resolves on Ctrl-C or SIGTERM.
pub async fn interrupt() -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

/// Drops `work` on an interrupt, which stops the processes that it started.
pub async fn unless_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        outcome = work => outcome,
        _ = interrupt() => bail!("interrupted"),
    }
}
