//! What the model and the runtime that drives it tell each other.

use joggle_abi::Fault;
use libc::c_int;
use std::time::Duration;

/// The run, as the thread that makes a call sees it. All that the model does not decide comes from
/// here, so equal answers give equal runs.
pub trait Context {
    /// Virtual time since the run began.
    fn now(&self) -> Duration;
    /// Picks one of `count` legal outcomes. 0 is the plain one.
    fn choose(&mut self, count: usize) -> usize;
    /// Whether the run may have this fault at all.
    fn may_fault(&self, fault: Fault) -> bool;
    /// Counts a call that really could have the fault, and says whether it does.
    fn fault(&mut self, fault: Fault) -> bool;
    /// Fills a buffer with seeded bytes.
    fn random(&mut self, bytes: &mut [u8]);
    /// Takes what the program wrote to standard output (1) or standard error (2).
    fn print(&mut self, fd: c_int, text: &[u8]);
    /// What this thread has done so far happens before whatever follows a later `acquire` of the
    /// same channel. Channels are below 2^48.
    fn release(&mut self, channel: u64);
    /// See [`release`](Self::release).
    fn acquire(&mut self, channel: u64);
    /// The call read or wrote these payload bytes of the program's.
    fn touch(&mut self, address: usize, length: usize, writes: bool);
    /// Raises `SIGPIPE` in this thread.
    fn broken_pipe(&mut self);
}

/// The machine that a run appears to be on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Machine {
    /// How many processors `/proc` and `/sys` show.
    pub cpus: u32,
    /// What `CLOCK_MONOTONIC` reads as the run begins.
    pub monotonic_start: Duration,
    /// What `CLOCK_REALTIME` reads as the run begins.
    pub wall_start: Duration,
    /// What `getpid` returns.
    pub pid: u32,
}

/// What a call is about to do, for the scheduler and the trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operation {
    /// Such as `read`. All forms of a call share a name.
    pub name: &'static str,
    /// What it acts on, if that is one thing that exists already.
    pub object: Option<Object>,
    /// Whether it may change the object.
    pub writes: bool,
    /// False if no other thread could observe it, so that it need not be a scheduling point.
    pub is_shared: bool,
}

/// Names a kernel object. Both ends of a pipe or connection, and all duplicates, share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Object {
    /// Such as `pipe`.
    pub kind: &'static str,
    /// Counts up within a run.
    pub id: u32,
}
