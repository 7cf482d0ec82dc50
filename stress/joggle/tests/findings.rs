//! Each check fires on a planted fault.
//!
//! Every marked test here is sound until `PLANTED` is set. Its twin runs this binary again with that
//! set, and reads the report.

#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

use std::hint::black_box;
use std::io::{Read, Write, pipe};
use std::process::Command;
use std::sync::{Condvar, Mutex, mpsc};
use std::thread::{self, scope, sleep};
use std::time::Duration;

fn planted() -> bool {
    std::env::var_os("PLANTED").is_some()
}

fn failure_of(command: &mut Command) -> String {
    let output = command.env("PLANTED", "1").env("RUST_BACKTRACE", "0").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!output.status.success(), "{text}");
    text
}

fn report_of(test: &str) -> String {
    failure_of(Command::new(std::env::current_exe().unwrap()).args(["--exact", test]))
}

macro_rules! plant {
    ($($name:ident($($option:tt)*) says [$($expected:expr),+] $body:block)+) => {$(
        mod $name {
            use super::*;

            #[joggle::test($($option)*)]
            fn sound() $body

            #[test]
            fn is_caught() {
                let report = report_of(concat!(stringify!($name), "::sound"));
                $(assert!(report.contains($expected), "no {:?} in:\n{report}", $expected);)+
            }
        }
    )+};
}

const OWN_FILE: &str = "tests/findings.rs:";

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

plant! {
    hang(runs = 5) says ["FINDING hang", "t1 waits for a wake", "test waits for t1 to end", OWN_FILE] {
        let (sender, receiver) = mpsc::channel::<()>();
        let _kept = planted().then_some(sender);
        thread::spawn(move || receiver.recv()).join().unwrap().unwrap_err();
    }
    endless_polling(runs = 1) says ["FINDING livelock", OWN_FILE] {
        let is_planted = planted();
        while black_box(is_planted) {
            sleep(Duration::from_secs(1));
        }
    }
    spurious_wake() says ["FINDING panic", "!! spurious", "is weaker"] {
        let (ready, changed) = (Mutex::new(false), Condvar::new());
        scope(|threads| {
            let mut guard = ready.lock().unwrap();
            threads.spawn(|| {
                sleep(Duration::from_secs(1));
                *ready.lock().unwrap() = true;
                changed.notify_one();
            });
            guard = changed.wait(guard).unwrap();
            assert!(*changed.wait_while(guard, |ready| !*ready && !planted()).unwrap());
        });
    }
    bad_address(runs = 1) says ["FINDING crash (SIGSEGV)", OWN_FILE] {
        if planted() {
            // SAFETY: none. This is the planted fault, and happens in a process of its own.
            unsafe { black_box(8 as *mut u8).write_volatile(0) };
        }
    }
    double_free(runs = 1) says ["FINDING crash (free)"] {
        // SAFETY: the second `free` is the planted fault, and happens in a process of its own.
        unsafe {
            let block = libc::malloc(8);
            (0..=planted().into()).for_each(|_: u8| libc::free(black_box(block)));
        }
    }
    stack_overflow(runs = 1) says ["FINDING crash (stack-overflow)"] {
        recurse(if planted() { 0 } else { u64::MAX });
    }
    early_exit(runs = 1) says ["FINDING crash (exit)"] {
        if planted() {
            std::process::exit(0);
        }
    }
    infallible_allocation(sweep(alloc)) says ["SIGABRT", "memory allocation of 10 bytes failed"] {
        let size = if planted() { 10 } else { 0 };
        joggle::fallible_allocations(|| black_box(vec![1_u8; size]));
    }
    short_write(faults(short_io)) says ["!! short_io", "FINDING panic"] {
        let (mut reader, mut writer) = std::os::unix::net::UnixStream::pair().unwrap();
        let written = writer.write(b"four").unwrap();
        writer.write_all(&b"four"[if planted() { 4 } else { written }..]).unwrap();
        drop(writer);
        reader.read_exact(&mut [0; 4]).unwrap();
    }
    stall(faults(stall)) says ["!! stall"] {
        let worker = thread::spawn(|| ());
        sleep(Duration::from_secs(1));
        assert!(worker.is_finished() || !planted());
    }
    leaked_thread(runs = 5) says ["FINDING leak (threads)", "started at", OWN_FILE] {
        joggle::assert_no_leaks(|| drop(thread::spawn(|| planted().then(thread::park))));
    }
    leaked_descriptor(sweep(descriptors)) says ["FINDING leak (descriptors)", "2 descriptor", "pipe opened at"] {
        joggle::assert_no_leaks(|| {
            if let (Ok(first), Err(_), true) = (pipe(), pipe(), planted()) {
                std::mem::forget(first);
            }
        });
    }
    leaked_bytes(runs = 1) says ["FINDING leak (bytes)", "3 byte(s) in 1 block", OWN_FILE] {
        joggle::assert_no_leaks(|| _ = black_box(vec![0_u8; if planted() { 3 } else { 0 }].leak()));
    }
    unmodelled_call(runs = 1) says ["the system call alarm is not modelled", OWN_FILE] {
        // SAFETY: it takes no pointer, and sets no alarm.
        planted().then(|| unsafe { libc::alarm(0) });
    }
    lock_of_c(runs = 1) says ["FINDING hang", "pthread_mutex_lock", OWN_FILE] {
        let mut mutex = libc::PTHREAD_MUTEX_INITIALIZER;
        // SAFETY: the mutex is initialised and does not move.
        (0..=planted().into()).for_each(|_: u8| _ = unsafe { libc::pthread_mutex_lock(&mut mutex) });
    }
}

#[test]
fn the_printed_command_replays_a_finding() {
    let report = report_of("spurious_wake::sound");
    let command = report.lines().find(|line| line.contains("JOGGLE_REPLAY=")).unwrap();
    let replayed = failure_of(Command::new("sh").args(["-c", command]));
    assert!(replayed.contains("!! spurious") && !replayed.contains("no longer fits"), "{replayed}");
}
