//! One request, from its first step to its outcome.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::time::Duration;

use shakedown_checker::event::{Key, Offset, Polled, Step, Value};

use super::{Controller, Delivery, Library};
use crate::message::Message;
use crate::payload;
use crate::protocol::{Done, Ending, Offsets, Reply, Request, Session, is_sentinel};

const POLL_RECORDS: usize = 500;
const WATCH_RECORDS: usize = 10_000;
/// A client that only reads loses nothing by waiting.
const READER_WAIT: Duration = Duration::from_millis(100);
/// A long wait would slow down the writes of a client that also sends.
const WRITER_WAIT: Duration = Duration::from_millis(2);

/// Why an operation stopped before its end.
enum Failure {
    /// The controller is gone.
    Controller(io::Error),
    /// The operation cannot go on, but the client can.
    Operation(String),
    /// The same, with a send that may or may not be stored.
    Unacknowledged(String),
    /// The client must be opened again.
    Client(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Controller(error)
    }
}

pub(super) struct Operation<'a, 'w> {
    controller: &'a mut Controller<'w>,
    session: &'a Session,
    library: &'a mut dyn Library,
    /// The offsets read, by key: the first, and one past the last.
    read: BTreeMap<Key, Range<Offset>>,
    /// The sends handed to the library, with their places in the operation.
    sent: Vec<(usize, Step)>,
    begun: bool,
}

impl<'a, 'w> Operation<'a, 'w> {
    pub(super) fn new(
        controller: &'a mut Controller<'w>,
        session: &'a Session,
        library: &'a mut dyn Library,
    ) -> Self {
        Self { controller, session, library, read: BTreeMap::new(), sent: Vec::new(), begun: false }
    }

    pub(super) fn perform(mut self, request: Request) -> io::Result<Done> {
        let (steps, ending) = match request {
            Request::Run { steps, ending } => (self.run(steps), ending),
            Request::Copy { values, outputs, ending } => (self.copy(&values, &outputs), ending),
            Request::Feed { inputs } => (self.feed(inputs), Ending::Commit),
            Request::Watch { starts } => (self.watch(&starts), Ending::Commit),
            Request::Assign { starts } => return Ok(done_with_seek(self.library.assign(&starts))),
            Request::Subscribe { keys } => {
                return Ok(done_with_seek(self.library.subscribe(&keys).map(|()| Vec::new())));
            }
            _ => return Ok(Done::fail("nothing waits for that request").spent()),
        };
        let ended = match self.session.transactional_id {
            Some(_) => self.end_transaction(steps, ending),
            None => self.end_without_transaction(steps),
        };
        match ended {
            Ok(done) => Ok(done),
            Err(Failure::Controller(error)) => Err(error),
            // A library may give an aborted send's sequence number to the next one. If the first was
            // stored, the broker acknowledges the second as its duplicate, and drops it.
            Err(Failure::Unacknowledged(error)) if self.session.renew => {
                Ok(self.roll_back(error).spent())
            }
            Err(Failure::Operation(error) | Failure::Unacknowledged(error)) => {
                Ok(self.roll_back(error))
            }
            Err(Failure::Client(error)) => Ok(Done::fail(error).spent()),
        }
    }

    fn run(&mut self, steps: Vec<Step>) -> Result<(), Failure> {
        let wait = if self.session.writes { WRITER_WAIT } else { READER_WAIT };
        for (index, step) in steps.into_iter().enumerate() {
            match step {
                Step::Poll(_) => drop(self.poll(index, POLL_RECORDS, wait)?),
                Step::Send { key, value, .. } => self.send(index, key, value, None)?,
            }
        }
        Ok(())
    }

    fn feed(&mut self, inputs: Vec<(Key, Value, Message)>) -> Result<(), Failure> {
        self.controller.say(&Reply::Committing)?;
        for (index, (key, value, input)) in inputs.into_iter().enumerate() {
            let payload = payload::encode(value, 0);
            self.library.send_input(key, &payload, &input).map_err(Failure::Client)?;
            self.sent.push((index, Step::send(key, value)));
        }
        Ok(())
    }

    fn watch(&mut self, starts: &[(Key, Offset)]) -> Result<(), Failure> {
        self.library.assign(starts).map_err(Failure::Client)?;
        self.poll(0, WATCH_RECORDS, WRITER_WAIT).map(drop)
    }

    fn copy(&mut self, values: &[Value], outputs: &Range<Key>) -> Result<(), Failure> {
        let polled = self.poll(0, values.len(), READER_WAIT)?;
        let inputs = polled
            .iter()
            .flat_map(|(&key, records)| records.iter().map(move |&(_, value)| (key, value)))
            .filter(|&(_, value)| !is_sentinel(value));
        for (index, ((input_key, input), &value)) in (1..).zip(inputs.zip(values)) {
            // The index counts too, so that one transaction spans several outputs.
            let key = outputs.start + (input_key + index as Key) % (outputs.end - outputs.start);
            let from = Some((input_key, input));
            self.controller
                .say(&Reply::Step { index, step: Step::Send { key, value, offset: None, from } })?;
            self.send(index, key, value, from)?;
        }
        Ok(())
    }

    fn poll(&mut self, index: usize, most: usize, wait: Duration) -> Result<Polled, Failure> {
        let batch = self.library.poll(most, wait);
        for keys in [&batch.revoked, &batch.assigned].into_iter().filter(|it| !it.is_empty()) {
            self.controller.say(&Reply::Rebalance { keys: keys.clone() })?;
        }
        let messages = batch.messages.into_iter().map(|placed| Reply::Message { placed });
        self.controller.say_all(&Vec::from_iter(messages))?;
        let mut polled = Polled::new();
        for record in batch.records {
            let (key, offset) = (record.key, record.offset);
            self.read.entry(key).or_insert(offset..offset).end = offset + 1;
            if let Some(value) = self.controller.decode(&record)? {
                polled.entry(key).or_default().push((offset, value));
            }
        }
        self.controller.say(&Reply::Step { index, step: Step::Poll(Some(polled.clone())) })?;
        if let Some(error) = batch.error {
            return Err(Failure::Client(error));
        }
        // A broker may accept offsets for a key that is now another member's, so none may be sent.
        let had_read = !self.read.is_empty();
        self.read.retain(|key, _| !batch.revoked.contains(key));
        if had_read && !batch.revoked.is_empty() && self.session.transactional_id.is_some() {
            return Err(Failure::Operation("the group took keys away".into()));
        }
        Ok(polled)
    }

    fn send(
        &mut self,
        index: usize,
        key: Key,
        value: Value,
        from: Option<(Key, Value)>,
    ) -> Result<(), Failure> {
        if self.session.transactional_id.is_some() {
            self.begin()?;
        } else if self.sent.is_empty() {
            self.controller.say(&Reply::Committing)?;
        }
        if !self.sent.is_empty() {
            std::thread::sleep(Duration::from_millis(self.session.send_gap_ms));
        }
        let payload = payload::encode(value, self.session.payload_bytes);
        self.library.send(key, &payload).map_err(Failure::Client)?;
        self.sent.push((index, Step::Send { key, value, offset: None, from }));
        Ok(())
    }

    fn begin(&mut self) -> Result<(), Failure> {
        if !self.begun {
            self.library.begin().map_err(Failure::Client)?;
            self.begun = true;
        }
        Ok(())
    }

    /// Reports the offsets of the sends. Returns the error of the first that is in doubt.
    fn await_deliveries(&mut self) -> io::Result<Option<String>> {
        let (mut doubt, mut replies) = (None, Vec::new());
        for ((index, step), delivery) in self.sent.iter_mut().zip(self.library.deliveries()) {
            match (delivery, &mut *step) {
                (Delivery::InDoubt(error), _) => doubt = doubt.or(Some(error)),
                (Delivery::Acknowledged(at), Step::Send { offset, .. }) => {
                    *offset = at;
                    replies.push(Reply::Step { index: *index, step: step.clone() });
                }
                (_, Step::Poll(_)) => unreachable!("only sends are handed to the library"),
            }
        }
        self.controller.say_all(&replies)?;
        Ok(doubt)
    }

    fn end_without_transaction(&mut self, steps: Result<(), Failure>) -> Result<Done, Failure> {
        let doubt = self.await_deliveries()?;
        match (steps, doubt) {
            (Err(Failure::Client(error)), _) if !self.sent.is_empty() => Ok(Done::info(error)),
            (Err(failure), _) => Err(failure),
            (Ok(()), Some(error)) => Ok(Done::info(error)),
            (Ok(()), None) => {
                self.commit_offsets_directly();
                Ok(Done::ok())
            }
        }
    }

    fn end_transaction(
        &mut self,
        steps: Result<(), Failure>,
        ending: Ending,
    ) -> Result<Done, Failure> {
        // A failed send found before the commit gives `fail`; found by the commit, only `info`.
        if matches!(steps, Ok(()) | Err(Failure::Operation(_)))
            && let Some(error) = self.await_deliveries()?
        {
            return Err(Failure::Unacknowledged(error));
        }
        steps?;
        let offsets = self.group_offsets();
        if self.session.offsets == Offsets::InTransaction && !offsets.is_empty() {
            self.begin()?;
            self.library.send_offsets(&offsets).map_err(Failure::Operation)?;
        }
        match ending {
            Ending::Abort => return Err(Failure::Operation("aborted on purpose".into())),
            Ending::Hold if !self.sent.is_empty() => {
                self.controller.say(&Reply::Holding)?;
                if self.controller.receive()? != Some(Request::Commit) {
                    return Err(Failure::Client("it was held, and never told to commit".into()));
                }
            }
            Ending::Hold | Ending::Commit => {}
        }
        if self.begun {
            self.controller.say(&Reply::Committing)?;
            if let Err(error) = self.library.commit() {
                return Ok(Done::info(error));
            }
            std::thread::sleep(Duration::from_millis(self.session.commit_gap_ms));
        }
        if self.session.offsets == Offsets::AfterTransaction {
            self.commit_offsets_directly();
        }
        Ok(Done::ok())
    }

    fn group_offsets(&self) -> Vec<(Key, Offset)> {
        let read = self.read.iter().filter(|_| self.session.group.is_some());
        read.map(|(&key, offsets)| (key, offsets.end)).collect()
    }

    /// The operation has happened by now, whatever becomes of its offsets.
    fn commit_offsets_directly(&mut self) {
        let offsets = self.group_offsets();
        if !offsets.is_empty()
            && let Err(error) = self.library.commit_offsets(&offsets)
        {
            eprintln!("offsets were not committed: {error}");
        }
    }

    /// Commit was never called, so this is a failure even if the abort fails.
    fn roll_back(self, error: String) -> Done {
        if self.begun
            && let Err(abort) = self.library.abort()
        {
            return Done::fail(format!("{error}; then the abort failed: {abort}")).spent();
        }
        let read = self.read.iter();
        if !self.session.rewind {
            let seek = read.map(|(&key, offsets)| (key, offsets.end)).collect();
            return Done { seek, ..Done::fail(error) };
        }
        let seek: Vec<_> = read.map(|(&key, offsets)| (key, offsets.start)).collect();
        match self.library.seek(&seek) {
            Ok(()) => Done { seek, ..Done::fail(error) },
            Err(seek) => Done::fail(format!("{error}; then the rewind failed: {seek}")).spent(),
        }
    }
}

fn done_with_seek(result: Result<Vec<(Key, Offset)>, String>) -> Done {
    match result {
        Ok(seek) => Done { seek, ..Done::ok() },
        Err(error) => Done::fail(error).spent(),
    }
}
