//! Installing, running and removing Moorline.

pub mod certificates;
pub mod gitops;
pub mod health;
pub mod uninstall;
