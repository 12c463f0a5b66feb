//! `mode: Observe`, in which Moorline writes its records and nothing else.

use moorline_model::settings::Config;
use serde_json::json;

use crate::api::{Api, Table};
use crate::happenings::{Happening, trunks};
use crate::history::Fleet;
use crate::search::Draw;

/// What Moorline has done to the fleet beyond its records, in the first history that has any such thing.
fn acts_in(mode: &str) -> Option<String> {
    let mut api = Api::new();
    api.webhook.rules.config = serde_json::from_value::<Config>(json!({"data": {"mode": mode}})).unwrap();
    let (fresh, mut draw) = (Fleet::new(api, None), Draw::new(1));
    (0..100).find_map(|_| {
        let mut fleet = fresh.clone();
        // The promises do not hold, so no verdict counts.
        draw.from(&trunks()).iter().chain([&Happening::ComeToRest]).for_each(|it| _ = fleet.happen(it));
        let written = Table::ALL.into_iter().flat_map(|table| &fleet.api.logs[table as usize]);
        written.map(|(object, _)| object.to_string()).find(|object| {
            let marks = [
                "/pause",
                "/holds",
                "/move",
                "/gate",
                "/data",
                "/hold\"",
                "suppressDeletion",
                "rescheduleTriggeredAt",
                "removed",
            ];
            marks.iter().any(|mark| object.contains(mark))
        })
    })
}

#[test]
fn nothing_is_held_moved_or_removed() {
    assert_eq!(acts_in("Observe"), None);
    assert!(acts_in("Enforce").is_some());
}
