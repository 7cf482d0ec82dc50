//! The thread that starts a run and waits for its verdict, without being part of it.
//!
//! The board finds every hang inside the host. This finds a thread that is stuck outside it, and
//! meanwhile sends the signals that sleepers have asked for.

use super::board::{Board, Status, Until};
use super::process::Holdings;
use super::signals;
use super::threads::{self, Body};
use super::world::{Locked, World};
use crate::hosts::{Conditions, lock};
use joggle_engine::{Run, Verdict, Violation};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

const BEAT: Duration = Duration::from_millis(50);

/// How many beats in a row a thread that should be running may go without a step by anybody.
///
/// They are counted and not read off a clock. A machine that is suspended, or too busy to run the
/// thread, does not run the watchdog either.
const PATIENCE: u32 = if cfg!(test) { 40 } else { 200 };

pub(super) fn execute(conditions: &Conditions<'_>, main: Body) -> Run {
    let world = Arc::new(World::new(conditions));
    let verdict = supervise(&world, main).unwrap_or_else(Verdict::LabFailed);
    let state = &mut *lock(&world.state);
    state.journal.finish(verdict, &state.board, conditions)
}

fn supervise(world: &Arc<World>, main: Body) -> Result<Verdict, String> {
    signals::prepare().map_err(|errno| format!("no signal could be handled: {errno}"))?;
    let before = Holdings::usual()?;
    threads::start(world, "main".to_owned(), main)
        .map_err(|errno| format!("the native host could not start a thread: {errno}"))?;
    let (verdict, mut state) = await_verdict(world);
    let lab_threads = std::mem::take(&mut state.lab_threads);
    drop(state);
    if verdict != Verdict::Passed {
        return Ok(verdict);
    }
    lab_threads.into_iter().for_each(|thread| drop(thread.join()));
    Ok(before.find_leak()?.map_or(Verdict::Passed, Verdict::Broke))
}

fn await_verdict(world: &World) -> (Verdict, Locked<'_>) {
    let mut state = lock(&world.state);
    let (mut progress, mut silent_beats, mut next_beat) = (0, 0, Instant::now() + BEAT);
    loop {
        if let Some(verdict) = state.verdict.clone() {
            return (verdict, state);
        }
        let now = Instant::now();
        if now >= next_beat {
            let latest = world.points.load(Relaxed) + state.journal.count();
            let is_well = latest != progress || state.board.is_still();
            silent_beats = if is_well { 0 } else { silent_beats + 1 };
            (progress, next_beat) = (latest, now + BEAT);
        }
        if silent_beats == PATIENCE {
            state.verdict = Some(Verdict::Broke(stuck_outside(&state.board)));
            continue;
        }
        let interrupts = state.board.sleeps().filter_map(|(_, sleep)| match sleep.until {
            Until::Readable { interrupt, .. } => interrupt,
            _ => None,
        });
        let pause = interrupts.map(|it| it.send(now)).fold(next_beat - now, Duration::min);
        state = world.watchdog.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0;
    }
}

fn stuck_outside(board: &Board) -> Violation {
    let running = board.tasks.iter().find(|task| matches!(task.status, Status::Running));
    let message = match running {
        Some(task) => format!("Thread \"{}\" loops or blocks without calling the host.", task.name),
        None => "A thread was woken, and does not come out of its wait.".to_owned(),
    };
    Violation::new("L13", "stuck-outside-host", message)
}
