//! What every page shares. A page loads nothing: its style and script are inline, and its policy
//! forbids the rest.

use crate::finding::Finding;
use crate::report::escape::Plain;
use crate::report::words::INEXACT;
use maud::{DOCTYPE, Markup, PreEscaped, html};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A whole page, with `style` added to the one that all pages share.
pub fn page(title: &str, style: &'static str, body: Markup) -> String {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Joggle: " (Plain(title)) }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(style)) }
            }
            body { (body) }
        }
    }
    .into_string()
}

/// Everything about a finding but its name and its steps.
pub(super) fn finding_details(finding: &Finding) -> Markup {
    html! {
        p .message { (Plain(&finding.message)) }
        @for note in &finding.trace.notes { p { (Plain(note)) } }
        p .quiet { (Plain(&finding.circumstances())) }
        @if !finding.trace.stuck.is_empty() {
            h3 { "At the end" }
            ul { @for wait in finding.trace.waits() { li { (Plain(&wait)) } } }
        }
        @if !finding.trace.output.is_empty() {
            h3 { "The run printed" }
            pre .output { @for line in finding.trace.output.lines() { (Plain(line)) "\n" } }
        }
        @if !finding.commands.is_empty() { h3 { "To reproduce it" } }
        @if !finding.exact { p { (INEXACT) } }
        @for command in &finding.commands { pre .command { (Plain(command)) } }
    }
}
