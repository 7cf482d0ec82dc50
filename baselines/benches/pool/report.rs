//! The results, as JSON or as Markdown tables.

use crate::cells::{Cell, Figures, Role};
use crate::costs::Figure;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

const SLEEPING: &[Role] = &[Role::Peer];
const ANY_PEER: &[Role] = &[Role::Peer, Role::SpinningPeer];

#[derive(Serialize)]
pub struct Report {
    version: u32,
    cores: usize,
    /// The load average before and after. The benchmark itself adds about two.
    load: [f64; 2],
    /// For each cell, our rate at default settings over that of its fastest peer.
    ratios: BTreeMap<String, f64>,
    geometric_mean: f64,
    /// The same, with the peers whose loops were given a spin let in.
    ratios_with_spinning_peers: BTreeMap<String, f64>,
    geometric_mean_with_spinning_peers: f64,
    cells: Vec<Cell>,
    costs: Vec<Figure>,
}

impl Report {
    pub fn new(cells: Vec<Cell>, costs: Vec<Figure>, load: [f64; 2]) -> Self {
        let ratios =
            |roles| cells.iter().map(|cell| (cell.name.clone(), cell.ratio(roles))).collect();
        let mean = |roles| {
            let logs: f64 = cells.iter().map(|cell| cell.ratio(roles).ln()).sum();
            (logs / cells.len() as f64).exp()
        };
        Self {
            version: 1,
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            load,
            ratios: ratios(SLEEPING),
            geometric_mean: mean(SLEEPING),
            ratios_with_spinning_peers: ratios(ANY_PEER),
            geometric_mean_with_spinning_peers: mean(ANY_PEER),
            cells,
            costs,
        }
    }

    /// A table with a column for each cell and a row for each contender.
    fn table(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        show: fn(&Figures) -> String,
    ) -> fmt::Result {
        self.row(f, title, |cell| cell.name.clone())?;
        writeln!(f, "|---|{}", "--:|".repeat(self.cells.len()))?;
        for (index, figures) in self.cells[0].contenders.iter().enumerate() {
            self.row(f, figures.name, |cell| show(&cell.contenders[index]))?;
        }
        Ok(())
    }

    fn row(
        &self,
        f: &mut fmt::Formatter<'_>,
        name: &str,
        show: impl Fn(&Cell) -> String,
    ) -> fmt::Result {
        writeln!(f, "| {name} | {} |", self.cells.iter().map(show).collect::<Vec<_>>().join(" | "))
    }

    fn cell_tables(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table(f, "Million jobs a second", |it| format!("{:.2}", it.jobs_per_second / 1e6))?;
        for (name, roles) in [("**Ratio**", SLEEPING), ("Ratio with spinning peers", ANY_PEER)] {
            self.row(f, name, |cell| format!("{:.2}", cell.ratio(roles)))?;
        }
        writeln!(
            f,
            "\nThe geometric mean of the ratios is {:.2}, or {:.2} with the spinning peers.\n",
            self.geometric_mean, self.geometric_mean_with_spinning_peers
        )?;
        self.table(f, "CPU a job, ns", |it| format!("{:.0}", it.cpu_ns_per_job))?;
        writeln!(f)?;
        self.table(f, "Latency p50 / p99, µs", |it| {
            format!("{:.0} / {:.0}", it.p50_us, it.p99_us)
        })?;
        writeln!(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.cells.is_empty() {
            self.cell_tables(f)?;
        }
        if !self.costs.is_empty() {
            writeln!(f, "| Cost | Median |\n|---|--:|")?;
            for Figure { name, value, unit } in &self.costs {
                writeln!(f, "| {name} | {value:.0} {unit} |")?;
            }
            writeln!(f)?;
        }
        let [before, after] = self.load;
        writeln!(f, "{} cores; load average {before:.1} before and {after:.1} after.", self.cores)
    }
}
