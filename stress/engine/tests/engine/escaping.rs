//! Text stays text: whatever it holds, a report has the structure that it has with a plain word.

use crate::samples::{finding, summary};
use joggle_engine::report::{self, Plain, shell_command};
use joggle_engine::{Seed, Shard, Summary};
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser};
use std::process::Command;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "<script>", "</script>", "<!--", "]]>", "&amp;", "\"", "'", "`", "```", "~~~", "*a*", "_a_", "|",
    "[a](b)", "![a](b)", "# ", "- ", "$a$", "$(a)", "!", "\\", " ", "    ", "\n", "\n\n", "\r", "\t",
    "\x1b[2J", "\x07", "\x7f", "\u{9b}", "\u{202e}", "\u{ffff}", "::error::", "##[a]", "#", "é", "語", "=", "~", ";",
];

fn awkward() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 1..8).prop_map(|pieces| pieces.concat())
}

/// The characters that give HTML its structure, in order.
fn markup(page: &str) -> String {
    page.chars().filter(|letter| "<>\"".contains(*letter) || letter.is_control()).collect()
}

fn markdown_structure(text: &str) -> Vec<String> {
    let markdown = report::markdown(&summary(text));
    let events = Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION);
    let structure = events.filter(|event| !matches!(event, Event::Text(_)));
    structure.map(|event| format!("{event:?}")).collect()
}

proptest! {
    #![proptest_config(crate::support::cases(100))]

    #[test]
    fn on_a_terminal(text in awkward()) {
        let controls = |text| summary(text).to_string().replace(|c: char| !c.is_control(), "");
        prop_assert_eq!(controls(&text), controls("word"));
        let shown = summary(&text).to_string();
        prop_assert!(!shown.contains('\u{202e}'), "the line can be turned round");
    }

    #[test]
    fn in_a_ci_log(text in awkward()) {
        let log = report::for_ci_log(&text);
        prop_assert!(!log.contains("##[") && !log.lines().any(|it| it.trim_start().starts_with("::")));
        prop_assert_eq!(log.replace('\\', ""), text.replace('\\', ""));
    }

    #[test]
    fn in_html(text in awkward()) {
        let pages = |text| report::campaign_page(&summary(text)) + &report::timeline_page(&finding(text));
        prop_assert_eq!(markup(&pages(&text)), markup(&pages("word")));
    }

    #[test]
    fn in_junit(text in awkward()) {
        let xml = report::junit(&summary(&format!("{text}\0")));
        let document = roxmltree::Document::parse(&xml).unwrap();
        let failures: Vec<_> = document.descendants().filter(|node| node.has_tag_name("failure")).collect();
        let message = format!("{}\\u{{0}}", Plain(&text));
        prop_assert_eq!(failures.len(), 1);
        prop_assert_eq!(failures[0].attribute("message"), Some(&*message));
    }

    #[test]
    fn in_markdown(text in awkward()) {
        prop_assert_eq!(markdown_structure(&format!("{text}.")), markdown_structure("word"));
        prop_assert_eq!(markdown_structure(&format!(".{text}")), markdown_structure("word"));
    }

    #[test]
    fn in_a_command(words in prop::collection::vec(awkward(), 1..4)) {
        let command = shell_command(["printf", "%s\\0"].into_iter().chain(words.iter().map(|word| &**word)));
        prop_assert_eq!(Plain(&command).to_string(), &*command);
        let output = Command::new("bash").args(["-c", &command]).output().unwrap();
        prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("\0") + "\0");
    }
}

#[test]
fn no_line_on_a_terminal_is_a_command_to_github() {
    let mut summary = summary("::error::\n::error::");
    summary.findings[0].commands = vec!["joggle replay ::error::".into()];
    summary.hints = vec!["a\n  ::error::".into()];
    let shown = report::for_ci_log(&summary.to_string());
    assert!(shown.lines().all(|line| !line.trim_start().starts_with("::")), "{shown}");
}

#[test]
fn junit_passes_only_what_passed() {
    let unfinished = Summary::new("title", "", Seed(1), Shard::WHOLE);
    let passed = Summary { complete: true, ..unfinished.clone() };
    let found = Summary { findings: vec![finding("a"), finding("b")], ..passed.clone() };
    let troubled = Summary { lab_failures: vec!["why".into()], ..passed.clone() };
    for (summary, counts) in
        [(passed, [1, 0, 0]), (found, [2, 2, 0]), (unfinished, [1, 0, 1]), (troubled, [1, 0, 1])]
    {
        let xml = report::junit(&summary);
        let document = roxmltree::Document::parse(&xml).unwrap();
        let count = |tag| document.descendants().filter(|node| node.has_tag_name(tag)).count();
        let stated = |name| document.root_element().attribute(name).unwrap().parse().unwrap();
        assert_eq!(["testcase", "failure", "error"].map(count), counts, "{xml}");
        assert_eq!(["tests", "failures", "errors"].map::<_, usize>(stated), counts, "{xml}");
    }
}

#[test]
fn markdown_fits_a_github_job_summary() {
    let many = Summary { findings: vec![finding(&"long ".repeat(1000)); 100], ..summary("word") };
    let markdown = report::markdown(&many);
    assert!(markdown.len() < 1 << 20 && markdown.contains("did not fit"), "{}", markdown.len());
}
