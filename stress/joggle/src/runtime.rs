//! Calls on the runtime, which is in the process only if it was linked in or preloaded.

use joggle_abi::{Request, Scope};

type Entry = extern "C" fn(&Request) -> u64;

#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
fn entry() -> Option<Entry> {
    use std::ffi::{c_char, c_void};
    use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

    unsafe extern "C" {
        fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    static ENTRY: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

    // The symbol is looked up before `main`. Within a run that would cost time in every schedule.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static LOOK_UP: extern "C" fn() = {
        extern "C" fn look_up() {
            // SAFETY: a null handle searches every loaded object, and the name ends with a NUL.
            let entry = unsafe { dlsym(std::ptr::null_mut(), joggle_abi::REQUEST_SYMBOL.as_ptr()) };
            ENTRY.store(entry, Relaxed);
        }
        look_up
    };

    // SAFETY: the address is null or that of the runtime's function, which has this type. It was
    // written before any thread started, so a plain read does not race, and is no step of a run.
    unsafe { ENTRY.as_ptr().cast::<Option<Entry>>().read() }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64")))]
fn entry() -> Option<Entry> {
    None
}

/// The runtime's answer, which is 0 outside a run.
pub(crate) fn request(request: Request) -> u64 {
    entry().map_or(0, |entry| entry(&request))
}

pub(crate) fn is_in_run() -> bool {
    request(Request::IsInRun) == 1
}

#[track_caller]
pub(crate) fn require_run() {
    assert!(is_in_run(), "Joggle's faults and leak checks work only within a #[joggle::test]");
}

/// Ends the run with no verdict if the global allocator does not call `malloc`, since its
/// allocations can then be neither counted nor failed.
pub(crate) fn require_malloc() {
    let probe = within(Scope::Exempt, || std::hint::black_box(Box::new(0_u8)));
    request(Request::RequireMalloc((&raw const *probe).addr()));
}

/// Runs `work` inside `scope`.
pub(crate) fn within<T>(scope: Scope, work: impl FnOnce() -> T) -> T {
    struct Leave(Scope);
    impl Drop for Leave {
        fn drop(&mut self) {
            request(Request::Leave(self.0));
        }
    }
    request(Request::Enter(scope));
    let _leave = Leave(scope);
    work()
}
