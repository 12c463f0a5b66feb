//! Promise 8 in random histories: edits and scalings, with Karmada, the members and the controller taking turns.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::admission::{rendered, written};
use super::*;

#[derive(Clone, Copy, Debug)]
enum Event {
    Edit { is_good: bool },
    Revert,
    Render(usize),
    Report(usize),
    Controller(&'static str),
    Wait(i64),
}

struct Fleet {
    scene: Scene,
    now: i64,
    image: String,
    edits: usize,
    /// Karmada has yet to render for this cluster.
    dirty: [bool; 3],
    generations: [i64; 3],
    /// The images that each member has reported as rolled out.
    ran_well: [Vec<String>; 3],
}

impl Fleet {
    fn work(&self, index: usize) -> &Value {
        self.scene.object(&format!("work web {}", CLUSTERS[index]))
    }

    fn image(&self, index: usize) -> String {
        self.work(index)["spec"]["workload"]["manifests"][0]["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().into()
    }

    fn store(&mut self, index: usize, work: Value) {
        let (before, name) = (self.image(index), CLUSTERS[index]);
        self.scene = self.scene.clone().add(&format!("work web {name}"), &format!("karmada-es-{name}"), "web", work);
        let image = self.image(index);
        if image != before {
            self.generations[index] += 1;
            assert!(self.ran_well[..index].iter().all(|it| it.contains(&image)), "{name} got {image} out of turn");
        }
    }

    /// Says whether the controller has written.
    fn take(&mut self, event: Event) -> bool {
        match event {
            Event::Edit { is_good } => {
                self.edits += 1;
                (self.image, self.dirty) = (format!("{}:{}", if is_good { "good" } else { "bad" }, self.edits), [true; 3]);
            }
            Event::Revert => (self.image, self.dirty) = (self.image(2), [true; 3]),
            Event::Render(index) if std::mem::take(&mut self.dirty[index]) => self.store(index, rendered(self.work(index), manifest(&self.image, 2))),
            Event::Render(_) => {}
            Event::Report(index) => {
                let (image, generation) = (self.image(index), self.generations[index]);
                let is_good = !image.starts_with("bad");
                self.scene = self.scene.clone().work(CLUSTERS[index], "status.manifestStatuses", reported(generation, 1 + i32::from(is_good), 2));
                self.ran_well[index].extend(is_good.then_some(image));
            }
            Event::Wait(seconds) => self.now += seconds,
            Event::Controller(id) => {
                let step = decide(&self.scene.world(), &self.scene.task(id), time(self.now)).step;
                let Some(Step { target, change: Change::Patch(edit), .. }) = step else { return false };
                match CLUSTERS.iter().position(|it| target.key().namespace.ends_with(it)) {
                    Some(index) => self.store(index, written(self.work(index), &edit.0)),
                    None => {
                        self.dirty = self.dirty.map(|it| it || edit.0.get("spec").is_some());
                        self.scene = self.scene.clone().set("binding web", "", edit.0);
                    }
                }
                return true;
            }
        }
        false
    }

    /// Everyone does all that there is to do, and then time passes.
    fn round(&mut self, seconds: i64) {
        for _ in 0..2 {
            (0..3).flat_map(|it| [Event::Render(it), Event::Report(it)]).for_each(|it| _ = self.take(it));
            let writes = (0..50).take_while(|_| self.take(Event::Controller("policy place")) | self.take(Event::Controller("binding web")));
            assert!(writes.count() < 50, "the controller does not come to rest");
        }
        self.now += seconds;
    }
}

fn events() -> impl Strategy<Value = Vec<Option<Event>>> {
    let event = prop_oneof![
        2 => any::<bool>().prop_map(|is_good| Some(Event::Edit { is_good })),
        1 => Just(Some(Event::Revert)),
        4 => (0..3usize).prop_map(|it| Some(Event::Render(it))),
        2 => (0..3usize).prop_map(|it| Some(Event::Report(it))),
        4 => prop::sample::select(&["policy place", "binding web"][..]).prop_map(|it| Some(Event::Controller(it))),
        2 => prop::sample::select(&[6, 61, 601][..]).prop_map(|it| Some(Event::Wait(it))),
        4 => Just(None),
    ];
    prop::collection::vec(event, 1..40)
}

proptest! {
    #![proptest_config(Config { cases: std::env::var("HISTORIES").map_or(24, |it| it.parse().unwrap()), rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_member_gets_an_edit_before_those_ahead_of_it_have_run_it_well(events in events()) {
        let ran_well = [0; 3].map(|_| vec!["app:1".to_owned()]);
        let mut fleet = Fleet { scene: staged(), now: 0, image: "app:1".into(), edits: 0, dirty: [false; 3], generations: [1; 3], ran_well };
        for event in events {
            match event {
                Some(event) => _ = fleet.take(event),
                None => fleet.round(61),
            }
        }
        (0..7).for_each(|_| fleet.round(601));
        let (images, is_undone) = ([0, 1, 2].map(|it| fleet.image(it)), fleet.scene.in_focus().run().is_some());
        prop_assert!(images.iter().all(|it| *it == images[0] && !it.starts_with("bad")), "{images:?}");
        prop_assert_eq!(images[0] != fleet.image, is_undone, "{:?}", images);
    }
}
