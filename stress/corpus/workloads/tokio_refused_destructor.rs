//! After shutdown, tokio 1.53.1 drops a refused job while it holds the pool's lock. If the job's
//! destructor submits another, the thread waits for itself.

use tokio::runtime::{Builder, Handle};

struct SubmitsOnDrop(Handle);

impl Drop for SubmitsOnDrop {
    fn drop(&mut self) {
        self.0.spawn_blocking(|| ());
    }
}

#[joggle::test]
fn a_refused_job_submits_from_its_destructor() {
    let runtime = Builder::new_current_thread().build().unwrap();
    let handle = runtime.handle().clone();
    drop(runtime);
    let input = SubmitsOnDrop(handle.clone());
    handle.spawn_blocking(move || drop(input));
}
