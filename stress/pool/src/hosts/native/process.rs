//! Asks the kernel what the process holds after a run, since the host's own counts would miss a
//! thread or a descriptor that the pool got without going through the host.

use crate::hosts::lab_host::lock;
use joggle_baselines::gate::Probe;
use joggle_engine::Violation;
use std::sync::Mutex;
use std::time::Duration;

/// A thread stays listed for a moment after its last line, and longer on a busy machine. These are
/// the pauses between looks, which grow to the longest and come to about ten seconds.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const LOOKS: u32 = if cfg!(test) { 50 } else { 210 };

#[derive(Debug, Clone, Copy)]
pub(super) struct ProcessResources {
    threads: u64,
    descriptors: u64,
}

impl ProcessResources {
    fn now() -> Result<Self, String> {
        let sample =
            Probe::new().and_then(|mut probe| probe.sample()).map_err(|it| it.to_string())?;
        Ok(Self { threads: sample.threads, descriptors: sample.descriptors })
    }

    /// What the process held before its first run. No run follows one that leaked.
    pub(super) fn usual() -> Result<Self, String> {
        static USUAL: Mutex<Option<ProcessResources>> = Mutex::new(None);
        let mut usual = lock(&USUAL);
        let holdings = usual.map_or_else(Self::now, Ok)?;
        Ok(*usual.insert(holdings))
    }

    /// What the process holds now and did not then (A7).
    pub(super) fn find_leak(self) -> Result<Option<Violation>, String> {
        let (mut now, mut pause) = (Self::now()?, FIRST_PAUSE);
        for _ in 0..LOOKS {
            if now.threads <= self.threads {
                break;
            }
            std::thread::sleep(pause);
            (now, pause) = (Self::now()?, LONGEST_PAUSE.min(2 * pause));
        }
        let leak = |cause, things, now: u64, before| {
            let more = now.checked_sub(before).filter(|&more| more > 0)?;
            let message =
                format!("{things} remain in the process when all has been dropped: {more}.");
            Some(Violation::new("A7", cause, message))
        };
        Ok(leak("process-thread", "Threads", now.threads, self.threads).or_else(|| {
            leak("process-descriptor", "Descriptors", now.descriptors, self.descriptors)
        }))
    }
}
