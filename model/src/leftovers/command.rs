//! `moorline cleanup` for a leftover.

use super::{Leftover, stray_works};
use crate::answer::{Change, Confirm, Edit, Step};
use crate::objects::{Key, Target};
use crate::settings::Action;
use crate::world::World;

/// The next write, or `None` once it is done. Fails with why it stays.
pub fn clean_up(world: &World, it: &Leftover, action: Action) -> Result<Option<Step>, &'static str> {
    if !it.has_work {
        return Err("it has no Work, so it can be deleted only in the member");
    } else if it.work == Key::default() {
        return Err("only someone who may write Works can remove it");
    }
    let mut strays =
        world.bindings_with_work(&it.work).flat_map(|key| stray_works(world, key).map(move |work| (key, work)));
    let Some((key, work)) = strays.find(|(_, work)| work.key == it.work) else { return Ok(None) };
    let may_hold_data = work.kind.stores_data() || work.claims().is_some() || !work.kind.is_known();
    let step = match action {
        Action::Keep => return Ok(None),
        Action::Withdraw if may_hold_data => return Err("it may hold data; detach it, and delete it in the member"),
        Action::Withdraw if work.preserves => return Err("its Work has preserveResourcesOnDeletion"),
        Action::Detach if !work.preserves => Step::on_work(work, Edit::default().preserve(true)),
        Action::Withdraw | Action::Detach => Step::new(Target::Work(work.key.clone()), &work.version, Change::Delete),
    };
    Ok(Some(step.confirming([Confirm::Binding(key.clone(), world.binding(key).map(|it| it.meta.version.clone()))])))
}
