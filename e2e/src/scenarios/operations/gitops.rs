//! Git and the cluster never differ, and each tool's own order and style of calls is safe.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::json;

use crate::bed::object::Object;
use crate::bed::shell::yaml;
use crate::harness::fixtures::{M1, Pair};
use crate::harness::{Case, Scenario};
use crate::scenarios::deletion::replacement::{replaceable, undisturbed};
use crate::{scenarios, wait};

pub fn steady() -> Vec<Scenario> {
    scenarios![operations:
        client_side_apply_shows_no_drift,
        server_side_apply_shows_no_drift,
        argo_cd_prunes_in_one_wave_without_a_reversion,
        argo_cd_prunes_wave_by_wave_without_a_reversion,
        flux_renames_and_prunes_without_waiting,
        helm_upgrade_renames_without_a_disturbance,
    ]
}

async fn no_drift(t: &Case, style: &str) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw");
    // Karmada's webhook adds default tolerations through 1.14. Those are its own drift, not Moorline's.
    let tolerate = |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    let tolerations = ["cluster.karmada.io/not-ready", "cluster.karmada.io/unreachable"].map(tolerate);
    let all = [&zero, &web, &policy.placement(json!({"clusterTolerations": tolerations}))];
    t.own(&all);
    t.tool("kubectl", &format!("apply {style} -f -")).objects(&all).ok().await?;
    t.sees(M1, &web, "0").await?;
    // A status that Karmada writes between kubectl's two reads shows as a difference, once. Drift shows every time.
    let diff = || async { t.tool("kubectl", &format!("diff {style} -f -")).objects(&all).ok().await.map(drop) };
    wait::until("kubectl to find no difference", diff).await
}

async fn client_side_apply_shows_no_drift(t: Case) -> Result<()> {
    no_drift(&t, "").await
}

async fn server_side_apply_shows_no_drift(t: Case) -> Result<()> {
    no_drift(&t, "--server-side").await
}

/// Argo CD deletes in the foreground, and waits for a wave to go before it starts the next.
async fn argo_cd_prunes(t: &Case, waves: &[&[&Object]]) -> Result<()> {
    for wave in waves {
        let deletes = wave.iter().map(|object| t.api.try_delete(object, json!({"propagationPolicy": "Foreground"})));
        for reply in futures::future::try_join_all(deletes).await? {
            reply.ok()?;
        }
        t.gone(wave).await?;
    }
    Ok(())
}

async fn argo_cd_prunes_in_one_wave_without_a_reversion(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = t.pair("Withdraw").ship(&t).await?;
    argo_cd_prunes(&t, &[&[&zero, &policy]]).await?;
    t.sees(M1, &web, "0 gone").await
}

async fn argo_cd_prunes_wave_by_wave_without_a_reversion(t: Case) -> Result<()> {
    let pair = t.pair("Withdraw");
    let Pair { web, policy, zero } =
        Pair { policy: pair.policy.set("wait-for-members", "true"), ..pair }.ship(&t).await?;
    argo_cd_prunes(&t, &[&[&policy]]).await?;
    ensure!(t.member(M1)?.find(&web).await?.is_none(), "the wave ended before the workload had left");
    argo_cd_prunes(&t, &[&[&zero]]).await?;
    t.sees(M1, &web, "0 gone").await
}

/// Flux tries each object with a dry-run apply, applies them, and deletes the stale ones in the background.
async fn flux_syncs(t: &Case, wanted: &[&Object], stale: &[&Object]) -> Result<()> {
    for dry_run in ["&dryRun=All", ""] {
        for object in wanted {
            let path = format!("{}?fieldManager=kustomize-controller&force=true{dry_run}", object.path());
            t.api
                .send(Method::PATCH, &path, "application/apply-patch+yaml", object.0.to_string().into())
                .await?
                .ok()?;
        }
    }
    t.own(wanted);
    for object in stale {
        t.api.try_delete(object, json!({"propagationPolicy": "Background"})).await?.ok()?;
    }
    Ok(())
}

async fn flux_renames_and_prunes_without_waiting(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = replaceable(&t);
    flux_syncs(&t, &[&web, &zero, &policy], &[]).await?;
    t.sees(M1, &web, "0").await?;
    let (new_policy, new_zero) = (policy.named("renamed").set("handover", "2s"), zero.named("renamed"));
    flux_syncs(&t, &[&web, &new_zero, &new_policy], &[&policy, &zero]).await?;
    undisturbed(&t, &web, &new_policy).await?;
    flux_syncs(&t, &[&web], &[&new_policy, &new_zero]).await?;
    t.sees(M1, &web, "0 gone").await
}

async fn helm_upgrade_renames_without_a_disturbance(t: Case) -> Result<()> {
    let Pair { web, policy, zero } = replaceable(&t);
    t.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")?;
    for name in ["first", "second"] {
        let release = [&web, &policy.named(name), &zero.named(name)];
        t.own(&release);
        t.write("chart/templates/all.yaml", yaml(&release))?;
        t.tool("helm", "upgrade --install app").path(&t.folder().join("chart")).ok().await?;
        t.sees(M1, &web, "0").await?;
    }
    undisturbed(&t, &web, &policy.named("second")).await?;
    t.tool("helm", "uninstall app --wait").ok().await?;
    t.sees(M1, &web, "0 gone").await
}
