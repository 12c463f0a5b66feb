//! The two webhook configurations.
//!
//! Every hook fails open, but for those that hold a pause, a gate and the copies of a deleted template. `matchConditions` keep routine binding updates from calling out at all.

use base64::prelude::{BASE64_STANDARD, Engine};
use moorline_model::admission::{policies, review};
use moorline_model::names::{MOORLINE, PIN_LABEL};
use moorline_model::{data, deletion, holding, prune, staging};
use serde_json::{Value, json};
use url::Url;

use crate::access::{Token, is_token};

/// Holds a digest of the hooks as their writer meant them, which tells another replica's from an edit by hand.
const DIGEST: &str = "moorline.dev/digest";
/// Holds `REVISION:digest`. Hooks that do not match that digest count as revision 1.
const WRITER: &str = "moorline.dev/revision";
/// Goes up whenever a release needs calls that the one before did not ask for.
const REVISION: u32 = 3;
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

/// The first segment of each path. The first two are followed by the token.
pub const MUTATE: &str = "mutate";
pub const VALIDATE: &str = "validate";
pub const GATE: &str = "gate";
pub const PAUSES: &str = "pauses";

/// A group, a version and resources.
type Kinds = (&'static str, &'static str, &'static [&'static str]);

const POLICIES: Kinds = (
    "policy.karmada.io",
    "v1alpha1",
    &["propagationpolicies", "clusterpropagationpolicies", "overridepolicies", "clusteroverridepolicies"],
);
const BINDINGS: Kinds = ("work.karmada.io", "v1alpha2", &["resourcebindings", "clusterresourcebindings"]);
const WORKS: Kinds = ("work.karmada.io", "v1alpha1", &["works"]);

fn hook(name: &str, endpoint: &Url, (group, version, resources): Kinds, operations: &[&str], condition: &str) -> Value {
    json!({
        "name": format!("{name}.moorline.dev"),
        "clientConfig": {"url": endpoint.as_str()},
        "rules": [{"apiGroups": [group], "apiVersions": [version], "resources": resources, "operations": operations, "scope": "*"}],
        "matchConditions": [{"name": "needed", "expression": condition}],
        "matchPolicy": "Exact",
        "failurePolicy": if matches!(name, "pauses" | "gates" | "prunes") { "Fail" } else { "Ignore" },
        "sideEffects": if matches!(name, "policies" | "bindings" | "data") { "NoneOnDryRun" } else { "None" },
        "timeoutSeconds": if matches!(name, "policies" | "data" | "namespaces") { 10 } else { 5 },
        "admissionReviewVersions": ["v1"],
        "namespaceSelector": {},
        "objectSelector": {"matchExpressions": [{"key": PIN_LABEL, "operator": "DoesNotExist"}]},
    })
}

/// The mutating and the validating hooks, without a CA.
pub fn wanted(base: &Url, token: &Token) -> [Vec<Value>; 2] {
    let at = |path: &str| {
        let mut url = base.clone();
        url.set_path(path);
        url
    };
    let [mutate, validate] =
        [MUTATE, VALIDATE].map(|path| token.as_ref().map_or_else(|| at(path), |token| at(&format!("{path}/{token}"))));
    let pauses = at(if token.is_some() { PAUSES } else { VALIDATE });
    [
        vec![
            hook("policies", &mutate, POLICIES, &["CREATE", "UPDATE"], &policies::mutating_condition()),
            hook("bindings", &mutate, BINDINGS, &["CREATE", "UPDATE"], &review::condition()),
            hook(
                "gates",
                &at(GATE),
                WORKS,
                &["UPDATE"],
                &format!("({}) || ({})", holding::admission::condition(), staging::admission::condition()),
            ),
            hook("arrivals", &mutate, WORKS, &["CREATE"], &moorline_model::moves::admission::arrival::condition()),
        ],
        vec![
            hook("policies", &validate, POLICIES, &["CREATE", "UPDATE", "DELETE"], &policies::validating_condition()),
            hook("pauses", &pauses, BINDINGS, &["UPDATE"], &review::guard_condition()),
            hook("detach", &validate, BINDINGS, &["DELETE"], &deletion::admission::condition()),
            hook("prunes", &validate, BINDINGS, &["DELETE"], &prune::admission::condition()),
            hook(
                "namespaces",
                &validate,
                ("", "v1", &["namespaces"]),
                &["DELETE"],
                &prune::admission::namespace_condition(),
            ),
            hook("data", &validate, WORKS, &["DELETE"], &data::deletes::data_condition()),
        ],
    ]
}

fn first_url(hooks: &[Value]) -> Option<Url> {
    hooks.first()?["clientConfig"]["url"].as_str()?.parse().ok()
}

/// The token of a configuration as a replica wrote it. After an edit by hand, only one that is as hard to guess counts.
pub fn token(configuration: &Value) -> Option<Token> {
    let url = first_url(stored(configuration))?;
    match url.path().split('/').nth(2) {
        Some(token) => is_token(token).then(|| Some(token.into())),
        None => (configuration["metadata"]["annotations"][DIGEST] == digest(stored(configuration))).then_some(None),
    }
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
    let (found, url) = (digest(stored(current)), |hooks: &[Value]| first_url(hooks).map(|url| url.origin()));
    let theirs = revision(current, &found);
    let has_other_path = theirs == REVISION && first_url(stored(current)) != first_url(ours);
    let is_outdated = (theirs < REVISION || has_other_path) && url(stored(current)) == url(ours);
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
        wanted(&url.parse().unwrap(), &None)[0].clone()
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
        assert_eq!(bundles(&rotated).collect::<Vec<_>>(), ["new"; 4]);
    }

    #[test]
    fn of_two_releases_behind_one_address_the_later_keeps_its_hooks() {
        let ours = hooks("https://a");
        let written = mended(&Value::Null, &ours, "ca", true).unwrap();
        for (case, url, revision, is_mended) in [
            ("an earlier release", "https://a", None, true),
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
    fn only_the_hooks_that_answer_from_the_request_alone_need_no_token() {
        let all = wanted(&"https://a".parse().unwrap(), &Some("secret".into())).concat();
        let names = |test: fn(&Value) -> bool| {
            all.iter().filter(|it| test(it)).map(|it| it["name"].clone()).collect::<Vec<_>>()
        };
        assert_eq!(
            names(|it| !it["clientConfig"]["url"].as_str().unwrap().ends_with("/secret")),
            ["gates.moorline.dev", "pauses.moorline.dev"]
        );
        assert_eq!(
            names(|it| it["failurePolicy"] == "Fail"),
            ["gates.moorline.dev", "pauses.moorline.dev", "prunes.moorline.dev"]
        );
    }

    #[test]
    fn a_token_is_taken_over_unless_an_edit_has_weakened_it() {
        let (base, strong) = ("https://a".parse().unwrap(), Some("0f".repeat(16)));
        let written = |token: &Token| mended(&Value::Null, &wanted(&base, token)[0], "ca", true).unwrap();
        let edited = |url: &str| {
            let mut edited = written(&strong);
            edited["webhooks"][0]["clientConfig"]["url"] = url.into();
            edited
        };
        for (case, configuration, found) in [
            ("none is registered", Value::Null, None),
            ("another replica's", written(&strong), Some(strong.clone())),
            ("an upgrade is under way", written(&None), Some(None)),
            ("it is cut off by hand", edited("https://a/mutate"), None),
            ("it is made short by hand", edited("https://a/mutate/1"), None),
        ] {
            assert_eq!(token(&configuration), found, "{case}");
        }
        let ours = &wanted(&base, &strong)[0];
        assert_eq!(mended(&written(&None), ours, "ca", false), Some(written(&strong)), "the end of an upgrade");
    }
}
