//! Scripted faults strike the calls that they name, and sound code survives the seeded ones.

use joggle::{Calls, Fault, fail};
use std::io::{ErrorKind, Read, Write, pipe};
use std::os::unix::net::UnixStream;
use std::thread;

#[joggle::test(runs = 5)]
fn a_script_fails_its_calls_until_it_is_dropped() {
    let spawns = || thread::Builder::new().spawn(|| ()).is_ok();
    let script = fail(Fault::Spawn, Calls::range(2..));
    assert_eq!([spawns(), spawns(), spawns()], [true, false, false]);
    assert_eq!(script.fired(), 2);
    drop(script);
    assert!(spawns());
}

#[joggle::test(runs = 1)]
fn descriptors_run_out() {
    let _script = fail(Fault::Descriptors, Calls::range(..=2));
    assert_eq!(pipe().unwrap_err().raw_os_error(), Some(libc::EMFILE));
    assert!(std::fs::File::open("/dev/null").is_err());
    assert!(UnixStream::pair().is_ok());
}

#[joggle::test(runs = 5)]
fn only_a_call_that_would_sleep_is_interrupted() {
    let (mut reader, mut writer) = pipe().unwrap();
    let _interrupted = fail(Fault::Eintr, Calls::ALL);
    assert_eq!(writer.write(b"x").unwrap(), 1);
    assert_eq!(reader.read(&mut [0]).unwrap(), 1);
    assert_eq!(reader.read(&mut [0]).unwrap_err().kind(), ErrorKind::Interrupted);
}

#[joggle::test(runs = 5)]
fn transfers_are_cut_short_and_refused() {
    let (mut near, mut far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    let _short = fail(Fault::ShortIo, Calls::nth(1));
    let _full = fail(Fault::FullPipe, Calls::ALL);
    let written = near.write(b"four").unwrap();
    assert!((1..4).contains(&written));
    assert_eq!(near.write(b"x").unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(far.read(&mut [0; 8]).unwrap(), written);
    assert_eq!(near.write(b"x").unwrap(), 1);
}

#[joggle::test(runs = 1)]
fn an_allocation_fails() {
    let _script = fail(Fault::Alloc, Calls::nth(1));
    let reserves = || std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(10).is_ok();
    assert_eq!([reserves(), reserves()], [false, true]);
}

#[joggle::test(faults(eintr, short_io, full_pipe, stall))]
fn whole_reads_and_writes_survive_every_fault_of_a_pipe() {
    let (reader, mut writer) = pipe().unwrap();
    thread::spawn(move || ["one ", "two"].map(|word| writer.write_all(word.as_bytes())));
    assert_eq!(std::io::read_to_string(reader).unwrap(), "one two");
}

#[joggle::test(sweep(spawn, descriptors, alloc))]
fn a_careful_scope_leaves_nothing_whichever_call_fails() {
    joggle::without_faults(|| pipe().unwrap());
    joggle::assert_no_leaks(|| {
        let mut buffer = Vec::<u8>::new();
        let _ = joggle::fallible_allocations(|| buffer.try_reserve(100));
        let Ok((reader, writer)) = pipe() else { return };
        let Ok(worker) = thread::Builder::new().spawn(|| std::io::read_to_string(reader)) else {
            return;
        };
        drop(writer);
        assert_eq!(worker.join().unwrap().unwrap(), "");
    });
}

#[joggle::test]
fn a_thread_that_is_about_to_end_is_no_leak() {
    joggle::assert_no_leaks(|| {
        let (sender, receiver) = std::sync::mpsc::channel();
        thread::spawn(move || sender.send(vec![1]));
        println!("{:?}", receiver.recv());
    });
}

#[test]
#[should_panic(expected = "Joggle")]
fn a_script_needs_a_marked_test() {
    drop(fail(Fault::Spawn, Calls::ALL));
}
