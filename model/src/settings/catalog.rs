//! Every setting: its key, where it may stand, its values and its meaning. The reference page is made from this.

use std::fmt;
use std::sync::LazyLock;

use jiff::SignedDuration;

use super::value::{Action, Failback, Form, LabelKey, Mode, OnFailure, Ordering, Patterns, Rebalance, Rollout, read};
use super::window::Window;

/// What kind of object carries a setting. The ConfigMap may give a default for any of them, and a Namespace for those
/// of the objects in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Policy,
    Override,
    Template,
    Cluster,
    Crd,
    Namespace,
    ConfigMap,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Policy => "policy",
            Self::Override => "override",
            Self::Template => "template",
            Self::Cluster => "Cluster",
            Self::Crd => "CRD",
            Self::Namespace => "Namespace",
            Self::ConfigMap => "ConfigMap",
        })
    }
}

pub struct Setting {
    pub key: &'static str,
    pub on: &'static [Place],
    pub default: &'static str,
    /// What a bad value acts as: the choice that removes nothing.
    pub if_bad: &'static str,
    pub meaning: &'static str,
    /// Empty unless it has only a few values.
    pub choices: &'static [&'static str],
    /// Its values in words, to finish the sentence "use ...".
    pub expects: fn() -> String,
    /// Stores what the text says. Fails with the value that may have been meant.
    pub(super) read: fn(&mut Values, &str) -> Result<(), Option<String>>,
}

/// The values of an object, its Namespace and the ConfigMap. The first that has one counts, or else the default.
#[derive(Clone, Copy)]
pub struct Layers<'a>(pub(super) [Option<&'a Values>; 3]);

static DEFAULTS: LazyLock<Values> = LazyLock::new(|| {
    let mut values = Values::default();
    ALL.iter().for_each(|it| _ = (it.read)(&mut values, it.default));
    values
});

macro_rules! settings {
    ($($name:ident $key:literal on $($on:ident)|+, $vis:vis $field:ident: $form:ty, $default:literal, bad $bad:literal, $meaning:literal;)+) => {
        $(pub static $name: Setting = Setting {
            key: $key, on: &[$(Place::$on),+], default: $default, if_bad: $bad, meaning: $meaning,
            choices: <$form>::CHOICES,
            expects: <$form>::expects,
            read: |values, text| read(text).map(|value| values.$field = Some(value)),
        };)+
        pub static ALL: &[&Setting] = &[$(&$name),+];

        #[derive(Clone, Debug, Default, PartialEq)]
        pub(super) struct Values {
            $($field: Option<$form>,)+
        }

        impl Layers<'_> {
            $(#[doc = $meaning]
            $vis fn $field(&self) -> $form {
                let stated = self.0.iter().flatten().find_map(|it| it.$field.clone());
                stated.or_else(|| DEFAULTS.$field.clone()).expect("a test reads every default")
            })+
        }
    };
}

settings! {
    ON_DELETE "on-delete" on Policy, pub(super) stated_on_delete: Action, "Keep", bad "Keep",
        "When the policy is deleted, its workloads stay, leave the members, or stay without Karmada's marks.";
    ON_UNMATCH "on-unmatch" on Policy, pub(super) stated_on_unmatch: Action, "Keep", bad "Keep",
        "The same choice for a workload that the policy stops selecting, after a selector edit or a relabelling.";
    HANDOVER "handover" on Policy, pub handover: SignedDuration, "15s", bad "24h",
        "How long another policy has to take a workload over before `Withdraw` or `Detach`. A bad value means `Keep`.";
    WAIT_FOR_MEMBERS "wait-for-members" on Policy, pub wait_for_members: bool, "false", bad "false",
        "The deleted policy stays until the members are done, 10 minutes at most. Its name is taken meanwhile.";
    MAX_WITHDRAW "max-withdraw" on Policy, pub max_withdraw: Option<usize>, "none", bad "0",
        "Refuses a delete or an edit that would withdraw more workloads than this. If one gets through, the rest wait. So \
         do the copies of deleted templates, past this many in 10 minutes.";
    UNDO_WINDOW "undo-window" on Policy, pub undo_window: SignedDuration, "0s", bad "24h",
        "How long the copies of a deleted template stay, so that applying it again disturbs nothing.";
    KEEP "keep" on Template | Crd, pub(super) keep: bool, "false", bad "true",
        "This object is never withdrawn or detached. If it is deleted, its copies stay until `moorline release`.";
    MOVABLE "movable" on Template, pub movable: bool, "false", bad "false",
        "This object may run twice and start afresh, whatever its kind or strategy. It may be moved, and may \
         leave a member in which Moorline cannot look for its data.";
    ORDERING "ordering" on Override, pub ordering: Ordering, "Settle", bad "Hold",
        "Deleted while in use, the override goes once that is safe, stays until no policy's workload uses it, or the \
         delete is refused.";
    SETTLE "settle" on Policy | Override, pub settle: SignedDuration, "5s", bad "5s",
        "How long to wait for the rest of a batch after a policy is created or an override is deleted. `0s` is off.";
    SETTLE_NEW_WORKLOADS "settle-new-workloads" on Policy, pub settle_new_workloads: bool, "true", bad "true",
        "Every new workload waits `settle` for its overrides, however old the policy is.";
    REBALANCE "rebalance" on Policy, pub(super) rebalance: Rebalance, "Off", bad "Off",
        "Divides replicas again when the set of eligible clusters changes.";
    FAILBACK "failback" on Policy, pub failback: Failback, "OnFailure", bad "Off",
        "Returns to an earlier `clusterAffinities` group when the current one fails, once one is stable, or never.";
    MAKE_BEFORE_BREAK "make-before-break" on Policy, pub(super) stated_make_before_break: bool, "true", bad "true",
        "Whoever moves a workload, its old replicas stay until the new ones are ready. By default it skips StatefulSets, \
         ReplicaSets, and workloads with `Recreate` or no `maxSurge`. Stating `true`, or `Auto` for `rebalance` or \
         `failback`, includes them.";
    STABLE_FOR "stable-for" on Policy, pub stable_for: SignedDuration, "60s", bad "24h",
        "How long the eligible clusters must stay ready and unchanged before a move. A bad value stops moves.";
    MOVE_TIMEOUT "move-timeout" on Policy, pub move_timeout: SignedDuration, "10m", bad "24h",
        "A move whose new replicas are not ready by then is rolled back if Moorline started it, and is `Stalled` if not. A \
         bad value stops moves.";
    KEEP_LAST_COPY "keep-last-copy" on Policy, pub keep_last_copy: bool, "true", bad "true",
        "When no cluster fits, the workload stays where it runs. So does an evicted copy that no other cluster replaces.";
    ROLLOUT "rollout" on Policy, pub(super) rollout: Rollout, "AllAtOnce", bad "Staged",
        "An edit goes to every cluster at once, or to one stage after another.";
    SOAK "soak" on Policy, pub soak: SignedDuration, "60s", bad "24h",
        "How long a stage must stay ready before the next begins.";
    STAGE_TIMEOUT "stage-timeout" on Policy, pub stage_timeout: SignedDuration, "10m", bad "24h",
        "A stage that is not ready by then has failed.";
    ON_FAILURE "on-failure" on Policy, pub on_failure: OnFailure, "RollBack", bad "Halt",
        "When a stage fails, the clusters that got the edit return to the proven revision, or stay as they are.";
    STAGE_LABEL "stage-label" on Policy, pub stage_label: LabelKey, "moorline.dev/stage", bad "moorline.dev/stage",
        "The Cluster label whose number orders the stages. A bad value holds every edit.";
    APPROVAL "approval" on Cluster, pub approval: bool, "false", bad "true",
        "The cluster's stage waits for `moorline rollout approve`, once for each edit.";
    WINDOW "window" on Cluster, pub window: Option<Window>, "none", bad "none",
        "The cluster's stage begins only then. A rollback, scaling and repair never wait. A bad value holds every edit.";
    MODE "mode" on ConfigMap, pub(super) mode: Mode, "Enforce", bad "Observe",
        "`Observe` only says what Moorline would do. What happens meanwhile is not acted on later.";
    WITHDRAW_BUDGET "withdraw-budget" on ConfigMap, pub withdraw_budget: Option<usize>, "none", bad "0",
        "After this many withdrawals and deleted templates in 10 minutes, the rest wait for `moorline release budget`.";
    MAX_MOVES "max-moves" on ConfigMap, pub max_moves: usize, "10", bad "0",
        "How many rebalances, failbacks and moves of a drain may be under way at once. Namespaces share them evenly.";
    IMPORT_CRDS "import-crds" on Cluster, pub import_crds: Patterns, "none", bad "none",
        "Copies the CRDs of these API groups from the member to Karmada, such as `*.istio.io,cert-manager.io`.";
    DISTRIBUTE "distribute" on Crd, pub distribute: bool, "false", bad "false",
        "Copies this CRD from Karmada to every member that lacks it.";
}

impl Setting {
    pub(crate) fn may_stand_on(&self, place: Place) -> bool {
        match place {
            Place::ConfigMap => true,
            Place::Namespace => {
                self.on.iter().any(|it| matches!(it, Place::Policy | Place::Override | Place::Template))
            }
            Place::Policy | Place::Override | Place::Template | Place::Cluster | Place::Crd => self.on.contains(&place),
        }
    }
}
