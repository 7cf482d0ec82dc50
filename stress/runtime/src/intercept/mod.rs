//! Where the program's calls enter the runtime.
//!
//! This library precedes libc, so each function defined here receives every call of that name in
//! the process. It hands the call to libc untouched unless a run is under way and the caller is the
//! program. What libc does within itself is caught a level down, as system calls, by `traps`.

mod allocation;
mod define;
mod hosts;
mod instrumentation;
mod locks;
mod requests;
mod start;
mod threads;
mod traps;
mod wrappers;
