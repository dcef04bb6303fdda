//! Writes the history of an application with a filter and running sums, as the input of benchmarks.
//!
//! `make_app_history INPUTS [--repeating]`. It is valid, unless one input in ten is to be processed twice.

use std::error::Error;
use std::io::{self, BufWriter, Write};

use shakedown_checker::event::app::{Content, Input, Output, Pipeline, Record, Yield};
use shakedown_checker::event::{
    Action, ClientEvent, Details, Event, FORMAT, Note, Outcome, Step, Value,
};

const BATCH: usize = 100;
const PARTITIONS: Value = 4;
const CUSTOMERS: Value = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let count: Value =
        arguments.first().ok_or("usage: make_app_history INPUTS [--repeating]")?.parse()?;
    let times = |id| if arguments[1..] == ["--repeating"] && id % 10 == 0 { 2 } else { 1 };
    let (mut out, mut index) = (BufWriter::new(io::stdout().lock()), 0);
    writeln!(
        out,
        r#"{{"format":{FORMAT},"model":"app","guarantee":"exactly-once","transactions":false}}"#
    )?;
    let mut record = |event: Event| {
        index += 1;
        writeln!(out, "{}", event.to_json(index, index * 1_000_000))
    };
    let operation = |asked, done, is_final| {
        let (process, details) = (u64::from(is_final), Details { is_final, ..Details::default() });
        [(None, asked), (Some(Outcome::Ok), done)].map(|(outcome, action)| {
            Event::Client(ClientEvent { process, outcome, action, details: details.clone() })
        })
    };
    let output = |name: &str, ordered| Output { name: name.into(), ordered, ..Output::default() };
    let topics = vec![("orders".into(), 0..PARTITIONS)];
    record(Event::Note(Note::Pipeline(Pipeline {
        topics,
        outputs: vec![output("even", true), output("sums", false)],
    })))?;

    let (ids, mut ending) = (Vec::from_iter(0..count), Vec::new());
    let (customer, place) =
        (|id| format!("customer-{}", id % CUSTOMERS), |id| (id % PARTITIONS, id / PARTITIONS));
    let (mut sums, mut offsets) = ([0; CUSTOMERS as usize], 0..);
    for ids in ids.chunks(BATCH) {
        let yields = |id| vec![Yield::Records((id % 2 == 0).into()), Yield::Adds(customer(id), 3)];
        record(Event::Note(Note::Inputs(
            ids.iter().map(|&id| Input(id, Some(customer(id)), yields(id))).collect(),
        )))?;
        let sends = |is_done: bool| {
            let send = |&value| Step::Send {
                key: place(value).0,
                value,
                offset: is_done.then_some(place(value).1),
                from: None,
            };
            Action::Send(ids.iter().map(send).collect())
        };
        operation(sends(false), sends(true), false).into_iter().try_for_each(&mut record)?;

        let mut outputs = [Vec::new(), Vec::new()];
        for (id, offset) in ids.iter().flat_map(|&id| vec![id; times(id)]).zip(&mut offsets) {
            let sum = &mut sums[(id % CUSTOMERS) as usize];
            *sum += 3;
            outputs[0].extend((id % 2 == 0).then_some(Record(
                Some(PARTITIONS),
                offset,
                Content::Of(id),
            )));
            outputs[1].push(Record(
                Some(PARTITIONS + 1),
                offset,
                Content::Total(customer(id), *sum),
            ));
        }
        for (output, records) in outputs.into_iter().enumerate() {
            record(Event::Note(Note::Outputs { output, records: records.clone() }))?;
            ending.push(Event::Note(Note::FinalOutputs { output, records }));
        }
        let of_key = |key| {
            (
                key,
                ids.iter().filter(|&&id| place(id).0 == key).map(|&id| (place(id).1, id)).collect(),
            )
        };
        let polled = Step::Poll(Some((0..PARTITIONS).map(of_key).collect()));
        ending.extend(operation(
            Action::Poll(vec![Step::Poll(None)]),
            Action::Poll(vec![polled]),
            true,
        ));
    }
    record(Event::Note(Note::CaughtUp((0..PARTITIONS).map(|key| (key, count)).collect())))?;
    ending
        .into_iter()
        .chain([Note::FinalRead { complete: true }, Note::End].map(Event::Note))
        .try_for_each(record)?;
    Ok(out.flush()?)
}
