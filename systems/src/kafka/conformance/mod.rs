//! Checks a user's client against the protocol, in seconds and with no containers. The client runs on
//! this machine, and its broker is librdkafka's mock, on loopback.
//!
//! This says whether the client reports what it does. Only a run says whether it is safe under faults.

mod checks;
mod subject;

use anyhow::{Context, Result, anyhow};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use serde_json::json;
use shakedown_checker::event::{Key, Offset, Value};
use shakedown_workloads::client::{Delivery, Library};
use shakedown_workloads::protocol::Session;
use shakedown_workloads::{Properties, Stream, value_of};

use super::client::{self, Settings};
use super::settings::Library as Naming;
use super::topics::Topics;
use checks::CHECKS;
use subject::{Declined, PATIENCE, Subject};

const TIMEOUT_MS: u64 = 2000;
const INPUT: Key = 0;
const OUTPUT: Key = 1;

/// What came of one check.
pub enum Finding {
    Passed,
    /// The client would not open the session that it needs, for this reason.
    Declined(String),
    Failed(String),
}

/// Starts the client anew for each check, and tells of each as it ends. `library` is the built-in client
/// whose properties it takes. An error means that it could not be started.
pub fn check(command: &[String], library: &str, mut tell: impl FnMut(&str, Finding)) -> Result<()> {
    let naming = library
        .parse()
        .map_err(|_| anyhow!("the library is `librdkafka` or `java`, not `{library}`"))?;
    for (position, (claim, check)) in CHECKS.iter().enumerate() {
        let bench = &mut Bench::new(Subject::start(command)?, naming)?;
        let greeted = bench.subject.hello();
        let is_mute = position == 0 && greeted.is_err();
        tell(
            claim,
            match greeted.and_then(|()| check(bench)).map_err(anyhow::Error::downcast) {
                Ok(()) => Finding::Passed,
                Err(Ok(Declined(why))) => Finding::Declined(why),
                Err(Err(error)) => {
                    Finding::Failed(format!("{error:#}{}", bench.subject.last_words()))
                }
            },
        );
        if is_mute {
            break;
        }
    }
    Ok(())
}

/// The client, a broker with two topics of one partition, and our own client as a witness.
struct Bench {
    subject: Subject,
    witness: Box<dyn Library>,
    broker: MockCluster<'static, DefaultProducerContext>,
    naming: Naming,
}

impl Bench {
    fn new(subject: Subject, naming: Naming) -> Result<Self> {
        let broker = MockCluster::new(1)?;
        ["input", "output"].iter().try_for_each(|name| broker.create_topic(name, 1, 1))?;
        let mut own = settings(&broker, Naming::Librdkafka, false);
        // It would report that the broker has gone.
        [&mut own.producer, &mut own.consumer].into_iter().for_each(|it| it.set("log_level", 0));
        let witness = client::connect(&Session::plain(json!(own))).map_err(|it| anyhow!(it))?;
        Ok(Self { subject, witness, broker, naming })
    }

    fn session(&self, has_transactions: bool) -> Session {
        Session {
            name: "c1".into(),
            transactional_id: has_transactions.then(|| "shakedown-c1".into()),
            payload_bytes: 64,
            timeout_ms: TIMEOUT_MS,
            ..Session::plain(json!(settings(&self.broker, self.naming, has_transactions)))
        }
    }

    /// Writes these payloads to the input, from offset 0 on.
    fn plant(&mut self, payloads: &[Vec<u8>]) -> Result<()> {
        payloads
            .iter()
            .try_for_each(|it| self.witness.send(INPUT, it))
            .map_err(|it| anyhow!(it))?;
        let is_whole =
            self.witness.deliveries().iter().all(|it| matches!(it, Delivery::Acknowledged(_)));
        is_whole.then_some(()).context("the mock broker took no write")
    }

    /// The first `count` records of the output, as far as they come: offset, value and size.
    fn outputs(&mut self, count: usize) -> Result<Vec<(Offset, Option<Value>, usize)>> {
        self.witness.assign(&[(OUTPUT, 0)]).map_err(|it| anyhow!(it))?;
        let (mut found, began) = (Vec::new(), std::time::Instant::now());
        while found.len() < count && began.elapsed() < PATIENCE / 4 {
            let records = self.witness.poll(count, PATIENCE / 100).records;
            found.extend(
                records.iter().map(|it| (it.offset, value_of(&it.payload), it.payload.len())),
            );
        }
        Ok(found)
    }
}

fn settings(
    broker: &MockCluster<'_, DefaultProducerContext>,
    naming: Naming,
    has_transactions: bool,
) -> Settings {
    let stream = |name: &str, key| Stream {
        name: name.into(),
        keys: key..key + 1,
        cleanup: Default::default(),
        has_messages: false,
    };
    Settings {
        bootstrap: broker.bootstrap_servers(),
        topics: Topics(vec![stream("input", INPUT), stream("output", OUTPUT)]),
        producer: naming.producer(&Properties::default(), has_transactions),
        consumer: naming.consumer(&Properties::default()),
        share: None,
    }
}
