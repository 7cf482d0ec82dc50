//! A pool may be dropped as soon as the work that it passed to another pool is done. rayon-core
//! 1.7.0 reads a latch after setting it, when the stack frame that held it may be gone.

use rayon_core::ThreadPoolBuilder;

#[joggle::test]
fn a_pool_is_dropped_once_its_work_is_done() {
    let pool = || ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let inner = pool();
    for i in 0..2 {
        let outer = pool();
        assert_eq!(outer.install(|| inner.install(|| i)), i);
    }
}
