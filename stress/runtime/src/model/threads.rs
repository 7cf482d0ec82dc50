//! Starting, ending and joining threads.
//!
//! libtest's main thread is no part of the schedule. It is suspended as it asks for the test's
//! thread, and goes on, to give the verdict, once that has ended.

use super::{leaks, locals, output, signals};
use crate::global::{Global, Word};
use crate::machine::fiber::{self, Holder};
use crate::machine::{FiberId, gate};
use crate::run::end::{self, End, end};
use crate::run::{Object, Op, ThreadId, choices, fairness, faults, journal, memory};
use crate::run::{progress, schedule, threads};
use joggle_abi::Fault;
use joggle_system::{Answer, Errno};
use libc::c_int;

pub(crate) type Start = unsafe extern "C" fn(usize) -> usize;

/// Instrumented code has larger frames than the code that a stack's size was chosen for.
const HEADROOM: usize = 128 << 10;
pub(crate) const DEFAULT_STACK: usize = 8 << 20;

/// What a call of `pthread_create` asks for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    start: Start,
    argument: usize,
    stack: usize,
    is_detached: bool,
}

impl Request {
    /// # Safety
    /// It must be sound to call `start` with `argument` on another thread.
    pub(crate) unsafe fn new(
        start: Start,
        argument: usize,
        stack: usize,
        is_detached: bool,
    ) -> Self {
        Self { start, argument, stack, is_detached }
    }
}

struct Record {
    request: Request,
    returned: usize,
    joiner: Option<ThreadId>,
}

struct Table {
    /// By thread.
    records: Vec<Record>,
    /// The latest thread of each fiber.
    by_fiber: Vec<Option<ThreadId>>,
}

static TABLE: Global<Table> = Global::new(Table { records: Vec::new(), by_fiber: Vec::new() });
/// What libtest asked for, once it has.
static TEST: Word<Option<Request>> = Word::new(None);
/// Where the main thread keeps the handle of the test's.
static TEST_HANDLE: Word<usize> = Word::new(0);
static HAS_REACHED_MAIN: Word<bool> = Word::new(false);

pub(super) fn begin() {
    TABLE.with(|table| {
        table.records.clear();
        table.by_fiber.clear();
    });
}

fn record<R>(thread: ThreadId, action: impl FnOnce(&mut Record) -> R) -> R {
    TABLE.with(|table| action(&mut table.records[thread.index()]))
}

fn create_fiber(stack: usize) -> Result<Option<FiberId>, String> {
    fiber::create(stack.saturating_add(HEADROOM), run_thread)
}

/// Notes that `fiber` runs the newest thread, and says whether it has run another in this run.
fn enrol(thread: ThreadId, fiber: FiberId, request: Request) -> bool {
    TABLE.with(|Table { records, by_fiber }| {
        records.push(Record { request, returned: 0, joiner: None });
        by_fiber.resize(by_fiber.len().max(fiber.index() + 1), None);
        by_fiber[fiber.index()].replace(thread).is_some()
    })
}

fn start_first(request: Request) -> Result<FiberId, String> {
    let fiber = create_fiber(request.stack)?.ok_or("the test's stack is too large")?;
    schedule::add_first_thread(fiber);
    enrol(ThreadId::TEST, fiber, request);
    signals::start_thread(fiber, FiberId::MAIN);
    Ok(fiber)
}

/// For the controller: runs the program until libtest asks for the test's thread.
pub(crate) fn run_startup(program: Request) -> Result<End, String> {
    fiber::switch(Holder::Fiber(start_first(program)?));
    Ok(end::take())
}

/// For the controller: runs the test.
pub(crate) fn run_test() -> Result<End, String> {
    let fiber = start_first(TEST.get().ok_or("libtest has not asked for the test's thread")?)?;
    TEST_HANDLE.set(fiber::handle(fiber));
    fiber::switch(Holder::Fiber(fiber));
    Ok(end::take())
}

/// The program's constructors have run.
pub(crate) fn reach_main() {
    HAS_REACHED_MAIN.set(true);
}

/// `pthread_create`. As in glibc, the handle is `stored` before the thread can run.
pub(crate) fn spawn(request: Request, stored: impl FnOnce(usize)) -> Answer {
    if TEST.get().is_none() {
        if !HAS_REACHED_MAIN.get() {
            end(End::Unsupported("a thread that is started before main".into()));
        }
        TEST.set(Some(request));
        end::suspend(End::TestIsStarting);
        stored(TEST_HANDLE.get());
        return Ok(0);
    }
    if faults::fires(Fault::Spawn) {
        // Without instrumentation, a loop that retries has no other scheduling point.
        schedule::compute(1);
        return Err(Errno(libc::EAGAIN));
    }
    let (thread, fiber) = launch(request, threads::own_fiber())?;
    stored(fiber::handle(fiber));
    journal::note(journal::Mark::Did(Op::write("spawn", Object::Thread(thread))));
    schedule::after(Object::Thread(thread));
    Ok(0)
}

fn launch(request: Request, parent: FiberId) -> Result<(ThreadId, FiberId), Errno> {
    let fiber = create_fiber(request.stack).unwrap_or_else(|why| end(End::LabFailed(why)));
    let fiber = fiber.ok_or(Errno(libc::EAGAIN))?;
    let thread = schedule::add_thread(fiber);
    if enrol(thread, fiber, request) {
        for range in [fiber::touched_stack(fiber), fiber::locals(fiber)] {
            memory::with(|memory| memory.allocate(range.start, range.len()));
        }
    }
    signals::start_thread(fiber, parent);
    leaks::started(thread);
    choices::note_choice();
    fairness::note_change();
    progress::note_outside_change();
    Ok((thread, fiber))
}

extern "C" fn run_thread() -> ! {
    fiber::serve_visits();
    signals::deliver();
    let Request { start, argument, .. } = record(threads::current(), |record| record.request);
    // SAFETY: the promise of whoever made the request.
    exit(gate::call_program(|| unsafe { start(argument) }))
}

/// Ends the calling thread.
pub(crate) fn exit(returned: usize) -> ! {
    locals::destroy();
    let me = threads::current();
    if me == ThreadId::TEST {
        // Threads may outlive a sound test, but they may yet fail.
        schedule::settle();
        schedule::end_test();
        output::end_test();
        let main = schedule::add_thread(FiberId::MAIN);
        enrol(main, FiberId::MAIN, record(me, |record| record.request));
    } else {
        schedule::step(Op::write("end", Object::Thread(me)));
    }
    let (joiner, is_detached) = record(me, |record| {
        record.returned = returned;
        (record.joiner, record.request.is_detached)
    });
    joiner.into_iter().for_each(schedule::wake);
    if is_detached {
        fiber::release(threads::own_fiber());
    }
    fairness::note_change();
    schedule::exit()
}

fn of_fiber(fiber: FiberId) -> Option<ThreadId> {
    TABLE.with(|table| table.by_fiber.get(fiber.index()).copied().flatten())
}

fn find(handle: usize) -> Result<ThreadId, Errno> {
    FiberId::at(handle).and_then(of_fiber).ok_or(Errno(libc::ESRCH))
}

/// `pthread_join`, which gives what the thread returned. Without `may_wait` it is the `try` form.
pub(crate) fn join(handle: usize, may_wait: bool) -> Answer {
    let (me, thread) = (threads::current(), find(handle)?);
    if thread == me {
        return Err(Errno(libc::EDEADLK));
    }
    let op = Op::read("join", Object::Thread(thread));
    schedule::step(op);
    if !may_wait && !threads::has_ended(thread) {
        return Err(Errno(libc::EBUSY));
    }
    record(thread, |record| record.joiner = Some(me));
    while !threads::has_ended(thread) {
        schedule::block(op, None);
        signals::deliver();
    }
    memory::with(|memory| memory.join(thread.0));
    fiber::release(threads::with(thread, |thread| thread.fiber));
    Ok(record(thread, |record| record.returned))
}

/// Whether some thread has joined this one, or is waiting to.
pub(crate) fn is_joined(thread: ThreadId) -> bool {
    record(thread, |record| record.joiner.is_some())
}

pub(crate) fn detach(handle: usize) -> Answer {
    let thread = find(handle)?;
    if record(thread, |record| std::mem::replace(&mut record.request.is_detached, true)) {
        return Err(Errno(libc::EINVAL));
    }
    if threads::has_ended(thread) {
        fiber::release(threads::with(thread, |thread| thread.fiber));
    }
    Ok(0)
}

pub(crate) fn set_name(handle: usize, name: String) -> Answer {
    threads::with(find(handle)?, |thread| thread.name = Some(name));
    Ok(0)
}

pub(crate) fn name(handle: usize) -> Result<String, Errno> {
    Ok(threads::with(find(handle)?, |thread| thread.name.clone().unwrap_or_default()))
}

pub(super) fn own_tid() -> c_int {
    threads::own_fiber().tid()
}

/// `tgkill`, or `kill` if there is no `tid`.
pub(super) fn signal(tid: Option<c_int>, signal: c_int) -> Answer {
    unsafe extern "C" fn nothing(_: usize) -> usize {
        0
    }
    let signal = signals::check(signal)?;
    schedule::step(Op::write("send a signal", Object::None));
    let thread = match tid.filter(|&tid| tid != FiberId::MAIN.tid()) {
        Some(tid) => {
            let has_it = |&thread: &ThreadId| threads::with(thread, |it| it.fiber.tid() == tid);
            let alive = threads::all().filter(has_it).find(|&thread| !threads::has_ended(thread));
            alive.ok_or(Errno(libc::ESRCH))?
        }
        None if signal == 0 => return Ok(0),
        // Linux gives the process's signals to its main thread, which is waiting for the test. So a
        // handler runs beside the test's threads, and interrupts none of them.
        None => {
            let stand_in =
                Request { start: nothing, argument: 0, stack: DEFAULT_STACK, is_detached: true };
            let (thread, _) = launch(stand_in, FiberId::MAIN)?;
            threads::with(thread, |thread| thread.name = Some("signal".to_owned()));
            thread
        }
    };
    if signal != 0 {
        signals::send(thread, signal);
    }
    Ok(0)
}

/// The program ends the process.
pub(crate) fn exit_process(code: c_int) -> ! {
    end(match threads::own_fiber() {
        FiberId::MAIN => End::Finished(code),
        _ => End::crash("exit", format!("ended the process with code {code}")),
    })
}
