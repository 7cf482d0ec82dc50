//! Fills every budget of a stage at once, and compares the peak with its memory plan (S8).

use super::support::{expect, granted, poll, small, started, turn};
use crate::check::{Checked, require};
use crate::harness::counted;
use crate::hosts::{LabHost, Sim, Usage};
use crate::script::TICK;
use joggle_baselines::alloc;
use joggle_engine::Stream;
use joggle_pool::ResourceError;
use joggle_pool::host::Host;
use joggle_pool::stage::{Allowances, Budget, MemoryPlan, Meter};
use serde::{Deserialize, Serialize};
use std::task::Poll;

/// A stage's settings, with its budgets in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Load {
    pub(crate) workers: usize,
    pub(crate) max_jobs: usize,
    pub(crate) callers: usize,
    pub(crate) input: u16,
    pub(crate) scratch: u16,
    pub(crate) output: u16,
}

pub(super) fn generate(stream: &mut Stream) -> Load {
    // With a budget of nothing, the records are most of the plan.
    let mut bytes = || if stream.one_in(2) { 0 } else { stream.mostly_small(64, 8192) as u16 };
    let (input, scratch, output) = (bytes(), bytes(), bytes());
    Load {
        workers: stream.mostly_small(1, 4),
        max_jobs: stream.mostly_small(1, 300),
        callers: stream.mostly_small(1, 140),
        input,
        scratch,
        output,
    }
}

const STACK_BYTES: usize = 256 << 10;

/// An input is larger than the other parts of its entry, so that the plan has to count it.
type Input = (Vec<u8>, (u128, u128, u128), (u128, u128, u128));
type Output = Result<Vec<u8>, ()>;

pub(super) fn run(load: Load) -> Checked {
    let [input, scratch, output] = [load.input, load.scratch, load.output].map(usize::from);
    let budget = Budget { input, scratch, output };
    let builder = small(load.workers, load.max_jobs).stack_size(STACK_BYTES);
    let allowances = Allowances { callers: load.callers, native: 0 };
    let plan = builder.memory_plan::<Input, Output>(budget, allowances);
    check_sums(plan, load)?;

    let before = alloc::counts().live_bytes;
    alloc::reset_peak();
    let operation = move |_input: Input, meter: &Meter<'_>| counted(|| spend(budget, meter));
    let (_pool, mut attachment, stage) =
        started(counted(|| builder.attach_budgeted(budget, operation)))?;
    expect("M6", "The stack that a worker asks for", Usage::so_far().stack_size, STACK_BYTES)?;
    let owners: Vec<_> = (0..load.callers).map(|_| counted(|| stage.new_owner())).collect();
    let (mut buffers, source) = (vec![Vec::new(); load.callers], vec![0; input]);
    // In the second round each caller holds its buffer and an input at once.
    for _ in 0..2 {
        let mut calls = Vec::with_capacity(load.callers);
        for (owner, buffer) in owners.iter().zip(&mut buffers) {
            let copy = granted("An input", counted(|| owner.copy_input(&source)))?;
            buffer.clear();
            calls.push(Box::pin(owner.call((copy, (0, 0, 0), (0, 0, 0))).append_to(buffer)));
        }
        while !calls.is_empty() {
            let mut failure = None;
            calls.retain_mut(|call| match counted(|| poll(call.as_mut())) {
                Poll::Ready(answer) => {
                    failure = failure.or(answer.err().map(|error| error.reason));
                    false
                }
                Poll::Pending => true,
            });
            expect("S8", "The error of a job within its budget", failure, None)?;
            Sim::settle();
            Sim::advance_to(Sim::now() + TICK);
            turn(&mut attachment);
        }
    }
    check_peak(plan, load, alloc::counts().peak_bytes - before)
}

/// Holds the whole budget for long enough that every other worker does too.
fn spend(budget: Budget, meter: &Meter<'_>) -> Result<Output, ResourceError> {
    let _scratch = meter.scratch(budget.scratch)?;
    let mut output = meter.output(budget.output)?;
    output.resize(budget.output, 0);
    Sim::sleep(TICK);
    Ok(Ok(output))
}

fn check_sums(plan: MemoryPlan, load: Load) -> Checked {
    expect("S8", "The plan for the stacks", plan.stacks, load.workers * STACK_BYTES)?;
    expect("S8", "The plan's total", plan.total(), plan.heap() + plan.stacks)?;
    expect("S8", "The total of two plans", (plan + plan).total(), 2 * plan.total())
}

fn check_peak(plan: MemoryPlan, load: Load, peak: usize) -> Checked {
    let planned = plan.heap();
    require!(peak <= planned, "S8", "over-plan", "The stage held more memory than its plan.");
    // A plan may fairly be three times the peak: it counts an input and an output for each slot and
    // for each caller, and allows for tables that double. Slots that no caller fills are left out.
    let unfilled = load.max_jobs.saturating_sub(load.callers);
    let idle = load.workers.min(load.max_jobs).saturating_sub(load.callers);
    let unused = unfilled * (usize::from(load.input) + usize::from(load.output))
        + idle * usize::from(load.scratch);
    let most = 3 * peak + unused + (4 + load.workers) * 1024;
    require!(planned <= most, "S8", "loose-plan", "The plan is over three times the real peak.");
    Ok(())
}
