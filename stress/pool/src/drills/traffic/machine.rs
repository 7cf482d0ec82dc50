//! The simulated host with a core for each thread, where everything takes time and is billed.

use super::bill::{Ledger, ledger};
use crate::harness::judge;
use crate::hosts::{LabHost, Sim};
use crate::oracle::Checked;
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::failpoint::Site;
use joggle_pool::host::{Errno, FdFlag, Host, ThreadOptions};
use std::fmt;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

const LOCK: Duration = Duration::from_nanos(30);
const YIELD: Duration = Duration::from_nanos(500);
/// This includes the time that a sleeper takes to wake.
const SYSTEM_CALL: Duration = Duration::from_micros(2);

pub(super) enum Machine {}

fn bill(entry: impl FnOnce(&mut Ledger) -> Checked) {
    let _masked = alloc::enter(Mode::Masked);
    judge::<Sim, _>(ledger(entry));
}

impl Host for Machine {
    type Mutex<T: Send> = <Sim as Host>::Mutex<T>;
    type Guard<'a, T: Send + 'a> = <Sim as Host>::Guard<'a, T>;
    type Condvar = <Sim as Host>::Condvar;
    type Atomic = <Sim as Host>::Atomic;
    type Thread = <Sim as Host>::Thread;
    type Fd = <Sim as Host>::Fd;

    fn mutex<T: Send>(value: T) -> Self::Mutex<T> {
        Sim::mutex(value)
    }

    fn lock<T: Send>(mutex: &Self::Mutex<T>) -> Self::Guard<'_, T> {
        ledger(Ledger::stop_spinning);
        Sim::sleep(LOCK);
        Sim::lock(mutex)
    }

    fn condvar() -> Self::Condvar {
        Sim::condvar()
    }

    fn wait<'a, T: Send>(
        condvar: &Self::Condvar,
        guard: Self::Guard<'a, T>,
        timeout: Option<Duration>,
    ) -> Self::Guard<'a, T> {
        Sim::wait(condvar, guard, timeout)
    }

    fn notify_one(condvar: &Self::Condvar) {
        Sim::sleep(SYSTEM_CALL);
        Sim::notify_one(condvar);
    }

    fn notify_all(condvar: &Self::Condvar) {
        Sim::sleep(SYSTEM_CALL);
        Sim::notify_all(condvar);
    }

    fn atomic(value: u8) -> Self::Atomic {
        Sim::atomic(value)
    }

    fn load(atomic: &Self::Atomic, order: Ordering) -> u8 {
        Sim::load(atomic, order)
    }

    fn store(atomic: &Self::Atomic, value: u8, order: Ordering) {
        Sim::store(atomic, value, order);
    }

    fn swap(atomic: &Self::Atomic, value: u8, order: Ordering) -> u8 {
        ledger(Ledger::stop_spinning);
        Sim::swap(atomic, value, order)
    }

    fn spawn(
        options: ThreadOptions,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<Self::Thread, Errno> {
        Sim::spawn(options, body)
    }

    fn join(thread: Self::Thread) {
        Sim::join(thread);
    }

    fn is_current(thread: &Self::Thread) -> bool {
        Sim::is_current(thread)
    }

    fn yield_now() {
        bill(Ledger::spin);
        Sim::sleep(YIELD);
    }

    fn now() -> Instant {
        Sim::now()
    }

    fn pipe() -> Result<(Self::Fd, Self::Fd), Errno> {
        Sim::pipe()
    }

    fn set_flag(fd: &Self::Fd, flag: FdFlag) -> Result<(), Errno> {
        Sim::set_flag(fd, flag)
    }

    fn read(fd: &Self::Fd, buffer: &mut [u8]) -> Result<usize, Errno> {
        ledger(|ledger| ledger.bill.reads += 1);
        Sim::sleep(SYSTEM_CALL);
        Sim::read(fd, buffer)
    }

    fn write(fd: &Self::Fd, bytes: &[u8]) -> Result<usize, Errno> {
        ledger(|ledger| ledger.bill.writes += 1);
        Sim::sleep(SYSTEM_CALL);
        Sim::write(fd, bytes)
    }

    fn poll(fd: &Self::Fd, timeout: Option<Duration>) -> Result<bool, Errno> {
        ledger(|ledger| ledger.bill.polls += 1);
        Sim::poll(fd, timeout)
    }

    fn abort(message: fmt::Arguments<'_>) -> ! {
        Sim::abort(message)
    }

    fn process_id() -> u32 {
        Sim::process_id()
    }

    fn armed(_: Site) -> bool {
        false
    }
}
