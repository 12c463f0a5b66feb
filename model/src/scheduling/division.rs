//! How replicas are divided by static weights.
//!
//! Older releases round down and hand the rest to the heaviest clusters, newer ones use Webster's method, and both break
//! ties by chance. Nothing in the API names the release, so the answer is the range that all of those allow.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

#[derive(Clone, Copy)]
pub(crate) struct Party {
    /// Above zero.
    pub weight: i64,
    /// The replicas that it has now.
    pub has: i32,
}

pub(crate) fn divide(replicas: i32, parties: &[Party]) -> Vec<RangeInclusive<i32>> {
    let total: i128 = parties.iter().map(|it| i128::from(it.weight)).sum();
    let floor = |it: &Party| i32::try_from(i128::from(it.weight) * i128::from(replicas) / total).unwrap_or(replicas);
    let floors: Vec<i32> = parties.iter().map(floor).collect();
    let rest = usize::try_from(replicas - floors.iter().sum::<i32>()).unwrap_or(0);
    let [early, late] = [false, true].map(|reversed| webster(replicas, parties, &floors, reversed));
    let range = |(index, party): (usize, &Party)| {
        let rank = |it: &Party| (it.weight, it.has);
        let ahead = parties.iter().filter(|it| rank(it) > rank(party)).count();
        let level = parties.iter().filter(|it| rank(it) == rank(party)).count();
        let (least, most) = (floors[index] + i32::from(ahead + level <= rest), floors[index] + i32::from(ahead < rest));
        least.min(early[index]).min(late[index])..=most.max(early[index]).max(late[index])
    };
    parties.iter().enumerate().map(range).collect()
}

/// Ties go to the party with fewer seats, and then by the order of the parties or its reverse.
fn webster(replicas: i32, parties: &[Party], floors: &[i32], reversed: bool) -> Vec<i32> {
    // No party ends further below its quota than there are parties, so the count of rounds does not grow with the replicas.
    let margin = i32::try_from(parties.len()).unwrap_or(i32::MAX);
    let mut seats: Vec<i32> = floors.iter().map(|floor| (floor - margin).max(0)).collect();
    for _ in seats.iter().sum::<i32>()..replicas {
        let claim = |a: usize, b: usize| i128::from(parties[a].weight) * (2 * i128::from(seats[b]) + 1);
        let next = (0..parties.len()).max_by(|&a, &b| {
            let by_order = if reversed { a.cmp(&b) } else { b.cmp(&a) };
            claim(a, b).cmp(&claim(b, a)).then(Reverse(seats[a]).cmp(&Reverse(seats[b]))).then(by_order)
        });
        next.into_iter().for_each(|index| seats[index] += 1);
    }
    seats
}
