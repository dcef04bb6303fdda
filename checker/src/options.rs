//! How to check.

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::event::{Guarantee, Model};

/// Settings for [`check`](crate::check). Start from the default, and set what you need.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Overrides the model that the header names, or that the operations imply.
    pub model: Option<Model>,
    /// Overrides the header's guarantee, or the default.
    pub guarantee: Option<Guarantee>,
    /// How long the search for a linearization may take, over all keys.
    pub search_time: Duration,
    /// How much memory that search may hold at once, over all threads.
    pub search_memory_bytes: usize,
    /// How many examples of each anomaly to give, at most.
    pub examples: NonZeroUsize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: None,
            guarantee: None,
            search_time: Duration::from_secs(60),
            search_memory_bytes: 1 << 30,
            examples: const { NonZeroUsize::new(5).unwrap() },
        }
    }
}
