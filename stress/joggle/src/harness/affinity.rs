//! Keeps a worker and its runs on one processor.
//!
//! Only one of their threads runs at a time, and waking another processor for each would take ten
//! times as long. Now and then the worker lets go, so that the kernel can move it to an idle one.

use libc::cpu_set_t;

const RUNS_PER_STAY: u32 = 32;

pub(super) struct Affinity {
    allowed: cpu_set_t,
    runs: u32,
}

fn no_processors() -> cpu_set_t {
    // SAFETY: all zeros is an empty set.
    unsafe { std::mem::zeroed() }
}

/// A failure costs only speed.
fn confine_to(set: &cpu_set_t) {
    // SAFETY: the call only reads the set.
    unsafe { libc::sched_setaffinity(0, size_of_val(set), set) };
}

fn stay_here() {
    let mut here = no_processors();
    // SAFETY: the number is within the set.
    unsafe {
        if let Ok(cpu @ ..1024) = usize::try_from(libc::sched_getcpu()) {
            libc::CPU_SET(cpu, &mut here);
        }
    }
    confine_to(&here);
}

impl Affinity {
    pub(super) fn new() -> Self {
        let mut allowed = no_processors();
        // SAFETY: the size is the set's.
        unsafe { libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed) };
        Self { allowed, runs: 0 }
    }

    pub(super) fn before_fork(&mut self) {
        if self.runs.is_multiple_of(RUNS_PER_STAY) {
            stay_here();
        }
        self.runs = self.runs.wrapping_add(1);
    }

    /// In the parent. The kernel chooses its processor as it wakes for the run's report.
    pub(super) fn after_fork(&self) {
        if self.runs.is_multiple_of(RUNS_PER_STAY) {
            confine_to(&self.allowed);
        }
    }
}
