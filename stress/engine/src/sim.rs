//! Runs the tasks of a [`Scheduler`] as coroutines on the calling thread.
//!
//! A run that fails is abandoned where it stands: its coroutines are never resumed or unwound,
//! because a destructor that reached a scheduling point during a forced unwind would abort. What
//! they own is leaked, so a process that has seen many failures should be replaced.
//!
//! All coroutines share `thread::panicking()` and every thread-local.

use crate::ids::{TaskId, USUAL_TASKS};
use crate::scheduler::{Next, Scheduler};
use crate::status::heartbeat;
use crate::subject::Violation;
use corosensei::stack::DefaultStack;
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

type Task = Coroutine<(), Next, Option<Next>, DefaultStack>;

thread_local! {
    /// Empty between runs. With no destructor, a use does not have to check that it is still there.
    static SCHEDULER: ManuallyDrop<RefCell<Option<Scheduler>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
    /// The way out of the coroutine that is running.
    static YIELDER: Cell<Option<NonNull<Yielder<(), Next>>>> = const { Cell::new(None) };
    /// New tasks, until [`drive`] moves them into its own list.
    static SPAWNED: RefCell<Vec<Option<Task>>> = const { RefCell::new(Vec::new()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
    static EARLY_END: Cell<Option<End>> = const { Cell::new(None) };
}

/// Runs `main`, and the tasks that it spawns, to the end.
///
/// # Safety
///
/// A run that ends as anything but [`End::Done`] reuses the stacks of its unfinished tasks without
/// running their destructors. So nothing that is used after the run may point into a task's stack:
/// a task must not reach a scheduling point inside [`std::thread::scope`], or while a value pinned
/// on its stack is linked into something that outlives the run. If this function itself panics, the
/// thread must not use this module again.
///
/// ```compile_fail,E0133
/// fn careless(scheduler: joggle_engine::Scheduler) {
///     joggle_engine::sim::run(scheduler, || {});
/// }
/// ```
pub unsafe fn run(scheduler: Scheduler, main: impl FnOnce() + 'static) -> (Scheduler, End) {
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
        // SAFETY: the caller promises that nothing uses the stack again.
        unsafe { task.force_reset() };
        SPARE_STACKS.with_borrow_mut(|spare| spare.push(task.into_stack()));
    }
    (SCHEDULER.with(|slot| slot.take()).expect("only `run` removes the scheduler"), end)
}

fn admit(tasks: &mut Vec<Option<Task>>) {
    SPAWNED.with_borrow_mut(|spawned| tasks.append(spawned));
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
    let stack = SPARE_STACKS
        .with_borrow_mut(Vec::pop)
        .map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)?;
    // Boxed, because a coroutine's closure may be no larger than a kilobyte.
    let body = Box::new(body);
    let task = Task::with_stack(stack, |yielder, ()| {
        YIELDER.set(Some(NonNull::from(yielder)));
        // The payload is leaked because its destructor could panic again.
        catch_unwind(AssertUnwindSafe(body)).map_err(std::mem::forget).ok()?;
        Some(with(Scheduler::exit))
    });
    SPAWNED.with_borrow_mut(|spawned| spawned.push(Some(task)));
    Ok(id)
}

/// A scheduling point: asks the scheduler who is next, and returns when that is the caller.
#[inline]
pub fn switch(ask: impl FnOnce(&mut Scheduler) -> Next) {
    heartbeat();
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
