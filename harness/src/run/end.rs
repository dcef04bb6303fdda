//! From a healed cluster to a complete history. The workload says how it settles and what its final
//! read is; this is what it does that with.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use shakedown_checker::event::{Action, Details, Key, Note, Offset, Phase};
use shakedown_systems::probe::Query;
use shakedown_workloads::protocol::{Request, Session};
use shakedown_workloads::{
    Access, Answer, ClientSpec, Completion, HealedRun, Layout, LiveRun, PendingOperation, Unsettled,
};

use super::client::OwnClient;
use super::deadline::Deadline;
use super::live::Live;
use crate::suite::{AUDITOR, Test};

const CATCH_UP_LIMIT: Duration = Duration::from_secs(15);

/// Settles, makes the final read, and compares replicas. If the cluster does not let it, the
/// history says why.
pub(super) async fn end(live: &Live, test: &Test, compares_replicas: bool) -> Result<()> {
    live.recorder.note(Note::Phase(Phase::Settle));
    if !live.workers.have_written() {
        return Ok(());
    }
    let auditor = OwnClient::new(AUDITOR, Session::plain(test.system.auditor.settings.clone()));
    let run = &mut Healed { live, auditor, deadline: live.recovery() };
    let sentinels = match test.workload.settle(run).await {
        Err(error) if error.is::<Unsettled>() => return Ok(()),
        settled => settled?,
    };

    live.recorder.note(Note::Phase(Phase::FinalRead));
    test.workload.final_read(&sentinels, run).await?;
    if compares_replicas {
        compare_replicas(live, &test.layout).await?;
    }
    Ok(())
}

struct Healed<'a> {
    live: &'a Live,
    auditor: OwnClient,
    deadline: Deadline,
}

#[async_trait]
impl HealedRun for Healed<'_> {
    fn live(&self) -> &dyn LiveRun {
        self.live
    }

    async fn stop(&mut self, clients: &[ClientSpec]) -> Result<()> {
        self.live.workers.stop(clients, &*self.live.cluster).await?;
        self.live
            .fence(&Vec::from_iter(clients.iter().filter_map(|it| it.transactional_id.clone())))
            .await
    }

    fn reconnect(&mut self, access: Access) {
        self.auditor.reconnect(access != Access::Read, access != Access::Write);
    }

    async fn audit(&mut self, request: &Request) -> Result<Completion> {
        let is_write =
            |it: PendingOperation| matches!(it.action(), Action::Send(_) | Action::Enqueue(_));
        let sentinel = PendingOperation::new(request).is_some_and(is_write);
        let details = Details { sentinel, is_final: !sentinel, ..Details::default() };
        self.auditor.perform(self.live, request, details).await
    }

    async fn offsets(&mut self, group: &str, keys: &[Key]) -> Result<Answer<Vec<(Key, Offset)>>> {
        self.live.ask(&Query::CommittedOffsets(group.into(), keys.into())).await
    }

    async fn consumers(&mut self) -> Result<Answer<Vec<u32>>> {
        self.live.ask(&Query::Consumers).await
    }

    fn since_dequeue(&self) -> Option<Duration> {
        self.live.workers.last_dequeue.lock().map(|at| at.elapsed())
    }

    fn note(&self, note: Note) {
        self.live.recorder.note(note);
    }

    fn reset_deadline(&mut self) {
        self.deadline.reset();
    }

    async fn is_overdue(&mut self) -> Result<bool> {
        self.deadline.has_passed().await
    }

    fn give_up(&self, what: &str) {
        self.live.recorder.give_up(self.deadline.verdict(what));
    }
}

/// Records where replicas differ, or why they could not be compared.
async fn compare_replicas(live: &Live, layout: &Layout) -> Result<()> {
    let keys = layout.keys().into_iter().map(Query::CompareReplicas);
    for query in keys.chain([Query::CompareInternalLogs]) {
        let mut deadline = live.deadline(CATCH_UP_LIMIT);
        match live.probe.insist::<Option<Note>>(&query, &mut deadline).await? {
            Ok(divergence) => divergence.into_iter().for_each(|note| live.recorder.note(note)),
            Err(why) => {
                let what = format!("replicas could not be compared: {why}");
                if deadline.is_starved() {
                    live.recorder.note(deadline.verdict(&what));
                } else if live.recorder.has_stalled() {
                    // Only replicas in sync must agree, and the stall is a finding of its own.
                    live.warn(what);
                } else {
                    live.recorder.note(Note::Doubt(what));
                }
                break;
            }
        }
    }
    Ok(())
}
