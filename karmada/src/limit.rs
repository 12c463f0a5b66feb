//! What a request has to pass before it is sent: the rate limit, and for a write, the leader's fence.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Spaces requests evenly, and lets a second's worth through at once after a quiet spell.
pub struct RateLimit {
    interval: Duration,
    /// When the requests admitted so far would have been sent, had they all been spaced.
    booked: Mutex<Instant>,
}

impl RateLimit {
    const BURST: Duration = Duration::from_secs(1);

    pub fn per_second(requests: u32) -> Self {
        Self { interval: Duration::from_secs(1) / requests.max(1), booked: Mutex::new(Instant::now()) }
    }

    pub async fn admit(&self) {
        let now = Instant::now();
        let ahead = {
            let mut booked = self.booked.lock();
            *booked = (*booked).max(now) + self.interval;
            *booked - now
        };
        if ahead > Self::BURST {
            tokio::time::sleep(ahead - Self::BURST).await;
        }
    }
}

/// Until when this process may write. The monotonic clock runs on while a process is stopped, so one that is resumed
/// after its Lease ran out finds the fence shut before it has noticed anything else.
#[derive(Default)]
pub struct Fence(Mutex<Option<Instant>>);

impl Fence {
    pub fn open_until(&self, until: Instant) {
        *self.0.lock() = Some(until);
    }

    pub fn shut(&self) {
        *self.0.lock() = None;
    }

    /// How much longer it stays open.
    pub fn remaining(&self) -> Option<Duration> {
        self.0.lock().and_then(|until| until.checked_duration_since(Instant::now()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_passes_and_the_rest_is_spaced() {
        let (limit, start) = (RateLimit::per_second(10), Instant::now());
        for _ in 0..10 {
            limit.admit().await;
        }
        assert_eq!(start.elapsed(), Duration::ZERO);
        for _ in 0..20 {
            limit.admit().await;
        }
        assert_eq!(start.elapsed(), Duration::from_secs(2));
    }

    #[tokio::test(start_paused = true)]
    async fn the_fence_shuts_by_time_alone() {
        let fence = Fence::default();
        assert_eq!(fence.remaining(), None);
        fence.open_until(Instant::now() + Duration::from_secs(10));
        assert_eq!(fence.remaining(), Some(Duration::from_secs(10)));
        tokio::time::advance(Duration::from_secs(11)).await;
        assert_eq!(fence.remaining(), None);
    }
}
