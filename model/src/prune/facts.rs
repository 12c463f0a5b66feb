//! What guards a workload against the deletion of its template.

use crate::objects::{Binding, Guard, Prune};
use crate::settings::{Config, Settings};
use crate::staging;
use crate::world::World;

/// What a policy with these settings asks for.
pub(crate) fn by_settings(config: &Config, settings: Settings) -> Guard {
    Guard {
        keep: false,
        undo_window: settings.undo_window(),
        max_withdraw: settings.max_withdraw(),
        budgeted: config.global().withdraw_budget().is_some(),
    }
}

/// What its template's mark and its parents ask for. `None` if the template has not been read.
pub fn by_others(world: &World, binding: &Binding) -> Option<Guard> {
    let own = Guard {
        keep: world.rules.config.of(world.template(&binding.workload)?).keeps(),
        budgeted: staging::can_be_mounted(binding)
            && (binding.records.staged.is_some() || staging::policy(world, binding).is_some()),
        ..Guard::default()
    };
    // A kept parent keeps it only once that is deleted too, so all that it needs is a look from the controller.
    let of_parent = |it: Guard| Guard { keep: false, budgeted: it.budgeted || it.keep, ..it };
    Some(world.parents(binding).map(|it| of_parent(it.guard())).fold(own, Guard::and))
}

/// Whether deleting the binding would take guarded copies out of members. Karmada leaves preserved ones by itself.
pub fn is_guarded(binding: &Binding) -> bool {
    let is_held = binding.records.prune.as_ref().map_or(!binding.guard().is_off(), |it| it.removed.is_none());
    is_held && !binding.preserves && !binding.targets().is_empty() && binding.meta.deleted.is_none()
}

pub(crate) fn is_deleted(world: &World, binding: &Binding) -> bool {
    world.template_is_gone(&binding.workload)
        || world.template(&binding.workload).is_some_and(|it| it.meta.deleted.is_some())
}

/// Its record, while its copies are held.
pub(crate) fn held(binding: &Binding) -> Option<&Prune> {
    binding.records.prune.as_deref().filter(|it| it.removed.is_none())
}
