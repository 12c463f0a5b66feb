//! What a scenario needs beyond the bed. Where that is missing, the scenario is reported as not run, with the reason.

use anyhow::Result;

use super::Scenario;
use crate::bed::karmada::Backend;
use crate::workspace;

#[derive(Clone, Copy)]
pub enum Need {
    /// Any real release, since the stand-in lacks what these words name.
    Real(&'static str),
    /// A real release whose CRDs have a field, or allow a value, of this name.
    Field(&'static str),
    /// A real release whose folder of programs has this one.
    Program(&'static str),
    /// The servers of Moorline's last release.
    Previous,
}

impl Need {
    /// Marks scenarios as having this need, beside any others.
    pub fn of(self, mut scenarios: Vec<Scenario>) -> Vec<Scenario> {
        scenarios.iter_mut().for_each(|scenario| scenario.needs.push(self));
        scenarios
    }

    /// Why this backend does not meet the need, if it does not.
    pub(super) fn unmet_by(self, backend: &Backend) -> Result<Option<String>> {
        Ok(match self {
            Self::Real(what) => matches!(backend, Backend::StandIn).then(|| format!("needs real Karmada, for {what}")),
            Self::Field(name) => (!backend.has_field(name)?).then(|| format!("needs a real Karmada that has `{name}`")),
            Self::Previous => {
                workspace::previous().is_none().then(|| "needs MOORLINE_PREVIOUS_BIN, from .ci/previous".into())
            }
            Self::Program(name) => (!backend.has_program(name)).then(|| format!("needs Karmada's `{name}` program")),
        })
    }
}
