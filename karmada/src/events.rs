//! Kubernetes Events, sent in the background at a low rate of their own, so that they never delay a write.

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use moorline_model::Key;
use moorline_model::answer::Event;
use moorline_model::objects::Kind;
use moorline_model::text::printable;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{Client, Collection};

const PER_SECOND: u32 = 25;
/// A busy server takes a third of a second for each, so one at a time would fall minutes behind.
const AT_ONCE: usize = 8;
/// Beyond this backlog Events are dropped. The log and `moorline status` still have them.
const BACKLOG: usize = 2000;
const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone)]
pub struct Recorder {
    routine: Backlog,
    /// These wait behind no routine Event, and are not dropped for one.
    warnings: Backlog,
}

/// Takes each Event with the path to post it to.
type Backlog = mpsc::Sender<(String, Value)>;

fn backlog(client: Client) -> Backlog {
    let (sender, mut receiver) = mpsc::channel::<(String, Value)>(BACKLOG);
    tokio::spawn(async move {
        let send = async |(path, event): (String, Value)| {
            // A terminating namespace refuses them, which is routine.
            if let Err(error) = client.create(&path, &event).await {
                tracing::debug!(%error, "an Event was not recorded");
            }
        };
        stream::poll_fn(|context| receiver.poll_recv(context)).for_each_concurrent(AT_ONCE, send).await;
    });
    sender
}

impl Recorder {
    pub fn start(client: &Client) -> Self {
        let client = client.limited(PER_SECOND);
        Self { routine: backlog(client.clone()), warnings: backlog(client) }
    }

    pub fn record(&self, kind: &Kind, key: &Key, uid: &str, note: &Event) {
        let message: String = printable(&note.message).chars().take(LONGEST_MESSAGE).collect();
        if note.warning {
            tracing::warn!(kind = %kind.name, object = %key, reason = note.reason.name(), "{message}");
        } else {
            tracing::info!(kind = %kind.name, object = %key, reason = note.reason.name(), "{message}");
        }
        let (now, text) = (Some(Time(Timestamp::now())), |text: &str| Some(text.to_owned()));
        let event = core::Event {
            metadata: ObjectMeta { generate_name: text("moorline-"), ..ObjectMeta::default() },
            involved_object: core::ObjectReference {
                api_version: text(&kind.api_version),
                kind: text(&kind.name),
                namespace: text(&key.namespace),
                name: text(&key.name),
                uid: text(uid),
                ..Default::default()
            },
            type_: text(if note.warning { "Warning" } else { "Normal" }),
            reason: text(note.reason.name()),
            message: Some(message),
            source: Some(core::EventSource { component: text("moorline"), host: None }),
            reporting_component: text("moorline"),
            first_timestamp: now.clone(),
            last_timestamp: now,
            count: Some(1),
            ..Default::default()
        };
        let namespace = if key.cluster_wide() { "default" } else { &key.namespace };
        let backlog = if note.warning { &self.warnings } else { &self.routine };
        _ = backlog.try_send((Collection::new("v1", "events").within(namespace).path(), json!(event)));
    }
}
