//! Results go to standard output and everything else to standard error, in colour on a terminal.

use crate::Exit;
use crate::report::{Plain, for_ci_log};
use anstyle::{AnsiColor, Style};
use clap::Args;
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
    /// Prints a result, as `{:#}` or as JSON, and passes its `verdict` on as [`print()`] does.
    pub fn print(self, result: &(impl Display + Serialize), verdict: Exit) -> Exit {
        if !self.json {
            return print(&format!("{result:#}"), verdict);
        }
        match serde_json::to_string(result) {
            Ok(json) => {
                // Escaped, so that neither is changed on the way out: DEL would be stripped with
                // the colours, and `##` may begin a command to a CI runner.
                let json = json.replace('\x7f', r"\u007f").replace("##", r"#\u0023");
                print(&(json + "\n"), verdict)
            }
            Err(error) => unprinted(error, verdict),
        }
    }
}

/// Prints `text` and passes `verdict` on, but a pass that cannot be printed becomes no verdict.
/// A reader that closes its pipe early is no error.
pub fn print(text: &str, verdict: Exit) -> Exit {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(for_ci_log(text).as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => unprinted(error, verdict),
        _ => verdict,
    }
}

fn unprinted(why: impl Display, verdict: Exit) -> Exit {
    error(&format!("the result could not be printed: {why}"));
    if verdict == Exit::Passed { Exit::LabFailed } else { verdict }
}

/// Prints the help, the version, or what is wrong with the arguments.
pub fn usage(usage: &clap::Error) -> Exit {
    let text = usage.render().ansi().to_string();
    if !usage.use_stderr() {
        return print(&text, Exit::Passed);
    }
    write_to_stderr(&text);
    Exit::BadInput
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

/// Lines after the first are indented, so that no user's text can pass for a message of the lab's.
fn say(label: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(|line| Plain(line).to_string()).collect();
    write_to_stderr(&format!("{label}{}\n", lines.join("\n  | ")));
}

fn write_to_stderr(text: &str) {
    // There is nowhere left to report that this failed.
    let _ = anstream::stderr().write_all(for_ci_log(text).as_bytes());
}
