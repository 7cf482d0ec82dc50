//! The memory plan against measured peaks, and real allocation failures at S8's four points.

use joggle_baselines::alloc::{self, Instrumented, Mode};
use joggle_pool::stage::{Allowances, Attachment, Budget, Delivery, MemoryPlan, Meter, Reason};
use joggle_pool::{Builder, ResourceError};
use std::pin::{Pin, pin};
use std::sync::{Arc, Barrier, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

const KIB: usize = 1024;
const BUDGET: Budget = Budget { input: 16 * KIB, output: 64 * KIB, scratch: 256 * KIB };
const NOTHING: Budget = Budget { input: 0, output: 0, scratch: 0 };

/// The allocator's counts are the whole process's, so the tests take turns.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn turn(attachment: &mut Attachment) -> usize {
    attachment.wait(Some(Duration::from_millis(1)));
    attachment.turn(|_| Delivery::Delivered)
}

fn finish<T>(attachment: &mut Attachment, future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        match poll(future.as_mut()) {
            Poll::Ready(value) => return value,
            Poll::Pending => turn(attachment),
        };
    }
}

/// Checks that `work`, with whatever its jobs count, peaks within the plan and at no less than
/// `floor`, which shows that the worst moment was really reached.
fn check_peak(plan: MemoryPlan, floor: usize, work: impl FnOnce()) {
    let before = alloc::counts().live_bytes;
    alloc::reset_peak();
    let counting = alloc::enter(Mode::Counted);
    work();
    drop(counting);
    let peak = alloc::counts().peak_bytes - before;
    println!("peak {peak} of a planned {}", plan.heap());
    assert!((floor..=plan.heap()).contains(&peak), "peak {peak}, floor {floor}, plan:\n{plan}");
    assert_eq!(alloc::counts().live_bytes, before);
}

/// Shows that `ci/boxed-locks` has given Linux the locks that Darwin has.
#[test]
fn a_mutex_allocates_on_first_use_only_where_expected() {
    let _alone = alone();
    let _forbidden = alloc::enter(Mode::Forbidden);
    drop(Mutex::new(()).lock());
    let is_boxed = cfg!(target_vendor = "apple") || option_env!("JOGGLE_BOXED_LOCKS").is_some();
    assert_eq!(alloc::take_forbidden(), is_boxed);
}

#[test]
fn the_registry_is_within_the_plan_however_many_wait() {
    let _alone = alone();
    for (jobs, callers) in [(1, 0), (4096, 1), (1000, 1001), (3, 1025)] {
        let builder = Builder::new().max_workers(4).max_jobs(jobs);
        let plan = builder.memory_plan::<[u8; 200], u8>(NOTHING, Allowances { callers, native: 0 });
        let mut calls = Vec::with_capacity(callers);
        check_peak(plan, jobs * 200, || {
            let (_pool, _attachment, stage) = builder.attach(|_: [u8; 200], _| 0_u8).unwrap();
            for _ in 0..callers {
                let owner = stage.new_owner();
                let mut call = owner.call([0; 200]);
                assert!(poll(Pin::new(&mut call)).is_pending());
                calls.push((call, owner));
            }
            calls.clear();
        });
    }
}

#[test]
fn overload_and_the_moment_of_transfer_are_within_the_plan() {
    let _alone = alone();
    let (workers, jobs, callers) = (2, 8, 40);
    let builder = Builder::new().max_workers(workers).max_jobs(jobs);
    let allowances = Allowances { callers, native: 0 };
    let plan = builder.memory_plan::<Vec<u8>, Result<Vec<u8>, ()>>(BUDGET, allowances);
    let mut calls = Vec::with_capacity(callers);
    let mut buffers = vec![Vec::new(); callers];
    let together = Arc::new(Barrier::new(workers));

    // The last two jobs hold their scratch and outputs while every caller holds its buffer.
    let floor = callers * BUDGET.output + workers * BUDGET.scratch;
    check_peak(plan, floor, || {
        let operation = move |_input: Vec<u8>, job: &Meter<'_>| {
            let _counting = alloc::enter(Mode::Counted);
            let scratch = job.scratch(BUDGET.scratch)?;
            let output = job.copy_output(&scratch[..BUDGET.output])?;
            together.wait();
            Ok(Ok::<_, ()>(output))
        };
        let (_pool, mut attachment, stage) = builder.attach_budgeted(BUDGET, operation).unwrap();
        for _ in 0..2 {
            calls.extend(buffers.drain(..).map(|mut buffer| {
                let call = stage.call(stage.copy_input(&[0; BUDGET.input]).unwrap());
                let _uncounted = alloc::enter(Mode::Masked);
                Box::pin(async move {
                    buffer.clear();
                    assert_eq!(call.append_to(&mut buffer).await, Ok(Ok(BUDGET.output)));
                    buffer
                })
            }));
            while !calls.is_empty() {
                calls
                    .retain_mut(|call| poll(call.as_mut()).map(|it| buffers.push(it)).is_pending());
                turn(&mut attachment);
            }
        }
        buffers.clear();
    });
}

#[test]
fn a_backlog_of_cleanups_is_within_the_plan() {
    let _alone = alone();
    let builder = Builder::new().max_workers(1).max_jobs(32);
    let budget = Budget { input: 64 * KIB, ..NOTHING };
    let plan = builder.memory_plan::<Vec<u8>, ()>(budget, Allowances { callers: 1, native: 0 });
    let gate = Arc::new(Mutex::new(()));
    // On Darwin a mutex allocates on first use, which must not count against the plan.
    let mut stuck = Some(gate.lock().unwrap());
    let worker_gate = gate.clone();
    check_peak(plan, 32 * budget.input, || {
        let cleanup = move |_resource: Vec<u8>| drop(worker_gate.lock());
        let (_service, mut attachment, closer) = builder.attach_retirement(cleanup).unwrap();
        for count in 0..100 {
            if count == 32 {
                assert!(poll(pin!(closer.reserve())).is_pending(), "the backlog is bounded");
                stuck.take();
            }
            drop(finish(&mut attachment, closer.reserve()).unwrap().own(vec![0; budget.input]));
        }
    });
}

#[test]
fn a_call_allocates_nothing_on_the_stage() {
    let _alone = alone();
    let (_pool, mut attachment, stage) = Builder::new().attach(|n: u32, _| n + 1).unwrap();
    let _forbidden = alloc::enter(Mode::Forbidden);
    for n in 0..100 {
        assert_eq!(finish(&mut attachment, stage.call(n)), Ok(n + 1));
    }
    assert!(!alloc::take_forbidden());
}

#[test]
fn the_allocator_failing_at_any_point_fails_that_job_alone() {
    let _alone = alone();
    let out_of_memory = Reason::Resource(ResourceError::OutOfMemory);
    // The input says which of the worker's allocations to fail: the scratch, or the output.
    let operation = |failure: Option<usize>, job: &Meter<'_>| {
        let _counting = alloc::enter(Mode::Counted);
        alloc::fail_after(failure);
        Ok(Ok::<_, ()>(job.copy_output(&job.scratch(3)?)?))
    };
    let builder = Builder::new().max_workers(1).max_jobs(4);
    let (_pool, mut attachment, stage) = builder.attach_budgeted(BUDGET, operation).unwrap();
    let _counting = alloc::enter(Mode::Counted);

    alloc::fail_after(Some(0));
    assert_eq!(stage.copy_input(b"abc"), Err(ResourceError::OutOfMemory));
    let tickets = [(); 4].map(|()| stage.submit(None, None).unwrap());
    alloc::fail_after(Some(0));
    let one_too_many = finish(&mut attachment, stage.call(None)).unwrap_err();
    assert_eq!((one_too_many.reason, one_too_many.input), (out_of_memory, Some(None)));
    for ticket in tickets {
        stage.cancel(ticket).unwrap();
    }

    for failure in [0, 1] {
        let error = finish(&mut attachment, stage.call(Some(failure))).unwrap_err();
        assert_eq!(error.reason, out_of_memory);
    }

    let mut buffer = vec![9];
    alloc::fail_after(Some(0));
    let error = finish(&mut attachment, stage.call(None).append_to(&mut buffer)).unwrap_err();
    assert_eq!(error.reason, out_of_memory);
    assert_eq!(finish(&mut attachment, stage.call(None).append_to(&mut buffer)), Ok(Ok(3)));
    assert_eq!(buffer, [9, 0, 0, 0]);
}
