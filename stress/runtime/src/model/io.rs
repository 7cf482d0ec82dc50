//! Connects the modelled system, which answers calls on descriptors and paths, to the run.

use super::signals::{self, Restart};
use super::{hardware, leaks, output, races};
use crate::global::{Global, Word};
use crate::run::{End, Object, Op, ThreadId, choices, end, fairness, faults, journal, memory};
use crate::run::{progress, schedule, threads, timers};
use joggle_abi::Fault;
use joggle_engine::memory::{AccessKind, Race};
use joggle_system::{Answer, Call, Context, Disk, Errno, Machine, Pending, Progress, System};
use libc::c_int;
use std::time::Duration;

/// Keeps the system's channels apart from the addresses of C's locks.
const CHANNEL: u64 = 1 << 62;
/// What a call that is no scheduling point costs, in steps.
const CALL_COST: u64 = 8;

struct Waiter {
    thread: ThreadId,
    pending: Pending,
    deadline: Option<Duration>,
}

static SYSTEM: Global<System> = Global::unset();
/// It outlasts runs, and caches what they read of the real disk.
static DISK: Global<Disk> = Global::unset();
static WAITERS: Global<Vec<Waiter>> = Global::new(Vec::new());
/// Start-up has opened or changed something, so each run goes on from there in a fresh process.
static IS_CARRIED_OVER: Word<bool> = Word::new(false);

pub(super) fn begin(machine: Machine) {
    WAITERS.with(Vec::clear);
    if !DISK.is_set() {
        DISK.set(Disk::new());
    }
    match IS_CARRIED_OVER.get() {
        true => SYSTEM.with(|system| system.set_machine(machine)),
        false => SYSTEM.set(System::new(machine, DISK.with(|disk| disk.clone()))),
    }
}

/// Says whether start-up has left the system as it found it.
pub(super) fn end_startup() -> bool {
    IS_CARRIED_OVER.set(!SYSTEM.with(|system| system.is_pristine()));
    !IS_CARRIED_OVER.get()
}

/// The run cannot end while the system is in the middle of a call, so a race waits here.
struct Caller {
    race: Option<Race>,
}

impl Context for Caller {
    fn now(&self) -> Duration {
        timers::now()
    }

    fn choose(&mut self, count: usize) -> usize {
        choices::choose(count)
    }

    fn may_fault(&self, fault: Fault) -> bool {
        faults::is_possible(fault)
    }

    fn fault(&mut self, fault: Fault) -> bool {
        faults::fires(fault)
    }

    fn random(&mut self, bytes: &mut [u8]) {
        hardware::fill_with_random(bytes);
    }

    fn print(&mut self, fd: c_int, text: &[u8]) {
        output::print(fd, text);
    }

    fn release(&mut self, channel: u64) {
        memory::with(|memory| memory.release(CHANNEL | channel));
    }

    fn acquire(&mut self, channel: u64) {
        memory::with(|memory| memory.acquire(CHANNEL | channel));
    }

    fn touch(&mut self, address: usize, length: usize, writes: bool) {
        let length = length.min(races::CHECKED_BYTES);
        let judged = match writes {
            true => {
                races::judge((address, length), AccessKind::Write, |it| it.write(address, length))
            }
            false => {
                races::judge((address, length), AccessKind::Read, |it| it.read(address, length))
            }
        };
        self.race = self.race.or(judged.and_then(Result::err));
    }

    fn broken_pipe(&mut self) {
        signals::send(threads::current(), libc::SIGPIPE);
    }
}

/// Has the system act, and then wakes the threads whose calls can go on.
fn act(action: impl FnOnce(&mut System, &mut Caller) -> Progress) -> Progress {
    let mut caller = Caller { race: None };
    let progress = SYSTEM.with(|system| {
        let (changes, openings) = (system.changes(), system.openings());
        let progress = action(system, &mut caller);
        (openings + 1..=system.openings()).for_each(leaks::opened);
        if system.changes() != changes {
            fairness::note_change();
            progress::note_outside_change();
        }
        let now = timers::now();
        WAITERS.with(|waiters| {
            for Waiter { thread, pending, deadline } in waiters {
                if system.can_resume(pending, now) || system.deadline(pending) != *deadline {
                    schedule::wake(*thread);
                }
            }
        });
        progress
    });
    caller.race.into_iter().for_each(races::report);
    progress
}

/// Carries out a call, or gives `None` if it is not one of the system's.
pub(super) fn answer(call: &Call) -> Option<Answer> {
    let operation = SYSTEM.with(|system| system.describe(call))?;
    let object = operation.object.map_or(Object::None, |object| Object::Kernel(object.id));
    let op = if operation.writes { Op::write } else { Op::read }(operation.name, object);
    if operation.is_shared {
        schedule::step(op);
        memory::with(|memory| memory.limit_staleness());
    } else {
        schedule::compute(CALL_COST);
    }
    let (thread, mut step) = (threads::current(), journal::steps());
    if let Some(object) = operation.object {
        journal::name_kind(object.id, object.kind);
    }
    let mut progress = act(|system, caller| system.start(call, caller));
    let answer = loop {
        let pending = match progress {
            Progress::Done(answer) => break answer,
            Progress::Unsupported(what) => end(End::Unsupported(what)),
            Progress::Blocked(pending) => pending,
        };
        if let Some(restart) = signals::deliver() {
            progress = act(|system, _| system.interrupt(pending, restart == Restart::Yes));
            // The handler may itself have made the call ready.
            if let Progress::Blocked(pending) = progress {
                progress = act(|system, caller| system.resume(pending, caller));
            }
            continue;
        }
        let deadline = SYSTEM.with(|system| system.deadline(&pending));
        WAITERS.with(|waiters| waiters.push(Waiter { thread, pending, deadline }));
        schedule::block(op, deadline);
        schedule::step(op);
        step = journal::steps();
        let own = WAITERS.with(|waiters| waiters.extract_if(.., |it| it.thread == thread).next());
        let Waiter { pending, .. } = own.expect("only a thread itself removes its entry");
        progress = act(|system, caller| system.resume(pending, caller));
    };
    if operation.is_shared {
        journal::detail(step, || match answer {
            Ok(value) => format!("gives {value}"),
            Err(error) => format!("fails: {}", crate::kernel::describe(error)),
        });
        schedule::after(object);
    }
    Some(answer)
}

/// A real descriptor to map in place of the program's `fd`.
pub(super) fn backing(fd: c_int, is_writable: bool, is_shared: bool) -> Result<c_int, Errno> {
    SYSTEM.with(|system| system.map(fd, is_writable, is_shared))
}

/// Each open descriptor, as the serial number of its opening and its kind.
pub(crate) fn open_descriptors() -> Vec<(u64, &'static str)> {
    SYSTEM
        .with(|system| system.open_descriptors().map(|(_, serial, kind)| (serial, kind)).collect())
}

/// A port that refused the run a connection, though a real server is listening on it.
pub(crate) fn port_of_real_server() -> Option<u16> {
    /// How the kernel's tables show a listening socket.
    const LISTENING: &str = "0A";
    let refused = SYSTEM.with(|system| system.refused_ports().to_vec());
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter(|_| !refused.is_empty());
    let rows: String = tables.filter_map(|table| std::fs::read_to_string(table).ok()).collect();
    rows.lines().find_map(|row| {
        let [_, address, _, state, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let port = u16::from_str_radix(address.rsplit(':').next()?, 16).ok()?;
        (state == LISTENING && refused.contains(&port)).then_some(port)
    })
}
