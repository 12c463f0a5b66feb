//! The two webhook configurations.
//!
//! Every hook fails open but one. `matchConditions` keep routine binding updates from calling out at all.

use base64::prelude::{BASE64_STANDARD, Engine};
use moorline_model::admission::{deletion, review};
use moorline_model::names::{FINALIZER, MOORLINE, PIN_LABEL};
use serde_json::{Value, json};
use url::Url;

/// Holds a digest of the hooks as their writer meant them, which tells another replica's from an edit by hand.
const DIGEST: &str = "moorline.dev/digest";
/// Holds `REVISION:digest`. Release 0.1.0 leaves it as it is, and so no longer matching, when it writes its own hooks.
const WRITER: &str = "moorline.dev/revision";
/// Goes up whenever a release needs calls that the one before did not ask for.
const REVISION: u32 = 2;
const FIELDS: [&str; 11] = [
    "name",
    "rules",
    "matchConditions",
    "matchPolicy",
    "failurePolicy",
    "sideEffects",
    "timeoutSeconds",
    "admissionReviewVersions",
    "namespaceSelector",
    "objectSelector",
    "clientConfig",
];

fn hook(name: &str, endpoint: &Url, operations: &[&str], condition: &str) -> Value {
    let (group, version, resources, timeout) = if name == "policies" {
        let resources =
            ["propagationpolicies", "clusterpropagationpolicies", "overridepolicies", "clusteroverridepolicies"];
        ("policy.karmada.io", "v1alpha1", resources.to_vec(), 10)
    } else {
        ("work.karmada.io", "v1alpha2", vec!["resourcebindings", "clusterresourcebindings"], 5)
    };
    json!({
        "name": format!("{name}.moorline.dev"),
        "clientConfig": {"url": endpoint.as_str()},
        "rules": [{"apiGroups": [group], "apiVersions": [version], "resources": resources, "operations": operations, "scope": "*"}],
        "matchConditions": [{"name": "needed", "expression": condition}],
        "matchPolicy": "Exact",
        "failurePolicy": if name == "pauses" { "Fail" } else { "Ignore" },
        "sideEffects": if name == "policies" { "NoneOnDryRun" } else { "None" },
        "timeoutSeconds": timeout,
        "admissionReviewVersions": ["v1"],
        "namespaceSelector": {},
        "objectSelector": {"matchExpressions": [{"key": PIN_LABEL, "operator": "DoesNotExist"}]},
    })
}

/// The mutating and the validating hooks, without a CA.
pub fn wanted(base: &Url) -> [Vec<Value>; 2] {
    let [mutate, validate] = ["/mutate", "/validate"].map(|path| {
        let mut url = base.clone();
        url.set_path(path);
        url
    });
    let has_finalizer = format!("has(object.metadata.finalizers) && '{FINALIZER}' in object.metadata.finalizers");
    // A live object needs the finalizer, and a deleted override that has it is being applied again.
    let needs_marking = format!(
        "has(object.metadata.deletionTimestamp) ? (object.kind.endsWith('OverridePolicy') && {has_finalizer}) : !({has_finalizer})"
    );
    [
        vec![
            hook("policies", &mutate, &["CREATE", "UPDATE"], &needs_marking),
            hook("bindings", &mutate, &["CREATE", "UPDATE"], &review::condition()),
        ],
        vec![
            hook("policies", &validate, &["CREATE", "UPDATE", "DELETE"], "true"),
            hook("pauses", &validate, &["UPDATE"], &review::guard_condition()),
            hook("detach", &validate, &["DELETE"], &deletion::condition()),
        ],
    ]
}

/// FNV-1a over the fields that Moorline sets. It must not change between releases, as the standard hasher may.
fn digest(hooks: &[Value]) -> String {
    let field = |hook: &Value, name: &str| {
        if name == "clientConfig" { hook[name]["url"].to_string() } else { hook[name].to_string() }
    };
    let text: String = hooks.iter().flat_map(|hook| FIELDS.map(|name| field(hook, name))).collect();
    let hash = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{hash:016x}")
}

fn stored(configuration: &Value) -> &[Value] {
    configuration["webhooks"].as_array().map_or(&[], Vec::as_slice)
}

/// The CAs that each of a configuration's hooks trusts.
pub fn bundles(configuration: &Value) -> impl Iterator<Item = String> {
    stored(configuration).iter().map(|hook| {
        let bytes = BASE64_STANDARD.decode(hook["clientConfig"]["caBundle"].as_str().unwrap_or_default());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    })
}

/// The revision of the release that wrote these hooks.
fn revision(configuration: &Value, digest: &str) -> u32 {
    let writer = configuration["metadata"]["annotations"][WRITER].as_str().and_then(|it| it.split_once(':'));
    writer.filter(|(_, of)| *of == digest).and_then(|(revision, _)| revision.parse().ok()).unwrap_or(1)
}

/// What to write, if `current` (null when absent) needs mending. After its first registration a replica leaves hooks
/// alone that a later one wrote, or two would undo each other's work all through a rolling upgrade. The exception is
/// an earlier release that restarts behind the same address, which then does the leaving alone.
pub fn mended(current: &Value, ours: &[Value], bundle: &str, is_first: bool) -> Option<Value> {
    let (found, url) =
        (digest(stored(current)), |hooks: &[Value]| hooks.first().map(|it| it["clientConfig"]["url"].clone()));
    let theirs = revision(current, &found);
    let is_outdated = theirs < REVISION && url(stored(current)) == url(ours);
    let intact =
        current["metadata"]["annotations"][DIGEST] == found && (found == digest(ours) || !(is_first || is_outdated));
    if intact && bundles(current).all(|trusted| trusted == bundle) {
        return None;
    }
    let (mut hooks, revision) = if intact { (stored(current).to_vec(), theirs) } else { (ours.to_vec(), REVISION) };
    hooks.iter_mut().for_each(|hook| hook["clientConfig"]["caBundle"] = BASE64_STANDARD.encode(bundle).into());
    let metadata = json!({
        "name": MOORLINE,
        "resourceVersion": current["metadata"]["resourceVersion"],
        "labels": {"app.kubernetes.io/name": MOORLINE},
        "annotations": {DIGEST: digest(&hooks), WRITER: format!("{revision}:{}", digest(&hooks))},
    });
    Some(json!({"metadata": metadata, "webhooks": hooks}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hooks(url: &str) -> Vec<Value> {
        wanted(&url.parse().unwrap())[0].clone()
    }

    #[test]
    fn an_edit_is_mended_and_a_later_replicas_hooks_are_not() {
        let (ours, theirs) = (hooks("https://a"), hooks("https://b"));
        let written = mended(&Value::Null, &ours, "ca", true).unwrap();
        assert_eq!(mended(&written, &ours, "ca", false), None);

        let mut edited = written.clone();
        edited["webhooks"][1]["namespaceSelector"] = json!({"matchLabels": {"a": "b"}});
        assert_eq!(mended(&edited, &ours, "ca", false), Some(written.clone()));

        let later = mended(&written, &theirs, "ca", true).unwrap();
        assert_eq!(mended(&later, &ours, "ca", false), None);
        let rotated = mended(&later, &ours, "new", false).unwrap();
        assert_eq!(rotated["webhooks"][0]["clientConfig"]["url"], "https://b/mutate");
        assert_eq!(bundles(&rotated).collect::<Vec<_>>(), ["new", "new"]);
    }

    #[test]
    fn of_two_releases_behind_one_address_the_later_keeps_its_hooks() {
        let ours = hooks("https://a");
        let written = mended(&Value::Null, &ours, "ca", true).unwrap();
        for (case, url, revision, is_mended) in [
            ("release 0.1.0", "https://a", None, true),
            ("at another address", "https://b", None, false),
            ("a later release", "https://a", Some(REVISION + 1), false),
        ] {
            let mut theirs = written.clone();
            theirs["webhooks"] = mended(&Value::Null, &hooks(url)[..1], "ca", true).unwrap()["webhooks"].clone();
            let digest = digest(stored(&theirs));
            theirs["metadata"]["annotations"][DIGEST] = json!(digest);
            if let Some(revision) = revision {
                theirs["metadata"]["annotations"][WRITER] = json!(format!("{revision}:{digest}"));
            }
            assert_eq!(mended(&theirs, &ours, "ca", false), is_mended.then(|| written.clone()), "{case}");
        }
    }

    #[test]
    fn only_the_pause_guard_fails_closed() {
        let all = wanted(&"https://a".parse().unwrap()).concat();
        let closed: Vec<_> =
            all.iter().filter(|hook| hook["failurePolicy"] == "Fail").map(|hook| &hook["name"]).collect();
        assert_eq!(closed, ["pauses.moorline.dev"]);
    }
}
