//! A workload's keys and clients.

use std::ops::Range;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakedown_checker::event::{Activity, Cleanup, Compaction, Key};

use crate::generator::VALUE_STRIDE;
use crate::options::Options;

/// A workload's keys and clients.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub streams: Vec<Stream>,
    /// Its clients, each on a node of its own.
    pub clients: Vec<ClientSpec>,
    /// Whether its operations are transactions.
    pub transactions: bool,
    /// The work that must succeed for a pass.
    pub activities: Vec<Activity>,
}

impl Layout {
    /// Writers and readers, with no transactions. `finish` is given each client, which as yet reads
    /// nothing, and all keys.
    ///
    /// Each writer keeps to one stream. Else one that refuses writes would hold up all the others,
    /// and hide what they lose meanwhile.
    pub(crate) fn writers_and_readers(
        name: &str,
        options: &Options,
        finish: impl Fn(ClientSpec, &Range<Key>) -> ClientSpec,
    ) -> Self {
        let streams = Stream::lay_out(options, 0, |own| own.unwrap_or(name).into());
        let keys = Stream::span(&streams);
        let writers =
            ClientSpec::numbered("writers", 'c', options.clients.max(streams.len() as u32));
        let writers = writers.zip(streams.iter().cycle()).map(|(it, to)| it.writing(&to.keys));
        let readers = ClientSpec::numbered("readers", 'r', options.readers);
        Self {
            clients: writers.chain(readers).map(|it| finish(it, &keys)).collect(),
            streams,
            transactions: false,
            activities: vec![Activity::Send, Activity::Poll],
        }
    }

    pub fn keys(&self) -> Vec<Key> {
        self.streams.iter().flat_map(|stream| stream.keys.clone()).collect()
    }
}

/// Keys that are subscribed to together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    pub name: String,
    pub keys: Range<Key>,
    #[serde(default, skip_serializing_if = "Cleanup::keeps_all")]
    pub cleanup: Cleanup,
    /// Whether it holds an application's messages rather than our payloads.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_messages: bool,
}

/// A stream, as the system's settings ask for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamShape {
    /// Without one, the workload names it.
    pub name: Option<String>,
    pub partitions: u32,
    pub retention_ms: Option<u64>,
    /// If it is compacted: how long it keeps a tombstone.
    pub tombstone_retention_ms: Option<u64>,
}

impl Stream {
    /// The system's streams, or else one, with keys from `first` on.
    pub(crate) fn lay_out(
        options: &Options,
        mut first: Key,
        name: impl Fn(Option<&str>) -> String,
    ) -> Vec<Self> {
        let plain = [StreamShape { partitions: options.partitions, ..StreamShape::default() }];
        let shapes = if options.streams.is_empty() { &plain } else { &options.streams[..] };
        let stream = |shape: &StreamShape| {
            let keys = first..first + Key::from(shape.partitions);
            first = keys.end;
            let compaction =
                shape.tombstone_retention_ms.map(|tombstone_retention_ms| Compaction {
                    // Each writer then sends about three values to each record key of each partition.
                    values_per_record_key: 3 * shape.partitions * VALUE_STRIDE as u32,
                    tombstone_every: 7,
                    tombstone_retention_ms,
                });
            let cleanup = Cleanup { retention_ms: shape.retention_ms, compaction };
            Self { name: name(shape.name.as_deref()), keys, cleanup, has_messages: false }
        };
        shapes.iter().map(stream).collect()
    }

    /// All keys of streams that were laid out together.
    pub(crate) fn span(streams: &[Self]) -> Range<Key> {
        streams[0].keys.start..streams[streams.len() - 1].keys.end
    }
}

/// One client.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientSpec {
    /// Its node's name.
    pub name: String,
    /// The nodes that a fault can target together with it.
    pub node_group: &'static str,
    /// The keys that it writes to.
    pub writes: Range<Key>,
    /// The keys that it reads.
    pub reads: Range<Key>,
    /// The id that its transactions run under, whichever process has it.
    pub transactional_id: Option<String>,
    /// The consumer group that shares out `reads`.
    pub group: Option<String>,
    /// Whether its work comes from input that it shares with others, so that it may get none.
    pub competes: bool,
    /// Whether it must be assigned its keys, or subscribe to them, before it reads.
    pub(crate) polls: bool,
    /// The time between its operations, if the workload's `rate` does not decide that.
    pub(crate) gap: Option<Duration>,
}

/// How a client of a log gets the keys that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reading {
    /// It names them.
    Assign,
    /// It joins a consumer group, which shares them out.
    Subscribe,
}

impl ClientSpec {
    /// `count` idle clients, named by `prefix` and a number.
    pub(crate) fn numbered(
        group: &'static str,
        prefix: char,
        count: u32,
    ) -> impl Iterator<Item = Self> {
        let idle = Self { node_group: group, ..Self::default() };
        (1..=count).map(move |number| Self { name: format!("{prefix}{number}"), ..idle.clone() })
    }

    pub(crate) fn writing(self, keys: &Range<Key>) -> Self {
        Self { writes: keys.clone(), ..self }
    }

    pub(crate) fn reading(self, keys: &Range<Key>) -> Self {
        Self { reads: keys.clone(), ..self }
    }

    pub(crate) fn polling(self, keys: &Range<Key>, reading: Reading) -> Self {
        let group = (reading == Reading::Subscribe).then(|| self.node_group.to_owned());
        let competes = group.is_some() && self.writes.is_empty();
        Self { polls: true, competes, group, ..self.reading(keys) }
    }

    pub(crate) fn transactional(self, on: bool) -> Self {
        Self { transactional_id: on.then(|| format!("shakedown-{}", self.name)), ..self }
    }
}
