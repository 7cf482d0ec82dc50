//! libc's thread functions. A handle is the thread's pointer to its thread-locals, as in glibc.

use super::define::{Words, as_code, interpose};
use crate::kernel::PAGE;
use crate::machine::{FiberId, fiber};
use crate::model::locals::{self, Destructor};
use crate::model::threads::{self, DEFAULT_STACK, Request, Start};
use crate::run::{End, end};
use joggle_system::Errno;
use libc::{c_int, pthread_attr_t};
use std::ffi::CStr;
use std::mem::transmute;

unsafe extern "C" {
    fn pthread_attr_getdetachstate(attributes: *const pthread_attr_t, state: *mut c_int) -> c_int;
}

/// # Safety
/// The words must be the arguments of a call of `pthread_create`.
unsafe fn create([place, attributes, start, argument, ..]: Words) -> isize {
    let (mut stack, mut state) = (DEFAULT_STACK, libc::PTHREAD_CREATE_JOINABLE);
    // SAFETY: each argument has the type that is given to it.
    unsafe {
        if attributes != 0 {
            libc::pthread_attr_getstacksize(attributes as _, &mut stack);
            pthread_attr_getdetachstate(attributes as _, &mut state);
        }
        let is_detached = state == libc::PTHREAD_CREATE_DETACHED;
        let request = Request::new(transmute::<usize, Start>(start), argument, stack, is_detached);
        as_code(threads::spawn(request, |handle| (place as *mut usize).write(handle)))
    }
}

/// # Safety
/// The words must be the arguments of a call of `pthread_join`.
unsafe fn join([handle, place, ..]: Words, may_wait: bool) -> isize {
    as_code(threads::join(handle, may_wait).inspect(|&returned| {
        // SAFETY: the second argument is null, or a place for the thread's result.
        if let Some(place) = unsafe { (place as *mut usize).as_mut() } {
            *place = returned;
        }
    }))
}

/// A key is an `unsigned int`, whose register has an undefined upper half.
fn key(word: usize) -> usize {
    word as libc::pthread_key_t as usize
}

interpose! {
    // SAFETY: these are its arguments.
    pthread_create => |words| unsafe { create(words) };
    // SAFETY: these are its arguments.
    pthread_join => |words| unsafe { join(words, true) };
    // SAFETY: it has the arguments of `pthread_join`.
    pthread_tryjoin_np => |words| unsafe { join(words, false) };
    pthread_detach => |[handle, ..]| as_code(threads::detach(handle));
    pthread_exit => |[returned, ..]| threads::exit(returned);
    pthread_cancel => |_| end(End::Unsupported("pthread_cancel".into()));
    pthread_timedjoin_np => |_| end(End::Unsupported("pthread_timedjoin_np".into()));

    pthread_setname_np => |[handle, name, ..]| {
        // SAFETY: the second argument is a C string.
        let name = unsafe { CStr::from_ptr(name as _) };
        as_code(threads::set_name(handle, name.to_string_lossy().into_owned()))
    };
    pthread_getname_np => |[handle, buffer, size, ..]| {
        as_code(threads::name(handle).and_then(|name| {
            let bytes = [name.as_bytes(), &[0]].concat();
            // SAFETY: it is called only if the buffer has room.
            let copy = || unsafe { (buffer as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
            (bytes.len() <= size).then(copy).map(|()| 0).ok_or(Errno(libc::ERANGE))
        }))
    };
    // SAFETY: the second argument is a place for attributes.
    pthread_getattr_np => |[handle, attributes, ..]| unsafe {
        let stack = FiberId::at(handle).map(fiber::stack).unwrap_or_default();
        libc::pthread_attr_init(attributes as _);
        libc::pthread_attr_setguardsize(attributes as _, PAGE);
        libc::pthread_attr_setstack(attributes as _, stack.start as _, stack.len()) as isize
    };

    // SAFETY: the arguments are a destructor and its value.
    __cxa_thread_atexit_impl => |[destructor, value, ..]| unsafe {
        locals::at_thread_exit(transmute::<usize, Destructor>(destructor), value);
        0
    };
    // SAFETY: the arguments are a place for the key, and null or its destructor.
    pthread_key_create => |[place, destructor, ..]| unsafe {
        let key = locals::create_key(transmute::<usize, Option<Destructor>>(destructor));
        as_code(key.inspect(|&key| (place as *mut libc::pthread_key_t).write(key as u32)))
    };
    pthread_key_delete => |[word, ..]| as_code(locals::delete_key(key(word)).map(|()| 0));
    pthread_getspecific => |[word, ..]| locals::get(key(word)) as isize;
    pthread_setspecific => |[word, value, ..]| as_code(locals::set(key(word), value).map(|()| 0));
}
