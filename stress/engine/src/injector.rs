//! Decides which passes of which sites fail.
//!
//! A decision depends on the site and its count of passes alone, so a fault stays where it is when
//! the schedule around it changes.

use crate::catalogue::{Catalogue, Coverage, ExtentId, ProbeId, SiteId};
use crate::digest::{GOLDEN, scramble};
use crate::plan::{Fault, Faults};
use crate::stream::{Purpose, Stream};

/// How often a site fails in a typical run, in 256ths. Each run varies it site by site.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Rate(pub u8);

/// Even the worst run lets a quarter of the passes through, so that every burst ends.
const HIGHEST_RATE: u32 = 192;

enum Source {
    Seeded {
        key: u64,
    },
    /// Sorted, as (site, hit), with the first failing hit of each site that fails for good.
    Scripted {
        once: Vec<(usize, u64)>,
        onward: Vec<(usize, u64)>,
    },
}

/// The faults of one run, and its coverage.
pub struct Injector {
    source: Source,
    /// The usual rate of each site. One whose rate is 0 never fails, whatever the source.
    rates: Vec<u8>,
    coverage: Coverage,
    /// Every fault so far, if the run keeps its plan.
    log: Option<Vec<(SiteId, u64)>>,
}

impl Injector {
    /// `rate` says which sites a seeded plan may use. A scripted plan ignores it, and ignores
    /// faults at sites that no longer exist.
    pub fn new(
        faults: &Faults,
        catalogue: &Catalogue,
        rate: impl Fn(SiteId) -> Rate,
        keep_log: bool,
    ) -> Self {
        let (source, rates) = match faults {
            Faults::Seeded(seed) => {
                let rates: Vec<_> =
                    (0..catalogue.sites.len()).map(|it| rate(SiteId(it)).0).collect();
                let is_used = rates.iter().fold(0, |any, rate| any | rate) != 0;
                let key = if is_used { Stream::new(*seed, Purpose::Faults).word() } else { 0 };
                (Source::Seeded { key }, rates)
            }
            Faults::Scripted(script) => {
                let resolve = |onward: bool| {
                    let locate = |fault: &Fault| {
                        let mut sites = catalogue.sites.iter();
                        let site =
                            sites.position(|s| s.name == fault.site && s.kind == fault.kind)?;
                        Some((site, fault.hit))
                    };
                    let chosen = script.iter().filter(|fault| fault.onward == onward);
                    let mut found: Vec<_> = chosen.filter_map(locate).collect();
                    found.sort_unstable();
                    found
                };
                let source = Source::Scripted { once: resolve(false), onward: resolve(true) };
                (source, vec![u8::MAX; catalogue.sites.len()])
            }
        };
        Self { source, rates, coverage: Coverage::new(catalogue), log: keep_log.then(Vec::new) }
    }

    /// Counts a pass of `site`, and says whether it fails.
    #[inline]
    pub fn fires(&mut self, site: SiteId) -> bool {
        self.coverage.hits[site.0] += 1;
        self.rates[site.0] != 0 && self.is_due(site)
    }

    fn is_due(&mut self, site: SiteId) -> bool {
        let hit = self.coverage.hits[site.0];
        let fires = match &self.source {
            Source::Seeded { key } => {
                let quarters = [0, 1, 4, 12][(draw(*key, site.0, 0) % 4) as usize];
                let rate = (u32::from(self.rates[site.0]) * quarters).div_ceil(4).min(HIGHEST_RATE);
                u32::from(draw(*key, site.0, hit) as u8) < rate
            }
            Source::Scripted { once, onward } => {
                once.binary_search(&(site.0, hit)).is_ok()
                    || onward.iter().any(|&(from, first)| from == site.0 && first <= hit)
            }
        };
        if fires {
            self.coverage.fired[site.0] += 1;
            if let Some(log) = &mut self.log {
                log.push((site, hit));
            }
        }
        fires
    }

    /// Counts a hard case as reached.
    #[inline]
    pub fn probe(&mut self, probe: ProbeId) {
        self.coverage.probes[probe.0] += 1;
    }

    /// Notes a value of a measure, of which the largest is kept.
    #[inline]
    pub fn measure(&mut self, extent: ExtentId, value: u64) {
        let most = &mut self.coverage.extents[extent.0];
        *most = value.max(*most);
    }

    /// Injects nothing from now on.
    pub fn stop(&mut self) {
        self.rates.fill(0);
    }

    /// What the run reached and, if the log was kept, a script of its faults.
    pub fn finish(self, catalogue: &Catalogue) -> (Coverage, Option<Faults>) {
        let spell = |(site, hit): (SiteId, u64)| {
            let site = &catalogue.sites[site.0];
            Fault { site: site.name.clone(), kind: site.kind.clone(), hit, onward: false }
        };
        (self.coverage, self.log.map(|log| Faults::Scripted(log.into_iter().map(spell).collect())))
    }
}

#[inline]
fn draw(key: u64, site: usize, hit: u64) -> u64 {
    scramble(key.wrapping_add(((site as u64) << 40 | hit).wrapping_mul(GOLDEN)))
}
