//! What an API server serves, from its aggregated discovery documents.

use anyhow::Result;

use super::{Client, Json, Resource};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

pub struct Discovery {
    /// Within a group, preferred versions come first.
    pub served: Vec<Served>,
    /// False when some group version did not answer. Its resources are then left out.
    pub complete: bool,
}

pub struct Served {
    pub resource: Resource,
    pub watchable: bool,
}

pub async fn discover(client: &Client) -> Result<Discovery> {
    let mut found = Discovery { served: Vec::new(), complete: true };
    for root in ["/api", "/apis"] {
        for group in client.get_as(root, AGGREGATED).await?["items"].items() {
            for version in group["versions"].items() {
                if version["freshness"] == "Stale" {
                    found.complete = false;
                    continue;
                }
                let api_version = match group.name() {
                    "" => version["version"].text().to_owned(),
                    group => format!("{group}/{}", version["version"].text()),
                };
                found.served.extend(version["resources"].items().iter().map(|entry| Served {
                    resource: Resource {
                        api_version: api_version.clone().into(),
                        kind: entry["responseKind"].kind().to_owned().into(),
                        plural: entry["resource"].text().to_owned().into(),
                        namespaced: entry["scope"] == "Namespaced",
                    },
                    watchable: entry["verbs"].has("watch"),
                }));
            }
        }
    }
    Ok(found)
}
