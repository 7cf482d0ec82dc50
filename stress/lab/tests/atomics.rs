//! The functions that stand in for atomic instructions do what the instructions would have.

#[path = "../src/test/atomics.rs"]
mod atomics;

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

unsafe extern "C" {
    safe fn __tsan_atomic8_fetch_nand(cell: &mut u8, value: u8) -> u8;
    safe fn __tsan_atomic16_fetch_sub(cell: &mut u16, value: u16) -> u16;
    safe fn __tsan_atomic32_compare_exchange_val(cell: &mut u32, old: u32, new: u32) -> u32;
    safe fn __tsan_atomic64_store(cell: &mut u64, value: u64);
}

#[test]
fn each_does_its_operation_between_two_words_to_the_observer() {
    let (mut byte, mut half, mut word, mut long) = (0b1100, 0, 5, 0);
    assert_eq!((__tsan_atomic8_fetch_nand(&mut byte, 0b1010), byte), (0b1100, !0b1000));
    assert_eq!((__tsan_atomic16_fetch_sub(&mut half, 1), half), (0, u16::MAX));
    assert_eq!((__tsan_atomic32_compare_exchange_val(&mut word, 4, 9), word), (5, 5));
    assert_eq!((__tsan_atomic32_compare_exchange_val(&mut word, 5, 9), word), (5, 9));

    static HEARD: Mutex<Vec<(u8, bool)>> = Mutex::new(Vec::new());
    extern "C" fn hear(_: usize, operation: u8, done: bool) {
        HEARD.lock().unwrap().push((operation, done));
    }
    atomics::JOGGLE_ATOMIC_OBSERVER.store(hear as atomics::Observer as *mut (), Relaxed);
    __tsan_atomic64_store(&mut long, u64::MAX);
    assert_eq!((long, &HEARD.lock().unwrap()[..]), (u64::MAX, &[(1, false), (1, true)][..]));
}
