//! What happened in a run, step by step.

use crate::files::read_text;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::panic::Location;
use std::path::PathBuf;

const LARGEST_SOURCE: u64 = 4 << 20;
/// In characters.
const LONGEST_QUOTE: usize = 160;

/// Something that a task did.
///
/// Its hash goes into the digest of every run, so it must hold no address, size or errno number.
/// Its text is made only when a trace is wanted.
pub trait Event: Hash + Display {
    /// How a report should show it.
    fn kind(&self) -> StepKind {
        StepKind::Action
    }

    /// The thing whose life this is part of, such as `job 3`.
    fn topic(&self) -> Option<String> {
        None
    }
}

/// How a report shows a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// Something that the workload did or saw.
    Action,
    /// A lock, an atomic or a system call.
    Primitive,
    /// The task goes to sleep.
    Wait,
    /// An injected fault.
    Fault,
}

/// One row of a trace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// A position in [`Trace::threads`].
    pub thread: usize,
    /// How to show it.
    pub kind: StepKind,
    /// What happened.
    pub text: String,
    /// The thing whose life this is part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    /// The file and line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The text of that line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The threads that it wakes, as positions in [`Trace::threads`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wakes: Vec<usize>,
}

impl Step {
    /// A source location as a trace shows it.
    pub fn place(at: &Location<'_>) -> String {
        format!("{}:{}", at.file(), at.line())
    }

    /// The row for an event.
    pub fn new(thread: usize, event: &impl Event, location: Option<String>) -> Self {
        let (kind, text, topic) = (event.kind(), event.to_string(), event.topic());
        Self { thread, kind, text, topic, location, source: None, wakes: Vec::new() }
    }
}

/// A thread that was waiting when the run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stuck {
    /// A position in [`Trace::threads`].
    pub thread: usize,
    /// What it waits for, as in "waits for *this*".
    pub waits_for: String,
    /// The file and line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
}

/// A run, for people to read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trace {
    /// The names of the threads, in the order that they started.
    pub threads: Vec<String>,
    /// The steps, up to [`Trace::MAX_STEPS`].
    pub steps: Vec<Step>,
    /// Who waits for what at the end.
    pub stuck: Vec<Stuck>,
    /// Sentences that help to understand the failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What the run printed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl Trace {
    /// The most steps that a trace keeps. A longer run keeps its first and last halves of this.
    pub const MAX_STEPS: usize = 100_000;

    /// A thread that a row refers to and [`threads`](Self::threads) lacks.
    pub(crate) fn unnamed_thread(&self) -> Option<usize> {
        let stuck = self.stuck.iter().map(|stuck| stuck.thread);
        let mut used = self.steps.iter().map(|step| step.thread).chain(stuck);
        used.find(|&thread| thread >= self.threads.len())
    }

    /// Gives each step the text of its line. Its file is looked for in each of `folders`. Of a
    /// place such as `own.rs:1 > dependency.rs:2`, the last line is taken.
    pub(crate) fn quote_sources(&mut self, folders: &[PathBuf]) {
        let mut files = HashMap::new();
        for Step { location, source, .. } in &mut self.steps {
            let place =
                location.as_deref().and_then(|it| it.rsplit(" > ").next()?.rsplit_once(':'));
            let Some((file, Ok(line @ 1..))) =
                place.map(|(file, line)| (file, line.parse::<usize>()))
            else {
                continue;
            };
            let lines: &Vec<String> = files.entry(file.to_owned()).or_insert_with(|| {
                let text =
                    folders.iter().find_map(|it| read_text(&it.join(file), LARGEST_SOURCE).ok());
                let shorten = |line: &str| line.trim().chars().take(LONGEST_QUOTE).collect();
                text.unwrap_or_default().lines().map(shorten).collect()
            });
            *source = lines.get(line - 1).cloned();
        }
    }

    /// Appends a step.
    pub fn push(&mut self, step: Step) {
        if self.steps.len() == Self::MAX_STEPS {
            let gap = Self::MAX_STEPS / 2;
            self.steps.drain(gap..gap + gap / 2);
            self.steps[gap] = Step {
                thread: 0,
                kind: StepKind::Action,
                text: "(steps are left out here)".to_owned(),
                topic: None,
                location: None,
                source: None,
                wakes: Vec::new(),
            };
        }
        self.steps.push(step);
    }
}
