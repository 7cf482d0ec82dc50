//! Performs the generated workload of a `joggle::pool` test.
//!
//! `joggle-promises` decides what each thread does, and judges it. This module gives that its
//! threads, clock and faults. A job that blocks does so here, so releasing it orders no memory.

mod audit;
mod injection;

use crate::global::Global;
use crate::run::{Brief, End, Object, Op, Test, ThreadId};
use crate::run::{end, fairness, journal, memory, schedule, threads};
use injection::Injection;
use joggle_abi::Fault;
use joggle_abi::pool::{Actor, Answer, Call, JobNumber, MAX_JOBS, Order, Report};
use joggle_engine::{TaskId, Violation};
use joggle_promises::{Next, PoolProfile, Script, Session, Waiting, print};
use std::ops::RangeInclusive;
use std::rc::Rc;

struct Running {
    session: Session,
    injection: Injection,
    pool: *mut (),
    /// How many threads there were before the workload began.
    bystanders: usize,
    /// For each thread, the step at which each of its calls that are under way began.
    calls: Vec<(ThreadId, u64)>,
    /// The steps of each call that has unwound with the oracle's consent.
    unwound: Vec<(ThreadId, RangeInclusive<u64>)>,
}

/// The run's workload, and its test.
static GIVEN: Global<(Option<Rc<Script>>, Rc<Test>)> = Global::unset();
static RUNNING: Global<Running> = Global::unset();
/// A word for each job. The memory model is told that the job writes it, and that whoever has
/// waited for the job reads it.
static RESULTS: [u64; MAX_JOBS] = [0; MAX_JOBS];

pub(super) fn begin(test: &Rc<Test>, brief: &Brief) {
    GIVEN.set((brief.script.clone(), Rc::clone(test)));
    RUNNING.take();
}

/// What the run has shown of its pool, if it has one.
pub(crate) fn profile() -> Option<PoolProfile> {
    RUNNING.is_set().then(|| with(|it| it.session.oracle.profile))
}

/// Whether the pool was allowed to panic on this thread at this step.
pub(crate) fn excuses_panic(thread: ThreadId, step: u64) -> bool {
    RUNNING.is_set()
        && with(|Running { session, unwound, .. }| {
            session.oracle.is_broken_by_panic()
                || unwound.iter().any(|it| it.0 == thread && it.1.contains(&step))
        })
}

/// Uses the session, with the count of faults brought up to date, and wakes whom it has released.
fn with<R>(action: impl FnOnce(&mut Running) -> R) -> R {
    let (result, woken) = RUNNING.with(|running| {
        running.session.oracle.injected = running.injection.injected();
        (action(running), running.session.take_woken())
    });
    woken.into_iter().for_each(|thread| schedule::wake(ThreadId(TaskId(thread as u32))));
    result
}

fn broke(violation: Violation) -> ! {
    end(End::Broke(violation))
}

/// Takes a thread's report, and gives its next order.
pub(crate) fn exchange(report: Report) -> Order {
    let me = threads::current().index();
    match report {
        Report::Begin { terms, is_warm_up } => {
            let (script, test) = GIVEN.with(|given| given.clone());
            let script = script.filter(|_| !is_warm_up).unwrap_or_else(|| Rc::new(Script::tour()));
            let faults: &[Fault] = if is_warm_up { &[] } else { &test.settings.faults };
            let session = Session::new(&script, PoolProfile::new(terms, faults));
            let (injection, pool) = (Injection::new(&session), std::ptr::null_mut());
            RUNNING.set(Running {
                session,
                injection,
                pool,
                bystanders: audit::alive(),
                calls: Vec::new(),
                unwound: Vec::new(),
            });
            memory::with(|memory| memory.allocate(result_of(0), size_of_val(&RESULTS)));
        }
        Report::Audit => return audit::watch(),
        Report::Started(pool) => with(|it| it.pool = pool),
        Report::Missing => with(|it| it.session.note_missing(me)),
        Report::Enter(actor) => {
            if let Actor::Job(job) = actor {
                step("job", || format!("{} starts", print::name(job)));
            }
            with(|it| it.session.enter(me, actor)).unwrap_or_else(|why| broke(why));
            return next_order();
        }
        Report::Returned(answer) => {
            returned(answer);
            return next_order();
        }
    }
    Order::Leave
}

/// A scheduling point, and a row of the trace.
fn step(name: &'static str, detail: impl FnOnce() -> String) {
    schedule::step(Op::write(name, Object::None));
    journal::detail(journal::steps(), detail);
    fairness::note_change();
}

fn result_of(job: JobNumber) -> usize {
    (&raw const RESULTS[usize::from(job)]).addr()
}

fn returned(answer: Answer) {
    let me = threads::current();
    let Some(call) = with(|it| it.session.call(me.index())) else { return };
    // Whoever drops the pool has waited for its other users, as the last owner of an `Arc` has.
    memory::with(|memory| memory.release(result_of(0) as u64));
    let seen = with(|Running { session, injection, calls, unwound, .. }| {
        let began = calls.remove(calls.iter().rposition(|it| it.0 == me).expect("it began")).1;
        unwound.extend((answer == Answer::Panicked).then(|| (me, began..=journal::steps())));
        if matches!(call, Call::Start(_)) {
            injection.note_start();
        }
        session.returned(me.index(), answer)
    });
    if answer != Answer::Yes || !matches!(call, Call::Submit(_) | Call::Detach(_)) {
        let how = ["returns", "says no", "panics"][answer as usize];
        journal::note(journal::Mark::Did(Op::read("pool", Object::None)));
        journal::detail(journal::steps(), || format!("{} {how}", print::call(call)));
    }
    for job in seen.unwrap_or_else(|why| broke(why)) {
        if let Some(Err(_)) = memory::with(|memory| memory.read(result_of(job), 8)) {
            broke(joggle_promises::Oracle::unordered(call, job));
        }
    }
}

fn next_order() -> Order {
    let me = threads::current();
    loop {
        let (actor, next, pool) = with(|Running { session, injection, pool, .. }| {
            let (actor, next) = (session.actor(me.index()), session.next(me.index()));
            injection.update(session);
            (actor, next, *pool)
        });
        match next {
            Next::Call(call) => {
                with(|it| it.calls.push((me, journal::steps())));
                if call == Call::Drop {
                    memory::with(|memory| memory.acquire(result_of(0) as u64));
                }
                if !matches!(call, Call::Detach(_)) {
                    step("pool", || print::call(call));
                }
                return Order::Call(call, pool);
            }
            Next::Spawn(client) => return Order::Spawn(client),
            Next::Join => return Order::Join,
            Next::Block(waiting) => block(waiting),
            Next::FailSpawns => with(|it| it.injection.begin_outage()),
            Next::EndFaults => with(|it| it.injection.end()),
            Next::Panic | Next::Leave => {
                let is_panic = next == Next::Panic;
                if let Actor::Job(job) = actor {
                    memory::with(|memory| memory.write(result_of(job), 8));
                    let how = if is_panic { "panics" } else { "ends" };
                    step("job", || format!("{} {how}", print::name(job)));
                }
                return if is_panic { Order::Panic } else { Order::Leave };
            }
        }
    }
}

fn block(waiting: Waiting) {
    let name = match waiting {
        Waiting::Settle | Waiting::Timeout => "turn, once all others are blocked",
        Waiting::Release(_) => "release by the workload",
        Waiting::OtherCalls => "turn to drop the pool",
    };
    while with(|it| it.session.is_waiting(threads::current().index())) {
        schedule::block(Op::read(name, Object::None), None);
    }
}
