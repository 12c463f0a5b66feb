//! Tells one installation from the next.
//!
//! Helm has no ID for a release, and a random one in the chart would differ at each render, which GitOps tools take
//! for drift. The UID of the release's ServiceAccount in the host cluster lasts exactly from an install to an
//! uninstall, and a Pod can read it from a projected token without any request.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

/// Names the token's file. It is no flag, so that the chart can run the image of an earlier release.
const VARIABLE: &str = "MOORLINE_INSTALLATION_TOKEN";

/// The installation that this process belongs to. One that was started by hand belongs to none.
pub fn own() -> std::io::Result<Option<String>> {
    let Some(path) = std::env::var_os(VARIABLE) else { return Ok(None) };
    let failed = |why: &dyn std::fmt::Display| std::io::Error::other(format!("{VARIABLE}={}: {why}", path.display()));
    let token = std::fs::read_to_string(&path).map_err(|error| failed(&error))?;
    account_uid(&token).map(Some).ok_or_else(|| failed(&"it is not a projected ServiceAccount token"))
}

fn account_uid(token: &str) -> Option<String> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    claims["kubernetes.io"]["serviceaccount"]["uid"].as_str().map(str::to_owned)
}
