//! Signals that the process sends to itself.
//!
//! A handler runs on its thread at that thread's next atomic operation or system call, or at once
//! if the thread is blocked.

use crate::global::{Global, Word};
use crate::kernel::time_argument;
use crate::machine::{FiberId, gate};
use crate::run::{End, Object, Op, ThreadId, end, memory, schedule, threads, timers};
use joggle_system::{Answer, Call, Errno};
use libc::{c_int, c_void, siginfo_t};

const SIGNALS: usize = 65;
/// What a handler acquires, so that it sees what the sender did before.
const EDGE: u64 = 1 << 61;

/// As the kernel takes it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

/// Whether a handler that has run asks for an interrupted call to be made again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Restart {
    Yes,
    No,
}

#[derive(Clone, Copy, Default)]
struct Masks {
    blocked: u64,
    pending: u64,
}

#[derive(Clone, Default)]
struct Signals {
    /// Only those that have been changed.
    actions: Vec<(c_int, Action)>,
    /// By fiber.
    masks: Vec<Masks>,
}

static STATE: Global<Signals> = Global::unset();
static AT_STARTUP: Global<Signals> =
    Global::new(Signals { actions: Vec::new(), masks: Vec::new() });
/// Whether the run has sent any signal.
static IS_USED: Word<bool> = Word::new(false);

pub(super) fn begin() {
    STATE.set(AT_STARTUP.with(|state| state.clone()));
    IS_USED.set(false);
}

pub(super) fn end_startup() {
    AT_STARTUP.set(STATE.with(|state| state.clone()));
}

/// Whether the run has sent any signal, or is holding one back.
pub(super) fn is_used() -> bool {
    IS_USED.get() || own_masks(|masks| masks.blocked != 0)
}

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

fn masks<R>(fiber: FiberId, action: impl FnOnce(&mut Masks) -> R) -> R {
    STATE.with(|Signals { masks, .. }| {
        masks.resize(masks.len().max(fiber.index() + 1), Masks::default());
        action(&mut masks[fiber.index()])
    })
}

fn own_masks<R>(action: impl FnOnce(&mut Masks) -> R) -> R {
    masks(threads::own_fiber(), action)
}

/// Gives a new thread its parent's mask.
pub(super) fn start_thread(fiber: FiberId, parent: FiberId) {
    let blocked = masks(parent, |masks| masks.blocked);
    masks(fiber, |masks| *masks = Masks { blocked, pending: 0 });
}

fn changed_action(signal: c_int) -> Option<Action> {
    STATE.with(|state| state.actions.iter().find(|it| it.0 == signal).map(|it| it.1))
}

fn set_action(signal: c_int, action: Action) {
    STATE.with(|state| {
        state.actions.retain(|it| it.0 != signal);
        state.actions.push((signal, action));
    });
}

/// Whether the program means to handle this signal itself.
pub(crate) fn has_handler(signal: c_int) -> bool {
    changed_action(signal).is_some_and(|action| action.handler > libc::SIG_IGN)
}

pub(super) fn check(signal: c_int) -> Result<c_int, Errno> {
    (0..SIGNALS as c_int).contains(&signal).then_some(signal).ok_or(Errno(libc::EINVAL))
}

/// `rt_sigaction`.
pub(super) fn action(call: &Call) -> Answer {
    let signal = check(call.int(0))?;
    // SAFETY: the second argument is null or an action.
    let new = unsafe { call.read::<Action>(1) };
    if signal == 0 || (new.is_some() && matches!(signal, libc::SIGKILL | libc::SIGSTOP)) {
        return Err(Errno(libc::EINVAL));
    }
    // If these two have no handler, std sets up its own report of stack overflows for each thread.
    let is_ours = matches!(signal, libc::SIGSEGV | libc::SIGBUS);
    let usual = Action { handler: if is_ours { libc::SIG_IGN } else { 0 }, ..Action::default() };
    // SAFETY: the third argument is null or a place for an action.
    unsafe { call.write(2, changed_action(signal).unwrap_or(usual)) };
    new.into_iter().for_each(|action| set_action(signal, action));
    Ok(0)
}

/// `rt_sigprocmask`.
pub(super) fn mask(call: &Call) -> Answer {
    let old = own_masks(|masks| masks.blocked);
    // SAFETY: the second argument is null or a set.
    let new = match (unsafe { call.read::<u64>(1) }, call.int(0)) {
        (None, _) => old,
        (Some(set), libc::SIG_BLOCK) => old | set,
        (Some(set), libc::SIG_UNBLOCK) => old & !set,
        (Some(set), libc::SIG_SETMASK) => set,
        _ => return Err(Errno(libc::EINVAL)),
    };
    // SAFETY: the third argument is null or a place for a set.
    unsafe { call.write(2, old) };
    own_masks(|masks| masks.blocked = new & !bit(libc::SIGKILL) & !bit(libc::SIGSTOP));
    Ok(0)
}

/// `rt_sigpending`.
pub(super) fn pending(call: &Call) -> Answer {
    // SAFETY: the first argument is a place for a set.
    unsafe { call.write(0, own_masks(|masks| masks.pending & masks.blocked)) };
    Ok(0)
}

/// Makes `signal` pending for `thread`.
pub(super) fn send(thread: ThreadId, signal: c_int) {
    IS_USED.set(true);
    memory::with(|memory| memory.release(EDGE | signal as u64));
    masks(threads::with(thread, |thread| thread.fiber), |masks| masks.pending |= bit(signal));
    schedule::wake(thread);
}

/// Takes the lowest of this thread's pending signals that is in `set`.
fn take(set: impl FnOnce(Masks) -> u64) -> Option<c_int> {
    let signal = own_masks(|masks| {
        let wanted = Some(masks.pending & set(*masks)).filter(|&wanted| wanted != 0)?;
        masks.pending &= !(1 << wanted.trailing_zeros());
        Some(wanted.trailing_zeros() as c_int + 1)
    })?;
    memory::with(|memory| memory.acquire(EDGE | signal as u64));
    Some(signal)
}

/// Acts on this thread's pending signals, and says whether a handler ran.
#[inline(always)]
pub(super) fn deliver() -> Option<Restart> {
    if IS_USED.get() { deliver_pending() } else { None }
}

#[cold]
fn deliver_pending() -> Option<Restart> {
    let mut restart = None;
    while let Some(signal) = take(|masks| !masks.blocked) {
        let action = changed_action(signal).unwrap_or_default();
        match (action.handler, signal) {
            (libc::SIG_IGN, _) => {}
            (libc::SIG_DFL, libc::SIGCHLD | libc::SIGURG | libc::SIGWINCH | libc::SIGCONT) => {}
            (libc::SIG_DFL, libc::SIGSTOP | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU) => {
                end(End::Unsupported("a signal that stops the process".into()))
            }
            (libc::SIG_DFL, libc::SIGABRT) => end(End::crash("SIGABRT", "aborted the process")),
            (libc::SIG_DFL, _) => {
                end(End::crash("signal", format!("got signal {signal}, which ended the process")))
            }
            _ => restart = Some(run_handler(signal, action)),
        }
    }
    restart
}

fn information(signal: c_int) -> siginfo_t {
    /// Where the sender's process id lies, in words of 32 bits.
    const PID: usize = 4;
    // SAFETY: all zeros is valid, and says that the signal came from `kill`.
    unsafe {
        let mut info: siginfo_t = std::mem::zeroed();
        info.si_signo = signal;
        (&raw mut info).cast::<i32>().add(PID).write(FiberId::MAIN.tid());
        info
    }
}

fn run_handler(signal: c_int, action: Action) -> Restart {
    let has = |flag: c_int| action.flags as c_int & flag != 0;
    let own = if has(libc::SA_NODEFER) { 0 } else { bit(signal) };
    let before = own_masks(|masks| masks.blocked);
    own_masks(|masks| masks.blocked |= action.mask | own);
    if has(libc::SA_RESETHAND) {
        set_action(signal, Action::default());
    }
    schedule::step(Op::read("handle a signal", Object::None));
    // SAFETY: the program gave this function as a handler. One that takes only the number does not
    // notice the other arguments, and all zeros is a valid context.
    unsafe {
        let (mut info, mut context) = (information(signal), std::mem::zeroed::<libc::ucontext_t>());
        let handler: extern "C" fn(c_int, *mut siginfo_t, *mut c_void) =
            std::mem::transmute(action.handler);
        gate::call_program(|| handler(signal, &raw mut info, (&raw mut context).cast()));
    }
    own_masks(|masks| masks.blocked = before);
    if has(libc::SA_RESTART) { Restart::Yes } else { Restart::No }
}

/// `pause`, `rt_sigsuspend` and `rt_sigtimedwait`.
pub(super) fn wait(call: &Call) -> Answer {
    let before = own_masks(|masks| masks.blocked);
    // SAFETY: these calls have a set first, and `rt_sigtimedwait` a time third.
    let (blocked, wanted, timeout) = unsafe {
        match call.number() {
            libc::SYS_rt_sigsuspend => (call.read(0).unwrap_or(before), 0, None),
            libc::SYS_rt_sigtimedwait => {
                (before, call.read(0).unwrap_or(0), time_argument(call, 2)?)
            }
            _ => (before, 0, None),
        }
    };
    let deadline = timeout.map(|timeout| timers::now().saturating_add(timeout));
    own_masks(|masks| masks.blocked = blocked);
    let mut timed_out = false;
    let answer = loop {
        if let Some(signal) = take(|_| wanted) {
            // SAFETY: only `rt_sigtimedwait` wants any, and its second argument is such a place.
            unsafe { call.write(1, information(signal)) };
            break Ok(signal as usize);
        } else if deliver().is_some() {
            break Err(Errno(libc::EINTR));
        } else if timed_out {
            break Err(Errno(libc::EAGAIN));
        }
        timed_out = schedule::block(Op::read("wait for a signal", Object::None), deadline);
    };
    own_masks(|masks| masks.blocked = before);
    answer
}
