//! The functions that LLVM's `tsan` pass calls in place of atomic instructions, and before plain
//! reads and writes.
//!
//! Outside a run each is just the operation that it replaced, sequentially consistent.

use crate::global::Word;
use crate::machine::gate;
use crate::model::accesses;
use crate::model::atomics::{self, Atomic};
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

static HAS_BEEN_CALLED: AtomicBool = AtomicBool::new(false);
/// The compare-and-swap that is about to be made is a weak one.
static IS_WEAK: Word<bool> = Word::new(false);
/// The one that has just been made has failed for no reason.
static HAS_FAILED_WEAKLY: Word<bool> = Word::new(false);

/// Each instrumented object file calls this as a constructor.
#[unsafe(no_mangle)]
extern "C" fn __tsan_init() {
    HAS_BEEN_CALLED.store(true, Relaxed);
}

pub(super) fn has_been_called() -> bool {
    HAS_BEEN_CALLED.load(Relaxed)
}

fn ordering(number: u32) -> Ordering {
    match number {
        0 => Relaxed,
        1 | 2 => Acquire,
        3 => Release,
        4 => AcqRel,
        _ => SeqCst,
    }
}

/// An integer that the program has atomics of.
trait Integer: Copy {
    /// The type in which it is passed. LLVM leaves the upper bits of a narrow one undefined.
    type Passed: Into<u128>;

    fn truncate(wide: impl Into<u128>) -> Self;

    /// Makes the real operation, and gives the old value.
    ///
    /// # Safety
    /// The address must be valid for it.
    unsafe fn update(address: *mut Self, change: impl Fn(Self) -> Option<Self>) -> Self;
}

macro_rules! integers {
    ($($integer:ty: $passed:ty, $atomic:ty;)+) => {$(
        impl Integer for $integer {
            type Passed = $passed;

            fn truncate(wide: impl Into<u128>) -> Self {
                wide.into() as Self
            }

            #[inline(never)]
            unsafe fn update(address: *mut Self, change: impl Fn(Self) -> Option<Self>) -> Self {
                // SAFETY: the caller's promise.
                let atomic = unsafe { <$atomic>::from_ptr(address) };
                atomic.try_update(SeqCst, SeqCst, change).unwrap_or_else(|old| old)
            }
        }
    )+};
}

integers! {
    u8: u32, AtomicU8;
    u16: u32, AtomicU16;
    u32: u32, AtomicU32;
    u64: u64, AtomicU64;
}

impl Integer for u128 {
    type Passed = Self;

    fn truncate(wide: impl Into<u128>) -> Self {
        wide.into()
    }

    unsafe fn update(address: *mut Self, change: impl Fn(Self) -> Option<Self>) -> Self {
        let swap = |old: u128, new: u128| {
            let (mut low, mut high) = (old as u64, (old >> 64) as u64);
            // SAFETY: the caller's promise, and the program was about to use this instruction
            // itself. The compiler keeps `rbx`, so that is put back.
            unsafe {
                std::arch::asm!(
                    "xchg rsi, rbx; lock cmpxchg16b [rdi]; mov rbx, rsi",
                    in("rdi") address,
                    inout("rsi") new as u64 => _,
                    in("rcx") (new >> 64) as u64,
                    inout("rax") low,
                    inout("rdx") high,
                );
            }
            u128::from(high) << 64 | u128::from(low)
        };
        let mut old = swap(0, 0);
        while let Some(seen) = change(old).map(|new| swap(old, new)).filter(|&seen| seen != old) {
            old = seen;
        }
        old
    }
}

/// Makes an operation through the model within a run, and as `real` says outside one.
///
/// # Safety
/// The program must be making an atomic operation on a `T` at that address.
#[inline(always)]
unsafe fn perform<T: Integer>(
    address: *mut T,
    modelled: impl FnOnce(Atomic) -> u128,
    real: impl Fn(T) -> Option<T>,
) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        gate::enter(|| T::truncate(modelled(Atomic::new(address.addr(), size_of::<T>() as u8))))
            .unwrap_or_else(|| T::update(address, real))
    }
}

/// Defines a hook. The compiler calls it with the arguments of the operation that it stands for.
macro_rules! export {
    ($($part:expr),+; fn($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!("__tsan_", $($part),+))]
            unsafe extern "C" fn hook($($argument: $type),*) $(-> $result)? $body
        };
    };
}

/// The same for an atomic operation, with a stub in front that notes where it was called from.
macro_rules! export_atomic {
    ($($part:expr),+; fn($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block) => {
        const _: () = {
            unsafe extern "C" fn hook($($argument: $type),*) $(-> $result)? $body

            // SAFETY: it changes only `rax`, which holds no argument.
            #[unsafe(naked)]
            #[unsafe(export_name = concat!("__tsan_atomic", $($part),+))]
            unsafe extern "C" fn stub() {
                std::arch::naked_asm!(
                    "mov rax, [rsp]; mov [rip + {caller}], rax; mov [rip + {frame}], rbp",
                    "jmp {hook}",
                    caller = sym crate::run::place::CALLER,
                    frame = sym crate::run::place::FRAME,
                    hook = sym hook,
                );
            }
        };
    };
}

type Passed<T> = <T as Integer>::Passed;

macro_rules! updates {
    ($bits:literal, $int:ty; $($name:literal => |$old:pat_param, $operand:ident| $new:expr,)+) => {$(
        export_atomic!($bits, "_", $name; fn(at: *mut $int, operand: Passed<$int>, order: u32) -> $int {
            let $operand = <$int>::truncate(operand);
            let change = |$old: $int| $new;
            let widened = |old| change(<$int>::truncate(old)).into();
            // SAFETY: see `export`.
            unsafe { perform(at, |it| it.update(ordering(order), widened), |old| Some(change(old))) }
        });
    )+};
}

macro_rules! atomic_hooks {
    ($($bits:literal: $int:ty),+) => {$(
        export_atomic!($bits, "_load"; fn(at: *mut $int, order: u32) -> $int {
            // SAFETY: see `export`.
            unsafe { perform(at, |it| it.load(ordering(order)), |_| None) }
        });
        export_atomic!($bits, "_store"; fn(at: *mut $int, new: Passed<$int>, order: u32) {
            let new = <$int>::truncate(new);
            // SAFETY: see `export`.
            unsafe { perform(at, |it| it.store(new.into(), ordering(order)), |_| Some(new)) };
        });
        export_atomic!($bits, "_compare_exchange_val"; fn(
            at: *mut $int, expected: Passed<$int>, new: Passed<$int>, success: u32, failure: u32
        ) -> $int {
            let [expected, new] = [expected, new].map(<$int>::truncate);
            let modelled = |it: Atomic| {
                let (values, orderings) = ([expected, new].map(u128::from), [success, failure].map(ordering));
                let (seen, has_failed) = it.compare_exchange(values, orderings, IS_WEAK.replace(false));
                HAS_FAILED_WEAKLY.set(has_failed);
                seen
            };
            // SAFETY: see `export`.
            unsafe { perform(at, modelled, |old| (old == expected).then_some(new)) }
        });
        updates!($bits, $int;
            "exchange" => |_, operand| operand,
            "fetch_add" => |old, operand| old.wrapping_add(operand),
            "fetch_sub" => |old, operand| old.wrapping_sub(operand),
            "fetch_and" => |old, operand| old & operand,
            "fetch_or" => |old, operand| old | operand,
            "fetch_xor" => |old, operand| old ^ operand,
            "fetch_nand" => |old, operand| !(old & operand),
            "fetch_umax" => |old, operand| old.max(operand),
            "fetch_umin" => |old, operand| old.min(operand),
            "fetch_max" => |old, operand| old.cast_signed().max(operand.cast_signed()).cast_unsigned(),
            "fetch_min" => |old, operand| old.cast_signed().min(operand.cast_signed()).cast_unsigned(),
        );
    )+};
}

atomic_hooks!(8: u8, 16: u16, 32: u32, 64: u64, 128: u128);

// `joggle test` has the compiler put these two around each weak compare-and-swap.
export!("atomic_weak_begin"; fn() {
    if gate::is_in_program() {
        IS_WEAK.set(true);
    }
});
export!("atomic_weak_failed"; fn() -> u32 {
    (gate::is_in_program() && HAS_FAILED_WEAKLY.replace(false)).into()
});

export!("atomic_thread_fence"; fn(order: u32) {
    gate::enter(|| atomics::fence(ordering(order))).unwrap_or_else(|| std::sync::atomic::fence(SeqCst));
});
export!("atomic_signal_fence"; fn() {
    gate::enter(atomics::compiler_fence);
});

#[inline(always)]
fn plain(address: usize, length: usize, writes: bool) {
    if gate::is_in_program() && !accesses::try_access(address, length, writes) {
        if writes {
            plain_slowly::<true>(address, length)
        } else {
            plain_slowly::<false>(address, length)
        }
    }
}

#[inline(never)]
fn plain_slowly<const WRITES: bool>(address: usize, length: usize) {
    gate::enter(move || accesses::access(address, length, WRITES));
}

macro_rules! plain_hooks {
    ($($size:literal),+) => {$(
        plain_hooks!(@one $size, "", "read", false);
        plain_hooks!(@one $size, "", "write", true);
        plain_hooks!(@one $size, "unaligned_", "read", false);
        plain_hooks!(@one $size, "unaligned_", "write", true);
    )+};
    (@one $size:literal, $prefix:literal, $name:literal, $writes:literal) => {
        export!($prefix, $name, $size; fn(address: usize) { plain(address, $size, $writes) });
        export!($prefix, "volatile_", $name, $size; fn(address: usize) {
            gate::enter(|| accesses::volatile(address, $writes));
        });
    };
}

plain_hooks!(1, 2, 4, 8, 16);

export!("memcpy"; fn(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    // SAFETY: see `export`.
    unsafe { copy(to, from, length) }
});
export!("memmove"; fn(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    // SAFETY: see `export`.
    unsafe { copy(to, from, length) }
});
export!("memset"; fn(to: *mut u8, byte: u32, length: usize) -> *mut u8 {
    plain(to.addr(), length, true);
    // SAFETY: see `export`.
    unsafe { to.write_bytes(byte as u8, length) };
    to
});

#[inline(always)]
unsafe fn copy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    plain(from.addr(), length, false);
    plain(to.addr(), length, true);
    // SAFETY: the caller's promise.
    unsafe { to.copy_from(from, length) };
    to
}
