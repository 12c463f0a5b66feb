//! What Moorline removed, moved and refused, and who caused it.
//!
//! The webhook knows who deleted or edited a policy, and the controller knows what came of it. Each writes its own entries,
//! and a reader joins them by their links. A link names one exact write, so an actor is known or absent, and never guessed.

mod causes;
mod effects;
mod entry;
mod shards;
pub mod teams;

pub use causes::{by_hand, deleted, edited, picked, refused, retainted};
pub use effects::{departed, of_step, recall, removal};
pub use entry::{Entry, What};
#[cfg(test)]
pub(crate) use shards::LARGEST_SHARD;
pub use shards::{FORMAT, SHARDS, append, read, shard_name, shard_of};
