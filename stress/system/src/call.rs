//! A system call as a value, and the way to have the real kernel carry one out.

use libc::{c_int, c_long, timespec};
use std::arch::asm;
use std::time::Duration;

/// Why a system call failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub c_int);

/// What a system call returns.
pub type Answer = Result<usize, Errno>;

/// A system call as a program made it.
///
/// Invariant: the call is sound to make, so each pointer among the arguments is valid for the use
/// that the kernel would make of it.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    number: c_long,
    arguments: [usize; 6],
}

impl Call {
    /// A call with up to six arguments. The rest are zero.
    ///
    /// # Safety
    /// The call must be sound to make for as long as the value, or a [`Pending`](crate::Pending)
    /// made from it, is used.
    pub unsafe fn new(number: c_long, arguments: &[usize]) -> Self {
        let mut all = [0; 6];
        all[..arguments.len()].copy_from_slice(arguments);
        Self { number, arguments: all }
    }

    /// Which call it is: one of libc's `SYS_` constants.
    pub fn number(&self) -> c_long {
        self.number
    }

    /// An argument that fills its register.
    pub fn word(&self, index: usize) -> usize {
        self.arguments[index]
    }

    /// An argument of type `int`, whose register has an undefined upper half.
    pub fn int(&self, index: usize) -> c_int {
        self.arguments[index] as c_int
    }

    /// Reads what an argument points to, unless it is null.
    ///
    /// # Safety
    /// The kernel must take that argument as a pointer to a `T`.
    pub unsafe fn read<T>(&self, index: usize) -> Option<T> {
        let pointer = self.arguments[index] as *const T;
        // SAFETY: by the type's invariant and the caller's promise.
        (!pointer.is_null()).then(|| unsafe { pointer.read_unaligned() })
    }

    /// Writes where an argument points, unless it is null.
    ///
    /// # Safety
    /// The kernel must take that argument as a place to put a `T`.
    pub unsafe fn write<T>(&self, index: usize, value: T) {
        let pointer = self.arguments[index] as *mut T;
        if !pointer.is_null() {
            // SAFETY: by the type's invariant and the caller's promise.
            unsafe { pointer.write_unaligned(value) }
        }
    }

    /// The same call with one argument changed.
    ///
    /// # Safety
    /// The changed call must still be sound.
    pub unsafe fn with(mut self, index: usize, value: usize) -> Self {
        self.arguments[index] = value;
        self
    }

    /// Has the real kernel carry the call out. This goes round libc, and leaves `errno` alone.
    pub fn make(&self) -> Answer {
        let [a, b, c, d, e, f] = self.arguments;
        let result: isize;
        // SAFETY: the call is sound by the type's invariant, and this is the kernel's convention.
        unsafe {
            asm!(
                "syscall",
                inlateout("rax") self.number as isize => result,
                in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
                lateout("rcx") _, lateout("r11") _,
                options(nostack),
            );
        }
        match result {
            -4095..0 => Err(Errno(-result as c_int)),
            _ => Ok(result as usize),
        }
    }
}

/// Reads a time as the kernel does: a negative one, or too many nanoseconds, is `EINVAL`.
pub fn from_timespec(time: timespec) -> Result<Duration, Errno> {
    match (u64::try_from(time.tv_sec), u32::try_from(time.tv_nsec)) {
        (Ok(seconds), Ok(nanos @ ..1_000_000_000)) => Ok(Duration::new(seconds, nanos)),
        _ => Err(Errno(libc::EINVAL)),
    }
}

/// The inverse of [`from_timespec`]. A time too long to fit becomes the longest that does.
pub fn to_timespec(time: Duration) -> timespec {
    let tv_sec = time.as_secs().try_into().unwrap_or(i64::MAX);
    timespec { tv_sec, tv_nsec: time.subsec_nanos().into() }
}
