//! A summary as Markdown, for a CI job's page.

use super::table::Table;
use super::words::{Count, INEXACT, Plain, list};
use crate::finding::Finding;
use crate::summary::{Part, Summary};
use std::fmt::{self, Display, Formatter};

/// GitHub drops a job summary of more than 1 MiB, so findings past this size are only counted.
const FINDINGS_BYTES: usize = 768 << 10;
const LONGEST_TEXT: usize = 2000;
const MOST_PROBLEMS: usize = 20;

/// The summary as GitHub-flavoured Markdown.
pub fn markdown(summary: &Summary) -> String {
    fmt::from_fn(|f| write_summary(f, summary)).to_string()
}

fn write_summary(f: &mut Formatter<'_>, summary: &Summary) -> fmt::Result {
    writeln!(f, "## {}\n\nCampaign: {}\n", summary.headline(), Inline(&summary.subtitle()))?;
    for why in summary.lab_failures.iter().take(MOST_PROBLEMS) {
        writeln!(f, "- **problem** {}", Inline(why))?;
    }
    for (label, text) in summary.figures() {
        writeln!(f, "- **{label}** {}", Inline(&text))?;
    }
    for (heading, tests) in summary.unjudged_groups().iter().take(MOST_PROBLEMS) {
        let names: Vec<_> = tests.iter().map(|test| &test.name).collect();
        writeln!(f, "- **no verdict** {}: {}", Inline(heading), Inline(&list(&names, 20)))?;
    }
    let (mut room, mut left_out) = (FINDINGS_BYTES, 0);
    for finding in &summary.findings {
        let text = fmt::from_fn(|f| write_finding(f, finding)).to_string();
        match room.checked_sub(text.len()) {
            Some(rest) => {
                room = rest;
                f.write_str(&text)?;
            }
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        writeln!(f, "\nThe HTML report has {} that did not fit here.", Count(left_out, "finding"))?;
    }
    if !summary.parts.is_empty() {
        writeln!(f, "\n### Shards\n\n| {} |\n|---|---|--:|---|", Part::HEADINGS.join(" | "))?;
    }
    summary.parts.iter().try_for_each(|part| {
        writeln!(f, "| {} |", part.cells().map(|cell| Inline(&cell).to_string()).join(" | "))
    })
}

fn write_finding(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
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
    write_code(f, "text", &Table::abridged(&finding.trace).to_string())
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
