//! The thread that starts a run and waits for its verdict, without being part of it.
//!
//! The table finds every hang inside the host. This finds a thread that is stuck outside it, and
//! meanwhile sends the signals that sleepers have asked for.

use super::context::{Locked, RunState};
use super::process::ProcessResources;
use super::signals;
use super::table::{Status, ThreadTable, Until};
use super::threads::{self, Body};
use crate::hosts::lab_host::{Conditions, lock};
use joggle_engine::{Run, Verdict, Violation};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// How many checks in a row may find a runnable thread and no new step, before that is a finding.
///
/// Checks are counted, not timed: a machine that is suspended or overloaded does not run them either.
const MAX_SILENT_CHECKS: u32 = if cfg!(test) { 40 } else { 200 };

pub(super) fn execute(conditions: &Conditions<'_>, main: Body) -> Run {
    let run = Arc::new(RunState::new(conditions));
    let verdict = supervise(&run, main).unwrap_or_else(Verdict::LabFailed);
    let state = &mut *lock(&run.state);
    state.recorder.finish(verdict, &state.table, conditions)
}

fn supervise(run: &Arc<RunState>, main: Body) -> Result<Verdict, String> {
    signals::prepare().map_err(|errno| format!("no signal could be handled: {errno}"))?;
    let before = ProcessResources::usual()?;
    threads::start(run, "main".to_owned(), main)
        .map_err(|errno| format!("the native host could not start a thread: {errno}"))?;
    let (verdict, mut state) = await_verdict(run);
    let lab_threads = std::mem::take(&mut state.lab_threads);
    drop(state);
    if verdict != Verdict::Passed {
        return Ok(verdict);
    }
    lab_threads.into_iter().for_each(|thread| drop(thread.join()));
    Ok(before.find_leak()?.map_or(Verdict::Passed, Verdict::Broke))
}

fn await_verdict(run: &RunState) -> (Verdict, Locked<'_>) {
    let mut state = lock(&run.state);
    let (mut progress, mut silent_checks, mut next_check) = (0, 0, Instant::now() + CHECK_INTERVAL);
    loop {
        if let Some(verdict) = state.verdict.clone() {
            return (verdict, state);
        }
        let now = Instant::now();
        if now >= next_check {
            let latest = run.points.load(Relaxed) + state.recorder.count();
            let is_well = latest != progress || state.table.is_quiescent();
            silent_checks = if is_well { 0 } else { silent_checks + 1 };
            (progress, next_check) = (latest, now + CHECK_INTERVAL);
        }
        if silent_checks == MAX_SILENT_CHECKS {
            state.verdict = Some(Verdict::Broke(stuck_outside(&state.table)));
            continue;
        }
        let interrupts = state.table.sleeps().filter_map(|(_, sleep)| match sleep.until {
            Until::Readable { interrupt, .. } => interrupt,
            _ => None,
        });
        let pause = interrupts.map(|it| it.send(now)).fold(next_check - now, Duration::min);
        state = run.watchdog.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0;
    }
}

fn stuck_outside(table: &ThreadTable) -> Violation {
    let running = table.tasks.iter().find(|task| matches!(task.status, Status::Running));
    let message = match running {
        Some(task) => format!("Thread \"{}\" loops or blocks without calling the host.", task.name),
        None => "A thread was woken, and does not come out of its wait.".to_owned(),
    };
    Violation::new("L13", "stuck-outside-host", message)
}
