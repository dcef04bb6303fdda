//! What a controller and a supervisor say to each other. Each message follows its length, in four bytes.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) const MOST_FRAME_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Beat,
    Spawn { id: u64, spawn: Spawn },
    Input { id: u64, bytes: Bytes },
    CloseInput { id: u64 },
    Order { id: u64, order: Order },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Spawn {
    pub(crate) command: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// Whether it is the process that orders are about. All others end with it, as in a container.
    pub(crate) is_payload: bool,
    /// All of its input. Without this, that stays open.
    pub(crate) input: Option<Bytes>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Report,
    /// By its name or number.
    Signal(String),
    Pause,
    Resume,
    LimitCpu(Option<u32>),
    /// Outlive the controller.
    Stay,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Hello { pid: u32 },
    Beat,
    News { id: u64, news: News },
}

/// What has come of a request.
#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    Started,
    Out(Bytes),
    Err(Bytes),
    /// It follows the last of the output.
    Exited {
        code: i64,
    },
    Done(Status),
    Failed(String),
}

impl News {
    pub(crate) fn is_last(&self) -> bool {
        matches!(self, Self::Exited { .. } | Self::Done(_) | Self::Failed(_))
    }
}

/// Of the payload's latest process.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Status {
    /// `None` while it runs.
    pub(crate) code: Option<i64>,
    pub(crate) is_out_of_memory: bool,
    pub(crate) is_paused: bool,
    pub(crate) times_throttled: u64,
}
