//! The settings with which a service is built.

use super::shrink::Nth;
use super::sizes::{draw, limit_near, within};
use super::work::is_default;
use crate::catalogue::Extent;
use crate::hosts::LabHost;
use joggle_engine::Stream;
use joggle_pool::Builder;
use joggle_scenarios::{Scenario, Size};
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
    /// `burst` is the most jobs that the script adds in one batch or repetition. Half of the runs
    /// with a large burst have just about enough slots for it.
    pub(crate) fn generate(scenario: &Scenario, burst: usize, stream: &mut Stream) -> Self {
        Self {
            workers: draw(scenario.size.workers, stream),
            max_jobs: match burst > 16 && stream.one_in(2) {
                true => limit_near(burst, scenario.size.max_jobs, stream),
                false => draw(scenario.size.max_jobs, stream),
            },
            // No spin, spins of one simulated yield, and spins of several.
            spin_micros: *stream.pick(&[0, 0, 0, 0, 1, 1, 2, 50, 60]),
            identities: stream.one_in(32).then(|| stream.below(5) as u16),
        }
    }

    pub(crate) fn builder<H: LabHost>(&self) -> Builder<H> {
        H::measure(Extent::Slots, self.max_jobs as u64);
        H::measure(Extent::Workers, self.workers as u64);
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
