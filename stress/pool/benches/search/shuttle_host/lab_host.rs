//! The calls with which the lab steers and watches a run, on shuttle.

use super::scheduler::SchedulerBySize;
use super::world::{BlockedOn, Record, Shuttle, advance_to, after, block, masked, point, world};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{Digest, ProbeId, Run, TaskId, Verdict, Violation};
use joggle_pool_lab::catalogue::sites::LabSite;
use joggle_pool_lab::hosts::{Conditions, HostResources, LabHost, ORIGIN, rules, saturating_add};
use joggle_pool_lab::{Item, Note};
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

/// The faults that shuttle cannot have. It takes a panic in one task for a panic in all, and a
/// stall overrules the scheduler.
pub(crate) const LEFT_OUT: [FaultKind; 2] = [FaultKind::Panic, FaultKind::Stall];

const STACK_BYTES: usize = 64 << 10;

thread_local! {
    static STACKS: ManuallyDrop<ContinuationPool> = ManuallyDrop::new(ContinuationPool::new());
    static NEXT_SCHEDULER: Cell<Option<Rc<RefCell<SchedulerBySize>>>> = const { Cell::new(None) };
}

impl Shuttle {
    /// Sets the scheduler of the next run, in place of the one in its plan.
    pub(crate) fn use_next(scheduler: &Rc<RefCell<SchedulerBySize>>) {
        NEXT_SCHEDULER.set(Some(Rc::clone(scheduler)));
    }
}

pub(super) fn spawn(
    role: Option<&'static str>,
    body: impl FnOnce() + Send + 'static,
) -> JoinHandle<()> {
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
        let scheduler = NEXT_SCHEDULER.take().expect("every run is given a scheduler");
        scheduler.borrow_mut().expect(conditions.budget.expected);
        let schedule = scheduler.borrow_mut().new_execution().expect("the iterations never end");
        let run = || Execution::new(scheduler, schedule).run(&config, main, Location::caller());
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
        block(BlockedOn::Park, None);
    }

    fn unpark(thread: TaskId) {
        world(|world| {
            world
                .wake(|task, blocked_on, _| task == thread.index() && blocked_on == BlockedOn::Park)
        });
    }

    fn sleep(time: Duration) {
        block(BlockedOn::Time, after(Some(time)));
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
        let timer = world(|world| world.threads.iter().filter_map(|it| it.until).min())?;
        Some(saturating_add(*ORIGIN, timer))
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

    fn resources() -> HostResources {
        world(|world| HostResources {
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
