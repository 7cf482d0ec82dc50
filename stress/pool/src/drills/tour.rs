//! Starts each service with the default settings, and prints every public value (M6).

use super::support::{expect, granted, poll, started};
use crate::check::Checked;
use crate::harness::{check_unlocked, judge, without_allocating};
use crate::hosts::{LabHost, Sim};
use crate::script::TICK;
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::host::Host;
use joggle_pool::stage::{Allowances, Budget, CallError, Meter, Reason};
use joggle_pool::{Builder, JobContext, Patience, ShutdownMode, ShutdownToken};
use std::fmt::{self, Debug, Write};
use std::pin::pin;
use std::task::Poll;

const BUDGET: Budget = Budget { input: 0, output: 0, scratch: 0 };

/// Stands for the user's log, which may take locks and call the pool.
struct Log;

impl Write for Log {
    fn write_str(&mut self, _: &str) -> fmt::Result {
        let _masked = alloc::enter(Mode::Masked);
        judge::<Sim, _>(check_unlocked::<Sim>("A formatter"));
        Ok(())
    }
}

/// Prints a value, which must take no memory and hold no lock meanwhile.
fn show<T: Debug>(value: &T) {
    _ = without_allocating::<Sim, _>(|| write!(Log, "{value:?}"));
}

pub(super) fn run() -> Checked {
    let builder = Builder::<Sim>::on_host();
    let plan = builder.memory_plan::<(), ()>(BUDGET, Allowances { callers: 1, native: 0 });
    expect("M6", "The default workers' stacks", plan.stacks, 4 * 2 * 1024 * 1024)?;
    pool()?;
    stage()?;
    retirement()
}

fn pool() -> Checked {
    let operation = |(), job: &JobContext<'_>| {
        show(job);
        Sim::sleep(TICK);
    };
    let (pool, mut wakes) = started(Builder::<Sim>::on_host().start(operation))?;
    let limits = (pool.limits().max_workers(), pool.limits().max_jobs());
    expect("M6", "The default of workers and jobs", limits, (4, 1024))?;
    show(&pool);
    show(&*pool);
    show(&pool.handle());
    show(&wakes);
    show(&wakes.drain());

    granted("A job", pool.submit(()))?;
    // A worker may get there first.
    if let Some(job) = pool.lifecycle().claim() {
        show(&job);
        show(&job.begin().1);
    }
    granted("A job", pool.submit(()))?;
    let patience = Patience { deadline: Some(Sim::now()), token: Some(ShutdownToken::on_host()) };
    patience.token.iter().for_each(show);
    let stopped = pool.shutdown(ShutdownMode::Drain, &patience).or_else(|gave_up| {
        show(&gave_up);
        gave_up.pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER)
    });
    let stopped = granted("A shutdown", stopped)?;
    show(&stopped);
    stopped.submit(()).err().iter().for_each(show);
    show(&stopped.cancel_all());
    Ok(())
}

fn stage() -> Checked {
    let operation = |(), meter: &Meter<'_>| {
        show(meter);
        Ok(())
    };
    let attached = Builder::<Sim>::on_host().attach_budgeted(BUDGET, operation);
    let (_pool, attachment, stage) = started(attached)?;
    granted("A job", stage.submit((), None))?;
    Sim::settle();
    show(&attachment);
    show(&stage);
    show(&stage.call(()));
    show(&stage.new_owner());
    show(&CallError::<()>::from(Reason::Closed));
    Ok(())
}

fn retirement() -> Checked {
    let (ours, _wakes) = started(Builder::<Sim>::on_host().start_retirement(drop::<()>))?;
    let permit = granted("A permit", ours.reserve())?;
    show(&ours);
    show(&ours.handle());
    show(&permit);
    let owner = permit.own(());
    show(&owner);
    let refusal = ours.shutdown().err();
    refusal.iter().for_each(show);

    let attached = Builder::<Sim>::on_host().attach_retirement(drop::<()>);
    let (_theirs, _attachment, closer) = started(attached)?;
    show(&closer);
    let answer = poll(pin!(closer.close(owner)));
    expect(
        "L4",
        "The close of another service's resource",
        answer,
        Poll::Ready(Err(Reason::Foreign)),
    )
}
