//! A cluster and the replicas that it is given.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    pub name: String,
    pub replicas: i32,
}

impl Share {
    pub fn of(shares: &[Self], cluster: &str) -> Option<i32> {
        shares.iter().find(|share| share.name == cluster).map(|share| share.replicas)
    }

    /// The same clusters in the same proportions, with `total` replicas among them.
    pub(crate) fn scaled(shares: &[Self], total: i32) -> Vec<Self> {
        let before: i128 = shares.iter().map(|share| i128::from(share.replicas)).sum();
        // Rounding the running sum, and not each share, makes the parts add up.
        let up_to = |sum: i128| (sum * i128::from(total)).checked_div(before).unwrap_or(0);
        let mut sum = 0;
        let scale = |share: &Self| {
            let earlier = up_to(sum);
            sum += i128::from(share.replicas);
            Self { name: share.name.clone(), replicas: (up_to(sum) - earlier).try_into().unwrap_or(total) }
        };
        shares.iter().map(scale).collect()
    }

    pub(crate) fn sum(shares: &[Self]) -> i32 {
        shares.iter().map(|share| share.replicas).fold(0, i32::saturating_add)
    }

    pub fn names(shares: &[Self]) -> Vec<String> {
        shares.iter().map(|share| share.name.clone()).collect()
    }
}
