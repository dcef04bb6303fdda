//! A proxy between each client and the brokers, for the fault `wire`.
//!
//! It does only what TCP or a crash could do: what it sends on, each way, is always a prefix of
//! what it got on that connection. So a frame that is lost or held takes its connection with it.
//!
//! `server` runs it in the client's agent, and `handle` sends it the commands of `control`.
//! `relay` carries each connection, inside `tls` if the listener has that. All is recorded in a
//! `tap`, which `traffic` reads after the run.

mod client_state;
mod connection;
mod control;
mod decode;
mod frames;
mod freeze;
pub(super) mod handle;
mod intercept;
mod proxy;
mod relay;
mod server;
mod tap;
#[cfg(test)]
mod tests;
mod tls;
pub mod trace;
mod traffic;
mod txn_offset_commit_v6;

pub(super) use control::{ApiFilter, ProxyCommand, Release, Rule, RuleStatus};
pub(super) use server::tool;
pub(super) use tap::{TAP_SUFFIX, WireAction};
pub(super) use tls::ProxyTls;
pub(super) use traffic::read_traffic;
