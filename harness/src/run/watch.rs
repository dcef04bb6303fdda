//! What the harness notices while a run goes on. Each watcher returns only to end the run.

use std::time::Duration;

use anyhow::anyhow;
use shakedown_checker::event::{ExitCause, Note, Phase};
use shakedown_nemesis::{Node, NodeKind};

use super::live::Live;
use super::logs;
use super::workers::Misbehaved;
use crate::suite::PROBE;
use shakedown_engines::{DidNotStart, Exit, Exits};

const REPLICATION_INTERVAL: Duration = Duration::from_millis(500);

/// An instance's exit is evidence, and so is a server's once the cluster has started. Any other that
/// the run did not ask for ends it.
pub(super) async fn exits(mut exits: Exits, live: &Live) -> anyhow::Error {
    let Live { cluster, recorder, .. } = live;
    while let Some(Exit { node, code, cause }) = exits.recv().await {
        let found = cluster.roster().iter().find(|it| it.name == node);
        let is_server =
            found.is_some_and(|it| matches!(it.kind, NodeKind::Broker | NodeKind::Support));
        let (is_instance, started) =
            (found.is_some_and(Node::is_instance), recorder.phase() != Phase::Start);
        if is_instance && cause == ExitCause::Design {
            live.app.count_exit(&node);
        }
        if is_instance || is_server && started {
            recorder.note(Note::NodeExit { node: node.to_string(), code, cause });
        } else if !matches!(cause, ExitCause::Fault | ExitCause::Design)
            && !live.has_dismissed(&node)
        {
            let said = logs::last_words(&cluster.log_tail(&node, 400).await);
            let memory = if cause == ExitCause::OutOfMemory { ", out of memory" } else { "" };
            let error = anyhow!("{node} exited with code {code}{memory}: {said}");
            return match cause {
                ExitCause::OutOfMemory => error,
                _ if !started => error.context(DidNotStart),
                _ if node.0 == PROBE => error,
                _ => error.context(Misbehaved(node.0)),
            };
        }
    }
    std::future::pending().await
}

/// Keeps the history's record of leaders and in-sync sets up to date.
pub(super) async fn replication(live: &Live) -> anyhow::Error {
    loop {
        if let Err(error) = live.keys().await {
            return error;
        }
        tokio::time::sleep(REPLICATION_INTERVAL).await;
    }
}
