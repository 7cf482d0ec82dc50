//! Carries out the runtime's orders. It allocates nothing but the clients' threads.

use super::{Pool, spawn};
use crate::runtime::{self, within};
use joggle_abi::pool::{Actor, Answer, Call, JobNumber, MAX_CLIENTS, MAX_JOBS, Order, Report};
use joggle_abi::{Request, Scope};
use std::panic::{self, AssertUnwindSafe};

/// A job of the workload. It may block, panic or use the pool, and so may its destructor.
#[derive(Debug)]
pub struct Job {
    number: JobNumber,
    perform: fn(Actor),
}

impl Job {
    /// Does the job's work.
    pub fn run(self) {
        (self.perform)(Actor::Job(self.number));
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        (self.perform)(Actor::Destructor(self.number));
    }
}

pub(super) fn report(report: Report) -> Order {
    let mut order = Order::Leave;
    runtime::request(Request::Pool(report, &raw mut order));
    order
}

pub(super) fn perform<P: Pool>(actor: Actor) {
    let mut handles = [const { None }; MAX_JOBS];
    let mut clients = [const { None }; MAX_CLIENTS];
    let mut order = report(Report::Enter(actor));
    loop {
        let mut answer = Answer::Yes;
        match order {
            Order::Call(call, pool) => {
                // SAFETY: this is the runtime's order.
                let make = || unsafe { make::<P>(call, pool.cast(), &mut handles) };
                answer = match panic::catch_unwind(AssertUnwindSafe(make)) {
                    Ok(true) => Answer::Yes,
                    Ok(false) => Answer::No,
                    Err(_) => Answer::Panicked,
                };
            }
            Order::Spawn(client) => {
                clients[usize::from(client)] = Some(spawn::<P>(Actor::Client(client)));
            }
            Order::Join => clients.iter_mut().filter_map(Option::take).for_each(|it| _ = it.join()),
            // This skips the hook, so the runtime does not take it for a panic of the pool's.
            Order::Panic => within(Scope::Exempt, || panic::resume_unwind(Box::new("a job fails"))),
            Order::Leave | Order::Abandon => return,
        }
        order = report(Report::Returned(answer));
    }
}

/// Makes a call, and says whether it succeeded.
///
/// # Safety
/// The call and `pool` must be those of an [`Order::Call`].
unsafe fn make<P: Pool>(call: Call, pool: *mut P, handles: &mut [Option<P::Handle>]) -> bool {
    // SAFETY: the runtime orders these calls only after the start, and the drop only when none of
    // them is under way or to come.
    let shared = || unsafe { &*pool };
    let mut handle = |job: JobNumber| handles[usize::from(job)].take().expect("it was accepted");
    match call {
        Call::Start(workers) => {
            let Some(pool) = P::start(workers.into()) else { return false };
            report(Report::Started(Box::into_raw(Box::new(pool)).cast()));
        }
        Call::Submit(number) => {
            let place = &mut handles[usize::from(number)];
            *place = shared().submit(Job { number, perform: perform::<P> });
            return place.is_some();
        }
        Call::Wait(job) => shared().wait(handle(job)),
        Call::Cancel(job) => return shared().cancel(handle(job)),
        Call::Detach(job) => P::detach(handle(job)),
        Call::WaitIdle => shared().wait_idle(),
        Call::ShutDown => shared().shut_down(),
        // SAFETY: it is the box that the start made, and it is dropped once.
        Call::Drop => drop(unsafe { Box::from_raw(pool) }),
    }
    true
}
