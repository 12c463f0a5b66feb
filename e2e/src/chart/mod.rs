//! The chart and the image under real kubelets. Each check starts from what the one before it left.

mod host;
mod removal;
mod running;

use anyhow::{Context, Result};

use self::host::Host;
use crate::bed::moorline::{FINALIZER, admits, probe};
use crate::tools::Tools;
use crate::wait;

/// The cluster must have these, or be able to pull them.
#[derive(clap::Args)]
pub struct Images {
    /// Moorline's image, as NAME:TAG
    #[arg(long)]
    image: String,
    /// An image with kube-apiserver, to play Karmada's [default: the cluster's own, as in kind]
    #[arg(long)]
    kube_apiserver_image: Option<String>,
    /// An image with etcd [default: the cluster's own]
    #[arg(long)]
    etcd_image: Option<String>,
    /// An image with busybox, to look around in a Pod
    #[arg(long, default_value = "busybox:1.37")]
    busybox_image: String,
}

const SERVERS: &str = "pods -l app.kubernetes.io/component=server";

pub async fn run(tools: Tools, images: Images) -> Result<()> {
    let host = Host::new(tools, images)?;
    println!("Testing the chart in the namespace {}", host.namespace);
    let outcome = wait::unless_interrupted(checks(&host)).await;
    if outcome.is_err() {
        println!("{}", host.evidence().await);
    }
    outcome.and(host.tear_down().await)
}

async fn checks(host: &Host) -> Result<()> {
    host.set_up().await.context("setting up")?;
    let mut passed = 0;
    macro_rules! check {
        ($($area:ident::$function:ident),+ $(,)?) => {$(
            $area::$function(host).await.context(concat!("FAIL ", stringify!($function)))?;
            println!("ok   {}", stringify!($function));
            passed += 1;
        )+};
    }
    check!(
        running::it_installs_and_admits_while_its_sidecar_is_not_ready,
        running::every_port_takes_ipv6,
        running::a_restart_under_load_skips_no_call,
        running::the_first_call_after_an_outage_is_answered,
        running::an_upgrade_under_load_skips_no_call,
        running::a_separate_controller_that_crashes_skips_no_call,
        removal::a_job_that_cannot_start_ends_at_its_deadline,
        removal::a_job_that_starts_late_spares_the_next_release,
        removal::an_uninstall_stands_against_new_pods,
        removal::it_installs_again_and_leaves_nothing,
    );
    println!("{passed} passed");
    Ok(())
}

/// The webhook gives an override its finalizer, and the controller lets it go.
async fn both_servers_work(host: &Host) -> Result<()> {
    wait::until("the API server to call the webhook", || admits(&host.karmada)).await?;
    let it = host.karmada.apply(&probe().named("passing")).await?;
    anyhow::ensure!(it.has_finalizer(FINALIZER), "{it} got no finalizer");
    host.karmada.delete(&it).await?;
    wait::until("the controller to let an override go", || async {
        host.karmada.find(&it).await?.is_none().then_some(()).context("it is held")
    })
    .await
}
