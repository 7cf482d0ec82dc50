//! The right to run. One thread holds it, and every other sleeps on a futex of its own.

use super::{ThreadId, World};
use crate::kernel::real;
use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

struct Shared(UnsafeCell<MaybeUninit<World>>);

// SAFETY: only the thread that has the baton touches it, and passing the baton synchronises.
unsafe impl Sync for Shared {}

static WORLD: Shared = Shared(UnsafeCell::new(MaybeUninit::uninit()));

thread_local! {
    // Constant and with no destructor, so that `malloc` and signal handlers can read them.
    /// True while this thread has the baton and is in the program's code, and not in Joggle's.
    static IN_PROGRAM: Cell<bool> = const { Cell::new(false) };
    /// True while this thread has the baton.
    static HOLDS: Cell<bool> = const { Cell::new(false) };
}

/// Proof that this thread is the one running, and is in Joggle's code. While it exists the hooks let
/// this thread's calls through. Dropping it goes back to the program.
pub(crate) struct Baton(PhantomData<*mut World>);

/// Where a thread waits for the baton.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    id: ThreadId,
    called: &'static AtomicU32,
}

impl Baton {
    /// `None` outside a run, and for Joggle's own calls.
    #[inline]
    pub(crate) fn enter() -> Option<Self> {
        IN_PROGRAM.replace(false).then(|| Self(PhantomData))
    }

    /// For a thread that has crashed or is stuck, perhaps within a hook.
    ///
    /// # Safety
    /// The caller must end the run, and never return to a frame that has the baton too.
    pub(super) unsafe fn seize() -> Option<Self> {
        IN_PROGRAM.set(false);
        HOLDS.get().then(|| Self(PhantomData))
    }

    /// Begins the process's one run.
    pub(super) fn found(world: World) -> Self {
        static FOUNDED: std::sync::Once = std::sync::Once::new();
        let mut first = false;
        FOUNDED.call_once(|| first = true);
        assert!(first, "a process makes one run");
        // SAFETY: there is no baton yet, so nothing refers to the world.
        unsafe { (*WORLD.0.get()).write(world) };
        HOLDS.set(true);
        Self(PhantomData)
    }

    /// A byte that is 1 while this thread is in the program's code.
    pub(crate) fn selector() -> *const u8 {
        IN_PROGRAM.with(|flag| flag.as_ptr().cast())
    }

    #[inline]
    pub(crate) fn world(&mut self) -> &mut World {
        // SAFETY: a baton exists only once the world does. Other threads' batons are borrowed by
        // `pass` while they wait, so no reference that they made is live.
        unsafe { (*WORLD.0.get()).assume_init_mut() }
    }

    /// Wakes `next`, and sleeps at `mine` until the baton comes back.
    pub(super) fn pass(&mut self, next: Seat, mine: Seat) {
        next.call();
        mine.wait();
    }

    /// Wakes `next`, and takes no more part in the run.
    pub(super) fn give_away(self, next: Seat) {
        std::mem::forget(self);
        next.call();
    }
}

impl Drop for Baton {
    #[inline]
    fn drop(&mut self) {
        IN_PROGRAM.set(true);
    }
}

impl Seat {
    pub(super) fn new(id: ThreadId) -> Self {
        Self { id, called: Box::leak(Box::default()) }
    }

    pub(crate) fn id(self) -> ThreadId {
        self.id
    }

    /// Waits for a new thread's first turn.
    pub(crate) fn sit(self) -> Baton {
        self.wait();
        let mut baton = Baton(PhantomData);
        baton.resumed(self);
        baton
    }

    fn call(self) {
        HOLDS.set(false);
        self.called.store(1, Release);
        let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word is never freed.
        let _ = unsafe { real!(SYS_futex, self.called.as_ptr(), wake, 1) };
    }

    fn wait(self) {
        while self.called.swap(0, Acquire) == 0 {
            let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
            // SAFETY: the word is never freed, and there is no timeout.
            let _ = unsafe { real!(SYS_futex, self.called.as_ptr(), wait, 0, 0) };
        }
        HOLDS.set(true);
    }
}
