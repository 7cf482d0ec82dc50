//! The shared library that runs an unmodified test under Joggle's scheduler.
//!
//! It is loaded ahead of libc, so the program's calls of libc and the compiler's instrumentation
//! both arrive here. "The program" means the test binary with all its libraries, and "the runtime"
//! this one. Each part uses only those below it in this table.
//!
//! | Part | Job |
//! |---|---|
//! | `intercept` | Catches the program's calls, and passes them on untouched outside a run |
//! | `search` | Serves the engine: makes each run in place or in a fresh process, and judges it |
//! | `explain` | Turns the journal of a run into a trace |
//! | `model` | Answers the calls: threads, futexes, clocks, signals, atomics, descriptors |
//! | `run` | Decides which thread goes next, when time passes and which calls fail |
//! | `stack` | Takes backtraces, and names their frames |
//! | `machine` | Runs threads as fibers, and puts the program's memory back between runs |

// Not `cfg_select!`, whose modules `cargo fmt` does not find.
cfg_if::cfg_if! {
    if #[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))] {
        mod explain;
        mod global;
        mod intercept;
        mod kernel;
        mod machine;
        mod model;
        mod run;
        mod search;
        mod stack;
    }
}
