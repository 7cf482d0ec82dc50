//! Data races, stale reads and crashes.

use std::hint::black_box;
use std::sync::atomic::{
    AtomicBool, AtomicU32, AtomicUsize,
    Ordering::{self, *},
};
use std::thread;

fn publish_plain(store: Ordering, load: Ordering) {
    static mut DATA: u32 = 0;
    static READY: AtomicBool = AtomicBool::new(false);
    thread::spawn(move || (unsafe { DATA = 1 }, READY.store(true, store)));
    assert!(!READY.load(load) || unsafe { DATA } == 1);
}

#[test]
fn passed_with_release_and_acquire() {
    publish_plain(Release, Acquire);
}

#[test]
fn failed_without_release() {
    publish_plain(Relaxed, Acquire);
}

#[joggle::test(memory_checks = false)]
fn passed_with_the_checks_off() {
    publish_plain(Relaxed, Relaxed);
}

#[joggle::test(allow_races("app"))]
fn passed_with_its_crates_races_set_aside() {
    publish_plain(Relaxed, Relaxed);
}

#[test]
fn failed_by_a_stale_read() {
    static DATA: AtomicU32 = AtomicU32::new(0);
    static READY: AtomicBool = AtomicBool::new(false);
    thread::spawn(|| (DATA.store(1, Relaxed), READY.store(true, Relaxed)));
    while !READY.load(Acquire) {
        thread::yield_now();
    }
    assert_eq!(DATA.load(Acquire), 1);
}

#[test]
fn passed_as_a_pipe_orders_its_ends() {
    static mut DATA: u32 = 0;
    let (reader, mut writer) = std::io::pipe().unwrap();
    thread::spawn(move || (unsafe { DATA = 1 }, std::io::Write::write(&mut writer, b"x")));
    std::io::Read::read(&mut &reader, &mut [0]).unwrap();
    assert_eq!(unsafe { DATA }, 1);
}

#[test]
fn failed_by_a_use_after_free() {
    let block = Box::into_raw(Box::new(1_u64));
    drop(unsafe { Box::from_raw(black_box(block)) });
    black_box(unsafe { black_box(block).read() });
}

#[test]
fn failed_by_reading_a_dead_frame() {
    static FRAME: AtomicUsize = AtomicUsize::new(0);
    static SEEN: AtomicBool = AtomicBool::new(false);
    #[inline(never)]
    fn lend(value: u64) {
        FRAME.store(black_box(&value) as *const u64 as usize, SeqCst);
        while !SEEN.load(SeqCst) {}
    }
    let borrower = thread::spawn(|| {
        while FRAME.load(SeqCst) == 0 {}
        SEEN.store(true, SeqCst);
        black_box(unsafe { (FRAME.load(SeqCst) as *const u64).read() })
    });
    [1, 2].map(lend);
    borrower.join().unwrap();
}

#[test]
fn failed_by_an_atomic_at_a_wild_address() {
    unsafe { AtomicU32::from_ptr(black_box(64 as *mut u32)) }.load(SeqCst);
}

#[test]
fn passed_with_a_deep_stack() {
    fn sum(depth: u32) -> u32 {
        if depth == 0 { 0 } else { black_box([1; 256])[0] + sum(depth - 1) }
    }
    let deep = thread::Builder::new().stack_size(64 << 20).spawn(|| sum(3_000));
    assert_eq!(deep.unwrap().join().unwrap(), 3_000);
}
