//! libc's thread functions.

use super::{as_code, interpose};
use crate::kernel::PAGE;
use crate::model::threads::{self, Start};
use std::ffi::{CStr, c_void};

interpose! {
    pthread_create => |baton, [handle, attributes, start, argument, ..]| {
        // SAFETY: these are the arguments of `pthread_create`, so each has the type given to it.
        Some(as_code(unsafe {
            let start = std::mem::transmute::<usize, Start>(start);
            let attributes = (attributes as *const libc::pthread_attr_t).as_ref();
            let store = |thread| (handle as *mut libc::pthread_t).write(thread);
            threads::spawn(baton, attributes, start, argument as *mut c_void, store)
        }))
    };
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
