//! The list of failpoints, which both [`crate::failpoint`] and [`crate::host`] refer to.

use nix::errno::Errno;

macro_rules! sites {
    ($($(#[$doc:meta])+ $site:ident $name:literal $errno:expr;)+) => {
        /// A place in the pool where a fault can be injected.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Site {
            $($(#[$doc])+ $site,)+
        }

        impl Site {
            /// Every site, in the order of the variants.
            pub const ALL: &[Site] = &[$(Site::$site),+];

            /// The name to give to `fail::cfg` or in `FAILPOINTS`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Site::$site => $name,)+
                }
            }

            /// What a plain `return` fails the call with; `None` at a transition.
            pub const fn usual_errno(self) -> Option<Errno> {
                match self {
                    $(Site::$site => $errno,)+
                }
            }
        }
    };
}

sites! {
    /// Allocating the entries.
    AllocEntries "alloc.entries" Some(Errno::ENOMEM);
    /// Allocating the cancellation tokens.
    AllocTokens "alloc.tokens" Some(Errno::ENOMEM);
    /// Allocating the deadline heap.
    AllocDeadlines "alloc.deadlines" Some(Errno::ENOMEM);
    /// Allocating the join handles.
    AllocThreads "alloc.threads" Some(Errno::ENOMEM);
    /// Allocating on the stage for a job that is being admitted.
    AllocAdmission "alloc.admission" Some(Errno::ENOMEM);
    /// Allocating a running job's scratch.
    AllocExecution "alloc.execution" Some(Errno::ENOMEM);
    /// Allocating a running job's output.
    AllocPublication "alloc.publication" Some(Errno::ENOMEM);
    /// Growing the caller's buffer for a job's output.
    AllocHandover "alloc.handover" Some(Errno::ENOMEM);
    /// Creating the wake pipe.
    PipeCreate "pipe.create" Some(Errno::EMFILE);
    /// Setting a flag on an end of the wake pipe.
    PipeConfigure "pipe.configure" Some(Errno::EPERM);
    /// Starting a worker.
    ThreadSpawn "thread.spawn" Some(Errno::EAGAIN);
    /// Writing a wake.
    WakeWrite "wake.write" Some(Errno::EINTR);
    /// Draining the wake pipe.
    WakeRead "wake.read" Some(Errno::EINTR);
    /// Waiting for the wake pipe.
    WakeWait "wake.wait" Some(Errno::EINTR);
    /// Between a transition and the signals that follow it.
    Signal "transition.signal" None;
    /// Before a submission.
    Submit "job.submit" None;
    /// Before a claim.
    Claim "job.claim" None;
    /// Before a running job ends.
    Finish "job.finish" None;
    /// Before the slot of an abandoned job is freed.
    Reclaim "job.reclaim" None;
    /// Before an outcome is taken.
    Take "job.take" None;
    /// Before a notice is taken.
    Notice "job.notice" None;
    /// Before a cancellation.
    Cancel "job.cancel" None;
    /// Before overdue jobs are expired.
    Expire "job.expire" None;
    /// Before admission closes.
    Close "pool.close" None;
    /// Before the shutdown transition.
    Shutdown "pool.shutdown" None;
    /// Before a leftover is handed back.
    Leftover "pool.leftover" None;
    /// Before a worker that has finished reports its exit.
    WorkerExit "worker.exit" None;
    /// Before a worker is joined.
    ThreadJoin "thread.join" None;
    /// Before a permit is reserved.
    Reserve "retire.reserve" None;
    /// Before an unused permit is freed.
    Release "retire.release" None;
    /// Before a cleanup is queued.
    Retire "retire.queue" None;
    /// Before a close waiter is detached.
    Detach "retire.detach" None;
    /// Before the retirement service shuts down or is dropped.
    RetireShutdown "retire.shutdown" None;
}
