//! Sound programs, which must pass under every schedule, and what they can see of the model.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write, pipe};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Barrier, Condvar, Mutex, RwLock, mpsc};
use std::thread::{self, scope, sleep};
use std::time::{Duration, Instant, SystemTime};

const HOUR: Duration = Duration::from_secs(3600);

#[joggle::test]
fn locks_and_condition_variables_hand_values_over() {
    let (count, changed, table) = (Mutex::new(0), Condvar::new(), RwLock::new(HashMap::new()));
    let barrier = Barrier::new(3);
    scope(|threads| {
        for key in 0..3 {
            let (count, changed, table, barrier) = (&count, &changed, &table, &barrier);
            threads.spawn(move || {
                barrier.wait();
                table.write().unwrap().insert(key, ());
                *count.lock().unwrap() += 1;
                changed.notify_one();
            });
        }
        drop(changed.wait_while(count.lock().unwrap(), |count| *count < 3));
        assert_eq!(table.read().unwrap().len(), 3);
    });
}

#[joggle::test]
fn both_clocks_follow_virtual_time() {
    let (began, date) = (Instant::now(), SystemTime::now());
    sleep(HOUR);
    let (_sender, receiver) = mpsc::channel::<()>();
    assert!(receiver.recv_timeout(HOUR).is_err());
    for elapsed in [began.elapsed(), date.elapsed().unwrap()] {
        assert_eq!(elapsed.as_secs(), 2 * HOUR.as_secs());
    }
}

#[joggle::test]
fn a_sleep_lets_other_threads_settle() {
    static DONE: AtomicU32 = AtomicU32::new(0);
    thread::spawn(|| (0..100).for_each(|_| _ = DONE.fetch_add(1, SeqCst)));
    sleep(Duration::from_millis(10));
    // This also shows that a static starts afresh in each run.
    assert_eq!(DONE.load(SeqCst), 100);
}

#[joggle::test(runs = 4)]
fn a_thread_may_spin_until_a_sleeper_wakes() {
    for (nap, pause) in [(HOUR, thread::yield_now as fn()), (Duration::from_millis(1), || ())] {
        let flag = AtomicBool::new(false);
        scope(|threads| {
            threads.spawn(|| {
                sleep(nap);
                flag.store(true, SeqCst);
            });
            while !flag.load(SeqCst) {
                pause();
            }
        });
    }
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(1) {}
}

#[joggle::test]
fn threads_and_their_timers_may_outlive_the_test() {
    thread::spawn(|| {
        loop {
            sleep(Duration::from_millis(1));
        }
    });
    assert!(thread::spawn(|| panic!("only this thread fails")).join().is_err());
}

#[joggle::test]
fn thread_locals_are_dropped_under_the_scheduler() {
    thread_local!(static HELD: std::cell::Cell<Option<mpsc::Sender<()>>> = const { std::cell::Cell::new(None) });
    let (sender, receiver) = mpsc::channel();
    thread::spawn(|| HELD.set(Some(sender)));
    assert!(receiver.recv().is_err());
}

#[joggle::test(cpus = 1)]
fn the_processor_count_is_the_attributes() {
    assert_eq!(thread::available_parallelism().unwrap().get(), 1);
}

#[joggle::test(runs = 1)]
fn an_absurd_stack_cannot_be_had() {
    assert!(thread::Builder::new().stack_size(1 << 60).spawn(|| ()).is_err());
}

#[joggle::test(runs = 10)]
fn a_blocking_write_outlasts_a_full_pipe() -> std::io::Result<()> {
    let (mut reader, mut writer) = pipe()?;
    let sent: Vec<u8> = b"0123456".repeat(30_000);
    let mut got = Vec::new();
    scope(|threads| {
        let sent = &sent;
        threads.spawn(move || assert_eq!(writer.write(sent).unwrap(), sent.len()));
        reader.read_to_end(&mut got)
    })?;
    assert!(got == sent);
    Ok(())
}

#[joggle::test]
fn socket_pairs_time_out_and_keep_messages_apart() -> std::io::Result<()> {
    let (near, far) = UnixStream::pair()?;
    let mut copy = near.try_clone()?;
    copy.set_read_timeout(Some(HOUR))?;
    assert_eq!(copy.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    thread::spawn(move || far.shutdown(std::net::Shutdown::Write).map(|()| far));
    assert_eq!(copy.read(&mut [0])?, 0);

    let (near, far) = UnixDatagram::pair()?;
    thread::spawn(move || [far.send(b"a"), far.send(b"bc")]);
    assert_eq!([near.recv(&mut [0; 8])?, near.recv(&mut [0; 8])?], [1, 2]);
    Ok(())
}

#[joggle::test(runs = 1)]
fn the_heap_aligns_zeroes_and_moves_blocks() {
    #[repr(align(4096))]
    struct Page(#[expect(dead_code)] u8);
    assert!((&raw const *Box::new(Page(0))).is_aligned());
    drop(vec![7_u8; 100]);
    let mut bytes = vec![0_u8; 100];
    bytes.extend([1; 10_000]);
    assert_eq!(bytes.iter().position(|&byte| byte != 0), Some(100));
    assert!(bytes.try_reserve(1 << 50).is_err());
}

#[joggle::test(runs = 1)]
fn the_thread_has_the_name_of_the_test() {
    assert_eq!(thread::current().name(), Some("the_thread_has_the_name_of_the_test"));
}

#[joggle::test(runs = 20)]
fn the_kernel_copies_from_pipe_to_pipe() {
    let [(mut source, mut writer), (reader, mut sink)] = [pipe().unwrap(), pipe().unwrap()];
    thread::spawn(move || writer.write_all(&[b'x'; 100_000]));
    thread::spawn(move || std::io::copy(&mut source, &mut sink));
    assert_eq!(std::io::read_to_string(reader).unwrap().len(), 100_000);
}

#[joggle::test(runs = 3)]
#[should_panic(expected = "every time")]
fn a_test_can_expect_a_panic() {
    panic!("this happens every time");
}

#[test]
fn an_unmarked_test_has_the_real_machine() {
    let (mut reader, mut writer) = pipe().unwrap();
    thread::spawn(move || writer.write_all(b"real"));
    assert_eq!(std::io::read_to_string(&mut reader).unwrap(), "real");
    let child = std::process::Command::new("date").arg("+%s").output().unwrap();
    let theirs: u64 = String::from_utf8(child.stdout).unwrap().trim().parse().unwrap();
    assert!(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().abs_diff(theirs) < 3600);
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux {
    use super::*;
    use std::fs::File;
    use std::os::fd::{AsRawFd, FromRawFd};

    fn file(fd: libc::c_int) -> File {
        assert!(fd >= 0);
        // SAFETY: the descriptor is new.
        unsafe { File::from_raw_fd(fd) }
    }

    fn epoll(watched: &[&dyn AsRawFd], events: libc::c_int) -> impl Fn(i32) -> Option<u64> + use<> {
        // SAFETY: the call takes no pointer.
        let epoll = file(unsafe { libc::epoll_create1(0) });
        for (file, key) in watched.iter().zip(0..) {
            let mut event = libc::epoll_event { events: events as u32, u64: key };
            // SAFETY: the event is valid.
            unsafe {
                libc::epoll_ctl(
                    epoll.as_raw_fd(),
                    libc::EPOLL_CTL_ADD,
                    file.as_raw_fd(),
                    &mut event,
                )
            };
        }
        move |timeout| {
            let mut event = libc::epoll_event { events: 0, u64: 0 };
            // SAFETY: there is room for one event.
            let count = unsafe { libc::epoll_wait(epoll.as_raw_fd(), &mut event, 1, timeout) };
            (count == 1).then_some(event.u64)
        }
    }

    #[joggle::test]
    fn epoll_hears_an_eventfd_and_then_a_periodic_timer() {
        // SAFETY: the calls take no pointer.
        let [mut counter, mut timer] =
            unsafe { [libc::eventfd(0, 0), libc::timerfd_create(libc::CLOCK_MONOTONIC, 0)] }
                .map(file);
        let minute = libc::timespec { tv_sec: 60, tv_nsec: 0 };
        let setting = libc::itimerspec { it_interval: minute, it_value: minute };
        // SAFETY: the setting is valid.
        unsafe { libc::timerfd_settime(timer.as_raw_fd(), 0, &setting, std::ptr::null_mut()) };
        let wait = epoll(&[&counter, &timer], libc::EPOLLIN | libc::EPOLLET);
        assert_eq!(wait(1000), None);
        let writer = thread::spawn(move || counter.write(&1_u64.to_ne_bytes()).map(|_| counter));
        assert_eq!([wait(-1), wait(-1)], [Some(0), Some(1)]);
        sleep(HOUR);
        let mut expiries = [0; 8];
        timer.read_exact(&mut expiries).unwrap();
        assert_eq!(u64::from_ne_bytes(expiries), 61);
        drop(writer);
    }

    #[joggle::test(faults(short_io, full_pipe))]
    fn an_edge_follows_an_injected_short_or_full_write() {
        let (mut near, far) = UnixStream::pair().unwrap();
        near.set_nonblocking(true).unwrap();
        let reader = thread::spawn(|| std::io::read_to_string(far));
        let wait = epoll(&[&near], libc::EPOLLOUT | libc::EPOLLET);
        let mut rest = &b"edge-triggered"[..];
        while !rest.is_empty() {
            wait(-1);
            rest = &rest[near.write(rest).unwrap_or(0)..];
        }
        drop(near);
        assert_eq!(reader.join().unwrap().unwrap(), "edge-triggered");
    }

    #[joggle::test]
    fn a_system_call_that_bypasses_libc_is_modelled_too() {
        let (reader, mut writer) = pipe().unwrap();
        thread::spawn(move || {
            sleep(HOUR);
            writer.write(b"x")
        });
        let mut wanted = libc::pollfd { fd: reader.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let ready: i64;
        // SAFETY: a `poll` of one valid entry.
        unsafe {
            std::arch::asm!(
                "syscall", inlateout("rax") libc::SYS_poll => ready,
                in("rdi") &raw mut wanted, in("rsi") 1_usize, in("rdx") -1_isize,
                lateout("rcx") _, lateout("r11") _,
            );
        }
        assert_eq!(ready, 1);
    }
}
