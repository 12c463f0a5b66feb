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
    let is_kept = world.template(&it.workload).is_some_and(|it| world.rules.config.of(it).keeps());
    let mut neighbours = world.bindings_in(&key.namespace).filter_map(|other| world.work(other, &it.cluster));
    let step = match action {
        Action::Keep => return Ok(None),
        Action::Withdraw | Action::Detach if is_kept => return Err("its template is marked moorline.dev/keep"),
        Action::Withdraw if neighbours.any(|other| !other.terminating() && other.refers_to(&it.workload)) => {
            return Err("a workload in that cluster refers to it");
        }
        Action::Withdraw if may_hold_data => return Err("it may hold data; detach it, and delete it in the member"),
        Action::Withdraw if work.preserves => return Err("its Work has preserveResourcesOnDeletion"),
        Action::Detach if !work.preserves => Step::on_work(work, Edit::default().preserve(true)),
        Action::Withdraw | Action::Detach => Step::new(Target::Work(work.key.clone()), &work.version, Change::Delete),
    };
    Ok(Some(step.confirming([Confirm::Binding(key.clone(), world.binding(key).map(|it| it.meta.version.clone()))])))
}
