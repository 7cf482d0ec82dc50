//! The plans of a sweep: fail the 1st, 2nd, ... n-th pass of each site, once and for good.

use crate::catalogue::{Catalogue, Coverage};
use crate::plan::{Fault, Faults, Plan, Schedule};
use crate::seed::Seed;

/// The plan with no faults, whose run shows which passes there are to fail.
pub(crate) fn clean(seed: Seed) -> Plan {
    Plan { schedule: Schedule::Seeded(seed), faults: Faults::Scripted(Vec::new()) }
}

/// Two plans for each pass that the clean run made. They share its schedule up to their fault, so
/// the fault is certain to be reached.
pub(crate) fn plans<'a>(
    seed: Seed,
    catalogue: &'a Catalogue,
    clean_run: &'a Coverage,
) -> impl Iterator<Item = Plan> + 'a {
    catalogue.sites.iter().zip(&clean_run.hits).flat_map(move |(site, &hits)| {
        (1..=hits).flat_map(move |hit| {
            [false, true].map(|onward| {
                let fault = Fault { site: site.name.clone(), kind: site.kind.clone(), hit, onward };
                Plan { faults: Faults::Scripted(vec![fault]), ..clean(seed) }
            })
        })
    })
}
