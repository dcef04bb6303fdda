//! Faults, their targets and their schedulers.
//!
//! A suite's [`Request`] becomes a [`Plan`], with no cluster. [`run`] takes the steps that the
//! plan's [`Scheduler`] gives, through [`Nodes`] and [`Service`] alone. To add a fault, implement
//! [`Fault`] and put its [`FaultKind`] in the [`Registry`].
//!
//! Depends on the checker's event types, and knows no broker and no engine. What
//! `shakedown::nemesis` exports is stable; the rest is internal.

mod claims;
mod cluster;
pub mod disk;
mod excuse;
mod fault;
mod fault_spec;
mod faults;
mod hit;
mod net;
mod plan;
mod process;
mod registry;
mod report;
mod run;
mod scheduler;
mod schedulers;
mod schema;
mod spec;
mod step;
mod target;

pub use async_trait::async_trait;
pub use claims::Claim;
pub use cluster::{
    Ability, Exec, Needs, Node, NodeKind, NodeName, Nodes, Output, Role, SUPERVISOR, Service,
    State, Timing,
};
pub use excuse::{Excuse, Excuses};
pub use fault::{Fault, Length, Proof, Scope};
pub use faults::commands::Definition;
pub use hit::Hit;
pub use plan::Plan;
pub use registry::{FaultKind, FaultOption, Registry};
pub use report::{Check, Refused, Report};
pub use run::{Environment, collect, prepare, run, run_with};
pub use scheduler::{Next, Observation, Scheduler};
pub use schedulers::Schedule;
pub use schema::{StepKeys, Text};
pub use spec::{Request, Setting, SpecError, Time, mistake, parse};
pub use step::{FaultStep, Step};
pub use target::{Share, Target};

/// What faults run inside an agent, as `shakedown internal tool NAME ARGS`.
pub fn tool(args: &[String]) -> anyhow::Result<()> {
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["shape", config] => net::shaper::run(config),
        ["shut-down", folder] => disk::shutdown::shut_down(folder),
        _ => anyhow::bail!("no such tool: {args:?}"),
    }
}
