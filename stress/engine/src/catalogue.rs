//! What a subject can reach, and how often runs did.

use serde::{Deserialize, Serialize};

/// A position in [`Catalogue::sites`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SiteId(pub usize);

/// A position in [`Catalogue::probes`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProbeId(pub usize);

/// A position in [`Catalogue::extents`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ExtentId(pub usize);

/// One way that one place can fail. A place that can fail in two ways is listed twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteInfo {
    /// The place, such as `wake.write`.
    pub name: String,
    /// The kind of fault, such as `eintr`.
    pub kind: String,
}

/// The fault sites of a subject, and the probes that name its hard cases.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalogue {
    /// Where faults can be injected.
    pub sites: Vec<SiteInfo>,
    /// The hard cases.
    pub probes: Vec<String>,
    /// The measures whose largest value is reported, such as the most threads at once.
    pub extents: Vec<String>,
}

/// Counts in the order of a [`Catalogue`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// How often each site was passed.
    pub hits: Vec<u64>,
    /// How often each site's fault was injected.
    pub fired: Vec<u64>,
    /// How often each probe was reached.
    pub probes: Vec<u64>,
    /// The largest value of each measure.
    pub extents: Vec<u64>,
}

impl Coverage {
    /// All zeros.
    pub fn new(catalogue: &Catalogue) -> Self {
        let sites = catalogue.sites.len();
        Self {
            hits: vec![0; sites],
            fired: vec![0; sites],
            probes: vec![0; catalogue.probes.len()],
            extents: vec![0; catalogue.extents.len()],
        }
    }

    /// Adds the counts of more runs.
    pub fn add(&mut self, more: &Self) {
        for (total, more) in [
            (&mut self.hits, &more.hits),
            (&mut self.fired, &more.fired),
            (&mut self.probes, &more.probes),
        ] {
            total.resize(total.len().max(more.len()), 0);
            total.iter_mut().zip(more).for_each(|(total, more)| *total += more);
        }
        self.extents.resize(self.extents.len().max(more.extents.len()), 0);
        self.extents
            .iter_mut()
            .zip(&more.extents)
            .for_each(|(most, &more)| *most = more.max(*most));
    }
}
