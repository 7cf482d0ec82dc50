//! Stands in for the harness where there is none. Marked tests are ignored there.

use crate::fault::{Calls, Fault, Scope};
use crate::leaks::Resource;
use crate::marked::Test;

fn refuse() -> ! {
    panic!("Joggle runs unmodified code only on x86-64 Linux with glibc")
}

/// Reached only when ignored tests are asked for.
pub fn run(_: &'static Test) {
    refuse()
}

pub(crate) fn begin_script(_: Fault, calls: Calls) -> usize {
    let _ = calls.includes(1);
    refuse()
}

pub(crate) fn end_script(_: usize) {}

pub(crate) fn script_fired(_: usize) -> u64 {
    refuse()
}

pub(crate) fn set_scope(_: Scope, _: bool) {
    refuse()
}

pub(crate) fn watch_for_leaks(_: &[Resource], _: &mut (dyn FnMut() + Send)) {
    refuse()
}
