//! Views of Karmada's objects. Each keeps only what a decision reads, and ignores fields that it does not know.

mod binding;
mod cluster;
mod copy;
mod data;
mod delivery;
mod envelope;
mod gate;
mod meta;
mod overrides;
mod placement;
mod policy;
mod prune;
mod record;
pub mod records;
mod selector;
mod share;
mod target;
mod template;
mod work;

pub use binding::{Binding, Eviction, Requirer, Scheduled, Scheduling};
pub use cluster::{Cluster, Taint};
pub use data::{Data, DataCopy, Storage};
pub(crate) use delivery::is_collision;
pub use delivery::{Delivery, Lag};
pub use envelope::cause;
pub use gate::{Ahead, Gate, Sameness, Terms};
pub use meta::{Claim, Key, Labels, Meta, MetaOnly, Owner, RawMeta, has_finalizer};
pub use overrides::{Original, Override};
pub use placement::{Affinity, Placement};
pub use policy::Policy;
pub use prune::{Guard, Prune};
pub use selector::{LabelSelector, Match, Selector};
pub use share::Share;
pub use target::{Target, Task};
pub use template::{Kind, Template, Workload};
pub use work::Work;
