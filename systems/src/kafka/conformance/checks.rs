//! Each rule of `docs/clients.md` that a verdict rests on, as a check.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use shakedown_checker::event::{Key, Offset, Outcome, Step, Value};
use shakedown_workloads::payload_of;
use shakedown_workloads::protocol::{Ending, Reply, Request, Session};

use super::subject::Performed;
use super::{Bench, INPUT, OUTPUT};

type Check = fn(&mut Bench) -> Result<()>;

pub(super) const CHECKS: [(&str, Check); 10] = [
    ("it says hello, and ends when its input does", |bench| bench.subject.dismiss()),
    ("a poll reports every record, and `assign` keeps its place", polls),
    ("a plain send says `committing` first, and reports its offset", |bench| sends(bench, false)),
    ("a plain send that gets an error is `info`", |bench| is_in_doubt(bench, false)),
    ("a transaction says `committing`, and reports its offsets", |bench| sends(bench, true)),
    ("a commit that gets an error is `info`", |bench| is_in_doubt(bench, true)),
    ("an abort is `fail`, and the reader goes back", aborts),
    ("a held transaction waits for `commit`", holds),
    ("it gives up on a broker that is away", gives_up),
    ("a copier announces each output with its input, and skips sentinels", copies),
];

fn two_sends(ending: Ending) -> Request {
    Request::Run { steps: vec![Step::send(OUTPUT, 101), Step::send(OUTPUT, 201)], ending }
}

fn poll(ending: Ending) -> Request {
    Request::Run { steps: vec![Step::Poll(None)], ending }
}

fn polled(all: &[Performed]) -> Vec<(Key, Offset, Value)> {
    all.iter().flat_map(|it| it.completion.polled()).collect()
}

fn committing(performed: &Performed) -> Result<usize> {
    performed.place_of(|it| *it == Reply::Committing).context("it never said `committing`")
}

fn polls(bench: &mut Bench) -> Result<()> {
    bench.plant(&[
        payload_of(101, 0),
        payload_of(201, 0),
        b"301 damaged".into(),
        payload_of(401, 64),
    ])?;
    let session = Session { writes: false, ..bench.session(false) };
    let subject = &mut bench.subject;
    subject.open(session)?;
    let seek = subject
        .perform(&Request::Assign { starts: vec![(INPUT, 1)] })?
        .ending(Outcome::Ok)?
        .completion
        .done
        .seek;
    ensure!(
        seek == [(INPUT, 1)],
        "`assign` must list a new key's start in `seek`, and gave {seek:?}"
    );
    let all =
        subject.repeat(&poll(Ending::Commit), |all| polled(all).iter().any(|it| it.2 == 401))?;
    let expected = [(INPUT, 1, 201), (INPUT, 3, 401)];
    ensure!(
        polled(&all) == expected,
        "it must report {expected:?} as key, offset and value, not {:?}",
        polled(&all)
    );
    let is_told =
        all.iter().flat_map(|it| &it.said).any(|it| matches!(it, Reply::Corrupt { offset: 2, .. }));
    ensure!(is_told, "it did not say `corrupt` of the damaged payload at offset 2");
    subject
        .perform(&Request::Assign { starts: vec![(INPUT, 0), (OUTPUT, 0)] })?
        .ending(Outcome::Ok)?;
    bench.plant(&[payload_of(501, 0)])?;
    let next = polled(&bench.subject.repeat(&poll(Ending::Commit), |all| !polled(all).is_empty())?);
    ensure!(
        next == [(INPUT, 4, 501)],
        "after a second `assign` it must go on at offset 4, and read {next:?}"
    );
    Ok(())
}

fn sends(bench: &mut Bench, has_transactions: bool) -> Result<()> {
    let session = bench.session(has_transactions);
    let least_bytes = session.payload_bytes as usize;
    bench.subject.open(session)?;
    let performed = bench.subject.perform(&two_sends(Ending::Commit))?.ending(Outcome::Ok)?;
    let first_step = performed.place_of(|it| matches!(it, Reply::Step { .. }));
    let is_early = Some(committing(&performed)?) < first_step;
    let (reported, stored) = (performed.completion.sent().collect_vec(), bench.outputs(2)?);
    let values = stored.iter().map(|it| it.1).collect_vec();
    ensure!(
        values == [Some(101), Some(201)],
        "the broker must hold intact payloads of 101 and 201, and has {values:?}"
    );
    ensure!(
        stored.iter().all(|it| it.2 >= least_bytes),
        "a payload is shorter than `payload_bytes`"
    );
    let offsets = stored.iter().map(|it| Some(it.0)).collect_vec();
    ensure!(
        reported == offsets,
        "it reported the offsets {reported:?}, and the broker has {offsets:?}"
    );
    ensure!(
        has_transactions || is_early,
        "a plain send takes effect at once, so `committing` must come before it"
    );
    Ok(())
}

/// The error may answer a second attempt, after a first that took effect.
fn is_in_doubt(bench: &mut Bench, has_transactions: bool) -> Result<()> {
    bench.subject.open(bench.session(has_transactions))?;
    match has_transactions {
        true => bench.broker.request_errors(
            RDKafkaApiKey::EndTxn,
            &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_PRODUCER_FENCED; 8],
        ),
        false => bench.broker.request_errors(
            RDKafkaApiKey::Produce,
            &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED; 8],
        ),
    }
    committing(&bench.subject.perform(&two_sends(Ending::Commit))?.ending(Outcome::Info)?).map(drop)
}

fn aborts(bench: &mut Bench) -> Result<()> {
    bench.plant(&[payload_of(102, 0)])?;
    bench.subject.open(bench.session(true))?;
    let subject = &mut bench.subject;
    subject.perform(&two_sends(Ending::Abort))?.ending(Outcome::Fail)?;
    subject.perform(&Request::Assign { starts: vec![(INPUT, 0)] })?.ending(Outcome::Ok)?;
    let began = std::time::Instant::now();
    let seek = loop {
        let completion = subject.perform(&poll(Ending::Abort))?.ending(Outcome::Fail)?.completion;
        if completion.polled().next().is_some() {
            break completion.done.seek;
        }
        ensure!(began.elapsed() < super::PATIENCE, "it polled nothing");
    };
    ensure!(
        seek.contains(&(INPUT, 0)),
        "it must list in `seek` where it went back to, and gave {seek:?}"
    );
    let again = polled(&subject.repeat(&poll(Ending::Commit), |all| !polled(all).is_empty())?);
    ensure!(again == [(INPUT, 0, 102)], "it must read the record again, and read {again:?}");
    Ok(())
}

fn holds(bench: &mut Bench) -> Result<()> {
    bench.subject.open(bench.session(true))?;
    let performed = bench.subject.perform(&two_sends(Ending::Hold))?.ending(Outcome::Ok)?;
    let holding =
        performed.place_of(|it| *it == Reply::Holding).context("it never said `holding`")?;
    ensure!(holding < committing(&performed)?, "it said `committing` before `holding`");
    Ok(())
}

fn gives_up(bench: &mut Bench) -> Result<()> {
    bench
        .subject
        .open(bench.session(true))
        .or_else(|_| bench.subject.open(bench.session(false)))?;
    bench.broker.broker_down(1)?;
    let performed = bench.subject.perform(&two_sends(Ending::Commit))?;
    let outcome = if committing(&performed).is_ok() { Outcome::Info } else { Outcome::Fail };
    performed.ending(outcome).map(drop)
}

fn copies(bench: &mut Bench) -> Result<()> {
    bench.plant(&[payload_of(102, 0), payload_of(-1, 0), payload_of(202, 0)])?;
    bench.subject.open(Session { group: Some("copiers".into()), ..bench.session(true) })?;
    bench.subject.perform(&Request::Subscribe { keys: vec![INPUT] })?.ending(Outcome::Ok)?;
    let copy = Request::Copy {
        values: vec![101, 201, 301],
        outputs: OUTPUT..OUTPUT + 1,
        ending: Ending::Commit,
    };
    let all = bench.subject.repeat(&copy, |all| polled(all).len() >= 3)?;
    let announced = all.iter().flat_map(|it| &it.said).filter_map(|it| match it {
        Reply::Step { step: Step::Send { offset: None, from, value, .. }, .. } => {
            Some((*from, Some(*value)))
        }
        _ => None,
    });
    let (inputs, values): (Vec<_>, Vec<_>) = announced.unzip();
    let expected = [Some((INPUT, 102)), Some((INPUT, 202))];
    ensure!(
        inputs == expected,
        "before their offsets, it must announce sends from {expected:?}, not {inputs:?}"
    );
    all.iter().filter(|it| it.completion.writes()).try_for_each(|it| committing(it).map(drop))?;
    let stored = bench.outputs(2)?.into_iter().map(|it| it.1).collect_vec();
    ensure!(stored == values, "it announced the values {values:?}, and the broker has {stored:?}");
    Ok(())
}
