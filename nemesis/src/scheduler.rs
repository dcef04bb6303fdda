//! What a scheduler is: given what has been observed, it gives the next step.

use shakedown_checker::event::{ClientEvent, Event, Note, Outcome, Replication};

use crate::cluster::NodeName;
use crate::step::Step;

/// Decides which faults come, when and on whom. It touches no cluster and reads no clock, so the
/// same observations give the same steps.
pub trait Scheduler: Send {
    /// The steps that it will give whatever it observes, if it knows any. Nodes are prepared for
    /// the faults among them, and a pass needs an effect of each of their labels.
    fn planned(&self) -> &[Step];

    /// Is told of each observation as it comes, even in the middle of a step.
    fn observe(&mut self, observation: &Observation);

    /// Is asked at the start, after each step, and after each observation while it is idle.
    fn next(&mut self) -> Next;

    /// What is legal in the suite's request, but probably not meant.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A scheduler's answer.
#[derive(Clone, Debug)]
pub enum Next {
    /// Take this step. Faults have the ids 0, 1, 2 and so on, in the order in which they are given.
    Step(Step),
    /// Nothing until the next observation.
    Idle,
    /// Nothing more. Faults that have a duration still run to its end.
    Done,
}

/// Something that has just happened in a run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Observation {
    /// A key's leader, followers or in-sync set changed.
    Replication(Replication),
    /// A client's operation ended.
    OperationEnded { process: u64, outcome: Outcome },
    /// A node printed a line.
    Logged { node: NodeName, line: String },
    /// A fault was seen to take effect.
    FaultTookEffect { id: u32 },
    /// A fault is healed and holds no node any more, or it found no target and never started.
    FaultEnded {
        id: u32,
        /// The nodes that it was aimed at.
        targets: Vec<NodeName>,
        missed: bool,
        /// Whether another fault was active at any time during it.
        overlapped: bool,
    },
}

impl Observation {
    /// What an event of the history shows of the system or the workload, if anything.
    pub fn of(event: &Event) -> Option<Self> {
        match event {
            Event::Note(Note::Replication(state)) => Some(Self::Replication(state.clone())),
            &Event::Client(ClientEvent { process, outcome: Some(outcome), .. }) => {
                Some(Self::OperationEnded { process, outcome })
            }
            _ => None,
        }
    }
}
