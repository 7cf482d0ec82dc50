//! Looking up the names of hosts. A run knows only `localhost`.

use super::define::{Original, Words, define};
use crate::machine::gate;
use crate::run::{End, end};
use std::ffi::CStr;

define! {
    // SAFETY: this is the call that our caller meant to make.
    getaddrinfo => |words, original| unsafe {
        if gate::is_in_program() { look_up(words, original) } else { original.call(words) }
    };
}

/// Has libc parse a numeric address, for which it asks neither a name server nor the machine.
///
/// # Safety
/// The words must be the arguments of a call of `getaddrinfo`.
unsafe fn look_up(mut words: Words, original: &Original) -> isize {
    // SAFETY: the first argument is null or a C string, and the third null or hints.
    let (host, mut hints) = unsafe {
        let hints = (words[2] as *const libc::addrinfo).as_ref().copied();
        (
            (words[0] != 0).then(|| CStr::from_ptr(words[0] as _)),
            hints.unwrap_or(std::mem::zeroed()),
        )
    };
    if host.is_some_and(|host| host.to_bytes().eq_ignore_ascii_case(b"localhost")) {
        let address = if hints.ai_family == libc::AF_INET6 { c"::1" } else { c"127.0.0.1" };
        words[0] = address.as_ptr().addr();
    }
    let was_numeric = hints.ai_flags & libc::AI_NUMERICHOST != 0;
    hints.ai_flags = (hints.ai_flags | libc::AI_NUMERICHOST) & !libc::AI_ADDRCONFIG;
    words[2] = (&raw const hints).expose_provenance();
    // SAFETY: the same call, with another host and other hints.
    let code = unsafe { original.call(words) };
    if code as libc::c_int == libc::EAI_NONAME && !was_numeric {
        gate::enter(|| end(End::Unsupported("looking up a name other than localhost".into())));
    }
    code
}
