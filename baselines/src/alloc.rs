//! The one counting and failing allocator.
//!
//! Each block carries a mark that says whether it was counted, so the counts are exact whichever
//! thread frees it and whatever that thread's [`Mode`] is by then.
//!
//! ```
//! use joggle_baselines::alloc::{self, Instrumented, Mode};
//!
//! #[global_allocator]
//! static ALLOCATOR: Instrumented = Instrumented;
//!
//! let block = {
//!     let _counting = alloc::enter(Mode::Counted);
//!     vec![0_u8; 100]
//! };
//! assert_eq!(alloc::counts().live_bytes, 100);
//! drop(block);
//! assert_eq!(alloc::counts().live_bytes, 0);
//! ```

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// What becomes of the allocations of one thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// As every thread begins: counted only after [`count_by_default`].
    Default,
    /// Not counted and never failed. For the observer's own work.
    Masked,
    /// Counted.
    Counted,
    /// Counted, and reported by [`take_forbidden`].
    Forbidden,
}

/// The process's counted allocations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Counts {
    /// Bytes not yet freed.
    pub live_bytes: usize,
    /// The most that `live_bytes` has been since [`reset_peak`].
    pub peak_bytes: usize,
    /// Allocations ever made. A reallocation is one.
    pub allocations: usize,
}

static BY_DEFAULT: AtomicBool = AtomicBool::new(false);
static ON_EXHAUSTION: OnceLock<fn()> = OnceLock::new();
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    // Constant and with no destructor, so that reading them never allocates.
    static MODE: Cell<Mode> = const { Cell::new(Mode::Default) };
    static UNTIL_FAILURE: Cell<Option<usize>> = const { Cell::new(None) };
    static FORBIDDEN_SEEN: Cell<bool> = const { Cell::new(false) };
}

/// Restores the thread's earlier [`Mode`] when dropped.
#[derive(Debug)]
#[must_use]
pub struct ModeGuard(Mode);

impl ModeGuard {
    /// The mode that will be restored.
    #[inline]
    pub fn outer(&self) -> Mode {
        self.0
    }
}

impl Drop for ModeGuard {
    #[inline]
    fn drop(&mut self) {
        MODE.set(self.0);
    }
}

/// Puts this thread in `mode` until the guard is dropped.
#[inline]
pub fn enter(mode: Mode) -> ModeGuard {
    ModeGuard(MODE.replace(mode))
}

/// Counts the allocations of every thread that is in [`Mode::Default`].
pub fn count_by_default(on: bool) {
    BY_DEFAULT.store(on, Relaxed);
}

/// Lets this thread make `count` more counted allocations, and gives null for the one after.
/// `None` calls off a failure that has not happened yet.
pub fn fail_after(count: Option<usize>) {
    UNTIL_FAILURE.set(count);
}

/// Has `handler` called when the system itself is out of memory, which an injected failure or a
/// request for a terabyte or more does not show. It must not allocate. Only the first call counts.
pub fn on_exhaustion(handler: fn()) {
    ON_EXHAUSTION.get_or_init(|| handler);
}

/// Whether this thread has allocated in [`Mode::Forbidden`] since it last asked.
#[inline]
pub fn take_forbidden() -> bool {
    // Hosts ask at every scheduling point, where a store that changes nothing is not free.
    FORBIDDEN_SEEN.get() && FORBIDDEN_SEEN.replace(false)
}

/// The counts as they stand.
#[inline]
pub fn counts() -> Counts {
    Counts {
        live_bytes: LIVE.load(Relaxed),
        peak_bytes: PEAK.load(Relaxed),
        allocations: ALLOCATIONS.load(Relaxed),
    }
}

/// Starts the peak again from what is live now.
pub fn reset_peak() {
    PEAK.store(LIVE.load(Relaxed), Relaxed);
}

/// The system allocator, with counting and failing. Install it with `#[global_allocator]`.
#[derive(Debug, Clone, Copy)]
pub struct Instrumented;

impl Instrumented {
    /// The layout with one more byte at its end, which holds the mark.
    #[inline]
    fn marked(layout: Layout) -> Option<Layout> {
        Layout::from_size_align(layout.size() + 1, layout.align()).ok()
    }

    /// Applies the thread's mode to `obtain`, which gets a block of the marked layout or null.
    #[inline]
    fn allocate(layout: Layout, obtain: impl FnOnce(Layout) -> *mut u8) -> *mut u8 {
        let mode = MODE.get();
        let counted = mode != Mode::Masked && (mode != Mode::Default || BY_DEFAULT.load(Relaxed));
        if counted && let Some(left) = UNTIL_FAILURE.get() {
            UNTIL_FAILURE.set(left.checked_sub(1));
            if left == 0 {
                return std::ptr::null_mut();
            }
        }
        let block = Self::marked(layout).map_or(std::ptr::null_mut(), obtain);
        if block.is_null() {
            ON_EXHAUSTION.get().filter(|_| layout.size() < 1 << 40).inspect(|handler| handler());
            return block;
        }
        // SAFETY: the block is one byte longer than `layout`.
        unsafe { block.add(layout.size()).write(counted.into()) };
        if counted {
            FORBIDDEN_SEEN.set(FORBIDDEN_SEEN.get() || mode == Mode::Forbidden);
            ALLOCATIONS.fetch_add(1, Relaxed);
            let live = LIVE.fetch_add(layout.size(), Relaxed) + layout.size();
            if live > PEAK.load(Relaxed) {
                PEAK.fetch_max(live, Relaxed);
            }
        }
        block
    }

    /// The layout that a block really has, and how many of its bytes were counted.
    ///
    /// # Safety
    /// `block` must be live, and must have come from this allocator with `layout`.
    #[inline]
    unsafe fn inspect(block: *mut u8, layout: Layout) -> (Layout, usize) {
        // SAFETY: `allocate` checked the marked layout and wrote the mark at this offset.
        unsafe {
            let counted = block.add(layout.size()).read() != 0;
            let marked = Layout::from_size_align_unchecked(layout.size() + 1, layout.align());
            (marked, if counted { layout.size() } else { 0 })
        }
    }

    #[inline]
    fn uncount(bytes: usize) {
        if bytes > 0 {
            LIVE.fetch_sub(bytes, Relaxed);
        }
    }
}

// SAFETY: every block comes from `System` with the caller's alignment and more than its size, and
// goes back with the layout that it was given.
unsafe impl GlobalAlloc for Instrumented {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a marked layout is never empty.
        Self::allocate(layout, |marked| unsafe { System.alloc(marked) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a marked layout is never empty.
        Self::allocate(layout, |marked| unsafe { System.alloc_zeroed(marked) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller passes a live block of ours with its layout.
        unsafe {
            let (marked, counted) = Self::inspect(block, layout);
            Self::uncount(counted);
            System.dealloc(block, marked);
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller passes a live block of ours with its layout, and a size that is valid
        // for its alignment.
        unsafe {
            let (marked, counted) = Self::inspect(block, layout);
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            let moved = Self::allocate(wanted, |new| System.realloc(block, marked, new.size()));
            if !moved.is_null() {
                Self::uncount(counted);
            }
            moved
        }
    }
}
