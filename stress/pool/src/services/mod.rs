//! Runs a [`Services`] script: client threads that call the pool and the retirement service.
//!
//! | File | Job |
//! |---|---|
//! | `auditor` | The main thread, which moves the run on whenever every other is asleep |
//! | `side`, `port` | One service with its model, and the calls that both services have |
//! | `start`, `stop` | The two ends of a service's life |
//! | `jobs`, `cleanups`, `asking` | The calls of the pool, of retirement, and of both |
//! | `waiting` | Clients asleep on the descriptor |
//! | `work`, `value` | The code that the pool calls: operations and destructors |

mod asking;
mod auditor;
mod cleanups;
mod jobs;
mod port;
mod side;
mod start;
mod stop;
mod value;
mod waiting;
mod work;

pub(crate) use asking::prepare_strangers;
pub(crate) use auditor::run;

use crate::harness::Gate;
use crate::hosts::LabHost;
use crate::note::note;
use crate::workload::{Op, Service, Services};
use side::Side;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

/// What the threads of one run share.
struct Bench<H: LabHost> {
    script: Services,
    /// By [`Service`].
    sides: [Option<Arc<Side<H>>>; 2],
    gate: Arc<Gate>,
    clients_left: AtomicUsize,
}

impl<H: LabHost> Bench<H> {
    fn new(script: Services) -> Self {
        let gate = Arc::new(Gate::default());
        Self {
            sides: Service::BOTH.map(|service| Side::new(service, &script, &gate)),
            clients_left: AtomicUsize::new(script.clients.len()),
            script,
            gate,
        }
    }

    fn sides(&self) -> impl Iterator<Item = &Arc<Side<H>>> {
        self.sides.iter().flatten()
    }

    /// Gives `None` if the operation had nothing to act on.
    fn perform(&self, op: Op) -> Option<()> {
        let side = |service: Service| self.sides[service as usize].as_deref();
        let (pool, retirement) = (side(Service::Pool), side(Service::Retirement));
        match op {
            Op::Submit { work, retry } => pool?.submit(work, retry),
            Op::SubmitBatch { count, work } => pool?.submit_batch(count, work),
            Op::TakeBatch { most } => pool?.take_batch(most.into()),
            Op::Expire => pool?.expire(&pool?.jobs()?),
            Op::Claim(how) => pool?.claim(how),
            Op::Close => pool?.close(),
            Op::CancelAll { take } => pool?.cancel_all(take.into()),
            Op::Shutdown { drain, deadline, token } => pool?.shut_down(drain, deadline, token),
            Op::Interrupt => pool?.interrupt(),
            Op::Reserve { work, retry } => retirement?.reserve(work, retry),
            Op::DropOwner(back) => retirement?.drop_owner(back),
            Op::CloseOwner(back) => retirement?.close_owner(back),
            Op::ShutdownRetirement => retirement?.shut_down(false, None, false),
            Op::Take(service, target) => side(service)?.ask(|model| model.resolve(target), false),
            Op::Cancel(service, target) => side(service)?.ask(|model| model.resolve(target), true),
            Op::Await(service, target) => side(service)?.await_outcome(target),
            Op::Notice(service) => side(service)?.notice(),
            Op::Look(service) => side(service)?.look(),
            Op::Foreign(service) => side(service)?.show_stranger(),
            Op::Poll(service, time) => side(service)?.poll(time.into()),
            Op::Drop(service) => side(service)?.drop_adapter(),
            Op::DropHandle(service) => side(service)?.drop_handle(),
            Op::DropReader(service) => side(service)?.drop_reader(),
            Op::Sleep(time) => {
                H::note(note!(Wait, "sleeps"));
                H::sleep(time.into());
                Some(())
            }
            Op::Release => self.gate.release::<H>().then_some(()),
        }
    }
}
