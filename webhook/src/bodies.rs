//! Reads the bodies of reviews, within bounds on each one's size and time, and on the size of all of them at once.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures::TryStreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// An update carries two objects, and the API server takes each up to 3 MiB.
const LARGEST: usize = 8 << 20;
const ALL_AT_ONCE: usize = 4 * LARGEST;
/// An ordinary review is no larger, and never waits behind the large ones.
const SMALL: usize = 128 << 10;
/// The API server has given up by then.
const DEADLINE: Duration = Duration::from_secs(10);

pub struct Bodies(Semaphore);

impl Default for Bodies {
    fn default() -> Self {
        Self(Semaphore::new(ALL_AT_ONCE))
    }
}

impl Bodies {
    /// The body counts against the bound until the permit is dropped.
    pub async fn read(&self, body: Body) -> Result<(Bytes, Option<SemaphorePermit<'_>>), (StatusCode, &'static str)> {
        let too_large = (StatusCode::PAYLOAD_TOO_LARGE, "the review is cut short, or over the limit of 8 MiB");
        let (size, deadline) = (body.size_hint(), Instant::now() + DEADLINE);
        if size.lower() > LARGEST as u64 {
            // One that is only just too large is read and dropped, or its sender would see a broken pipe and no message.
            if size.lower() <= 2 * LARGEST as u64 {
                _ = timeout_at(deadline, body.into_data_stream().try_for_each(async |_| Ok(()))).await;
            }
            return Err(too_large);
        }
        let size = size.upper().unwrap_or(u64::MAX).min(LARGEST as u64);
        let mut permit = None;
        if size > SMALL as u64 {
            let acquired = timeout_at(deadline, self.0.acquire_many(size as u32)).await.ok().and_then(Result::ok);
            permit =
                Some(acquired.ok_or((StatusCode::SERVICE_UNAVAILABLE, "other reviews take up the limit of 32 MiB"))?);
        }
        let bytes = timeout_at(deadline, axum::body::to_bytes(body, LARGEST)).await;
        let bytes = bytes.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the review did not arrive within 10 seconds"))?;
        Ok((bytes.map_err(|_| too_large)?, permit))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn sized(bytes: usize) -> Body {
        vec![b' '; bytes].into()
    }

    #[tokio::test(start_paused = true)]
    async fn large_bodies_wait_for_room_and_small_ones_do_not() {
        let (bodies, mut held) = (Bodies::default(), Vec::new());
        for _ in 0..4 {
            held.push(bodies.read(sized(LARGEST)).await.unwrap());
        }
        assert!(bodies.read(sized(SMALL)).now_or_never().unwrap().is_ok());
        assert!(bodies.read(sized(SMALL + 1)).await.unwrap_err().1.contains("32 MiB"));
        held.pop();
        assert!(bodies.read(sized(LARGEST)).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn an_unfinished_body_is_given_up_with_its_room() {
        let bodies = Bodies::default();
        let endless = Body::from_stream(futures::stream::pending::<std::io::Result<Bytes>>());
        assert!(bodies.read(endless).await.unwrap_err().1.contains("10 seconds"));
        assert_eq!(bodies.0.available_permits(), ALL_AT_ONCE);
    }
}
