//! Holds measured figures against stored ones.

use super::figure::{Amount, Figure, PerFigure};
use super::file::Baseline;
use serde::Serialize;

/// Where a figure stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Within its tolerance.
    Held,
    /// Lower by more than its tolerance. This passes, and is worth recording.
    Improved,
    /// Above its limit.
    Regressed,
}

/// One figure beside its baseline.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Comparison {
    /// Which figure.
    pub figure: Figure,
    /// What was recorded.
    pub baseline: Amount,
    /// What was measured.
    pub now: Amount,
    /// The most that passes.
    pub limit: Amount,
    /// Where it stands.
    pub verdict: Verdict,
}

impl Baseline {
    /// Compares every figure of the named cycle, or gives `None` if there is no record of it.
    pub fn compare(&self, cycle: &str, measured: &PerFigure<Amount>) -> Option<[Comparison; 4]> {
        let stored = self.cycles.get(cycle)?;
        Some(Figure::ALL.map(|figure| {
            let (baseline, now) = (stored.get(figure), measured.get(figure));
            let slack = self.tolerances.get(figure).around(baseline);
            let limit = Amount::rounded(baseline.get() + slack);
            let verdict = if now > limit {
                Verdict::Regressed
            } else if now < Amount::rounded(baseline.get() - slack) {
                Verdict::Improved
            } else {
                Verdict::Held
            };
            Comparison { figure, baseline, now, limit, verdict }
        }))
    }
}
