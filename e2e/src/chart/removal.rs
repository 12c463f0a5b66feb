//! Uninstalling: with a Job that is late, with Pods that start meanwhile, and with nothing left.

use anyhow::{Context, Result, ensure};

use super::{Host, SERVERS, both_servers_work};
use crate::bed::moorline::{FINALIZER, hooks, probe, secret};
use crate::bed::object::Object;
use crate::wait;

const NO_IMAGE: &str = "--set-string image.tag=missing --set image.pullPolicy=Never";
const JOBS_PODS: &str = "pods -l job-name=moorline-uninstall";

pub async fn a_job_that_cannot_start_ends_at_its_deadline(host: &Host) -> Result<()> {
    host.deploy(&format!("{NO_IMAGE} --set uninstallDeadlineSeconds=5")).await?;
    host.helm("uninstall moorline").exits(1).await?;
    let job = host.kubectl("get job moorline-uninstall -o json").ok().await?;
    job.says(&["DeadlineExceeded"])?;
    wait::until("the Job's Pod to go", || async {
        host.list(JOBS_PODS).await?.is_empty().then_some(()).context("it is there")
    })
    .await?;
    host.helm("uninstall moorline --no-hooks --wait").ok().await.map(drop)
}

pub async fn a_job_that_starts_late_spares_the_next_release(host: &Host) -> Result<()> {
    host.deploy(NO_IMAGE).await?;
    host.helm("uninstall moorline --timeout=5s").exits(1).await?;
    host.helm("uninstall moorline --no-hooks --wait").ok().await?;
    host.deploy("--wait").await?;
    // The first Pod has a token of the old release. The one that the Job makes next has one of the new.
    for reason in ["cannot tell whether", "left over"] {
        let pod = wait::until("a Pod of the Job", || async {
            host.list(JOBS_PODS).await?.into_iter().find(|it| it["status"]["phase"] == "Pending").context("none waits")
        })
        .await?;
        host.kubectl(&format!("set image {pod} uninstall={}", host.images.image)).ok().await?;
        host.kubectl(&format!("wait {pod} --for=jsonpath={{.status.phase}}=Failed --timeout=3m")).ok().await?;
        host.kubectl(&format!("logs {pod}")).ok().await?.says(&[reason, "uninstalls nothing"])?;
    }
    both_servers_work(host).await
}

async fn karmada_has_nothing(host: &Host) -> Result<()> {
    for object in hooks().into_iter().chain([secret()]) {
        ensure!(host.karmada.find(&object).await?.is_none(), "{object} is in Karmada");
    }
    ensure!(!host.karmada.get(&probe().named("staying")).await?.has_finalizer(FINALIZER), "a finalizer is left");
    Ok(())
}

async fn nothing_is_left(host: &Host) -> Result<()> {
    let kinds = "all,serviceaccounts,roles,rolebindings,poddisruptionbudgets,networkpolicies,configmaps,secrets";
    wait::until("the namespace to be empty", || async {
        let left: Vec<_> =
            host.list(kinds).await?.iter().map(Object::to_string).filter(|it| it.contains("moorline")).collect();
        ensure!(left.is_empty(), "it has {left:?}");
        Ok(())
    })
    .await?;
    karmada_has_nothing(host).await
}

pub async fn an_uninstall_stands_against_new_pods(host: &Host) -> Result<()> {
    host.karmada.apply(&probe().named("staying")).await?;
    // By hand first, so that the new Pods surely start after it.
    host.kubectl("exec deployment/moorline -c webhook -- moorline uninstall --yes").ok().await?;
    host.kubectl(&format!("delete {SERVERS}")).ok().await?;
    wait::until("new Pods that stand by", || async {
        let logs = host.kubectl("logs -l app.kubernetes.io/component=server --all-containers").ok().await?.stdout;
        (logs.matches("stands by").count() == 4).then_some(()).context(logs)
    })
    .await?;
    wait::seconds(3).await;
    karmada_has_nothing(host).await?;
    host.helm("uninstall moorline --wait").ok().await?;
    nothing_is_left(host).await
}

pub async fn it_installs_again_and_leaves_nothing(host: &Host) -> Result<()> {
    host.deploy("--wait").await?;
    both_servers_work(host).await?;
    let evictions = async {
        loop {
            host.kubectl(&format!("delete {SERVERS} --wait=false")).ok().await?;
            wait::seconds(3).await;
        }
    };
    let uninstall = host.helm("uninstall moorline --wait").ok();
    tokio::select! { ended = evictions => return ended, output = uninstall => output?.says(&["Lease", "stays"])? }
    nothing_is_left(host).await
}
