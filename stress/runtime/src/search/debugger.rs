//! One recorded run in this very process, on real threads, for a person at a debugger.

use super::fresh::{self, Mailbox};
use super::mix::with_strategy;
use super::startup::{Program, Setup, Started};
use super::subject::Workload;
use crate::explain::WINDOW;
use crate::global::Global;
use crate::kernel::real;
use crate::machine::{fiber, traps};
use crate::model::{output, panics};
use crate::run::{self, Baseline, Brief, End, Inspection, ThreadId};
use joggle_abi::Settings;
use joggle_engine::{Detail, Exit, Record, Verdict, Violation};
use std::io;
use std::rc::Rc;
use std::time::Duration;

/// The place of the recorded panic, if the record is of one.
static CAUSE: Global<String> = Global::unset();

pub(super) fn replay(setup: &Setup, record: &Record, program: Program) -> Result<Exit, String> {
    let workload: Workload = record.workload.read("the record's workload")?;
    let baseline = plain_run(setup, program).map_err(|error| format!("the plain run: {error}"))?;
    // Single-stepping takes processor time too.
    let settings = Settings { max_time: Duration::from_secs(86_400), ..setup.settings()? };
    let setup = Setup { settings: settings.to_string(), ..setup.clone() };
    // Arming has worked on the process's first thread, so it works on the others.
    fiber::use_os_threads(|| drop(traps::arm_this_thread()));
    let unjudged = |verdict: Verdict| verdict.why_unjudged().unwrap_or_default().to_owned();
    let started = Started::new(&setup, program).map_err(unjudged)?;

    output::print_aloud();
    CAUSE.set(record.cause.clone());
    panics::observe(|panic| {
        if panic.thread == ThreadId::TEST || CAUSE.with(|cause| *cause == panic.place) {
            stop();
        }
    });
    run::end::observe(|end| {
        if !matches!(end, End::Finished(_)) {
            eprintln!("joggle: the run ends here. Continue to see its report.");
            stop();
        }
    });
    let (outcome, _) = started.run(&Brief {
        entropy: workload.entropy,
        script: workload.script()?,
        plan: with_strategy(&record.plan),
        detail: Detail::Trace,
        baseline: Some(Rc::new(baseline)),
        inspection: Inspection { window: 0..WINDOW, ..Inspection::default() },
        ..Brief::plain()
    });
    let run = outcome.run.capped();
    match run.verdict {
        Verdict::Passed => {
            eprintln!("The recorded schedule does not fail.");
            Ok(Exit::Passed)
        }
        Verdict::Broke(Violation { clause, cause, message }) => {
            eprintln!("{}\nFINDING {clause} ({cause}): {message}", run.trace.unwrap_or_default());
            Ok(Exit::Found)
        }
        verdict => Err(unjudged(verdict)),
    }
}

/// Makes it in a fork, which the debugger does not follow.
fn plain_run(setup: &Setup, program: Program) -> io::Result<Baseline> {
    let mailbox = Mailbox::new()?;
    fresh::wait_for(fresh::fork(0, || {
        let outcome = Started::new(setup, program).map(|started| started.run(&Brief::plain()).0);
        mailbox.put(&outcome.map(|outcome| outcome.baseline).unwrap_or_default())
    })?);
    mailbox.get()
}

/// Stops the calling thread in the debugger, which takes the signal.
fn stop() {
    // SAFETY: the calls take no pointer.
    let _ = unsafe { real!(SYS_gettid).and_then(|thread| real!(SYS_tkill, thread, libc::SIGTRAP)) };
}
