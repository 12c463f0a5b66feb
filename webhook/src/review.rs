//! The AdmissionReview on the wire. Its objects stay text until a hook needs them.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use moorline_model::answer::Edit;
use moorline_model::objects::cause;
use moorline_model::text::printable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

const API_VERSION: &str = "admission.k8s.io/v1";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    #[serde(borrow)]
    uid: Cow<'a, str>,
    kind: Typed,
    pub operation: Operation,
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(borrow, default)]
    user_info: User<'a>,
}

#[derive(Default, Deserialize)]
struct User<'a> {
    #[serde(borrow, default)]
    username: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Typed {
    kind: Subject,
}

/// Each stands for the cluster-scoped twin as well.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(field_identifier)]
pub enum Subject {
    #[serde(rename = "PropagationPolicy", alias = "ClusterPropagationPolicy")]
    Policy,
    #[serde(rename = "OverridePolicy", alias = "ClusterOverridePolicy")]
    Override,
    #[serde(rename = "ResourceBinding", alias = "ClusterResourceBinding")]
    Binding,
    Work,
    Namespace,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

impl<'a> Request<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, String> {
        let review: Review =
            serde_json::from_slice(body).map_err(|error| format!("not an AdmissionReview: {}", cause(&error)))?;
        let request = review.request;
        let (has_new, has_old) = (request.object.is_some(), request.old_object.is_some());
        match request.operation {
            _ if review.api_version != API_VERSION => Err(format!("the review's apiVersion must be {API_VERSION}")),
            _ if request.uid.is_empty() => Err("the review's request has no uid".into()),
            Operation::Create | Operation::Update if !has_new => Err("the review's request has no object".into()),
            Operation::Update | Operation::Delete if !has_old => Err("the review's request has no oldObject".into()),
            _ => Ok(request),
        }
    }

    pub fn subject(&self) -> Subject {
        self.kind.kind
    }

    pub fn user(&self) -> &str {
        &self.user_info.username
    }

    /// The old and the new object. A create has no old one, and a delete no new one.
    pub fn objects<T: DeserializeOwned>(&self) -> Result<(Option<T>, Option<T>), String> {
        let decode = |raw: Option<&RawValue>| raw.map(|raw| serde_json::from_str(raw.get())).transpose();
        let both = decode(self.old_object).and_then(|old| Ok((old, decode(self.object)?)));
        both.map_err(|error| format!("the object does not decode: {}", cause(&error)))
    }

    /// The answer that makes this edit to the new object.
    pub fn patched(&self, edit: &Edit) -> Result<Answer, String> {
        let (Some(object), false) = (self.object, edit.is_empty()) else { return Ok(Answer::default()) };
        Ok(Answer::patching(serde_json::from_str(object.get()).map_err(|error| error.to_string())?, edit))
    }

    pub fn respond(&self, answer: &Answer) -> Vec<u8> {
        let say = |text: &String| format!("moorline: {}", printable(text));
        let response = Response {
            uid: &self.uid,
            allowed: answer.refusal.is_none(),
            // Flux's `force` deletes an object after a 409 or a 422, so every refusal is a 403.
            status: answer.refusal.as_ref().map(|why| Status {
                code: 403,
                reason: "Forbidden",
                message: printable(why),
            }),
            patch_type: answer.patch.as_ref().map(|_| "JSONPatch"),
            patch: answer.patch.as_ref().map(|patch| BASE64_STANDARD.encode(patch.as_bytes())),
            warnings: answer.warnings.iter().map(say).collect(),
        };
        serde_json::to_vec(&Reply { api_version: API_VERSION, kind: "AdmissionReview", response }).unwrap_or_default()
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    pub refusal: Option<String>,
    /// A JSON patch.
    pub patch: Option<Cow<'static, str>>,
    pub warnings: Vec<String>,
}

impl Answer {
    pub fn refusing(why: impl Into<String>) -> Self {
        Self { refusal: Some(why.into()), ..Self::default() }
    }

    /// The answer that makes this edit to `object`. Only the parts that the edit names are compared.
    pub fn patching(mut object: Value, edit: &Edit) -> Self {
        /// Drops what the edit does not name, and returns the rest as it would be.
        fn edited(object: &mut Value, edit: &Value) -> Value {
            let Some((object, edit)) = object.as_object_mut().zip(edit.as_object()) else {
                let mut new = Value::Null;
                json_patch::merge(&mut new, edit);
                return new;
            };
            object.retain(|name, _| edit.contains_key(name));
            let kept = edit.iter().filter(|(_, edit)| !edit.is_null());
            kept.map(|(name, edit)| (name, edited(object.get_mut(name).unwrap_or(&mut Value::Null), edit))).collect()
        }
        let after = edited(&mut object, &edit.0);
        let patch = json_patch::diff(&object, &after);
        Self { patch: (!patch.is_empty()).then(|| patch.to_string().into()), ..Self::default() }
    }

    pub fn warning(warnings: impl IntoIterator<Item = String>) -> Self {
        Self { warnings: warnings.into_iter().collect(), ..Self::default() }
    }

    pub fn verdict(&self) -> &'static str {
        match self {
            Self { refusal: Some(_), .. } => "refused",
            Self { patch: Some(_), .. } => "patched",
            _ => "allowed",
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

#[cfg(test)]
mod tests {
    use moorline_model::objects::{Binding, Override, Policy};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn review() -> Value {
        let spec = json!({"resourceSelectors": [{"kind": "Secret"}], "clusters": [{"name": "m1", "replicas": 1}]});
        let object = json!({"metadata": {"name": "p", "annotations": {"moorline.dev/settle": "1s"}}, "spec": spec});
        let kind = json!({"kind": "ClusterPropagationPolicy"});
        let request = json!({"uid": "u", "kind": kind, "operation": "UPDATE", "object": object, "oldObject": object});
        json!({"apiVersion": API_VERSION, "request": request})
    }

    fn with(pointer: &str, value: Value) -> Vec<u8> {
        let mut review = review();
        *review.pointer_mut(pointer).unwrap() = value;
        review.to_string().into_bytes()
    }

    /// Every reason for which some hook would not take this body.
    fn errors(body: &[u8]) -> Vec<String> {
        let decoded =
            |it: Request| [it.objects::<Policy>().err(), it.objects::<Override>().err(), it.objects::<Binding>().err()];
        Request::parse(body).map_or_else(|why| vec![why], |it| decoded(it).into_iter().flatten().collect())
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf =
            prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), "(?s).{0,400}".prop_map(Value::from)];
        leaf.prop_recursive(3, 12, 3, |inner| {
            let object = prop::collection::btree_map("name|spec|metadata|kind|clusters", inner.clone(), 0..3);
            prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), object.prop_map(|it| json!(it))]
        })
    }

    #[test]
    fn each_missing_part_is_named() {
        assert_eq!(errors(review().to_string().as_bytes()), [""; 0]);
        for (pointer, value, words) in [
            ("/apiVersion", json!("admission.k8s.io/v1beta1"), "apiVersion must be"),
            ("/request", Value::Null, "not an AdmissionReview"),
            ("/request/uid", json!(""), "no uid"),
            ("/request/object", Value::Null, "no object"),
            ("/request/oldObject", Value::Null, "no oldObject"),
            ("/request/object/metadata", json!(3), "does not decode"),
        ] {
            assert!(errors(&with(pointer, value))[0].contains(words), "{pointer}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_review_that_is_cut_short_is_refused(at: prop::sample::Index) {
            let body = review().to_string().into_bytes();
            prop_assert!(errors(&body[..at.index(body.len())])[0].starts_with("not an AdmissionReview: "));
        }

        #[test]
        fn any_value_in_any_place_decodes_or_gives_a_short_error(
            pointer in "/request(/uid|/kind|/operation|/object(/metadata(/annotations)?|/spec(/resourceSelectors|/clusters)?)?)?",
            value in any_json(),
        ) {
            prop_assert!(errors(&with(&pointer, value)).iter().all(|why| why.chars().count() < 250));
        }

        #[test]
        fn a_patch_makes_its_edit(metadata in any_json(), spec in any_json(), edit in any_json()) {
            let (mut patched, edit) = (json!({"metadata": metadata, "spec": spec}), Edit(json!({"spec": edit})));
            let mut merged = patched.clone();
            json_patch::merge(&mut merged, &edit.0);
            let patch = Answer::patching(patched.clone(), &edit).patch.map(|it| serde_json::from_str::<json_patch::Patch>(&it).unwrap());
            json_patch::patch(&mut patched, &patch.unwrap_or_default()).unwrap();
            prop_assert_eq!(patched, merged);
        }

        #[test]
        fn any_text_comes_back_as_text(uid in "(?s).{1,40}", why in "(?s).{0,40}") {
            let body = with("/request/uid", json!(uid));
            let reply = Request::parse(&body).unwrap().respond(&Answer::refusing(why));
            let response = &serde_json::from_slice::<Value>(&reply).unwrap()["response"];
            prop_assert!(response["uid"] == uid && response["allowed"] == false && response["status"]["code"] == 403);
            prop_assert!(!response["status"]["message"].as_str().unwrap().contains(char::is_control));
        }
    }
}
