//! How a function of libc's is defined anew.

use crate::machine::gate;
use joggle_system::{Answer, Errno};
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// The arguments of a function that takes up to seven integers or pointers. On x86-64 the caller
/// cleans up, so a function does not notice extra ones.
pub(super) type Words = [usize; 7];

type AnyFunction = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> isize;

/// libc's own definition of a function, found on first use.
pub(super) struct Original {
    /// Both end in NUL. Before 2.36, glibc gives a symbol's oldest version unless told.
    name: &'static str,
    version: &'static str,
    found: AtomicPtr<c_void>,
}

impl Original {
    pub(super) const fn new(name: &'static str, version: &'static str) -> Self {
        Self { name, version, found: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// Null if this libc has no such function.
    #[inline(always)]
    pub(super) fn address(&self) -> *mut c_void {
        if self.found.load(Relaxed).is_null() {
            // As the runtime, so that a run goes alike whether or not this is the first use.
            gate::enter(|| self.find()).unwrap_or_else(|| self.find());
        }
        self.found.load(Relaxed)
    }

    /// # Safety
    /// The call must be sound.
    #[inline(always)]
    pub(super) unsafe fn call(&self, [a, b, c, d, e, f, g]: Words) -> isize {
        // SAFETY: the symbol is null or a function, and only functions that fit are intercepted.
        // The rest is the caller's promise.
        unsafe {
            match std::mem::transmute::<*mut c_void, Option<AnyFunction>>(self.address()) {
                Some(function) => function(a, b, c, d, e, f, g),
                None => with_errno(Err(Errno(libc::ENOSYS))),
            }
        }
    }

    #[cold]
    fn find(&self) {
        let name: *const c_char = self.name.as_ptr().cast();
        // SAFETY: both strings end in NUL.
        let found = unsafe {
            match self.version {
                "\0" => libc::dlsym(libc::RTLD_NEXT, name),
                version => libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr().cast()),
            }
        };
        self.found.store(found, Relaxed);
    }
}

/// libc's usual convention: -1, with the cause in `errno`.
#[inline]
pub(super) fn with_errno(answer: Answer) -> isize {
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
pub(super) fn as_code(answer: Answer) -> isize {
    answer.map_or_else(|Errno(code)| code as isize, |_| 0)
}

/// Defines libc functions. Each body gets the [`Words`] and libc's [`Original`].
macro_rules! define {
    ($($name:ident $(@ $version:literal)? => |$words:pat_param, $original:pat_param| $body:expr;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize,
        ) -> isize {
            use $crate::intercept::define::Original;
            static ORIGINAL: Original =
                Original::new(concat!(stringify!($name), "\0"), concat!($($version,)? "\0"));
            let ($words, $original) = ([a, b, c, d, e, f, g], &ORIGINAL);
            $body
        }
    )+};
}
pub(super) use define;

/// Defines libc functions whose bodies run as the runtime, and only for the program within a run.
macro_rules! interpose {
    ($($name:ident $(@ $version:literal)? => |$words:pat_param| $body:expr;)+) => {
        $crate::intercept::define::define! {$(
            $name $(@ $version)? => |words, original| {
                let answer = $crate::machine::gate::enter(|| {
                    let $words = words;
                    $body
                });
                // SAFETY: this is the call that our caller meant to make.
                answer.unwrap_or_else(|| unsafe { original.call(words) })
            };
        )+}
    };
}
pub(super) use interpose;
