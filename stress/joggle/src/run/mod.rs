//! One run of a test, in a process of its own.

mod baton;
mod ending;
mod faults;
mod journal;
pub(crate) mod ledger;
mod op;
mod pace;
mod place;
pub(crate) mod pulse;
mod schedule;
pub(crate) mod signals;
mod stint;
mod story;

pub(crate) use baton::{Baton, Seat};
pub(crate) use ending::Outcome;
pub(crate) use faults::{catalogue, fault_named};
pub(crate) use op::{Object, Op, ThreadId};

use crate::marked::Test;
use crate::model::{descriptors, futex, heap, machine, readiness, threads, timers};
use joggle_engine::{Budget, Catalogue, Detail, Plan, Purpose, Scheduler, Seed, Stream};
use pulse::Pulse;
use std::fs::File;
use std::ops::Range;

/// What a run is to do.
pub(crate) struct Brief<'a> {
    pub(crate) test: &'static Test,
    pub(crate) catalogue: &'static Catalogue,
    /// Decides what the test gets from `getrandom` and the clock.
    pub(crate) entropy: Seed,
    pub(crate) plan: &'a Plan,
    pub(crate) detail: Detail,
    /// The steps to show, if the run is to give a trace.
    pub(crate) window: Range<u64>,
    /// How many decisions a typical run has.
    pub(crate) expected: u64,
    pub(crate) max_steps: u64,
}

/// Who hears how a run ends.
pub(crate) enum Audience {
    /// The process that forked this one, through a pipe.
    Parent(File, &'static Pulse),
    /// A person at a debugger, who also sees what the test prints.
    Debugger,
}

/// Everything about the run. Only the holder of the [`Baton`] can reach it.
pub(crate) struct World {
    test: &'static Test,
    catalogue: &'static Catalogue,
    audience: Audience,
    /// Until the run ends.
    scheduler: Option<Scheduler>,
    seats: Vec<Seat>,
    /// The thread that is ending the run, while it asks the others where they are.
    coroner: Option<Seat>,
    pace: pace::Pace,
    stint: stint::Stint,
    pub(crate) faults: faults::Faults,
    pub(crate) journal: journal::Journal,
    pub(crate) ledger: ledger::Ledger,
    pub(crate) machine: machine::Machine,
    pub(crate) heap: heap::Heap,
    pub(crate) threads: threads::Threads,
    pub(crate) futexes: Vec<futex::Waiter>,
    pub(crate) descriptors: descriptors::Table,
    pub(crate) readiness: readiness::Readiness,
    pub(crate) timers: Vec<timers::Timer>,
}

/// Proof that this process has been prepared. It holds the test's thread.
#[derive(Clone, Copy)]
pub(crate) struct Ready(threads::Request);

/// Readies this process, and so all that it forks, to run `test`.
pub(crate) fn prepare(test: &Test) -> Result<Ready, String> {
    // SAFETY: the harness runs no other test in this process. With backtraces on, an error type
    // that captures one would make a run depend on the shell that started it.
    unsafe {
        std::env::set_var("RUST_BACKTRACE", "0");
        std::env::set_var("RUST_LIB_BACKTRACE", "0");
    }
    heap::reserve().map_err(|error| format!("cannot reserve addresses for the heap: {error:?}"))?;
    // std makes this buffer on first use, which would look like a leak.
    drop(std::io::stdout().lock());
    place::install(test.file);
    threads::install();
    signals::install();
    ending::install();
    let thread = threads::prepare(test.name(), ending::test_thread);
    thread.map(Ready).ok_or("the hooks are not linked in place of libc's functions".to_owned())
}

/// Runs the test and ends the process.
pub(crate) fn perform(ready: Ready, brief: &Brief<'_>, audience: Audience) -> ! {
    let &Brief { test, catalogue, .. } = brief;
    let mut stream = Stream::new(brief.entropy, Purpose::Workload);
    let machine = machine::Machine::new(test.options.cpus as usize, stream.word());
    let faults = faults::Faults::new(test, &mut stream);
    // A run's length varies by orders of magnitude with what it does, so `Pace` keeps the budget.
    let budget = Budget { expected: brief.expected, hostile: u64::MAX, fair: u64::MAX };
    let detail = brief.detail.min(Detail::Plan);
    let scheduler = Scheduler::new(brief.plan, detail, budget, catalogue, |site| faults.rate(site));
    let window = (brief.detail == Detail::Trace).then(|| brief.window.clone());
    let world = World {
        test,
        catalogue,
        scheduler: Some(scheduler),
        seats: Vec::new(),
        coroner: None,
        pace: pace::Pace::new(brief.max_steps, &mut stream),
        stint: stint::Stint::new(&brief.plan.schedule, &mut stream),
        faults,
        ledger: ledger::Ledger::new(window.is_some()),
        journal: journal::Journal::new(window, matches!(audience, Audience::Debugger)),
        audience,
        machine,
        heap: heap::Heap::default(),
        threads: threads::Threads::default(),
        futexes: Vec::new(),
        descriptors: descriptors::Table::default(),
        readiness: readiness::Readiness::default(),
        timers: Vec::new(),
    };
    // This thread's own thread-locals have a history, so the test gets a new one.
    Baton::found(world).start(ready.0)
}
