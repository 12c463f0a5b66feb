use crate::settings::catalog::{ALL, STAGE_LABEL, Setting};
use crate::settings::value::{self, Patterns};
use crate::settings::{Action, Config, Declared, Place, Stating};
use jiff::SignedDuration;
use proptest::prelude::*;
use serde_json::json;

fn on(place: Place, key: &str, text: &str) -> Declared {
    Declared::from_annotations(place, &[(format!("moorline.dev/{key}"), text.to_owned())].into())
}

fn declared(setting: &Setting, text: &str) -> Declared {
    on(setting.on[0], setting.key, text)
}

struct Object(Declared);

impl Stating for Object {
    fn stated(&self) -> (&str, &Declared) {
        ("team", &self.0)
    }
}

fn config(data: serde_json::Value) -> Config {
    serde_json::from_value(json!({"data": data})).unwrap()
}

#[test]
fn every_default_and_fallback_is_a_valid_value() {
    for setting in ALL {
        assert_eq!([setting.default, setting.if_bad].map(|it| declared(setting, it).problems).concat(), [""; 0]);
    }
}

#[test]
fn durations_are_gos_up_to_a_day() {
    let millis = |n| Ok(SignedDuration::from_millis(n));
    for (text, wanted) in [("0", 0), ("1m30s", 90_000), ("1.5h", 5_400_000), (".5s", 500), ("24H", 86_400_000)] {
        assert_eq!(value::read(text), millis(wanted), "{text}");
    }
    for text in ["", "5", "s", "-1s", "1d", "1m 30s", "1..2s", "24h1ns", "1e3s", "99999999999999999999h"] {
        assert_eq!(value::read::<SignedDuration>(text).ok(), None, "{text}");
    }
}

#[test]
fn a_mistake_is_named_with_its_nearest_spelling() {
    for (key, text, words) in [
        ("on-delete", "withdrew", "did you mean Withdraw?"),
        ("ondelete", "Keep", "did you mean moorline.dev/on-delete?"),
        ("On-Delete", "Keep", "did you mean moorline.dev/on-delete?"),
        ("handover", "30", "did you mean 30s?"),
        ("ordering", "Hold", "belongs on the override"),
        ("max-withdraw", "-1", "must be a count, or none"),
    ] {
        let problems = on(Place::Policy, key, text).problems;
        assert!(problems.len() == 1 && problems[0].contains(words), "{problems:?}");
    }
}

#[test]
fn an_annotation_outranks_the_config_map_and_that_the_default() {
    let (withdrawing, unset) = (config(json!({"on-delete": "Withdraw"})), Declared::default());
    assert_eq!(Config::default().of(&Object(unset.clone())).on_delete(), Action::Keep);
    assert_eq!(withdrawing.of(&Object(unset.clone())).on_delete(), Action::Withdraw);
    assert_eq!(withdrawing.of(&Object(on(Place::Policy, "on-delete", "Detach"))).on_delete(), Action::Detach);
}

#[test]
fn a_mistake_never_falls_through_to_a_default_that_removes() {
    let withdrawing = config(json!({"on-delete": "Withdraw"}));
    for (key, text) in [("on-delete", "Kepe"), ("on_delete", "Keep"), ("handover", "soon"), ("handovr", "1h")] {
        assert_eq!(withdrawing.of(&Object(on(Place::Policy, key, text))).on_delete(), Action::Keep, "{key}");
    }
    assert_eq!(withdrawing.of(&Object(on(Place::Policy, "max-withdraw", "ten"))).max_withdraw(), Some(0));
    assert!(withdrawing.of(&Object(on(Place::Template, "kep", "true"))).keeps());
    assert!(config(json!({"mode": "Observ"})).observing());
}

#[test]
fn group_patterns_are_split_at_commas_and_spaces() {
    let patterns = Patterns(vec!["*.istio.io".into(), "cert-manager.io".into()]);
    assert_eq!(value::read(" *.Istio.io ,\r\ncert-manager.io, "), Ok(patterns));
    assert_eq!(value::read::<Patterns>("istio.io/v1"), Err(None));
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn case_and_surrounding_space_change_nothing(upper: u64, before in "[ \t\r\n]{0,3}", after in "[ \t\r\n]{0,3}") {
        // Kubernetes tells label keys apart by case.
        for setting in ALL.iter().filter(|it| it.key != STAGE_LABEL.key) {
            let choices = setting.choices.iter();
            for clean in choices.chain([&setting.default]) {
                let case = |(at, c): (usize, char)| if upper >> at & 1 == 1 { c.to_ascii_uppercase() } else { c };
                let typed: String = clean.to_lowercase().char_indices().map(case).collect();
                prop_assert_eq!(declared(setting, &format!("{before}{typed}{after}")), declared(setting, clean));
            }
        }
    }

    #[test]
    fn a_duration_is_the_sum_of_its_parts(h in 0..23_i64, m in 0..60_i64, ms in 0..60_000_i64) {
        let parsed = value::duration(&format!("{h}h{m}m{}.{:03}s", ms / 1000, ms % 1000));
        prop_assert_eq!(parsed, Some(SignedDuration::from_millis((h * 60 + m) * 60_000 + ms)));
    }

    #[test]
    fn any_text_is_a_value_or_one_printable_problem(key in "(?s).{0,20}", text in "(?s).{0,200}") {
        for setting in ALL {
            let object = Object(declared(setting, &text));
            let problems = &object.0.problems;
            prop_assert_eq!(problems.len(), usize::from(Config::default().of(&object).is_bad(setting)));
            prop_assert!(!problems.concat().contains(char::is_control));
        }
        let problems = on(Place::Policy, &format!("{key}?"), &text).problems;
        prop_assert!(problems.len() == 1 && !problems[0].contains(char::is_control));
    }
}

#[test]
fn a_bad_value_is_told_what_is_expected() {
    for (place, key, text, expected) in [
        (Place::Policy, "on-delete", "withdrew", "one of Keep, Withdraw, Detach; did you mean Withdraw?"),
        (Place::Policy, "handover", "soon", "a duration such as 90s or 1m30s, up to 24h"),
        (
            Place::Cluster,
            "window",
            "soon",
            "days, hours and a time zone, such as Mon-Fri 09:00-16:00 Europe/Berlin, or none",
        ),
        (Place::Cluster, "import-crds", "a/b", "API group patterns separated by commas, or none"),
    ] {
        let problems = on(place, key, text).problems;
        assert!(problems.len() == 1 && problems[0].ends_with(expected), "{problems:?}");
    }
    assert_eq!(["1500000ns", "1500us"].map(value::duration), [Some(SignedDuration::from_micros(1500)); 2]);
}

#[test]
fn a_label_key_is_as_kubernetes_has_it() {
    for (text, is_key) in [("a.b/c-d_e", true), ("a-", false), ("-a", false), ("a b", false), ("a/", false)] {
        let problems = declared(&STAGE_LABEL, text).problems;
        assert!(
            problems.is_empty() == is_key && problems.iter().all(|it| it.contains("a label key")),
            "{text}: {problems:?}"
        );
    }
}

#[test]
fn moorlines_own_marks_are_no_settings_where_it_puts_them() {
    let marks = [
        (Place::Override, "reapplied"),
        (Place::Crd, "imported-from"),
        (Place::Policy, "reapplied"),
        (Place::Policy, "imported-from"),
    ];
    assert_eq!(marks.map(|(place, key)| on(place, key, "a").problems.len()), [0, 0, 1, 1]);
}
