//! What a run sees of the machine, and what it leaves for the next.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, SystemTime};
use std::{env, fs, net, ptr, thread};

/// Gives a test that has one thread something to search, so that it is run many times.
fn offer_a_choice() {
    thread::spawn(|| ());
}

#[test]
fn passed_as_each_run_starts_afresh() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    offer_a_choice();
    assert_eq!(RUNS.fetch_add(1, SeqCst), 0);
    assert!(env::var_os("CHANGED").is_none() && env::var("CARGO_PKG_NAME").unwrap() == "app");
    assert!(!fs::read_to_string("Cargo.toml").unwrap().is_empty());
    unsafe { (env::set_var("CHANGED", "1"), env::set_var("CARGO_PKG_NAME", "other")) };
    fs::write("Cargo.toml", "").unwrap();
    fs::create_dir("made").unwrap();
    env::set_current_dir("made").unwrap();
}

#[test]
fn passed_as_a_new_file_is_young() {
    let path = env::temp_dir().join("young");
    thread::sleep(Duration::from_secs(3600));
    fs::write(&path, "x").unwrap();
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    assert!(SystemTime::now().duration_since(modified).unwrap() < Duration::from_secs(1));
}

#[test]
fn passed_with_a_mapped_file() {
    offer_a_choice();
    let file = fs::File::options().read(true).write(true).create_new(true).open("mapped").unwrap();
    file.set_len(4096).unwrap();
    let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, std::os::fd::AsRawFd::as_raw_fd(&file));
    unsafe {
        libc::mmap(ptr::null_mut(), 4096, access, libc::MAP_SHARED, fd, 0).cast::<u8>().write(7)
    };
    assert_eq!(fs::read("mapped").unwrap()[0], 7);
}

#[test]
fn failed_as_a_reader_sees_a_truncated_file() {
    fs::write("shared", "old").unwrap();
    thread::spawn(|| fs::write("shared", "new").unwrap());
    assert_eq!(fs::read("shared").unwrap().len(), 3);
}

#[test]
fn passed_over_tcp_to_localhost() {
    let listener = net::TcpListener::bind("localhost:8080").unwrap();
    thread::spawn(move || listener.accept().unwrap().0.write_all(b"hello").unwrap());
    let stream = net::TcpStream::connect(("localhost", 8080)).unwrap();
    assert_eq!(std::io::read_to_string(stream).unwrap(), "hello");
}

#[test]
fn failed_as_one_read_is_not_one_message() {
    let listener = net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    thread::spawn(move || ["head", "body"].map(|part| client.write_all(part.as_bytes())));
    assert_eq!(listener.accept().unwrap().0.read(&mut [0; 8]).unwrap(), 8);
}

#[test]
fn failed_as_closing_a_descriptor_does_not_wake_its_reader() {
    let mut ends = [0; 2];
    assert_eq!(unsafe { libc::pipe(ends.as_mut_ptr()) }, 0);
    let reader =
        thread::spawn(move || unsafe { libc::read(ends[0], [0_u8].as_mut_ptr().cast(), 1) });
    thread::sleep(Duration::from_millis(50));
    unsafe { libc::close(ends[0]) };
    reader.join().unwrap();
}

#[test]
fn passed_under_the_lock_and_condition_variable_of_c() {
    static mut LOCK: libc::pthread_mutex_t = libc::PTHREAD_MUTEX_INITIALIZER;
    static mut CHANGED: libc::pthread_cond_t = libc::PTHREAD_COND_INITIALIZER;
    static mut ARRIVED: u32 = 0;
    let meet = || unsafe {
        libc::pthread_mutex_lock(&raw mut LOCK);
        ARRIVED += 1;
        libc::pthread_cond_broadcast(&raw mut CHANGED);
        while ARRIVED < 3 {
            libc::pthread_cond_wait(&raw mut CHANGED, &raw mut LOCK);
        }
        libc::pthread_mutex_unlock(&raw mut LOCK);
    };
    [meet; 3].map(thread::spawn).map(|thread| thread.join().unwrap());
}

#[test]
fn failed_by_taking_a_lock_of_c_twice() {
    let mut lock = libc::PTHREAD_MUTEX_INITIALIZER;
    (0..2).for_each(|_| _ = unsafe { libc::pthread_mutex_lock(&mut lock) });
}

#[test]
fn failed_by_a_cycle_of_locks() {
    let locks = [(); 2].map(std::sync::Mutex::new);
    let take = |order: [usize; 2]| drop(order.map(|index| locks[index].lock()));
    thread::scope(|threads| (drop(threads.spawn(|| take([0, 1]))), take([1, 0])));
}

static HANDLED: AtomicBool = AtomicBool::new(false);

fn handle(signal: i32) {
    extern "C" fn handler(_: i32) {
        HANDLED.store(true, SeqCst);
    }
    let action = libc::sigaction {
        sa_sigaction: handler as *const () as usize,
        ..unsafe { std::mem::zeroed() }
    };
    assert_eq!(unsafe { libc::sigaction(signal, &action, ptr::null_mut()) }, 0);
}

#[test]
fn passed_as_a_raised_signal_is_handled_at_once() {
    handle(libc::SIGUSR1);
    unsafe { libc::raise(libc::SIGUSR1) };
    assert!(HANDLED.load(SeqCst));
}

#[test]
fn passed_as_the_process_handles_its_signal_soon() {
    handle(libc::SIGUSR1);
    unsafe { libc::kill(libc::getpid(), libc::SIGUSR1) };
    while !HANDLED.load(SeqCst) {}
}

#[test]
fn passed_as_a_signal_interrupts_a_read() {
    handle(libc::SIGUSR2);
    let (mut reader, _writer) = std::io::pipe().unwrap();
    let blocked = thread::spawn(move || reader.read(&mut [0]));
    thread::sleep(Duration::from_secs(1));
    unsafe {
        libc::pthread_kill(
            std::os::unix::thread::JoinHandleExt::as_pthread_t(&blocked),
            libc::SIGUSR2,
        )
    };
    assert_eq!(blocked.join().unwrap().unwrap_err().kind(), std::io::ErrorKind::Interrupted);
}

#[test]
fn failed_by_a_signal_with_no_handler() {
    unsafe { libc::raise(libc::SIGTERM) };
}

#[joggle::test(cpus = 7)]
fn passed_with_the_processors_that_it_asks_for() {
    assert_eq!(thread::available_parallelism().unwrap().get(), 7);
}

#[test]
fn unsupported_with_a_child_process() {
    std::process::Command::new("true").status().unwrap();
}

#[test]
fn unsupported_with_a_call_that_is_not_modelled() {
    unsafe { libc::alarm(0) };
}
