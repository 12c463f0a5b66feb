//! `status` and `explain`, and the habits that the command shares with kubectl.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{ERROR, STILL_PENDING, USAGE, WOULD_REMOVE};
use crate::bed::audit;
use crate::bed::object::Object;
use crate::harness::fixtures::{M1, M2, Pair};
use crate::harness::{Case, Scenario};
use crate::scenarios;
use crate::scenarios::deletion::ordering::shipped_with;

pub fn steady() -> Vec<Scenario> {
    scenarios![cli:
        status_lists_a_held_override,
        status_lists_a_pause_with_the_time_left,
        status_lists_a_frozen_workload,
        status_wait_blocks_until_nothing_is_pending,
        explain_draws_the_tree_and_what_each_delete_would_do,
        kubectls_flags_and_variables_work,
        mistakes_exit_with_their_own_codes,
        reading_takes_no_request_for_each_workload,
    ]
}

async fn status_lists_a_held_override(t: Case) -> Result<()> {
    let Pair { policy, zero, .. } = shipped_with(&t, "ordering", "Hold").await?;
    t.delete(&[&zero]).await?;
    t.status_says(&zero, &["Held", policy.name()]).await?;
    t.moorline("status")?.ok().await?.says(&["zero", "Held"])?;
    t.bed.moorline.command("status -A")?.ok().await?.says(&[&t.namespace])
}

async fn status_lists_a_pause_with_the_time_left(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.apply(&[&web, &policy.set("settle", "10m")]).await?;
    let left = t.status_says(&web, &["Paused", policy.name()]).await?.count("/secondsLeft");
    ensure!((400..=601).contains(&left), "{left} seconds are left of a pause of 10 minutes");
    Ok(())
}

async fn status_lists_a_frozen_workload(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Keep").ship(&t).await?;
    t.delete(&[&policy, &zero]).await?;
    t.status_says(&web, &["Frozen"]).await?;
    t.moorline("status --wait --timeout 60s")?.ok().await.map(drop)
}

async fn status_wait_blocks_until_nothing_is_pending(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Withdraw");
    t.ship(&web, &policy.set("handover", "12s")).await?;
    t.delete(&[&policy]).await?;
    t.moorline("status --wait --timeout 1s")?.exits(STILL_PENDING).await?;
    let left = t.status_says(&web, &["Waiting"]).await?;
    ensure!(left.count("/secondsLeft") <= 12, "the wait is listed as {}", left.0);
    t.moorline("status --wait --timeout 90s")?.ok().await?;
    ensure!(t.member(M1)?.find(&web).await?.is_none(), "the wait ended before the workload had left");
    t.sees(M1, &web, "3 gone").await
}

async fn explain_draws_the_tree_and_what_each_delete_would_do(t: Case) -> Result<()> {
    let (Pair { web, policy, zero }, settings) = (t.pair("Withdraw"), t.config_map("settings"));
    t.apply(&[&settings]).await?;
    let pair = Pair { web: web.mounting(&[&settings]), policy: policy.on(&[M1, M2]).with_dependencies(), zero };
    let Pair { web, policy, zero } = pair.ship(&t).await?;
    t.sees(M2, &settings, "plain").await?;
    let binding = web.binding();
    let parts = [policy.name(), zero.name(), binding.name(), settings.name(), M1, M2, "withdraw", "revert"];
    t.moorline(&format!("explain {web}"))?.ok().await?.says(&parts)?;
    t.moorline(&format!("explain {web} -o json"))?.ok().await?.json()?;
    t.moorline("explain deploy/web")?.ok().await?.says(&[policy.name()])?;
    t.moorline(&format!("explain {settings}"))?.ok().await?.says(&["web"])?;
    t.moorline("explain deployment/absent")?.exits(ERROR).await?.says(&["absent"])
}

async fn kubectls_flags_and_variables_work(t: Case) -> Result<()> {
    let Pair { web, policy, .. } = t.pair("Keep");
    t.apply(&[&web, &policy.set("settle", "10m")]).await?;
    t.status_says(&web, &["Paused"]).await?;

    let (member, karmada) = (&t.bed.fleet.member(M1)?.kubeconfig, &t.bed.fleet.kubeconfig);
    let both = format!("{}:{}", member.display(), karmada.display());
    t.moorline("status --context karmada")?.env("KUBECONFIG", &both).ok().await?.says(&["web"])?;
    t.moorline("status --kubeconfig karmada.kubeconfig")?
        .env("KUBECONFIG", "m1.kubeconfig")
        .ok()
        .await?
        .says(&["web"])?;

    let mut config: serde_json::Value = serde_json::from_slice(&std::fs::read(karmada)?)?;
    config["contexts"][0]["context"]["namespace"] = json!(t.namespace);
    let own = t.write("kubeconfig", config.to_string())?;
    t.bed.moorline.command("status --kubeconfig")?.path(&own).ok().await?.says(&["web"])?;

    let listed = Object::parse_all(&t.moorline("status -o yaml")?.ok().await?.stdout)?;
    let items = listed.first().context("no YAML")?.items("/items");
    ensure!(items.iter().any(|item| item["name"] == "web"), "-o yaml printed {listed:?}");
    let plain = t.moorline("status")?.env("NO_COLOR", "1").ok().await?;
    ensure!(!plain.stdout.contains('\x1b'), "NO_COLOR was ignored");
    t.bed.moorline.command("completion bash")?.ok().await?.says(&["explain"])
}

async fn mistakes_exit_with_their_own_codes(t: Case) -> Result<()> {
    t.moorline("status -o xml")?.exits(USAGE).await?.says(&["json"])?;
    t.moorline("status --context absent")?.exits(ERROR).await?.says(&["absent"])?;
    t.moorline("status --kubeconfig m1.kubeconfig")?.exits(ERROR).await?.says(&["Karmada"])?;
    t.bed.moorline.command("--help")?.ok().await?.says(&["exit"])
}

async fn reading_takes_no_request_for_each_workload(t: Case) -> Result<()> {
    let account = Object::new("v1", "ServiceAccount", "reader").within(&t.namespace);
    let grant = Object::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", &t.namespace).with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": t.namespace},
        "subjects": [{"kind": "ServiceAccount", "namespace": t.namespace, "name": account.name()}],
    }));
    let lists = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]});
    let reads = json!({"apiGroups": ["", "apps", "coordination.k8s.io"], "resources": ["*"], "verbs": ["get"]});
    t.apply(&[&account, &t.cluster_role().with(json!({"rules": [lists, reads]})), &grant]).await?;
    let servers = &t.bed.fleet.servers;
    servers.pki.kubeconfig(&t.namespace, &t.api.url, &t.api.token(&account).await?)?;

    let policy = t.policy("place", &[&t.config_map("")]).set("on-delete", "Withdraw");
    let mut counts = Vec::new();
    for count in [2, 12] {
        let configs: Vec<_> = (0..count).map(|index| t.config_map(&format!("config-{index}"))).collect();
        t.apply(&configs.iter().chain([&policy]).collect::<Vec<_>>()).await?;
        t.sees(M1, &configs[count - 1], "plain").await?;
        let before = audit::requests(&servers.folder, &account)?.len();
        for (words, code) in [("status", 0), ("explain configmap/config-0", 0), ("plan --delete -f -", WOULD_REMOVE)] {
            t.moorline(&format!("{words} --kubeconfig {}.kubeconfig", t.namespace))?
                .objects(&[&policy])
                .exits(code)
                .await?;
        }
        let requests = audit::requests(&servers.folder, &account)?.split_off(before);
        let unpaged = requests.iter().find(|request| request.verb == "list" && !request.uri.contains("limit="));
        ensure!(unpaged.is_none(), "{:?} is not paged", unpaged.map(|request| &request.uri));
        counts.push(requests.iter().filter(|request| request.uri.contains("config")).count());
    }
    ensure!(
        counts[0] > 0 && counts[1] <= counts[0],
        "requests about ConfigMaps grew as {counts:?} from 2 workloads to 12"
    );
    Ok(())
}
