//! Views of Karmada's objects. Each keeps only what a decision reads, and ignores fields that it does not know.

mod binding;
mod cluster;
mod meta;
mod overrides;
mod placement;
mod policy;
mod selector;
mod template;
mod work;

pub use binding::{Binding, Eviction, Requirer, Scheduling, Share};
pub use cluster::{Cluster, Taint};
pub use meta::{Claim, Key, Labels, Meta, MetaOnly, RawMeta};
pub use overrides::Override;
pub use placement::{Affinity, Placement};
pub use policy::Policy;
pub use selector::{LabelSelector, Match, Selector};
pub use template::{Kind, Template, Workload};
pub use work::Work;

use serde::Deserialize;
use serde_json::value::RawValue;

/// An object whose spec is decoded in a second step, so that a bad spec does not hide the object.
#[derive(Deserialize)]
struct Envelope {
    metadata: RawMeta,
    spec: Option<Box<RawValue>>,
}

impl Envelope {
    fn spec<T: for<'a> Deserialize<'a> + Default>(&self) -> Result<T, String> {
        let decode = |raw: &RawValue| serde_json::from_str(raw.get()).map_err(|error| cause(&error));
        self.spec.as_deref().map_or_else(|| Ok(T::default()), decode)
    }
}

/// A decoding error without its position, which counts from a fragment that the reader never sees.
pub fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause).chars().take(200).collect()
}
