//! What has happened in the run: always for the digest, and on request for a trace.

use super::place::Stack;
use super::{Baton, Op, ThreadId, faults};
use crate::Fault;
use joggle_engine::{Event, StepKind};
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::os::fd::RawFd;

/// How much of the end of standard error is kept, to explain an abort.
const LAST_WORDS: usize = 400;

#[derive(Clone, Copy)]
pub(super) enum Mark {
    Did(Op),
    Blocked(Op),
    TimedOut,
    Fault(Fault),
    Panicked,
}

impl Mark {
    fn name(&self) -> &'static str {
        match self {
            Self::Did(op) | Self::Blocked(op) => op.name,
            Self::TimedOut => "time is up",
            Self::Fault(fault) => faults::name(*fault),
            Self::Panicked => "panic",
        }
    }
}

/// Addresses stay out of the digest.
impl Hash for Mark {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let name = self.name().as_bytes();
        state.write_u32(u32::from(name[0]) << 16 | (self.kind() as u32) << 8 | name.len() as u32);
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Event for Mark {
    fn kind(&self) -> StepKind {
        match self {
            Self::Did(op) if op.minor => StepKind::Primitive,
            Self::Did(_) | Self::TimedOut | Self::Panicked => StepKind::Action,
            Self::Blocked(_) => StepKind::Wait,
            Self::Fault(_) => StepKind::Fault,
        }
    }
}

/// A step of a traced run.
pub(super) struct Row {
    pub(super) number: u64,
    pub(super) thread: ThreadId,
    pub(super) mark: Mark,
    pub(super) stack: Stack,
}

pub(crate) struct Journal {
    /// The steps to show, if there is to be a trace. Faults are shown outside it too.
    window: Option<Range<u64>>,
    steps: u64,
    pub(super) rows: Vec<Row>,
    /// What each thread last blocked in.
    pub(super) waits: BTreeMap<usize, Op>,
    pub(super) testimony: Vec<(ThreadId, Stack)>,
    /// Whether what the test prints is let through.
    aloud: bool,
    last_words: Vec<u8>,
    /// The latest panic on each thread, as its location and its message.
    pub(super) panics: BTreeMap<usize, (String, String)>,
}

impl Baton {
    #[inline]
    pub(super) fn note(&mut self, mark: Mark) {
        self.scheduler().step(&mark, || None);
        let me = self.me();
        let journal = &mut self.world().journal;
        journal.steps += 1;
        if let Some(window) = &journal.window {
            let early_fault = matches!(mark, Mark::Fault(_)) && journal.rows.len() < 20;
            if window.contains(&journal.steps) || early_fault {
                journal.rows.push(Row {
                    number: journal.steps,
                    thread: me,
                    mark,
                    stack: Stack::here(),
                });
            }
            if let Mark::Blocked(op) = mark {
                journal.waits.insert(me.index(), op);
            }
        }
    }
}

impl Journal {
    pub(super) fn new(window: Option<Range<u64>>, aloud: bool) -> Self {
        Self {
            window,
            steps: 0,
            rows: Vec::new(),
            waits: BTreeMap::new(),
            testimony: Vec::new(),
            aloud,
            last_words: Vec::new(),
            panics: BTreeMap::new(),
        }
    }

    pub(super) fn is_tracing(&self) -> bool {
        self.window.is_some()
    }

    /// Hears what the test prints, and says whether to keep it from the real descriptor.
    pub(crate) fn swallow(&mut self, fd: RawFd, text: &[u8]) -> bool {
        if fd == 2 {
            self.last_words.extend(&text[text.len().saturating_sub(LAST_WORDS)..]);
            self.last_words.drain(..self.last_words.len().saturating_sub(LAST_WORDS));
        }
        !self.aloud
    }

    pub(super) fn last_words(&self) -> String {
        let text = String::from_utf8_lossy(&self.last_words);
        let lines = text.lines().filter(|line| !line.starts_with("note: run with"));
        lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    /// Records where the calling thread is at the end.
    pub(super) fn testify(&mut self, thread: ThreadId) {
        self.testimony.push((thread, Stack::here()));
    }
}
