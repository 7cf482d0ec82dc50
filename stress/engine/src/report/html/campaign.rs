//! A campaign's page: its verdict, findings, faults fired and coverage.

use super::{account, page};
use crate::exit::Exit;
use crate::finding::Finding;
use crate::report::words::{Number, Plain, reached};
use crate::summary::{Part, Summary};
use crate::test_result::TestResult;
use maud::{Markup, html};
use std::collections::BTreeMap;

/// The summary as one HTML page. It links to the timelines, which are to be kept beside it.
pub fn campaign_page(summary: &Summary) -> String {
    let mood = match summary.exit() {
        Exit::Passed => "good",
        Exit::Found => "bad",
        Exit::BadInput | Exit::LabFailed => "unsure",
    };
    let mut tests = Vec::from_iter(&summary.tests);
    tests.sort_by_key(|test| std::cmp::Reverse(test.verdict));
    let body = html! {
        h1 class=(mood) { (summary.headline()) }
        p .quiet { (Plain(&summary.subtitle())) }
        dl {
            @for why in &summary.lab_failures { dt .unsure { "problem" } dd { (Plain(why)) } }
            @for (label, text) in summary.figures() { dt { (label) } dd { (Plain(&text)) } }
        }
        @for finding in &summary.findings { (card(finding)) }
        div .coverage {
            @for (noun, counts) in summary.coverage() {
                @if !counts.is_empty() { (bars(noun, counts)) }
            }
        }
        (table("Tests", TestResult::HEADINGS, tests.iter().map(|test| test.cells())))
        (table("Shards", Part::HEADINGS, summary.parts.iter().map(Part::cells)))
    };
    page(&summary.headline(), include_str!("campaign.css"), body)
}

fn table(
    title: &str,
    headings: [&str; 4],
    rows: impl ExactSizeIterator<Item = [String; 4]>,
) -> Markup {
    html! {
        @if rows.len() > 0 {
            h2 { (title) }
            table .results {
                tr { @for heading in headings { th { (heading) } } }
                @for row in rows { tr { @for cell in row { td { (Plain(&cell)) } } } }
            }
        }
    }
}

fn card(finding: &Finding) -> Markup {
    let timeline = finding.timeline.as_ref().and_then(|path| path.file_name()?.to_str());
    html! {
        section .finding {
            h2 .bad { (Plain(&finding.name())) }
            (account(finding))
            @if let Some(name) = timeline { p { a href={ "./" (name) } { "Open the timeline" } } }
        }
    }
}

/// Counts differ by powers of ten, so a bar's length is a logarithm.
fn bars(noun: &str, counts: &BTreeMap<String, u64>) -> Markup {
    let size = |count: u64| (count as f64).ln_1p();
    let longest = size(counts.values().copied().fold(1, u64::max));
    html! {
        section {
            h2 { (reached(noun, counts)) " reached" }
            table {
                @for (name, &count) in counts {
                    tr .unsure[count == 0] {
                        td { (Plain(name)) }
                        td .count { @if count == 0 { "never" } @else { (Number(count)) } }
                        td .bar title="Logarithmic scale" {
                            div style=(format!("width:{:.0}%", 100.0 * size(count) / longest)) {}
                        }
                    }
                }
            }
        }
    }
}
