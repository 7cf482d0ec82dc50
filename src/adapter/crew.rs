//! The worker threads of one service: starting them, waiting for them and joining them.

use super::patience::{GaveUpReason, Patience, ShutdownToken};
use crate::failpoint::{self, Site};
use crate::host::{Errno, Host, ThreadOptions};
use crate::lifecycle::OpenError;
use std::sync::Arc;

/// `join` cannot time out, so a bounded wait watches this instead and joins afterwards.
struct Roster<H: Host> {
    /// Workers that have run their last line of the user's code.
    signed_out: usize,
    /// What the waiting owner sleeps on. There is one owner, so there is at most one.
    watcher: Option<ShutdownToken<H>>,
}

/// Dropping a crew detaches the threads that have not been joined.
pub(super) struct Crew<H: Host> {
    threads: Vec<H::Thread>,
    roster: Arc<H::Mutex<Roster<H>>>,
    /// Slept on when the owner brings no token of its own.
    spare_token: ShutdownToken<H>,
    process: u32,
}

impl<H: Host> Crew<H> {
    pub(super) fn with_room(workers: usize) -> Result<Self, OpenError> {
        let threads = failpoint::allocate::<H, _>(Site::AllocThreads, workers)
            .or(Err(OpenError::OutOfMemory))?;
        let roster = Arc::new(H::mutex(Roster { signed_out: 0, watcher: None }));
        // On Darwin a mutex allocates on first use.
        drop(H::lock(&*roster));
        Ok(Self {
            threads,
            roster,
            spare_token: ShutdownToken::on_host(),
            process: H::process_id(),
        })
    }

    pub(super) fn spawn(
        &mut self,
        options: ThreadOptions,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<(), Errno> {
        let roster = Arc::clone(&self.roster);
        let body = move || {
            work();
            failpoint::pass::<H>(Site::WorkerExit);
            let mut roster = H::lock(&*roster);
            roster.signed_out += 1;
            let watcher = roster.watcher.clone();
            drop(roster);
            if let Some(watcher) = watcher {
                watcher.nudge();
            }
        };
        let thread = failpoint::attempt::<H, _>(Site::ThreadSpawn, || H::spawn(options, body))?;
        self.threads.push(thread);
        Ok(())
    }

    /// Whether this is a forked child, where the workers do not exist and a lock may be held for ever.
    pub(super) fn is_forked(&self) -> bool {
        self.process != H::process_id()
    }

    /// Whether the workers have been joined or let go.
    pub(super) fn is_disbanded(&self) -> bool {
        self.threads.is_empty()
    }

    /// Waits, within `patience`, until every worker can be joined without blocking on a job.
    pub(super) fn wait(&self, patience: &Patience<H>) -> Result<(), GaveUpReason> {
        if self.threads.iter().any(H::is_current) {
            return Err(GaveUpReason::OwnWorker);
        }
        if patience.deadline.is_none() && patience.token.is_none() {
            return Ok(());
        }
        let token = patience.token.as_ref().unwrap_or(&self.spare_token);
        self.watch_with(Some(token.clone()));
        let all_out = || H::lock(&*self.roster).signed_out == self.threads.len();
        let result = token.wait_until(all_out, patience.deadline);
        self.watch_with(None);
        result
    }

    fn watch_with(&self, token: Option<ShutdownToken<H>>) {
        H::lock(&*self.roster).watcher = token;
    }

    /// Joins every worker but the caller, which is left to finish by itself (A9).
    pub(super) fn join(&mut self) {
        for thread in self.threads.drain(..).filter(|thread| !H::is_current(thread)) {
            failpoint::pass::<H>(Site::ThreadJoin);
            H::join(thread);
        }
    }

    /// Forgets the workers of the parent process. Their handles mean nothing in a forked child.
    pub(super) fn forget(&mut self) {
        self.threads.drain(..).for_each(std::mem::forget);
    }
}
