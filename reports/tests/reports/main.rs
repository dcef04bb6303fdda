//! The crate as the harness uses it: histories go in, and files come out.

mod answers;
mod browser;
mod causes;
mod gate;
mod measures;
mod retention;
mod run;
mod suite;
mod support;
