//! Whether an uninstall stands, and whether one that was asked for a while ago is still meant.

use crate::names::{INSTALLATION, UNINSTALLED};
use crate::objects::RawMeta;

/// What a server does when it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Joins,
    /// It names its installation on the Lease, and clears the mark of an uninstall.
    Installs,
    StandsBy,
}

/// A server with no installation was started by hand, and so on purpose. The kubelet restarts the others.
pub fn arrival(lease: &RawMeta, installation: Option<&str>) -> Arrival {
    let is_named = installation.map(|own| lease.annotation(INSTALLATION) == Some(own));
    match (lease.annotation(UNINSTALLED), is_named) {
        (Some(_), Some(true)) => Arrival::StandsBy,
        (Some(_), Some(false) | None) | (None, Some(false)) => Arrival::Installs,
        (None, Some(true) | None) => Arrival::Joins,
    }
}

/// Whether an uninstall Job was made for the release that is there now, whose ServiceAccount must then be the older.
pub fn is_meant(job: Option<&RawMeta>, account: Option<&RawMeta>) -> bool {
    let made = |it: Option<&RawMeta>| it.filter(|it| it.deletion_timestamp.is_none())?.creation_timestamp;
    made(job).zip(made(account)).is_some_and(|(job, account)| account <= job)
}
