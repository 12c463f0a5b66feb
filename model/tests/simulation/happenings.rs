//! What can happen in a history, and how often.

use proptest::prelude::*;
use proptest::sample::select;

use crate::api::{CLUSTERS, Table};
use crate::controller::Loses;
use crate::karmada::{CLUSTER_WIDE, DEPLOYMENTS, WORKLOADS};

/// The first turns `keep-last-copy` off. The last has no settings but `on-delete` and `on-unmatch`.
const POLICIES: [&str; 3] = ["p", "q", CLUSTER_WIDE];
const PLACEMENTS: [&[&str]; 8] = [&[], &[], &["m0"], &["m1"], &["m2"], &["m0", "m2"], &["m1", "m2"], &["gone"]];

/// Whoever can sit a turn out.
#[derive(Clone, Copy)]
pub enum Actor {
    /// One of the controller's.
    Watch(Table),
    Detector,
    Scheduler,
    Renderer,
    Executor,
    Finalizer,
    Pods,
    Controller,
    Distributor,
}

impl Actor {
    pub fn bit(self) -> u16 {
        1 << match self {
            Self::Watch(table) => table as u16,
            Self::Detector => 8,
            Self::Scheduler => 9,
            Self::Renderer => 10,
            Self::Executor => 11,
            Self::Finalizer => 12,
            Self::Pods => 13,
            Self::Controller => 14,
            Self::Distributor => 15,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Happening {
    /// Creates or edits it.
    Policy {
        name: &'static str,
        on_delete: &'static str,
        on_unmatch: &'static str,
        by_label: bool,
        divided: bool,
    },
    /// Names these clusters in its placement, or with none, goes back to those that are labelled.
    Place(&'static str, &'static [&'static str]),
    /// Gives it `clusterAffinities`, with one of these clusters in each.
    Prefer(&'static str, [&'static str; 2]),
    /// An edit of its placement that rules no cluster in or out.
    Tolerate(&'static str, bool),
    DeletePolicy(&'static str),
    /// Also while it is being deleted.
    CreateOverride,
    /// It applies only in the clusters that are labelled.
    CreateLabelledOverride,
    DeleteOverride,
    /// An edit of its template.
    Edit(&'static str),
    Relabel(&'static str, bool),
    Scale(&'static str, u64),
    /// `moorline release`, if the workload is moving.
    ReleaseMove(&'static str),
    /// `moorline release`, if the volume claim is kept somewhere for its data.
    ReleaseData,
    LabelCluster(&'static str, bool),
    /// No new replica gets ready there, until everything comes to rest.
    Stall(&'static str),
    /// It is down and tainted, or up again.
    Fail(&'static str, bool),
    /// It gets the drain taint, or loses it.
    Drain(&'static str, bool),
    MissADeletion,
    Wait(i64),
    /// Up to so many turns for everyone, except those whose bit is set in `idle`.
    Run {
        turns: u8,
        idle: u16,
        loses: Loses,
    },
    ComeToRest,
    Crash,
    RestartKarmada,
    Webhook(bool),
    /// The history ends with this, as with the next two.
    DeleteNamespace,
    /// Under an `undo-window`, these happen, and then every template is applied again.
    Prune(Vec<Happening>),
    Uninstall,
    /// Only within a prune.
    DeleteTemplate(&'static str),
    ApplyTemplate(&'static str),
}

impl Happening {
    pub fn is_an_ending(&self) -> bool {
        matches!(self, Self::DeleteNamespace | Self::Prune(_) | Self::Uninstall)
    }
}

pub fn run(turns: u8, idle: &[Actor]) -> Happening {
    Happening::Run { turns, idle: idle.iter().map(|it| it.bit()).sum(), loses: Loses::Nothing }
}

/// Both workloads are in the middle of a move to m2, where nothing gets ready. Chance alone seldom gets that far.
pub fn stalled_move() -> Vec<Happening> {
    use Happening::*;
    let policy = Policy { name: "p", on_delete: "Withdraw", on_unmatch: "Keep", by_label: false, divided: true };
    vec![policy, ComeToRest, Stall("m2"), LabelCluster("m2", true), run(1, &[]), Wait(3000), run(9, &[])]
}

fn turns() -> impl Strategy<Value = Happening> {
    let idle = prop_oneof![
        Just(0_u16),
        (0..16_u16).prop_map(|bit| 1_u16 << bit),
        (any::<u16>(), any::<u16>()).prop_map(|(a, b)| a & b)
    ];
    let loses = select(&[Loses::Nothing, Loses::Nothing, Loses::Nothing, Loses::Request, Loses::Reply][..]);
    (1..8_u8, idle, loses).prop_map(|(turns, idle, loses)| Happening::Run { turns, idle, loses })
}

fn happening() -> impl Strategy<Value = Happening> {
    use Happening::*;
    let action = || select(&["Keep", "Withdraw", "Withdraw", "Detach"][..]);
    let (policy, workload, cluster) = (|| select(&POLICIES[..]), || select(&WORKLOADS[..]), || select(&CLUSTERS[..]));
    prop_oneof![
        10 => (policy(), action(), action(), any::<bool>(), any::<bool>())
            .prop_map(|(name, on_delete, on_unmatch, by_label, divided)| Policy { name, on_delete, on_unmatch, by_label, divided }),
        8 => (policy(), select(&PLACEMENTS[..])).prop_map(|(name, clusters)| Place(name, clusters)),
        3 => (policy(), select(&[["m0", "m1"], ["m1", "m2"], ["m2", "m0"]][..])).prop_map(|(name, order)| Prefer(name, order)),
        4 => (cluster(), proptest::bool::weighted(0.7)).prop_map(|(name, is)| Drain(name, is)),
        2 => (policy(), any::<bool>()).prop_map(|(name, does)| Tolerate(name, does)),
        8 => policy().prop_map(DeletePolicy),
        5 => Just(CreateOverride),
        3 => Just(CreateLabelledOverride),
        4 => Just(DeleteOverride),
        4 => workload().prop_map(Edit),
        4 => (workload(), any::<bool>()).prop_map(|(name, ships)| Relabel(name, ships)),
        5 => (select(&DEPLOYMENTS[..]), select(&[4, 6, 7, 12][..])).prop_map(|(name, replicas)| Scale(name, replicas)),
        2 => workload().prop_map(ReleaseMove),
        1 => Just(ReleaseData),
        5 => (cluster(), any::<bool>()).prop_map(|(name, used)| LabelCluster(name, used)),
        1 => cluster().prop_map(Stall),
        2 => (cluster(), proptest::bool::weighted(0.7)).prop_map(|(name, fails)| Fail(name, fails)),
        1 => Just(MissADeletion),
        8 => select(&[400, 3000, 7000, 16_000, 700_000][..]).prop_map(Wait),
        26 => turns(),
        3 => Just(ComeToRest),
        2 => Just(Crash),
        3 => Just(RestartKarmada),
        2 => proptest::bool::weighted(0.7).prop_map(Webhook),
    ]
}

/// The start and the middle of a history.
pub fn trunks() -> impl Strategy<Value = Vec<Happening>> {
    use Happening::*;
    let policy = || select(&POLICIES[..]);
    let at_rest = |(name, divided)| {
        vec![Policy { name, on_delete: "Detach", on_unmatch: "Keep", by_label: false, divided }, ComeToRest]
    };
    let kept = |(name, divided)| {
        let policy = Policy { name, on_delete: "Keep", on_unmatch: "Keep", by_label: false, divided };
        vec![policy, ComeToRest, DeletePolicy(name), ComeToRest]
    };
    let start = prop_oneof![
        2 => Just(Vec::new()),
        1 => Just(stalled_move()),
        2 => (policy(), any::<bool>()).prop_map(at_rest),
        1 => (policy(), any::<bool>()).prop_map(kept),
    ];
    (start, proptest::collection::vec(happening(), 0..40)).prop_map(|(start, middle)| [start, middle].concat())
}

/// The last few happenings of a history, and its end.
pub fn branches() -> impl Strategy<Value = Vec<Happening>> {
    use Happening::*;
    let workload = || select(&WORKLOADS[..]);
    let in_a_prune = prop_oneof![
        6 => workload().prop_map(DeleteTemplate),
        3 => workload().prop_map(ApplyTemplate),
        8 => turns(),
        2 => select(&[400, 7000][..]).prop_map(Wait),
        1 => Just(Crash),
        1 => Just(RestartKarmada),
        1 => any::<bool>().prop_map(Webhook),
    ];
    let end = prop_oneof![
        7 => Just(None),
        1 => Just(Some(DeleteNamespace)),
        1 => proptest::collection::vec(in_a_prune, 1..12).prop_map(|it| Some(Prune(it))),
        1 => Just(Some(Uninstall)),
    ];
    (proptest::collection::vec(happening(), 1..5), end).prop_map(|(last, end)| last.into_iter().chain(end).collect())
}
