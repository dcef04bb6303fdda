//! Each send and each read of a record, for those who follow one through a history.

use crate::event::{Offset, Outcome};
use crate::history::{Atom, Call, Datum, History, KeyId, KeyLog, NEVER};

/// A value of a log or queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Its log or queue.
    pub key: Datum,
    /// No other record of that key has it.
    pub value: Datum,
}

impl Record {
    /// The one that an [`Example`](crate::Example) names.
    pub fn named((key, value): &(String, String)) -> Self {
        let datum = |name: &str| match name {
            "nil" => Datum::Nil,
            _ => Datum::from_digits(name).unwrap_or_else(|| Datum::Text(name.into())),
        };
        Self { key: datum(key), value: datum(value) }
    }
}

/// An operation's send or read of a record.
#[derive(Clone, Debug)]
pub struct Access {
    /// Its [`Operation::id`](super::Operation::id).
    pub operation: u32,
    /// What was sent or read.
    pub record: Record,
    /// Otherwise it is a send.
    pub is_read: bool,
    /// Where it was acknowledged or read.
    pub offset: Option<Offset>,
    /// The record of which a copier made this one.
    pub input: Option<Record>,
}

impl History {
    /// Key by key. They are made as they are asked for.
    #[doc(hidden)]
    pub fn accesses(&self) -> impl Iterator<Item = Access> {
        let of_logs = (0..).zip(&self.logs.keys).flat_map(|(key, log)| self.of_log(key, log));
        of_logs.chain(self.calls.iter().flat_map(of_call))
    }

    /// Why an operation did not succeed, if it says.
    #[doc(hidden)]
    pub fn error_of(&self, operation: u32) -> Option<String> {
        let op = self.op(operation);
        let has_failed = op.outcome != Outcome::Ok && op.completed != NEVER;
        let error = has_failed.then(|| self.field(op.completed, "error"))??;
        Some(error.as_text().map_or_else(|| error.to_string(), String::from))
    }

    pub(crate) fn record(&self, key: KeyId, value: Atom) -> Record {
        let atoms = &self.logs.atoms;
        Record { key: atoms.datum(self.logs.keys[key as usize].name), value: atoms.datum(value) }
    }

    fn of_log(&self, key: KeyId, log: &KeyLog) -> impl Iterator<Item = Access> {
        let mut outputs = log.outputs.iter().peekable();
        let sends = (0..).zip(&log.sends).map(move |(at, send)| Access {
            operation: send.op,
            record: self.record(key, send.value),
            is_read: false,
            offset: send.offset(),
            input: outputs
                .next_if(|it| it.send == at)
                .map(|it| self.record(it.input.0, it.input.1)),
        });
        sends.chain(log.reads.iter().map(move |read| Access {
            operation: read.op,
            record: self.record(key, read.value),
            is_read: true,
            offset: Some(read.offset),
            input: None,
        }))
    }
}

fn of_call(call: &Call) -> impl Iterator<Item = Access> {
    let values = match (&*call.function, &call.result) {
        _ if call.is_write() => std::slice::from_ref(&call.argument),
        _ if call.outcome != Outcome::Ok => &[],
        ("drain", Datum::List(values)) => values,
        ("acquire", got) => got.field("message").map_or(&[][..], std::slice::from_ref),
        (_, Datum::Nil) => &[],
        (_, value) => std::slice::from_ref(value),
    };
    values.iter().map(|value| Access {
        operation: call.op,
        record: Record { key: call.key.clone(), value: value.clone() },
        is_read: !call.is_write(),
        offset: None,
        input: None,
    })
}
