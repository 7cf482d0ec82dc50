//! Runs a [`Stages`](crate::workload::stage::Stages) script: event loops, each on its own thread with a service attached.
//!
//! | File | Job |
//! |---|---|
//! | `auditor` | The main thread, which moves the run on whenever every other is asleep |
//! | `lane`, `start` | What one loop shares with other threads, and how its service starts |
//! | `event_loop`, `pump`, `reactor` | The loop, its turns, and what it sleeps on under a driver |
//! | `actors`, `tickets`, `futures` | The code on the loop |
//! | `work`, `value`, `bell` | The code that the stage calls: operations, destructors and wakers |
//! | `oracle` | Judges what the stage does |

mod actors;
mod auditor;
mod bell;
mod event_loop;
mod futures;
mod lane;
mod oracle;
mod pump;
mod reactor;
mod start;
mod tickets;
mod value;
mod work;

pub(crate) use auditor::run;
