//! What admission would say to the changes of a preview, from the checks that the webhook makes.

use std::collections::BTreeMap;

use moorline_model::admission::policies::{cautions, new_problems, policy_problems, while_terminating};
use moorline_model::admission::tally::{self, Tally};
use moorline_model::admission::verdict::Verdict;
use moorline_model::objects::{Key, Meta, Override, has_finalizer};
use moorline_model::preview::{Outcome, Preview, Proposal};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Forecast {
    pub refusals: Vec<String>,
    /// Settings that would do nothing, and the refusals that `Observe` mode only announces.
    pub warnings: Vec<String>,
}

pub(crate) fn forecast(preview: &Preview, outcomes: &[Outcome]) -> Forecast {
    let (old, new) = (&preview.before.rules, &preview.after.rules);
    // The webhook's order: an object that is going gets no other check.
    let checked = |meta: Option<&Meta>, is_edit: bool, problems: Vec<String>| {
        meta.and_then(|meta| while_terminating(old, meta, is_edit)).map_or(problems, |it| Vec::from_iter(it.refusal))
    };
    let (mut refusals, mut forecast) = (Vec::new(), Forecast::default());
    for proposal in preview.proposals {
        match proposal {
            Proposal::Policy(it) => {
                forecast.warnings.extend(cautions(&new.config, it));
                let old = old.policy(&it.meta.key);
                let problems = checked(old.map(|old| &old.meta), true, policy_problems(old, it));
                refusals.extend(problems.iter().map(|why| format!("{it}: {why}")));
            }
            Proposal::Override(it) => {
                let old = old.overriding(&it.meta.key);
                let problems = new_problems(old.map(|old| &old.settings), &it.settings);
                let comes_back =
                    |old: &&Override| has_finalizer(&old.finalizers) && new.guards(&old.meta.key.namespace);
                let going = old.filter(|old| !comes_back(old)).map(|old| &old.meta);
                refusals.extend(checked(going, true, problems).iter().map(|why| format!("{it}: {why}")));
            }
            Proposal::DeleteOverride(key) => {
                let Some(it) = old.overriding(key) else { continue };
                let users = tally::user_names(&preview.after, it);
                refusals.extend(checked(Some(&it.meta), false, Vec::from_iter(tally::in_use(&new.config, it, &users))));
            }
            Proposal::DeletePolicy(_) | Proposal::Template(..) | Proposal::DeleteTemplate(_) | Proposal::Config(_) => {}
            Proposal::Namespace(it) => {
                let problems = it.defaults.iter().flat_map(|it| &it.settings.problems);
                forecast.warnings.extend(problems.map(|why| format!("Namespace {}: {why}", it.meta.key)));
            }
        }
    }
    let mut tallies = BTreeMap::<&Key, Tally>::new();
    for outcome in outcomes {
        outcome.policy.iter().for_each(|key| tallies.entry(key).or_default().add([outcome]));
    }
    for (key, tally) in tallies {
        // A relabelled template is not an edit of its policy, and admission never sees it.
        let edited =
            old.policy(key).zip(new.policy(key)).filter(|(old, new)| !new.live() || old.selectors != new.selectors);
        let Some((old, it)) = edited else { continue };
        refusals.extend(checked(Some(&old.meta), false, Vec::from_iter(tally.over_limit(&new.config, it))));
    }
    for Verdict { refusal, warnings } in refusals.into_iter().map(|why| Verdict::refusing(why).under(&new.config)) {
        forecast.refusals.extend(refusal);
        forecast.warnings.extend(warnings);
    }
    forecast
}
