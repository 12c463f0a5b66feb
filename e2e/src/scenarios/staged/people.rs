//! Approvals, windows and the commands.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Mode, had, impatient, in_mode, policy, ran, rolled_back, rollout_says, shipped};
use crate::bed::cluster;
use crate::bed::pods::IMAGE;
use crate::harness::fixtures::{BACKUP, JOINER, M1, M2, PRIMARY};
use crate::harness::{Case, Scenario};
use crate::scenarios::cli::{ERROR, STILL_PENDING};
use crate::wait;

pub fn all(mode: Mode) -> Vec<Scenario> {
    in_mode![staged, mode:
        a_team_approves_each_edit_in_its_own_namespace,
        a_window_and_a_bad_one_hold_the_edit,
        labels_order_the_stages_and_a_bad_one_holds_the_edit,
        a_halted_roll_out_is_aborted_retried_and_promoted,
        turning_it_off_says_what_ships,
    ]
}

async fn mark(t: &Case, member: &str, map: &str, key: &str, value: Value) -> Result<()> {
    t.api.patch(&cluster(member), json!({"metadata": {map: {key: value}}})).await.map(drop)
}

async fn a_team_approves_each_edit_in_its_own_namespace(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    let bindings =
        json!({"apiGroups": ["work.karmada.io"], "resources": ["resourcebindings"], "verbs": ["list", "patch"]});
    let nothing = json!({"nonResourceURLs": ["/healthz"], "verbs": ["get"]});
    let approve = format!("rollout approve {web} --yes --kubeconfig {}", t.user("ann", bindings, nothing).await?);
    mark(&t, PRIMARY, "annotations", "moorline.dev/approval", json!("true")).await?;
    shipped(&t, &[&web, &policy(&t, &[&web]).on(&[JOINER, PRIMARY])]).await?;
    t.moorline(&approve)?.exits(ERROR).await?.says(&["no edit of it is being staged"])?;
    for (image, before, after) in [("app:2", "app:1", "app:1 app:2"), ("app:3", "app:1 app:2", "app:1 app:2 app:3")] {
        t.apply(&[&web.running_image(image)]).await?;
        t.status_says(&web, &["Waiting", PRIMARY, "rollout approve"]).await?;
        had(&t, &web, IMAGE, &[(JOINER, after), (PRIMARY, before)]).await?;
        t.moorline(&approve)?.ok().await?;
        t.moorline("rollout status --watch")?.ok().await?.says(&["No edit"])?;
        had(&t, &web, IMAGE, &[(PRIMARY, after)]).await?;
    }
    mark(&t, PRIMARY, "annotations", "moorline.dev/approval", Value::Null).await?;
    wait::until("its entry", || async { t.moorline("history")?.ok().await?.says(&["Approved", ":ann", "RolledOut"]) })
        .await
}

async fn a_window_and_a_bad_one_hold_the_edit(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    let window = async |value: Value| mark(&t, BACKUP, "annotations", "moorline.dev/window", value).await;
    shipped(&t, &[&web, &policy(&t, &[&web]).on(&[BACKUP, JOINER])]).await?;
    let hour = (jiff::Timestamp::now().as_second() / 3600 + 3) % 24;
    window(json!(format!("{hour:02}:00-{hour:02}:30 UTC"))).await?;
    t.apply(&[&web.running_image("app:2")]).await?;
    t.status_says(&web, &["Waiting", "the window of backup opens"]).await?;
    window(json!("Mon-Fri 09:00-16:00 Europe/Atlantis")).await?;
    t.status_says(&web, &["Waiting", "moorline.dev/window of backup must be"]).await?;
    had(&t, &web, IMAGE, &[(BACKUP, "app:1"), (JOINER, "app:1")]).await?;
    window(json!("mon-sun 00:00-24:00 europe/berlin")).await?;
    had(&t, &web, IMAGE, &[(BACKUP, "app:1 app:2"), (JOINER, "app:1 app:2")]).await?;
    window(Value::Null).await
}

async fn labels_order_the_stages_and_a_bad_one_holds_the_edit(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    shipped(&t, &[&web, &policy(&t, &[&web]).set("stage-label", &t.namespace).set("soak", "5m")]).await?;
    mark(&t, M1, "labels", &t.namespace, json!("7")).await?;
    mark(&t, M2, "labels", &t.namespace, json!("canary")).await?;
    t.apply(&[&web.running_image("app:2")]).await?;
    t.status_says(&web, &["Waiting", "canary", "must be a number"]).await?;
    ran(&t, &web, ["app:1"; 3]).await?;
    mark(&t, M2, "labels", &t.namespace, json!("07")).await?;
    rollout_says(&t, &["m1, m2", "soaks until", "Pending"]).await?;
    ran(&t, &web, ["app:1", "app:1 app:2", "app:1 app:2"]).await?;
    t.label_clusters(&[M1, M2], false).await
}

async fn a_halted_roll_out_is_aborted_retried_and_promoted(t: Case, _: Mode) -> Result<()> {
    let web = t.deployment("web", 2).running_image("app:1");
    let ask = |verb: &str| t.moorline(&format!("rollout {verb} {web} --yes"));
    shipped(&t, &[&web, &impatient(&t, &[&web]).set("on-failure", "Halt")]).await?;
    t.apply(&[&web.running_image("app:broken")]).await?;
    t.status_says(&web, &["Failed", "halted"]).await?;
    t.moorline("rollout status --watch")?.exits(STILL_PENDING).await?.says(&["Halted", "proven"])?;
    ask("approve")?.exits(ERROR).await?.says(&["no stage is waiting for approval"])?;
    ran(&t, &web, ["app:1 app:broken", "app:1", "app:1"]).await?;
    ask("abort")?.ok().await?;
    ran(&t, &web, ["app:1 app:broken app:1", "app:1", "app:1"]).await?;
    ask("retry")?.ok().await?;
    ran(&t, &web, ["app:1 app:broken app:1 app:broken", "app:1", "app:1"]).await?;
    ask("promote")?.ok().await?;
    ran(&t, &web, ["app:1 app:broken app:1 app:broken", "app:1 app:broken", "app:1 app:broken"]).await?;
    rollout_says(&t, &["No edit"]).await
}

async fn turning_it_off_says_what_ships(t: Case, _: Mode) -> Result<()> {
    let bad = rolled_back(&t, |web| impatient(&t, &[web])).await?;
    let off = policy(&t, &[&bad]).set("rollout", "AllAtOnce");
    let applied = t.tool("kubectl", "apply --server-side --force-conflicts -f -").objects(&[&off]).ok().await?;
    applied.says(&["no longer stages", "held edits of Deployment|whatever edits are held"])?;
    ran(&t, &bad, ["app:1 app:broken app:1 app:broken", "app:1 app:broken", "app:1 app:broken"]).await?;
    t.comes_to_rest().await
}
