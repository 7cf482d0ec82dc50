//! Takes the process over, and runs the program until libtest asks for the test's thread.

use super::verdict::{self, Outcome};
use crate::machine::fiber::{self, Holder};
use crate::machine::{self, objects, snapshot, traps};
use crate::model::threads::{self, Request};
use crate::run::{self, Brief, End, Test};
use crate::{global, model, stack};
use joggle_abi::Settings;
use joggle_engine::{Verdict, campaign};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::rc::Rc;

/// What a worker is told when it starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Setup {
    /// As libtest knows it.
    pub(super) test: String,
    /// As text.
    pub(super) settings: String,
    /// How `joggle test` built the test, so that `joggle replay` can do the same. Null otherwise.
    pub(super) origin: serde_json::Value,
    /// The root of the user's workspace.
    pub(super) root: PathBuf,
    pub(super) instrumented: bool,
    /// Whether the first run may go on past the campaign's deadline.
    #[serde(default)]
    pub(super) finish_first_run: bool,
}

impl Setup {
    pub(super) fn settings(&self) -> Result<Settings, String> {
        self.settings.parse().map_err(|why| format!("the test's settings: {why}"))
    }
}

/// The program, as `intercept` hands it over.
#[derive(Clone, Copy)]
pub(crate) struct Program {
    /// Its main thread, from libc's start-up on.
    pub(crate) main: Request,
    pub(crate) handlers: traps::Handlers,
    /// Whether it has called the instrumentation's hooks so far.
    pub(crate) has_called_hooks: fn() -> bool,
}

/// An instrumented build is linked to this library, where an ordinary one has it preloaded.
pub(super) fn is_linked_to_runtime() -> bool {
    objects::program_needs(c"libjoggle_runtime.so")
}

/// A program that is about to start its test.
pub(super) struct Started {
    pub(super) test: Rc<Test>,
    /// Whether start-up has left only what a snapshot holds.
    pub(super) can_be_restored: bool,
}

impl Started {
    pub(super) fn new(setup: &Setup, program: Program) -> Result<Self, Verdict> {
        let settings = setup.settings().map_err(Verdict::LabFailed)?;
        // SAFETY: the program has not begun, so there is one thread. With backtraces on, an error
        // that captures one would make a run depend on the shell that started it.
        unsafe {
            std::env::set_var("RUST_BACKTRACE", "0");
            std::env::set_var("RUST_LIB_BACKTRACE", "0");
            machine::take_over().map_err(Verdict::LabFailed)?;
        }
        stack::install(setup.root.clone());
        traps::install(program.handlers).map_err(Verdict::LabFailed)?;
        traps::start_ticking();
        end_runs_at_own_panics();

        let test = |settings| {
            let catalogue = run::faults::catalogue();
            Rc::new(Test { settings, is_instrumented: setup.instrumented, catalogue })
        };
        let startup =
            test(Settings { cpus: settings.cpus, memory_checks: false, ..Settings::default() });
        model::begin(&startup, &Brief::plain());
        let failed = |why: String| Err(Verdict::LabFailed(why));
        match threads::run_startup(program.main).map_err(Verdict::LabFailed)? {
            End::TestIsStarting if setup.instrumented && !(program.has_called_hooks)() => {
                failed("the compiler did not instrument the test".to_owned())
            }
            End::TestIsStarting => {
                let can_be_restored = model::end_startup();
                // SAFETY: the main thread has just handed over, and has started no other.
                unsafe { snapshot::end_startup() };
                Ok(Self { test: test(settings), can_be_restored })
            }
            End::Finished(code) => {
                failed(format!("the binary ended with code {code} before its test"))
            }
            end => match verdict::judge(&startup, &Brief::plain(), &end).run.verdict {
                Verdict::Broke(violation) => {
                    failed(format!("before the test: {}", violation.message))
                }
                unjudged => Err(unjudged),
            },
        }
    }

    /// Makes a run from the program's memory as it now is. Says too whether the process is still
    /// fit for another.
    pub(super) fn run(&self, brief: &Brief) -> (Outcome, bool) {
        model::begin(&self.test, brief);
        let end = threads::run_test().unwrap_or_else(End::LabFailed);
        let is_damaged = matches!(end, End::LabFailed(_) | End::Crash { in_runtime: true, .. });
        if is_damaged {
            // SAFETY: the run is over, and the caller makes no more here.
            unsafe { global::abandon_borrows() };
        }
        (verdict::judge(&self.test, brief, &end), !is_damaged)
    }
}

/// A bug in the runtime gives no verdict. It must not be taken for a crash of the test.
fn end_runs_at_own_panics() {
    std::panic::set_hook(Box::new(|info| match fiber::current() {
        Holder::Fiber(_) => run::end(End::LabFailed(format!("Joggle {info}"))),
        Holder::Controller => campaign::give_up(&format!("Joggle {info}")),
    }));
}
