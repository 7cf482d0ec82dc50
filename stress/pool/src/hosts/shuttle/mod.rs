//! The pool on shuttle, to compare speeds. It has shuttle's threads, locks, condition variables,
//! atomics and schedulers, and keeps no trace.
//!
//! Shuttle's runner would have to own the loop over runs. This does what that does, with one pool of
//! stacks for all runs, and without the runner's metrics and spans.

mod host;
mod pipe;
mod steering;
mod world;

pub(crate) use steering::Steering;

use super::{Census, Conditions, LabHost, ORIGIN, rules};
use crate::note::{Item, Note};
use crate::sites::LabSite;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{Digest, ProbeId, Run, TaskId, Verdict, Violation};
use joggle_scenarios::FaultKind;
use shuttle::scheduler::Scheduler;
use shuttle::thread::JoinHandle;
use shuttle::{Config, FailurePersistence, MaxSteps};
use shuttle_engine::runtime::execution::Execution;
use shuttle_engine::runtime::thread::continuation::{CONTINUATION_POOL, ContinuationPool};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;
use std::time::{Duration, Instant};
use world::{Bed, Record, advance_to, after, block, masked, point, world};

/// The faults that shuttle cannot have. It takes a panic in one task for a panic in all, and a
/// stall overrules the scheduler.
pub(crate) const LEFT_OUT: [FaultKind; 2] = [FaultKind::Panic, FaultKind::Stall];

const STACK_BYTES: usize = 64 << 10;

thread_local! {
    static STACKS: ManuallyDrop<ContinuationPool> = ManuallyDrop::new(ContinuationPool::new());
    static STEERING: Cell<Option<Rc<RefCell<Steering>>>> = const { Cell::new(None) };
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Shuttle {}

impl Shuttle {
    /// Sets the scheduler of the next run, in place of the one in its plan.
    pub(crate) fn steer(steering: &Rc<RefCell<Steering>>) {
        STEERING.set(Some(Rc::clone(steering)));
    }
}

fn spawn(role: Option<&'static str>, body: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    // A run that fails is abandoned, and shuttle would drop the bodies that never began.
    let body = ManuallyDrop::new(body);
    masked(|| {
        let thread = shuttle::thread::spawn(move || ManuallyDrop::into_inner(body)());
        world(|world| world.threads.push(Record::with(role)));
        thread
    })
}

impl LabHost for Shuttle {
    const IS_SIMULATED: bool = true;

    fn execute(conditions: Conditions<'_>, main: impl FnOnce() + Send + 'static) -> Run {
        let _masked = alloc::enter(Mode::Masked);
        world(|world| world.reset(&conditions));
        let mut config = Config::new();
        config.stack_size = STACK_BYTES;
        config.failure_persistence = FailurePersistence::None;
        config.max_steps = MaxSteps::None;
        let steering = STEERING.take().expect("every run is steered");
        steering.borrow_mut().expect(conditions.budget.expected);
        let schedule = steering.borrow_mut().new_execution().expect("the iterations never end");
        let run = || Execution::new(steering, schedule).run(&config, main, Location::caller());
        let ended =
            STACKS.with(|pool| catch_unwind(AssertUnwindSafe(|| CONTINUATION_POOL.set(pool, run))));
        world(|world| {
            let violation = world.violation.take().or(ended.err().map(|_| rules::escaped_panic()));
            let injector = world.injector.take().expect("a run was under way");
            Run {
                verdict: violation.map_or(Verdict::Passed, Verdict::Broke),
                digest: Digest::default(),
                steps: world.steps,
                coverage: injector.finish(conditions.catalogue).0,
                plan: None,
                trace: None,
            }
        })
    }

    fn fail(violation: Violation) -> ! {
        world(|world| world.violation = Some(violation));
        point();
        unreachable!("a run that has ended is never resumed")
    }

    fn start(_: Item, body: impl FnOnce() + Send + 'static) {
        spawn(None, body);
    }

    #[inline]
    fn current() -> TaskId {
        TaskId(world(|world| world.current) as u32)
    }

    fn role() -> Option<&'static str> {
        world(|world| world.me().role)
    }

    fn point() {
        point();
    }

    fn park(_: &'static str) {
        block(Bed::Park, None);
    }

    fn unpark(thread: TaskId) {
        world(|world| world.wake(|task, bed, _| task == thread.index() && bed == Bed::Park));
    }

    fn sleep(time: Duration) {
        block(Bed::Time, after(Some(time)));
    }

    fn settle() {
        loop {
            world(|world| world.is_settling = true);
            point();
            world(|world| world.is_settling = false);
            // A timer that fired while its thread was on the way into a wait has to fire again.
            if !advance_to(Duration::ZERO) {
                return;
            }
        }
    }

    fn next_timer() -> Option<Instant> {
        Some(*ORIGIN + world(|world| world.threads.iter().filter_map(|it| it.until).min())?)
    }

    fn advance_to(moment: Instant) {
        advance_to(moment.duration_since(*ORIGIN));
    }

    fn calm() {
        world(|world| world.injector().stop());
    }

    #[inline]
    fn note(_: Note) {}

    #[inline]
    fn fires(site: LabSite) -> bool {
        world(|world| world.injector().fires(site.into()))
    }

    fn probe(probe: ProbeId) {
        world(|world| world.injector().probe(probe));
    }

    #[inline]
    fn holds_lock() -> bool {
        world(|world| world.me().locks > 0)
    }

    fn is_readable(fd: &Self::Fd) -> bool {
        fd.is_readable()
    }

    fn census() -> Census {
        world(|world| Census {
            workers: world.threads.iter().filter(|thread| thread.role.is_some()).count(),
            descriptors: world.pipes.iter().flat_map(|pipe| pipe.is_open).filter(|&it| it).count(),
            refusals: world.refusals,
        })
    }

    fn other_workers(role: &str) -> usize {
        world(|world| {
            let others = world.threads.iter().enumerate().filter(|it| it.0 != world.current);
            others.filter(|(_, thread)| thread.role == Some(role)).count()
        })
    }
}
