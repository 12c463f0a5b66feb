//! What kube's own types would cost where Moorline decodes by hand.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use kube::core::admission::AdmissionReview;
use kube::core::{DeserializeGuard, DynamicObject, PartialObjectMeta};
use moorline_e2e::bed::Bed;
use moorline_model::objects::{Binding, Work};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::measure::{self, compare};
use crate::seed;

const ROUNDS: usize = 21;
const DECODES: u32 = 200;

/// The median of the microseconds that it takes to decode the object.
fn decoding<T: DeserializeOwned>(object: &Value) -> Result<f64> {
    let text = object.to_string();
    let round = |_| {
        let started = Instant::now();
        for _ in 0..DECODES {
            black_box(serde_json::from_str::<T>(black_box(&text))?);
        }
        Ok(started.elapsed().as_secs_f64() * 1e6 / f64::from(DECODES))
    };
    Ok(measure::quantile(&mut (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?, 0.5))
}

pub fn decoding_review(review: &Value) -> Result<f64> {
    decoding::<AdmissionReview<DynamicObject>>(review)
}

/// The guard gets only the metadata to decode, so its time is what it would add to a view.
pub async fn run(bed: &Bed) -> Result<()> {
    type Guard = DeserializeGuard<PartialObjectMeta<DynamicObject>>;
    let [policy, _] = measure::pair("", &["m1"]).map(|it| it.cluster_wide().named("all"));
    let [_, binding, work] = seed::originals(&bed.fleet.api, &policy.divided()).await?;
    let views = [("binding", decoding::<Binding>(&binding.0)?, &binding), ("Work", decoding::<Work>(&work.0)?, &work)];
    for (what, view, object) in views {
        compare(
            &format!("Decoding a {what}, against DeserializeGuard alone"),
            "us",
            view,
            decoding::<Guard>(&object.0)?,
        );
    }
    Ok(())
}
