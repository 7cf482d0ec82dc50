//! The machine as a run sees it. Each module answers some of the program's calls, and keeps the
//! state that those need.
//!
//! Descriptors, sockets and files are the crate `joggle-system`, which `io` connects to the run.

pub(crate) mod accesses;
pub(crate) mod atomics;
pub(crate) mod clock;
mod futex;
pub(crate) mod hardware;
pub(crate) mod heap;
pub(crate) mod io;
pub(crate) mod leaks;
pub(crate) mod locals;
pub(crate) mod origins;
pub(crate) mod output;
pub(crate) mod panics;
pub(crate) mod pool;
pub(crate) mod races;
mod signals;
pub(crate) mod system_calls;
pub(crate) mod threads;

use crate::run::{self, Brief, Test};
use std::rc::Rc;

/// Begins a run that has no threads yet. Start-up is run in the same way.
pub(crate) fn begin(test: &Rc<Test>, brief: &Brief) {
    let mut stream = run::begin(test, brief);
    hardware::begin(test.settings.cpus, stream.word());
    heap::begin(&mut stream);
    io::begin(hardware::machine());
    accesses::begin();
    futex::begin();
    leaks::begin();
    locals::begin();
    origins::begin();
    output::begin();
    panics::begin(brief);
    pool::begin(test, brief);
    races::begin(test, brief);
    signals::begin();
    threads::begin();
}

/// Keeps what start-up has set up for every run. Says whether that is all of it, so that runs can
/// follow each other in one process.
pub(crate) fn end_startup() -> bool {
    locals::end_startup();
    signals::end_startup();
    io::end_startup()
}
