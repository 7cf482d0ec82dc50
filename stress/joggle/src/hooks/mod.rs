//! Where a program's calls enter Joggle.
//!
//! An executable's own symbols win over libc's, so each function defined here receives every call
//! of that name in the process. Outside a run it hands the call to libc untouched. Inside one it
//! asks the [model](crate::model).

pub(crate) mod atomics;
mod calls;
mod malloc;
mod raw;
mod refused;
mod threads;

use crate::kernel::{Answer, Errno};
use crate::marked::Test;
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// Sets up the hooks that are not simply linked in.
pub(crate) fn install(test: &Test) -> Result<(), String> {
    raw::install();
    atomics::install(test)
}

/// libc's own definition of a function, found on first use.
struct Original(AtomicPtr<c_void>);

/// Fits every function that takes up to seven integers or pointers: on x86-64 the caller cleans up,
/// so a function does not notice extra arguments.
type AnyFunction =
    unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize) -> isize;

impl Original {
    /// Both strings end in NUL. Before 2.36, glibc gives a symbol's oldest version unless told.
    fn find(&self, name: &str, version: &str) -> AnyFunction {
        let mut found = self.0.load(Relaxed);
        if found.is_null() {
            let name: *const c_char = name.as_ptr().cast();
            // SAFETY: the macro below ends both strings in NUL.
            found = unsafe {
                match version {
                    "\0" => libc::dlsym(libc::RTLD_NEXT, name),
                    _ => libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr().cast()),
                }
            };
            if found.is_null() {
                return missing;
            }
            self.0.store(found, Relaxed);
        }
        // SAFETY: the symbol is a function, and only functions that fit the type are hooked.
        unsafe { std::mem::transmute::<*mut c_void, AnyFunction>(found) }
    }
}

/// Stands for a function that is newer than this libc.
extern "C-unwind" fn missing(
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
) -> isize {
    with_errno(Err(Errno(libc::ENOSYS)))
}

/// libc's usual convention: -1, with the cause in `errno`.
fn with_errno(answer: Answer) -> isize {
    match answer {
        Ok(value) => value as isize,
        Err(Errno(code)) => {
            // SAFETY: every thread has an `errno`.
            unsafe { *libc::__errno_location() = code };
            -1
        }
    }
}

/// The convention of the thread functions: zero, or the cause.
fn as_code(answer: Answer) -> isize {
    answer.map_or_else(|Errno(code)| code as isize, |_| 0)
}

/// Defines libc functions. Within a run each body gets the [`Baton`](crate::run::Baton) and the
/// arguments, and gives the result, or `None` to let libc have the call. An `outside` body is for
/// the calls that are left.
macro_rules! interpose {
    ($($name:ident $(@ $version:literal)? => |$baton:pat_param, $arguments:pat_param| $body:expr
       $(, outside |$words:pat_param| $outside:expr)?;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(
            a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize,
        ) -> isize {
            static ORIGINAL: $crate::hooks::Original =
                $crate::hooks::Original(std::sync::atomic::AtomicPtr::new(std::ptr::null_mut()));
            if let Some(mut baton) = $crate::run::Baton::enter() {
                let ($baton, $arguments) = (&mut baton, [a, b, c, d, e, f, g]);
                if let Some(result) = $body {
                    return result;
                }
            }
            $(
                let $words = [a, b, c, d, e, f, g];
                if let Some(result) = $outside {
                    return result;
                }
            )?
            let original =
                ORIGINAL.find(concat!(stringify!($name), "\0"), concat!($($version,)? "\0"));
            // SAFETY: this is the call that our caller meant to make.
            unsafe { original(a, b, c, d, e, f, g) }
        }
    )+};
}
use interpose;
