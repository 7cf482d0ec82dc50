//! The calls that a test makes on Joggle itself, through the `joggle` crate.

use crate::machine::{gate, heap};
use crate::model::{io, leaks, pool};
use crate::run::{End, end, faults};
use joggle_abi::Request;

#[unsafe(no_mangle)]
extern "C" fn joggle_request(request: &Request) -> u64 {
    gate::enter(|| answer(*request)).unwrap_or(0)
}

fn answer(request: Request) -> u64 {
    match request {
        Request::IsInRun => return 1,
        Request::BeginScript { fault, first, last } => {
            return faults::begin_script(fault, first..=last) as u64;
        }
        Request::ScriptFired(script) => return faults::script_fired(script as usize),
        Request::BeginLeakCheck => return leaks::begin_check(),
        Request::EndScript(script) => faults::end_script(script as usize),
        Request::Enter(scope) => faults::set_scope(scope, true),
        Request::Leave(scope) => faults::set_scope(scope, false),
        Request::RequireMalloc(address) if heap::owns(address) => {}
        Request::RequireMalloc(_) => end(End::Unsupported(
            "counting or failing the blocks of a global allocator that does not call malloc".into(),
        )),
        Request::AssertNoLeak(check, resource) => {
            leaks::assert_none(check, resource, io::open_descriptors)
        }
        Request::EndLeakCheck => leaks::end_check(),
        // SAFETY: the caller gives a place for the order.
        Request::Pool(report, order) => unsafe { order.write(pool::exchange(report)) },
    }
    0
}
