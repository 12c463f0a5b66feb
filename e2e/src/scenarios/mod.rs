//! Every scenario, and the order in which they share the bed.
//!
//! Each file lists its scenarios by the round that they belong in: `steady` ones need no disruption, those `across_…`
//! wait for the steps of one script, and those that run `alone` disturb the bed themselves.

mod cli;
mod control;
mod crds;
mod deletion;
mod lifecycle;
mod operations;
mod placement;

use crate::bed::fleet::Layout;
use crate::harness::fixtures::{BACKUP, JOINER, M1, M2, PRIMARY, custom_crd};
use crate::harness::{Phase, Round, Scenario, Step, Suite};

/// A withdrawal that was going to happen has done so by now: the fixtures' `handover` and a margin.
const PAST_HANDOVER: u64 = 5;

/// The primary fails and recovers, and then the backup does.
const OUTAGES: [Step; 4] = [Step::Fail(PRIMARY), Step::Recover(PRIMARY), Step::Fail(BACKUP), Step::Recover(BACKUP)];

const JOINER_FLAPS: Step = Step::Turn("the new member may be tainted");
const JOIN: [Step; 3] = [Step::Join(JOINER), JOINER_FLAPS, Step::Unjoin(JOINER)];

const LAST_MOMENT: Step = Step::Turn("the last moment before the crash");
const RESTARTS: [Step; 9] = [
    LAST_MOMENT,
    Step::KillMoorline,
    Step::StartMoorline,
    Step::StopController,
    Step::StartMoorline,
    Step::Unjoin(M2),
    Step::KillKarmada,
    Step::StartKarmada,
    Step::Join(M2),
];

const OBSERVE: Step = Step::Configure(&[("mode", "Observe")]);
const WITHDRAW_BY_DEFAULT: Step = Step::Configure(&[("on-delete", "Withdraw")]);
const BAD_DEFAULT: Step = Step::Configure(&[("on-delete", "Withdrew")]);
const NO_SETTINGS: Step = Step::Configure(&[]);
const SETTINGS: [Step; 4] = [OBSERVE, WITHDRAW_BY_DEFAULT, BAD_DEFAULT, NO_SETTINGS];

/// The budget counts every withdrawal of the last ten minutes, so it is tried before any other.
const BUDGET_OF_TWO: Step = Step::Configure(&[("withdraw-budget", "2")]);
const INSTALL: [Step; 3] = [Step::StartMoorline, BUDGET_OF_TWO, NO_SETTINGS];

pub fn suite() -> Suite {
    let layout = Layout {
        joined: vec![M1, M2, PRIMARY, BACKUP],
        spare: vec![JOINER],
        crds: ["Gadget", "Widget", "Gizmo", "Doodad", "Sprocket"].map(custom_crd).into(),
        qps: Some(200),
    };
    let mut phases = vec![
        Phase::stock(control::rounds()),
        Phase::stock([install()]),
        Phase::protected([outages(), steady()]),
        Phase::protected([restarts()]),
        Phase::protected([settings()]),
    ];
    phases.extend(one_by_one([
        deletion::pair::alone(),
        deletion::admission::alone(),
        placement::interrupted::alone(),
        operations::health::alone(),
        operations::certificates::alone(),
    ]));
    // From here on the bed holds hundreds of objects, and everything is slower.
    phases.extend([
        Phase::protected([apis()]),
        Phase::protected([join(), bulk()]),
        Phase::protected([Round::new(&[], [operations::health::looking_back()])]),
    ]);
    phases.extend(one_by_one([crds::distribute::last(), operations::uninstall::alone(), crds::import::last()]));
    Suite { layout, phases }
}

fn install() -> Round {
    let scenarios = [
        deletion::downtime::across_the_install(),
        lifecycle::guards::across_the_install(),
        cli::repair::across_the_install(),
        operations::certificates::across_the_install(),
    ];
    Round::new(&INSTALL, scenarios)
}

/// The longest go first, so that the short ones fill the gaps at the end.
fn steady() -> Round {
    let scenarios = [
        deletion::replacement::steady(),
        operations::gitops::steady(),
        placement::interrupted::steady(),
        placement::failback::steady(),
        lifecycle::dispatch::steady(),
        placement::rebalance::steady(),
        deletion::pair::steady(),
        lifecycle::guards::steady(),
        lifecycle::unmatch::steady(),
        deletion::ordering::steady(),
        deletion::withdrawal::steady(),
        placement::last_copy::steady(),
        cli::inspect::steady(),
        cli::plan::steady(),
        cli::files::steady(),
        cli::repair::steady(),
        operations::chart::steady(),
        deletion::admission::steady(),
    ];
    Round::new(&[], scenarios)
}

fn outages() -> Round {
    let scenarios = [
        deletion::withdrawal::across_outages(),
        placement::failback::across_outages(),
        placement::rebalance::across_outages(),
        placement::last_copy::across_outages(),
        crds::import::across_outages(),
        operations::health::across_outages(),
    ];
    Round::new(&OUTAGES, scenarios)
}

fn restarts() -> Round {
    let scenarios = [
        deletion::downtime::across_restarts(),
        deletion::replacement::across_restarts(),
        lifecycle::unmatch::across_restarts(),
        cli::repair::across_restarts(),
        placement::interrupted::across_restarts(),
        operations::health::across_restarts(),
    ];
    Round::new(&RESTARTS, scenarios)
}

fn settings() -> Round {
    Round::new(&SETTINGS, [deletion::downtime::across_settings(), lifecycle::guards::across_settings()])
}

fn apis() -> Round {
    let scenarios = [
        crds::import::steady(),
        placement::apis::while_labels_rest(),
        crds::distribute::steady(),
        crds::command::steady(),
    ];
    Round::new(&[], scenarios)
}

fn join() -> Round {
    let scenarios =
        [placement::join::across_a_join(), lifecycle::unmatch::across_a_join(), crds::distribute::across_a_join()];
    Round::new(&JOIN, scenarios)
}

fn bulk() -> Round {
    Round::new(&[], [deletion::replacement::in_bulk(), cli::files::in_bulk()])
}

fn one_by_one(groups: impl IntoIterator<Item = Vec<Scenario>>) -> impl Iterator<Item = Phase> {
    groups.into_iter().flatten().map(|scenario| Phase::protected([Round::new(&[], [vec![scenario]])]))
}
