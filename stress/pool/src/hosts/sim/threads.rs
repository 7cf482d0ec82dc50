//! Simulated threads.

use super::actions::{block, operation};
use super::kernel::{
    Sim, ThreadState, check_not_forked, kernel, pending, point, scheduler, step, switch,
};
use super::memory;
use crate::hosts::lab_host::LabHost;
use crate::hosts::rules;
use crate::note::{Item, note};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{Access, ObjectId, Scheduler, TaskId, sim};
use joggle_pool::host::Errno;

/// A join handle.
#[derive(Debug)]
pub struct Thread(pub(super) TaskId);

/// What a parked thread waits on. The scheduler numbers its own objects from the other end.
pub(super) fn parking(task: TaskId) -> ObjectId {
    ObjectId(u64::MAX - 2 * u64::from(task.0))
}

/// What a joiner waits on.
fn ending(task: TaskId) -> ObjectId {
    ObjectId(parking(task).0 - 1)
}

pub(super) fn role() -> Option<&'static str> {
    kernel(|kernel| kernel.thread(Sim::current()).role)
}

pub(super) fn spawn(
    name: Item,
    role: Option<&'static str>,
    body: impl FnOnce() + 'static,
) -> TaskId {
    let _masked = alloc::enter(Mode::Masked);
    kernel(|kernel| {
        kernel.threads.push(ThreadState { name: Some(name), role, ..Default::default() })
    });
    let child = sim::spawn(name, body);
    memory::spawn(Sim::current(), child);
    child
}

#[track_caller]
pub(super) fn spawn_worker(
    role: &'static str,
    body: impl FnOnce() + 'static,
) -> Result<Thread, Errno> {
    pending()?;
    let number = kernel(|kernel| {
        kernel.workers_started += 1;
        kernel.workers_started
    });
    let name = Item { noun: role.strip_prefix("joggle-").unwrap_or(role), number };
    let task = spawn(name, Some(role), || {
        let forbidden = alloc::enter(Mode::Forbidden);
        body();
        drop(forbidden);
        let task = Sim::current();
        point(ending(task), Access::Other);
        Sim::note(note!(Primitive, "ends"));
        kernel(|kernel| kernel.thread(task).role = None);
        if let Some(joiner) = kernel(|kernel| kernel.thread(task).joiner.take()) {
            scheduler(|scheduler| scheduler.unblock(joiner));
        }
    });
    step(note!(Primitive, "starts {}", name));
    switch(Scheduler::after_spawn);
    Ok(Thread(task))
}

impl Thread {
    #[track_caller]
    pub(super) fn join(self) {
        rules::check_join::<Sim>(self.0);
        check_not_forked("joins a thread");
        operation("joins a worker", ending(self.0), Access::Other);
        if kernel(|kernel| kernel.thread(self.0).role.is_some()) {
            kernel(|kernel| kernel.thread(self.0).joiner = Some(Sim::current()));
            step(note!(Wait, "waits for a worker to end"));
            block("a worker to end", ending(self.0), None);
        }
        memory::join(self.0);
    }
}
