//! Every scenario, and the order in which they share the bed.
//!
//! Each file lists its scenarios by the round that they belong in: `steady` ones need no disruption, those `across_…`
//! wait for the steps of one script, and those that run `alone` disturb the bed themselves.

mod cli;
mod control;
mod crds;
mod defaults;
mod deletion;
mod lifecycle;
mod manual;
mod operations;
mod placement;
mod pull;
mod staged;

use self::defaults::Mode;
use crate::bed::fleet::Layout;
use crate::harness::fixtures::{BACKUP, JOINER, M1, M2, PRIMARY, custom_crd};
use crate::harness::{Phase, Round, Scenario, Step, Suite};

/// A withdrawal that was going to happen has done so by now: the fixtures' `handover` and a margin.
const PAST_HANDOVER: u64 = 5;

/// The primary fails and recovers, and then the backup does.
const OUTAGES: [Step; 4] = [Step::Fail(PRIMARY), Step::Recover(PRIMARY), Step::Fail(BACKUP), Step::Recover(BACKUP)];

const JOINER_FLAPS: Step = Step::Turn("the new member may be tainted");
const JOIN: [Step; 3] = [Step::Join(JOINER), JOINER_FLAPS, Step::Unjoin(JOINER)];

const PULL_MODE: [Step; 3] = [Step::JoinByAgent(JOINER), Step::Drain(JOINER), Step::UnjoinByAgent(JOINER)];

/// Long enough for the backoff of Karmada's watches to grow past `settle`.
const API_OUTAGE: [Step; 2] = [Step::KillApi(20), Step::StartApi];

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
        crds: ["Gadget", "Widget", "Gizmo", "Doodad", "Sprocket", "Rollout", "TrainingJob"].map(custom_crd).into(),
        qps: Some(200),
    };
    let mut phases = vec![Phase::stock(control::rounds()), Phase::stock([install()])];
    // A drain takes in all that is on a cluster, so these come before other scenarios have left anything there.
    phases.extend(one_by_one([
        manual::alone(),
        cli::fleet::alone(),
        placement::drain::alone(),
        placement::unguarded::alone(),
    ]));
    phases.extend([
        Phase::protected([Round::new(&[], [deletion::prune::alone()])]),
        Phase::protected([drain()]),
        Phase::protected([Round::new(&[], [manual::side_by_side()])]),
        Phase::protected([Mode::Push.round()]),
        Phase::protected([Mode::Pull.round()]),
        Phase::protected([staged::round(Mode::Push)]),
        Phase::protected([staged::round(Mode::Pull)]),
        Phase::protected([outages(), pull_mode(), steady()]),
        Phase::protected([restarts()]),
        Phase::protected([settings()]),
    ]);
    phases.extend(one_by_one([
        deletion::pair::alone(),
        deletion::admission::alone(),
        placement::interrupted::alone(),
        placement::upgrade::alone(),
        cli::incident::alone(),
        operations::health::alone(),
        operations::hangs::alone(),
        operations::certificates::alone(),
    ]));
    // From here on the bed holds hundreds of objects, and everything is slower.
    phases.extend([
        Phase::protected([apis()]),
        Phase::protected([join(), bulk()]),
        Phase::protected([Round::new(
            &[],
            [operations::health::looking_back(), placement::scheduler::in_a_quiet_fleet()],
        )]),
    ]);
    phases.extend(one_by_one([crds::distribute::last(), operations::uninstall::alone(), crds::import::last()]));
    // Last, since the record of bindings does not outlast the API server, and Karmada's watches are slow to return.
    phases.push(Phase::protected([api_outage()]));
    Suite { layout, phases }
}

fn install() -> Round {
    let scenarios = [
        deletion::downtime::across_the_install(),
        lifecycle::guards::across_the_install(),
        lifecycle::unmatch::across_the_install(),
        cli::repair::across_the_install(),
        cli::fleet::across_the_install(),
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
        lifecycle::pauses::steady(),
        placement::failback::steady(),
        deletion::batches::steady(),
        placement::overlapping::steady(),
        placement::unmovable::steady(),
        placement::application::steady(),
        placement::guarded::steady(),
        placement::unguarded::steady(),
        deletion::detach::steady(),
        deletion::prune::steady(),
        lifecycle::dispatch::steady(),
        placement::rebalance::steady(),
        deletion::pair::steady(),
        lifecycle::guards::steady(),
        lifecycle::unmatch::steady(),
        deletion::ordering::steady(),
        deletion::withdrawal::steady(),
        deletion::leftovers::steady(),
        deletion::data::steady(),
        placement::scheduler::steady(),
        placement::last_copy::steady(),
        cli::teams::steady(),
        cli::fleet::steady(),
        cli::inspect::steady(),
        cli::diff::steady(),
        cli::incident::steady(),
        cli::plan::steady(),
        cli::files::steady(),
        cli::gates::steady(),
        cli::repair::steady(),
        operations::chart::steady(),
        operations::connection::steady(),
        deletion::admission::steady(),
        defaults::port::steady(),
    ];
    Round::new(&[], scenarios)
}

fn outages() -> Round {
    let scenarios = [
        deletion::withdrawal::across_outages(),
        deletion::leftovers::across_outages(),
        lifecycle::pauses::across_outages(),
        placement::failback::across_outages(),
        placement::rebalance::across_outages(),
        placement::last_copy::across_outages(),
        crds::import::across_outages(),
        operations::health::across_outages(),
        cli::fleet::across_outages(),
        staged::meanwhile::across_outages(),
    ];
    Round::new(&OUTAGES, scenarios)
}

fn drain() -> Round {
    Round::new(
        &placement::drain::SCRIPT,
        [placement::drain::across_a_drain(), placement::guarded::with_all_members_up()],
    )
}

fn pull_mode() -> Round {
    Round::new(&PULL_MODE, [pull::across_a_join_by_agent()])
}

fn api_outage() -> Round {
    Round::new(&API_OUTAGE, [lifecycle::pauses::across_an_api_outage(), operations::connection::across_an_api_outage()])
}

fn restarts() -> Round {
    let scenarios = [
        deletion::downtime::across_restarts(),
        deletion::prune::across_restarts(),
        deletion::replacement::across_restarts(),
        deletion::leftovers::across_restarts(),
        lifecycle::guards::across_restarts(),
        lifecycle::unmatch::across_restarts(),
        cli::repair::across_restarts(),
        placement::interrupted::across_restarts(),
        placement::overlapping::across_restarts(),
        placement::guarded::across_restarts(),
        operations::health::across_restarts(),
        cli::gates::across_karmadas_restart(),
        cli::fleet::across_restarts(),
        cli::teams::across_restarts(),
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
        deletion::namespaces::with_all_members_up(),
    ];
    Round::new(&[], scenarios)
}

fn join() -> Round {
    let scenarios =
        [placement::join::across_a_join(), lifecycle::unmatch::across_a_join(), crds::distribute::across_a_join()];
    Round::new(&JOIN, scenarios)
}

fn bulk() -> Round {
    Round::new(&[], [deletion::replacement::in_bulk(), deletion::batches::in_bulk(), cli::files::in_bulk()])
}

fn one_by_one(groups: impl IntoIterator<Item = Vec<Scenario>>) -> impl Iterator<Item = Phase> {
    groups.into_iter().flatten().map(|scenario| Phase::protected([Round::new(&[], [vec![scenario]])]))
}
