//! Looks into the members for copies that have Karmada's label and no Work.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, Error};
use moorline_model::World;
use moorline_model::leftovers::{Leftover, unmanaged};
use moorline_model::objects::{Kind, MetaOnly, Selector};
use moorline_model::text::list;

use crate::session::Session;

const AT_ONCE: usize = 16;
/// These are looked for even if Karmada has none left.
const RUNNING: [[&str; 2]; 4] =
    [["apps/v1", "Deployment"], ["apps/v1", "StatefulSet"], ["apps/v1", "DaemonSet"], ["batch/v1", "CronJob"]];

/// The leftovers, and a sentence on the members that could not be looked into.
pub async fn in_members(session: &Session, world: &World) -> (Vec<Leftover>, Option<String>) {
    let selected = world.rules.policies().flat_map(|it| &it.selectors).map(Selector::selected_kind);
    let kinds: BTreeSet<Kind> =
        world.kinds().into_iter().chain(selected).chain(RUNNING.map(|[api, name]| Kind::new(api, name))).collect();
    let ready = world.clusters().filter(|it| it.ready.is_some());
    let looks = stream::iter(ready).map(async |it| {
        let served: Vec<&Kind> = kinds.iter().filter(|kind| it.serves(kind)).collect();
        (it.name(), look(session, world, it.name(), &served).await)
    });
    let (mut found, mut unread) =
        (Vec::new(), Vec::from_iter(world.clusters().filter(|it| it.ready.is_none()).map(|it| it.name())));
    for (name, result) in looks.buffered(AT_ONCE).collect::<Vec<_>>().await {
        match result {
            Ok(some) => found.extend(some),
            Err(_) => unread.push(name),
        }
    }
    let gap = format!(
        "{} cannot be read through the cluster proxy, so copies there that have no Work are not found",
        list(&unread)
    );
    (found, (!unread.is_empty()).then_some(gap))
}

async fn look(session: &Session, world: &World, cluster: &str, kinds: &[&Kind]) -> Result<Vec<Leftover>, Error> {
    let (member, mut found) = (session.actor.member(cluster), Vec::new());
    let namespace = if world.is_partial { &*session.namespace } else { "" };
    for kind in kinds {
        if session.actor.discovery.resource(kind).await?.is_none_or(|it| !it.namespaced && world.is_partial) {
            continue;
        }
        for copy in member.managed(kind, namespace).await? {
            let Some(it) = unmanaged(world, cluster, kind, &copy) else { continue };
            // Karmada makes some Works with no binding, and the copy may be newer than what was read of the fleet.
            let work = Collection::works().within(&it.work.namespace).metadata().named(&it.work.name);
            let lacks_work = Pages::new(session.client(), work).collect::<MetaOnly>().await?.is_empty();
            // Or it has gone since, with its Work.
            if lacks_work
                && member.metadata(&it.workload, false).await?.object.is_some_and(|it| it.deletion_timestamp.is_none())
            {
                found.push(it);
            }
        }
    }
    Ok(found)
}
