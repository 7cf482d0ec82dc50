//! The keys of a scenario's tables.

use serde::{Deserialize, Serialize};

macro_rules! keys {
    ($(#[$about:meta])+ $keys:ident { $($key:ident $name:literal $doc:literal,)+ }) => {
        $(#[$about])+
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $keys {
            $(#[doc = $doc] #[serde(rename = $name)] $key,)+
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
        Submit "submit" "Submit a job, once.",
        SubmitRetry "submit_retry" "Submit a job, and wait for room as often as the pool is full.",
        SubmitBatch "submit_batch" "Submit several jobs in one call.",
        Take "take" "Ask for a job's outcome. Some of the identities are stale.",
        TakeBatch "take_batch" "Take several outcomes in one call.",
        Await "await" "Wait on the descriptor until a job has an outcome.",
        Cancel "cancel" "Cancel a job.",
        Expire "expire" "Expire overdue jobs.",
        Claim "claim" "Claim a job as a worker would, and complete it or let go of it.",
        Close "close" "Close the pool's admission.",
        CancelAll "cancel_all" "Cancel everything, and take some of what is left over.",
        Shutdown "shutdown" "Shut the pool down in either mode, with or without a deadline and a token.",
        Interrupt "interrupt" "Cancel the token that shutdowns wait with.",
        DropPool "drop_pool" "Drop the pool.",
        Reserve "reserve" "Reserve a cleanup, once.",
        ReserveRetry "reserve_retry" "Reserve a cleanup, and wait for room as often as there is none.",
        DropOwner "drop_owner" "Drop an owner or an unused permit.",
        CloseOwner "close_owner" "Close an owner explicitly.",
        TakeClose "take_close" "Ask for a close's result.",
        AwaitClose "await_close" "Wait on the descriptor until a close has a result.",
        Detach "detach" "Stop waiting for a close.",
        ShutdownRetirement "shutdown_retirement" "Shut the retirement service down.",
        DropRetirement "drop_retirement" "Drop the retirement service.",
        Notice "notice" "Ask a service for its next notice.",
        Look "look" "Ask a service for its epoch, and whether it has moved or the service has shut down.",
        Foreign "foreign" "Show a service another's identity and epoch.",
        Poll "poll" "Wait on a service's descriptor with a timeout.",
        DropHandle "drop_handle" "Drop the clients' handle to a service.",
        DropReader "drop_reader" "Drop the reader of a service's descriptor.",
        Sleep "sleep" "Let time pass.",
        Release "release" "Let the oldest blocked call return.",
        Repeat "repeat" "Perform the next few operations many times.",
    }
}

keys! {
    /// Something that an event loop, or the code on it, can do.
    StageOperation {
        Submit "submit" "An actor submits a job.",
        Call "call" "Start a call as a future.",
        Burst "burst" "Submit or call several times in a row.",
        Take "take" "Ask for a ticket's outcome. Some tickets are stale, and some askers are strangers.",
        Cancel "cancel" "Cancel a ticket's job, likewise.",
        Poll "poll" "Poll a future that was not woken.",
        DropFuture "drop_future" "Drop a future.",
        Reserve "reserve" "Start a future that reserves a cleanup.",
        CloseOwner "close_owner" "Start a future that closes a resource.",
        DropOwner "drop_owner" "Drop a resource.",
        Neglect "neglect" "An actor stops reading its mailbox until the loop next awaits.",
        Mail "mail" "A socket puts a message in an actor's mailbox.",
        Timer "timer" "An actor sets a timer, at which it cancels a job.",
        Retire "retire" "An actor stops, panics or loses its peer. Its place is used again.",
        Turn "turn" "Take one turn, and leave the woken tasks for later.",
        Serve "serve" "Run the loop for a while.",
        Await "await" "Run the loop until there is one more answer.",
        Drain "drain" "Begin a graceful drain.",
        Detach "detach" "Release or drop the attachment.",
        Close "close" "Another thread closes the pool's admission.",
        DropService "drop_service" "Another thread drops the service.",
        Release "release" "Let the oldest blocked call return.",
        Repeat "repeat" "Perform the next few operations many times.",
        SetQuota "set_quota" "Change the quota of a loop that takes its own turns.",
        MoveDriver "move_driver" "Move the driver to another task, or drop its future and await it anew.",
        FailReactor "fail_reactor" "Have the driver's reactor return an error.",
    }
}

keys! {
    /// A run without faults whose every answer or cost can be told beforehand.
    DrillKind {
        Traffic "traffic" "Steady traffic, whose spins and system calls are counted.",
        Bare "bare" "One thread that makes every call of a lifecycle with no workers.",
        Line "line" "Futures that wait in line for one slot.",
        Plan "plan" "A stage that fills every budget, beside its memory plan.",
        Footprint "footprint" "A nested value, beside what the allocator gave it.",
        Server "server" "A stage that lives through many connections, beside its memory plan.",
        Budget "budget" "A job that spends its budget in many steps, and goes on after each error.",
        Fleet "fleet" "Several pools that shut down with one token.",
        Fork "fork" "A forked child that drops or uses its parent's services.",
        Tour "tour" "Services with the default settings, and all their values printed.",
    }
}

keys! {
    /// A way in which a job or cleanup differs from a quick one that succeeds.
    Behaviour {
        Sleep "sleep" "It takes a while.",
        Block "block" "It ignores its token and blocks until it is released.",
        Error "error" "It returns a typed error.",
        Token "token" "It asks its cancellation token.",
        Deadline "deadline" "It has a deadline.",
        Callback "callback" "It, or the destructor of one of its values, calls its own service.",
    }
}

keys! {
    /// A kind of fault.
    FaultKind {
        Alloc "alloc" "The allocator returns null.",
        Panic "panic" "An operation, a cleanup or a destructor panics.",
        FullPipe "full_pipe" "The wake pipe is full.",
        Eintr "eintr" "A write, read or wait is interrupted.",
        Spawn "spawn" "A thread cannot be had.",
        Descriptors "descriptors" "A descriptor cannot be had or set up.",
        Spurious "spurious" "A wait ends for nothing.",
        Stall "stall" "A thread is held back, or the clock jumps.",
    }
}
