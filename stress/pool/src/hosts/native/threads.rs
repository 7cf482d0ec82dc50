//! Real threads, each of which is in the table from before it starts until it ends.

use super::context::{Native, RunState, State, ThreadContext, current};
use super::table::{Sleep, Status, Task, Until};
use crate::hosts::lab_host::lock;
use crate::hosts::rules;
use crate::note::{Item, note};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{TaskId, Verdict};
use joggle_pool::host::{Errno, Host, Os, ThreadOptions};
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;

/// A stack that no address space can hold. Unlike `RLIMIT_NPROC`, this also stops root.
const IMPOSSIBLE_STACK: usize = 1 << 60;

const LAB_THREAD: ThreadOptions = ThreadOptions { name: "joggle-lab", stack_size: 1 << 20 };

pub(super) type Body = Box<dyn FnOnce() + Send>;

/// A join handle.
#[derive(Debug)]
pub(crate) struct Thread {
    real: JoinHandle<()>,
    task: TaskId,
}

/// Puts a thread that has yet to start in the table, as running.
fn register(
    run: &Arc<RunState>,
    state: &mut State,
    name: String,
    role: Option<&'static str>,
) -> ThreadContext {
    let (task, resumed) = (TaskId(state.table.tasks.len() as u32), Arc::default());
    let (status, locks) = (Status::Running, Vec::new());
    state.table.tasks.push(Task {
        name,
        role,
        status,
        locks,
        has_permit: false,
        resumed: Arc::clone(&resumed),
    });
    ThreadContext {
        run: Arc::clone(run),
        task,
        role,
        resumed,
        jitter: state.jitter.split().into(),
        locks: Vec::new().into(),
        pending: None.into(),
    }
}

fn run_thread(context: ThreadContext, body: Body, options: Option<ThreadOptions>) {
    let _masked = alloc::enter(Mode::Masked);
    let mode = if context.role.is_some() { Mode::Forbidden } else { Mode::Masked };
    context.install();
    if options.is_some_and(|options| stack_size().is_some_and(|size| size < options.stack_size)) {
        rules::broken::<Native>("M6", "small-stack", "A worker's stack is smaller than was asked.");
    }
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let _mode = alloc::enter(mode);
        body();
    }));
    let cx = current();
    if outcome.is_err() {
        cx.end_run(Verdict::Broke(rules::escaped_panic()));
    }
    if cx.role.is_some() {
        cx.point();
        cx.note(note!(Primitive, "ends"));
    }
    cx.suspend(&mut cx.state(), Status::Ended);
}

/// Starts one of the lab's own threads, which the watchdog joins.
pub(super) fn start(run: &Arc<RunState>, name: String, body: Body) -> Result<(), Errno> {
    // Held throughout, so that the run cannot end before the handle is stored.
    let mut state = lock(&run.state);
    let new = register(run, &mut state, name, None);
    let handle = Os::spawn(LAB_THREAD, || run_thread(new, body, None))?;
    state.lab_threads.push(handle);
    Ok(())
}

#[track_caller]
pub(super) fn spawn_worker(options: ThreadOptions, body: Body) -> Result<Thread, Errno> {
    let cx = current();
    if cx.pending.take().is_some() {
        let refusal = Os::spawn(ThreadOptions { stack_size: IMPOSSIBLE_STACK, ..options }, || ());
        return Err(refusal
            .err()
            .unwrap_or_else(|| cx.give_up("have a thread refused", Errno::ENOTSUP)));
    }
    let mut state = cx.state();
    let earlier = state.table.tasks.iter().filter(|task| task.role.is_some()).count();
    let name = Item { noun: options.name.trim_start_matches("joggle-"), number: earlier + 1 };
    let new = register(&cx.run, &mut state, name.to_string(), Some(options.name));
    state.recorder.step(cx.task, note!(Primitive, "starts {}", name), Some(Location::caller()));
    drop(state);
    let task = new.task;
    let real = Os::spawn(options, move || run_thread(new, body, Some(options)));
    Ok(Thread { real: real.unwrap_or_else(|errno| cx.give_up("start a thread", errno)), task })
}

impl Thread {
    pub(super) fn is_current(&self) -> bool {
        Os::is_current(&self.real)
    }

    #[track_caller]
    pub(super) fn join(self) {
        let cx = current();
        rules::check_join::<Native>(self.task);
        cx.point();
        cx.step(note!(Wait, "waits for a worker to end"));
        let until = Until::Ended(self.task);
        let sleep = Sleep::new("a worker to end", until, None);
        cx.sleep_in(sleep, || Os::join(self.real));
    }
}

/// The size of the calling thread's stack, if the system says.
#[cfg(target_os = "linux")]
fn stack_size() -> Option<usize> {
    let (mut attributes, mut size) = (std::mem::MaybeUninit::uninit(), 0);
    // SAFETY: the attributes are read and destroyed only after the first call has initialized them.
    unsafe {
        let is_known =
            nix::libc::pthread_getattr_np(nix::libc::pthread_self(), attributes.as_mut_ptr()) == 0;
        is_known.then(|| {
            nix::libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut size);
            nix::libc::pthread_attr_destroy(attributes.as_mut_ptr());
            size
        })
    }
}

#[cfg(not(target_os = "linux"))]
fn stack_size() -> Option<usize> {
    None
}
