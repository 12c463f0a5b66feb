//! A green gate is a promise: `status --wait` and `plan` pass nothing that is sure to be broken.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{ERROR, STILL_PENDING, WOULD_REMOVE};
use crate::bed::cluster;
use crate::bed::object::Object;
use crate::bed::shell::yaml;
use crate::harness::fixtures::{M1, M2};
use crate::harness::{Case, Need, Scenario, Step};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    let mut all = scenarios![cli:
        the_gate_waits_for_a_new_pod_that_never_starts,
        the_gate_ends_at_once_when_a_roll_out_has_failed,
        the_gate_is_about_the_objects_that_it_is_given,
        the_plan_fails_on_an_override_that_cannot_be_applied,
        the_plan_shows_an_override_that_a_relabelling_has_taken,
        the_plan_judges_the_labels_of_a_cluster,
        the_plan_builds_a_kustomization,
        the_plan_takes_what_kubectl_takes,
        a_comment_has_only_values_from_the_files,
    ];
    all.extend(Need::Real("Karmada's own admission, Jobs' status and preferred versions").of(scenarios![cli:
        the_gate_ends_at_once_when_a_job_has_failed,
        the_plan_fails_on_what_the_apply_would_refuse,
        a_dependency_has_no_labels_for_an_override_to_add_to,
        the_plan_names_a_quota_and_a_namespace_that_is_missing,
        a_selector_goes_by_the_preferred_version,
    ]));
    all
}

pub fn across_karmadas_restart() -> Vec<Scenario> {
    scenarios![cli: the_gate_waits_for_edits_that_karmada_has_not_rendered]
}

async fn running(t: &Case, replicas: u64) -> Result<(Object, Object)> {
    let web = t.deployment("web", replicas);
    let policy = t.policy("place", &[&web]);
    t.apply(&[&web, &policy]).await?;
    t.moorline("status --wait --ready --timeout 80s")?.ok().await?;
    Ok((web, policy))
}

/// Karmada calls this healthy: one updated Pod, and one available, which is the old one.
async fn the_gate_waits_for_a_new_pod_that_never_starts(t: Case) -> Result<()> {
    let (web, _) = running(&t, 1).await?;
    t.member(M1)?.patch_status(&web, json!({"status": {"replicas": 2}})).await?;
    t.moorline("status --wait --ready --timeout 2s")?.exits(STILL_PENDING).await?.says(&["old replicas still run", M1])
}

async fn the_gate_ends_at_once_when_a_roll_out_has_failed(t: Case) -> Result<()> {
    t.bed.fleet.let_the_administrator_in(&[M1, M2]).await?;
    let (web, _) = running(&t, 1).await?;
    let stuck = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    t.member(M1)?.patch_status(&web, json!({"status": {"replicas": 2, "conditions": [stuck]}})).await?;
    t.moorline("status --wait --ready --timeout 3m")?.exits(STILL_PENDING).await?.says(&[
        "Failed",
        M1,
        "ProgressDeadlineExceeded",
    ])
}

async fn the_gate_ends_at_once_when_a_job_has_failed(t: Case) -> Result<()> {
    let job = t.job("once");
    t.apply(&[&job, &t.policy("place", &[&job])]).await?;
    t.sees(M1, &job, "there").await?;
    let conditions = ["FailureTarget", "Failed"]
        .map(|name| json!({"type": name, "status": "True", "reason": "BackoffLimitExceeded"}));
    t.member(M1)?
        .patch_status(&job, json!({"status": {"startTime": "2026-01-01T00:00:00Z", "conditions": conditions}}))
        .await?;
    t.moorline("status --wait --ready --timeout 3m")?.exits(STILL_PENDING).await?.says(&[
        "Failed",
        M1,
        "BackoffLimitExceeded",
    ])
}

async fn the_gate_waits_for_edits_that_karmada_has_not_rendered(t: Case) -> Result<()> {
    let [edited, overridden, by_label, lazy] =
        ["edited", "overridden", "by-label", "lazy"].map(|name| t.config_map(name));
    t.apply(&[&t.policy("lazy", &[&lazy]).spec(json!({"activationPreference": "Lazy"}))]).await?;
    t.apply(&[&edited, &overridden, &by_label, &t.policy("place", &[&edited, &overridden, &by_label])]).await?;
    t.sees(M1, &edited, "plain").await?;
    t.apply(&[&lazy]).await?;
    t.sees(M1, &lazy, "plain").await?;
    t.comes_to_rest().await?;
    t.step(Step::KillKarmada).await?;
    for it in [&edited, &lazy] {
        t.api.patch(it, json!({"data": {"more": "text"}})).await?;
    }
    let mut aimed = t.overrides("aimed", &[&by_label]);
    let unlabelled = json!({"matchExpressions": [{"key": "absent", "operator": "DoesNotExist"}]});
    aimed.0["spec"]["overrideRules"][0]["targetCluster"] = json!({"labelSelector": unlabelled});
    t.apply(&[&t.overrides("change", &[&overridden]), &aimed]).await?;
    for it in [&edited, &overridden, &by_label, &lazy] {
        t.moorline(&format!("status --wait --timeout 1s {it}"))?
            .exits(STILL_PENDING)
            .await?
            .says(&["yet to render", M1])?;
    }
    t.step(Step::StartKarmada).await?;
    t.comes_to_rest().await?;
    t.sees(M1, &overridden, "plain changed").await
}

async fn the_gate_is_about_the_objects_that_it_is_given(t: Case) -> Result<()> {
    let (web, policy) = running(&t, 1).await?;
    t.pods_take(Duration::MAX);
    let (broken, stray) = (t.deployment("broken", 1).label("team", "other"), t.deployment("stray", 1));
    t.apply(&[&web.label("team", "ours"), &broken, &stray, &t.policy("other", &[&broken])]).await?;
    t.sees(M1, &broken, "1").await?;
    let gate = |words: &str| t.moorline(&format!("status --wait --ready {words}"));
    for ours in ["deployment/web", "propagationpolicy/place", "-l team=ours", "-f -"] {
        gate(&format!("--timeout 60s {ours}"))?.objects(&[&web, &policy]).ok().await?;
    }
    for theirs in ["", "deployment/broken", "-l team=other"] {
        gate(&format!("--timeout 1s {theirs}"))?.exits(STILL_PENDING).await?.says(&["broken", "not ready"])?;
    }
    gate("--timeout 1s deployment/stray")?.exits(STILL_PENDING).await?.says(&["no policy selects it"])?;
    gate("-l team=none")?.exits(ERROR).await?.says(&["matches", "team=none"])?;
    gate("-f -")?.objects(&[&t.deployment("absent", 1)]).exits(ERROR).await?.says(&["absent", "not been applied"])?;
    t.bed.moorline.command("status --wait -n mistyped")?.exits(ERROR).await?.says(&["no namespace", "mistyped"])
}

async fn the_plan_fails_on_an_override_that_cannot_be_applied(t: Case) -> Result<()> {
    let (web, _) = running(&t, 1).await?;
    let failing = t.scale("failing", &web, 0).replacing("/spec/absent/field", json!(1));
    t.moorline("plan -f -")?.objects(&[&failing]).exits(ERROR).await?.says(&["Refused", "does not render", M1])?;
    let new = t.deployment("new", 2);
    let anywhere = t
        .policy("anywhere", &[&new])
        .on(&[M1, M2])
        .placement(json!({"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}]}));
    let all = [&new, &anywhere, &failing.selecting(&[&new])];
    t.moorline("plan -f -")?.objects(&all).exits(ERROR).await?.says(&["Refused", "does not render"])?;
    let renaming = t.scale("renaming", &web, 0).replacing("/metadata/name", json!("other"));
    t.moorline("plan -f -")?.objects(&[&renaming]).exits(ERROR).await?.says(&["second copy"])
}

async fn the_plan_fails_on_what_the_apply_would_refuse(t: Case) -> Result<()> {
    let (web, policy) = running(&t, 1).await?;
    let failover = policy.spec(json!({"failover": {"application": {"decisionConditions": {"tolerationSeconds": 60}}}}));
    for (object, words) in [
        (failover, "propagateDeps"),
        (web.spec(json!({"replicas": "6"})), "must be a number"),
        (web.spec(json!({"minReadySeconds": -1})), "minReadySeconds"),
        (web.with(json!({"kind": "Deploymnet"})), "does not serve"),
    ] {
        t.moorline("plan -f -")?.objects(&[&object]).exits(ERROR).await?.says(&[words])?;
    }
    Ok(())
}

async fn the_plan_shows_an_override_that_a_relabelling_has_taken(t: Case) -> Result<()> {
    let web = t.deployment("web", 1);
    let mut six = t.scale("six", &web, 6);
    six.0["spec"]["overrideRules"][0]["targetCluster"] =
        t.policy("", &[]).on_labelled()["spec"]["placement"]["clusterAffinity"].clone();
    t.label_clusters(&[M1], true).await?;
    t.apply(&[&six, &web, &t.policy("place", &[&web])]).await?;
    t.sees(M1, &web, "6").await?;
    t.comes_to_rest().await?;
    t.label_clusters(&[M1], false).await?;
    let edited = web.label("innocent", "edit");
    t.moorline("plan --fail-on revert -f -")?
        .objects(&[&edited])
        .exits(WOULD_REMOVE)
        .await?
        .says(&["relabelled", "/spec/replicas: 6 -> 1"])?;
    t.apply(&[&edited]).await?;
    t.sees(M1, &web, "6 1").await
}

async fn the_plan_judges_the_labels_of_a_cluster(t: Case) -> Result<()> {
    let web = t.deployment("web", 1).spec(json!({"strategy": {"type": "Recreate"}}));
    t.label_clusters(&[M1, M2], true).await?;
    t.apply(&[&web, &t.policy("place", &[&web]).on_labelled()]).await?;
    t.sees(M2, &web, "1").await?;
    t.comes_to_rest().await?;
    let base = t.write("base.yaml", yaml(&[&cluster(M2).label(&t.namespace, "true")]))?;
    let words = format!("plan --fail-on unguarded -o json --base {} -f -", base.display());
    let plan = t.moorline(&words)?.objects(&[&cluster(M2)]).exits(WOULD_REMOVE).await?.json()?;
    let is_ours = |it: &&serde_json::Value| it["workload"]["namespace"] == t.namespace;
    let ours: Vec<_> =
        plan.items("/changes").iter().filter(is_ours).map(|it| json!([it["action"], it["clusters"]])).collect();
    ensure!(ours == [json!(["leave", [M2]])], "the plan has {ours:?}");
    Ok(())
}

async fn a_selector_goes_by_the_preferred_version(t: Case) -> Result<()> {
    let spec =
        json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3});
    let [old, new] = ["old", "new"].map(|name| {
        Object::new("autoscaling/v1", "HorizontalPodAutoscaler", name).within(&t.namespace).spec(spec.clone())
    });
    let policy = t.policy("place", &[&old, &new.with(json!({"apiVersion": "autoscaling/v2"}))]);
    let shown = t.moorline("plan -o json -f -")?.objects(&[&old, &new, &policy]).ok().await?;
    shown.says(&["prefers", "autoscaling/v2"])?;
    let arriving: Vec<_> = shown.json()?.items("/changes").iter().map(|it| it["workload"]["name"].clone()).collect();
    ensure!(arriving == ["new"], "it has these arrive: {arriving:?}");
    t.apply(&[&old, &new]).await?;
    t.own(&[&policy]);
    t.api.try_apply(&policy).await?.warned(&["autoscaling/v1", "matches nothing", "prefers"])?;
    t.status_says(&old, &["Refused", "prefers"]).await.map(drop)
}

async fn the_plan_builds_a_kustomization(t: Case) -> Result<()> {
    let (web, policy) = running(&t, 1).await?;
    t.write("repo/base/all.yaml", yaml(&[&web, &policy]))?;
    t.write("repo/base/kustomization.yaml", "resources: [all.yaml]\n")?;
    t.write("repo/prod/kustomization.yaml", "resources: [../base]\nreplicas: [{name: web, count: 4}]\n")?;
    t.write("less/all.yaml", yaml(&[&web]))?;
    t.write("less/policy.yaml", yaml(&[&policy]))?;
    t.write("less/kustomization.yaml", "resources: [policy.yaml]\n")?;
    t.write("chart/Chart.yaml", "name: chart\n")?;
    let folder = t.folder();
    let tools = t.bed.fleet.servers.tools.prefix()?.display().to_string();
    let plan = |words: &str| {
        anyhow::Ok(
            t.moorline(&format!("plan {}", words.replace('@', &format!("{}/", folder.display()))))?.env("PATH", &tools),
        )
    };
    for path in ["-f @repo/prod", "-f @repo", "-f @repo/prod/kustomization.yaml"] {
        plan(path)?.ok().await?.says(&["from 1 to 4 replicas"])?;
    }
    plan("-f @less --base @repo/base")?.exits(WOULD_REMOVE).await?.says(&["withdraw", "web"])?;
    plan("-f @chart")?.exits(ERROR).await?.says(&["Helm chart", "helm template"])
}

async fn the_plan_takes_what_kubectl_takes(t: Case) -> Result<()> {
    let (_, policy) = running(&t, 1).await?;
    let hook = t.job("").with(json!({"metadata": {"name": null, "generateName": "migrate-"}}));
    let text = format!(
        "apiVersion: {}\nkind: PropagationPolicy\nmetadata: {{name: place}}\nspec:\n  propagateDeps: yes\n  placement: {}\n  resourceSelectors: {}\n---\n{}",
        policy.text("/apiVersion"),
        policy["spec"]["placement"],
        policy["spec"]["resourceSelectors"],
        hook.0
    );
    t.moorline("plan -f -")?.input(text).ok().await?.says(&["generateName"])
}

async fn a_comment_has_only_values_from_the_files(t: Case) -> Result<()> {
    let settings = t.config_map("settings");
    let with = |password: &str| settings.with(json!({"data": {"password": password}}));
    t.apply(&[&with("hunter2"), &t.policy("place", &[&settings])]).await?;
    t.comes_to_rest().await?;
    let comment = t.moorline("plan -o markdown -f -")?.objects(&[&with("PLACEHOLDER")]).ok().await?;
    comment.says(&["/data/password", "(hidden)", "PLACEHOLDER"])?;
    ensure!(!comment.stdout.contains("hunter2"), "the comment has the password");
    t.moorline("plan -o markdown --show-values -f -")?.objects(&[&with("PLACEHOLDER")]).ok().await?.says(&["hunter2"])
}

async fn a_dependency_has_no_labels_for_an_override_to_add_to(t: Case) -> Result<()> {
    let settings = t.config_map("settings");
    let web = t.deployment("web", 1).mounting(&[&settings]);
    t.apply(&[&settings, &web, &t.policy("place", &[&web]).with_dependencies()]).await?;
    t.comes_to_rest().await?;
    let adding = |it: &Object| {
        let mut rule = t.overrides("label", &[it]).replacing("/metadata/labels/env", json!("prod"));
        rule.0["spec"]["overrideRules"][0]["overriders"]["plaintext"][0]["operator"] = "add".into();
        rule
    };
    t.moorline("plan -f -")?.objects(&[&adding(&web)]).ok().await?;
    t.moorline("plan -f -")?.objects(&[&adding(&settings)]).exits(ERROR).await?.says(&["does not render"])?;
    t.apply(&[&adding(&settings)]).await?;
    let events = Object::new("v1", "Event", "").within(&t.namespace).collection();
    crate::wait::until("Karmada to fail likewise", || async {
        let found = t.api.list(&format!("{events}?fieldSelector=reason%3DSyncWorkFailed")).await?;
        ensure!(found.iter().any(|it| it.text("/message").contains("/metadata/labels/env")), "it has not");
        Ok(())
    })
    .await
}

async fn the_plan_names_a_quota_and_a_namespace_that_is_missing(t: Case) -> Result<()> {
    let (web, _) = running(&t, 1).await?;
    let quota = Object::new(crate::bed::POLICY_API, "FederatedResourceQuota", "quota").within(&t.namespace);
    t.apply(&[&quota.spec(json!({"overall": {"cpu": "1"}}))]).await?;
    t.moorline("plan -f -")?.objects(&[&web.spec(json!({"replicas": 9}))]).ok().await?.says(&["quota"])?;
    t.moorline("plan -f -")?.objects(&[&web.within("mistyped")]).ok().await?.says(&["mistyped does not exist"])
}
