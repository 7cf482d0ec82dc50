//! Sleeps, timeouts and clocks.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

const MILLI: Duration = Duration::from_millis(1);

/// A worker sleeps for `work` and sets a flag. The test must see that after sleeping `naps`.
fn expect_after(work: Duration, naps: impl IntoIterator<Item = Duration>) {
    static DONE: AtomicBool = AtomicBool::new(false);
    thread::spawn(move || (sleep(work), DONE.store(true, Relaxed)));
    naps.into_iter().for_each(sleep);
    assert!(DONE.load(Relaxed));
}

#[test]
fn failed_as_a_short_sleep_is_no_join() {
    expect_after(Duration::ZERO, [9 * MILLI]);
}

#[test]
fn failed_as_a_short_sleep_outlasts_no_shorter_one() {
    expect_after(MILLI, [5 * MILLI]);
}

#[test]
fn failed_as_a_short_timeout_may_pass() {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(()));
    receiver.recv_timeout(2 * MILLI).unwrap();
}

#[joggle::test(max_delay = "0ms")]
fn passed_on_a_machine_that_holds_no_thread_up() {
    expect_after(Duration::ZERO, [MILLI]);
}

#[test]
fn passed_as_ten_milliseconds_let_the_others_settle() {
    expect_after(MILLI, [10 * MILLI]);
}

#[test]
fn passed_as_short_sleeps_add_up() {
    expect_after(Duration::ZERO, [MILLI; 11]);
}

#[test]
fn passed_as_a_ticker_delays_no_long_wait() {
    thread::spawn(|| {
        loop {
            sleep(MILLI)
        }
    });
    expect_after(80 * MILLI, [100 * MILLI]);
}

#[test]
fn passed_as_work_takes_no_longer_than_it_would() {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let count = AtomicU32::new(0);
        (0..20_000).for_each(|_| (_ = count.fetch_add(1, SeqCst), thread::yield_now()).0);
        sender.send(())
    });
    receiver.recv_timeout(100 * MILLI).unwrap();
}

#[test]
fn passed_as_watching_the_clock_moves_it() {
    let began = Instant::now();
    while began.elapsed() < 60_000 * MILLI {}
    assert!(began.elapsed() < 66_000 * MILLI);
}

fn processor_time(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    assert_eq!(unsafe { libc::clock_gettime(clock, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[test]
fn passed_as_only_running_takes_processor_time() {
    for clock in [libc::CLOCK_THREAD_CPUTIME_ID, libc::CLOCK_PROCESS_CPUTIME_ID] {
        let before = processor_time(clock);
        sleep(100 * MILLI);
        assert!(processor_time(clock) - before < MILLI);
        while processor_time(clock) - before < 50 * MILLI {}
    }
}

#[test]
fn passed_as_the_cycle_counter_follows_the_clock() {
    let before = unsafe { std::arch::x86_64::_rdtsc() };
    sleep(200 * MILLI);
    let after = unsafe { std::arch::x86_64::__rdtscp(&mut 0) };
    assert!((400_000_000..800_000_000).contains(&(after - before)));
}
