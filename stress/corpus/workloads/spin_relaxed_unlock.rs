//! Two writers under a spin `RwLock` lose no update. spin 0.5.1 unlocks with a relaxed store, so
//! the next writer races with the last (RUSTSEC-2019-0013).

use std::thread;

static TOTAL: spin::RwLock<u64> = spin::RwLock::new(0);

#[joggle::test]
fn two_writers_lose_no_update() {
    let add = || (0..3).for_each(|_| *TOTAL.write() += 1);
    let other = thread::spawn(add);
    add();
    other.join().unwrap();
    assert_eq!(*TOTAL.read(), 6);
}
