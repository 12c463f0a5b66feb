//! Draws histories from a seed, and shrinks those that break a promise.

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::api::Api;
use crate::controller::Sabotage;
use crate::happenings::{Happening, branches, trunks};
use crate::history::{Fleet, play};
use crate::judge::Verdict;

/// A history branches off its trunk after every so many happenings, so that the trunk is played only once for all.
const BETWEEN_BRANCHES: usize = 2;

pub struct Draw(TestRunner);

impl Draw {
    pub fn new(seed: u32) -> Self {
        Self(TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed.into()), ..Config::default() }))
    }

    pub fn from<S: Strategy>(&mut self, strategy: &S) -> S::Value {
        strategy.new_tree(&mut self.0).unwrap().current()
    }
}

/// Histories without end, each with its verdict.
pub fn histories(seed: u32, sabotage: Option<Sabotage>) -> impl Iterator<Item = (Vec<Happening>, Verdict)> {
    let (mut draw, trunks, branches, fresh) = (Draw::new(seed), trunks(), branches(), Fleet::new(Api::new(), sabotage));
    let family = move || {
        let (trunk, mut fleet, mut played) = (draw.from(&trunks), fresh.clone(), Vec::new());
        for (index, happening) in trunk.iter().enumerate() {
            let (verdict, so_far) = (fleet.happen(happening), &trunk[..=index]);
            if verdict.is_err() {
                played.push((so_far.into(), verdict));
                break;
            } else if (trunk.len() - so_far.len()).is_multiple_of(BETWEEN_BRANCHES) {
                let branch = draw.from(&branches);
                played.push(([so_far, &branch].concat(), fleet.clone().play(&branch)));
            }
        }
        played
    };
    std::iter::repeat_with(family).flatten()
}

/// The history without every happening that the broken promise can do without.
pub fn shrunk(mut history: Vec<Happening>, sabotage: Option<Sabotage>, promise: &str) -> Vec<Happening> {
    loop {
        let without = |index: usize| [&history[..index], &history[index + 1..]].concat();
        let breaks = |it: &Vec<Happening>| play(it, sabotage).is_err_and(|why| why.starts_with(promise));
        match (0..history.len()).rev().map(without).find(breaks) {
            Some(shorter) => history = shorter,
            None => return history,
        }
    }
}
