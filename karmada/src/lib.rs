//! All that talks to Karmada's API server: the client, caches, conditional writes, the Lease and Events, and the
//! process plumbing that both servers share.

pub mod act;
pub mod cache;
pub mod client;
mod connection;
pub mod crds;
pub mod discovery;
pub mod events;
pub mod history;
pub mod installation;
pub mod lease;
pub mod limit;
pub mod member;
pub mod paths;
pub mod server;
pub mod snapshot;
pub mod summary;
pub mod watch;

pub use client::{Client, Error};
pub use paths::Collection;
