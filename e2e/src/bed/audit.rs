//! The requests that ServiceAccounts made to Karmada's API server, from its audit log.
//!
//! Moorline runs as one, and Karmada does not, so this shows what Moorline costs and which rights it lacks.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::object::Object;

/// Makes an API server in the bed's folder keep the log.
pub const FLAGS: &str = "--audit-policy-file=audit-policy.json --audit-log-path=audit.jsonl --audit-log-maxsize=2000";

pub fn write_policy(folder: &Path) -> Result<()> {
    let rule = json!({"level": "Metadata", "userGroups": ["system:serviceaccounts"]});
    let policy =
        json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [rule]});
    Ok(fs::write(folder.join("audit-policy.json"), policy.to_string())?)
}

/// One line of the log. A watch has two: when its answer starts, and when it ends.
pub struct Request {
    pub id: String,
    pub verb: String,
    pub uri: String,
    /// RBAC refused it.
    pub forbidden: bool,
    pub ended: bool,
}

/// Everything that this account has asked so far, oldest first.
pub fn requests(folder: &Path, account: &Object) -> Result<Vec<Request>> {
    let user = format!(r#""username":"system:serviceaccount:{}:{}""#, account.namespace(), account.name());
    let log = fs::read_to_string(folder.join("audit.jsonl"))?;
    // The last line may be half written.
    let entries = log.lines().filter(|line| line.contains(&user)).filter_map(|line| serde_json::from_str(line).ok());
    let request = |entry: Object| Request {
        id: entry.text("/auditID").into(),
        verb: entry.text("/verb").into(),
        uri: entry.text("/requestURI").into(),
        forbidden: entry["annotations"]["authorization.k8s.io/decision"] == "forbid",
        ended: entry["stage"] != "ResponseStarted",
    };
    Ok(entries.map(Object).map(request).collect())
}
