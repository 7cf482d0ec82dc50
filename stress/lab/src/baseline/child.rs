//! Measures each kind of cycle in a fresh process, where nothing else moves the gauges.

use super::cycles::Row;
use super::{Error, Load};
use joggle_baselines::gate::{self, Probe, Series, Work};
use joggle_engine::Exit;
use joggle_pool::failpoint::Site;
use nix::sys::signal::Signal;
use nix::unistd::{alarm, getppid};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

/// A cycle that takes this many seconds has hung. An alarm needs no thread, which would be counted.
const HANG_SECONDS: u32 = 30;

/// A series, or what became of a process whose cycle crashed or hung.
pub type Measured = Result<Series, String>;

/// Measures every row, all at once: a cycle mostly waits for its threads to be scheduled.
pub fn measure_all(rows: &[&Row], load: &Load) -> Result<Vec<Measured>, Error> {
    thread::scope(|scope| {
        let waits: Vec<_> = rows.iter().map(|row| scope.spawn(|| spawn(row, load))).collect();
        let outputs = waits.into_iter().map(|wait| wait.join().expect("waiting does not panic"));
        let unstarted = |error| Error::lab(format!("a measuring process cannot start: {error}"));
        outputs.map(|output| interpret(output.map_err(unstarted)?)).collect()
    })
}

fn spawn(row: &Row, load: &Load) -> io::Result<Output> {
    Command::new(std::env::current_exe()?)
        .args(["baseline", "measure", row.name, "--cycles", &load.cycles.to_string()])
        .args(load.plant.iter().flat_map(|plant| ["--plant", plant.name()]))
        .envs([Probe::ENVIRONMENT])
        .stdin(Stdio::null())
        .output()
}

fn interpret(Output { status, stdout, stderr }: Output) -> Result<Measured, Error> {
    /// The status of a Rust program that panicked.
    const PANICKED: i32 = 101;
    let said = String::from_utf8_lossy(&stderr);
    let ended = format!("{status}\n{}", said.trim()).trim_end().to_owned();
    match (status.code(), status.signal().and_then(|number| Signal::try_from(number).ok())) {
        (Some(0), _) => serde_json::from_slice(&stdout)
            .map(Ok)
            .map_err(|error| Error::lab(format!("a measurement cannot be read: {error}"))),
        (_, Some(Signal::SIGALRM)) => Ok(Err(format!("a cycle hung for {HANG_SECONDS} seconds"))),
        (Some(PANICKED), _)
        | (_, Some(Signal::SIGABRT | Signal::SIGSEGV | Signal::SIGBUS | Signal::SIGILL)) => {
            Ok(Err(format!("a cycle crashed with {ended}")))
        }
        _ => Err(Error::lab(format!("a measuring process ended with {ended}"))),
    }
}

/// The body of the fresh process. Gives the series as JSON.
pub fn measure_here(row: &Row, load: &Load) -> Result<String, Error> {
    static WAKE_WRITES: AtomicUsize = AtomicUsize::new(0);
    fail::cfg_callback(Site::WakeWrite.name(), || _ = WAKE_WRITES.fetch_add(1, Relaxed))
        .map_err(Error::lab)?;
    let parent = getppid();
    let series = gate::measure(load.cycles as usize, |jobs| {
        if getppid() != parent {
            // Nobody is left to read the result.
            std::process::exit(Exit::LabFailed as i32);
        }
        alarm::set(HANG_SECONDS);
        let jobs = (row.run)(jobs);
        load.plant.inspect(|plant| plant.leak());
        Work { jobs, wake_writes: WAKE_WRITES.swap(0, Relaxed) }
    });
    alarm::cancel();
    let series = series.map_err(Error::lab)?;
    serde_json::to_string(&series).map_err(Error::lab)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::ExitStatus;

    fn ended(raw: i32) -> Result<Measured, Error> {
        let status = ExitStatus::from_raw(raw);
        interpret(Output { status, stdout: b"{".into(), stderr: b"last words".into() })
    }

    #[test]
    fn a_crash_or_hang_is_the_pools_fault_and_anything_else_the_labs() {
        assert!(ended(Signal::SIGALRM as i32).unwrap().unwrap_err().contains("hung"));
        assert!(ended(Signal::SIGABRT as i32).unwrap().unwrap_err().contains("last words"));
        assert!(ended(101 << 8).unwrap().unwrap_err().contains("crashed"));
        for raw in [0, 3 << 8, Signal::SIGKILL as i32] {
            assert!(format!("{:?}", ended(raw).unwrap_err()).contains("LabFailed"));
        }
    }
}
