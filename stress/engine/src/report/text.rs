//! Findings and summaries for a terminal.

use crate::summary::{Exit, Finding, Summary};
use crate::trace::{StepKind, Trace};
use std::fmt::{self, Display, Formatter};

/// How far each thread's column is from the one before. A step's text runs on to its right.
const COLUMN: usize = 12;

/// Text from a user or a subject, with its control characters spelled out.
pub struct Plain<'a>(pub &'a str);

impl Display for Plain<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let spell = |letter: char| match letter.is_control() {
            true => letter.escape_default().to_string(),
            false => letter.to_string(),
        };
        f.pad(&self.0.chars().map(spell).collect::<String>())
    }
}

impl Display for Trace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let header: String =
            self.threads.iter().map(|name| format!("{:<COLUMN$}", Plain(name))).collect();
        writeln!(f, "step  {}", header.trim_end())?;
        let cells: Vec<String> = (self.steps.iter())
            .map(|step| {
                let lanes = format!("{:<COLUMN$}", "|").repeat(step.thread);
                let mark = if step.kind == StepKind::Fault { "!! " } else { "" };
                format!("{lanes}{mark}{}", Plain(&step.text))
            })
            .collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(100);
        for ((step, cell), number) in self.steps.iter().zip(cells).zip(1..) {
            let row = format!(
                "{number:>4}  {cell:<width$}  {}",
                Plain(step.location.as_deref().unwrap_or(""))
            );
            writeln!(f, "{}", row.trim_end())?;
        }
        if !self.stuck.is_empty() {
            writeln!(f, "\nAt the end:")?;
        }
        for stuck in &self.stuck {
            let name = self.threads.get(stuck.thread).map_or("?", String::as_str);
            let place =
                stuck.location.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
            writeln!(
                f,
                "  {} waits for {}{}",
                Plain(name),
                Plain(&stuck.waits_for),
                Plain(&place)
            )?;
        }
        Ok(())
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "FINDING {} ({}): {}",
            Plain(&self.clause),
            Plain(&self.cause),
            Plain(&self.message)
        )?;
        writeln!(
            f,
            "scenario {}, seed {}, {} failing runs, {} steps\n",
            Plain(&self.scenario),
            self.seed,
            self.count,
            self.steps
        )?;
        if !self.trace.steps.is_empty() {
            writeln!(f, "{}", self.trace)?;
        }
        if !self.exact {
            writeln!(f, "No exact replay was found, so this may take several tries to see again.")?;
        }
        writeln!(f, "To reproduce it:")?;
        self.commands.iter().try_for_each(|command| writeln!(f, "  {command}"))
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        let rate = self.runs as f64 / self.cpu_seconds.max(1e-3);
        writeln!(
            f,
            "runs       {} in {:.1} s, {rate:.0} per CPU-second, {} repeated",
            self.runs, self.seconds, self.repeated
        )?;
        let faults: Vec<_> =
            self.faults.iter().map(|(kind, count)| format!("{kind} {count}")).collect();
        writeln!(f, "faults     {}", faults.join(", "))?;
        let reached = |counts: &std::collections::BTreeMap<String, u64>| {
            format!("{}/{}", counts.values().filter(|count| **count > 0).count(), counts.len())
        };
        writeln!(
            f,
            "coverage   {} failpoints, {} fault kinds, {} probes",
            reached(&self.failpoints),
            reached(&self.faults),
            reached(&self.probes)
        )?;
        if !self.unreached.is_empty() {
            writeln!(f, "unreached  {}", self.unreached.join(", "))?;
        }
        match self.repeatable {
            true => writeln!(f, "digest     {}", self.digest)?,
            false => writeln!(
                f,
                "digest     none: here a seed fixes the workload and the faults, not the interleaving"
            )?,
        }
        self.lab_failures.iter().try_for_each(|why| writeln!(f, "lab failed {}", Plain(why)))?;
        match self.exit() {
            Exit::Passed => writeln!(f, "PASSED with seed {}", self.seed),
            Exit::Found => {
                writeln!(f, "FAILED with seed {}: {} found", self.seed, self.findings.len())
            }
            _ => writeln!(f, "NO VERDICT with seed {}: the lab failed or was cut off", self.seed),
        }
    }
}
