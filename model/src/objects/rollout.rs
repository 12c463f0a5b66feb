//! Whether a copy has rolled out, as `kubectl rollout status` means that.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::template::Kind;
use crate::manifest::{items, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rollout {
    Done,
    Waiting(String),
    /// No wait will mend it.
    Failed(String),
}

/// Whether the member's own object says more of this kind than its Work reflects.
pub fn needs_the_member(kind: &Kind) -> bool {
    kind.is("Deployment") || kind.is("StatefulSet")
}

/// `copy` is the object in its member, or as much of it as a Work shows. `None` for a kind that has no roll-out.
pub fn of(kind: &Kind, copy: &Value) -> Option<Rollout> {
    let (spec, status) = (&copy["spec"], &copy["status"]);
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let condition = |name: &str, value: &str| {
        items(&status["conditions"]).iter().find(|it| it["type"] == name && it["status"] == value)
    };
    let failed = |it: &Value| Rollout::Failed(format!("{}: {}", text(&it["reason"]), text(&it["message"])));
    // A Work reflects no `observedGeneration` of a StatefulSet.
    let generations = copy["metadata"]["generation"].as_i64().zip(status["observedGeneration"].as_i64());
    let (is_unseen, wanted) =
        (status.is_null() || generations.is_some_and(|(it, seen)| seen < it), spec["replicas"].as_i64().unwrap_or(1));
    let lacking = |counts: &[(i64, i64, &str)]| {
        let short = counts.iter().find(|(has, needs, _)| has < needs);
        short.map_or(Rollout::Done, |(has, needs, what)| {
            Rollout::Waiting(format!("{has} of {needs} replicas are {what}"))
        })
    };
    let strategy = &spec["updateStrategy"];
    let partition = if strategy["type"] == "OnDelete" {
        i64::MAX
    } else {
        strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
    };
    Some(match &*kind.name {
        _ if !kind.is_known() => return None,
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController" if is_unseen => {
            Rollout::Waiting("its controller has yet to see the change".into())
        }
        "Deployment" => match condition("Progressing", "False").filter(|it| it["reason"] == "ProgressDeadlineExceeded")
        {
            Some(it) => failed(it),
            None if count("updatedReplicas") >= wanted && count("replicas") > count("updatedReplicas") => {
                Rollout::Waiting(format!(
                    "{} of its old replicas still run",
                    count("replicas") - count("updatedReplicas")
                ))
            }
            None => lacking(&[
                (count("updatedReplicas"), wanted, "updated"),
                (count("availableReplicas"), wanted, "available"),
            ]),
        },
        "StatefulSet" if partition == 0 && status["updateRevision"] != status["currentRevision"] => {
            Rollout::Waiting("some replicas are at the old revision".into())
        }
        "StatefulSet" => lacking(&[
            (count("readyReplicas"), wanted, "ready"),
            (count("updatedReplicas"), wanted.saturating_sub(partition), "updated"),
        ]),
        "DaemonSet" => {
            let wanted = count("desiredNumberScheduled");
            lacking(&[
                (count("updatedNumberScheduled"), wanted.saturating_sub(partition), "updated"),
                (count("numberAvailable"), wanted, "available"),
            ])
        }
        "ReplicaSet" | "ReplicationController" => lacking(&[(count("availableReplicas"), wanted, "available")]),
        "Job" => match condition("Failed", "True") {
            Some(it) => failed(it),
            None if condition("Complete", "True").is_some() || spec["suspend"] == true => Rollout::Done,
            None => Rollout::Waiting("it has not completed".into()),
        },
        "Pod" if status["phase"] == "Failed" => Rollout::Failed("its phase is Failed".into()),
        _ => return None,
    })
}

/// As much of the member's object as a Work shows: its manifest, and the status that Karmada reflects.
pub(super) fn reflected(manifest: &Value, status: &Value, is_autoscaled: bool) -> Value {
    let spec = &manifest["spec"];
    let by_member = || json!(status["updatedReplicas"].as_i64().unwrap_or(0).max(1));
    json!({
        "metadata": {"generation": status["generation"]},
        "spec": {
            "replicas": if is_autoscaled { by_member() } else { spec["replicas"].clone() },
            "updateStrategy": spec["updateStrategy"],
            "suspend": spec["suspend"],
        },
        "status": status,
    })
}
