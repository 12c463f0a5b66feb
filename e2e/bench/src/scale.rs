//! Memory, start-up and the cost of one event as the fleet grows, and whether the guards still hold.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use moorline_e2e::bed::fleet::Fleet;
use moorline_e2e::bed::journal::Journal;
use moorline_e2e::bed::karmada::Backend;
use moorline_e2e::bed::moorline::{CONTROLLER, FINALIZER, Moorline, Replica};
use moorline_e2e::bed::object::Object;
use moorline_e2e::bed::processes::flags;
use moorline_e2e::bed::servers::Servers;
use moorline_e2e::bed::{Bed, CLUSTER_NAMESPACE, SYSTEM_NAMESPACE, namespace};
use moorline_e2e::tools::Tools;
use moorline_e2e::{wait, workspace};
use moorline_karmada::watch::Pages;
use moorline_karmada::{Client, Collection};
use serde_json::json;

use crate::measure::{self, compare};
use crate::{plot, seed};

const PATIENCE: Duration = Duration::from_secs(1200);
const QUESTIONS: [&str; 9] = [
    "explain of one workload",
    "plan of one workload",
    "plan of one namespace's files",
    "fleet -n",
    "status -n",
    "history -n",
    "fleet -n, as a team",
    "status -n, as a team",
    "history -n, as a team",
];
const TO_ADOPT: usize = 3000;
const EVENTS: usize = 2000;

pub struct Reading {
    pub size: usize,
    pub start_up: f64,
    plain_list: f64,
    /// Of the controller, the API server and etcd.
    start_up_cpu: [f64; 3],
    pub memory: f64,
    webhook_memory: f64,
    event: f64,
    status: f64,
    questions: [f64; QUESTIONS.len()],
}

/// An API server with Karmada's kinds and its cluster API, and neither its controllers nor its admission.
async fn bare_bed() -> Result<Bed> {
    let folder = workspace::cache().join(format!("runs/scale-{}", std::process::id()));
    let (servers, backend) = (Servers::start(&folder, Tools::get()?).await?, Backend::from_environment()?);
    // Every five minutes this check reads all of etcd, which would triple whichever reading it fell into.
    let (api, kubeconfig) = servers.api_server("karmada", "--feature-gates=DetectCacheInconsistency=false").await?;
    api.apply_all(&[namespace(SYSTEM_NAMESPACE), namespace(CLUSTER_NAMESPACE)]).await?;
    backend.start_api(&servers, &api).await?;
    for kind in ["mutating", "validating"] {
        api.call(
            http::Method::DELETE,
            &format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations"),
            &json!({}),
        )
        .await?
        .ok()?;
    }
    let bindings = Journal::from_now(&api, "/apis/work.karmada.io/v1alpha2/clusterresourcebindings").await?;
    let fleet = Arc::new(Fleet { servers, backend, api, kubeconfig, members: Vec::new(), bindings });
    Ok(Bed { moorline: Moorline::new(fleet.clone()).await?, fleet })
}

pub async fn run(sizes: &[usize], plot: Option<&Path>) -> Result<()> {
    let bed = bare_bed().await?;
    let readings = at_each_size(&bed, sizes).await;
    bed.finish(readings.is_err());
    let readings = readings?;
    for (first, later) in readings.first().into_iter().cycle().zip(readings.iter().skip(1)) {
        println!(
            "{} bindings against {}, which is {:.0}x as many:",
            later.size,
            first.size,
            later.size as f64 / first.size as f64
        );
        compare("  Start-up of the controller", "s", later.start_up, first.start_up);
        compare("  A plain list of the same objects", "s", later.plain_list, first.plain_list);
        for (index, whose) in ["its own", "the API server's", "etcd's"].into_iter().enumerate() {
            compare(
                &format!("    {whose} CPU in that time"),
                "s",
                later.start_up_cpu[index],
                first.start_up_cpu[index],
            );
        }
        compare("  Peak memory of the controller, with a relist", "MiB", later.memory, first.memory);
        compare("  Peak memory of the webhook", "MiB", later.webhook_memory, first.webhook_memory);
        compare("  Controller CPU for one binding event", "us", later.event, first.event);
        compare("  moorline status -A", "s", later.status, first.status);
        for (index, question) in QUESTIONS.into_iter().enumerate() {
            compare(&format!("  moorline {question}"), "s", later.questions[index], first.questions[index]);
        }
    }
    plot.map_or(Ok(()), |path| Ok(std::fs::write(path, plot::growth(&readings))?))
}

async fn at_each_size(bed: &Bed, sizes: &[usize]) -> Result<Vec<Reading>> {
    let api = &bed.fleet.api;
    let [policy, zero] = measure::pair("", &[]).map(|it| it.cluster_wide().named("all"));
    let policy = policy.divided().label(moorline_model::names::CLUSTER_POLICY_ID, "all").set("max-withdraw", "1000");
    let guarded = [api.apply(&policy).await?, api.apply(&zero.set("ordering", "Deny")).await?];
    seed::clusters(api).await?;
    let (originals, mut readings) = (seed::originals(api, &guarded[0]).await?, Vec::<Reading>::new());
    for &size in sizes {
        let known = readings.last().map_or(0, |it| it.size);
        // Adopting them all would take most of the run, so all but the last come with the stamp that the first got.
        let adopted = if known == 0 { 0 } else { size.saturating_sub(TO_ADOPT).max(known) };
        if known > 0 {
            seed::grow(bed, &seed::stamped(api, &originals).await?, known..adopted).await?;
        }
        seed::grow(bed, &originals, adopted..size).await?;
        println!("{size} bindings, {} Works, {} clusters:", 2 * size, seed::CLUSTERS);
        let webhook = bed.moorline.start_webhook("").await?;
        adopt(bed, size).await?;

        let plain_list = plain_list(bed).await?;
        let cpu = |process: &str| measure::cpu(bed, process).map(|spent| spent.as_secs_f64());
        let (started, api_server, etcd) = (Instant::now(), cpu("karmada")?, cpu("etcd")?);
        let controller = start_controller(bed, "").await?;
        let start_up = started.elapsed().as_secs_f64();
        let start_up_cpu = [cpu(&controller.name)?, cpu("karmada")? - api_server, cpu("etcd")? - etcd];
        idle(&controller).await?;
        let event = routine_events(bed, size, &controller, &webhook).await?;
        for (object, words) in guarded.iter().zip(["max-withdraw", "Deny"]) {
            let started = Instant::now();
            api.try_delete(object, json!({"dryRun": ["All"]})).await?.refused(&[words])?;
            println!("  {words} refused a delete in {:.1?}", started.elapsed());
        }
        let started = Instant::now();
        bed.moorline.command("status -A")?.ok().await?.says(&["Nothing"])?;
        let status = started.elapsed().as_secs_f64();
        published(bed, seed::ONE_TEAM).await?;
        let questions = questions(bed).await?;
        whole_fleet(bed, size).await?;
        relist(bed, &controller, size).await?;
        let (memory, webhook_memory) = (measure::peak(bed, &controller.name)?, measure::peak(bed, &webhook.name)?);
        println!(
            "  start-up {start_up:.1}s, status {status:.1}s, event {event:.0}us, memory {memory:.0} and {webhook_memory:.0} MiB"
        );
        compare("  Start-up against a plain list", "s", start_up, plain_list);
        readings.push(Reading {
            size,
            start_up,
            plain_list,
            start_up_cpu,
            memory,
            webhook_memory,
            event,
            status,
            questions,
        });
        bed.moorline.stop_all("moorline").await?;
    }
    Ok(readings)
}

/// Seconds to list the bindings, the Works and the templates' metadata side by side, in kubectl's pages, decoding none.
async fn plain_list(bed: &Bed) -> Result<f64> {
    let (client, started) = (Client::connect(Some(&bed.fleet.kubeconfig), None).await?, Instant::now());
    let lists = [
        Collection::new("work.karmada.io/v1alpha2", "resourcebindings"),
        Collection::new("work.karmada.io/v1alpha1", "works"),
        Collection::new("apps/v1", "deployments").metadata(),
    ];
    let read = lists.map(async |collection| {
        let mut pages = Pages::new(&client, collection).of_size(500);
        while pages.next().await?.is_some() {}
        anyhow::Ok(())
    });
    futures::future::try_join_all(read).await?;
    Ok(started.elapsed().as_secs_f64())
}

/// The median time of each of [`QUESTIONS`], in seconds.
async fn questions(bed: &Bed) -> Result<[f64; QUESTIONS.len()]> {
    let edited: Vec<Object> = (0..seed::ONE_TEAM).map(|it| seed::template(it).label("edited", "true")).collect();
    let (one, mut medians) = (seed::template(seed::ONE_TEAM), [0.0; QUESTIONS.len()]);
    let asked = [
        (format!("explain {one} -n {}", one.namespace()), Vec::new(), "assigned".to_owned()),
        ("plan -f -".into(), vec![one.label("edited", "true")], "1 change".into()),
        ("plan -f -".into(), edited, format!("{} change", seed::ONE_TEAM)),
    ];
    let team = bed.fleet.team_member("team-0", "viewer").await?.0;
    let in_namespace = |user: String| {
        [("fleet", "web-99"), ("status", "Nothing"), ("history", "Nothing")]
            .map(|(command, answer)| (format!("{command} -n team-0 {user}"), Vec::new(), answer.to_owned()))
    };
    let asked =
        asked.into_iter().chain([String::new(), format!("--kubeconfig {team}")].into_iter().flat_map(in_namespace));
    for ((words, files, answer), median) in asked.zip(&mut medians) {
        let mut times = Vec::new();
        for _ in 0..7 {
            let (command, started) =
                (bed.moorline.command(&words)?.objects(&files.iter().collect::<Vec<_>>()), Instant::now());
            command.ok().await?.says(&[&answer])?;
            times.push(started.elapsed().as_secs_f64());
        }
        *median = measure::quantile(&mut times, 0.5);
    }
    Ok(medians)
}

/// Under `--watch` it stays alive, so that its peak memory can be read.
async fn whole_fleet(bed: &Bed, size: usize) -> Result<()> {
    let (servers, name, started) = (&bed.fleet.servers, format!("fleet-{size}"), Instant::now());
    let words = format!("fleet -A --watch --kubeconfig {}", bed.fleet.kubeconfig.display());
    servers.processes.start(&name, &servers.own_program("moorline")?, flags(&words))?;
    wait::within(PATIENCE, "the grid", || async {
        ensure!(servers.processes.log(&name).matches("Deployment/").count() == size, "it is not whole");
        Ok(())
    })
    .await?;
    println!("  moorline fleet -A took {:.1?} and {:.0} MiB", started.elapsed(), measure::peak(bed, &name)?);
    servers.processes.kill(&name);
    Ok(())
}

async fn start_controller(bed: &Bed, flags: &str) -> Result<Replica> {
    let replica = bed.moorline.launch(CONTROLLER, "moorline.kubeconfig", flags).await?;
    wait::within(PATIENCE, "a leader", || async {
        ensure!(replica.metric("moorline_leader").await? == 1.0, "not yet");
        Ok(())
    })
    .await?;
    Ok(replica)
}

async fn idle(controller: &Replica) -> Result<()> {
    wait::within(PATIENCE, "an empty queue", || async {
        wait::seconds(1).await;
        ensure!(controller.metric("moorline_queue_depth").await? == 0.0, "it is not");
        Ok(())
    })
    .await
}

/// Watches the first seconds of adoption at the default rate limit, with a deletion in them, and then hurries it up.
async fn adopt(bed: &Bed, size: usize) -> Result<()> {
    let (api, [_, zero]) = (&bed.fleet.api, measure::pair("default", &[]));
    ensure!(api.apply(&zero).await?.has_finalizer(FINALIZER), "the webhook is not in effect");
    let controller = start_controller(bed, "").await?;
    wait::seconds(2).await;
    let (started, before) = (Instant::now(), controller.metric("moorline_writes_total").await?);
    api.delete(&zero).await?;
    wait::until("the deletion", || async {
        ensure!(api.find(&zero).await?.is_none(), "it is held");
        Ok(())
    })
    .await?;
    let (deleted, ahead) = (started.elapsed(), controller.metric("moorline_queue_depth").await?);
    wait::seconds(8).await;
    let rate = (controller.metric("moorline_writes_total").await? - before) / started.elapsed().as_secs_f64();
    println!(
        "  adoption wrote {rate:.0} a second under a limit of 100; a deletion took {deleted:.1?}, passing {ahead} in the queue"
    );
    bed.moorline.stop(&controller).await?;
    let hurried = start_controller(bed, "--qps=2000").await?;
    idle(&hurried).await?;
    published(bed, size).await?;
    ensure!(
        !api.get(&seed::template(size - 1).binding()).await?.marks("moorline.dev/stamp").is_empty(),
        "a binding has no stamp"
    );
    bed.moorline.stop(&hurried).await
}

/// Waits until the summaries have caught up with the bindings.
async fn published(bed: &Bed, size: usize) -> Result<()> {
    let last = seed::template(size - 1);
    let (kubeconfig, _) = bed.fleet.team_member(last.namespace(), "viewer").await?;
    let words = format!("fleet -n {} --kubeconfig {kubeconfig}", last.namespace());
    wait::until("the summary", || async {
        let output = bed.moorline.command(&words)?.ok().await?;
        ensure!(!output.stderr.contains("stale"), "it is stale");
        output.says(&[last.name()])
    })
    .await
}

/// Microseconds of the controller's CPU for each routine update of a binding, which must cause no write and no review.
async fn routine_events(bed: &Bed, size: usize, controller: &Replica, webhook: &Replica) -> Result<f64> {
    let (reviews, cpu) =
        (webhook.metric("moorline_admission_reviews_total").await?, measure::cpu(bed, &controller.name)?);
    let update = async |index: usize| {
        let binding: Object = seed::template(index * size / EVENTS).binding();
        bed.fleet
            .api
            .patch(&binding, json!({"metadata": {"annotations": {"routine": size.to_string()}}}))
            .await
            .map(drop)
    };
    stream::iter(0..EVENTS).map(update).buffer_unordered(2).try_collect::<()>().await?;
    idle(controller).await?;
    let spent = measure::cpu(bed, &controller.name)? - cpu;
    ensure!(
        webhook.metric("moorline_admission_reviews_total").await? == reviews,
        "a routine update called the webhook"
    );
    ensure!(controller.metric("moorline_writes_total").await? == 0.0, "an idle fleet was written to");
    Ok(spent.as_secs_f64() * 1e6 / EVENTS as f64)
}

/// A restarted API server no longer has the versions that the watches would resume from.
async fn relist(bed: &Bed, controller: &Replica, size: usize) -> Result<()> {
    let (servers, decided) = (&bed.fleet.servers, controller.metric("moorline_decision_seconds_count").await?);
    servers.processes.kill("karmada");
    servers.processes.resume("karmada")?;
    wait::within(PATIENCE, "a relist", || async {
        wait::seconds(1).await;
        controller.probes.fetch("/readyz").await?.ok()?;
        ensure!(controller.metric("moorline_decision_seconds_count").await? >= decided + size as f64, "not yet");
        Ok(())
    })
    .await?;
    idle(controller).await
}
