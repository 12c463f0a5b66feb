//! Installing, running and removing Moorline.

pub mod certificates;
pub mod chart;
pub mod connection;
pub mod gitops;
pub mod hangs;
pub mod health;
pub mod uninstall;
