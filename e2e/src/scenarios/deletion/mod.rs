//! Deleting policies and overrides: no member sees the bare workload, and each `on-delete` does what it says.

pub mod admission;
pub mod batches;
pub mod data;
pub mod detach;
pub mod downtime;
pub mod leftovers;
pub mod namespaces;
pub mod ordering;
pub mod pair;
pub mod prune;
pub mod replacement;
pub mod withdrawal;

use anyhow::Result;

use crate::bed::object::Object;
use crate::harness::Case;
use crate::harness::fixtures::M1;

const ON_DELETE: [&str; 3] = ["Keep", "Withdraw", "Detach"];

/// A pause that was lifted wrongly shows once the default `settle` is over.
pub const PAST_SETTLE: u64 = 6;

/// Waits for what `on_delete` promises in [`M1`], where the template's trail so far is `trail`.
async fn fate(t: &Case, template: &Object, on_delete: &str, trail: &str) -> Result<()> {
    match on_delete {
        "Withdraw" => t.sees(M1, template, &format!("{trail} gone")).await?,
        "Detach" => t.detached(M1, template).await?,
        _ => {}
    }
    t.linger(PAST_SETTLE).await?;
    if on_delete == "Keep" {
        t.managed(M1, template).await?;
    }
    t.intact(template).await
}
