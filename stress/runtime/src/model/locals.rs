//! The destructors of thread-locals, and libc's keys, which are thread-locals made at run time.

use crate::global::Global;
use crate::machine::gate;
use crate::run::threads;
use joggle_system::Errno;

pub(crate) type Destructor = unsafe extern "C" fn(usize);

const MOST_KEYS: usize = 1024;
/// How often glibc goes over the keys of a thread that is ending.
const ROUNDS: usize = 4;

#[derive(Clone, Default)]
struct OfThread {
    /// By key.
    values: Vec<usize>,
    destructors: Vec<(Destructor, usize)>,
}

#[derive(Clone)]
struct Locals {
    /// The destructor of each key that exists.
    keys: Vec<Option<Option<Destructor>>>,
    /// By fiber.
    threads: Vec<OfThread>,
}

static LOCALS: Global<Locals> = Global::unset();
static AT_STARTUP: Global<Locals> = Global::new(Locals { keys: Vec::new(), threads: Vec::new() });

pub(super) fn begin() {
    LOCALS.set(AT_STARTUP.with(|locals| locals.clone()));
}

pub(super) fn end_startup() {
    AT_STARTUP.set(LOCALS.with(|locals| locals.clone()));
}

fn own<R>(action: impl FnOnce(&mut OfThread) -> R) -> R {
    let index = threads::own_fiber().index();
    LOCALS.with(|Locals { threads, .. }| {
        threads.resize_with(threads.len().max(index + 1), OfThread::default);
        action(&mut threads[index])
    })
}

/// # Safety
/// It must be sound to call the destructor with the value as this thread ends.
pub(crate) unsafe fn at_thread_exit(destructor: Destructor, value: usize) {
    own(|thread| thread.destructors.push((destructor, value)));
}

/// # Safety
/// It must be sound to call the destructor with any value that the key is given.
pub(crate) unsafe fn create_key(destructor: Option<Destructor>) -> Result<usize, Errno> {
    LOCALS.with(|Locals { keys, .. }| {
        let key = keys.iter().position(Option::is_none).unwrap_or(keys.len());
        if key == MOST_KEYS {
            return Err(Errno(libc::EAGAIN));
        }
        keys.resize(keys.len().max(key + 1), None);
        keys[key] = Some(destructor);
        Ok(key)
    })
}

fn key_destructor(key: usize) -> Result<Option<Destructor>, Errno> {
    LOCALS.with(|locals| locals.keys.get(key).copied().flatten().ok_or(Errno(libc::EINVAL)))
}

pub(crate) fn delete_key(key: usize) -> Result<(), Errno> {
    key_destructor(key)?;
    LOCALS.with(|Locals { keys, threads }| {
        keys[key] = None;
        threads.iter_mut().filter_map(|it| it.values.get_mut(key)).for_each(|value| *value = 0);
    });
    Ok(())
}

pub(crate) fn get(key: usize) -> usize {
    own(|thread| thread.values.get(key).copied().unwrap_or(0))
}

pub(crate) fn set(key: usize, value: usize) -> Result<(), Errno> {
    key_destructor(key)?;
    own(|OfThread { values, .. }| {
        values.resize(values.len().max(key + 1), 0);
        values[key] = value;
    });
    Ok(())
}

/// Runs the destructors of the thread that is ending, in glibc's order.
pub(super) fn destroy() {
    // SAFETY: the promise of whoever registered it.
    let call = |destructor: Destructor, value| gate::call_program(|| unsafe { destructor(value) });
    while let Some((destructor, value)) = own(|thread| thread.destructors.pop()) {
        call(destructor, value);
    }
    for _ in 0..ROUNDS {
        for key in 0..own(|thread| thread.values.len()) {
            let value = own(|thread| std::mem::take(&mut thread.values[key]));
            if let (1.., Ok(Some(destructor))) = (value, key_destructor(key)) {
                call(destructor, value);
            }
        }
    }
    own(|thread| *thread = OfThread::default());
}
