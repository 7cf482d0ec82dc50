//! The results, as JSON or as Markdown tables.

use crate::cells::{Cell, NO_OP, TASKS};
use crate::contenders::{Each, NAMES};
use crate::costs::Cost;
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    cores: usize,
    /// The load average before and after. The benchmark itself adds about two.
    load: [f64; 2],
    /// The order of every list of figures.
    contenders: Each<&'static str>,
    /// Of the ratios, without the no-op job.
    geometric_mean: f64,
    /// The same, without the cells that have one task.
    geometric_mean_with_several_tasks: f64,
    cells: Vec<Cell>,
    costs: Vec<Cost>,
}

impl Report {
    pub fn new(cells: Vec<Cell>, costs: Vec<Cost>, load: [f64; 2]) -> Self {
        let mean = |fewest_tasks| {
            let real = cells.iter().filter(|cell| cell.job != NO_OP && cell.tasks >= fewest_tasks);
            let logs: Vec<f64> = real.map(|cell| cell.ratio.ln()).collect();
            (logs.iter().sum::<f64>() / logs.len() as f64).exp()
        };
        Self {
            version: 2,
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            load,
            contenders: NAMES,
            geometric_mean: mean(1),
            geometric_mean_with_several_tasks: mean(2),
            cells,
            costs,
        }
    }

    fn write_cells(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = TASKS.map(|tasks| format!("Tasks: {tasks}"));
        write_heading(f, "Rate over the faster peer's (95% interval)", columns)?;
        for row in self.cells.chunk_by(|a, b| a.job == b.job) {
            let ratio = |tasks| match row.iter().find(|cell| cell.tasks == tasks) {
                Some(Cell { ratio, interval: [low, high], .. }) => {
                    format!("{ratio:.2} ({low:.2} to {high:.2})")
                }
                None => String::new(),
            };
            write_row(f, row[0].job, TASKS.map(ratio))?;
        }
        writeln!(
            f,
            "\nWithout the no-op, the geometric mean is {:.2}, or {:.2} with several tasks.\n",
            self.geometric_mean, self.geometric_mean_with_several_tasks
        )?;
        write_heading(f, "Thousand jobs a second / CPU a job, µs", NAMES.map(String::from))?;
        for cell in &self.cells {
            let rates = cell.jobs_per_second.map(|rate| rate / 1e3);
            let name = format!("{}, tasks: {}", cell.job, cell.tasks);
            write_row(f, &name, pairs(rates, cell.cpu_us_per_job))?;
        }
        writeln!(f)
    }
}

fn pairs(first: Each<f64>, second: Each<f64>) -> Each<String> {
    std::array::from_fn(|index| format!("{:.1} / {:.1}", first[index], second[index]))
}

fn write_row<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    columns: [String; N],
) -> fmt::Result {
    writeln!(f, "| {name} | {} |", columns.join(" | "))
}

fn write_heading<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    columns: [String; N],
) -> fmt::Result {
    write_row(f, title, columns)?;
    writeln!(f, "|---|{}", "--:|".repeat(N))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.cells.is_empty() {
            self.write_cells(f)?;
        }
        if !self.costs.is_empty() {
            write_heading(f, "Median / p99, µs", NAMES.map(String::from))?;
            for cost in &self.costs {
                write_row(f, cost.name, pairs(cost.p50_us, cost.p99_us))?;
            }
            writeln!(f)?;
        }
        let [before, after] = self.load;
        writeln!(f, "{} cores; load average {before:.1} before and {after:.1} after.", self.cores)
    }
}
