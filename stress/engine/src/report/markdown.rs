//! A summary as Markdown, for a CI job's page.

use super::escape::Plain;
use super::steps::StepTable;
use super::words::{Count, INEXACT, list};
use crate::finding::Finding;
use crate::summary::Summary;
use std::fmt::{self, Display, Formatter};

/// GitHub drops a job summary of more than 1 MiB, so entries past this size are only counted.
const MAX_BYTES: usize = 768 << 10;
const LONGEST_TEXT: usize = 2000;
const MOST_LISTED: usize = 20;

/// The summary as GitHub-flavoured Markdown.
pub fn markdown(summary: &Summary) -> String {
    let item = |label: &str, text: &str| format!("- **{label}** {}\n", Inline(text));
    let mut entries = Vec::new();
    entries.extend(summary.lab_failures.iter().take(MOST_LISTED).map(|why| item("problem", why)));
    entries.extend(summary.figures().iter().map(|(label, text)| item(label, text)));
    for (heading, tests) in summary.unjudged_groups().iter().take(MOST_LISTED) {
        let names: Vec<_> = tests.iter().map(|test| &test.name).collect();
        entries.push(item("no verdict", &format!("{heading}: {}", list(&names, MOST_LISTED))));
    }
    for (finding, is_folded) in summary.ranked_findings() {
        entries.push(fmt::from_fn(|f| write_finding(f, finding, is_folded)).to_string());
    }
    if !summary.parts.is_empty() {
        let row = |cells: &Vec<String>| {
            cells.iter().map(|it| format!("| {} ", Inline(it))).collect::<String>() + "|\n"
        };
        let table = summary.shard_table();
        let (headings, rows) =
            (row(&table.headings), table.rows.iter().map(row).collect::<String>());
        entries.push(format!("\n### Shards\n\n{headings}|---|---|--:|---|\n{rows}"));
    }

    let mut text =
        format!("## {}\n\nCampaign: {}\n\n", summary.headline(), Inline(&summary.subtitle()));
    let mut left_out = 0;
    for entry in entries {
        match text.len() + entry.len() <= MAX_BYTES {
            true => text += &entry,
            false => left_out += 1,
        }
    }
    if left_out > 0 {
        text += &format!(
            "\nThe HTML report has {} that did not fit here.\n",
            Count(left_out, "section")
        );
    }
    text
}

fn write_finding(f: &mut Formatter<'_>, finding: &Finding, is_folded: bool) -> fmt::Result {
    writeln!(f, "\n### {}\n", Inline(&finding.name()))?;
    writeln!(f, "**What broke:** {}\n", Inline(&finding.message))?;
    finding.trace.notes.iter().try_for_each(|note| writeln!(f, "**Note:** {}\n", Inline(note)))?;
    writeln!(f, "**Where:** {}", Inline(&finding.circumstances()))?;
    if !finding.exact {
        writeln!(f, "\n{INEXACT}")?;
    }
    for command in &finding.commands {
        write_code(f, "sh", &format!("{}\n", Plain(command)))?;
    }
    let steps = StepTable::abridged(&finding.trace).to_string();
    if !is_folded || steps.is_empty() {
        return write_code(f, "text", &steps);
    }
    writeln!(f, "\n<details><summary>Its steps</summary>")?;
    write_code(f, "text", &steps)?;
    writeln!(f, "\n</details>")
}

/// A block whose fence is longer than any run of backticks in it.
fn write_code(f: &mut Formatter<'_>, language: &str, lines: &str) -> fmt::Result {
    if lines.is_empty() {
        return Ok(());
    }
    let longest = lines.split(|letter| letter != '`').map(str::len).fold(2, usize::max);
    let fence = "`".repeat(longest + 1);
    writeln!(f, "\n{fence}{language}\n{lines}{fence}")
}

/// Text that stays text anywhere but at the start of a line.
struct Inline<'a>(&'a str);

impl Display for Inline<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let text = Plain(self.0).to_string();
        let mut letters = text.chars();
        for letter in letters.by_ref().take(LONGEST_TEXT) {
            let escape = if r"\`*_[]<>&|~#$@:".contains(letter) { r"\" } else { "" };
            write!(f, "{escape}{letter}")?;
        }
        f.write_str(if letters.next().is_some() { "..." } else { "" })
    }
}
