//! What the threads of one run share, and each thread's own view of it.

use super::jitter::{Jitter, Perturbation};
use super::readiness::Readiness;
use super::recorder::Recorder;
use super::table::{Address, Progress, Sleep, Status, ThreadTable, Until};
use crate::catalogue::{Effect, Fault, LabSite};
use crate::hosts::clock::{YIELD, saturating_add};
use crate::hosts::lab_host::{Conditions, lock};
use crate::hosts::rules;
use crate::note::Note;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{Budget, Purpose, Schedule, Seed, Stream, TaskId, Verdict};
use joggle_pool::failpoint::Site;
use joggle_pool::host::Errno;
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::ops::Deref;
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// The native host.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Native {}

/// What the threads of one run share.
pub(super) struct RunState {
    pub(super) state: Mutex<State>,
    /// Notified when the run ends, and when a thread wants a signal.
    pub(super) watchdog: Condvar,
    /// Scheduling points so far.
    pub(super) points: AtomicU64,
    pub(super) readiness: Readiness,
    pub(super) pipe_capacity: usize,
    pub(super) uptime: u64,
    budget: Budget,
}

pub(super) struct State {
    pub(super) table: ThreadTable,
    pub(super) recorder: Recorder,
    /// Once this is set, any thread that locks the state stops for good.
    pub(super) verdict: Option<Verdict>,
    /// Each new thread's jitter is split from this.
    pub(super) jitter: Jitter,
    pub(super) lab_threads: Vec<JoinHandle<()>>,
    pub(super) descriptors: usize,
    pub(super) refusals: usize,
    pub(super) swallow_wake: bool,
}

pub(super) type Locked<'a> = MutexGuard<'a, State>;

impl RunState {
    pub(super) fn new(conditions: &Conditions<'_>) -> Self {
        let seed = match conditions.plan.schedule {
            Schedule::Seeded(seed) | Schedule::Strategy(_, seed) => seed,
            Schedule::Scripted(_) => Seed(0),
        };
        let mut stream = Stream::new(seed, Purpose::Schedule);
        Self {
            readiness: *stream.pick(&Readiness::ALL),
            state: Mutex::new(State {
                table: ThreadTable::default(),
                recorder: Recorder::new(conditions),
                verdict: None,
                jitter: Jitter::new(stream),
                lab_threads: Vec::new(),
                descriptors: 0,
                refusals: 0,
                swallow_wake: conditions.swallow_wake,
            }),
            watchdog: Condvar::new(),
            points: AtomicU64::new(0),
            pipe_capacity: conditions.pipe_capacity,
            uptime: conditions.uptime,
            budget: conditions.budget,
        }
    }

    /// Ends the run, unless it already has a verdict.
    pub(super) fn conclude(&self, state: &mut State, verdict: Verdict) {
        state.verdict.get_or_insert(verdict);
        self.watchdog.notify_one();
    }
}

/// One thread of a run.
pub(super) struct ThreadContext {
    pub(super) run: Arc<RunState>,
    pub(super) task: TaskId,
    pub(super) role: Option<&'static str>,
    pub(super) resumed: Arc<Condvar>,
    pub(super) jitter: RefCell<Jitter>,
    /// The pool's locks that it holds.
    pub(super) locks: RefCell<Vec<Address>>,
    /// The fault of the failpoint that it has just passed.
    pub(super) pending: Cell<Option<Errno>>,
}

thread_local! {
    static CONTEXT: OnceCell<Rc<ThreadContext>> = const { OnceCell::new() };
}

/// The calling thread's context. While it is held, the thread's allocations are not counted.
pub(super) struct Current {
    context: Rc<ThreadContext>,
    _masked: alloc::ModeGuard,
}

impl Deref for Current {
    type Target = ThreadContext;

    fn deref(&self) -> &ThreadContext {
        &self.context
    }
}

pub(super) fn current() -> Current {
    let context = CONTEXT.with(|context| context.get().cloned());
    let context = context.expect("only the threads of a run call the native host");
    Current { context, _masked: alloc::enter(Mode::Masked) }
}

/// Parks the caller for good if the run has ended. Its threads cannot be unwound.
pub(super) fn unless_over(state: Locked<'_>) -> Locked<'_> {
    if state.verdict.is_none() {
        return state;
    }
    drop(state);
    loop {
        thread::park();
    }
}

impl ThreadContext {
    pub(super) fn install(self) {
        CONTEXT.with(|cx| _ = cx.set(Rc::new(self)));
    }

    pub(super) fn state(&self) -> Locked<'_> {
        unless_over(lock(&self.run.state))
    }

    pub(super) fn end_run(&self, verdict: Verdict) -> ! {
        self.run.conclude(&mut self.state(), verdict);
        drop(self.state());
        unreachable!("the run is over")
    }

    /// The machine, and not an injected fault, has refused the lab something.
    pub(super) fn give_up(&self, what: &str, errno: impl fmt::Display) -> ! {
        self.end_run(Verdict::LabFailed(format!("the native host could not {what}: {errno}")))
    }

    pub(super) fn note(&self, note: Note) {
        self.state().recorder.step(self.task, note, None);
    }

    /// Adds a step with the pool's source location.
    #[track_caller]
    pub(super) fn step(&self, note: Note) {
        self.state().recorder.step(self.task, note, Some(Location::caller()));
    }

    pub(super) fn fires(&self, site: LabSite) -> bool {
        let recorder = &mut self.state().recorder;
        let fires = recorder.fires(site.into());
        if fires {
            recorder.step(self.task, site.note(), None);
        }
        fires
    }

    /// Makes the fault of a failpoint real, or leaves that to the call that follows.
    #[track_caller]
    pub(super) fn inject(&self, site: Site) {
        let fault = Fault::of(site);
        self.step(fault.note);
        self.state().refusals += usize::from(fault.is_refusal());
        match fault.effect {
            Effect::Stall => self.hold(Status::Stalled),
            Effect::NullAllocation => alloc::fail_after(Some(0)),
            Effect::FailCall(errno) => self.pending.set(Some(errno)),
        }
    }

    /// A scheduling point, where the jitter may delay the thread.
    ///
    /// Many points do not prove a livelock, because the thread that would end it may be waiting for a
    /// core. So a run over its budget continues in rounds of one step per thread, and counts those.
    pub(super) fn point(&self) {
        rules::check_allocations::<Native>();
        let Budget { hostile, fair, .. } = self.run.budget;
        if self.run.points.fetch_add(1, Relaxed) > hostile + fair {
            let mut state = self.state();
            state.recorder.calm();
            state.table.rounds_left.get_or_insert(fair);
            drop(state);
            self.hold(Status::Stalled);
            // A spin that is bounded by time must end within the rounds.
            return thread::sleep(YIELD);
        }
        let perturbation = self.jitter.borrow_mut().draw();
        match perturbation {
            Some(Perturbation::Stall) => self.hold(Status::Stalled),
            Some(Perturbation::Delay(delay)) => delay.pass(),
            None => {}
        }
    }

    /// Records that this thread is about to stop, and ends the run if no thread can continue.
    pub(super) fn suspend(&self, state: &mut State, status: Status) {
        let task = state.table.task(self.task);
        task.status = status;
        task.locks.clone_from(&self.locks.borrow());
        let verdict = match state.table.review() {
            Progress::GoesOn => return,
            Progress::Done => Verdict::Passed,
            Progress::Hang => Verdict::Broke(rules::hang()),
            Progress::Livelock => Verdict::Broke(rules::livelock()),
        };
        self.run.conclude(state, verdict);
    }

    /// Waits until another thread sets this one running.
    pub(super) fn hold(&self, status: Status) {
        self.hold_locked(self.state(), status);
    }

    pub(super) fn hold_locked(&self, mut state: Locked<'_>, status: Status) {
        self.suspend(&mut state, status);
        let is_held =
            |state: &mut State| !matches!(state.table.task(self.task).status, Status::Running);
        drop(unless_over(
            self.resumed.wait_while(state, is_held).unwrap_or_else(PoisonError::into_inner),
        ));
    }

    /// Makes a call that blocks, and returns only for the reason that `sleep` gives.
    pub(super) fn sleep_in<R>(&self, sleep: Sleep, call: impl FnOnce() -> R) -> R {
        let wants_signal = matches!(sleep.until, Until::Readable { interrupt: Some(_), .. });
        self.suspend(&mut self.state(), Status::Asleep(sleep));
        if wants_signal {
            self.run.watchdog.notify_one();
        }
        let result = call();
        self.state().table.task(self.task).status = Status::Running;
        result
    }

    pub(super) fn sleep_until(&self, moment: Instant) {
        let (what, timer) = ("time to pass", Some(moment));
        self.sleep_in(Sleep { what, until: Until::Nothing, timer, at: None }, || {
            thread::sleep(moment.saturating_duration_since(Instant::now()));
        });
    }
}

/// When a timeout that starts now ends.
pub(super) fn after(timeout: Option<Duration>) -> Option<Instant> {
    Some(saturating_add(Instant::now(), timeout?))
}

/// What is left of a timeout.
pub(super) fn left(timer: Option<Instant>) -> Option<Duration> {
    timer.map(|timer| timer.saturating_duration_since(Instant::now()))
}
