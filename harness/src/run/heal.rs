//! From the end of the faults to a cluster that works again, or to the finding that it does not.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use shakedown_checker::event::{Note, Replication};
use shakedown_nemesis::{NodeKind, NodeName, Report, State};
use shakedown_systems::probe::Query;
use tokio::time::{Instant, sleep};

use super::deadline::doubt;
use super::live::{Live, MOST_RESTARTS, list};
use super::workers::Laggard;

const CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// Time for a healed broker to find its peers, before anyone asks whether it is stranded.
const REJOIN_LIMIT: Duration = Duration::from_secs(10);
/// How long clients that have never written get on a cluster that is well. Theirs is no recovery.
const FIRST_WRITE_LIMIT: Duration = Duration::from_secs(20);

/// Waits, under load, until every server is back, every replica is in sync, and every client and
/// each kind of work has succeeded again. Says whether that came about with no doubt.
pub(super) async fn heal(live: &Live, faults: &Report) -> Result<bool> {
    let Live { cluster, workers, recorder, timing, .. } = live;
    let servers = cluster.roster().iter();
    let servers = servers.filter(|node| matches!(node.kind, NodeKind::Broker | NodeKind::Support));
    let mut awaited = Vec::from_iter(servers.map(|node| node.name.clone()));
    // The history has the exit already. Without the server, there might be no final read.
    for node in &awaited {
        if matches!(cluster.state(node).await?, State::Exited { .. }) {
            cluster.start(node).await?;
        }
    }
    workers.hurry();
    let mut late = Vec::new();
    for what in faults.not_back.values() {
        late.push(doubt(&**cluster, &format!("{what}, so the faults ended early")).await?);
    }

    let (mut deadline, mut rejoin) = (live.recovery(), live.deadline(REJOIN_LIMIT));
    let mut first_write = live.deadline(FIRST_WRITE_LIMIT.min(timing.recovery));
    let (mut healed, mut restarts) = (Instant::now(), 0);
    loop {
        sleep(CHECK_INTERVAL).await;
        let trouble = match unready_server(live, &mut awaited).await? {
            None => lagging_replica(live).await?,
            unready => unready,
        };
        if trouble.is_some() && restarts < MOST_RESTARTS && rejoin.has_passed().await? {
            let stranded = live.stranded().await?;
            if !stranded.is_empty() {
                let what = format!("{} had not rejoined, and had to be restarted", list(&stranded));
                recorder.give_up(rejoin.verdict(&what));
                live.restart(&stranded).await?;
                awaited.extend(stranded);
                (healed, restarts) = (Instant::now(), restarts + 1);
                deadline.reset();
                rejoin.reset();
                continue;
            }
            rejoin.reset();
        }
        let deadline = match trouble.is_none() && !workers.have_written() {
            true => &mut first_write,
            false => {
                first_write.reset();
                &mut deadline
            }
        };
        let Some(laggard) = trouble.map(Laggard::Stuck).or_else(|| workers.laggard(healed)) else {
            // A server that came back after all is no stall, but it cut the test short.
            let is_clean = late.is_empty() && restarts == 0;
            late.into_iter().for_each(|note| recorder.note(note));
            return Ok(is_clean);
        };
        if deadline.has_passed().await? {
            match laggard {
                // Its settings may be wrong, so this proves no flaw.
                Laggard::Idle(what) if !deadline.is_starved() => recorder.note(Note::Doubt(what)),
                Laggard::Idle(what) | Laggard::Stuck(what) => {
                    recorder.give_up(deadline.verdict(&what));
                }
            }
            return Ok(false);
        }
    }
}

/// Says what is wrong, unless every server is back. Those that are leave `awaited`.
async fn unready_server(live: &Live, awaited: &mut Vec<NodeName>) -> Result<Option<String>> {
    let checks = awaited.iter().map(async |node| {
        let Err(error) = live.cluster.await_ready(node, live.timing.recovery / 4).await else {
            return anyhow::Ok(None);
        };
        // This fails if the engine is why.
        live.cluster.state(node).await?;
        Ok(Some((node.clone(), format!("{node} was not back: {error}"))))
    });
    let (unready, troubles): (_, Vec<_>) =
        try_join_all(checks).await?.into_iter().flatten().unzip();
    *awaited = unready;
    if !troubles.is_empty() {
        return Ok(Some(troubles.join("; ")));
    }
    let silent = live.probe.ask::<()>(&Query::RollCall).await?.err();
    Ok(silent.map(|failure| format!("a broker was not back: {failure}")))
}

async fn lagging_replica(live: &Live) -> Result<Option<String>> {
    let keys = match live.keys().await? {
        Ok(keys) => keys,
        Err(failure) => return Ok(Some(format!("nobody could say who holds the keys: {failure}"))),
    };
    Ok(keys.iter().find_map(|Replication { key, leader, replicas, in_sync }| {
        let behind = Vec::from_iter(replicas.iter().filter(|node| !in_sync.contains(node)));
        match leader {
            None => Some(format!("key {key} had no leader")),
            Some(_) if behind.is_empty() => None,
            Some(_) => Some(format!("key {key} was not in sync on {}", list(&behind))),
        }
    }))
}
