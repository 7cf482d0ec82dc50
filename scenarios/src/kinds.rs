//! The keys of a scenario's tables.

use serde::{Deserialize, Serialize};

macro_rules! keys {
    ($(#[$about:meta])+ $keys:ident { $($(#[$doc:meta])+ $key:ident $name:literal,)+ }) => {
        $(#[$about])+
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $keys {
            $($(#[$doc])+ #[serde(rename = $name)] $key,)+
        }

        impl $keys {
            /// Every key, in the order of the variants.
            pub const ALL: &[Self] = &[$(Self::$key),+];

            /// The key as a file spells it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$key => $name,)+
                }
            }
        }
    };
}

keys! {
    /// Something that a client thread can do.
    OperationKind {
        /// Submit a job, once.
        Submit "submit",
        /// Submit a job, and wait for room as often as the pool is full.
        SubmitRetry "submit_retry",
        /// Submit several jobs in one call.
        SubmitBatch "submit_batch",
        /// Ask for a job's outcome. Some of the identities are stale.
        Take "take",
        /// Take several outcomes in one call.
        TakeBatch "take_batch",
        /// Wait on the descriptor until a job has an outcome.
        Await "await",
        /// Cancel a job.
        Cancel "cancel",
        /// Expire overdue jobs.
        Expire "expire",
        /// Claim a job as a worker would, and complete it or let go of it.
        Claim "claim",
        /// Close the pool's admission.
        Close "close",
        /// Cancel everything, and take some of what is left over.
        CancelAll "cancel_all",
        /// Shut the pool down in either mode, with or without a deadline and a token.
        Shutdown "shutdown",
        /// Cancel the token that shutdowns wait with.
        Interrupt "interrupt",
        /// Drop the pool.
        DropPool "drop_pool",
        /// Reserve a cleanup, once.
        Reserve "reserve",
        /// Reserve a cleanup, and wait for room as often as there is none.
        ReserveRetry "reserve_retry",
        /// Drop an owner or an unused permit.
        DropOwner "drop_owner",
        /// Close an owner explicitly.
        CloseOwner "close_owner",
        /// Ask for a close's result.
        TakeClose "take_close",
        /// Wait on the descriptor until a close has a result.
        AwaitClose "await_close",
        /// Stop waiting for a close.
        Detach "detach",
        /// Shut the retirement service down.
        ShutdownRetirement "shutdown_retirement",
        /// Drop the retirement service.
        DropRetirement "drop_retirement",
        /// Ask a service for its next notice.
        Notice "notice",
        /// Ask a service for its epoch, and whether it has moved or the service has shut down.
        Look "look",
        /// Show a service another's identity and epoch.
        Foreign "foreign",
        /// Wait on a service's descriptor with a timeout.
        Poll "poll",
        /// Drop the clients' handle to a service.
        DropHandle "drop_handle",
        /// Drop the reader of a service's descriptor.
        DropReader "drop_reader",
        /// Let time pass.
        Sleep "sleep",
        /// Let the oldest blocked call return.
        Release "release",
    }
}

keys! {
    /// Something that an event loop, or the code on it, can do.
    StageOperation {
        /// An actor submits a job.
        Submit "submit",
        /// Start a call as a future.
        Call "call",
        /// Submit or call several times in a row.
        Burst "burst",
        /// Ask for a ticket's outcome. Some tickets are stale, and some askers are strangers.
        Take "take",
        /// Cancel a ticket's job, likewise.
        Cancel "cancel",
        /// Poll a future that was not woken.
        Poll "poll",
        /// Drop a future.
        DropFuture "drop_future",
        /// Start a future that reserves a cleanup.
        Reserve "reserve",
        /// Start a future that closes a resource.
        CloseOwner "close_owner",
        /// Drop a resource.
        DropOwner "drop_owner",
        /// An actor stops reading its mailbox until the loop next awaits.
        Neglect "neglect",
        /// A socket puts a message in an actor's mailbox.
        Mail "mail",
        /// An actor sets a timer, at which it cancels a job.
        Timer "timer",
        /// An actor stops, panics or loses its peer. Its place is used again.
        Retire "retire",
        /// Take one turn, and leave the woken tasks for later.
        Turn "turn",
        /// Run the loop for a while.
        Serve "serve",
        /// Run the loop until there is one more answer.
        Await "await",
        /// Begin a graceful drain.
        Drain "drain",
        /// Release or drop the attachment.
        Detach "detach",
        /// Another thread closes the pool's admission.
        Close "close",
        /// Another thread drops the service.
        DropService "drop_service",
        /// Let the oldest blocked call return.
        Release "release",
    }
}

keys! {
    /// A run without faults whose every answer or cost can be told beforehand.
    DrillKind {
        /// Steady traffic, whose spins and system calls are counted.
        Traffic "traffic",
        /// One thread that makes every call of a lifecycle with no workers.
        Bare "bare",
        /// Futures that wait in line for one slot.
        Line "line",
        /// A stage that fills every budget, beside its memory plan.
        Plan "plan",
        /// A nested value, beside what the allocator gave it.
        Footprint "footprint",
        /// Services with the default settings, and all their values printed.
        Tour "tour",
    }
}

keys! {
    /// A way in which a job or cleanup differs from a quick one that succeeds.
    Behaviour {
        /// It takes a while.
        Sleep "sleep",
        /// It ignores its token and blocks until it is released.
        Block "block",
        /// It returns a typed error.
        Error "error",
        /// It asks its cancellation token.
        Token "token",
        /// It has a deadline.
        Deadline "deadline",
        /// It, or the destructor of one of its values, calls its own service.
        Callback "callback",
    }
}

keys! {
    /// A kind of fault.
    FaultKind {
        /// The allocator returns null.
        Alloc "alloc",
        /// An operation, a cleanup or a destructor panics.
        Panic "panic",
        /// The wake pipe is full.
        FullPipe "full_pipe",
        /// A write, read or wait is interrupted.
        Eintr "eintr",
        /// A thread cannot be had.
        Spawn "spawn",
        /// A descriptor cannot be had or set up.
        Descriptors "descriptors",
        /// A wait ends for nothing.
        Spurious "spurious",
        /// A thread is held back, or the clock jumps.
        Stall "stall",
    }
}
