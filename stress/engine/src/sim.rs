//! Runs the tasks of a [`Scheduler`] as coroutines on the calling thread.
//!
//! A run that fails is abandoned where it stands: its coroutines are never resumed or unwound,
//! because a destructor that reached a scheduling point during a forced unwind would abort. What
//! they own is leaked, so a process that has seen many failures should be replaced.
//!
//! All coroutines share `thread::panicking()` and every thread-local.

use crate::ids::{TaskId, USUAL_TASKS};
use crate::scheduler::{Next, Scheduler};
use crate::subject::Violation;
use corosensei::stack::{DefaultStack, Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

/// Address space only: a page costs memory once it is touched. Debug builds need the room.
const STACK_BYTES: usize = 512 << 10;

/// How a simulation ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    /// Every task ended.
    Done,
    /// No task can run, and some have not ended.
    Hang,
    /// The step budget ran out.
    Livelock,
    /// A panic unwound out of this task.
    Panicked(TaskId),
    /// A task called [`stop`].
    Stopped(Violation),
    /// A stack could not be mapped.
    NoStack(String),
}

type Task = Coroutine<(), Next, Option<Next>, Staggered>;

/// A stack that begins some way into its first page. The busy ends of stacks that all began on a
/// page boundary would compete for the same few sets of the cache.
struct Staggered {
    mapping: DefaultStack,
    base: StackPointer,
}

impl Staggered {
    fn new(task: TaskId) -> std::io::Result<Self> {
        let mapping = DefaultStack::new(STACK_BYTES)?;
        let base = mapping.base().get() - task.index() * 1600 % 4096;
        Ok(Self { base: StackPointer::new(base).expect("it is inside the mapping"), mapping })
    }
}

// SAFETY: this is the mapping with its guard page, less a multiple of 64 bytes that is below a page.
unsafe impl Stack for Staggered {
    #[inline]
    fn base(&self) -> StackPointer {
        self.base
    }

    #[inline]
    fn limit(&self) -> StackPointer {
        self.mapping.limit()
    }
}

thread_local! {
    /// Empty between runs. With no destructor, a use does not have to check that it is still there.
    static SCHEDULER: ManuallyDrop<RefCell<Option<Scheduler>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
    /// The way out of the coroutine that is running.
    static YIELDER: Cell<Option<NonNull<Yielder<(), Next>>>> = const { Cell::new(None) };
    /// The latest tasks, which [`drive`] takes over when it first needs one.
    static NEWCOMERS: RefCell<Vec<Option<Task>>> = const { RefCell::new(Vec::new()) };
    static SPARE_STACKS: RefCell<Vec<Staggered>> = const { RefCell::new(Vec::new()) };
    static EARLY_END: Cell<Option<End>> = const { Cell::new(None) };
}

/// Runs `main`, and the tasks that it spawns, to the end.
pub fn run(scheduler: Scheduler, main: impl FnOnce() + 'static) -> (Scheduler, End) {
    SCHEDULER.with(|slot| {
        assert!(slot.borrow().is_none(), "simulations do not nest");
        *slot.borrow_mut() = Some(scheduler);
    });
    let mut tasks = Vec::with_capacity(USUAL_TASKS);
    let end = match try_spawn("main", main) {
        Ok(first) => drive(&mut tasks, first),
        Err(error) => End::NoStack(error.to_string()),
    };
    YIELDER.set(None);
    admit(&mut tasks);
    for mut task in tasks.into_iter().flatten() {
        // SAFETY: nothing on the stack is used again. Tasks borrow nothing from each other's
        // stacks, since their closures are `'static`, and all of them are abandoned together.
        unsafe { task.force_reset() };
        SPARE_STACKS.with_borrow_mut(|spare| spare.push(task.into_stack()));
    }
    (SCHEDULER.with(|slot| slot.take()).expect("only `run` removes the scheduler"), end)
}

fn admit(tasks: &mut Vec<Option<Task>>) {
    NEWCOMERS.with_borrow_mut(|newcomers| tasks.append(newcomers));
}

/// `tasks` is by number, with `None` for those that have ended.
fn drive(tasks: &mut Vec<Option<Task>>, mut id: TaskId) -> End {
    loop {
        if id.index() >= tasks.len() {
            admit(tasks);
        }
        let slot = &mut tasks[id.index()];
        let task = slot.as_mut().expect("the scheduler names only tasks that have not ended");
        let next = match task.resume(()) {
            CoroutineResult::Yield(next) => next,
            CoroutineResult::Return(next) => {
                SPARE_STACKS
                    .with_borrow_mut(|spare| spare.extend(slot.take().map(Task::into_stack)));
                let Some(next) = next else { return End::Panicked(id) };
                next
            }
        };
        id = match next {
            Next::Run(id) => id,
            Next::Done => return EARLY_END.take().unwrap_or(End::Done),
            Next::Hang => return End::Hang,
            Next::Livelock => return End::Livelock,
        };
    }
}

/// Uses the scheduler of the running simulation. `action` must not reach a scheduling point.
#[inline(always)]
pub fn with<R>(action: impl FnOnce(&mut Scheduler) -> R) -> R {
    // Unlike `with`, `try_with` is inlined however the crate is split up for compiling.
    SCHEDULER
        .try_with(|slot| action(slot.borrow_mut().as_mut().expect("no simulation is running")))
        .expect("the slot has no destructor")
}

/// Starts a task.
pub fn spawn(name: impl Display, body: impl FnOnce() + 'static) -> TaskId {
    try_spawn(name, body).unwrap_or_else(|error| end_early(End::NoStack(error.to_string())))
}

fn try_spawn(name: impl Display, body: impl FnOnce() + 'static) -> std::io::Result<TaskId> {
    let id = with(|scheduler| scheduler.spawn(name));
    let stack = SPARE_STACKS.with_borrow_mut(Vec::pop).map_or_else(|| Staggered::new(id), Ok)?;
    // Boxed, because a coroutine's closure may be no larger than a kilobyte.
    let body = Box::new(body);
    let task = Task::with_stack(stack, |yielder, ()| {
        YIELDER.set(Some(NonNull::from(yielder)));
        // The payload is leaked because its destructor could panic again.
        catch_unwind(AssertUnwindSafe(body)).map_err(std::mem::forget).ok()?;
        Some(with(Scheduler::exit))
    });
    NEWCOMERS.with_borrow_mut(|newcomers| newcomers.push(Some(task)));
    Ok(id)
}

/// A scheduling point: asks the scheduler who is next, and returns when that is the caller.
#[inline]
pub fn switch(ask: impl FnOnce(&mut Scheduler) -> Next) {
    let (caller, next) = with(|scheduler| (scheduler.current(), ask(scheduler)));
    if next != Next::Run(caller) {
        suspend(next);
    }
}

/// Ends the run at once with a violation.
pub fn stop(violation: Violation) -> ! {
    end_early(End::Stopped(violation))
}

fn end_early(end: End) -> ! {
    EARLY_END.set(Some(end));
    suspend(Next::Done);
    unreachable!("a run that has ended is never resumed")
}

#[inline]
fn suspend(next: Next) {
    let yielder = YIELDER.get().expect("only a task can be suspended");
    // SAFETY: each task stores its own yielder whenever it gains control, and the yielder lives on
    // that task's stack for as long as the task does.
    unsafe { yielder.as_ref() }.suspend(next);
    YIELDER.set(Some(yielder));
}
