//! The calls that a test makes on Joggle itself.

use crate::fault::{Calls, Fault, Scope};
use crate::leaks::Resource;
use crate::model::heap;
use crate::run::{Baton, ledger};

fn baton() -> Baton {
    Baton::enter().expect("Joggle's faults and leak checks work only within a #[joggle::test]")
}

/// A global allocator that does not call `malloc` can be neither counted nor failed.
fn require_our_heap(purpose: &str) {
    let probe = spared(|| std::hint::black_box(Box::new(0_u8)));
    if !heap::owns((&raw const *probe).cast()) {
        baton().give_up(&format!("{purpose} needs a global allocator that calls malloc"));
    }
}

pub(crate) fn begin_script(fault: Fault, calls: Calls) -> usize {
    if fault == Fault::Alloc {
        require_our_heap("failing an allocation");
    }
    baton().world().faults.begin_script(fault, calls)
}

pub(crate) fn end_script(script: usize) {
    baton().world().faults.end_script(script);
}

pub(crate) fn script_fired(script: usize) -> u64 {
    baton().world().faults.script_fired(script)
}

pub(crate) fn set_scope(scope: Scope, entering: bool) {
    if entering && matches!(scope, Scope::FallibleAllocations) {
        require_our_heap("failing an allocation");
    }
    baton().world().faults.set_scope(scope, entering);
}

/// Runs `work` where neither a script nor the plan can fail it, and where neither counts it.
fn spared<T>(work: impl FnOnce() -> T) -> T {
    let me = baton().me();
    baton().world().faults.spared.push(me);
    let result = work();
    baton().world().faults.spared.retain(|thread| *thread != me);
    result
}

pub(crate) fn watch_for_leaks(resources: &[Resource], scope: &mut (dyn FnMut() + Send)) {
    if resources.contains(&Resource::Bytes) {
        require_our_heap("counting bytes");
    }
    let on_own_thread = |work: &mut (dyn FnMut() + Send)| {
        std::thread::scope(|threads| spared(|| threads.spawn(work)).join())
    };
    // std keeps a little from the first thread that it starts.
    drop(on_own_thread(&mut || ()));
    let opening = baton().world().ledger.begin();
    let result = on_own_thread(scope);
    let mut baton = baton();
    if result.is_ok() {
        baton.settle();
        ledger::audit(&mut baton, &opening, resources);
    }
    baton.world().ledger.end();
    drop((opening, baton));
    result.unwrap_or_else(|payload| std::panic::resume_unwind(payload));
}
