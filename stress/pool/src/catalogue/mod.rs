//! Everything that a report can name: the pool's promises, the faults and the hard cases.

mod clauses;
mod extents;
mod probes;
pub mod sites;

pub use clauses::{CLAUSES, Clause};
pub use extents::Extent;

/// Every fault site and probe.
pub fn catalogue() -> joggle_engine::Catalogue {
    let probes = probes::NAMES.iter().map(|&name| name.into()).collect();
    let extents = extents::EXTENT_NAMES.map(String::from).into();
    joggle_engine::Catalogue { sites: sites::all(), probes, extents }
}

pub(crate) use probes::{Probe, ProbeSet};
pub(crate) use sites::{Effect, Fault, LabSite, Rates};
