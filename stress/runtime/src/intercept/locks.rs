//! C's locks, condition variables and semaphores.
//!
//! libc's own code does the work, and its futex calls are trapped. But that code is not
//! instrumented, so each call is made a scheduling point here, with the order that it promises.

use super::define::{Original, Words, define};
use crate::global::Word;
use crate::machine::gate;
use crate::run::{Object, Op, fairness, memory, schedule};

/// What a call does to the object whose address is the argument with this number.
#[derive(Clone, Copy)]
enum Role {
    /// If it succeeds.
    Acquires(usize),
    Releases(usize),
    /// It releases, may wait, and acquires whatever its result.
    Both(usize),
    Signals(usize),
}

fn release(address: usize) {
    gate::enter(|| memory::with(|memory| memory.release(address as u64)));
}

fn acquire(address: usize) {
    gate::enter(|| memory::with(|memory| memory.acquire(address as u64)));
}

/// # Safety
/// The call must be sound.
#[inline(always)]
unsafe fn around(name: &'static str, role: Role, words: Words, original: &Original) -> isize {
    let (Role::Acquires(at) | Role::Releases(at) | Role::Both(at) | Role::Signals(at)) = role;
    gate::enter(|| schedule::step(Op::write(name, Object::Memory(words[at])).minor()));
    if let Role::Releases(_) | Role::Both(_) = role {
        release(words[at]);
        gate::enter(fairness::note_change);
    }
    // SAFETY: the caller's promise.
    let result = unsafe { original.call(words) };
    if let (Role::Both(_), _) | (Role::Acquires(_), 0) = (role, result as libc::c_int) {
        acquire(words[at]);
    }
    result
}

macro_rules! locks {
    ($($name:ident $(@ $version:literal)?: $role:ident($at:literal),)+) => {
        define! {$(
            // SAFETY: this is the call that our caller meant to make.
            $name $(@ $version)? => |words, original| unsafe {
                around(stringify!($name), Role::$role($at), words, original)
            };
        )+}
    };
}

locks! {
    pthread_mutex_lock: Acquires(0),
    pthread_mutex_trylock: Acquires(0),
    pthread_mutex_timedlock: Acquires(0),
    pthread_mutex_clocklock: Acquires(0),
    pthread_mutex_unlock: Releases(0),

    pthread_rwlock_rdlock: Acquires(0),
    pthread_rwlock_tryrdlock: Acquires(0),
    pthread_rwlock_timedrdlock: Acquires(0),
    pthread_rwlock_clockrdlock: Acquires(0),
    pthread_rwlock_wrlock: Acquires(0),
    pthread_rwlock_trywrlock: Acquires(0),
    pthread_rwlock_timedwrlock: Acquires(0),
    pthread_rwlock_clockwrlock: Acquires(0),
    pthread_rwlock_unlock: Releases(0),

    pthread_spin_trylock: Acquires(0),
    pthread_spin_unlock: Releases(0),

    pthread_cond_wait @ "GLIBC_2.3.2": Both(1),
    pthread_cond_timedwait @ "GLIBC_2.3.2": Both(1),
    pthread_cond_clockwait: Both(1),
    pthread_cond_signal @ "GLIBC_2.3.2": Signals(0),
    pthread_cond_broadcast @ "GLIBC_2.3.2": Signals(0),
    pthread_barrier_wait: Both(0),

    sem_wait: Acquires(0),
    sem_trywait: Acquires(0),
    sem_timedwait: Acquires(0),
    sem_clockwait: Acquires(0),
    sem_post: Releases(0),
}

/// The arguments of the latest `pthread_once`. If libc runs its function, it does so at once.
static ONCE: Word<(usize, usize)> = Word::new((0, 0));

extern "C" fn run_once_and_release() {
    let (control, function) = ONCE.get();
    // SAFETY: it is the function that `pthread_once` was given.
    let function = unsafe { std::mem::transmute::<usize, extern "C" fn()>(function) };
    function();
    release(control);
}

define! {
    // SAFETY: the argument is a spin lock. libc's own loop would never let its holder run.
    pthread_spin_lock => |words, original| unsafe {
        while gate::is_in_program() {
            if libc::pthread_spin_trylock(words[0] as _) == 0 {
                return 0;
            }
            libc::sched_yield();
        }
        original.call(words)
    };
    pthread_once => |mut words, original| {
        if gate::is_in_program() {
            ONCE.set((words[0], std::mem::replace(&mut words[1], run_once_and_release as *const () as usize)));
        }
        // SAFETY: this is the call that our caller meant to make, with its function wrapped.
        let result = unsafe { original.call(words) };
        acquire(words[0]);
        result
    };
}
