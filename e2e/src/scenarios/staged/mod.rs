//! Under `rollout: Staged`, a bad edit reaches one stage of the fleet, and is undone.
//!
//! Each scenario runs twice. By name, its first stage is [`JOINER`], which joins once in push mode and once in pull mode.

mod edits;
pub mod meanwhile;
mod people;

use anyhow::{Result, ensure};

use super::LAST_MOMENT;
use super::defaults::{Mode, in_mode};
use crate::bed::object::Object;
use crate::bed::pods::IMAGE;
use crate::harness::fixtures::{JOINER, M1, M2};
use crate::harness::{Case, Need, Round, Step};
use crate::wait;

const STAGES: [&str; 3] = [JOINER, M1, M2];

pub fn round(mode: Mode) -> Round {
    let script = [
        mode.join(),
        LAST_MOMENT,
        Step::KillMoorline,
        Step::KillKarmada,
        Step::StartKarmada,
        Step::StartMoorline,
        Step::Evict(M2, true),
        Step::Evict(M2, false),
        Step::Drain(JOINER),
        mode.unjoin(),
    ];
    let all = [edits::all, meanwhile::all, people::all].into_iter().flat_map(|all| all(mode)).collect();
    Round::new(&script, [if mode == Mode::Pull { Need::Program("agent").of(all) } else { all }])
}

fn policy(t: &Case, templates: &[&Object]) -> Object {
    t.policy("place", templates).on(&STAGES).set("rollout", "Staged").set("soak", "2s").set("stage-timeout", "5m")
}

/// A policy whose first stage fails soon, if it is going to.
fn impatient(t: &Case, templates: &[&Object]) -> Object {
    policy(t, templates).set("stage-timeout", "12s")
}

async fn shipped(t: &Case, objects: &[&Object]) -> Result<()> {
    t.apply(objects).await?;
    t.moorline("status --wait --ready --timeout 80s")?.ok().await.map(drop)
}

async fn values(t: &Case, member: &str, object: &Object, pointer: &str) -> Result<String> {
    let events = t.events(member, object).await?;
    let mut values: Vec<&str> = events.iter().map(|it| it.object.text(pointer)).collect();
    values.dedup();
    Ok(values.join(" "))
}

/// Waits until each member has had these values at the pointer, and no other.
async fn had(t: &Case, object: &Object, pointer: &str, expected: &[(&str, &str)]) -> Result<()> {
    for (member, expected) in expected {
        wait::until(&format!("{member} to have had {expected:?}"), || async {
            let seen = values(t, member, object, pointer).await?;
            ensure!(seen == *expected, "it had {seen:?}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn ran(t: &Case, web: &Object, images: [&str; 3]) -> Result<()> {
    had(t, web, IMAGE, &STAGES.into_iter().zip(images).collect::<Vec<_>>()).await
}

async fn rollout_says(t: &Case, words: &[&str]) -> Result<()> {
    wait::until("the roll-out", || async { t.moorline("rollout status")?.ok().await?.says(words) }).await
}

/// A Deployment whose bad image has reached the first stage, and is undone there.
async fn rolled_back(t: &Case, policy: impl Fn(&Object) -> Object) -> Result<Object> {
    let web = t.deployment("web", 2).running_image("app:1");
    shipped(t, &[&web, &policy(&web)]).await?;
    let bad = web.running_image("app:broken");
    t.apply(&[&bad]).await?;
    t.status_says(&web, &["RolledBack", JOINER, "not ready within"]).await?;
    had(t, &web, IMAGE, &[(JOINER, "app:1 app:broken app:1"), (M1, "app:1")]).await?;
    Ok(bad)
}
