//! Real threads, each with its place on the board from before it starts until its last line.

use super::Native;
use super::board::{At, Sleep, Status, Task, Until};
use super::world::{Me, State, World, me};
use crate::hosts::{lock, rules};
use crate::note::{Item, note};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{TaskId, Verdict};
use joggle_pool::host::{Errno, Host, Os, ThreadOptions};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;

/// No address space has room for it. Limits on threads do not bind root, and this does.
const IMPOSSIBLE_STACK: usize = 1 << 60;

const LAB_THREAD: ThreadOptions = ThreadOptions { name: "joggle-lab", stack_size: 1 << 20 };

pub(super) type Body = Box<dyn FnOnce() + Send>;

/// A join handle.
#[derive(Debug)]
pub(crate) struct Thread {
    real: JoinHandle<()>,
    task: TaskId,
}

/// Puts a thread that has yet to start on the board, as running.
fn enrol(world: &Arc<World>, state: &mut State, name: String, role: Option<&'static str>) -> Me {
    let (task, bell) = (TaskId(state.board.tasks.len() as u32), Arc::default());
    let (status, locks) = (Status::Running, Vec::new());
    state.board.tasks.push(Task {
        name,
        role,
        status,
        locks,
        has_permit: false,
        bell: Arc::clone(&bell),
    });
    Me {
        world: Arc::clone(world),
        task,
        role,
        bell,
        jitter: state.jitter.split().into(),
        locks: Vec::new().into(),
        pending: None.into(),
    }
}

fn live(myself: Me, body: Body) {
    let _masked = alloc::enter(Mode::Masked);
    let mode = if myself.role.is_some() { Mode::Forbidden } else { Mode::Masked };
    myself.install();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let _mode = alloc::enter(mode);
        body();
    }));
    me(|me| {
        if outcome.is_err() {
            me.end_run(Verdict::Broke(rules::escaped_panic()));
        }
        if me.role.is_some() {
            me.point();
            me.note(note!(Primitive, "ends"));
        }
        me.suspend(&mut me.state(), Status::Ended);
    });
}

/// Starts one of the lab's own threads, which the watchdog joins.
pub(super) fn start(world: &Arc<World>, name: String, body: Body) -> Result<(), Errno> {
    // Held throughout, so that the run cannot end before the handle is in its place.
    let mut state = lock(&world.state);
    let new = enrol(world, &mut state, name, None);
    let handle = Os::spawn(LAB_THREAD, || live(new, body))?;
    state.lab_threads.push(handle);
    Ok(())
}

pub(super) fn spawn_worker(
    me: &Me,
    options: ThreadOptions,
    body: Body,
    at: At,
) -> Result<Thread, Errno> {
    if me.pending.take().is_some() {
        let refusal = Os::spawn(ThreadOptions { stack_size: IMPOSSIBLE_STACK, ..options }, || ());
        return Err(refusal
            .err()
            .unwrap_or_else(|| me.give_up("have a thread refused", Errno::ENOTSUP)));
    }
    let mut state = me.state();
    let earlier = state.board.tasks.iter().filter(|task| task.role.is_some()).count();
    let name = Item { noun: options.name.trim_start_matches("joggle-"), number: earlier + 1 };
    let new = enrol(&me.world, &mut state, name.to_string(), Some(options.name));
    state.journal.step(me.task, note!(Primitive, "starts {}", name), Some(at));
    drop(state);
    let task = new.task;
    let real = Os::spawn(options, || live(new, body));
    Ok(Thread { real: real.unwrap_or_else(|errno| me.give_up("start a thread", errno)), task })
}

impl Thread {
    pub(super) fn is_current(&self) -> bool {
        Os::is_current(&self.real)
    }

    pub(super) fn join(self, me: &Me, at: At) {
        rules::check_join::<Native>(self.task);
        me.point();
        me.step(note!(Wait, "waits for a worker to end"), at);
        let until = Until::Ended(self.task);
        let sleep = Sleep { what: "a worker to end", until, timer: None, at: Some(at) };
        me.sleep_in(sleep, || Os::join(self.real));
    }
}
