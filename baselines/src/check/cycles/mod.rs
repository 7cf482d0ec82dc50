//! The cycles that the gate repeats. To add one, add a row to [`CYCLES`] and record the baseline.
//!
//! A cycle's costs must not depend on the schedule. So none drains its wake pipe while a worker
//! may write to it, and latches decide what state a job is in when it is cancelled.

mod item;
mod pool;
mod retirement;
mod soak;
mod stage;

use super::Kind;
use crate::alloc::{self, Mode};
use crate::gate::{Cycle, Work};
use item::{Act, builder};
use joggle_pool::failpoint::Site;
use joggle_pool::{Builder, StartError};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// One kind of cycle.
#[derive(Debug)]
pub struct CycleKind {
    /// Its name in a baseline file and on the command line.
    pub name: &'static str,
    /// Runs one cycle with this many jobs, and gives how many were admitted.
    run: fn(usize) -> usize,
}

/// Every kind of cycle.
pub const CYCLES: &[CycleKind] = &[
    CycleKind { name: "pool-clean", run: |jobs| pool::drain(jobs, Act::Return) },
    CycleKind { name: "pool-panics", run: |jobs| pool::drain(jobs, Act::Panic) },
    CycleKind { name: "pool-cancel", run: pool::cancel },
    CycleKind {
        name: "pool-failed-start",
        run: |_| failed_starts(|builder| pool::start(builder).err()),
    },
    CycleKind { name: "pool-outlived", run: pool::outlived },
    CycleKind { name: "retirement-clean", run: |jobs| retirement::drain(jobs, Act::Return) },
    CycleKind { name: "retirement-panics", run: |jobs| retirement::drain(jobs, Act::Panic) },
    CycleKind { name: "retirement-cancel", run: retirement::cancel },
    CycleKind {
        name: "retirement-failed-start",
        run: |_| failed_starts(|builder| retirement::start(builder).err()),
    },
    CycleKind { name: "retirement-outlived", run: retirement::outlived },
    CycleKind { name: "stage-futures", run: stage::futures },
    CycleKind { name: "stage-actors", run: stage::actors },
    CycleKind { name: "stage-cleanup", run: stage::cleanup },
    CycleKind { name: SOAK, run: soak::churn },
];

const SOAK: &str = "stage-soak";

impl CycleKind {
    /// The soak has no stored costs, and is held to its memory plan instead.
    pub fn kind(&self) -> Kind {
        Kind { name: self.name, has_stored_costs: self.name != SOAK }
    }

    /// Takes over the process's failpoints, and starts whatever lives through all the cycles.
    pub fn prepare(&self) -> impl Cycle {
        static WAKE_WRITES: AtomicUsize = AtomicUsize::new(0);
        fail::cfg_callback(Site::WakeWrite.name(), || _ = WAKE_WRITES.fetch_add(1, Relaxed))
            .expect("a callback needs no parsing");
        if self.name == SOAK {
            soak::start();
        }
        |jobs| Work { jobs: (self.run)(jobs), wake_writes: WAKE_WRITES.swap(0, Relaxed) }
    }
}

/// Fails a start at each stage, the later ones with a pipe open or a worker running.
fn failed_starts(start: fn(Builder) -> Option<StartError>) -> usize {
    let configure = |site: Site, actions| {
        let _masked = alloc::enter(Mode::Masked);
        fail::cfg(site.name(), actions).expect("the actions are well formed");
    };
    for (site, actions) in [
        (Site::PipeCreate, "return"),
        (Site::PipeConfigure, "2*off->return"),
        (Site::AllocEntries, "return"),
        (Site::AllocDeadlines, "1*off->return"),
        (Site::AllocTokens, "return"),
        (Site::AllocThreads, "return"),
        (Site::ThreadSpawn, "1*off->return"),
    ] {
        configure(site, actions);
        assert!(start(builder()).is_some(), "the start survived {}", site.name());
        configure(site, "off");
    }
    // No address space holds this stack, so the kernel itself refuses.
    assert!(matches!(start(builder().stack_size(1 << 60)), Some(StartError::Spawn(_))));
    0
}
