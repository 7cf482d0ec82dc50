//! What a baseline run found: the object that `--json` prints, and the source of every report.

use super::child::Measured;
use joggle_baselines::gate::{Amount, Baseline, Comparison, Leak, Series, Verdict};
use serde::Serialize;
use std::path::PathBuf;

#[derive(Debug, Serialize)]
pub struct Outcome {
    /// The version of this format.
    pub version: u32,
    pub platform: String,
    pub passed: bool,
    pub seconds: f64,
    /// The file that was checked against or recorded, if there is one.
    pub baseline: Option<PathBuf>,
    /// What became of that file, in words.
    pub note: String,
    /// The HTML page, if it could be written.
    pub page: Option<PathBuf>,
    pub cycles: Vec<Judged>,
}

/// One kind of cycle, measured and judged.
#[derive(Debug, Serialize)]
pub struct Judged {
    pub name: &'static str,
    /// What ended the measurement, if a cycle crashed or hung.
    pub failure: Option<String>,
    pub leaks: Vec<Leak>,
    pub comparisons: Vec<Comparison>,
    #[serde(flatten)]
    pub series: Option<Series>,
}

/// A row of the table of baseline, now and change.
#[derive(Debug)]
pub struct Change {
    pub cycle: &'static str,
    pub what: String,
    pub baseline: String,
    pub now: String,
    pub change: String,
    pub limit: String,
    pub verdict: &'static str,
}

impl Change {
    pub const HEADINGS: [&str; 7] =
        ["cycle", "measure", "baseline", "now", "change", "limit", "verdict"];

    pub fn cells(&self) -> [&str; 7] {
        [self.cycle, &self.what, &self.baseline, &self.now, &self.change, &self.limit, self.verdict]
    }
}

impl Judged {
    pub fn new(name: &'static str, measured: Measured, stored: Option<&Baseline>) -> Self {
        let (failure, series) = (measured.as_ref().err().cloned(), measured.ok());
        let compared = series.as_ref().and_then(|series| stored?.compare(name, &series.figures));
        Self {
            name,
            failure,
            leaks: series.as_ref().map(Series::leaks).unwrap_or_default(),
            comparisons: compared.map(Vec::from).unwrap_or_default(),
            series,
        }
    }

    /// One word on how it went. Any but `ok` fails the gate.
    pub fn status(&self) -> &'static str {
        if self.failure.is_some() {
            "BROKE"
        } else if !self.leaks.is_empty() {
            "LEAKS"
        } else if self.comparisons.iter().any(|one| one.verdict == Verdict::Regressed) {
            "REGRESSED"
        } else {
            "ok"
        }
    }

    pub fn passed(&self) -> bool {
        self.status() == "ok"
    }

    /// Its leaks, and then each figure that left its tolerance.
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        let leaks = self.leaks.iter().map(|leak| Change {
            cycle: self.name,
            what: leak.gauge.to_string(),
            baseline: leak.began.to_string(),
            now: leak.now.to_string(),
            change: format!(
                "{:+} ({:+.1} a cycle)",
                i128::from(leak.now) - i128::from(leak.began),
                leak.per_cycle
            ),
            limit: leak
                .gauge
                .allowed_slope()
                .map_or("exact".to_owned(), |slope| format!("+{slope} a cycle")),
            verdict: "leak",
        });
        let moved = self.comparisons.iter().filter(|one| one.verdict != Verdict::Held);
        leaks.chain(moved.map(|one| Change {
            cycle: self.name,
            what: one.figure.to_string(),
            baseline: one.baseline.to_string(),
            now: one.now.to_string(),
            change: difference(one.baseline.get(), one.now.get()),
            limit: one.limit.to_string(),
            verdict: if one.verdict == Verdict::Regressed { "regressed" } else { "improved" },
        }))
    }
}

fn difference(baseline: f64, now: f64) -> String {
    let sign = if now < baseline { '-' } else { '+' };
    let size = Amount::rounded((now - baseline).abs());
    if baseline == 0.0 {
        return format!("{sign}{size}");
    }
    format!("{sign}{size} ({sign}{:.0}%)", size.get() / baseline * 100.0)
}

impl Outcome {
    pub fn changes(&self) -> Vec<Change> {
        self.cycles.iter().flat_map(Judged::changes).collect()
    }

    /// One sentence on the whole run.
    pub fn headline(&self) -> String {
        let count: usize = self.cycles.iter().flat_map(|one| &one.series).map(|s| s.cycles).sum();
        let failed = self.cycles.iter().filter(|one| !one.passed()).count();
        let verdict = match failed {
            0 => "Passed".to_owned(),
            _ => format!("Failed in {failed} of {} kinds of cycle", self.cycles.len()),
        };
        format!("{verdict}: {count} cycles on {} in {:.1} s.", self.platform, self.seconds)
    }
}
