//! Asserting that a scope leaves nothing behind.

use crate::runtime::{self, within};
use joggle_abi::{Request, Resource, Scope};
use std::{panic, thread};

/// Threads come first, because one that is left explains the descriptors and bytes that it holds.
const RESOURCES: [Resource; 3] = [Resource::Threads, Resource::Descriptors, Resource::Bytes];

/// Runs `scope`, and makes a finding of any thread, descriptor or byte that it leaves behind.
///
/// The scope runs on a thread of its own, so that its thread-locals go with it. Other threads then
/// get to run until they block. What any thread makes meanwhile counts, including a global that is
/// set up on first use, so use such things once beforehand.
///
/// # Panics
/// Outside a marked test, or if `scope` does.
#[track_caller]
pub fn assert_no_leaks(scope: impl FnOnce() + Send) {
    assert_no_leaks_of(&RESOURCES, scope);
}

/// As [`assert_no_leaks`], for only some resources.
#[track_caller]
pub fn assert_no_leaks_of(resources: &[Resource], scope: impl FnOnce() + Send) {
    runtime::require_run();
    if resources.contains(&Resource::Bytes) {
        runtime::require_malloc();
    }
    // std keeps a little memory from the first thread that it starts.
    drop(on_own_thread(|| ()));
    let check = runtime::request(Request::BeginLeakCheck);
    let result = on_own_thread(scope);
    if result.is_ok() {
        for resource in RESOURCES.into_iter().filter(|resource| resources.contains(resource)) {
            runtime::request(Request::AssertNoLeak(check, resource));
        }
    }
    runtime::request(Request::EndLeakCheck);
    result.unwrap_or_else(|payload| panic::resume_unwind(payload));
}

fn on_own_thread(work: impl FnOnce() + Send) -> thread::Result<()> {
    thread::scope(|threads| within(Scope::Exempt, || threads.spawn(work)).join())
}
