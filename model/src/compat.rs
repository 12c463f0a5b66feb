//! The public paths and names of release 0.1.0 that have moved since. Nothing in this workspace uses them.

use crate::admission::forecast::forecast;
use crate::answer::Confirm;
use crate::facts::standing::is_unsettled;
use crate::objects::{Kind, Policy, RawMeta, Task};
use crate::preview::{Outcome, Preview};
use crate::world::World;

#[doc(hidden)]
pub use crate::{commands::uninstall, objects::records};

#[doc(hidden)]
pub mod decision {
    pub use crate::answer::{Change, Confirm, Decision, Edit, Note, Report, State, Step};
    pub use crate::commands::status::needing_works;
    pub use crate::decide::decide;
    pub use crate::objects::{Target, Task};
}

#[doc(hidden)]
pub mod release {
    pub use crate::commands::cleanup::clean_up;
    pub use crate::commands::release::Release;
    pub use crate::facts::standing::is_orphan;
}

/// Defines a function that gives the answer of a rule for the mode that is set.
macro_rules! under_mode {
    ($name:ident($($argument:ident: $type:ty),*) = $rule:path) => {
        pub fn $name(world: &crate::world::World, $($argument: $type),*) -> crate::answer::Decision {
            $rule(world, $($argument),*).under(&world.rules.config)
        }
    };
}

#[doc(hidden)]
pub mod lifecycle {
    pub use crate::answer::writes::{abandon, set_finalizer as hold};
    pub use crate::decide::problems;
    pub use crate::facts::exposure;
    pub use crate::facts::works::is_hopeless;
    pub use crate::objects::has_finalizer as is_held;

    under_mode!(decide(binding: &crate::objects::Binding, now: jiff::Timestamp) = crate::decide::for_binding);

    pub fn unshipped(world: &crate::world::World, key: &crate::objects::Key) -> crate::answer::Decision {
        crate::rules::stuck_works::hopeless(world, key).filter(|_| !world.rules.config.observing()).into()
    }

    pub mod holds {
        pub use crate::answer::holds::{change, edit, lasting, passing};
        pub use crate::rules::holds::decide;

        pub fn of(binding: &crate::objects::Binding) -> crate::objects::records::Holds {
            binding.holds()
        }
    }

    pub mod overrides {
        pub use crate::facts::works::unpaused;
        pub use crate::rules::overrides::spent_pin;
        under_mode!(decide(it: &crate::objects::Override, now: jiff::Timestamp) = crate::decide::for_override);
    }

    pub mod pause {
        pub use crate::facts::pause::{extended, is_suspended_by_user as is_users_own, lifter};
        pub use crate::rules::pause::{decide, lift};
    }

    pub mod policy {
        pub use crate::rules::policy::unrecorded;
        under_mode!(decide(policy: &crate::objects::Policy, now: jiff::Timestamp) = crate::decide::for_policy);
    }

    pub mod standing {
        pub use crate::facts::claim::{governor, owner, successor};
        pub use crate::facts::loss::{KnownLoss as History, known_loss as history, refreshed, stamp};
        pub use crate::facts::removal::{fate, obstacle, prospect, protection};
    }
}

#[doc(hidden)]
pub mod placement {
    pub use crate::facts::eligibility;
    use crate::objects::{Binding, Policy};

    under_mode!(decide(binding: &Binding, owner: Option<&Policy>, now: jiff::Timestamp) = crate::decide::for_placement);

    pub mod moves {
        pub use crate::rules::moves::{abort, undo};
    }
}

impl World {
    #[deprecated = "use `facts::standing::is_unsettled`"]
    pub fn is_unsettled(&self, task: &Task) -> bool {
        is_unsettled(self, task)
    }
}

impl Confirm {
    #[deprecated = "use `is_borne_out`"]
    pub fn holds(&self, live: &[RawMeta]) -> bool {
        self.is_borne_out(live)
    }
}

impl Kind {
    #[deprecated = "use `stores_data`"]
    pub fn holds_data(&self) -> bool {
        self.stores_data()
    }
}

impl Policy {
    #[deprecated = "use `is_unclaiming`"]
    pub fn releasing_claims(&self) -> bool {
        self.is_unclaiming()
    }
}

impl Preview<'_> {
    #[deprecated = "use `admission::forecast::forecast`"]
    pub fn refusals(&self, outcomes: &[Outcome]) -> Vec<String> {
        forecast(self, outcomes).refusals
    }
}
