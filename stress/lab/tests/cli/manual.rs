//! Runs the commands that the manual and `--help` show, cut down to a few runs each.

use crate::support::*;
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

const PROGRAMS: [&str; 3] = ["joggle ", "cargo run --release -- ", "cargo run -q --release -- "];
const COMMANDS: [&str; 9] =
    ["", "stress", "replay", "sweep", "baseline", "report", "list", "test", "completions"];

/// Each line in a fenced block of the README or the docs, with continued lines joined.
fn lines_of_the_manual() -> Vec<String> {
    let mut pages = vec![workspace().join("README.md")];
    pages.extend(fs::read_dir(workspace().join("docs")).unwrap().map(|it| it.unwrap().path()));
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();
    let lines = |page| {
        let text = fs::read_to_string(page).unwrap().replace("\\\n", "");
        let blocks = text.split("```").skip(1).step_by(2);
        let lines = blocks.flat_map(|block| block.lines().skip(1));
        lines.map(|line| line.trim().trim_start_matches("$ ").to_owned()).collect::<Vec<_>>()
    };
    pages.iter().flat_map(lines).collect()
}

/// A folder in which a reader has already done what the manual takes for granted.
struct Reader {
    here: Folder,
    record: String,
    done: BTreeSet<Vec<String>>,
}

impl Reader {
    fn new() -> Self {
        let here = Folder::new();
        here.joggle(&format!("{QUICK} --out some-shards")).exits(0);
        let record = here.canary()["record"].as_str().unwrap().to_owned();
        Self { here, record, done: BTreeSet::new() }
    }

    /// Runs `line` if it is one of ours. A line with `[OPTIONS]` is a synopsis.
    fn try_line(&mut self, line: &str) {
        let ours = PROGRAMS.iter().find_map(|program| line.strip_prefix(program));
        let Some(arguments) = ours.filter(|arguments| !arguments.contains('[')) else { return };
        let mut words = shlex::split(arguments).unwrap_or_else(|| panic!("unbalanced: {line}"));
        let end = words.iter().position(|word| ["|", ">", "&&", "--"].contains(&&**word));
        words.truncate(end.unwrap_or(words.len()));
        if self.done.insert(words.clone()) {
            println!("{line}");
            // With everything as it is shown, though nothing runs.
            Ran::from(self.here.command("").args(&words).arg("--help")).exits(0);
            self.run(words);
        }
    }

    fn run(&self, mut words: Vec<String>) {
        let fails = words.iter().any(|word| ["canary", "--plant", "replay"].contains(&&**word));
        let bound = match words[0].as_str() {
            // Naming a scenario spares each command a replay of the recorded failures.
            "stress" if !fails => "--runs 50 --scenario mixed",
            "stress" => "--runs 50",
            "sweep" => "--runs 2",
            "baseline" if words[1] == "check" && !words.contains(&"--only".into()) => BASELINE,
            "baseline" => "--cycles 500",
            // These need a crate of the reader's own, and have their own tests.
            "test" => return,
            "replay" if words.contains(&"--debugger".into()) => return,
            "replay" => {
                words[1].clone_from(&self.record);
                ""
            }
            "report" => {
                let options = words.iter().position(|word| word.starts_with("--"));
                words.splice(1..options.unwrap_or(words.len()), ["some-shards".to_owned()]);
                ""
            }
            _ => "",
        };
        let is_limit = |word: &String| ["--runs", "--time", "--cycles"].contains(&&**word);
        while let Some(limit) = words.iter().position(is_limit) {
            words.drain(limit..limit + 2);
        }
        for file in words.iter().filter(|word| word.ends_with(".toml")) {
            fs::create_dir_all(self.here.join(file).parent().unwrap()).unwrap();
            self.here.write(file, joggle_scenarios::source("mixed").unwrap());
        }
        if words.contains(&"--dir".into()) && !self.here.join("baselines").exists() {
            fs::create_dir(self.here.join("baselines")).unwrap();
            self.here.joggle("baseline record --cycles 500").exits(0);
        }
        let mut command = self.here.command("");
        Ran::from(command.args(words).args(bound.split_whitespace())).exits(fails.into());
    }
}

const BASELINE: &str = "--cycles 500 --only pool-clean";

#[test]
fn the_lab_s_commands_in_the_manual_and_the_help_work() {
    let mut reader = Reader::new();
    lines_of_the_manual().iter().for_each(|line| reader.try_line(line));
    assert!(reader.done.len() > 10, "the manual's commands were not found");

    for command in COMMANDS {
        let help = reader.here.joggle(&format!("{command} --help")).exits(0).stdout;
        let (_, examples) = help.split_once("\nExample").expect("the help has examples");
        for line in examples.lines() {
            // What an example does is said after a gap.
            reader.try_line(line.trim().split("  ").next().unwrap());
        }
    }
}

#[test]
fn the_examples_in_the_manual_run() {
    let lines: BTreeSet<_> = lines_of_the_manual().into_iter().collect();
    let examples: Vec<_> =
        lines.iter().filter(|line| line.starts_with("cargo run --example ")).collect();
    assert!(!examples.is_empty());
    for line in examples {
        let mut cargo = Command::new(env!("CARGO"));
        Ran::from(cargo.args(&shlex::split(line).unwrap()[1..]).current_dir(workspace())).exits(0);
    }
}
