//! The worker threads of one service: starting them, waiting for them and joining them.

use super::patience::{GaveUpReason, Patience, ShutdownToken};
use crate::failpoint::{self, Site};
use crate::host::{Errno, Host, ThreadOptions};
use crate::lifecycle::OpenError;
use std::sync::Arc;

/// Counts the workers that are about to exit. `join` cannot time out, so a bounded wait waits for
/// this count instead, and joins afterwards.
struct Exits<H: Host> {
    /// Workers that will run no more of the user's code.
    count: usize,
    /// What the waiting owner sleeps on. There is one owner, so there is at most one.
    watcher: Option<ShutdownToken<H>>,
}

/// Dropping this detaches the threads that have not been joined.
pub(super) struct Workers<H: Host> {
    threads: Vec<H::Thread>,
    exits: Arc<H::Mutex<Exits<H>>>,
    /// Slept on when the owner brings no token of its own.
    spare_token: ShutdownToken<H>,
}

impl<H: Host> Workers<H> {
    pub(super) fn with_capacity(workers: usize) -> Result<Self, OpenError> {
        let threads = failpoint::allocate::<H, _>(Site::AllocThreads, workers)
            .or(Err(OpenError::OutOfMemory))?;
        let exits = Arc::new(H::mutex(Exits { count: 0, watcher: None }));
        // On Darwin a mutex allocates on first use.
        drop(H::lock(&*exits));
        Ok(Self { threads, exits, spare_token: ShutdownToken::on_host() })
    }

    pub(super) fn spawn(
        &mut self,
        options: ThreadOptions,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<(), Errno> {
        let exits = Arc::clone(&self.exits);
        let body = move || {
            work();
            failpoint::pass::<H>(Site::WorkerExit);
            let mut exits = H::lock(&*exits);
            exits.count += 1;
            let watcher = exits.watcher.clone();
            drop(exits);
            if let Some(watcher) = watcher {
                watcher.wake_waiters();
            }
        };
        let thread = failpoint::attempt::<H, _>(Site::ThreadSpawn, || H::spawn(options, body))?;
        self.threads.push(thread);
        Ok(())
    }

    /// Whether the workers have been joined or forgotten.
    pub(super) fn is_empty(&self) -> bool {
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
        let all_exited = || H::lock(&*self.exits).count == self.threads.len();
        let result = token.wait_until(all_exited, patience.deadline);
        self.watch_with(None);
        result
    }

    fn watch_with(&self, token: Option<ShutdownToken<H>>) {
        H::lock(&*self.exits).watcher = token;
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
