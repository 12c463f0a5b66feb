//! The AdmissionReview on the wire. Its objects stay text until a hook needs them.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use moorline_model::objects::cause;
use moorline_model::text::printable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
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

    /// The old and the new object. A create has no old one, and a delete no new one.
    pub fn objects<T: DeserializeOwned>(&self) -> Result<(Option<T>, Option<T>), String> {
        let decode = |raw: Option<&RawValue>| raw.map(|raw| serde_json::from_str(raw.get())).transpose();
        let both = decode(self.old_object).and_then(|old| Ok((old, decode(self.object)?)));
        both.map_err(|error| format!("the object does not decode: {}", cause(&error)))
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
