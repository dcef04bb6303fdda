//! The controller's view of one operation: what the client has reported of it so far.

use shakedown_checker::event::{
    Acquisition, Action, Activity, Key, Offset, Outcome, Rebalance, Step, Value,
};

use crate::message::Placed;
use crate::protocol::{Done, Request};

/// An operation in flight.
#[derive(Debug)]
pub struct PendingOperation {
    action: Action,
    key: Option<Key>,
    rebalances: Vec<Rebalance>,
    messages: Vec<Placed>,
    committing: bool,
}

/// An operation that is over.
#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    /// What the client reported that it did.
    pub action: Action,
    /// The queue or register that it did that to.
    pub key: Option<Key>,
    pub rebalances: Vec<Rebalance>,
    /// The records of an application's own that it polled.
    pub messages: Vec<Placed>,
    pub done: Done,
}

impl Completion {
    fn steps(&self) -> &[Step] {
        match &self.action {
            Action::Send(steps) | Action::Poll(steps) | Action::Txn(steps) => steps,
            _ => &[],
        }
    }

    /// Whether it tried to write anything.
    pub fn writes(&self) -> bool {
        matches!(self.action, Action::Enqueue(_) | Action::Write(_) | Action::Cas(..))
            || self.sent().next().is_some()
    }

    /// The message that it took from a queue.
    pub fn message(&self) -> Option<Value> {
        match self.action {
            Action::Dequeue(message) | Action::Acquire(Acquisition { message, .. }) => message,
            _ => None,
        }
    }

    /// Whether it succeeded in this kind of work.
    pub fn achieves(&self, activity: Activity) -> bool {
        let is_copy = |step: &Step| matches!(step, Step::Send { from: Some(_), .. });
        let got = self.message().is_some() || matches!(self.action, Action::Read(_));
        self.done.outcome == Outcome::Ok
            && match activity {
                Activity::Poll => got || self.polled().next().is_some(),
                Activity::Copy => self.steps().iter().any(is_copy),
                Activity::Cas => matches!(self.action, Action::Cas(..)),
                _ => self.writes(),
            }
    }

    /// For each send, its offset if that is known.
    pub fn sent(&self) -> impl Iterator<Item = Option<Offset>> {
        self.steps().iter().filter_map(|step| match step {
            Step::Send { offset, .. } => Some(*offset),
            Step::Poll(_) => None,
        })
    }

    /// The records that it read.
    pub fn polled(&self) -> impl Iterator<Item = (Key, Offset, Value)> {
        let polls = self.steps().iter().filter_map(|step| match step {
            Step::Poll(polled) => polled.as_ref(),
            Step::Send { .. } => None,
        });
        polls.flatten().flat_map(|(&key, records)| records.iter().map(move |it| (key, it.0, it.1)))
    }
}

impl PendingOperation {
    /// Follows a request, if it is one that a history records.
    pub fn new(request: &Request) -> Option<Self> {
        let (action, key) = match *request {
            Request::Open(_) | Request::Commit => return None,
            Request::Enqueue { key, value } => (Action::Enqueue(value), Some(key)),
            Request::Dequeue => (Action::Dequeue(None), None),
            Request::Acquire { then } => {
                (Action::Acquire(Acquisition { then, message: None, delivery: None }), None)
            }
            Request::Read { key } => (Action::Read(None), Some(key)),
            Request::Write { key, value } => (Action::Write(value), Some(key)),
            Request::Cas { key, old, new } => (Action::Cas(old, new), Some(key)),
            Request::Assign { ref starts } => {
                (Action::Assign(starts.iter().map(|it| it.0).collect()), None)
            }
            Request::Subscribe { ref keys } => (Action::Subscribe(keys.clone()), None),
            Request::Feed { ref inputs } => {
                (Action::Send(inputs.iter().map(|it| Step::send(it.0, it.1)).collect()), None)
            }
            Request::Watch { .. } => (Action::Poll(vec![Step::Poll(None)]), None),
            Request::Copy { .. } => (Action::Txn(vec![Step::Poll(None)]), None),
            Request::Run { ref steps, .. } => {
                let action = match steps.iter().filter(|it| matches!(it, Step::Poll(_))).count() {
                    0 => Action::Send,
                    polls if polls == steps.len() => Action::Poll,
                    _ => Action::Txn,
                };
                (action(steps.clone()), None)
            }
        };
        Some(Self { action, key, rebalances: Vec::new(), messages: Vec::new(), committing: false })
    }

    /// The queue or register, once that is known.
    pub fn key(&self) -> Option<Key> {
        self.key
    }

    /// Records what a dequeue or a read got. Fails if the operation is neither.
    pub fn got(&mut self, key: Key, value: Option<Value>) -> Result<(), String> {
        match &mut self.action {
            Action::Read(found) if self.key == Some(key) => *found = value,
            Action::Dequeue(taken @ None) => {
                // The message has been handed over, whatever becomes of its acknowledgement.
                (*taken, self.key, self.committing) = (value, Some(key), true);
            }
            _ => return Err(format!("it got a value of key {key} that was not asked for")),
        }
        Ok(())
    }

    /// Records what an acquire took. Fails if the operation is none.
    pub fn acquired(&mut self, key: Key, value: Value, count: u32) -> Result<(), String> {
        let Action::Acquire(Acquisition { message: message @ None, delivery, .. }) =
            &mut self.action
        else {
            return Err(format!("it acquired a message of key {key} that was not asked for"));
        };
        (*message, *delivery, self.key, self.committing) =
            (Some(value), Some(count), Some(key), true);
        Ok(())
    }

    /// What is known so far; at first, the invocation.
    pub fn action(&self) -> &Action {
        &self.action
    }

    /// Records the progress of a step. Fails if the client reports one that cannot exist.
    pub fn update(&mut self, index: usize, step: Step) -> Result<(), String> {
        let (Action::Send(steps) | Action::Poll(steps) | Action::Txn(steps)) = &mut self.action
        else {
            return Err("it reported a step of an operation that has none".into());
        };
        let count = steps.len();
        match steps.get_mut(index) {
            Some(known) if is_same_step(known, &step) => *known = step,
            None if index == count => steps.push(step),
            _ => return Err(format!("its step {index} is not the one that was asked for")),
        }
        Ok(())
    }

    /// Notes that the group assigned or revoked these keys.
    pub fn rebalanced(&mut self, keys: Vec<Key>) {
        self.rebalances.push(Rebalance { keys });
    }

    /// Keeps a polled record of an application's own.
    pub fn add_message(&mut self, placed: Placed) {
        self.messages.push(placed);
    }

    /// Notes that the operation may take effect from now on.
    pub fn committing(&mut self) {
        self.committing = true;
    }

    /// Ends with the outcome that the client gave.
    pub fn finish(self, done: Done) -> Completion {
        let spent = done.spent || done.outcome == Outcome::Info;
        let Self { action, key, rebalances, messages, .. } = self;
        Completion { action, key, rebalances, messages, done: Done { spent, ..done } }
    }

    /// Ends with no answer, once the client is dead and all that it said has been read. Any other
    /// silence must leave the operation open, which counts as `info`.
    pub fn died(self) -> Completion {
        let done = if self.committing {
            Done::info("the client died while committing")
        } else {
            Done::fail("the client died before committing").spent()
        };
        self.finish(done)
    }
}

fn is_same_step(known: &Step, reported: &Step) -> bool {
    match (known, reported) {
        (Step::Poll(_), Step::Poll(_)) => true,
        (Step::Send { key, value, .. }, Step::Send { key: new_key, value: new_value, .. }) => {
            (key, value) == (new_key, new_value)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Ending;

    fn sending() -> PendingOperation {
        PendingOperation::new(&Request::Run {
            steps: vec![Step::send(1, 7)],
            ending: Ending::Commit,
        })
        .unwrap()
    }

    #[test]
    fn a_death_is_a_failure_only_before_committing() {
        assert_eq!(sending().died().done.outcome, Outcome::Fail);
        let mut pending = sending();
        pending.committing();
        assert_eq!(pending.died().done.outcome, Outcome::Info);
    }

    #[test]
    fn the_sends_of_a_dead_copier_are_kept() {
        let request = Request::Copy { values: vec![9], outputs: 4..8, ending: Ending::Commit };
        let mut pending = PendingOperation::new(&request).unwrap();
        pending.update(1, Step::send(4, 9)).unwrap();
        let expected = Action::Txn(vec![Step::Poll(None), Step::send(4, 9)]);
        assert_eq!(pending.died().action, expected);
    }

    #[test]
    fn the_rebalances_of_a_dead_client_are_kept() {
        let mut pending = sending();
        pending.rebalanced(vec![3]);
        assert_eq!(pending.died().rebalances, [Rebalance { keys: vec![3] }]);
    }

    #[test]
    fn a_message_counts_as_taken_only_once_it_is_told() {
        let dequeuing = || PendingOperation::new(&Request::Dequeue).unwrap();
        assert_eq!(dequeuing().died().done.outcome, Outcome::Fail);
        let mut pending = dequeuing();
        pending.got(2, Some(7)).unwrap();
        assert!(pending.got(2, Some(8)).is_err());
        let Completion { action, key, done, .. } = pending.died();
        assert_eq!((action, key, done.outcome), (Action::Dequeue(Some(7)), Some(2), Outcome::Info));
    }

    #[test]
    fn a_client_cannot_rewrite_what_it_was_asked_to_send() {
        assert!(sending().update(0, Step::send(1, 8)).is_err());
        assert!(sending().update(5, Step::send(1, 8)).is_err());
    }
}
