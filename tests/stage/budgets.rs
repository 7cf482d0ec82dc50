//! Limits on each job's bytes, and the hand-over (S6, S8).

use crate::support::*;
use joggle_pool::stage::{Allowances, Budget, Footprint, Meter, Reason};
use joggle_pool::{Builder, JobContext, JobError, Patience, ResourceError, ShutdownMode};
use std::io::ErrorKind;
use std::task::Poll;

const BUDGET: Budget = Budget { input: 8, output: 16, scratch: 32 };

type Operation = fn(&Meter<'_>) -> Result<Vec<u8>, ResourceError>;

/// Runs `operation`, and then checks that the next job has a whole budget.
fn metered(operation: Operation) -> Result<usize, Reason> {
    let builder = Builder::new().max_workers(1).max_jobs(1);
    let (_pool, mut attachment, stage) = builder
        .attach_budgeted(BUDGET, move |first: bool, job| match first {
            true => operation(job),
            false => job.copy_output(&job.scratch(32)?[..16]),
        })
        .unwrap();
    let result = Task::new(stage.call(true)).finish(&mut attachment);
    assert_eq!(Task::new(stage.call(false)).finish(&mut attachment).unwrap(), [0; 16]);
    result.map(|output| output.capacity()).map_err(|error| error.reason)
}

#[test]
fn scratch_is_limited_at_any_one_moment() {
    let over = Err(ResourceError::ScratchOverBudget.into());
    assert_eq!(metered(|job| job.scratch(33).and(Ok(vec![]))), over);
    assert_eq!(metered(|job| job.scratch(usize::MAX).and(Ok(vec![]))), over);
    let both: Operation = |job| job.charge(20).and_then(|_held| job.scratch(13)).and(Ok(vec![]));
    assert_eq!(metered(both), over);
    let one_after_another: Operation = |job| {
        (0..3).try_for_each(|_| job.scratch(32).map(drop))?;
        job.output(5)
    };
    assert_eq!(metered(one_after_another), Ok(5));
}

#[test]
fn output_is_limited_as_it_is_allocated_and_as_it_is_published() {
    let over = Err(ResourceError::OutputOverBudget.into());
    assert_eq!(metered(|job| job.output(16)), Ok(16));
    assert_eq!(metered(|job| job.output(17)), over);
    assert_eq!(metered(|job| job.output(9).and(job.output(8))), over);
    assert_eq!(metered(|_| Ok(Vec::with_capacity(17))), over);
}

#[test]
fn an_input_over_budget_comes_back_and_never_runs() {
    let (pool, mut attachment, stage) =
        Builder::new().attach_budgeted(BUDGET, |input: Vec<u8>, _| Ok(input.len())).unwrap();
    let over = ResourceError::InputOverBudget;
    assert_eq!(Task::new(stage.call(vec![1; 8])).finish(&mut attachment), Ok(8));
    for error in [
        Task::new(stage.call(vec![1; 9])).ended().unwrap_err(),
        stage.submit(vec![1; 9], None).unwrap_err(),
    ] {
        assert_eq!((error.reason, error.input), (over.into(), Some(vec![1; 9])));
    }
    assert_eq!(stage.copy_input(&[1; 9]), Err(over));

    let past_the_stage = pool.submit(vec![1; 9]).unwrap();
    let stopped = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap();
    assert_eq!(stopped.take_now(past_the_stage), Ok(Poll::Ready(Err(JobError::Resource(over)))));
}

#[test]
fn bytes_reach_the_callers_buffer_only_on_resumption() {
    let read = |input: &'static [u8], _: &JobContext<'_>| match input {
        [] => Err(ErrorKind::NotFound),
        bytes => Ok(bytes),
    };
    let (_pool, mut attachment, stage) = Builder::new().attach(read).unwrap();
    let mut buffer = *b"....";

    let dropped = Task::suspended(stage.call(b"ab").copy_to(&mut buffer));
    dropped.await_wake(&mut attachment);
    drop(dropped);
    let long = Task::new(stage.call(b"abcde").copy_to(&mut buffer)).finish(&mut attachment);
    assert_eq!(long.unwrap_err().reason, ResourceError::BufferTooSmall.into());
    let failed = Task::new(stage.call(b"").copy_to(&mut buffer)).finish(&mut attachment);
    assert_eq!(failed, Ok(Err(ErrorKind::NotFound)));
    assert_eq!(&buffer, b"....");

    let copied = Task::new(stage.call(b"ab").copy_to(&mut buffer)).finish(&mut attachment);
    let mut grown = buffer.to_vec();
    let appended = Task::new(stage.call(b"cde").append_to(&mut grown)).finish(&mut attachment);
    assert_eq!((copied, appended, &grown[..]), (Ok(Ok(2)), Ok(Ok(3)), &b"ab..cde"[..]));
}

#[test]
fn a_footprint_counts_capacity_all_the_way_down() {
    let mut rows = Vec::with_capacity(3);
    rows.push(Some(String::with_capacity(10)));
    assert_eq!((rows, Box::new(1_u64)).heap_bytes(), 3 * size_of::<String>() + 10 + 8);
}

#[test]
fn a_plan_counts_slots_and_workers_apart_and_never_wraps() {
    let builder = Builder::new().max_workers(3).max_jobs(100).stack_size(1 << 16);
    let allowances = Allowances { callers: 10, native: 5 };
    let plan = builder.memory_plan::<Vec<u8>, Vec<u8>>(BUDGET, allowances);
    assert_eq!((plan.retained_inputs, plan.retained_outputs), (800, 1600));
    assert_eq!((plan.scratch, plan.stacks), (96, 3 << 16));
    assert_eq!((plan.stage_copies, plan.native), (10 * 24 + 16, 5));
    assert_eq!(plan.heap(), plan.registry + 800 + 1600 + 96 + 256 + 5);
    assert_eq!((plan + plan).total(), 2 * (plan.heap() + plan.stacks));
    let boundless = Budget { input: usize::MAX, ..BUDGET };
    assert_eq!(builder.memory_plan::<(), ()>(boundless, allowances).total(), usize::MAX);
}
