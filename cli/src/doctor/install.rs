//! Versions, rights and the Lease.

use jiff::Timestamp;
use moorline_karmada::lease::Lease;
use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, crds, summary};
use moorline_model::commands::status::Presence;
use moorline_model::names::{MOORLINE, UNINSTALLED};
use moorline_model::text::list;
use serde_json::{Value, json};

use super::{Checked, failure, ok, or_ok};
use crate::session::Session;

/// `matchConditions` are on by default from this release.
const OLDEST_KUBERNETES: u32 = 28;

pub async fn versions(session: &Session) -> Checked {
    let version = session.client().get::<Value>("/version").await?.unwrap_or_default();
    let minor = version["minor"].as_str().and_then(|minor| minor.trim_end_matches('+').parse::<u32>().ok());
    let detail =
        format!("the API server is Kubernetes {}", version["gitVersion"].as_str().unwrap_or("of an unknown version"));
    let kubernetes = match minor {
        Some(minor) if minor < OLDEST_KUBERNETES => failure(detail, "upgrade karmada-apiserver to 1.28 or later"),
        _ => ok(detail),
    };
    // Karmada does not publish its version, but bindings gained this field in 1.13.
    let bindings = crds::local(session.client(), "resourcebindings.work.karmada.io").await?;
    let specs = bindings.iter().flat_map(|crd| crd.versions()).filter(|version| version["name"] == "v1alpha2");
    let mut fields = specs.filter_map(|version| version.pointer("/schema/openAPIV3Schema/properties/spec/properties"));
    let karmada = match fields.any(|fields| fields.pointer("/suspension/properties/scheduling").is_none()) {
        true => failure("Karmada's bindings are older than 1.13's", "upgrade Karmada, with its CRDs, to 1.13 or later"),
        false => ok("Karmada's bindings have the fields of 1.13 and later"),
    };
    Ok(vec![kubernetes, karmada])
}

/// Verb, group, resource, subresource and name: one right from each rule that the servers cannot do without.
const RIGHTS: [[&str; 5]; 17] = [
    ["list", "*", "*", "", ""],
    ["watch", "*", "*", "", ""],
    ["patch", "policy.karmada.io", "propagationpolicies", "", ""],
    ["patch", "policy.karmada.io", "clusterpropagationpolicies", "", ""],
    ["patch", "policy.karmada.io", "overridepolicies", "", ""],
    ["patch", "policy.karmada.io", "clusteroverridepolicies", "", ""],
    ["create", "policy.karmada.io", "overridepolicies", "", ""],
    ["patch", "work.karmada.io", "resourcebindings", "", ""],
    ["patch", "work.karmada.io", "clusterresourcebindings", "", ""],
    ["patch", "work.karmada.io", "resourcebindings", "status", ""],
    ["patch", "work.karmada.io", "works", "", ""],
    ["delete", "work.karmada.io", "works", "", ""],
    ["create", "", "events", "", ""],
    ["patch", "coordination.k8s.io", "leases", "", summary::HISTORY],
    ["patch", "admissionregistration.k8s.io", "mutatingwebhookconfigurations", "", MOORLINE],
    ["patch", "admissionregistration.k8s.io", "validatingwebhookconfigurations", "", MOORLINE],
    ["patch", "coordination.k8s.io", "leases", "", MOORLINE],
];

/// Those of Moorline's own ServiceAccount if there is one, and else those of this kubeconfig, which the servers share.
pub async fn rights(session: &Session) -> Checked {
    let (client, home) = (session.client(), &session.home);
    let bindings = Collection::new("rbac.authorization.k8s.io/v1", "clusterrolebindings").named(MOORLINE);
    let binding = Pages::new(client, bindings).collect::<Value>().await?.pop().unwrap_or_default();
    let account = binding["subjects"][0]["namespace"].as_str().zip(binding["subjects"][0]["name"].as_str());
    let user = account.map(|(namespace, name)| format!("system:serviceaccount:{namespace}:{name}"));
    let reviews = Collection::new(
        "authorization.k8s.io/v1",
        if user.is_some() { "subjectaccessreviews" } else { "selfsubjectaccessreviews" },
    );
    let mut missing = Vec::new();
    for [verb, group, resource, subresource, name] in RIGHTS {
        let namespace = if resource == "leases" && name == MOORLINE { home } else { "" };
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "name": name, "namespace": namespace});
        let review =
            client.create(&reviews.path(), &json!({"spec": {"user": user, "resourceAttributes": attributes}})).await?;
        if serde_json::from_str::<Value>(&review)?["status"]["allowed"] != true {
            missing.push(format!("{verb} {resource}"));
        }
    }
    let who = user.as_deref().unwrap_or("this kubeconfig's user");
    let lacking = (!missing.is_empty()).then(|| {
        let (detail, remedy) =
            (format!("{who} may not {}", list(&missing)), "apply the chart's roles (rbac.create) to Karmada");
        if user.is_some() {
            failure(detail, remedy)
        } else {
            super::warning(detail, "do not give the servers this kubeconfig")
        }
    });
    Ok(or_ok(lacking, &format!("{who} has the rights that the servers need")))
}

pub async fn lease(session: &Session) -> Checked {
    let lease = Lease::read(session.client(), &session.home).await?;
    Ok(vec![match lease.holder(Timestamp::now()) {
        _ if lease.is_uninstalled() => failure(
            "Moorline has been uninstalled",
            format!(
                "install a new release, or run: kubectl -n {} annotate lease {MOORLINE} {UNINSTALLED}-",
                session.home
            ),
        ),
        _ if lease.presence(Timestamp::now()) == Presence::NotInstalled => failure(
            format!("Moorline is not installed: {} has no Lease {MOORLINE}", session.home),
            "install it, or check --moorline-namespace",
        ),
        Some(holder) => ok(format!("the controller {holder} leads")),
        None => failure(
            format!("no controller holds the Lease in {}, so deletions stay held", session.home),
            "start moorline-controller, or read its logs; check --moorline-namespace",
        ),
    }])
}
