//! What clients do, and the protocol that they speak. Names no broker.
//!
//! Each workload is one module of `kinds`. A [`Workload`] lays out keys and clients, and gives each
//! client a [`Generator`] of requests. The controller sends those over the line [`protocol`] and
//! follows each with a [`PendingOperation`]; in the client's process, [`client::serve`] carries
//! them out against some broker's library. When the faults are over, the workload ends the [`HealedRun`].
//!
//! Internal to Shakedown: its API may change.

pub mod client;
mod definition;
mod generator;
mod kinds;
mod layout;
mod live;
mod message;
mod options;
mod payload;
mod pending;
mod properties;
pub mod protocol;
mod run;
mod sentinels;
mod workload;

pub use generator::Generator;
pub use kinds::{Application, Kind};
pub use layout::{ClientSpec, Layout, Stream, StreamShape};
pub use live::{Deadline, GroupState, LiveRun, Member};
pub use message::{Binary, Message, Placed};
pub use options::{Client, Options};
pub use payload::{encode as payload_of, value_of};
pub use pending::{Completion, PendingOperation};
pub use properties::{Properties, Supplied};
pub use run::{Access, Answer, Clients, HealedRun, Unsettled};
pub use sentinels::Sentinels;
pub use workload::Workload;
