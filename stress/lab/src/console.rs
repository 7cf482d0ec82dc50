//! Results go to standard output and everything else to standard error, in colour on a terminal.

use super::Error;
use anstyle::{AnsiColor, Style};
use clap::Args;
use joggle_engine::Exit;
use joggle_engine::report::Plain;
use serde::Serialize;
use std::fmt::Display;
use std::io::{ErrorKind, Write};

/// The choice between text and JSON.
#[derive(Debug, Clone, Copy, Args)]
pub struct Format {
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints a result, as `{:#}` or as JSON, and passes its `verdict` on as [`print`] does.
    pub fn print(self, result: &(impl Display + Serialize), verdict: Exit) -> Exit {
        if !self.json {
            return print(&format!("{result:#}"), verdict);
        }
        match serde_json::to_string(result) {
            // JSON allows DEL in a string, but it would be stripped with the colours.
            Ok(json) => print(&(json.replace('\x7f', r"\u007f") + "\n"), verdict),
            Err(error) => unprinted(error, verdict),
        }
    }
}

/// Prints `text` and passes `verdict` on, except that a pass which nobody was told of is none.
/// A reader that has closed its pipe has read all that it wanted.
pub fn print(text: &str, verdict: Exit) -> Exit {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => unprinted(error, verdict),
        _ => verdict,
    }
}

fn unprinted(why: impl Display, verdict: Exit) -> Exit {
    let failed = Error::lab(format_args!("the result could not be printed: {why}")).report();
    if verdict == Exit::Passed { failed } else { verdict }
}

/// Says what is going on.
pub fn note(message: &str) {
    say("", message);
}

/// Says what may not be as the user meant.
pub fn warn(message: &str) {
    say(&label(AnsiColor::Yellow, "warning"), message);
}

/// Says what went wrong.
pub fn error(message: &str) {
    say(&label(AnsiColor::Red, "error"), message);
}

fn label(colour: AnsiColor, word: &str) -> String {
    let style: Style = colour.on_default().bold();
    format!("{style}{word}:{style:#} ")
}

/// Lines after the first are indented, so that no user's text can pass for a CI annotation.
fn say(label: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(|line| Plain(line).to_string()).collect();
    let text = format!("{label}{}\n", lines.join("\n  | "));
    // There is nowhere left to report that this failed.
    let _ = anstream::stderr().write_all(text.as_bytes());
}
