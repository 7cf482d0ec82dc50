//! Steps through a script: gives each thread its next order, and tells the oracle what happens.

use crate::oracle::{Checked, Oracle};
use crate::profile::PoolProfile;
use crate::script::{Op, Script};
use joggle_abi::pool::{Actor, Answer, Call, Exception, JobNumber, Promise};
use joggle_engine::Violation;
use std::collections::{BTreeMap, VecDeque};

/// A thread of the run, by its number.
pub type Thread = usize;

/// What a thread that the workload has blocked is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    /// For every other thread to block.
    Settle,
    /// For that, and then for the pool's next timeout.
    Timeout,
    /// For a release, or for so many jobs to be running.
    Release(usize),
    /// For the other threads' calls to return, so that it can drop the pool.
    OtherCalls,
}

/// What a thread is to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// Make this call, and say how it ended.
    Call(Call),
    /// Start the client with this number.
    Spawn(u8),
    /// Join the clients.
    Join,
    /// Block for as long as [`Session::is_waiting`], and ask again.
    Block(Waiting),
    /// Have every spawn fail, and ask again.
    FailSpawns,
    /// End the faults, and ask again.
    EndFaults,
    /// Unwind out of the actor.
    Panic,
    /// Return from the actor.
    Leave,
}

/// An actor that a thread is performing. A call on the pool may begin another on top of it.
#[derive(Debug)]
struct Frame {
    actor: Actor,
    ops: VecDeque<Op>,
    handles: Vec<JobNumber>,
    /// The call that is under way, with the oracle's number for it.
    call: Option<(Call, u64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Life {
    Unstarted,
    Open,
    /// It is to be dropped, so no more calls begin.
    Closing,
    Gone,
}

/// One script, as it is performed.
#[derive(Debug)]
pub struct Session {
    /// What judges it.
    pub oracle: Oracle,
    /// Whether faults are held off until the pool has started.
    pub spares_start: bool,
    workers: u8,
    /// The operations of the actors that have not begun.
    scripts: Vec<(Actor, Vec<Op>)>,
    frames: BTreeMap<Thread, Vec<Frame>>,
    waiting: Vec<(Thread, Waiting)>,
    /// The threads that are to be woken.
    woken: Vec<Thread>,
    life: Life,
    is_shut_down: bool,
    clients: u8,
    has_ended: bool,
}

fn is_client(actor: Actor) -> bool {
    matches!(actor, Actor::Owner | Actor::Client(_))
}

impl Session {
    /// The script must be valid.
    pub fn new(script: &Script, profile: PoolProfile) -> Self {
        let ops = script.ops.iter().cloned().chain([Op::Join, Op::Drop]).collect();
        Self {
            oracle: Oracle::new(profile, script.workers),
            spares_start: script.spares_start && profile.has_faults(),
            workers: script.workers as u8,
            scripts: vec![(Actor::Owner, ops)],
            frames: BTreeMap::new(),
            waiting: Vec::new(),
            woken: Vec::new(),
            life: Life::Unstarted,
            is_shut_down: false,
            clients: 0,
            has_ended: false,
        }
    }

    /// Whether the owner has dropped the pool and every handle.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Whether a client has been ordered and has not begun.
    pub fn is_spawning(&self) -> bool {
        self.scripts.iter().any(|(actor, _)| is_client(*actor))
    }

    /// How many clients are under way, the owner included.
    pub fn live_clients(&self) -> usize {
        self.frames.values().flatten().filter(|frame| is_client(frame.actor)).count()
    }

    /// Whether the workload is keeping this thread blocked.
    pub fn is_waiting(&self, thread: Thread) -> bool {
        self.waiting.iter().any(|it| it.0 == thread)
    }

    /// How many threads wait in a way that `test` accepts.
    pub fn count_waiting(&self, test: impl Fn(Waiting) -> bool) -> usize {
        self.waiting.iter().filter(|it| test(it.1)).count()
    }

    /// Ends the waits that `test` accepts, which is asked about each in turn.
    pub fn release(&mut self, mut test: impl FnMut(Waiting) -> bool) {
        self.woken.extend(self.waiting.extract_if(.., |it| test(it.1)).map(|it| it.0));
    }

    /// Takes the threads whose waits have ended.
    pub fn take_woken(&mut self) -> Vec<Thread> {
        std::mem::take(&mut self.woken)
    }

    fn frame(&mut self, thread: Thread) -> &mut Frame {
        self.frames.get_mut(&thread).and_then(|it| it.last_mut()).expect("it has entered an actor")
    }

    /// The actor that the thread is performing.
    pub fn actor(&mut self, thread: Thread) -> Actor {
        self.frame(thread).actor
    }

    /// The thread's call, if one is under way.
    pub fn call(&mut self, thread: Thread) -> Option<Call> {
        self.frame(thread).call.map(|(call, _)| call)
    }

    /// A thread begins an actor.
    pub fn enter(&mut self, thread: Thread, actor: Actor) -> Checked {
        let frames = self.frames.entry(thread).or_default();
        match actor {
            Actor::Job(job) => self.oracle.start_job(job, !frames.is_empty())?,
            Actor::Destructor(job) => self.oracle.begin_drop(job)?,
            _ => {}
        }
        let script = self.scripts.iter().position(|it| it.0 == actor);
        let ops = script.map(|index| self.scripts.swap_remove(index).1).unwrap_or_default();
        frames.push(Frame { actor, ops: ops.into(), handles: Vec::new(), call: None });
        let running = self.oracle.running();
        self.release(|it| matches!(it, Waiting::Release(count) if count <= running));
        Ok(())
    }

    /// The adapter lacks the method that the thread has called.
    pub fn note_missing(&mut self, thread: Thread) {
        self.call(thread).into_iter().for_each(|call| self.oracle.note_missing(call));
    }

    /// The thread's last order has been carried out. Gives the jobs whose work it must now see.
    pub fn returned(
        &mut self,
        thread: Thread,
        answer: Answer,
    ) -> Result<Vec<JobNumber>, Violation> {
        let frame = self.frame(thread);
        let Some((call, began)) = frame.call.take() else { return Ok(Vec::new()) };
        let is_by_job = !is_client(frame.actor);
        match (call, answer) {
            (Call::Submit(job), Answer::Yes) => frame.handles.push(job),
            (Call::Start(_), Answer::Yes) => self.life = Life::Open,
            (Call::Start(_), _) => {
                frame.ops.clear();
                self.life = Life::Gone;
            }
            _ => {}
        }
        if !self.is_pool_in_use() {
            self.release(|it| it == Waiting::OtherCalls);
        }
        self.oracle.end_call(began, answer, is_by_job)
    }

    fn is_pool_in_use(&self) -> bool {
        let mut calls = self.frames.values().flatten().filter_map(|frame| frame.call);
        calls.any(|(call, _)| !matches!(call, Call::Detach(_)))
    }

    /// What the thread is to do next.
    pub fn next(&mut self, thread: Thread) -> Next {
        let next = match self.life {
            Life::Unstarted => Next::Call(Call::Start(self.workers)),
            _ => self.next_of_script(thread),
        };
        match next {
            Next::Call(call) => {
                self.frame(thread).call = Some((call, self.oracle.begin_call(call)))
            }
            Next::Block(waiting) => self.waiting.push((thread, waiting)),
            Next::Panic | Next::Leave => {
                match self.frames.get_mut(&thread).and_then(Vec::pop).map(|frame| frame.actor) {
                    Some(Actor::Owner) => self.has_ended = true,
                    Some(Actor::Job(job)) if next == Next::Panic => self.oracle.panic_job(job),
                    Some(Actor::Destructor(job)) => self.oracle.end_drop(job),
                    _ => {}
                }
            }
            _ => {}
        }
        next
    }

    fn next_of_script(&mut self, thread: Thread) -> Next {
        while let Some(op) = self.frame(thread).ops.pop_front() {
            if let Some(next) = self.attempt(thread, op) {
                return next;
            }
        }
        self.frame(thread).handles.pop().map_or(Next::Leave, |job| Next::Call(Call::Detach(job)))
    }

    /// `None` if the operation is skipped, or needs nothing of the thread.
    fn attempt(&mut self, thread: Thread, op: Op) -> Option<Next> {
        let (actor, profile) = (self.actor(thread), self.oracle.profile);
        let (is_open, is_job) = (self.life == Life::Open, matches!(actor, Actor::Job(_)));
        let may_call = |call| is_open && is_client(actor) && profile.supports(call);
        let may_submit = is_client(actor) || !profile.excepts(Exception::SubmitBlocks);
        let may_drop = is_job && profile.promises(Promise::MayBeDroppedByJob);
        Some(match op {
            Op::Submit(job) if is_open && may_submit => {
                self.scripts.push((Actor::Job(job.number), job.body));
                self.scripts.push((Actor::Destructor(job.number), job.destructor));
                Next::Call(Call::Submit(job.number))
            }
            Op::Wait(job) if may_call(Call::Wait(job)) => self.spend(thread, job, Call::Wait)?,
            Op::Cancel(job) if may_call(Call::Cancel(job)) => {
                self.spend(thread, job, Call::Cancel)?
            }
            Op::Detach(job) => self.spend(thread, job, Call::Detach)?,
            Op::WaitIdle if may_call(Call::WaitIdle) => Next::Call(Call::WaitIdle),
            Op::ShutDown if may_call(Call::ShutDown) && !self.is_shut_down => {
                self.is_shut_down = true;
                Next::Call(Call::ShutDown)
            }
            Op::Drop if is_client(actor) => self.close(thread)?,
            // A call that is under way may be waiting for this very job.
            Op::Drop if may_drop && is_open && !self.is_pool_in_use() => self.close(thread)?,
            Op::Thread(ops) if actor == Actor::Owner => {
                self.scripts.push((Actor::Client(self.clients), ops));
                self.clients += 1;
                Next::Spawn(self.clients - 1)
            }
            Op::Join if actor == Actor::Owner && self.clients > 0 => Next::Join,
            Op::Settle if is_client(actor) => Next::Block(Waiting::Settle),
            Op::AtTimeout if is_client(actor) => Next::Block(Waiting::Timeout),
            Op::Block if is_job => Next::Block(Waiting::Release(usize::MAX)),
            Op::Meet(count) if is_job && self.oracle.running() < count => {
                Next::Block(Waiting::Release(count))
            }
            Op::Release => {
                self.release(|it| matches!(it, Waiting::Release(_)));
                return None;
            }
            Op::Panic if is_job => {
                let frame = self.frame(thread);
                // Its handles go first, since dropping one might cancel its job.
                let Some(job) = frame.handles.pop() else { return Some(Next::Panic) };
                frame.ops.push_front(Op::Panic);
                Next::Call(Call::Detach(job))
            }
            Op::FailSpawns => Next::FailSpawns,
            Op::EndFaults => Next::EndFaults,
            _ => return None,
        })
    }

    /// A call that takes the job's handle, if the actor has it.
    fn spend(&mut self, thread: Thread, job: JobNumber, call: fn(u8) -> Call) -> Option<Next> {
        let handles = &mut self.frame(thread).handles;
        handles.remove(handles.iter().position(|it| *it == job)?);
        Some(Next::Call(call(job)))
    }

    fn close(&mut self, thread: Thread) -> Option<Next> {
        if self.life == Life::Gone {
            return None;
        }
        if self.is_pool_in_use() {
            self.life = Life::Closing;
            self.frame(thread).ops.push_front(Op::Drop);
            return Some(Next::Block(Waiting::OtherCalls));
        }
        self.life = Life::Gone;
        Some(Next::Call(Call::Drop))
    }
}
