//! tokio 1.54.2 queues a job before it starts a thread for it. When the spawn fails, the caller is
//! told so by a panic, but the job stays queued and runs later.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static RAN: AtomicBool = AtomicBool::new(false);

#[joggle::test(faults(spawn))]
fn a_refused_job_never_runs() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let submit = || runtime.spawn_blocking(|| RAN.store(true, SeqCst));
    let refused = catch_unwind(AssertUnwindSafe(submit)).is_err();
    joggle::without_faults(|| runtime.block_on(runtime.spawn_blocking(|| ())).unwrap());
    drop(runtime);
    assert!(!(refused && RAN.load(SeqCst)), "the job was refused, and ran");
}
