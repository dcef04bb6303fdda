//! What all of a client's connections share, and the commands that change it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use kafka_protocol::messages::ApiKey;
use parking_lot::Mutex;
use shakedown_checker::traffic::Forwarding;
use tokio::time::{Instant, sleep};

use super::client_state::ClientState;
use super::control::{ProxyCommand, RuleStatus};
use super::decode::Decoder;
use super::freeze::Frozen;
use super::intercept::{ArmedFault, Interception, Trigger};
use super::tap::{Frame, TapBuffer, TapEvent, WireAction};

/// Short, because a frame may be held until the controller has killed a node.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub(super) struct Proxy {
    pub(super) client: String,
    /// Stops the client's processes, until the result is dropped.
    pub(super) freeze: fn() -> Frozen,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) decoder: Decoder,
    pub(super) client_state: ClientState,
    pub(super) connections: u64,
    faults: BTreeMap<u32, Arc<ArmedFault>>,
    tap: TapBuffer,
}

impl Proxy {
    pub(super) fn new(client: &str) -> Self {
        Self { client: client.into(), freeze: Frozen::default, state: Mutex::default() }
    }

    pub(super) async fn execute(&self, command: ProxyCommand) -> Result<String> {
        match command {
            ProxyCommand::AwaitWrite { limit } => {
                let deadline = Instant::now() + limit;
                while !self.state.lock().client_state.has_written() && Instant::now() < deadline {
                    sleep(POLL_INTERVAL).await;
                }
            }
            ProxyCommand::Arm(rule) => {
                let (fault, api) = (rule.fault, rule.filter.as_ref().map(|it| it.api.clone()));
                self.record(TapEvent::Armed { fault, api, action: rule.action });
                self.state.lock().faults.insert(fault, ArmedFault::new(rule));
            }
            ProxyCommand::Await { fault, limit } => {
                return Ok(serde_json::to_string(&self.await_status(fault, limit).await?)?);
            }
            ProxyCommand::Killed { fault, node } => {
                let armed = self.armed(fault)?;
                let is_victim = armed.status().victim.as_ref() == Some(&node);
                self.record(TapEvent::Killed { fault, node });
                if is_victim {
                    armed.killed.cancel();
                }
            }
            ProxyCommand::Disarm { fault } => {
                let armed = self.state.lock().faults.remove(&fault);
                if let Some(armed) = armed {
                    self.record(TapEvent::Disarmed { fault });
                    armed.over.cancel();
                }
            }
            ProxyCommand::Tap => return Ok(self.state.lock().tap.text()),
        }
        Ok(String::new())
    }

    pub(super) async fn await_status(&self, fault: u32, limit: Duration) -> Result<RuleStatus> {
        let (armed, deadline) = (self.armed(fault)?, Instant::now() + limit);
        loop {
            let filter = armed.rule.filter.as_ref();
            let not_applicable = filter.and_then(|filter| {
                self.state.lock().client_state.evidence_of_never_sending(filter)
            });
            let status = RuleStatus { not_applicable, ..armed.status() };
            if status.fired.is_some()
                || status.not_applicable.is_some()
                || Instant::now() >= deadline
            {
                return Ok(status);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// The triggers of held requests that this one matches.
    pub(super) fn triggers(&self, request: &Frame) -> Vec<Trigger> {
        self.state.lock().faults.values().filter_map(|armed| armed.trigger(request)).collect()
    }

    /// A fault that holds the client's writes now.
    pub(super) fn holder_of_writes(&self) -> Option<Arc<ArmedFault>> {
        self.state.lock().faults.values().find(|it| it.holds_writes()).cloned()
    }

    /// Offers a request to each fault in turn, until one takes it.
    pub(super) fn intercept(&self, key: ApiKey, request: &Frame) -> Option<Interception> {
        let State { faults, client_state, .. } = &*self.state.lock();
        faults.values().find_map(|armed| {
            let victim = match armed.rule.action {
                WireAction::KillClient => Some(self.client.clone()),
                WireAction::KillCoordinator => Some(client_state.coordinator(key, request)?),
                WireAction::KillLeader => Some(client_state.leader(key, request)?),
                _ => None,
            };
            let mut interception = armed.intercept(request, victim)?;
            if armed.rule.action == WireAction::Watch {
                interception.fire(format!("saw {}", interception.what));
                return None;
            }
            Some(interception)
        })
    }

    pub(super) fn record(&self, event: TapEvent) {
        self.state.lock().tap.record(event);
    }

    pub(super) fn record_frame(&self, frame: &Frame, forwarding: Forwarding) {
        self.record(TapEvent::Frame(Frame { forwarding, ..frame.clone() }));
    }

    fn armed(&self, fault: u32) -> Result<Arc<ArmedFault>> {
        self.state.lock().faults.get(&fault).cloned().context("that fault is not armed")
    }
}

/// A frame that is held. If its connection ends meanwhile, the tap has it as lost.
pub(super) struct HeldFrame<'a> {
    proxy: &'a Proxy,
    frame: Frame,
    forwarding: Option<Forwarding>,
}

impl<'a> HeldFrame<'a> {
    pub(super) fn new(proxy: &'a Proxy, frame: &Frame) -> Self {
        proxy.record_frame(frame, Forwarding::Held);
        Self { proxy, frame: frame.clone(), forwarding: Some(Forwarding::Lost) }
    }

    pub(super) fn end(mut self, forwarding: Forwarding) {
        self.forwarding = Some(forwarding);
    }

    /// Leaves it to the caller to record what became of it.
    pub(super) fn dismiss(mut self) {
        self.forwarding = None;
    }
}

impl Drop for HeldFrame<'_> {
    fn drop(&mut self) {
        if let Some(forwarding) = self.forwarding {
            self.proxy.record_frame(&self.frame, forwarding);
        }
    }
}
