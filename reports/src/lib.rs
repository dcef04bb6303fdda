//! Results: summaries, plots, pages and the release gate.
//!
//! It works from stored files alone, and depends on the checker but not on Docker or tokio.
//! `measure` takes figures from a history, `cause` explains its anomalies, `run`, `suite` and `site` hold results, `gate` judges
//! them, `plot` and `page` show them, and `report` writes it all. Each uses only those before it.
//!
//! Internal to Shakedown: its files are a contract, and its API may change.

mod cause;
mod files;
mod gate;
pub mod hunt;
mod logs;
mod measure;
mod not_tested;
mod page;
mod plot;
mod policy;
mod record;
mod report;
mod retention;
mod run;
mod secrets;
mod site;
mod suite;
mod text;
mod traffic;

pub use cause::{Basis, Case, Cause, Culprit, Moment, Suspect};
pub use files::{
    FORMAT, HISTORY as HISTORY_FILE, LOGS as LOGS_FOLDER, REPORT as REPORT_FILE, TEST as TEST_FILE,
};
pub use gate::{Check, Gate, GateSuite, Row, gate};
pub use logs::{LogLine, is_warning};
pub use measure::{
    Circumstance, Coverage, FaultWindow, Faults, Latency, Measures, Recovery, Work, WorkMeasures,
};
pub use policy::{Budgets, Waiver};
pub use record::{
    GivenProperty, PlannedRun, RunInfo, Sharing, Sighting, Status, SuiteRecord, Table,
};
pub use report::{
    CheckError, MOST_CASES, Readers, check_path, finish_run, rebuild, suite_summary, trace_cases,
    write_suite,
};
pub use retention::{Pruned, prune};
pub use run::RunResult;
pub use traffic::trace_listing;
