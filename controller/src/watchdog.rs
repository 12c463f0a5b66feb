//! Notices a webhook that hangs, and takes its hooks out until a replica is alive to put them back.

use std::time::Duration;

use moorline_karmada::events::Recorder;
use moorline_karmada::watch::{Update, Watch};
use moorline_karmada::{Client, Collection, Error};
use moorline_model::Key;
use moorline_model::admission::hung::taken_out;
use moorline_model::answer::Event;
use moorline_model::answer::Reason;
use moorline_model::names::MOORLINE;
use moorline_model::objects::{Kind, Target};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use url::Url;

const KNOCK: Duration = Duration::from_secs(1);
/// Longer than the 3 seconds for which Karmada's own webhook can hold a write up.
const TRIAL: Duration = Duration::from_secs(4);
/// After a false alarm, as where this process has no route to the webhook.
const REST: Duration = Duration::from_secs(15);

pub struct Watchdog {
    pub client: Client,
    pub events: Recorder,
    pub home: String,
}

impl Watchdog {
    pub async fn run(&self) {
        let ((sender, url), [mutating, _]) = (watch::channel(None), Collection::webhook_configurations());
        let follow = Watch::new(&self.client, mutating.named(MOORLINE)).run(|event| match event {
            Update::Listed(_, json) | Update::Changed(_, json) => _ = sender.send(called_at(json)),
            Update::Gone(_) => _ = sender.send(None),
            Update::Current | Update::Failed(_) => {}
        });
        let guard = async {
            loop {
                sleep(KNOCK).await;
                let Some(url) = url.borrow().clone() else { continue };
                if timeout(KNOCK, knock(&url)).await.is_ok() {
                    continue;
                } else if !self.holds_writes_up().await {
                    sleep(REST).await;
                } else if let Err(error) = self.take_out().await {
                    tracing::warn!(%error, "the webhook hangs, and its hooks cannot be taken out");
                }
            }
        };
        tokio::join!(follow, guard);
    }

    /// Only the API server's own call proves it, and only if that server is quick otherwise.
    async fn holds_writes_up(&self) -> bool {
        let kind = Target::Override(Key::new(&self.home, "")).kind();
        let trial = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"generateName": "moorline-trial-"}, "spec": {}});
        let path = format!("{}?dryRun=All", Collection::of_karmada(&kind).within(&self.home).path());
        timeout(TRIAL, self.client.create(&path, &trial)).await.is_err()
            && self.client.within(KNOCK).get_text("/version").await.is_ok()
    }

    /// The mutating configuration goes last, since its state says whether this is done.
    async fn take_out(&self) -> Result<(), Error> {
        let mut uid = Value::Null;
        for path in Collection::webhook_configurations().map(|it| it.item(MOORLINE)).iter().rev() {
            let Some(configuration) = self.client.get::<Value>(path).await? else { continue };
            let Some(hooks) = taken_out(&configuration) else { continue };
            let metadata = json!({"resourceVersion": configuration["metadata"]["resourceVersion"]});
            self.client.patch(path, &json!({"metadata": metadata, "webhooks": hooks})).await?;
            uid = configuration["metadata"]["uid"].clone();
        }
        let message = "the webhook does not answer, so its hooks are taken out until a replica puts them back".into();
        let kind = Kind::new("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
        let note = Event { reason: Reason::WebhookHung, message, warning: true };
        self.events.record(&kind, &Key::new("", MOORLINE), uid.as_str().unwrap_or_default(), &note);
        Ok(())
    }
}

/// Where the API server calls the webhook, unless the hooks are taken out.
fn called_at(json: &str) -> Option<Url> {
    let configuration = serde_json::from_str(json).ok().filter(|it| taken_out(it).is_some())?;
    configuration["webhooks"][0]["clientConfig"]["url"].as_str()?.parse().ok()
}

/// Ends at any sign of life, and at a refusal, which holds nobody up. A TLS server answers plain text with an alert.
async fn knock(url: &Url) -> std::io::Result<usize> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let mut stream = TcpStream::connect((host, url.port_or_known_default().unwrap_or_default())).await?;
    stream.write_all(b"HEAD / HTTP/1.0\r\n\r\n").await?;
    stream.read(&mut [0]).await
}
