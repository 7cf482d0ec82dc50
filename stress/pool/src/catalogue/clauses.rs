//! The promises that a finding can name. `docs/contract.md` has them in full.

/// One promise of the pool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Clause {
    /// Its label, such as `A4`.
    pub name: &'static str,
    /// What it promises, in a line.
    pub promise: &'static str,
}

macro_rules! clauses {
    ($($name:ident $promise:literal)+) => {
        /// Every clause: the lifecycle's, the adapter's, retirement's, the stage's and the manual's.
        pub const CLAUSES: &[Clause] = &[$(Clause { name: stringify!($name), promise: $promise }),+];
    };
}

clauses! {
    L1 "One table decides admission, identity, state, cancellation and shutdown"
    L2 "At most max_jobs hold a slot and at most max_workers run, and that many can"
    L3 "A refused input comes back unrun"
    L4 "Identities are never reused or confused, and each freed slot moves the epoch"
    L5 "Jobs are claimed oldest first, and own their input"
    L6 "Dropping a claimed job or its guard ends the job"
    L7 "A job moves only along the state diagram"
    L8 "Cancelling gives back the input or the outcome, or else sets the token"
    L9 "An overdue job expires unrun, even when every worker is stuck"
    L10 "A waiter gets its own job's outcome, intact, or a named error"
    L11 "A job has one outcome, and each value is destroyed once"
    L12 "Shutdown is one transition, and gives back what was not run or read"
    L13 "Only bookkeeping happens under a lock"
    L14 "All storage is allocated at the start"
    A1 "A service starts whole or leaves nothing behind"
    A2 "A job is queued before a worker is signalled"
    A3 "A panic never costs a worker"
    A4 "Every change that a waiter can see is followed by a wake"
    A5 "The descriptor never blocks, and says only that something may have changed"
    A6 "A full pipe is success, and EINTR is retried without restarting a timeout"
    A7 "When shutdown returns, every worker has ended"
    A8 "A wait for shutdown keeps its deadline and token, and giving up loses nothing"
    A9 "Dropping the pool cancels and joins, on one of its own workers too"
    R1 "Dropping an owner cannot fail, allocate or wait"
    R2 "A cleanup runs once, on a cleanup worker that survives it"
    R3 "A close holds its room until it is taken or detached"
    R4 "Shutdown refuses while anything is held, and otherwise finishes every cleanup"
    R5 "An owner may outlive its adapter, and then nothing is left"
    S1 "Stage code can neither stop the pool nor wait for a worker"
    S2 "A turn has a quota, so completions starve nothing"
    S3 "Each job has one reserved notice, which is never dropped"
    S4 "Retiring an owner cancels its jobs, and its successor never sees them"
    S5 "Releasing the attachment cuts routing without joining"
    S6 "A full pool suspends a future, and dropping the future cancels its job"
    S7 "Draining goes on until the grace deadline"
    S8 "Going over a budget or out of memory fails one job alone"
    S9 "A stuck pool takes nothing from another"
    S10 "Borrowed values and misuse of the stage do not compile"
    M1 "A spin ends with its window or when work comes, and is given up if it does not pay"
    M2 "No wake is written or read for nothing"
    M5 "Futures that wait for a slot are woken oldest first, one for each freed slot"
    M6 "Defaults and limits are the manual's, and printing a value takes no lock"
    M7 "A forked child may drop what it inherits, and panics if it uses it"
}
