//! Performs a script on real stages, and tells the oracle of every call.
//!
//! | File | Job |
//! |---|---|
//! | `run`, `script` | Start the event loops, and perform each one's operations |
//! | `fixture` | What a loop shares with other threads, and how its service starts |
//! | `event_loop`, `turns`, `reactor` | The loop's state, its turns, and what a `Driver` sleeps on |
//! | `actors`, `tickets`, `futures` | The code that runs on the loop |
//! | `job`, `waker` | The code that the stage calls: job bodies, destructors and wakers |

mod actors;
mod event_loop;
mod fixture;
mod futures;
mod job;
mod reactor;
mod run;
mod script;
mod tickets;
mod turns;
mod waker;

pub(crate) use run::run;
