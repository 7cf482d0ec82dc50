//! libc's thread functions.

use super::{as_code, interpose};
use crate::kernel::PAGE;
use crate::model::threads::{self, Request, Start};
use std::ffi::CStr;

/// # Safety
/// The words must be the arguments of a call of `pthread_create`.
unsafe fn request([_, attributes, start, argument, ..]: [usize; 7]) -> Request {
    let mut stack = 2 << 20;
    // SAFETY: each argument has the type that is given to it.
    unsafe {
        if attributes != 0 {
            libc::pthread_attr_getstacksize(attributes as *const _, &mut stack);
        }
        Request::new(std::mem::transmute::<usize, Start>(start), argument, stack)
    }
}

interpose! {
    pthread_create => |baton, words| {
        // SAFETY: these are its arguments, of which the first is a place for the handle.
        Some(as_code(unsafe {
            let store = |thread| (words[0] as *mut libc::pthread_t).write(thread);
            threads::spawn(baton, request(words), store)
        }))
    },
    // SAFETY: these are its arguments.
    outside |words| threads::withhold(|| unsafe { request(words) }).then_some(0);
    pthread_join => |baton, [handle, result, ..]| {
        threads::join(baton, handle as libc::pthread_t).map(|returned| {
            as_code(returned.inspect(|&value| {
                // SAFETY: the second argument is null, or a place for the thread's result.
                if let Some(result) = unsafe { (result as *mut usize).as_mut() } {
                    *result = value;
                }
            }))
        })
    };
    pthread_setname_np => |baton, [handle, name, ..]| {
        // SAFETY: the second argument is a C string.
        let name = unsafe { CStr::from_ptr(name as *const _) };
        threads::name(baton, handle as libc::pthread_t, &name.to_string_lossy());
        None
    };
    // glibc reports no guard for a stack that it was given, and std insists on one. There is an
    // unmapped gap below each of ours.
    pthread_attr_getguardsize => |_, [_, size, ..]| {
        // SAFETY: the second argument is a place for the size.
        unsafe { (size as *mut usize).write(PAGE) };
        Some(0)
    };
    // glibc aborts if it cannot allocate the record, which must therefore never be made to fail.
    __cxa_thread_atexit_impl => |baton, [destructor, value, owner, ..]| {
        let _hidden_from_the_run = baton;
        // SAFETY: the same call again. With the baton taken, it goes to libc.
        Some(unsafe { __cxa_thread_atexit_impl(destructor, value, owner, 0, 0, 0, 0) })
    };
}
