//! Decodes an object in two steps, so that a bad spec does not hide the object.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::meta::RawMeta;

#[derive(Deserialize)]
pub(super) struct Envelope {
    pub metadata: RawMeta,
    spec: Option<Box<RawValue>>,
}

impl Envelope {
    pub(crate) fn spec<T: for<'a> Deserialize<'a> + Default>(&self) -> Result<T, String> {
        let decode = |raw: &RawValue| serde_json::from_str(raw.get()).map_err(|error| cause(&error));
        self.spec.as_deref().map_or_else(|| Ok(T::default()), decode)
    }
}

/// A decoding error without its position, which counts from a fragment that the reader never sees.
pub fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause).chars().take(200).collect()
}
