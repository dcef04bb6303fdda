//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use humantime::parse_duration;
use shakedown_checker::{Anomaly, Guarantee, Model};
use shakedown_systems::trace;

use super::engine::{EngineFlags, Jobs};
use crate::series::Shard;
use crate::suite::Override;

const EXAMPLES: &str = "\
Examples:
  shakedown run quick
  shakedown run known-bad --test all-power --repeat 5
  shakedown run quick --set system.nodes=5
  shakedown check history.edn

Exit codes:
  0 passed, 1 failed, 2 bad usage or input, 3 unknown, 4 error, 130 interrupted";

fn examples<const N: usize>(commands: [&str; N]) -> String {
    format!("Examples:{}", commands.map(|command| format!("\n  shakedown {command}")).concat())
}

/// Puts a broker cluster under faults, and checks whether messages were lost or duplicated.
#[derive(Parser)]
#[command(name = "shakedown", version, after_help = EXAMPLES)]
pub(super) enum Command {
    /// Run a suite of tests against real clusters
    #[command(after_help = examples(["run quick", "run known-bad --test all-power --repeat 5", "run nightly --for 5h --shard 1/4"]))]
    Run(Run),
    /// Say which known bugs bite a suite's version, build and settings
    #[command(after_help = examples(["bugs shakedown.yaml", "bugs --set system.version=3.9.0"]))]
    Bugs(Bugs),
    /// Search over faults, their moments and settings, for bugs that nobody has scripted
    #[command(after_help = examples(["hunt --for 2h", "hunt shakedown.yaml --for 30m --out results/hunt"]))]
    Hunt(super::hunt::Arguments),
    /// Check a history or a stored run. Needs no Docker
    #[command(after_help = examples(["check history.edn", "check history.jsonl --guarantee at-least-once --report out"]))]
    Check(Check),
    /// Check a Kafka client of your own against the protocol. Needs no Docker
    #[command(after_help = examples(["check-client python3 client.py"]))]
    CheckClient(super::check_client::CheckClient),
    /// Rebuild the pages of stored runs; for a folder of suites, a site
    #[command(after_help = examples(["report results --retain 14d"]))]
    Report(Report),
    /// Give one verdict on stored results, for a release
    #[command(after_help = examples(["gate results --suite release --baseline last-release"]))]
    Gate(Gate),
    /// Run a stored run's faults again
    #[command(after_help = examples(["replay results/example --set workload.rate=100"]))]
    Replay(Replay),
    /// Search for the fewest of a stored run's faults that give its anomaly
    #[command(after_help = examples(["shrink results/example --budget 10m"]))]
    Shrink(Shrink),
    /// Inject one fault once, and show its proof and its output
    #[command(after_help = examples(["try quick partition"]))]
    Try(Try),
    /// Run one transaction on a live cluster, and draw what was on the wire
    Trace(Trace),
    /// Write a suite to start from, or one that tests your own settings or application
    Init(super::init::Init),
    /// List what suites can name
    List { what: Listing },
    /// Build the images of a suite, or of the default system, ahead of a run
    Images {
        suite: Option<PathBuf>,
        #[command(flatten)]
        engine: EngineFlags,
    },
    /// Say what is missing on this machine, which faults work on its engine, and whether a cluster starts
    Doctor(EngineFlags),
    /// Remove what dead and kept runs left on the engine
    Clean(EngineFlags),
    /// Print a shell's completions
    #[command(after_help = examples(["completions bash > ~/.local/share/bash-completion/completions/shakedown"]))]
    Completions { shell: clap_complete::Shell },
    /// What runs inside the containers
    #[command(subcommand, hide = true)]
    Internal(Internal),
}

#[derive(Args)]
pub(super) struct Run {
    /// A suite, or a stored run's test.yaml
    pub(super) suite: PathBuf,
    /// Run only this test, or matrix cell
    #[arg(long = "test", value_name = "NAME")]
    pub(super) tests: Vec<String>,
    /// Fixes the operations and the faults, but not the timing [default: random]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
    /// Run each test this often, with the next seed each time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    pub(super) repeat: u32,
    /// Then go on with new seeds, until this much time has passed
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    pub(super) at_least: Option<Duration>,
    /// Run only part I of N
    #[arg(long, value_name = "I/N")]
    pub(super) shard: Option<Shard>,
    /// Try a run again, up to this often, after `error` or `unknown`; never after `failed`
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=10))]
    pub(super) retries: u32,
    /// Afterwards, thin the passing runs under --out that are older than this
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) retain: Option<Duration>,
    #[command(flatten)]
    pub(super) jobs: Jobs,
    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Args)]
pub(super) struct Bugs {
    /// The suite whose `system` to try them on [default: the default Kafka]
    pub(super) suite: Option<PathBuf>,
    /// The test to take it from [default: the first]
    #[arg(long, value_name = "NAME")]
    pub(super) test: Option<String>,
    /// Try only this bug
    #[arg(long = "bug", value_name = "NAME")]
    pub(super) bugs: Vec<String>,
    /// Run a bug's script up to this often
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..=100))]
    pub(super) tries: u32,
    #[command(flatten)]
    pub(super) common: Common,
}

/// The flags of every command that runs a series of tests.
#[derive(Args)]
pub(super) struct Common {
    /// Change a key in every test, such as workload.clients=5
    #[arg(long = "set", value_name = "PATH=VALUE")]
    pub(super) overrides: Vec<Override>,
    /// Where results go
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub(super) out: PathBuf,
    /// Leave the cluster of a test that does not pass, and save its data folders
    #[arg(long)]
    pub(super) keep: bool,
    /// Check the suite and print the plan. Needs no Docker
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Print JSON in place of the summaries
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) engine: EngineFlags,
}

#[derive(Args)]
pub(super) struct Trace {
    #[arg(long, help = trace::CLIENT_HELP)]
    #[arg(default_value = trace::CLIENTS[0], value_parser = trace::CLIENTS)]
    pub(super) client: String,
    /// What to do to one request [default: nothing]
    #[arg(long, value_name = "ACTION", value_parser = trace::ACTIONS.to_vec())]
    pub(super) fault: Option<String>,
    /// The request that the fault hits
    #[arg(long, default_value = trace::DEFAULT_API, requires = "fault", value_parser = trace::APIS)]
    pub(super) api: String,
    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Args)]
pub(super) struct Check {
    /// A history in any known format, `-` for standard input, or a run's folder
    #[arg(value_name = "HISTORY|RUN_DIR")]
    pub(super) history: PathBuf,
    /// log, app, queue, register or kv [default: from the content]
    #[arg(long)]
    pub(super) model: Option<Model>,
    /// exactly-once, at-least-once or at-most-once [default: from the content]
    #[arg(long)]
    pub(super) guarantee: Option<Guarantee>,
    /// How long a search for a linearization may take [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) search_time: Option<Duration>,
    /// How much memory it may hold [default: 1024]
    #[arg(long, value_name = "MIB")]
    pub(super) search_memory: Option<u32>,
    /// Print result.json in place of the summary
    #[arg(long)]
    pub(super) json: bool,
    /// Also write a report to this folder
    #[arg(long, value_name = "DIR")]
    pub(super) report: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Report {
    /// Folders of runs, of suites, or of many suites
    #[arg(value_name = "DIR", default_value = "results")]
    pub(super) folders: Vec<PathBuf>,
    /// First thin the passing runs that are older than this
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) retain: Option<Duration>,
}

#[derive(Args)]
pub(super) struct Gate {
    /// Folders that hold every shard of the suite
    #[arg(value_name = "DIR", required = true)]
    pub(super) folders: Vec<PathBuf>,
    /// Take the tests, budgets and waivers from this suite
    #[arg(long, value_name = "FILE")]
    pub(super) suite: Option<PathBuf>,
    /// Compare with the earlier runs in this folder
    #[arg(long, value_name = "DIR")]
    pub(super) baseline: Option<PathBuf>,
    /// Print JSON in place of the table
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(Args)]
pub(super) struct Replay {
    /// The stored run
    #[arg(value_name = "RUN_DIR")]
    pub(super) run: PathBuf,
    /// Replay it this often
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    pub(super) repeat: u32,
    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Args)]
pub(super) struct Shrink {
    /// The stored run
    #[arg(value_name = "RUN_DIR")]
    pub(super) run: PathBuf,
    /// The anomaly to keep [default: the run's commonest forbidden one]
    #[arg(long)]
    pub(super) anomaly: Option<Anomaly>,
    /// Start no trial after this much time
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = parse_duration)]
    pub(super) budget: Duration,
    /// How often to try a set of faults before giving it up, and to try the best one again
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..=100))]
    pub(super) tries: u32,
    /// Where the trials and the suite go [default: a new folder in RUN_DIR]
    #[arg(long, value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
    #[command(flatten)]
    pub(super) engine: EngineFlags,
}

#[derive(Args)]
pub(super) struct Try {
    /// The suite that gives the cluster, the workload and any definition of the fault
    pub(super) suite: PathBuf,
    /// The fault's name
    pub(super) fault: String,
    /// The test to take them from [default: the first that uses the fault, or else the first]
    #[arg(long, value_name = "NAME")]
    pub(super) test: Option<String>,
    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Listing {
    Faults,
    /// The places at which the fault `hold` can stop a thread
    Hooks,
    Workloads,
    Systems,
    /// The JSON Schema of a suite, for editors
    Schema,
}

#[derive(Subcommand)]
pub(super) enum Internal {
    Client {
        system: String,
    },
    Probe {
        system: String,
        settings: String,
    },
    System {
        system: String,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    Engine {
        #[arg(trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    Tool {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}
