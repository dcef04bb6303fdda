//! The client under test, as a process of this machine.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use shakedown_checker::event::Outcome;
use shakedown_workloads::protocol::{Done, Reply, Request, Session, VERSION};
use shakedown_workloads::{Completion, PendingOperation};

/// How long it may take over anything.
pub(super) const PATIENCE: Duration = Duration::from_secs(15);
/// Of each stream, in one check.
const MAX_BYTES: u64 = 64 << 20;
const MAX_LINES: usize = 1000;

/// It would not open a session, which a client may do for work that it does not offer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Declined(pub(super) String);

pub(super) struct Subject {
    child: Child,
    input: Option<ChildStdin>,
    output: Receiver<String>,
    errors: Receiver<String>,
}

/// An operation, and all that the client said before `done`.
pub(super) struct Performed {
    pub(super) said: Vec<Reply>,
    pub(super) completion: Completion,
}

impl Subject {
    pub(super) fn start(command: &[String]) -> Result<Self> {
        let (program, arguments) = command.split_first().context("name the client's command")?;
        let child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = child.with_context(|| format!("cannot start {program}"))?;
        let (output, errors) =
            (child.stdout.take().expect("it is piped"), child.stderr.take().expect("it is piped"));
        Ok(Self { input: child.stdin.take(), output: lines(output), errors: lines(errors), child })
    }

    pub(super) fn hello(&mut self) -> Result<()> {
        match self.hear()? {
            Reply::Hello { protocol: VERSION, .. } => Ok(()),
            other => bail!("its first line must be `hello` in protocol {VERSION}, not {other:?}"),
        }
    }

    pub(super) fn open(&mut self, session: Session) -> Result<()> {
        self.tell(&Request::Open(session));
        match self.hear()? {
            Reply::Done(Done { outcome: Outcome::Ok, .. }) => Ok(()),
            Reply::Done(done) => bail!(Declined(done.error.unwrap_or_default())),
            other => bail!("it answered `open` with {other:?}"),
        }
    }

    /// A client that says `holding` is watched for a moment, and then told to commit.
    pub(super) fn perform(&mut self, request: &Request) -> Result<Performed> {
        let (mut pending, mut said) =
            (PendingOperation::new(request).expect("it is an operation"), Vec::new());
        self.tell(request);
        loop {
            ensure!(said.len() < MAX_LINES, "it wrote over {MAX_LINES} lines about one operation");
            let reply = self.hear()?;
            match reply.clone() {
                Reply::Done(done) => {
                    return Ok(Performed { said, completion: pending.finish(done) });
                }
                Reply::Step { index, step } => {
                    pending.update(index, step).map_err(|it| anyhow!(it))?
                }
                Reply::Holding => {
                    let early = self.output.recv_timeout(PATIENCE / 50);
                    ensure!(early.is_err(), "after `holding` it went on without `commit`");
                    self.tell(&Request::Commit);
                }
                Reply::Hello { .. } => bail!("it said hello twice"),
                _ => {}
            }
            said.push(reply);
        }
    }

    /// Repeats a request until `is_enough` holds of all that came of it, and every one was `ok`.
    pub(super) fn repeat(
        &mut self,
        request: &Request,
        is_enough: impl Fn(&[Performed]) -> bool,
    ) -> Result<Vec<Performed>> {
        let (mut all, began) = (Vec::new(), Instant::now());
        while !is_enough(&all) && began.elapsed() < PATIENCE {
            all.push(self.perform(request)?.ending(Outcome::Ok)?);
        }
        Ok(all)
    }

    pub(super) fn dismiss(&mut self) -> Result<()> {
        self.input = None;
        match self.output.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Disconnected) => Ok(()),
            Err(RecvTimeoutError::Timeout) => bail!("it still runs after {PATIENCE:?}"),
            Ok(line) => bail!("unasked, it said {line:.200}"),
        }
    }

    /// The end of its standard error, if it wrote any.
    pub(super) fn last_words(&mut self) -> String {
        let lines = std::iter::from_fn(|| self.errors.recv_timeout(Duration::from_millis(20)).ok());
        lines
            .take(MAX_LINES)
            .last()
            .map(|it| format!(". Its standard error ends: {it:.300}"))
            .unwrap_or_default()
    }

    /// A write to a process that has ended shows when its answer does not come.
    fn tell(&mut self, request: &Request) {
        let line = serde_json::json!(request).to_string() + "\n";
        self.input.iter_mut().for_each(|input| _ = input.write_all(line.as_bytes()));
    }

    fn hear(&mut self) -> Result<Reply> {
        match self.output.recv_timeout(PATIENCE) {
            Ok(line) => serde_json::from_str(&line)
                .with_context(|| format!("this line is no reply: {line:.200}")),
            Err(RecvTimeoutError::Timeout) => bail!(
                "it said nothing for {PATIENCE:?}. Each line must be flushed, and `timeout_ms` obeyed"
            ),
            Err(RecvTimeoutError::Disconnected) => bail!("it ended"),
        }
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Performed {
    pub(super) fn ending(self, outcome: Outcome) -> Result<Self> {
        let Done { outcome: said, error, .. } = &self.completion.done;
        let error = error.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        ensure!(*said == outcome, "the outcome must be `{outcome}`, and is `{said}`{error}");
        Ok(self)
    }

    pub(super) fn place_of(&self, is_it: impl Fn(&Reply) -> bool) -> Option<usize> {
        self.said.iter().position(is_it)
    }
}

fn lines(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let stream = BufReader::new(stream.take(MAX_BYTES));
        stream
            .split(b'\n')
            .map_while(Result::ok)
            .try_for_each(|it| sender.send(String::from_utf8_lossy(&it).into()))
    });
    receiver
}
