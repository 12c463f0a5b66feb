//! What a binding's status says of its copies. Only the exceptions are kept, so a healthy fleet costs no memory.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

/// Room for the member's own words after Karmada's preamble.
const LONGEST_ERROR: usize = 600;

#[derive(Clone, Debug, Default)]
pub struct Delivery {
    /// The clusters where it should run, and is not both applied and healthy.
    pub lagging: Box<[(Box<str>, Lag)]>,
    /// The oldest generation of the template that an applied copy was made from. Only some kinds report that.
    pub generation: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lag {
    Unapplied,
    /// With the error of Karmada's last attempt.
    Refused(Box<str>),
    Unhealthy,
    /// Applied, with no word on its health yet. An object without a status may never get one.
    Unassessed,
}

/// Whether Karmada's error says that the member has such an object, which Karmada does not manage.
pub fn is_collision(error: &str) -> bool {
    error.contains("already exist")
}

/// An entry of `status.aggregatedStatus`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Reported {
    cluster_name: String,
    applied: bool,
    applied_message: String,
    health: String,
    status: Option<Reflected>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reflected {
    resource_template_generation: Value,
}

impl Delivery {
    pub(super) fn new<'a>(targets: impl Iterator<Item = &'a str>, reported: &[Reported]) -> Self {
        let targets: BTreeSet<&str> = targets.collect();
        let lag = |cluster: &str| match reported.iter().find(|it| it.cluster_name == cluster) {
            Some(it) if it.applied && it.health == "Healthy" => None,
            Some(it) if it.applied => Some(if it.health == "Unhealthy" { Lag::Unhealthy } else { Lag::Unassessed }),
            Some(it) if !it.applied_message.is_empty() => {
                Some(Lag::Refused(it.applied_message.chars().take(LONGEST_ERROR).collect()))
            }
            Some(_) | None => Some(Lag::Unapplied),
        };
        let current = reported.iter().filter(|it| targets.contains(&*it.cluster_name));
        Self {
            generation: current.filter_map(|it| it.status.as_ref()?.resource_template_generation.as_i64()).min(),
            lagging: targets.iter().filter_map(|cluster| Some(((*cluster).into(), lag(cluster)?))).collect(),
        }
    }

    pub fn lag(&self, cluster: &str) -> Option<&Lag> {
        self.lagging.iter().find(|(name, _)| **name == *cluster).map(|(_, lag)| lag)
    }
}
