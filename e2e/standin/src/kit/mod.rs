//! Controller plumbing that knows nothing of Karmada: a client, watch caches and work queues.
//!
//! Objects stay untyped JSON throughout. Templates can be of any kind, and fields that the stand-in does not model
//! must survive its writes.

mod cache;
mod client;
mod discovery;
mod json;
mod queue;
mod store;

pub use cache::{Cache, Pair};
pub use client::{Client, Resource, lines};
pub use discovery::{Discovery, discover};
pub use json::{Json, Key, now};
pub use queue::{Again, Queue};
pub use store::Change;
