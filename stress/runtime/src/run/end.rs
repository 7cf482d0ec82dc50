//! The ways that a run ends. It is left where it stands, and the controller takes over.

use crate::global::{Global, Word};
use crate::machine::fiber::{self, Holder};
use joggle_abi::Fault;
use joggle_engine::Violation;
use joggle_engine::memory::Race;

/// Why a run ended. Where it speaks of a thread, that is the current one.
#[derive(Debug, Clone)]
pub(crate) enum End {
    /// Start-up is over: libtest has asked for the test's thread. The main thread goes on later.
    TestIsStarting,
    /// libtest has finished, with this exit code.
    Finished(i32),
    /// A traced run has reached the panic that it is to show.
    Shown,
    /// Every thread is blocked, with no timeout.
    Hang,
    Livelock(Evidence),
    /// `what` is a clause whose subject is the thread.
    Crash {
        cause: String,
        what: String,
        in_runtime: bool,
    },
    Race(Race),
    /// A scope has left something behind.
    Leak {
        cause: &'static str,
        message: String,
    },
    /// A pool has broken a promise.
    Broke(Violation),
    /// The thread has done this, which is not modelled.
    Unsupported(String),
    TooManySteps,
    TooMuchTime,
    /// The campaign's time has run out.
    OutOfTime,
    /// The runtime cannot go on, for this reason.
    LabFailed(String),
}

/// Why a run that has not ended is taken for one that never will.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Evidence {
    /// The threads come back to the same state again and again.
    OnlyPolling,
    /// A call that a script fails has been tried this often.
    OnlyRetrying(Fault, u64),
    /// The plain run ended after this many steps, and this one has taken far more.
    PlainRunEnds(u64),
}

impl End {
    pub(crate) fn crash(cause: &str, what: impl Into<String>) -> Self {
        Self::Crash { cause: cause.to_owned(), what: what.into(), in_runtime: false }
    }
}

static END: Global<End> = Global::unset();
static OBSERVER: Word<fn(&End)> = Word::new(|_| ());

/// Has `observer` called on the thread that ends a run, while that is still where it was.
pub(crate) fn observe(observer: fn(&End)) {
    OBSERVER.set(observer);
}

pub(crate) fn end(end: End) -> ! {
    suspend(end);
    unreachable!("a run that has ended is not resumed")
}

/// Hands over to the controller, and returns if the caller's fiber is resumed.
pub(crate) fn suspend(end: End) {
    (OBSERVER.get())(&end);
    END.set(end);
    fiber::switch(Holder::Controller);
}

/// For the controller.
pub(crate) fn take() -> End {
    END.take().expect("a fiber says why it hands over to the controller")
}
