//! Real system calls, which go round both libc and the hooks and leave `errno` alone.

use libc::{c_int, c_long};
use std::arch::asm;

/// Why a system call failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Errno(pub(crate) c_int);

/// What a system call returns.
pub(crate) type Answer = Result<usize, Errno>;

pub(crate) const PAGE: usize = 4096;

/// A system call as a program made it.
///
/// Invariant: the call is sound to make, so each pointer among the arguments is valid for the use
/// that the kernel would make of it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Call {
    number: c_long,
    arguments: [usize; 6],
}

impl Call {
    /// # Safety
    /// The call must be sound to make for as long as the value is used.
    pub(crate) unsafe fn new(number: c_long, given: &[usize]) -> Self {
        let mut arguments = [0; 6];
        arguments[..given.len()].copy_from_slice(given);
        Self { number, arguments }
    }

    pub(crate) fn number(&self) -> c_long {
        self.number
    }

    pub(crate) fn word(&self, index: usize) -> usize {
        self.arguments[index]
    }

    /// An argument of type `int`, whose register has an undefined upper half.
    pub(crate) fn int(&self, index: usize) -> c_int {
        self.arguments[index] as c_int
    }

    /// Reads what an argument points to, unless it is null.
    ///
    /// # Safety
    /// The kernel must take that argument as a pointer to a `T`.
    pub(crate) unsafe fn read<T>(&self, index: usize) -> Option<T> {
        let pointer = self.arguments[index] as *const T;
        // SAFETY: by the type's invariant and the caller's promise.
        (!pointer.is_null()).then(|| unsafe { pointer.read_unaligned() })
    }

    /// Writes where an argument points, unless it is null.
    ///
    /// # Safety
    /// The kernel must take that argument as a place to put a `T`.
    pub(crate) unsafe fn write<T>(&self, index: usize, value: T) {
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
    pub(crate) unsafe fn with(mut self, index: usize, value: usize) -> Self {
        self.arguments[index] = value;
        self
    }

    /// Has the kernel carry the call out.
    pub(crate) fn make(&self) -> Answer {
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

/// Makes a system call with arguments of any integer or pointer type. Needs an `unsafe` block.
macro_rules! real {
    ($number:ident $(, $argument:expr)*) => {
        $crate::kernel::Call::new(libc::$number, &[$($argument as usize),*]).make()
    };
}
pub(crate) use real;

/// Maps zeroed memory at an address that must be free.
pub(crate) fn map_at(address: usize, bytes: usize) -> Answer {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags =
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: the flags keep the kernel from replacing any mapping.
    unsafe { real!(SYS_mmap, address, bytes, access, flags, -1_isize, 0) }
}

/// Ends the process at once, with no destructors or exit handlers.
pub(crate) fn exit(code: c_int) -> ! {
    loop {
        // SAFETY: the call takes no pointer.
        let _ = unsafe { real!(SYS_exit_group, code) };
    }
}

/// Prints a line to standard error, past libtest's capture and std's lock.
pub(crate) fn say(text: &str) {
    let line = format!("{text}\n");
    let mut rest = line.as_bytes();
    // SAFETY: the pointer and length are the slice's.
    while let Ok(written @ 1..) = unsafe { real!(SYS_write, 2, rest.as_ptr(), rest.len()) } {
        rest = &rest[written..];
    }
}
