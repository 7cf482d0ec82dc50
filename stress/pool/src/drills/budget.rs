//! Jobs that spend a budget of any size in many steps, and go on after each error (S8).

use super::support::{expect, granted, list, poll, small, started, turn};
use crate::check::{Checked, require};
use crate::harness::{counted, judge};
use crate::hosts::{LabHost, Sim};
use crate::note::{Shown, note};
use crate::script::size_between;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::Stream;
use joggle_pool::ResourceError::{
    self, BufferTooSmall, InputOverBudget, OutOfMemory, OutputOverBudget, ScratchOverBudget,
};
use joggle_pool::stage::{
    Allowances, Attachment, Budget, CallError, Charge, MemoryPlan, Meter, Reason, Scratch,
};
use joggle_pool::{Builder, JobError};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::pin::pin;
use std::task::Poll;

/// The most bytes that the drill really allocates at once.
const MOST_BYTES: usize = (1 << 16) + 2;
/// No allocator can give this many.
const IMPOSSIBLE_BYTES: usize = 1 << 60;

/// The sizes are in bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spending {
    /// The budgets for input, scratch and output.
    limits: [usize; 3],
    input: usize,
    pub(super) steps: Vec<Step>,
    /// What the job returns, apart from what it got from its meter.
    output: usize,
    /// The caller's buffer.
    buffer: usize,
    /// The workers, slots, callers and native bytes of a plan, which is only worked out.
    planned: [usize; 4],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    Scratch { bytes: usize, fails: bool },
    Charge(usize),
    Output { bytes: usize, fails: bool },
    DropOldest,
    DropNewest,
}

pub(super) fn generate(stream: &mut Stream) -> Spending {
    let any = |stream: &mut Stream| match stream.below(8) {
        0 => usize::MAX - stream.below(2),
        1 => (1 << stream.pick(&[31, 32, 62, 63])) + stream.below(3) - 1,
        2 => size_between(0, MOST_BYTES, stream),
        _ => size_between(0, 300, stream),
    };
    let near = |limit: usize, stream: &mut Stream| {
        let other = any(stream);
        let sizes = [
            0,
            1,
            limit / 3,
            limit / 2,
            limit / 2,
            limit - limit / 2,
            limit,
            limit.saturating_add(1),
            other,
        ];
        *stream.pick(&sizes)
    };
    let limits @ [input, scratch, output] = [(); 3].map(|()| any(stream));
    let steps = list(10, stream, |stream| match (stream.below(8), stream.one_in(4)) {
        (0 | 1, fails) => Step::Scratch { bytes: near(scratch, stream), fails },
        (2 | 3, _) => Step::Charge(near(scratch, stream)),
        (4 | 5, fails) => Step::Output { bytes: near(output, stream), fails },
        (6, _) => Step::DropOldest,
        _ => Step::DropNewest,
    });
    let [input, output] = [input, output].map(|limit| near(limit, stream).min(MOST_BYTES));
    let buffer = (output + stream.below(3)).saturating_sub(1);
    Spending { limits, input, steps, output, buffer, planned: [(); 4].map(|()| any(stream)) }
}

pub(super) fn run(spending: &Spending) -> Checked {
    let [input, scratch, output] = spending.limits;
    let budget = Budget { input, scratch, output };
    check_plan(budget, spending.planned)?;
    let [input, output, buffer] =
        [spending.input, spending.output, spending.buffer].map(|it| it.min(MOST_BYTES));
    let steps = spending.steps.clone();
    let operation = move |_: Vec<u8>, meter: &Meter<'_>| {
        let _masked = alloc::enter(Mode::Masked);
        judge::<Sim, _>(spend(budget, &steps, meter));
        Ok(Ok::<_, ()>(bytes(output)))
    };
    let (pool, mut attachment, stage) = started(small(1, 1).attach_budgeted(budget, operation))?;
    let failure = (input > budget.input).then_some(InputOverBudget);
    let copy = stage.copy_input(&bytes(input)).map(|copy| (copy == bytes(input), copy.capacity()));
    expect("S8", "A copy of the input", copy, failure.map_or(Ok((true, input)), Err))?;
    let failure = failure.or((output > budget.output).then_some(OutputOverBudget));

    // The pool's owner does not pass the stage's check, and is held to the budget all the same.
    let id = granted("A job", pool.submit(Vec::with_capacity(input)))?;
    Sim::settle();
    let outcome = pool.take_now(id).map(|poll| poll.map(|outcome| outcome.err()));
    expect("S8", "The job's error", outcome, Ok(Poll::Ready(failure.map(JobError::Resource))))?;

    // Each later job runs on the same worker, and has the whole budget again.
    let mut slice = vec![0; buffer];
    let copied = finish(stage.call(bytes(input)).copy_to(&mut slice), &mut attachment);
    let error = failure.or((output > buffer).then_some(BufferTooSmall));
    expect("S8", "The answer to `copy_to`", copied, error.map_or(Ok(output), |it| Err(it.into())))?;
    let mut due = bytes(copied.unwrap_or(0));
    due.resize(buffer, 0);
    require!(slice == due, "S6", "wrong-bytes", "`copy_to` left the wrong bytes in the buffer.");

    let mut grown = Vec::with_capacity(buffer + 1);
    grown.push(0);
    let appended = finish(stage.call(bytes(input)).append_to(&mut grown), &mut attachment);
    expect(
        "S8",
        "The answer to `append_to`",
        appended,
        failure.map_or(Ok(output), |it| Err(it.into())),
    )?;
    let added = appended.unwrap_or(0);
    let is_right = grown[0] == 0 && grown[1..] == bytes(added);
    require!(is_right, "S6", "wrong-bytes", "`append_to` left the wrong bytes in the buffer.");
    expect("S8", "The buffer's capacity", grown.capacity(), 1 + buffer.max(added))
}

/// `count` bytes that differ from their neighbours, in a buffer of exactly that size.
fn bytes(count: usize) -> Vec<u8> {
    (0..count).map(|index| (index % 251) as u8 + 1).collect()
}

/// Runs a call to its end.
fn finish(
    call: impl Future<Output = Result<Result<usize, ()>, CallError<Vec<u8>>>>,
    attachment: &mut Attachment<Sim>,
) -> Result<usize, Reason> {
    let mut call = pin!(call);
    loop {
        match poll(call.as_mut()) {
            Poll::Ready(answer) => {
                return answer.map(|count| count.unwrap_or(0)).map_err(|it| it.reason);
            }
            Poll::Pending => turn(attachment),
        }
    }
}

/// Takes each step, and compares the meter's answer with what is left of the budget.
fn spend(budget: Budget, steps: &[Step], meter: &Meter<'_>) -> Checked {
    let (mut scratch_left, mut output_left) = (budget.scratch, budget.output);
    let mut held: VecDeque<(usize, Result<Scratch<'_>, Charge<'_>>)> = VecDeque::new();
    for &step in steps {
        let (bytes, left, over, fails) = match step {
            Step::Scratch { bytes, fails } => {
                (bytes, &mut scratch_left, ScratchOverBudget, Some(fails))
            }
            Step::Charge(bytes) => (bytes, &mut scratch_left, ScratchOverBudget, None),
            Step::Output { bytes, fails } => {
                (bytes, &mut output_left, OutputOverBudget, Some(fails))
            }
            Step::DropOldest | Step::DropNewest => {
                let dropped =
                    if step == Step::DropOldest { held.pop_front() } else { held.pop_back() };
                scratch_left += dropped.map_or(0, |dropped| dropped.0);
                continue;
            }
        };
        // A size that might or might not be had is always made to fail.
        let fails = fails.is_some_and(|fails| bytes > 0 && (fails || bytes > MOST_BYTES));
        let due = (bytes > *left).then_some(over).or(fails.then_some(OutOfMemory));
        Sim::note(note!(Action, "asks its meter").with(Shown::Count(bytes, "bytes")));
        alloc::fail_after((due.is_some() && bytes < IMPOSSIBLE_BYTES).then_some(0));
        let got: Result<_, ResourceError> = counted(|| match step {
            Step::Charge(_) => meter.charge(bytes).map(|charge| (true, Some(Err(charge)))),
            Step::Scratch { .. } => meter.scratch(bytes).map(|mut scratch| {
                let is_zeroed = scratch.len() == bytes && scratch.iter().all(|&byte| byte == 0);
                scratch.fill(1);
                (is_zeroed, Some(Ok(scratch)))
            }),
            _ => meter.output(bytes).map(|it| (it.is_empty() && it.capacity() == bytes, None)),
        });
        alloc::fail_after(None);
        expect("S8", "The meter's error", got.as_ref().err().copied(), due)?;
        let Ok((is_as_asked, kept)) = got else { continue };
        require!(
            is_as_asked,
            "S8",
            "wrong-scratch",
            "A buffer is not the {bytes} bytes asked for."
        );
        *left -= bytes;
        held.extend(kept.map(|kept| (bytes, kept)));
    }
    Ok(())
}

/// Compares a plan with the manual's formulas, in numbers that cannot overflow.
fn check_plan(budget: Budget, [workers, jobs, callers, native]: [usize; 4]) -> Checked {
    let stack = budget.scratch;
    let builder = Builder::<Sim>::on_host().max_workers(workers).max_jobs(jobs).stack_size(stack);
    let plan = builder.memory_plan::<[u8; 1000], ()>(budget, Allowances { callers, native });
    let parts = |it: MemoryPlan| {
        [
            it.retained_inputs,
            it.retained_outputs,
            it.scratch,
            it.stage_copies,
            it.native,
            it.stacks,
            it.registry,
        ]
    };
    let sum = |terms: &[(usize, usize)]| {
        let products = terms.iter().map(|&(count, each)| count as u128 * each as u128);
        usize::try_from(products.fold(0, u128::saturating_add)).unwrap_or(usize::MAX)
    };
    let due = [
        sum(&[(jobs, budget.input)]),
        sum(&[(jobs, budget.output)]),
        sum(&[(workers.min(jobs), budget.scratch)]),
        sum(&[(callers, budget.input), (callers, budget.output), (1, budget.output)]),
        native,
        sum(&[(workers, stack)]),
        // The registry has an input in every entry, and a record for every caller.
        plan.registry.max(sum(&[(jobs, 1000), (callers, 8), (workers, 8)])),
    ];
    expect("S8", "The plan", parts(plan), due)?;
    let total =
        |parts: &[usize]| parts.iter().fold(0, |sum: usize, &part| sum.saturating_add(part));
    expect("S8", "The plan's total", plan.total(), total(&due))?;
    expect("S8", "The plan's heap", plan.heap(), total(&due[..5]).saturating_add(due[6]))?;
    let other = small(2, 3).memory_plan::<(), ()>(
        Budget { input: 5, scratch: 7, output: 11 },
        Allowances { callers: 13, native: 17 },
    );
    let both = std::array::from_fn(|part| due[part].saturating_add(parts(other)[part]));
    expect("S8", "The sum of two plans", parts(plan + other), both)
}
