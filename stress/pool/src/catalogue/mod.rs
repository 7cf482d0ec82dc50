//! Everything that a report can name: the pool's promises, the faults and the hard cases.

mod clauses;
mod probes;
pub mod sites;

pub use clauses::{CLAUSES, Clause};

/// Every fault site and probe.
pub fn catalogue() -> joggle_engine::Catalogue {
    let probes = probes::NAMES.iter().map(|&name| name.into()).collect();
    joggle_engine::Catalogue { sites: sites::all(), probes, extents: Vec::new() }
}

pub(crate) use probes::{Probe, ProbeSet};
pub(crate) use sites::{Effect, Fault, LabSite, Rates};
