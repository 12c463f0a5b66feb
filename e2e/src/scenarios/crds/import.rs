//! `import-crds`: copies follow their source, and nothing is ever lost or overwritten.

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::task::block_in_place;

use super::{PATTERNS, described, description, established, importable, offer, set_import};
use crate::bed::api::mentions;
use crate::bed::object::{MOORLINE, Object};
use crate::bed::{audit, cluster, moorline};
use crate::harness::fixtures::{BACKUP, M1, M2, PRIMARY, crd_in, crd_version};
use crate::harness::{Case, Scenario, Step};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![crds:
        an_imported_kind_can_be_propagated,
        only_matching_groups_are_imported_and_no_settings,
        an_upgrade_follows_and_no_version_is_dropped,
        a_crd_removed_in_the_member_stays,
        a_crd_that_moorline_did_not_create_is_not_overwritten,
        two_members_that_disagree_are_reported,
        webhook_conversion_becomes_none,
        a_kubernetes_group_keeps_its_approval,
        a_rejected_crd_is_reported_and_the_others_go_on,
        a_crd_of_1_mib_is_imported,
        missing_rights_are_reported_with_the_remedy,
    ]
}

pub fn across_outages() -> Vec<Scenario> {
    scenarios![crds: an_unreachable_member_is_reported_and_import_resumes]
}

/// Slows every API server that holds the CRDs, and needs a quiet bed to count requests.
pub fn last() -> Vec<Scenario> {
    scenarios![crds: three_hundred_crds_are_imported_and_then_cost_one_watch_and_no_writes]
}

fn versions(crd: &Object) -> Vec<&str> {
    crd.items("/spec/versions").iter().filter_map(|version| version["name"].as_str()).collect()
}

/// Waits for a line in `status` with all of `words`, and for one Event about the same object.
async fn reported(t: &Case, subjects: &[&Object], words: &[&str]) -> Result<()> {
    let reports = subjects.iter().map(|subject| {
        Box::pin(async {
            t.status_says(subject, words).await?;
            t.event_says(subject, words).await?;
            let events = t.moorline_events(subject).await?;
            let alike = events.iter().filter(|event| mentions(event.text("/message"), words).is_ok());
            let count: u64 = alike.map(|event| event.count("/count").max(event.count("/series/count")).max(1)).sum();
            ensure!(count == 1, "{count} Events about {} say {words:?}", *subject);
            Ok(())
        })
    });
    futures::future::select_ok(reports).await.map(drop)
}

async fn an_imported_kind_can_be_propagated(t: Case) -> Result<()> {
    let crd = importable(&t, "Thing");
    offer(&t, M1, &[&crd]).await?;
    let copy = established(&t, &crd).await?;
    ensure!(copy.marks(MOORLINE).iter().any(|(_, source)| *source == M1), "the copy does not name its source");
    let thing = Object::new(&format!("{}/v1", crd.text("/spec/group")), "Thing", "sample").within(&t.namespace);
    t.becomes(&cluster(M1), "serving the API", |cluster| cluster.serves(&crd)).await?;
    t.apply(&[&thing, &t.policy("place", &[&thing])]).await?;
    t.sees(M1, &thing, "there").await
}

async fn only_matching_groups_are_imported_and_no_settings(t: Case) -> Result<()> {
    let (foreign, karmadas) = (crd_in("elsewhere.test", "Thing"), crd_in("e2e.karmada.io", "Thing"));
    let wanted = importable(&t, "Thing").set("distribute", "true");
    offer(&t, M1, &[&foreign, &karmadas, &wanted]).await?;
    let copy = established(&t, &wanted).await?;
    ensure!(copy.marks("moorline.dev/distribute").is_empty(), "a member chose a setting in the control plane");
    wait::seconds(2).await;
    for crd in [&foreign, &karmadas] {
        ensure!(t.api.find(crd).await?.is_none(), "{crd} was imported");
    }
    Ok(())
}

async fn an_upgrade_follows_and_no_version_is_dropped(t: Case) -> Result<()> {
    let crd =
        importable(&t, "Thing").spec(json!({"versions": [crd_version("v1", true), crd_version("v1beta1", false)]}));
    offer(&t, M1, &[&crd]).await?;
    established(&t, &crd).await?;
    let upgraded = crd.spec(json!({"versions": [crd_version("v1", false), crd_version("v2", true)]}));
    offer(&t, M1, &[&upgraded]).await?;
    let copy = t.becomes(&crd, "upgraded", |copy| versions(copy).contains(&"v2")).await?;
    ensure!(versions(&copy).len() == 3, "the copy has the versions {:?}", versions(&copy));
    Ok(())
}

async fn a_crd_removed_in_the_member_stays(t: Case) -> Result<()> {
    let (crd, later) = (importable(&t, "Thing"), importable(&t, "Later"));
    offer(&t, M1, &[&crd]).await?;
    established(&t, &crd).await?;
    t.member(M1)?.delete(&crd).await?;
    t.sees(M1, &crd, "there gone").await?;
    offer(&t, M1, &[&later]).await?;
    established(&t, &later).await?;
    t.intact(&crd).await
}

async fn a_crd_that_moorline_did_not_create_is_not_overwritten(t: Case) -> Result<()> {
    let crd = importable(&t, "Thing");
    t.api.apply(&described(&crd, "by hand")).await?;
    offer(&t, M1, &[&described(&crd, "from the member")]).await?;
    t.status_says(&crd, &[M1]).await?;
    let live = t.api.get(&crd).await?;
    ensure!(description(&live) == "by hand" && live.marks(MOORLINE).is_empty(), "it became {}", live.0);
    Ok(())
}

async fn two_members_that_disagree_are_reported(t: Case) -> Result<()> {
    let crd = importable(&t, "Thing");
    offer(&t, M1, &[&described(&crd, "first")]).await?;
    established(&t, &crd).await?;
    offer(&t, M2, &[&described(&crd, "second")]).await?;
    reported(&t, &[&crd], &[M1, M2]).await?;
    ensure!(description(&t.api.get(&crd).await?) == "first", "the copy followed a member that is not its source");
    Ok(())
}

async fn webhook_conversion_becomes_none(t: Case) -> Result<()> {
    let hook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": t.namespace, "name": "absent"}}});
    let crd = importable(&t, "Thing").spec(json!({
        "versions": [crd_version("v1", false), crd_version("v2", true)],
        "conversion": {"strategy": "Webhook", "webhook": hook},
    }));
    offer(&t, M1, &[&crd]).await?;
    let copy = established(&t, &crd).await?;
    let served: Vec<_> = copy.items("/spec/versions").iter().map(|version| version["served"] == true).collect();
    ensure!(
        copy["spec"]["conversion"] == json!({"strategy": "None"}) && served == [false, true],
        "it is {}",
        copy["spec"]
    );
    Ok(())
}

async fn a_kubernetes_group_keeps_its_approval(t: Case) -> Result<()> {
    let crd = crd_in("things.e2e.k8s.io", "Thing").annotate("api-approved.kubernetes.io", "unapproved, for a test");
    offer(&t, M1, &[&crd]).await?;
    established(&t, &crd).await.map(drop)
}

async fn a_rejected_crd_is_reported_and_the_others_go_on(t: Case) -> Result<()> {
    let (rejected, accepted) = (importable(&t, "Banned"), importable(&t, "Thing"));
    let admission = |kind| Object::new("admissionregistration.k8s.io/v1", kind, &t.namespace);
    let creations = json!({"apiGroups": ["apiextensions.k8s.io"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["*"]});
    let rule = admission("ValidatingAdmissionPolicy").spec(json!({
        "matchConstraints": {"resourceRules": [creations]},
        "validations": [{"expression": format!("object.metadata.name != '{}'", rejected.name()), "message": "house rules"}],
    }));
    let binding = admission("ValidatingAdmissionPolicyBinding")
        .spec(json!({"policyName": t.namespace, "validationActions": ["Deny"]}));
    t.apply(&[&rule, &binding]).await?;
    wait::until("the rule to take effect", || async {
        mentions(&t.api.dry_create(&rejected).await?.message(), &["house rules"])
    })
    .await?;
    offer(&t, M1, &[&rejected, &accepted]).await?;
    established(&t, &accepted).await?;
    let outcome = reported(&t, &[&rejected, &cluster(M1)], &["house rules"]).await;
    t.member(M1)?.delete(&rejected).await?;
    outcome
}

async fn a_crd_of_1_mib_is_imported(t: Case) -> Result<()> {
    let crd = described(&importable(&t, "Thing"), &"x".repeat(1 << 20));
    offer(&t, M1, &[&crd]).await?;
    ensure!(description(&established(&t, &crd).await?) == description(&crd), "the copy's schema differs");
    Ok(())
}

async fn missing_rights_are_reported_with_the_remedy(t: Case) -> Result<()> {
    let crd = importable(&t, "Thing");
    t.member(PRIMARY)?.apply(&crd).await?;
    set_import(&t, PRIMARY, Some(PATTERNS)).await?;
    reported(&t, &[&cluster(PRIMARY)], &["impersonate|forbidden", "grant|apply"]).await?;
    t.let_moorline_read_crds(PRIMARY).await?;
    established(&t, &crd).await?;
    set_import(&t, PRIMARY, None).await
}

async fn an_unreachable_member_is_reported_and_import_resumes(t: Case) -> Result<()> {
    let (before, after) = (importable(&t, "Before"), importable(&t, "After"));
    offer(&t, BACKUP, &[&before]).await?;
    established(&t, &before).await?;
    t.step(Step::Fail(BACKUP)).await?;
    t.status_says(&cluster(BACKUP), &["reach|ready"]).await?;
    t.event_says(&cluster(BACKUP), &["reach|ready"]).await?;
    t.intact(&before).await?;
    t.step(Step::Recover(BACKUP)).await?;
    offer(&t, BACKUP, &[&after]).await?;
    established(&t, &after).await?;
    set_import(&t, BACKUP, None).await
}

async fn three_hundred_crds_are_imported_and_then_cost_one_watch_and_no_writes(t: Case) -> Result<()> {
    let crds: Vec<_> = (0..300).map(|index| importable(&t, &format!("Thing{index}"))).collect();
    t.member(M2)?.apply_all(&crds).await?;
    offer(&t, M2, &[]).await?;
    for crd in &crds {
        wait::within(wait::LONG_PATIENCE, "all to be imported", || t.api.get(crd)).await?;
    }
    t.becomes(&cluster(M2), "serving them", |cluster| cluster.serves(&crds[0])).await?;
    wait::seconds(3).await;

    // The log is long, and the webhook's address is served by this runtime.
    let requests = || block_in_place(|| audit::requests(&t.bed.fleet.servers.folder, &moorline::account()));
    let before = requests()?.len();
    wait::seconds(8).await;
    let all = requests()?;
    let writes = all[before..].iter().filter(|request| !["get", "list", "watch"].contains(&request.verb.as_str()));
    let writes: Vec<_> = writes
        .map(|request| &request.uri)
        .filter(|uri| !uri.contains("/leases") && !uri.contains("dryRun=All"))
        .collect();
    ensure!(writes.is_empty(), "an idle import wrote to {writes:?}");
    let proxied = |request: &&audit::Request| request.uri.contains(&format!("/clusters/{M2}/proxy/"));
    let asked: Vec<_> = all[before..].iter().filter(proxied).map(|request| &request.uri).collect();
    ensure!(asked.iter().all(|uri| uri.contains("watch=")) && asked.len() <= 2, "an idle import asked for {asked:?}");
    let open =
        all.iter().filter(proxied).filter(|start| !all.iter().any(|end| end.ended && end.id == start.id)).count();
    ensure!(open == 1, "{open} watches are open on {M2}");
    Ok(())
}
