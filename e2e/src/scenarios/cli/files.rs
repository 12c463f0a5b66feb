//! `plan` reads files as people keep them. Each form here holds the same policy, so each must give the same plan.

use anyhow::{Context, Result};
use serde_json::json;

use super::plan::plans;
use super::{ERROR, WOULD_REMOVE};
use crate::bed::object::Object;
use crate::bed::shell::{Shell, yaml};
use crate::harness::fixtures::Pair;
use crate::harness::{Case, Scenario};
use crate::scenarios;

pub fn steady() -> Vec<Scenario> {
    scenarios![cli: plan_reads_every_form_of_file, plan_reads_helm_and_kustomize_output, a_broken_file_is_named_with_its_line, a_file_that_aliases_multiply_is_refused]
}

pub fn in_bulk() -> Vec<Scenario> {
    scenarios![cli: plan_reads_10000_documents]
}

async fn shipped_policy(t: &Case) -> Result<Object> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy).await?;
    Ok(policy)
}

async fn withdraws_web(command: Shell) -> Result<()> {
    plans(&command.exits(WOULD_REMOVE).await?, &[("web", "withdraw")])
}

fn plan_delete(t: &Case, file: impl AsRef<std::path::Path>) -> Result<Shell> {
    Ok(t.moorline("plan --delete -o json -f")?.path(file.as_ref()))
}

async fn plan_reads_every_form_of_file(t: Case) -> Result<()> {
    let (policy, unrelated) = (shipped_policy(&t).await?, t.custom("Phantom"));
    let (text, list) =
        (yaml(&[&policy]), json!({"apiVersion": "v1", "kind": "List", "items": [unrelated.0, policy.0]}));
    for (name, contents) in [
        ("many.yaml", format!("---\n# nothing\n---\n\n---\n{}--- # next\n{text}...\n---\n", yaml(&[&unrelated]))),
        ("list.yml", yaml(&[&Object(list.clone())])),
        ("list.json", format!("{list:#}")),
        ("stream.json", format!("{}\n{}\n", unrelated.0, policy.0)),
        ("windows.yaml", format!("\u{feff}# comment\n---\n{text}").replace('\n', "\r\n")),
        ("no-namespace.yaml", yaml(&[&policy.with(json!({"metadata": {"namespace": null}}))])),
    ] {
        withdraws_web(plan_delete(&t, t.write(name, contents)?)?).await.context(name)?;
    }
    t.write("folder/README.md", "# Not: [YAML")?;
    t.write("folder/policy.yaml", &text)?;
    withdraws_web(plan_delete(&t, t.folder().join("folder"))?).await.context("a folder")
}

async fn plan_reads_helm_and_kustomize_output(t: Case) -> Result<()> {
    let text = yaml(&[&shipped_policy(&t).await?]);
    t.write("chart/Chart.yaml", "apiVersion: v2\nname: policies\nversion: 1.0.0\n")?;
    t.write("chart/templates/policy.yaml", &text)?;
    t.write("chart/templates/off.yaml", "# Turned off\n{{ if false }}kind: Secret{{ end }}\n")?;
    t.write("base/policy.yaml", &text)?;
    t.write(
        "base/kustomization.yaml",
        "resources: [policy.yaml]\nconfigMapGenerator: [{name: made, literals: [a=b]}]\n",
    )?;
    for (tool, words, folder) in [("helm", "template policies", "chart"), ("kubectl", "kustomize", "base")] {
        let rendered = Shell::tool(&t.bed.fleet, tool, words).path(&t.folder().join(folder)).ok().await?;
        withdraws_web(plan_delete(&t, "-")?.input(rendered.stdout)).await.context(tool)?;
    }
    Ok(())
}

async fn plan_reads_10000_documents(t: Case) -> Result<()> {
    let filler = |index| format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: filler-{index}\n---\n");
    let text = (1..10_000).map(filler).collect::<String>() + &yaml(&[&shipped_policy(&t).await?]);
    withdraws_web(plan_delete(&t, t.write("large.yaml", text)?)?).await
}

async fn a_broken_file_is_named_with_its_line(t: Case) -> Result<()> {
    let broken =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n---\napiVersion: v1\nkind: Secret\nmetadata: a: b\n";
    let output = plan_delete(&t, t.write("broken.yaml", broken)?)?.exits(ERROR).await?;
    output.says(&["broken.yaml", ":7|line 7"])?;
    plan_delete(&t, t.folder().join("absent.yaml"))?.exits(ERROR).await?.says(&["absent.yaml"])
}

async fn a_file_that_aliases_multiply_is_refused(t: Case) -> Result<()> {
    let document = format!("a: &a [{}]\nb: [{}]\n---\n", "{k: v},".repeat(2000), "*a,".repeat(90));
    let output = plan_delete(&t, t.write("aliases.yaml", document.repeat(35))?)?.exits(ERROR).await?;
    output.says(&["aliases.yaml", "for each of its bytes"])
}
