//! Many runs, in worker processes, so that a run that crashes or hangs is only a finding.
//!
//! The calling process is the *coordinator*. [`Campaign::run`] has three phases: `recorded`, then
//! `search`, then `findings`.
//!
//! | File | Side | Job |
//! |---|---|---|
//! | `config`, `launcher` | coordinator | What to run, and how to start a worker |
//! | `recorded` | coordinator | Has the records of earlier failures replayed |
//! | `search`, `queue` | coordinator | A thread for each worker sends it batches of seeds, and adds up the results |
//! | `findings` | coordinator | Has each cause of failure shrunk, and writes its record |
//! | `process`, `watchdog`, `error` | coordinator | Start, watch and end one worker, and say why it did not answer |
//! | `protocol` | both | The messages between them |
//! | `worker`, `batch`, `explain` | worker | [`serve`]: the only code that touches the subject |

mod batch;
mod config;
mod error;
mod explain;
mod findings;
mod launcher;
mod process;
mod protocol;
mod queue;
mod recorded;
mod search;
mod watchdog;
mod worker;

pub use crate::status::{give_up, heartbeat, heartbeats};
pub use batch::is_repeated;
pub use config::{Campaign, Limit, Progress};
pub use error::says_out_of_memory;
pub use launcher::Launcher;
pub use protocol::Mode;
pub use recorded::ReplayError;
pub use worker::{is_worker, serve};

use crate::summary::Summary;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

impl Campaign<'_> {
    /// [`run`](Self::run)s it, and keeps its reports in `out` as [`crate::report::publish`] does.
    #[cfg(feature = "pages")]
    pub fn run_and_publish(&self) -> Summary {
        crate::report::publish(&self.out, &self.unfinished(), || self.run())
    }

    fn unfinished(&self) -> Summary {
        let limit = self.limit.to_string();
        Summary { limit, ..Summary::new(&self.title, &self.commit, self.seed, self.shard) }
    }

    /// Runs it. Whatever goes wrong is in the summary, and no worker outlives the call.
    pub fn run(&self) -> Summary {
        let (began, timing) = (Instant::now(), config::Timing::start(self));
        let mut summary = self.unfinished();
        recorded::replay_all(self, timing, &mut summary);
        if !self.fail_fast || summary.findings.is_empty() {
            let drafts = findings::Drafts::default();
            let failures = search::run(self, timing, &drafts, &mut summary);
            summary.complete &= summary.recorded == self.recorded.len() as u64;
            findings::report(self, timing, failures, &mut summary);
            if summary.findings.iter().all(|finding| finding.record.is_some()) {
                drafts.remove();
            }
        }
        summary.seconds = began.elapsed().as_secs_f64();
        summary
    }
}

/// A flag that Ctrl-C, SIGTERM and SIGHUP set from now on, instead of ending the process.
///
/// A write past `ulimit -f` no longer ends it either, and fails as on a full disk.
pub fn catch_interrupts() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&flag))?;
    }
    signal_hook::flag::register(libc::SIGXFSZ, Arc::default())?;
    Ok(flag)
}
