//! The settings with which a service is built.

use super::shrink::Nth;
use super::work::is_default;
use crate::hosts::LabHost;
use joggle_engine::Stream;
use joggle_pool::Builder;
use joggle_scenarios::{Scenario, Size, Span};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How a service is built.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shape {
    pub(crate) workers: usize,
    pub(crate) max_jobs: usize,
    pub(crate) spin_micros: u16,
    /// How many identities it has, if they are to run out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) identities: Option<u16>,
}

impl Shape {
    pub(crate) fn generate(scenario: &Scenario, stream: &mut Stream) -> Self {
        Self {
            workers: draw(scenario.size.workers, stream),
            max_jobs: draw(scenario.size.max_jobs, stream),
            // No spin, spins of one simulated yield, and spins of several.
            spin_micros: *stream.pick(&[0, 0, 0, 0, 1, 1, 2, 50, 60]),
            identities: stream.one_in(32).then(|| stream.below(5) as u16),
        }
    }

    pub(crate) fn builder<H: LabHost>(&self) -> Builder<H> {
        Builder::on_host()
            .max_workers(self.workers)
            .max_jobs(self.max_jobs)
            .spin(Duration::from_micros(self.spin_micros.into()))
            .identities(self.identities())
            .stack_size(256 << 10)
    }

    pub(crate) fn identities(&self) -> u64 {
        self.identities.map_or(u64::MAX, u64::from)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        within("workers", self.workers, Size::MAX_WORKERS)?;
        within("max_jobs", self.max_jobs, Size::MAX_JOBS)
    }

    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        nth.set(&mut self.spin_micros, 0)
            || nth.set(&mut self.identities, None)
            || nth.lower(&mut self.workers, 1)
            || nth.lower(&mut self.max_jobs, 1)
    }
}

/// Draws a size from a scenario's range.
pub(crate) fn draw(span: Span, stream: &mut Stream) -> usize {
    stream.mostly_small(span.least(), span.most())
}

/// Refuses a count from a record unless it is from 1 to `most`.
pub(crate) fn within(what: &str, count: usize, most: usize) -> Result<(), String> {
    match (1..=most).contains(&count) {
        true => Ok(()),
        false => Err(format!("{what} is {count}, and must be from 1 to {most}")),
    }
}
