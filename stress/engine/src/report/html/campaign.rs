//! A campaign's page: its verdict, findings, faults fired and coverage.

use super::page::{finding_details, page};
use crate::finding::Finding;
use crate::report::escape::Plain;
use crate::report::style::Headline;
use crate::report::words::{Number, reached};
use crate::summary::Summary;
use maud::{Markup, html};
use std::collections::BTreeMap;

/// The summary as one HTML page. It links to the timelines, which are to be kept beside it.
pub fn campaign_page(summary: &Summary) -> String {
    let body = html! {
        h1 { (Headline(summary.exit(), summary.headline())) }
        p .quiet { (Plain(&summary.subtitle())) }
        dl {
            @for why in &summary.lab_failures { dt .unsure { "problem" } dd { (Plain(why)) } }
            @for (label, text) in summary.figures() { dt { (label) } dd { (Plain(&text)) } }
        }
        @for (finding, is_folded) in summary.ranked_findings() { (card(finding, is_folded)) }
        div .coverage {
            @for (noun, counts) in summary.coverage() {
                @if !counts.is_empty() { (bars(noun, counts)) }
            }
        }
        @if !summary.tests.is_empty() { h2 { "Tests" } (summary.test_table()) }
        @if !summary.parts.is_empty() { h2 { "Shards" } div .shards { (summary.shard_table()) } }
    };
    page(&summary.headline(), include_str!("campaign.css"), body)
}

fn card(finding: &Finding, is_folded: bool) -> Markup {
    let timeline = finding.timeline.as_ref().and_then(|path| path.file_name()?.to_str());
    html! {
        details .finding open[!is_folded] {
            summary { h2 .bad { (Plain(&finding.name())) } }
            (finding_details(finding))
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
