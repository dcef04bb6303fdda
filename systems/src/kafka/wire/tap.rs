//! A tap is the file in which a client's proxy records what it saw and did. This is its format,
//! and the bounded buffer in which the proxy collects it.

use std::collections::VecDeque;
use std::time::{Instant, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use shakedown_checker::event::Offset;
use shakedown_checker::traffic::{Forwarding, Micros};
use smart_default::SmartDefault;
use strum::{Display, VariantNames};

/// A client's tap is in the run's `logs`, under the client's name and this.
pub(crate) const TAP_SUFFIX: &str = ".tap.jsonl";

pub(super) const INIT_PRODUCER_ID: &str = "InitProducerId";
pub(super) const ADD_PARTITIONS: &str = "AddPartitionsToTxn";
pub(super) const PRODUCE: &str = "Produce";
pub(super) const ADD_OFFSETS: &str = "AddOffsetsToTxn";
pub(super) const TXN_OFFSET_COMMIT: &str = "TxnOffsetCommit";
pub(super) const END_TXN: &str = "EndTxn";
/// The requests of a transaction, in their usual order.
pub(super) const TRANSACTION_APIS: [&str; 6] =
    [INIT_PRODUCER_ID, ADD_PARTITIONS, PRODUCE, ADD_OFFSETS, TXN_OFFSET_COMMIT, END_TXN];

#[derive(Serialize, Deserialize)]
pub(super) struct TapLine {
    /// Since 1970 on the engine's machine. A run's taps share that clock; its history has another.
    pub(super) time_us: Micros,
    #[serde(flatten)]
    pub(super) event: TapEvent,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "nearly every event is a frame")]
pub(super) enum TapEvent {
    Frame(Frame),
    /// A fault begins to look for its request. `fault` is its id in the history.
    Armed {
        fault: u32,
        api: Option<String>,
        action: WireAction,
    },
    Killed {
        fault: u32,
        node: String,
    },
    Disarmed {
        fault: u32,
    },
    /// A connection has ended for the client. A held request may yet arrive on it.
    Closed {
        connection: u64,
        by: ClosedBy,
    },
    /// From here on a connection's bytes are not understood, and pass unrecorded.
    Opaque {
        connection: u64,
    },
    /// So many lines are missing here, because a tap is bounded.
    Gap {
        lines: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ClosedBy {
    Client,
    Broker,
    Fault,
}

/// What the fault `wire` does to a request. `docs/wire.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Display, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum WireAction {
    Watch,
    LoseRequest,
    LoseResponse,
    Delay,
    Hold,
    KillClient,
    KillCoordinator,
    KillLeader,
}

/// A request or a response, as it reached the proxy or left it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Frame {
    /// Counts the client's connections, across its restarts.
    pub(super) connection: u64,
    pub(super) broker: String,
    pub(super) api: String,
    pub(super) version: i16,
    pub(super) correlation: i32,
    pub(super) direction: Direction,
    #[serde(rename = "fate")]
    pub(super) forwarding: Forwarding,
    /// The fault that hit it. A frame that only waits for a held request to go first has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fault: Option<u32>,
    /// `None` if the proxy does not decode this API, or this version of it.
    #[serde(rename = "facts", skip_serializing_if = "Option::is_none")]
    pub(super) fields: Option<Fields>,
    /// It is an `OffsetCommit`, or commits a transaction that has offsets.
    #[serde(skip)]
    pub(super) commits_offsets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Direction {
    Request,
    Response,
}

/// A frame's fields that bear on transactions. Each API has only some of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) transactional_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) group: Option<String>,
    /// In a response, the id and epoch that the client has from now on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) producer: Option<Producer>,
    /// Whether an `EndTxn` request commits or aborts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) commit: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) read_committed: Option<bool>,
    /// The node that `FindCoordinator` found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) coordinator: Option<String>,
    /// A response's first error, its own or a partition's, such as `PRODUCER_FENCED`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) partitions: Vec<PartitionFields>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Producer {
    pub(super) id: i64,
    pub(super) epoch: i16,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct PartitionFields {
    /// The topic's name, or its id if the proxy has not seen the name.
    pub(super) topic: String,
    pub(super) partition: i32,
    /// Where a `Produce` landed, where a `Fetch` starts, or what `TxnOffsetCommit` commits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) offset: Option<Offset>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) high_watermark: Option<Offset>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) last_stable_offset: Option<Offset>,
    /// The producer id and first offset of each aborted transaction in a `Fetch` response.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) aborted: Vec<(i64, Offset)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) batches: Vec<Batch>,
}

impl PartitionFields {
    pub(super) fn name(&self) -> String {
        format!("{}-{}", self.topic, self.partition)
    }
}

/// The header of a record batch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Batch {
    /// The base offset, which is 0 in a request.
    pub(super) offset: Offset,
    pub(super) records: i32,
    /// `None` if idempotence is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) producer: Option<Producer>,
    pub(super) sequence: i32,
    /// Only for a transaction marker: whether it commits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) commit: Option<bool>,
}

const FIRST_BYTES: usize = 4 << 20;
const BYTES_AROUND_HIT: usize = 512 << 10;
const MAX_BYTES: usize = 12 << 20;

/// Keeps all the lines of a short run, and of a long one those around each hit.
#[derive(SmartDefault)]
pub(super) struct TapBuffer {
    /// When it was made, and how long after 1970 that was.
    #[default((Instant::now(), UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as Micros))]
    began: (Instant, Micros),
    kept: String,
    /// Lines are kept until `kept` is this long.
    #[default(FIRST_BYTES)]
    limit: usize,
    /// The latest lines beyond the limit, with their times.
    recent: VecDeque<(Micros, String)>,
    recent_bytes: usize,
    /// How many lines were dropped before those, and the time of the last.
    dropped: (u64, Micros),
}

impl TapBuffer {
    pub(super) fn record(&mut self, event: TapEvent) {
        let is_hit = match &event {
            TapEvent::Frame(frame) => frame.fault.is_some(),
            other => matches!(other, TapEvent::Armed { .. }),
        };
        if is_hit && self.kept.len() < MAX_BYTES {
            self.kept += &self.tail();
            (self.recent, self.recent_bytes, self.dropped) = Default::default();
            self.limit = self.limit.max(self.kept.len() + BYTES_AROUND_HIT);
        }
        let time_us = self.began.1 + self.began.0.elapsed().as_micros() as Micros;
        let line = line(time_us, event);
        if self.kept.len() < self.limit {
            self.kept += &line;
            return;
        }
        self.recent_bytes += line.len();
        self.recent.push_back((time_us, line));
        while self.recent_bytes > BYTES_AROUND_HIT
            && let Some((time_us, line)) = self.recent.pop_front()
        {
            self.recent_bytes -= line.len();
            self.dropped = (self.dropped.0 + 1, time_us);
        }
    }

    pub(super) fn text(&self) -> String {
        self.kept.clone() + &self.tail()
    }

    fn tail(&self) -> String {
        let (lines, time_us) = self.dropped;
        let gap = if lines > 0 { line(time_us, TapEvent::Gap { lines }) } else { String::new() };
        self.recent.iter().fold(gap, |text, (_, line)| text + line)
    }
}

fn line(time_us: Micros, event: TapEvent) -> String {
    serde_json::to_string(&TapLine { time_us, event }).expect("it holds only plain data") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_tap_keeps_what_is_around_a_hit_and_counts_the_rest() {
        let mut tap = TapBuffer::default();
        let noise = |fault| TapEvent::Killed { fault, node: "n".repeat(50_000) };
        (0..200).for_each(|number| tap.record(noise(number)));
        tap.record(TapEvent::Armed { fault: 0, api: None, action: WireAction::Delay });
        (200..400).for_each(|number| tap.record(noise(number)));

        let text = tap.text();
        assert!(text.len() < FIRST_BYTES + 4 * BYTES_AROUND_HIT);
        let lines: Vec<TapLine> =
            text.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
        assert!(lines.is_sorted_by_key(|line| line.time_us));
        let weight = |it: &TapLine| if let TapEvent::Gap { lines } = it.event { lines } else { 1 };
        assert_eq!(lines.iter().map(weight).sum::<u64>(), 401);
        let hit = lines.iter().position(|it| matches!(it.event, TapEvent::Armed { .. })).unwrap();
        assert!(lines[hit - 1].event == noise(199) && lines[hit + 1].event == noise(200));
    }
}
