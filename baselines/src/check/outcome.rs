//! What a baseline run found: the object that `--json` prints, and the same as text.

use super::child::Measured;
use crate::gate::{Amount, Baseline, Comparison, Figure, Leak, Series, Verdict};
use joggle_engine::Exit;
use joggle_engine::report::{Headline, Plain, Quoted, Table};
use serde::Serialize;
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

/// The result of a check or a recording.
#[derive(Debug, Serialize)]
pub struct Outcome {
    /// The version of this format.
    version: u32,
    platform: String,
    passed: bool,
    seconds: f64,
    /// The file that was checked against or recorded, if there is one.
    pub(super) baseline: Option<PathBuf>,
    /// What became of that file, and anything that kept the run from a verdict.
    pub note: String,
    /// The HTML page, if it could be written.
    pub(super) page: Option<PathBuf>,
    pub(super) cycles: Vec<Judged>,
}

/// One kind of cycle, measured and judged.
#[derive(Debug, Serialize)]
pub(super) struct Judged {
    pub(super) name: &'static str,
    #[serde(skip)]
    status: Status,
    /// Why there is no series.
    pub(super) failure: Option<String>,
    pub(super) leaks: Vec<Leak>,
    comparisons: Vec<Comparison>,
    #[serde(flatten)]
    pub(super) series: Option<Series>,
}

/// A verdict, and one word for it.
type Status = (Exit, &'static str);

impl Judged {
    pub(super) fn new(name: &'static str, measured: Measured, stored: Option<&Baseline>) -> Self {
        let (mut leaks, mut comparisons) = (Vec::new(), Vec::new());
        let (status, failure, series) = match measured {
            Measured::Broke(why) => ((Exit::Found, "BROKE"), Some(why), None),
            Measured::Unmeasured(why) => ((Exit::LabFailed, "NO VERDICT"), Some(why), None),
            Measured::Series(series) => {
                leaks = series.leaks();
                comparisons.extend(
                    stored.and_then(|it| it.compare(name, &series.figures)).into_iter().flatten(),
                );
                let status = if !leaks.is_empty() {
                    (Exit::Found, "LEAKS")
                } else if comparisons.iter().any(|one| one.verdict == Verdict::Regressed) {
                    (Exit::Found, "REGRESSED")
                } else {
                    (Exit::Passed, "ok")
                };
                (status, None, Some(series))
            }
        };
        Self { name, status, failure, leaks, comparisons, series }
    }

    pub(super) fn headline(&self) -> Headline {
        Headline(self.status.0, self.status.1.to_owned())
    }

    /// The rows of [`Outcome::changes`]: its leaks, and then each figure that left its tolerance.
    fn changes(&self) -> impl Iterator<Item = [String; 7]> {
        let row = |cells: [&dyn Display; 7]| cells.map(|cell| cell.to_string());
        let leaks = self.leaks.iter().map(move |Leak { gauge, began, now, per_cycle }| {
            let change =
                format!("{:+} ({per_cycle:+.1} a cycle)", i128::from(*now) - i128::from(*began));
            let limit = gauge.allowed_slope().map_or("exact".into(), |it| format!("+{it} a cycle"));
            row([&self.name, gauge, began, now, &change, &limit, &"leak"])
        });
        let moved = self.comparisons.iter().filter(|one| one.verdict != Verdict::Held);
        leaks.chain(moved.map(move |Comparison { figure, baseline, now, limit, verdict }| {
            let change = difference(baseline.get(), now.get());
            let verdict = if *verdict == Verdict::Regressed { "regressed" } else { "improved" };
            row([&self.name, figure, baseline, now, &change, limit, &verdict])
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
    pub(super) fn new(cycles: Vec<Judged>, seconds: f64) -> Self {
        let passed = cycles.iter().all(|one| one.status.0 == Exit::Passed);
        let (platform, note) = (crate::gate::platform(), String::new());
        Self { version: 1, platform, passed, seconds, baseline: None, note, page: None, cycles }
    }

    /// The verdict. A leak or a regression outranks anything that could not be judged.
    pub fn exit(&self) -> Exit {
        match (self.failed(), self.passed) {
            (1.., _) => Exit::Found,
            (0, true) => Exit::Passed,
            (0, false) => Exit::LabFailed,
        }
    }

    /// Says why this is no pass, whatever the cycles showed.
    pub(super) fn withhold_pass(&mut self, why: &str) {
        self.passed = false;
        self.note = format!("{} {why}", self.note).trim_start().to_owned();
    }

    fn failed(&self) -> usize {
        self.cycles.iter().filter(|one| one.status.0 == Exit::Found).count()
    }

    pub(super) fn changes(&self) -> Table {
        let headings = ["cycle", "measure", "baseline", "now", "change", "limit", "verdict"];
        Table::new(headings, 2..7, self.cycles.iter().flat_map(Judged::changes))
    }

    /// Each kind's status and costs.
    pub(super) fn costs(&self) -> Table {
        let figures = Figure::ALL.map(|figure| figure.to_string());
        let rows = self.cycles.iter().map(|one| {
            let costs = one
                .series
                .iter()
                .flat_map(|series| Figure::ALL.map(|it| series.figures.get(it).to_string()));
            Vec::from_iter([one.name, one.status.1].map(str::to_owned).into_iter().chain(costs))
        });
        Table::new(["cycle".into(), "status".into()].into_iter().chain(figures), 2..6, rows)
    }

    pub(super) fn headline(&self) -> Headline {
        let count: usize = self.cycles.iter().flat_map(|one| &one.series).map(|it| it.cycles).sum();
        let verdict = match self.exit() {
            Exit::Passed => "Passed".to_owned(),
            Exit::Found => {
                format!("Failed in {} of {} kinds of cycle", self.failed(), self.cycles.len())
            }
            _ => "No verdict".to_owned(),
        };
        let Self { platform, seconds, .. } = self;
        Headline(self.exit(), format!("{verdict}: {count} cycles on {platform} in {seconds:.1} s."))
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.costs(), self.changes())?;
        for Judged { name, failure, .. } in &self.cycles {
            failure.iter().try_for_each(|failure| writeln!(f, "{name}:\n{}", Quoted(failure)))?;
        }
        self.headline().fmt(f)?;
        writeln!(f, "{}", Plain(&self.note))?;
        self.page.iter().try_for_each(|it| writeln!(f, "Plots: {}", Plain(&it.to_string_lossy())))
    }
}
