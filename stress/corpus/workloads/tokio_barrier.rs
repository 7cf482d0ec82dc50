//! Two blocking jobs that wait for each other need two threads. tokio 1.52.0 can count one idle
//! thread for both, and then never starts the second.

use std::sync::{Arc, Barrier};

#[joggle::test]
fn two_blocking_jobs_meet() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(runtime.spawn_blocking(|| ())).unwrap();
    let barrier = Arc::new(Barrier::new(2));
    let jobs =
        [barrier.clone(), barrier].map(|barrier| runtime.spawn_blocking(move || barrier.wait()));
    for job in jobs {
        runtime.block_on(job).unwrap();
    }
}
