//! How a record is stored: as an annotation, in JSON, with its format version in `v`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

pub trait Record: Serialize + DeserializeOwned {
    const ANNOTATION: &'static str;

    fn encode(&self) -> String {
        serde_json::to_string(&Versioned { v: VERSION, record: self }).expect("records have string keys only")
    }

    /// `None` if it is damaged, or from a later release.
    fn decode(text: &str) -> Option<Self> {
        serde_json::from_str::<Versioned<Self>>(text).ok().filter(|stored| stored.v == VERSION).map(|it| it.record)
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    #[serde(flatten)]
    record: T,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
