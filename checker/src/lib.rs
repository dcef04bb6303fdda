//! Checks histories of logs, queues and registers for loss, duplication and disorder.
//!
//! A history is what some clients asked of a system and what they were told, in Shakedown's JSON
//! Lines or in any of Jepsen's formats. [`History`] reads one, and [`check`] gives an [`Analysis`]:
//! a verdict, and for each anomaly a count and a few examples with their witnesses.
//!
//! ```
//! use shakedown_checker::{Anomaly, History, Options, Verdict, check};
//!
//! let history = History::parse(
//!     br#"{"process":0,"type":"invoke","f":"send","value":[["send",3,17]]}
//!         {"process":0,"type":"fail","f":"send","value":[["send",3,17]]}
//!         {"process":1,"type":"invoke","f":"poll","value":[["poll"]]}
//!         {"process":1,"type":"ok","f":"poll","value":[["poll",{"3":[[55,17]]}]]}"#,
//! )?;
//! let analysis = check(&history, &Options::default())?;
//! assert_eq!(analysis.verdict, Verdict::Invalid);
//! assert_eq!(analysis.anomalies[&Anomaly::AbortedRead].count, 1);
//! # Ok::<(), shakedown_checker::InputError>(())
//! ```
//!
//! To check linearizability by a model of your own, implement [`Specification`] and call
//! [`check_with`]. To write histories, see [`event`].
//!
//! It is synchronous, and depends on no other crate of Shakedown.

#![warn(missing_docs)]

mod analysis;
mod app;
mod check;
#[doc(hidden)]
pub mod clues;
mod error;
pub mod event;
mod history;
mod linear;
mod log;
mod options;
mod queue;
mod read;
mod run;
mod text;
mod timeline;
#[doc(hidden)]
pub mod traffic;
mod verdict;

pub use analysis::{
    Analysis, Anomaly, Blame, Counts, Doubt, Edge, Example, Finding, Interval, Moment, OffsetsRow,
    Picture, Story, Verdict, Witness,
};
pub use check::{check, check_with};
pub use error::InputError;
pub use event::{Guarantee, Model};
pub use history::{Call, Datum, History};
pub use linear::Specification;
pub use options::Options;
#[doc(hidden)]
pub use timeline::{Access, Record};
pub use timeline::{Operation, Timeline};
