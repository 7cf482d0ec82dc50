//! What has happened in the run: always for the digest, and on request for a trace.

use super::place::{Place, Stack};
use super::{Baton, Object, Op, ThreadId, faults};
use crate::Fault;
use crate::model::threads::Threads;
use joggle_engine::{Event, Step, StepKind, Stuck, Trace};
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

pub(crate) struct Journal {
    /// The steps to show, if there is to be a trace. Faults are shown outside it too.
    window: Option<Range<u64>>,
    steps: u64,
    rows: Vec<(u64, ThreadId, Mark, Stack)>,
    /// What each thread last blocked in.
    waits: BTreeMap<usize, Op>,
    testimony: Vec<(ThreadId, Stack)>,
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
                journal.rows.push((journal.steps, me, mark, Stack::here()));
            }
            if let Mark::Blocked(op) = mark {
                journal.waits.insert(me.index(), op);
            }
        }
    }
}

/// Gives threads and objects names that do not depend on addresses.
struct Names<'a> {
    threads: &'a Threads,
    memory: BTreeMap<usize, usize>,
}

impl Names<'_> {
    fn describe(&mut self, op: &Op) -> String {
        let count = self.memory.len();
        match op.object {
            Object::None => op.name.to_owned(),
            Object::Thread(_) if op.name == "end" => op.name.to_owned(),
            Object::Thread(thread) => format!("{} {}", op.name, self.threads.label(thread)),
            Object::Kernel(kind, id) => format!("{} {} {}", op.name, kind.name(), id.number()),
            Object::Memory(address) => {
                format!("{} #{}", op.name, self.memory.entry(address).or_insert(count + 1))
            }
        }
    }
}

fn with_caller(text: String, place: &Place) -> String {
    match &place.calling {
        Some(function) if !function.starts_with("Atomic") => format!("{text} in {function}"),
        _ => text,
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

    /// `running` are the threads that were not blocked at the end.
    pub(super) fn trace(&self, threads: &Threads, running: &[ThreadId]) -> Option<Trace> {
        self.window.as_ref()?;
        let mut names = Names { threads, memory: BTreeMap::new() };
        let mut steps: Vec<Step> = Vec::new();
        let mut previous = 0;
        for (index, (number, thread, mark, stack)) in self.rows.iter().enumerate() {
            let row = |text, location| Step { text, ..Step::new(thread.index(), mark, location) };
            let gap = number - std::mem::replace(&mut previous, *number) - 1;
            if gap > 0 {
                let text = format!("({gap} steps are left out)");
                steps.push(Step { kind: StepKind::Primitive, ..row(text, None) });
            }
            // Of a dependency's atomics, only those on either side of a change of thread matter.
            let place = stack.place();
            let beside = [index.wrapping_sub(1), index + 1].map(|index| self.rows.get(index));
            let at_switch = beside.iter().any(|row| row.is_none_or(|row| row.1 != *thread));
            let is_own = place.own.is_some() && place.dependency.is_none();
            if mark.kind() == StepKind::Primitive && !at_switch && !is_own {
                continue;
            }
            let text = match mark {
                Mark::Did(op) => with_caller(names.describe(op), &place),
                Mark::Blocked(op) => with_caller(format!("block: {}", names.describe(op)), &place),
                Mark::Fault(_) => with_caller(mark.to_string(), &place),
                Mark::TimedOut | Mark::Panicked => mark.to_string(),
            };
            let step = row(text, place.text());
            // One call into std is one row, however many atomics it takes.
            let same_call = |last: &Step| {
                let caller = |step: &Step| step.text.split_once(" in ").map(|it| it.1.to_owned());
                (last.thread, last.kind) == (step.thread, StepKind::Primitive)
                    && last.location == step.location
                    && caller(last).is_some_and(|it| Some(it) == caller(&step))
            };
            steps.pop_if(|last| same_call(last));
            steps.push(step);
        }
        let stuck = self.testimony.iter().map(|(thread, stack)| {
            let place = stack.place();
            let wait = self.waits.get(&thread.index()).filter(|_| !running.contains(thread));
            let waits_for = wait.map_or("nothing, and is still running".to_owned(), |op| {
                let what = names.describe(op);
                match op.object {
                    Object::Memory(_) => what.replace("wait", "a wake on"),
                    Object::Thread(other) => format!("{} to end", threads.label(other)),
                    _ => format!("its {what}"),
                }
            });
            let waits_for = with_caller(waits_for, &place);
            Stuck { thread: thread.index(), waits_for, location: place.text() }
        });
        let stuck = stuck.collect();
        let threads = (0..threads.all.len()).map(|index| threads.label(ThreadId::new(index)));
        Some(Trace { threads: threads.collect(), steps, stuck })
    }
}
