//! What a run does for a workload that tests an application.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use futures::future::try_join_all;
use shakedown_checker::event::{Details, Key, Note};
use shakedown_engines::DidNotStart;
use shakedown_nemesis::{Node, NodeName};
use shakedown_systems::description::{Command, Place};
use shakedown_systems::probe::Query;
use shakedown_workloads::protocol::{Request, Session};
use shakedown_workloads::{Answer, Completion, Deadline, GroupState, LiveRun, Unsettled};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::client::OwnClient;
use super::codec::Codec;
use super::live::Live;
use super::logs;
use crate::suite::FEEDER;

/// How long an instance has to end after the last SIGTERM.
const GRACE: Duration = Duration::from_secs(5);

/// What a run keeps about an application.
pub(super) struct App {
    feeder: Mutex<OwnClient>,
    codecs: Mutex<BTreeMap<NodeName, Codec>>,
    /// The instances that are at work, and since when all of the application has had progress.
    worked: parking_lot::Mutex<Option<(Vec<NodeName>, Instant)>>,
    /// How often each has exited of its own accord.
    exits: parking_lot::Mutex<BTreeMap<NodeName, u32>>,
}

impl App {
    /// `session` is the feeder's.
    pub(super) fn new(session: Session) -> Self {
        let (codecs, worked, exits) = Default::default();
        Self { feeder: OwnClient::new(FEEDER, session).into(), codecs, worked, exits }
    }

    pub(super) fn at_work_since(&self, moment: Instant) -> Vec<NodeName> {
        self.worked.lock().clone().filter(|it| it.1 >= moment).map(|it| it.0).unwrap_or_default()
    }

    pub(super) fn count_exit(&self, instance: &NodeName) {
        *self.exits.lock().entry(instance.clone()).or_default() += 1;
    }

    /// A sentence for each instance that has exited of its own accord.
    pub(super) fn exits(&self) -> Vec<String> {
        let tell = |(node, &count): (&NodeName, &u32)| match count {
            1 => format!("{node} exited once, and was started again"),
            _ => format!("{node} exited {count} times, and was started again"),
        };
        self.exits.lock().iter().map(tell).collect()
    }
}

impl Live {
    pub(super) fn instances(&self) -> impl Iterator<Item = &Node> {
        self.cluster.roster().iter().filter(|it| it.is_instance())
    }
}

#[async_trait]
impl LiveRun for Live {
    async fn undergo_faults(&self) {
        self.faults.may_begin.cancel();
        self.faults.are_healed.cancelled().await;
    }

    fn is_fault_active(&self) -> bool {
        self.recorder.is_fault_active()
    }

    fn end_faults(&self) {
        self.faults.must_end.cancel();
    }

    async fn start_instances(&self) -> Result<()> {
        let instances = self.instances().filter(|it| it.group != Node::SPARE);
        try_join_all(instances.map(|it| self.cluster.start(&it.name)))
            .await
            .context(DidNotStart)
            .map(drop)
    }

    async fn stop_instances(&self) -> Result<()> {
        try_join_all(self.instances().map(|it| self.cluster.stop(&it.name, GRACE))).await?;
        for Node { name, .. } in self.instances() {
            // One that crashed on its way out is due to be started again.
            self.cluster.kill(name).await?;
        }
        let open: Vec<String> =
            match self.probe.insist(&Query::OpenTransactions, &mut self.recovery()).await? {
                Ok(open) => open,
                Err(why) => {
                    self.recorder
                        .note(Note::Doubt(format!("open transactions could not be listed: {why}")));
                    bail!(Unsettled);
                }
            };
        self.fence(&open).await
    }

    async fn last_words(&self) -> String {
        let mut said = Vec::<(&NodeName, String)>::new();
        for Node { name, .. } in
            self.instances().filter(|it| it.group != Node::SPARE).take(2).collect::<Vec<_>>()
        {
            let words = logs::last_words(&self.cluster.log_tail(name, 400).await);
            if said.iter().all(|it| it.1 != words) {
                said.push((name, words));
            }
        }
        let said = said.iter().map(|(name, words)| format!("the log of {name} ends: {words}"));
        Vec::from_iter(said).join("\n")
    }

    fn instance_at(&self, address: IpAddr) -> Option<NodeName> {
        let mut names = self.instances().map(|it| &it.name);
        names.find(|it| self.cluster.address(it).is_ok_and(|it| it == address)).cloned()
    }

    fn saw_work(&self, holders: Option<&BTreeSet<NodeName>>, since: Instant) {
        let names = self
            .instances()
            .map(|it| &it.name)
            .filter(|&it| holders.is_none_or(|all| all.contains(it)));
        *self.app.worked.lock() = Some((names.cloned().collect(), since));
    }

    async fn feeder(&self, request: &Request) -> Result<Completion> {
        self.app.feeder.lock().await.perform(self, request, Details::default()).await
    }

    async fn convert(&self, node: &NodeName, lines: &[String]) -> Result<Vec<String>> {
        let mut codecs = self.app.codecs.lock().await;
        if !codecs.contains_key(node) {
            codecs.insert(node.clone(), Codec::new(self.cluster.connection(node).await?));
        }
        let converted = codecs.get_mut(node).expect("it is there now").convert(lines).await;
        match converted {
            Ok(lines) => Ok(lines),
            Err(error) => Err(anyhow!(
                "{node} failed: {error:#}. Its log ends: {}",
                logs::last_words(&self.cluster.log_tail(node, 400).await)
            )),
        }
    }

    async fn command(&self, service: &NodeName, words: &[String]) -> Answer<String> {
        let command = Command { words: words.into(), place: Place::Image };
        self.cluster.output_of(service, &command).await.map_err(|error| format!("{error:#}"))
    }

    async fn start_group(&self, group: &str, keys: &[Key]) -> Result<()> {
        let started = self
            .probe
            .insist(&Query::StartGroup(group.into(), keys.into()), &mut self.recovery())
            .await?;
        started
            .with_context(|| format!("the group `{group}` could not be given offsets"))
            .context(DidNotStart)
    }

    async fn groups(&self) -> Result<Answer<Vec<GroupState>>> {
        self.ask(&Query::Groups).await
    }

    async fn no_backlog(&self) -> Result<Answer<()>> {
        self.ask(&Query::NoBacklog).await
    }

    async fn open_transactions(&self) -> Result<Answer<Vec<String>>> {
        self.ask(&Query::OpenTransactions).await
    }

    fn note(&self, note: Note) {
        self.recorder.note(note);
    }

    fn warn(&self, warning: String) {
        Live::warn(self, warning);
    }

    fn give_up(&self, verdict: Note) {
        self.recorder.give_up(verdict);
    }

    fn deadline(&self, limit: Duration) -> Box<dyn Deadline> {
        Box::new(Live::deadline(self, limit))
    }
}
