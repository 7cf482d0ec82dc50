//! The ways that a run ends. Each reports to the [`Audience`] and ends the process.

use super::journal::Mark;
use super::place::{Stack, short_path};
use super::pulse::LONGEST_COMPUTATION;
use super::{Audience, Baton, ThreadId, story};
use crate::kernel;
use joggle_engine::{Run, Verdict, Violation};
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::panic::{self, PanicHookInfo};

/// What a run tells its parent.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) run: Run,
    /// How often the strategy had a choice.
    pub(crate) decisions: u64,
    /// The steps taken, by cost.
    pub(crate) spent: u64,
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

pub(super) fn install() {
    extern "C" fn exiting(code: c_int, _: *mut c_void) {
        if let Some(mut baton) = Baton::enter() {
            baton.crash("exit", &format!("ended the process with code {code}"));
        }
    }
    // SAFETY: the handler ignores its argument.
    unsafe { on_exit(exiting, std::ptr::null_mut()) };
    let outside = panic::take_hook();
    panic::set_hook(Box::new(move |info| match Baton::enter() {
        Some(mut baton) => baton.panicking(info),
        // SAFETY: giving up never returns.
        None => match unsafe { Baton::seize() } {
            Some(mut baton) => baton.give_up(&format!("Joggle {info}")),
            None => outside(info),
        },
    }));
}

fn text_of(payload: &(dyn Any + Send)) -> &str {
    let owned = || payload.downcast_ref::<String>().map(String::as_str);
    payload.downcast_ref().copied().or_else(owned).unwrap_or("a value that is not text")
}

/// The run's first thread.
pub(super) fn test_thread() {
    let test = Baton::enter().expect("a new thread has the baton").world().test;
    let result = panic::catch_unwind(test.body);
    let mut baton = Baton::enter().expect("the test has returned with the baton");
    match (&result, test.options.should_panic) {
        (Ok(Ok(())), None) => {}
        (Err(payload), Some(expected)) if text_of(&**payload).contains(expected) => {}
        (Err(payload), _) => baton.panicked(text_of(&**payload)),
        (Ok(Err(error)), _) => baton.fail("panic", "error", format!("The test returned {error}")),
        (Ok(_), Some(_)) => baton.fail("panic", "none", "The test should have panicked.".into()),
    }
    // Threads may outlive a sound test, but they may yet crash.
    baton.settle();
    baton.end(Verdict::Passed, None)
}

impl Baton {
    fn panicking(&mut self, info: &PanicHookInfo<'_>) {
        self.note(Mark::Panicked);
        let at = info.location().map(|at| format!("{}:{}", short_path(at.file()), at.line()));
        let me = self.me();
        let world = self.world();
        let entry = (at.unwrap_or_default(), text_of(info.payload()).to_owned());
        world.journal.panics.insert(me.index(), entry);
        if matches!(world.audience, Audience::Debugger) {
            kernel::say(&format!("{} {info}", world.threads.label(me)));
            if me.index() == 0 {
                stop_in_debugger();
            }
        }
    }

    /// A sentence on the panics of other threads, which are often what lies behind a finding.
    fn other_panics(&mut self, except: Option<usize>) -> String {
        let world = &*self.world();
        let others = world.journal.panics.iter().filter(|(thread, _)| Some(**thread) != except);
        let told = others.take(3).map(|(&thread, (at, text))| {
            let name = world.threads.label(ThreadId::new(thread));
            format!(" ({name} had panicked at {at}: {text})")
        });
        told.collect()
    }

    fn panicked(&mut self, text: &str) -> ! {
        let own = self.world().journal.panics.get(&0).filter(|(_, seen)| seen == text);
        let at = own.map(|(at, _)| at.clone());
        let place = at.as_ref().map(|at| format!(" at {at}")).unwrap_or_default();
        let text = text.lines().map(str::trim).collect::<Vec<_>>().join("; ");
        let message = format!("The test panicked{place}: {text}{}", self.other_panics(Some(0)));
        self.fail("panic", at.as_deref().unwrap_or("resumed"), message)
    }

    pub(crate) fn fail(&mut self, clause: &str, cause: &str, message: String) -> ! {
        self.end(Verdict::Broke(Violation::new(clause, cause, message)), None)
    }

    /// Where this thread is, if the run is traced. Looking it up takes as long as many runs.
    fn place(&mut self) -> String {
        let tracing = self.world().journal.is_tracing();
        if tracing { Stack::here().place().to_string() } else { String::new() }
    }

    /// `what` is a clause whose subject is this thread.
    pub(crate) fn crash(&mut self, cause: &str, what: &str) -> ! {
        let (me, place) = (self.me(), self.place());
        let world = self.world();
        let (name, said) = (world.threads.label(me), world.journal.last_words());
        let said = if said.is_empty() { said } else { format!(", after printing: {said}") };
        let message = format!("Thread {name} {what}{place}{said}{}", self.other_panics(None));
        self.fail("crash", cause, message)
    }

    pub(super) fn hang(&mut self, me: ThreadId) -> ! {
        let message = "The test can never finish: every thread is blocked, with no timeout.";
        let message = format!("{message}{}", self.other_panics(None));
        self.end(Verdict::Broke(Violation::new("hang", "blocked", message)), Some(me))
    }

    pub(super) fn livelock(&mut self) -> ! {
        let (me, limit) = (self.me(), self.world().pace.limit());
        let message = format!(
            "The test did not finish in {limit} steps of a fair schedule. If it needs more, raise \
             `max_steps` in its attribute.{}",
            self.other_panics(None)
        );
        self.end(Verdict::Broke(Violation::new("livelock", "steps", message)), Some(me))
    }

    /// The watchdog has seen this thread use the processor for long without a step.
    pub(super) fn spins(&mut self) -> ! {
        let me = self.me();
        let message = format!(
            "Thread {} computed for {} s without any operation that another thread could see.",
            self.world().threads.label(me),
            LONGEST_COMPUTATION.as_secs()
        );
        self.end(Verdict::Broke(Violation::new("livelock", "computation", message)), Some(me))
    }

    /// The watchdog has seen this thread asleep in the kernel.
    pub(super) fn is_stuck(&mut self) -> ! {
        let call = Stack::here().place().interrupted;
        self.refuse(&format!("{}, which blocked,", call.as_deref().unwrap_or("a system call")))
    }

    /// The program has made a call that the model cannot follow.
    pub(crate) fn refuse(&mut self, call: &str) -> ! {
        let me = self.me();
        let (name, place) = (self.world().threads.label(me), Stack::here().place());
        self.give_up(&format!("{call} is not modelled. Thread {name} called it{place}"))
    }

    pub(crate) fn give_up(&mut self, why: &str) -> ! {
        self.end(Verdict::LabFailed(why.to_owned()), None)
    }

    /// Asks each thread where it is. `me` is the caller, which the scheduler may have moved on from.
    fn hold_inquest(&mut self, me: ThreadId) {
        let mine = self.world().seats[me.index()];
        self.world().coroner = Some(mine);
        for seat in self.world().seats.clone() {
            match self.world().threads.all[seat.id().index()].ended {
                true => {}
                false if seat.id() == me => self.world().journal.testify(me),
                false => self.pass(seat, mine),
            }
        }
    }

    /// With `coroner`, the trace says where each thread is.
    fn end(&mut self, verdict: Verdict, coroner: Option<ThreadId>) -> ! {
        if let Audience::Parent(_, pulse) = self.world().audience {
            pulse.ending();
        }
        if let Some(me) = coroner.filter(|_| self.world().journal.is_tracing()) {
            self.hold_inquest(me);
        }
        let world = self.world();
        let Some(scheduler) = world.scheduler.take() else { kernel::exit(3) };
        let mut running = world.pace.resting.clone();
        running.extend(scheduler.runnable().iter().map(|&task| ThreadId(task)));
        let mut run = scheduler.finish(verdict, world.catalogue);
        world.faults.count_into(&mut run.coverage);
        run.trace = story::tell(&world.journal, &world.threads, &running);
        match &mut world.audience {
            Audience::Parent(pipe, _) => {
                let outcome =
                    Outcome { run, decisions: world.pace.decisions, spent: world.pace.spent };
                let sent = serde_json::to_vec(&outcome).map(|bytes| pipe.write_all(&bytes));
                kernel::exit(if matches!(sent, Ok(Ok(()))) { 0 } else { 3 })
            }
            Audience::Debugger => tell_person(&run),
        }
    }
}

/// Writes to the descriptor itself, since a thread that will never run again may hold std's lock.
fn tell_person(run: &Run) -> ! {
    let trace = run.trace.as_ref().map(ToString::to_string).unwrap_or_default();
    let (code, text) = match &run.verdict {
        Verdict::Passed => (0, "The recorded schedule does not fail.".to_owned()),
        Verdict::Broke(Violation { clause, cause, message }) => {
            (1, format!("{trace}\nFINDING {clause} ({cause}): {message}"))
        }
        other => (3, other.why_unjudged().unwrap_or_default().to_owned()),
    };
    kernel::say(&text);
    if code != 0 {
        stop_in_debugger();
    }
    kernel::exit(code)
}

fn stop_in_debugger() {
    // SAFETY: a debugger is attached, and takes the signal.
    unsafe { libc::raise(libc::SIGTRAP) };
}
