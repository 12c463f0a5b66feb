//! One CRD: gathers both sides, asks the model, and carries out the answer.

use std::time::Duration;

use moorline_karmada::{Collection, Error, crds};
use moorline_model::answer::Event;
use moorline_model::answer::Reason;
use moorline_model::crds::import::{self, Import};
use moorline_model::crds::{Crd, distribute};
use moorline_model::objects::Template;

use super::Crds;

/// A member that hangs must not keep the others' CRDs waiting for long.
const FROM_MEMBER: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Outcome {
    problems: Vec<String>,
    retry: bool,
}

impl Outcome {
    fn failed(&mut self, error: &Error, problem: String) {
        // An invalid object stays invalid until it changes, and a change brings an event.
        self.retry |= !matches!(error.code(), Some(413 | 422));
        self.problems.extend((!error.is_race() && !matches!(error, Error::Fenced)).then_some(problem));
    }
}

impl Crds {
    pub(super) async fn reconcile(&self, name: &str) {
        let (members, retry) = self.board.offering(name);
        let template = self.board.local(name);
        let mut outcome =
            Outcome { retry, problems: template.iter().flat_map(|it| it.settings.problems.clone()).collect() };
        let distributed = template.filter(|template| distribute::is_wanted(&self.cache.world.read(), template));
        let needed = !members.is_empty() || distributed.is_some();
        match if needed { crds::local(&self.actor.client, name).await } else { Ok(None) } {
            Ok(mut local) => {
                for member in &members {
                    self.import(name, member, &mut local, &mut outcome).await;
                }
                self.distribute(name, distributed.as_ref().zip(local.as_ref()), &mut outcome).await;
            }
            Err(error) => outcome.failed(&error, format!("it cannot be read in the control plane: {error}")),
        }
        self.board.finish(name, outcome.problems, outcome.retry);
    }

    async fn import(&self, name: &str, member: &str, local: &mut Option<Crd>, outcome: &mut Outcome) {
        let client = &self.actor.client;
        let theirs = match client.within(FROM_MEMBER).get::<Crd>(&Collection::crds().in_member(member).item(name)).await
        {
            Ok(Some(theirs)) => theirs,
            Ok(None) => return,
            Err(error) => {
                return outcome.failed(&error, import::unreadable(member, false, error.code(), &error.to_string()));
            }
        };
        let plan = crds::plan(client, local.as_ref(), member, &theirs).await;
        let written = match plan.map(|plan| plan.under(&self.cache.world.read().rules.config, member)) {
            Ok(Import::Conflict(why)) => {
                // That one ends when the kind's objects are deleted, which no watch here reports.
                outcome.retry |= local.as_ref().is_some_and(|it| it.source() == Some(member));
                return outcome.problems.push(why);
            }
            Ok(plan) => crds::apply(client, name, &plan).await,
            Err(error) => Err(error),
        };
        match written {
            Ok(Some(crd)) => {
                self.tell(
                    "",
                    name,
                    &Event { reason: Reason::Imported, message: format!("copied from {member}"), warning: false },
                );
                *local = Some(crd);
            }
            Ok(None) => {}
            Err(error) => outcome.failed(&error, import::rejected(member, error.code(), &error.to_string())),
        }
    }

    async fn distribute(&self, name: &str, wanted: Option<(&Template, &Crd)>, outcome: &mut Outcome) {
        let decision = distribute::decide(&self.cache.world.read(), name, wanted);
        outcome.problems.extend(decision.reports.into_iter().map(|report| report.reason));
        let Some(step) = decision.step else { return };
        match self.actor.apply(&step).await {
            Ok(_) => step.events.iter().for_each(|note| self.tell("", name, note)),
            Err(error) => {
                outcome.failed(&error, format!("{} cannot be written; check Moorline's rights: {error}", step.target))
            }
        }
    }
}
