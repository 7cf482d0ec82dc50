//! The native host: OS threads, the real clock and a real pipe, through the calls that the pool ships
//! with. A plan fixes the faults, and the kernel chooses the interleaving.
//!
//! | File | Job |
//! |---|---|
//! | `table` | What each thread is waiting for, and so whether all are asleep |
//! | `context`, `recorder`, `jitter` | One run's scheduling points, faults and steps |
//! | `host`, `sync`, `threads`, `pipe` | The primitives |
//! | `readiness`, `signals` | poll, epoll and kqueue, and the signal that interrupts them |
//! | `watchdog`, `process` | Checks from outside the run: stuck threads and leaks |

mod context;
mod host;
mod jitter;
mod pipe;
mod process;
mod readiness;
mod recorder;
mod signals;
mod sync;
mod table;
#[cfg(test)]
mod tests;
mod threads;
mod watchdog;

pub(crate) use context::Native;
