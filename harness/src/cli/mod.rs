//! From arguments to an exit code.

mod args;
mod bugs;
mod check_client;
mod engine;
mod hunt;
mod init;
mod internal;
mod list;
mod machine;
mod running;
mod stored;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use shakedown_nemesis::Registry;
use shakedown_reports::Status;
use shakedown_secrets::{hide, hide_json};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::suite::SuiteError;
use args::Command;

const BAD_INPUT: u8 = 2;
/// A signal that follows another within this time counts as the same one.
const SAME_SIGNAL_WITHIN: std::time::Duration = std::time::Duration::from_secs(1);

/// The whole command line, with these faults. A binary that adds its own calls this from `main`.
pub fn main_with(faults: Registry) -> ExitCode {
    let context = &Context { faults, stop: CancellationToken::new() };
    let result = match parse_arguments() {
        Command::Run(args) => context.block_on(running::run(&args, context)),
        Command::Bugs(args) => context.block_on(bugs::bugs(&args, context)),
        Command::Hunt(args) => context.block_on(hunt::hunt(&args, context)),
        Command::Replay(args) => context.block_on(running::replay(&args, context)),
        Command::Shrink(args) => context.block_on(running::shrink(&args, context)),
        Command::Try(args) => context.block_on(running::try_fault(&args, context)),
        Command::Trace(args) => context.block_on(running::trace(&args, context)),
        Command::Init(args) => init::init(&args, &context.faults),
        Command::Check(args) => stored::check(&args),
        Command::CheckClient(args) => check_client::check_client(&args),
        Command::Report(args) => stored::report(&args),
        Command::Gate(args) => stored::gate(&args, &context.faults),
        Command::List { what } => Ok(list::list(what, &context.faults)),
        Command::Images { suite, engine } => {
            context.until_signal(machine::images(suite, &engine, &context.faults))
        }
        Command::Doctor(engine) => context.block_on(machine::doctor(&engine, context)),
        Command::Clean(engine) => context.until_signal(machine::clean(&engine)),
        Command::Completions { shell } => Ok(completions(shell)),
        Command::Internal(command) => internal::serve(command).map_err(Failure::Harness),
    };
    let (code, error) = match result {
        Ok(status) => return status.exit_code().into(),
        Err(Failure::Input(error)) => (BAD_INPUT, error),
        Err(Failure::Harness(error)) => (Status::Error.exit_code(), error),
    };
    say(format!("error: {error:#}"));
    code.into()
}

fn parse_arguments() -> Command {
    Command::try_parse().unwrap_or_else(|error| {
        // The error may quote an argument.
        std::env::args_os().for_each(|it| shakedown_secrets::learn_text(&it.to_string_lossy()));
        let text = error.to_string();
        if !error.use_stderr() || hide(&text) == text {
            error.exit();
        }
        say(text.trim_end());
        std::process::exit(BAD_INPUT.into())
    })
}

fn completions(shell: clap_complete::Shell) -> Status {
    // Written to memory first, because it panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "shakedown", &mut script);
    let _ = io::stdout().write_all(&script);
    Status::Passed
}

/// Why a command ended without a status.
enum Failure {
    /// What it was given is wrong.
    Input(anyhow::Error),
    /// The harness, the engine or the machine failed.
    Harness(anyhow::Error),
}

type CommandResult = Result<Status, Failure>;

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Harness(error)
    }
}

impl From<SuiteError> for Failure {
    fn from(error: SuiteError) -> Self {
        Self::Input(error.into())
    }
}

/// What a command has besides its arguments.
struct Context {
    faults: Registry,
    /// Cancelled by SIGINT, SIGTERM and SIGHUP.
    stop: CancellationToken,
}

impl Context {
    /// Runs a command that watches `stop`, so that it can clean up.
    fn block_on(&self, command: impl Future<Output = CommandResult>) -> CommandResult {
        let logger = tracing_subscriber::fmt().with_writer(|| Warnings).without_time();
        let _ = logger.with_target(false).with_max_level(tracing::Level::WARN).try_init();
        let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from)?;
        let result = runtime.block_on(async {
            for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
                tokio::spawn(stop_on(
                    signal(kind).map_err(anyhow::Error::from)?,
                    self.stop.clone(),
                ));
            }
            command.await
        });
        runtime.shutdown_background();
        result
    }

    /// Runs a command that a signal simply ends.
    fn until_signal(&self, command: impl Future<Output = CommandResult>) -> CommandResult {
        let command = self.stop.run_until_cancelled(command);
        self.block_on(async { command.await.unwrap_or(Ok(Status::Interrupted)) })
    }
}

async fn stop_on(mut signals: Signal, stop: CancellationToken) {
    signals.recv().await;
    stop.cancel();
    say("cleaning up; a second signal leaves that to `clean`");
    // A wrapper may pass on the very signal that the terminal also sent.
    let repeats = async { while signals.recv().await.is_some() {} };
    let _ = tokio::time::timeout(SAME_SIGNAL_WITHIN, repeats).await;
    signals.recv().await;
    std::process::exit(Status::Interrupted.exit_code().into());
}

/// Prints a result. A closed pipe must not end a run, nor change the exit code.
fn print(text: impl Display) {
    let _ = writeln!(io::stdout(), "{}", hide(text.to_string().trim_end_matches('\n')));
}

/// As [`print`], but to standard error, for errors and notices.
fn say(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", hide(&text.to_string()));
}

fn print_json(value: &impl serde::Serialize) {
    let _ = writeln!(io::stdout(), "{:#}", hide_json(serde_json::json!(value)));
}

/// Where the logger writes, one whole line at a time.
struct Warnings;

impl Write for Warnings {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        say(String::from_utf8_lossy(line).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
