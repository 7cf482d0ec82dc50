//! How a test of a pool takes its workload from the runtime.
//!
//! The runtime holds the workload and judges it. The test only makes calls on the pool: each thread
//! sends a [`Report`] and gets its next [`Order`]. So the bookkeeping adds no atomic, lock or
//! allocation to the program, and hides none of the pool's races.

/// Something that a pool promises, beyond what every pool must do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Promise {
    /// A drop returns only when no job is running, and none starts later.
    DropJoins,
    /// Every accepted job runs, though the pool is dropped first.
    DropDrains,
    /// Jobs that are still queued when the pool is dropped never run.
    DropDiscards,
    /// As [`Self::DropJoins`], for `shut_down`.
    ShutDownJoins,
    /// As [`Self::DropDrains`], for `shut_down`.
    ShutDownDrains,
    /// As [`Self::DropDiscards`], for `shut_down`.
    ShutDownDiscards,
    /// Workers take jobs in the order in which they were accepted.
    StartsInOrder,
    /// Every other promise still holds after a job has panicked.
    OutlivesPanics,
    /// One of the pool's own jobs may drop it.
    MayBeDroppedByJob,
    /// Threads that wait together in `wait_idle` return together, even if the first to return
    /// submits another job.
    WakesAllWaiters,
    /// Its threads end once it has been dropped.
    FreesThreads,
    /// Its descriptors are closed once it has been dropped.
    FreesDescriptors,
    /// Its memory is freed once it has been dropped, apart from what a first pool sets up for good.
    FreesMemory,
}

/// A way in which a pool departs, by design, from what is expected of every pool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Exception {
    /// `submit` may wait for room in the queue, so jobs and destructors must not call it.
    SubmitBlocks,
    /// A job may run on a thread that calls the pool, beside those on the workers.
    RunsJobsOnCaller,
    /// After a failed spawn the pool may have fewer workers for good.
    ShrinksAfterFailedSpawn,
    /// After a failed spawn an accepted job may have no worker at all.
    StrandsJobsAfterFailedSpawn,
}

/// What a test says of its pool.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Terms {
    /// Bit n stands for the n-th [`Promise`].
    pub promises: u32,
    /// Bit n stands for the n-th [`Exception`].
    pub exceptions: u32,
    /// How long the pool may take to act when nothing else is going on.
    pub patience_nanos: u64,
    /// Whether some jobs are to panic.
    pub jobs_panic: bool,
}

/// The most jobs in a workload.
pub const MAX_JOBS: usize = 26;
/// The most threads that call the pool, beside its owner.
pub const MAX_CLIENTS: usize = 3;

/// A job of the workload, numbered from 0.
pub type JobNumber = u8;

/// A part of the workload that one thread performs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C, u8)]
pub enum Actor {
    /// The thread that starts the pool and the other clients.
    Owner,
    /// Another thread that calls the pool.
    Client(u8),
    /// The body of a job.
    Job(JobNumber),
    /// The destructor of a job, whether or not it has run.
    Destructor(JobNumber),
}

/// A call on the pool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C, u8)]
#[allow(missing_docs, reason = "each is a method of `joggle::pool::Pool`")]
pub enum Call {
    Start(u8),
    Submit(JobNumber),
    Wait(JobNumber),
    Cancel(JobNumber),
    Detach(JobNumber),
    WaitIdle,
    ShutDown,
    Drop,
}

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Answer {
    /// It returned, and succeeded if it can fail.
    Yes,
    /// It returned `None` or `false`.
    No,
    /// It unwound.
    Panicked,
}

/// What a thread tells the runtime.
#[derive(Debug, Clone, Copy)]
#[repr(C, u8)]
pub enum Report {
    /// A workload begins: the run's own, or a small one that sets up what is set up only once.
    Begin {
        /// What it is judged by.
        terms: Terms,
        /// Whether it is the small one.
        is_warm_up: bool,
    },
    /// This thread is to watch the workload. It gets [`Order::Leave`] or [`Order::Abandon`].
    Audit,
    /// This thread begins an actor, perhaps from within a call that another actor has made.
    Enter(Actor),
    /// The pool has started, at this address.
    Started(*mut ()),
    /// The adapter lacks the method that has just been called.
    Missing,
    /// The actor's last order has been carried out.
    Returned(Answer),
}

/// What a thread is to do next.
#[derive(Debug, Clone, Copy)]
#[repr(C, u8)]
pub enum Order {
    /// Make a call on the pool at this address. It is not dropped meanwhile.
    Call(Call, *mut ()),
    /// Start a thread for the client with this number.
    Spawn(u8),
    /// Join the clients that have been started.
    Join,
    /// End the actor by unwinding.
    Panic,
    /// End the actor.
    Leave,
    /// End the test without waiting: the pool is stuck, and has not promised otherwise.
    Abandon,
}
