//! Asserting that a scope leaves nothing behind.

use crate::platform;

/// Something that a scope can leak.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource {
    /// Threads that it started and that have not ended.
    Threads,
    /// Descriptors that it opened and that are still open.
    Descriptors,
    /// Memory that it allocated and that has not been freed.
    Bytes,
}

/// Runs `scope`, and makes a finding of any thread, descriptor or byte that it leaves behind.
///
/// The scope runs on a thread of its own, so that its thread-locals go with it. Other threads then
/// get to run until they block. What any thread makes meanwhile counts, including a global that is
/// set up on first use, so use such things once beforehand.
///
/// # Panics
/// Outside a marked test, or if `scope` does.
pub fn assert_no_leaks(scope: impl FnOnce() + Send) {
    assert_no_leaks_of(&[Resource::Threads, Resource::Descriptors, Resource::Bytes], scope);
}

/// As [`assert_no_leaks`], for only some resources.
pub fn assert_no_leaks_of(resources: &[Resource], scope: impl FnOnce() + Send) {
    let mut scope = Some(scope);
    platform::watch_for_leaks(resources, &mut || scope.take().map_or((), |scope| scope()));
}
