//! Every setting: its key, where it may stand, its values and its meaning. The reference page is made from this.

use std::fmt;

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

#[derive(Debug, PartialEq)]
pub enum Form {
    Choice(&'static [&'static str]),
    Duration,
    Count,
    /// A count, or `none`.
    Limit,
    Patterns,
    LabelKey,
    Window,
}

#[derive(Debug, PartialEq)]
pub struct Setting {
    pub key: &'static str,
    pub on: &'static [Place],
    pub form: Form,
    pub default: &'static str,
    /// What a bad value acts as: the choice that removes nothing.
    pub if_bad: &'static str,
    pub meaning: &'static str,
}

const ACTIONS: Form = Form::Choice(&["Keep", "Withdraw", "Detach"]);
const SWITCH: Form = Form::Choice(&["false", "true"]);

macro_rules! settings {
    ($($name:ident $key:literal on $($on:ident)|+, $form:expr, $default:literal, bad $bad:literal, $meaning:literal;)+) => {
        $(pub static $name: Setting = Setting {
            key: $key, on: &[$(Place::$on),+], form: $form, default: $default, if_bad: $bad, meaning: $meaning,
        };)+
        pub static ALL: &[&Setting] = &[$(&$name),+];
    };
}

settings! {
    ON_DELETE "on-delete" on Policy, ACTIONS, "Keep", bad "Keep",
        "When the policy is deleted, its workloads stay, leave the members, or stay without Karmada's marks.";
    ON_UNMATCH "on-unmatch" on Policy, ACTIONS, "Keep", bad "Keep",
        "The same choice for a workload that the policy stops selecting, after a selector edit or a relabelling.";
    HANDOVER "handover" on Policy, Form::Duration, "15s", bad "24h",
        "How long another policy has to take a workload over before `Withdraw` or `Detach`. A bad value means `Keep`.";
    WAIT_FOR_MEMBERS "wait-for-members" on Policy, SWITCH, "false", bad "false",
        "The deleted policy stays until the members are done, 10 minutes at most. Its name is taken meanwhile.";
    MAX_WITHDRAW "max-withdraw" on Policy, Form::Limit, "none", bad "0",
        "Refuses a delete or an edit that would withdraw more workloads than this. If one gets through, the rest wait. So \
         do the copies of deleted templates, past this many in 10 minutes.";
    UNDO_WINDOW "undo-window" on Policy, Form::Duration, "0s", bad "24h",
        "How long the copies of a deleted template stay, so that applying it again disturbs nothing.";
    KEEP "keep" on Template | Crd, SWITCH, "false", bad "true",
        "This object is never withdrawn or detached. If it is deleted, its copies stay until `moorline release`.";
    MOVABLE "movable" on Template, SWITCH, "false", bad "false",
        "This object may run twice and start afresh, whatever its kind or strategy. It may be moved, and may \
         leave a member in which Moorline cannot look for its data.";
    ORDERING "ordering" on Override, Form::Choice(&["Settle", "Hold", "Deny"]), "Settle", bad "Hold",
        "Deleted while in use, the override goes once that is safe, stays until no policy's workload uses it, or the \
         delete is refused.";
    SETTLE "settle" on Policy | Override, Form::Duration, "5s", bad "5s",
        "How long to wait for the rest of a batch after a policy is created or an override is deleted. `0s` is off.";
    SETTLE_NEW_WORKLOADS "settle-new-workloads" on Policy, SWITCH, "true", bad "true",
        "Every new workload waits `settle` for its overrides, however old the policy is.";
    REBALANCE "rebalance" on Policy, Form::Choice(&["Off", "Auto"]), "Off", bad "Off",
        "Divides replicas again when the set of eligible clusters changes.";
    FAILBACK "failback" on Policy, Form::Choice(&["OnFailure", "Auto", "Off"]), "OnFailure", bad "Off",
        "Returns to an earlier `clusterAffinities` group when the current one fails, once one is stable, or never.";
    MAKE_BEFORE_BREAK "make-before-break" on Policy, SWITCH, "true", bad "true",
        "Whoever moves a workload, its old replicas stay until the new ones are ready. By default it skips StatefulSets, \
         ReplicaSets, and workloads with `Recreate` or no `maxSurge`. Stating `true`, or `Auto` for `rebalance` or \
         `failback`, includes them.";
    STABLE_FOR "stable-for" on Policy, Form::Duration, "60s", bad "24h",
        "How long the eligible clusters must stay ready and unchanged before a move. A bad value stops moves.";
    MOVE_TIMEOUT "move-timeout" on Policy, Form::Duration, "10m", bad "24h",
        "A move whose new replicas are not ready by then is rolled back if Moorline started it, and is `Stalled` if not. A \
         bad value stops moves.";
    KEEP_LAST_COPY "keep-last-copy" on Policy, SWITCH, "true", bad "true",
        "When no cluster fits, the workload stays where it runs. So does an evicted copy that no other cluster replaces.";
    ROLLOUT "rollout" on Policy, Form::Choice(&["AllAtOnce", "Staged"]), "AllAtOnce", bad "Staged",
        "An edit goes to every cluster at once, or to one stage after another.";
    SOAK "soak" on Policy, Form::Duration, "60s", bad "24h",
        "How long a stage must stay ready before the next begins.";
    STAGE_TIMEOUT "stage-timeout" on Policy, Form::Duration, "10m", bad "24h",
        "A stage that is not ready by then has failed.";
    ON_FAILURE "on-failure" on Policy, Form::Choice(&["RollBack", "Halt"]), "RollBack", bad "Halt",
        "When a stage fails, the clusters that got the edit return to the proven revision, or stay as they are.";
    STAGE_LABEL "stage-label" on Policy, Form::LabelKey, "moorline.dev/stage", bad "moorline.dev/stage",
        "The Cluster label whose number orders the stages. A bad value holds every edit.";
    APPROVAL "approval" on Cluster, SWITCH, "false", bad "true",
        "The cluster's stage waits for `moorline rollout approve`, once for each edit.";
    WINDOW "window" on Cluster, Form::Window, "none", bad "none",
        "The cluster's stage begins only then. A rollback, scaling and repair never wait. A bad value holds every edit.";
    MODE "mode" on ConfigMap, Form::Choice(&["Enforce", "Observe"]), "Enforce", bad "Observe",
        "`Observe` only says what Moorline would do. What happens meanwhile is not acted on later.";
    WITHDRAW_BUDGET "withdraw-budget" on ConfigMap, Form::Limit, "none", bad "0",
        "After this many withdrawals and deleted templates in 10 minutes, the rest wait for `moorline release budget`.";
    MAX_MOVES "max-moves" on ConfigMap, Form::Count, "10", bad "0",
        "How many rebalances, failbacks and moves of a drain may be under way at once. Namespaces share them evenly.";
    IMPORT_CRDS "import-crds" on Cluster, Form::Patterns, "none", bad "none",
        "Copies the CRDs of these API groups from the member to Karmada, such as `*.istio.io,cert-manager.io`.";
    DISTRIBUTE "distribute" on Crd, SWITCH, "false", bad "false",
        "Copies this CRD from Karmada to every member that lacks it.";
}

impl Setting {
    pub fn may_stand_on(&self, place: Place) -> bool {
        match place {
            Place::ConfigMap => true,
            Place::Namespace => {
                self.on.iter().any(|it| matches!(it, Place::Policy | Place::Override | Place::Template))
            }
            Place::Policy | Place::Override | Place::Template | Place::Cluster | Place::Crd => self.on.contains(&place),
        }
    }

    /// The values in words, to finish the sentence "use ...".
    pub fn expects(&self) -> String {
        match self.form {
            Form::Choice(choices) => format!("one of {}", choices.join(", ")),
            Form::Duration => "a duration such as 90s or 1m30s, up to 24h".into(),
            Form::LabelKey => "a label key".into(),
            Form::Window => "days, hours and a time zone, such as Mon-Fri 09:00-16:00 Europe/Berlin, or none".into(),
            Form::Count => "a count".into(),
            Form::Limit => "a count, or none".into(),
            Form::Patterns => "API group patterns separated by commas, or none".into(),
        }
    }
}
