//! Measures each kind of cycle in a fresh process, where nothing else moves the gauges.

use crate::gate::{self, Cycle, Plant, Probe, Series};
use joggle_engine::campaign::{give_up, says_out_of_memory};
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use nix::unistd::{alarm, getppid};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, panic, thread};

/// A cycle that takes this many seconds has hung.
const HANG_SECONDS: usize = 30;
/// A machine that cannot start so many more threads is too short of them to run a cycle.
const SPARE_THREADS: usize = 2;
/// The exit status of a process whose cycle hung.
const HUNG: i32 = 124;
/// The exit status of a Rust program that panicked.
const PANICKED: i32 = 101;

/// What became of the process for one kind of cycle.
#[derive(Debug, PartialEq)]
pub(super) enum Measured {
    Series(Series),
    /// A cycle crashed or hung, which is the pool's fault.
    Broke(String),
    /// The lab failed, or something outside ended the process.
    Unmeasured(String),
}

/// Runs the commands all at once, since a cycle mostly waits for its threads to be scheduled.
pub(super) fn measure_all(commands: Vec<Command>) -> Vec<Measured> {
    let start = |mut command: Command| {
        let command = command.envs([Probe::ENVIRONMENT]).stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    };
    let children: Vec<_> = commands.into_iter().map(start).collect();
    // A child prints its series only when it has finished, so waiting in turn holds none of them up.
    let outputs = children.into_iter().map(|child| child?.wait_with_output());
    let unstarted = |error| Measured::Unmeasured(format!("its process could not start: {error}"));
    outputs.map(|output| output.map_or_else(unstarted, interpret)).collect()
}

fn interpret(Output { status, stdout, stderr }: Output) -> Measured {
    let ended = format!("{status}\n{}", String::from_utf8_lossy(&stderr).trim());
    match (status.code(), status.signal().and_then(|number| Signal::try_from(number).ok())) {
        (Some(0), _) => serde_json::from_slice(&stdout).map_or_else(
            |error| Measured::Unmeasured(format!("its measurement cannot be read: {error}")),
            Measured::Series,
        ),
        _ if says_out_of_memory(&ended) => Measured::Unmeasured("it ran out of memory".to_owned()),
        (Some(HUNG), _) => Measured::Broke(format!("a cycle hung for {HANG_SECONDS} seconds")),
        (Some(PANICKED), _)
        | (_, Some(Signal::SIGABRT | Signal::SIGSEGV | Signal::SIGBUS | Signal::SIGILL)) => {
            Measured::Broke(format!("a cycle crashed with {}", ended.trim_end()))
        }
        _ => Measured::Unmeasured(format!("its process ended with {}", ended.trim_end())),
    }
}

/// The body of the fresh process. It takes over the process's alarm and panic hook, and gives the
/// series as JSON.
pub(super) fn measure_here(
    mut cycle: impl Cycle,
    cycles: usize,
    plant: Option<Plant>,
) -> io::Result<String> {
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        give_up_if_resources_are_short();
        print_panic(info);
    }));
    let on_alarm =
        SigAction::new(SigHandler::Handler(count_second), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler uses only an atomic, `alarm` and `_exit`.
    unsafe { signal::sigaction(Signal::SIGALRM, &on_alarm) }?;

    let parent = getppid();
    let series = gate::measure(cycles, |jobs| {
        if getppid() != parent {
            give_up("nobody is left to read the result");
        }
        SECONDS_IN_CYCLE.store(0, Relaxed);
        alarm::set(1);
        let work = cycle(jobs);
        plant.inspect(|plant| plant.leak());
        work
    });
    alarm::cancel();
    Ok(serde_json::to_string(&series.map_err(io::Error::other)?)?)
}

static SECONDS_IN_CYCLE: AtomicUsize = AtomicUsize::new(0);

/// The watchdog is an alarm, because a thread would be counted. It counts single seconds, so that
/// suspending the process for any length of time adds only one.
extern "C" fn count_second(_signal: libc::c_int) {
    if SECONDS_IN_CYCLE.fetch_add(1, Relaxed) + 1 >= HANG_SECONDS {
        // SAFETY: `_exit` may be called from a signal handler.
        unsafe { libc::_exit(HUNG) }
    }
    alarm::set(1);
}

/// A cycle panics if the machine refuses it a pipe or a thread, and that is not the pool's fault.
fn give_up_if_resources_are_short() {
    let spawn = |_| thread::Builder::new().spawn(thread::park);
    let pipe = io::pipe().map(drop);
    if let Err(error) =
        pipe.and_then(|()| (0..SPARE_THREADS).map(spawn).try_for_each(|it| it.map(drop)))
    {
        give_up(&format!("the machine has no descriptor or thread to spare: {error}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::ExitStatus;

    fn ended(raw: i32) -> Measured {
        let status = ExitStatus::from_raw(raw);
        interpret(Output { status, stdout: b"{".into(), stderr: b"oops".into() })
    }

    #[test]
    fn a_crash_or_hang_is_the_pools_fault_and_anything_else_the_labs() {
        for (raw, words) in
            [(HUNG << 8, "hung"), (libc::SIGABRT, "oops"), (PANICKED << 8, "crashed")]
        {
            assert!(matches!(ended(raw), Measured::Broke(why) if why.contains(words)), "{words}");
        }
        for raw in [0, 3 << 8, libc::SIGKILL] {
            assert!(matches!(ended(raw), Measured::Unmeasured(_)), "{raw}");
        }
    }
}
