//! Starting, ending and joining threads.
//!
//! Each is a real thread, so thread-locals and panics work as ever. Its stack, which also holds
//! its thread-locals, is at an address that depends only on the threads started before it.

use crate::Fault;
use crate::kernel::{self, Answer, Errno, PAGE};
use crate::run::{Baton, Object, Op, Seat, ThreadId, signals};
use libc::{pthread_key_t, pthread_t};
use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;

pub(crate) type Start = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

const STACKS: Range<usize> = 0x3000_0000_0000..0x4000_0000_0000;
/// Left unmapped below each stack.
const GUARD: usize = 16 * PAGE;
/// Added to each stack for Joggle's own frames.
const HEADROOM: usize = 128 << 10;
/// For signal handlers, which must run after an overflow too, and take a backtrace.
const SIGNAL_STACK: usize = 256 << 10;
/// How often glibc goes over a dying thread's keys.
const DESTRUCTOR_ROUNDS: usize = 4;

pub(crate) struct Thread {
    pub(crate) name: Option<String>,
    pub(crate) ended: bool,
    handle: pthread_t,
    joiner: Option<ThreadId>,
    returned: usize,
}

#[derive(Default)]
pub(crate) struct Threads {
    /// By [`ThreadId::index`].
    pub(crate) all: Vec<Thread>,
    stack_bytes: usize,
}

/// What a call of `pthread_create` asks for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    start: Start,
    argument: usize,
    stack: usize,
}

impl Request {
    /// # Safety
    /// It must be sound to call `start` with `argument` on another thread, once in each process.
    pub(crate) unsafe fn new(start: Start, argument: usize, stack: usize) -> Self {
        Self { start, argument, stack }
    }
}

/// What a new thread needs.
struct Launch {
    seat: Seat,
    request: Request,
    signal_stack: Range<usize>,
}

thread_local! {
    static RETURNED: Cell<usize> = const { Cell::new(0) };
    /// While [`prepare`] is under way, the place for its request.
    static WITHHELD: Cell<Option<Option<Request>>> = const { Cell::new(None) };
}

/// Its destructor is the last thing that a thread does in the run.
static LAST_WORD: OnceLock<pthread_key_t> = OnceLock::new();

pub(crate) fn install() {
    LAST_WORD.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the place and the destructor are valid.
        unsafe { libc::pthread_key_create(&mut key, Some(end)) };
        key
    });
}

/// Has std get a thread ready, but does not start it. Each run then starts its own copy, and so has
/// a test thread with a name, as under libtest.
pub(crate) fn prepare(name: &str, body: fn()) -> Option<Request> {
    WITHHELD.set(Some(None));
    std::mem::forget(std::thread::Builder::new().name(name.to_owned()).spawn(body));
    WITHHELD.take().flatten()
}

/// Takes the request if it comes from [`prepare`].
pub(crate) fn withhold(request: impl FnOnce() -> Request) -> bool {
    WITHHELD.get().inspect(|_| WITHHELD.set(Some(Some(request())))).is_some()
}

/// `pthread_create`. As in glibc, the handle is `stored` before the thread can run.
pub(crate) fn spawn(baton: &mut Baton, request: Request, stored: impl FnOnce(pthread_t)) -> Answer {
    if baton.fault(Fault::Spawn) {
        return Err(Errno(libc::EAGAIN));
    }
    let (id, handle) = launch(baton, request)?;
    stored(handle);
    baton.did(Op::write("spawn", Object::Thread(id)));
    Ok(0)
}

/// Starts a real thread, which waits for its first turn.
pub(crate) fn launch(baton: &mut Baton, request: Request) -> Result<(ThreadId, pthread_t), Errno> {
    let stack = baton.world().threads.map_stack(request.stack).ok_or(Errno(libc::EAGAIN))?;
    let signal_stack = stack.end..stack.end + SIGNAL_STACK;
    let seat = baton.admit();
    let id = seat.id();
    let launch = Box::into_raw(Box::new(Launch { seat, request, signal_stack }));

    let (mut handle, mut ours) = (0, MaybeUninit::uninit());
    // SAFETY: the stack is mapped and never reused, and `begin` takes the box. With the baton taken
    // these calls go to libc.
    let code = unsafe {
        libc::pthread_attr_init(ours.as_mut_ptr());
        libc::pthread_attr_setstack(ours.as_mut_ptr(), stack.start as *mut c_void, stack.len());
        libc::pthread_create(&mut handle, ours.as_ptr(), begin, launch.cast())
    };
    if code != 0 {
        baton.give_up(&format!(
            "cannot start a thread: {}",
            std::io::Error::from_raw_os_error(code)
        ));
    }
    let world = baton.world();
    world.threads.all.push(Thread { name: None, ended: false, handle, joiner: None, returned: 0 });
    world.ledger.spawned(id);
    Ok((id, handle))
}

impl Threads {
    /// `None` if the size is absurd, which makes a real spawn fail too.
    fn map_stack(&mut self, wanted: usize) -> Option<Range<usize>> {
        let size = (wanted < 1 << 36).then(|| wanted.next_multiple_of(PAGE) + HEADROOM)?;
        let start = STACKS.start + self.stack_bytes + GUARD;
        let end = Some(start + size + SIGNAL_STACK).filter(|end| STACKS.contains(end))?;
        kernel::map_at(start, end - start).ok()?;
        self.stack_bytes = end - STACKS.start;
        Some(start..start + size)
    }

    fn find(&self, handle: pthread_t) -> Option<usize> {
        self.all.iter().rposition(|thread| thread.handle == handle)
    }
}

extern "C" fn begin(launch: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` made the box for this thread alone.
    let Launch { seat, request, signal_stack } = *unsafe { Box::from_raw(launch.cast()) };
    signals::use_stack(signal_stack);
    signals::trap_raw_calls(Baton::selector());
    await_round(1);
    drop(seat.sit());
    // SAFETY: the promise of whoever made the request.
    let returned = unsafe { (request.start)(request.argument as *mut c_void) };
    RETURNED.set(returned.addr());
    returned
}

fn await_round(round: usize) {
    if let Some(&key) = LAST_WORD.get() {
        // SAFETY: the key exists, and its value is only a number.
        unsafe { libc::pthread_setspecific(key, round as *const c_void) };
    }
}

/// Waits for the last round, so that the thread's other destructors run under the scheduler.
extern "C" fn end(round: *mut c_void) {
    if round.addr() < DESTRUCTOR_ROUNDS {
        return await_round(round.addr() + 1);
    }
    let Some(mut baton) = Baton::enter() else { return };
    let me = baton.me();
    baton.step(Op::write("end", Object::Thread(me)));
    let thread = &mut baton.world().threads.all[me.index()];
    (thread.ended, thread.returned) = (true, RETURNED.get());
    if let Some(joiner) = thread.joiner {
        baton.unblock(joiner);
    }
    baton.leave();
}

/// `pthread_join`, or `None` for a thread from outside the run.
pub(crate) fn join(baton: &mut Baton, handle: pthread_t) -> Option<Answer> {
    let (me, index) = (baton.me(), baton.world().threads.find(handle)?);
    if index == me.index() {
        return Some(Err(Errno(libc::EDEADLK)));
    }
    let op = Op::read("join", Object::Thread(ThreadId::new(index)));
    baton.step(op);
    while !baton.world().threads.all[index].ended {
        baton.world().threads.all[index].joiner = Some(me);
        baton.block(op, None);
    }
    Some(Ok(baton.world().threads.all[index].returned))
}

pub(crate) fn name(baton: &mut Baton, handle: pthread_t, name: &str) {
    let threads = &mut baton.world().threads;
    if let Some(index) = threads.find(handle) {
        threads.all[index].name = Some(name.to_owned());
    }
}

impl Threads {
    /// What reports call a thread.
    pub(crate) fn label(&self, thread: ThreadId) -> String {
        match (thread.index(), self.all.get(thread.index()).and_then(|it| it.name.as_ref())) {
            (0, _) => "test".to_owned(),
            (index, Some(name)) => format!("t{index}:{name}"),
            (index, None) => format!("t{index}"),
        }
    }
}
