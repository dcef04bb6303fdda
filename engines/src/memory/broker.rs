//! A broker that is correct by construction, until a bug is switched on.
//!
//! All servers share one copy of the data. It can be reached while a majority of them is up. A key
//! is a list of values: a log is all of it, a queue what is past its head, a register the last.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use shakedown_checker::event::{Key, Note, Offset, Replication, Value};
use shakedown_nemesis::NodeName;
use shakedown_systems::probe::Query;

/// A flaw of the fake broker or its client library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// A new leader acknowledges its first write, and does not store it.
    LosesWrite,
    /// As `LosesWrite`, once a server is paused, a second killed and a third stopped, all at a time.
    /// Each of those steps is logged.
    NeedsThreeSteps,
    /// A new leader stores its first write twice.
    DuplicatesWrite,
    /// A new leader knows no group's offsets.
    ForgetsOffsets,
    /// Aborted writes can be read.
    ShowsAborts,
    /// A producer can commit after a successor has taken its id.
    DoesNotFence,
    /// After an election, replicas differ.
    Diverges,
    /// A server exits when it wakes from a pause.
    CrashesOnResume,
    /// No server ever gets ready.
    NeverStarts,
    /// Servers form no cluster until they are started a second time.
    StartsMute,
    /// A server that is started again never gets ready.
    HangsOnRestart,
    /// The first server that is started again gets ready only after its fault has given up on it.
    ReturnsLate,
    /// A server does not end when it is asked to.
    IgnoresSigterm,
    /// A server that is started again never gets back in sync.
    StaysBehind,
    /// A server that is started again stays out of the cluster, until it is started once more.
    IsStranded,
    /// No client ever gets anything but errors.
    RefusesAll,
    /// After an election, the client `c1` gets only errors.
    WriterFails,
    /// After an election, the client `r1` polls nothing.
    ReaderStarves,
    /// After an election, the client `c1` polls nothing.
    CopierStarves,
    /// After an election, the first process of the client `c1` falls silent.
    ClientHangs,
    /// After an election, the client `c1` abandons one call.
    CallOverruns,
    /// Clients are silent for as long as no broker answers.
    ClientsBlock,
    /// The client that makes the final read falls silent.
    AuditorHangs,
}

struct Server {
    is_up: bool,
    starts: u32,
}

#[derive(Default)]
pub(super) struct Broker {
    bugs: Vec<Bug>,
    servers: BTreeMap<NodeName, Server>,
    leader: Option<NodeName>,
    elections: u32,
    /// How far [`Bug::NeedsThreeSteps`] has come.
    steps: usize,
    /// Whether the leader was elected after another, and has stored nothing yet.
    is_new_leader: bool,
    /// `None` is an offset with no record.
    logs: BTreeMap<Key, Vec<Option<Value>>>,
    /// The next offset to read, by group and key. A queue's head is that of the group "".
    pub(super) offsets: BTreeMap<(String, Key), Offset>,
    /// By transactional id.
    pub(super) epochs: BTreeMap<String, u32>,
}

impl Broker {
    pub(super) fn new(bugs: &[Bug], servers: impl Iterator<Item = NodeName>) -> Self {
        let servers = servers.map(|name| (name, Server { is_up: false, starts: 0 })).collect();
        Self { bugs: bugs.into(), servers, logs: [(0, Vec::new())].into(), ..Self::default() }
    }

    pub(super) fn has(&self, bug: Bug) -> bool {
        self.bugs.contains(&bug)
    }

    /// As [`Self::has`], for a bug that shows only once.
    pub(super) fn take(&mut self, bug: Bug) -> bool {
        self.bugs.extract_if(.., |it| *it == bug).count() > 0
    }

    pub(super) fn has_failed_over(&self) -> bool {
        self.elections > 1
    }

    pub(super) fn is_available(&self) -> bool {
        self.leader.is_some()
    }

    pub(super) fn is_ready(&self, node: &NodeName) -> bool {
        self.servers.get(node).is_none_or(|server| {
            let hangs = self.has(Bug::HangsOnRestart) && server.starts > 1;
            server.is_up && !hangs && !self.has(Bug::NeverStarts)
        })
    }

    fn is_stranded(&self, node: &NodeName) -> bool {
        let starts = self.servers[node].starts;
        self.has(Bug::IsStranded) && starts == 2 || self.has(Bug::StartsMute) && starts == 1
    }

    fn in_sync(&self) -> Vec<NodeName> {
        let is_behind = |node| self.has(Bug::StaysBehind) && self.servers[node].starts > 1;
        let names = self.servers.keys().filter(|node| self.is_ready(node));
        names.filter(|node| !is_behind(*node) && !self.is_stranded(node)).cloned().collect()
    }

    /// Takes note that a server is hit by a fault, and gives what it logs of that, if anything.
    pub(super) fn suffer(&mut self, node: &NodeName, fault: &str) -> Option<&'static str> {
        const STEPS: [(&str, &str); 3] = [
            ("pause", "a lease has run out"),
            ("kill", "a vote is missing"),
            ("stop", "a lease is handed on"),
        ];
        let down = self.servers.values().filter(|it| !it.is_up).count();
        self.steps = self.steps.min(down);
        let is_exposed = self.has(Bug::NeedsThreeSteps) && self.servers.get(node)?.is_up;
        let (_, line) = STEPS.get(self.steps).filter(|it| is_exposed && it.0 == fault)?;
        self.steps += 1;
        if self.steps == STEPS.len() {
            self.bugs.push(Bug::LosesWrite);
            self.is_new_leader = true;
        }
        Some(line)
    }

    /// Takes note that a node runs or does not, and elects a leader if need be.
    pub(super) fn set_running(&mut self, node: &NodeName, is_up: bool, is_start: bool) {
        let Some(server) = self.servers.get_mut(node) else { return };
        (server.is_up, server.starts) = (is_up, server.starts + u32::from(is_start));
        let in_sync = self.in_sync();
        if in_sync.len() * 2 <= self.servers.len() {
            self.leader = None;
        } else if self.leader.as_ref().is_none_or(|leader| !in_sync.contains(leader)) {
            (self.leader, self.elections) = (Some(in_sync[0].clone()), self.elections + 1);
            self.is_new_leader = self.has_failed_over();
            if self.has(Bug::ForgetsOffsets) {
                self.offsets.clear();
            }
        }
    }

    pub(super) fn append(&mut self, key: Key, value: Value) -> Offset {
        let is_first = std::mem::take(&mut self.is_new_leader);
        let loses = is_first && self.has(Bug::LosesWrite);
        let duplicates = is_first && self.has(Bug::DuplicatesWrite);
        let log = self.logs.entry(key).or_default();
        let offset = log.len() as Offset;
        log.push((!loses).then_some(value));
        log.extend(duplicates.then_some(Some(value)));
        offset
    }

    pub(super) fn read(&self, key: Key, from: Offset) -> impl Iterator<Item = (Offset, Value)> {
        let log = self.logs.get(&key).map_or(&[][..], |log| &log[log.len().min(from as usize)..]);
        (from..).zip(log).filter_map(|(offset, value)| Some((offset, (*value)?)))
    }

    pub(super) fn offset(&self, group: &str, key: Key) -> Offset {
        self.offsets.get(&(group.to_owned(), key)).copied().unwrap_or(0)
    }

    pub(super) fn dequeue(&mut self) -> Option<(Key, Value)> {
        let head = |&key| Some((key, self.read(key, self.offset("", key)).next()?));
        let (key, (offset, value)) = self.logs.keys().find_map(head)?;
        self.offsets.insert((String::new(), key), offset + 1);
        Some((key, value))
    }

    /// Shuts out whoever has this transactional id, and gives the next epoch.
    pub(super) fn fence(&mut self, id: &str) -> u32 {
        let epoch = self.epochs.entry(id.to_owned()).or_default();
        *epoch += 1;
        *epoch
    }

    /// What the probe says.
    pub(super) fn answer(&mut self, query: Query) -> Result<Json, String> {
        let names = |nodes: Vec<NodeName>| nodes.into_iter().map(|node| node.0).collect();
        let servers = Vec::from_iter(self.servers.keys().cloned());
        Ok(match query {
            Query::Stranded => {
                json!(Vec::from_iter(servers.iter().filter(|it| self.is_stranded(it))))
            }
            Query::RollCall => match servers.iter().find(|node| !self.is_ready(node)) {
                Some(node) => return Err(format!("{node} does not answer")),
                None => Json::Null,
            },
            Query::Replication => json!(Vec::from_iter(self.logs.keys().map(|&key| Replication {
                key,
                leader: self.leader.clone().map(|node| node.0),
                replicas: names(servers.clone()),
                in_sync: names(self.in_sync()),
            }))),
            _ if !self.is_available() => return Err("there is no leader".into()),
            Query::Prepare => json!([]),
            Query::CompareInternalLogs => json!(null),
            Query::ReadBack => json!({}),
            // No role but those about keys is ever held.
            Query::Holders(_) => json!([]),
            Query::Consumers => json!([1]),
            Query::Fence(id) => {
                self.fence(&id);
                Json::Null
            }
            Query::CommittedOffsets(group, keys) => {
                json!(Vec::from_iter(keys.into_iter().map(|key| (key, self.offset(&group, key)))))
            }
            Query::CompareReplicas(_) if self.in_sync() != servers => {
                return Err("they are not all in sync".into());
            }
            Query::CompareReplicas(key) => {
                let detail = "one has nothing there".into();
                let differ = self.has(Bug::Diverges) && self.has_failed_over();
                json!(differ.then_some(Note::ReplicaDivergence { key, offset: 0, detail }))
            }
            other => return Err(format!("the fake broker cannot answer {other:?}")),
        })
    }
}
