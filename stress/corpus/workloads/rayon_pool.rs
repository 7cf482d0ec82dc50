//! Work stealing, sleeping and waking, on a pool of the test's own and on the global one.

use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

#[joggle::test]
fn every_spawned_job_runs() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let ran = AtomicU32::new(0);
    let run = || ran.fetch_add(1, SeqCst);
    pool.scope(|scope| {
        scope.spawn(|_| _ = rayon::join(run, run));
        scope.spawn(|_| _ = run());
    });
    pool.broadcast(|_| run());
    assert_eq!(ran.into_inner(), 5);
}

#[joggle::test(cpus = 2)]
fn a_parallel_sum_is_right() {
    assert_eq!((1..=8_u32).into_par_iter().sum::<u32>(), 36);
    assert_eq!(rayon::current_num_threads(), 2);
}
