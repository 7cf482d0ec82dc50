//! When a job panics, threadpool starts a new worker from a destructor, and unwraps the result. If
//! that spawn fails there is a panic within a panic, which aborts the process.

use std::time::Duration;

#[joggle::test(faults(spawn))]
fn a_job_panics_and_a_spawn_fails() {
    let pool = joggle::without_faults(|| threadpool::ThreadPool::new(1));
    pool.execute(|| panic!("the job fails"));
    std::thread::sleep(Duration::from_secs(1));
}
