//! `plan` as a diff, member by member. `cargo agreement` holds generated plans against real Karmada.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{ERROR, USAGE, WOULD_REMOVE};
use crate::bed::object::Object;
use crate::bed::shell::{Output, Shell, yaml};
use crate::bed::{self, POLICY_API};
use crate::harness::fixtures::{M1, M2, Pair};
use crate::harness::{Case, STAYS_HOME, Scenario};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    scenarios![cli:
        a_slip_in_a_cluster_name_fails_the_plan,
        plan_shows_the_dependencies_that_leave_with_propagate_deps,
        plan_shows_edits_as_each_member_gets_them,
        plan_shows_both_counts_of_a_rescaling,
        plan_takes_what_the_base_has_and_the_files_lack_as_deleted,
        files_applied_by_kubectl_plan_as_unchanged,
        plan_never_shows_a_secrets_values,
        plan_says_what_it_has_not_judged,
        prune_leaves_other_namespaces_alone,
        plan_and_explain_work_with_one_namespaces_rights,
    ]
}

/// Succeeds if the plan has exactly these changes, each as `ACTION NAME CLUSTERS`.
pub fn shows(output: &Output, expected: &[&str]) -> Result<Object> {
    let plan = output.json()?;
    let line = |it: &serde_json::Value| {
        let it = Object(it.clone());
        let clusters: Vec<&str> = it.items("/clusters").iter().filter_map(|it| it.as_str()).collect();
        format!("{} {} {}", it.text("/action"), it.text("/workload/name"), clusters.join(","))
    };
    ensure!(plan.items("/changes").iter().map(line).eq(expected.iter().copied()), "the plan is {}", plan.0);
    Ok(plan)
}

fn plan(t: &Case, words: &str, objects: &[&Object]) -> Result<Shell> {
    Ok(t.moorline(&format!("plan -o json -f - {words}"))?.objects(objects))
}

/// A Deployment with a ConfigMap in both members, and its policy.
async fn shipped(t: &Case) -> Result<[Object; 3]> {
    let (settings, Pair { web, policy, .. }) = (t.config_map("settings"), t.pair("Keep"));
    let all = [web.mounting(&[&settings]), settings, policy.on(&[M1, M2]).with_dependencies()];
    t.apply(&all.each_ref()).await?;
    t.sees(M2, &all[1], "plain").await?;
    t.comes_to_rest().await?;
    Ok(all)
}

async fn a_slip_in_a_cluster_name_fails_the_plan(t: Case) -> Result<()> {
    let [web, settings, policy] = shipped(&t).await?;
    let slip = policy.on(&[M1, "m22"]).unguarded();
    let output = plan(&t, "", &[&web, &settings, &slip])?.exits(WOULD_REMOVE).await?;
    output.says(&["no cluster is called m22"])?;
    ensure!(
        shows(&output, &["leave settings m2", "leave web m2"])?["changes"][1]["guarded"] == false,
        "it is not guarded"
    );
    let guarded = plan(&t, "--fail-on withdraw", &[&policy.on(&[M1, "m22"])])?.ok().await?.json()?;
    ensure!(guarded.items("/changes").iter().all(|it| it["guarded"] == true), "the plan is {}", guarded.0);
    t.moorline("plan -o markdown -f -")?
        .objects(&[&slip])
        .exits(WOULD_REMOVE)
        .await?
        .says(&["#### Leave (2)", "m22"])?;
    t.moorline("status -o markdown")?.exits(USAGE).await?.says(&["only `plan`"])?;
    plan(&t, "--fail-on leaf", &[&slip])?.exits(USAGE).await?.says(&["leave"])?;
    t.apply(&[&slip]).await?;
    t.sees(M2, &web, "3 gone").await?;
    t.sees(M2, &settings, "plain gone").await
}

async fn plan_shows_the_dependencies_that_leave_with_propagate_deps(t: Case) -> Result<()> {
    let [web, settings, policy] = shipped(&t).await?;
    let without = policy.spec(json!({"propagateDeps": null}));
    let output = plan(&t, "", &[&without])?.exits(WOULD_REMOVE).await?;
    shows(&output, &["leave settings m1,m2"])?;
    output.says(&[&format!("{}/{} still needs it", t.namespace, web.name())])?;
    t.apply(&[&without]).await?;
    t.sees(M2, &settings, "plain gone").await
}

async fn plan_shows_edits_as_each_member_gets_them(t: Case) -> Result<()> {
    let settings = t.config_map("settings");
    let aimed = |clusters: &[&str]| {
        let mut it = t.overrides("change", &[&settings]);
        it.0["spec"]["overrideRules"][0]["targetCluster"] = json!({"clusterNames": clusters});
        it
    };
    t.apply(&[&aimed(&[M1, M2]), &settings, &t.policy("place", &[&settings]).on(&[M1, M2])]).await?;
    t.comes_to_rest().await?;
    let reverted = shows(&plan(&t, "", &[&aimed(&[M1])])?.ok().await?, &["revert settings m2"])?;
    let field = json!([{"path": "/metadata/annotations/value", "before": "changed", "after": "plain"}]);
    ensure!(reverted["changes"][0]["fields"] == field, "the plan is {}", reverted.0);
    plan(&t, "--fail-on revert", &[&aimed(&[M1])])?.exits(WOULD_REMOVE).await?;
    t.apply(&[&aimed(&[M1])]).await?;
    t.sees(M2, &settings, "changed plain").await?;

    let edited = settings.annotate("value", "edited");
    shows(&plan(&t, "", &[&edited])?.ok().await?, &["change settings m2"])?;
    t.apply(&[&edited]).await?;
    t.sees(M2, &settings, "changed plain edited").await?;
    t.sees(M1, &settings, "changed").await
}

async fn plan_shows_both_counts_of_a_rescaling(t: Case) -> Result<()> {
    let web = t.deployment("web", 6);
    let policy = t.policy("place", &[&web]).weighted(&[(M1, 1), (M2, 1)]);
    t.ship(&web, &policy).await?;
    t.comes_to_rest().await?;
    let heavier = policy.weighted(&[(M1, 2), (M2, 1)]);
    let planned = shows(&plan(&t, "", &[&heavier])?.ok().await?, &["rescale web m1", "rescale web m2"])?;
    ensure!(planned["changes"][1]["replicas"] == json!({"before": 3, "after": 2}), "the plan is {}", planned.0);
    t.apply(&[&heavier]).await?;
    t.sees(M1, &web, "3 4").await?;
    t.sees(M2, &web, "3 2").await
}

async fn plan_takes_what_the_base_has_and_the_files_lack_as_deleted(t: Case) -> Result<()> {
    let [web, settings, policy] = shipped(&t).await?;
    let namespace = bed::namespace(&t.namespace).label(STAYS_HOME, "true");
    let (base, gone) =
        (t.write("base.yaml", yaml(&[&web, &settings, &policy]))?, ["withdraw settings m1,m2", "withdraw web m1,m2"]);
    shows(&plan(&t, "--base", &[&web, &settings, &policy])?.path(&base).ok().await?, &[])?;
    shows(&plan(&t, "--base", &[&settings, &policy])?.path(&base).exits(WOULD_REMOVE).await?, &gone)?;
    shows(&plan(&t, "--delete", &[&namespace])?.exits(WOULD_REMOVE).await?, &gone)?;
    // The dependency stays for the renamed workload.
    let renamed = [&web.named("shop"), &settings, &policy.selecting(&[&web.named("shop")])];
    shows(
        &plan(&t, "--base", &renamed)?.path(&base).exits(WOULD_REMOVE).await?,
        &["arrive shop m1,m2", "withdraw web m1,m2"],
    )
    .map(drop)
}

async fn files_applied_by_kubectl_plan_as_unchanged(t: Case) -> Result<()> {
    let text = include_str!("application.yaml");
    for (way, words) in [("client", "apply"), ("server", "apply --server-side"), ("created", "create")] {
        let file = t.write(&format!("{way}.yaml"), text.replace("NAME", way))?;
        t.own(
            &Object::parse_all(&text.replace("NAME", way))?
                .iter()
                .map(|it| it.within(&t.namespace))
                .collect::<Vec<_>>()
                .iter()
                .collect::<Vec<_>>(),
        );
        t.tool("kubectl", words).path("-f".as_ref()).path(&file).ok().await?;
        t.comes_to_rest().await?;
        shows(&t.moorline("plan -o json --fail-on change,unjudged -f")?.path(&file).ok().await?, &[])?;
    }
    Ok(())
}

async fn plan_never_shows_a_secrets_values(t: Case) -> Result<()> {
    let secret = |value: serde_json::Value| {
        Object::new("v1", "Secret", "token").within(&t.namespace).with(json!({"stringData": {"key": value}}))
    };
    let old = secret("hunter-old".into());
    let change = t.overrides("change", &[&old]).replacing("/data/key", json!("aHVudGVyLW92ZXI="));
    t.apply(&[&old, &t.policy("place", &[&old])]).await?;
    t.comes_to_rest().await?;
    let mut outputs = Vec::new();
    for (format, objects) in ["table", "json", "yaml", "markdown"]
        .into_iter()
        .flat_map(|it| [(it, secret("hunter-new".into())), (it, change.clone())])
    {
        outputs.push(t.moorline(&format!("plan -o {format} -f -"))?.objects(&[&objects]).ok().await?);
        outputs[outputs.len() - 1].says(&["/data/key", "(hidden)"])?;
    }
    outputs.push(plan(&t, "", &[&secret(json!({"hunter": 1}))])?.exits(ERROR).await?);
    for value in ["*hunter", "hunter: a: b", "\"hunter\\q\"", "!hunter [", "!!int hunter", "!!binary hunter!"] {
        let text = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: token}}\nstringData:\n  key: {value}\n");
        outputs.push(t.moorline("plan -f -")?.input(text).exits(ERROR).await?);
    }
    let leak = outputs.iter().find(|it| it.says(&["hunter|aHVudGVy"]).is_ok());
    ensure!(leak.is_none(), "a value is in {:?}", leak.map(|it| (&it.stdout, &it.stderr)));
    Ok(())
}

async fn plan_says_what_it_has_not_judged(t: Case) -> Result<()> {
    let [_, _, policy] = shipped(&t).await?;
    let by_capacity = policy.placement(json!({"spreadConstraints": [{"maxGroups": 1, "minGroups": 1}]}));
    let output = t.moorline("plan -f -")?.objects(&[&by_capacity]).exits(WOULD_REMOVE).await?;
    output.says(&["Not judged", "spreadConstraints", "the scheduler chooses which"])?;
    let output = t.moorline("plan -f -")?.objects(&[&t.custom("Phantom")]).exits(ERROR).await?;
    output.says(&["Refused: Phantom", "does not serve"])?;
    plan(&t, "--fail-on unjudged", &[&by_capacity])?.exits(WOULD_REMOVE).await.map(drop)
}

async fn prune_leaves_other_namespaces_alone(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy).await?;
    let mut config: serde_json::Value = serde_json::from_slice(&std::fs::read(&t.bed.fleet.kubeconfig)?)?;
    config["contexts"][0]["context"]["namespace"] = json!(t.namespace);
    let elsewhere = bed::namespace(&format!("{}-other", t.namespace)).label(STAYS_HOME, "true");
    let files = [&elsewhere, &Object::new(POLICY_API, "OverridePolicy", "o").within(elsewhere.name())];
    let command = t
        .bed
        .moorline
        .command("plan --prune -o json -f - --kubeconfig")?
        .path(&t.write("kubeconfig", config.to_string())?);
    shows(&command.objects(&files).ok().await?, &[]).map(drop)
}

async fn plan_and_explain_work_with_one_namespaces_rights(t: Case) -> Result<()> {
    let [web, _, policy] = shipped(&t).await?;
    let lists = |groups: serde_json::Value, resources: serde_json::Value| json!({"apiGroups": groups, "resources": resources, "verbs": ["list"]});
    let fleet = lists(
        json!(["cluster.karmada.io", "policy.karmada.io"]),
        json!(["clusters", "clusterpropagationpolicies", "clusteroverridepolicies"]),
    );
    let as_tenant = format!("--kubeconfig {}", t.user("tenant", lists(json!(["*"]), json!(["*"])), fleet).await?);
    shows(
        &plan(&t, &format!("--fail-on unjudged {as_tenant}"), &[&web, &policy.on(&[M1])])?.ok().await?,
        &["leave settings m2", "leave web m2"],
    )?;
    t.moorline(&format!("explain {web} {as_tenant}"))?
        .ok()
        .await?
        .says(&[policy.name(), "m2 (3 assigned, 3 rendered"])?;
    let stranger = policy.within("default");
    plan(&t, &as_tenant, &[&stranger])?.exits(ERROR).await?.says(&["could not read", "forbidden"])
}
