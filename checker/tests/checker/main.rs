//! The checker's tests, in one executable so that they link once.

mod app;
mod cleanup;
mod docs;
mod evidence;
mod formats;
mod fuzz;
mod linear;
mod log;
mod misses;
mod public_histories;
mod queue;
mod runs;
mod share;
mod simulation;
mod simulator;
mod support;
mod timeline;
