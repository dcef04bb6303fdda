//! Figures taken from a history's timeline: how well clients were served, and what faults did.
//! `docs/reports.md` defines each.

mod faults;
mod service;
mod window;
mod work;

pub use faults::{Coverage, Faults};
pub use service::{Latency, Measures, WorkMeasures};
pub(crate) use window::circumstances;
pub use window::{Circumstance, FaultWindow};
pub(crate) use work::{Load, Span, is_idle, is_measured, is_success, seconds};
pub use work::{Recovery, Work};
