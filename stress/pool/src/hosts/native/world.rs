//! What the threads of one run share, and each thread's own view of it.

use super::Native;
use super::board::{Address, At, Board, Outlook, Sleep, Status, Until};
use super::jitter::{Jitter, Nudge};
use super::journal::Journal;
use super::watch::Watch;
use crate::hosts::{Conditions, YIELD, lock, rules};
use crate::note::Note;
use crate::sites::{self, LabSite};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{Budget, Purpose, Schedule, Seed, Stream, TaskId, Verdict};
use joggle_pool::failpoint::Site;
use joggle_pool::host::Errno;
use joggle_scenarios::FaultKind;
use std::cell::{Cell, OnceCell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub(super) struct World {
    pub(super) state: Mutex<State>,
    /// Rung when the run ends, and when a thread wants a signal.
    pub(super) watchdog: Condvar,
    /// Scheduling points so far.
    pub(super) points: AtomicU64,
    pub(super) watch: Watch,
    pub(super) pipe_capacity: usize,
    budget: Budget,
}

pub(super) struct State {
    pub(super) board: Board,
    pub(super) journal: Journal,
    /// Once it is set, each thread that comes here stops for good.
    pub(super) verdict: Option<Verdict>,
    /// What each new thread takes its own from.
    pub(super) jitter: Jitter,
    pub(super) lab_threads: Vec<JoinHandle<()>>,
    pub(super) descriptors: usize,
    pub(super) refusals: usize,
    pub(super) swallow_wake: bool,
}

pub(super) type Locked<'a> = MutexGuard<'a, State>;

impl World {
    pub(super) fn new(conditions: &Conditions<'_>) -> Self {
        let seed = match conditions.plan.schedule {
            Schedule::Seeded(seed) | Schedule::Strategy(_, seed) => seed,
            Schedule::Scripted(_) => Seed(0),
        };
        let mut stream = Stream::new(seed, Purpose::Schedule);
        Self {
            watch: *stream.pick(&Watch::ALL),
            state: Mutex::new(State {
                board: Board::default(),
                journal: Journal::new(conditions),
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
            budget: conditions.budget,
        }
    }

    /// The first verdict stands.
    pub(super) fn conclude(&self, state: &mut State, verdict: Verdict) {
        state.verdict.get_or_insert(verdict);
        self.watchdog.notify_one();
    }
}

/// One thread of a run.
pub(super) struct Me {
    pub(super) world: Arc<World>,
    pub(super) task: TaskId,
    pub(super) role: Option<&'static str>,
    pub(super) bell: Arc<Condvar>,
    pub(super) jitter: RefCell<Jitter>,
    /// The pool's locks that it holds.
    pub(super) locks: RefCell<Vec<Address>>,
    /// The fault of the failpoint that it has just passed.
    pub(super) pending: Cell<Option<Errno>>,
}

thread_local! {
    static ME: OnceCell<Me> = const { OnceCell::new() };
}

/// Does the host's work for the calling thread, with its allocations masked.
#[inline]
pub(super) fn me<R>(action: impl FnOnce(&Me) -> R) -> R {
    let _masked = alloc::enter(Mode::Masked);
    ME.with(|me| action(me.get().expect("only the threads of a run call the native host")))
}

/// The threads of a failed run cannot be unwound, so they stay here until the process is replaced.
pub(super) fn unless_over(state: Locked<'_>) -> Locked<'_> {
    if state.verdict.is_none() {
        return state;
    }
    drop(state);
    loop {
        thread::park();
    }
}

impl Me {
    pub(super) fn install(self) {
        ME.with(|me| _ = me.set(self));
    }

    pub(super) fn state(&self) -> Locked<'_> {
        unless_over(lock(&self.world.state))
    }

    pub(super) fn end_run(&self, verdict: Verdict) -> ! {
        self.world.conclude(&mut self.state(), verdict);
        drop(self.state());
        unreachable!("the run is over")
    }

    /// The machine, and not an injected fault, has refused the lab something.
    pub(super) fn give_up(&self, what: &str, errno: Errno) -> ! {
        self.end_run(Verdict::LabFailed(format!("the native host could not {what}: {errno}")))
    }

    pub(super) fn note(&self, note: Note) {
        self.state().journal.step(self.task, note, None);
    }

    /// Adds a step with the pool's source location.
    pub(super) fn step(&self, note: Note, at: At) {
        self.state().journal.step(self.task, note, Some(at));
    }

    pub(super) fn fires(&self, site: LabSite) -> bool {
        let journal = &mut self.state().journal;
        let fires = journal.fires(site.into());
        if fires {
            journal.step(self.task, site.note(), None);
        }
        fires
    }

    /// Makes the fault of a failpoint real, or leaves that to the call that follows.
    pub(super) fn inject(&self, site: Site, at: At) {
        self.step(sites::note_of(site), at);
        let kind = sites::kind_of(site);
        match kind {
            FaultKind::Stall => return self.hold(Status::Stalled),
            FaultKind::Alloc => alloc::fail_after(Some(0)),
            _ => self.pending.set(site.usual_errno()),
        }
        self.state().refusals += usize::from(kind != FaultKind::Eintr);
    }

    /// A place where the schedule may be disturbed.
    ///
    /// A count of these cannot prove a livelock, since the thread that would end it may be waiting
    /// for a core. So a run that is over its budget goes on in lockstep, where each thread takes
    /// one step a round, and it is the rounds that are counted.
    pub(super) fn point(&self) {
        rules::check_allocations::<Native>();
        let Budget { hostile, fair, .. } = self.world.budget;
        if self.world.points.fetch_add(1, Relaxed) > hostile + fair {
            let mut state = self.state();
            state.journal.calm();
            state.board.rounds_left.get_or_insert(fair);
            drop(state);
            self.hold(Status::Stalled);
            // A spin that is bounded by time must end within the rounds.
            return thread::sleep(YIELD);
        }
        let nudge = self.jitter.borrow_mut().draw();
        match nudge {
            Some(Nudge::Stall) => self.hold(Status::Stalled),
            Some(Nudge::Delay(delay)) => delay.pass(),
            None => {}
        }
    }

    /// Stops running, as far as the board is concerned.
    pub(super) fn suspend(&self, state: &mut State, status: Status) {
        let task = state.board.task(self.task);
        task.status = status;
        task.locks.clone_from(&self.locks.borrow());
        let verdict = match state.board.review() {
            Outlook::GoesOn => return,
            Outlook::Done => Verdict::Passed,
            Outlook::Hang => Verdict::Broke(rules::hang()),
            Outlook::Livelock => Verdict::Broke(rules::livelock()),
        };
        self.world.conclude(state, verdict);
    }

    /// Waits until another thread sets this one running.
    pub(super) fn hold(&self, status: Status) {
        self.hold_locked(self.state(), status);
    }

    pub(super) fn hold_locked(&self, mut state: Locked<'_>, status: Status) {
        self.suspend(&mut state, status);
        let is_held =
            |state: &mut State| !matches!(state.board.task(self.task).status, Status::Running);
        drop(unless_over(
            self.bell.wait_while(state, is_held).unwrap_or_else(PoisonError::into_inner),
        ));
    }

    /// Makes a call that blocks, and returns only for the reason that `sleep` gives.
    pub(super) fn sleep_in<R>(&self, sleep: Sleep, call: impl FnOnce() -> R) -> R {
        let wants_signal = matches!(sleep.until, Until::Readable { interrupt: Some(_), .. });
        self.suspend(&mut self.state(), Status::Asleep(sleep));
        if wants_signal {
            self.world.watchdog.notify_one();
        }
        let result = call();
        self.state().board.task(self.task).status = Status::Running;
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
    Instant::now().checked_add(timeout?)
}

/// What is left of a timeout.
pub(super) fn left(timer: Option<Instant>) -> Option<Duration> {
    timer.map(|timer| timer.saturating_duration_since(Instant::now()))
}
