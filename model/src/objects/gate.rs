//! The gate on a Work, which is the one object through which anything reaches a member.
//!
//! It is an annotation. While a Work has one, the webhook holds each new manifest of Karmada's to its terms.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{Record, is_default};

/// What a member may be sent. The default lets everything through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    /// The manifest stays as it is, but for the bounds on its replica count.
    #[serde(skip_serializing_if = "is_default")]
    pub withholds: bool,
    /// The same goes for a manifest that lacks one of the overrides which the Work has.
    #[serde(skip_serializing_if = "is_default")]
    pub keeps_overrides: Option<Sameness>,
    /// The Work stays suspended, since its manifest must not reach the member.
    #[serde(skip_serializing_if = "is_default")]
    pub suspends: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub at_least: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub at_most: Option<i32>,
}

/// When an override in a new manifest counts as one that the Work had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sameness {
    /// As many of its rules apply, so an edit of their values passes.
    Name,
    /// The very same overriders apply.
    Overriders,
}

impl Terms {
    pub(crate) const WITHHOLD: Self =
        Self { withholds: true, keeps_overrides: None, suspends: false, at_least: None, at_most: None };

    pub fn keeping(sameness: Sameness) -> Self {
        Self { keeps_overrides: Some(sameness), ..Self::default() }
    }

    /// Whether the member may be denied what Karmada renders, in more than its count.
    pub fn may_withhold(self) -> bool {
        self.withholds || self.keeps_overrides.is_some() || self.suspends
    }

    pub(crate) fn floor(replicas: i32) -> Self {
        Self { at_least: Some(replicas), ..Self::default() }
    }

    pub fn is_open(self) -> bool {
        self == Self::default()
    }

    /// The terms that meet both.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            withholds: self.withholds || other.withholds,
            keeps_overrides: self.keeps_overrides.max(other.keeps_overrides),
            suspends: self.suspends || other.suspends,
            at_least: self.at_least.max(other.at_least),
            at_most: self.at_most.into_iter().chain(other.at_most).min(),
        }
    }

    /// The count that passes in place of `replicas`. Where the bounds cross, the floor wins, since it keeps more.
    pub(crate) fn bound(self, replicas: i32) -> i32 {
        replicas.min(self.at_most.unwrap_or(i32::MAX)).max(self.at_least.unwrap_or(0))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    #[serde(flatten)]
    pub terms: Terms,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ahead: Option<Ahead>,
}

/// The webhook sets a gate just before it admits the write that calls for it, and the controller leaves it for a while.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ahead {
    /// If that is a write of the binding: its generation afterwards, from which on the controller can judge for itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generation: Option<i64>,
    pub until: Timestamp,
}

impl Record for Gate {
    const ANNOTATION: &'static str = "moorline.dev/gate";
}
