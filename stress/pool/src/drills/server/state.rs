//! The real stage beside its model, and the operation that its workers run.

use super::model::{Model, Record, State};
use crate::check::{Checked, require};
use crate::drills::support::job_item;
use crate::hosts::{LabHost, Sim};
use crate::note::note;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::TaskId;
use joggle_pool::stage::{
    Attachment, Call, CallError, JobOwner, OwnerId, Reason, StageHandle, Ticket,
};
use joggle_pool::{JobContext, JobId, Pool};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::task::{Wake, Waker};

/// A job's number, and whether it is held.
pub(super) type Input = (usize, bool);

/// What the workers and the wakers report. All simulated threads share it.
#[derive(Default)]
pub(super) struct Reports {
    pub(super) begun: Vec<usize>,
    /// The held jobs, with their threads.
    pub(super) held: BTreeMap<usize, TaskId>,
    /// Whether the last job to be released found its token set.
    pub(super) was_cancelled: bool,
    pub(super) woken: Vec<usize>,
    /// Whether the next mailbox or waker is to panic, once it has done its work.
    pub(super) must_panic: bool,
}

thread_local! {
    static REPORTS: RefCell<Reports> = RefCell::default();
}

pub(super) fn reports<R>(action: impl FnOnce(&mut Reports) -> R) -> R {
    let _masked = alloc::enter(Mode::Masked);
    REPORTS.with_borrow_mut(action)
}

pub(super) fn operate((job, is_held): Input, context: &JobContext<'_>) -> usize {
    Sim::note(note!(Action, "runs {}", job_item(job)));
    reports(|reports| reports.begun.push(job));
    if is_held {
        reports(|reports| reports.held.insert(job, Sim::current()));
        while reports(|reports| reports.held.contains_key(&job)) {
            Sim::park("its call to be released");
        }
        let was_cancelled = context.is_cancelled();
        reports(|reports| reports.was_cancelled = was_cancelled);
    }
    job
}

pub(super) fn panic_if_asked() {
    if reports(|reports| std::mem::take(&mut reports.must_panic)) {
        let _masked = alloc::enter(Mode::Masked);
        Sim::note(note!(Fault, "panics in a mailbox or a waker"));
        std::panic::resume_unwind(Box::new(()));
    }
}

/// The waker of a job's future.
pub(super) struct WakeJob(pub(super) usize);

impl Wake for WakeJob {
    fn wake(self: Arc<Self>) {
        reports(|reports| reports.woken.push(self.0));
        panic_if_asked();
    }
}

/// How the caller of a live job asks after it.
pub(super) enum Receipt {
    Ticket(Ticket),
    Future(Call<Input, usize, Sim>, Waker),
    Direct(JobId),
}

pub(super) struct Connection {
    pub(super) owner: JobOwner<Input, usize, Sim>,
    /// Every job that it has had.
    pub(super) jobs: Vec<usize>,
    /// When the job of its last notice completed.
    pub(super) last_notice: usize,
}

/// Fields drop in order, so the pool goes last.
pub(super) struct Testbed {
    pub(super) model: Model,
    /// By job, with the number of its connection.
    pub(super) receipts: BTreeMap<usize, (Receipt, Option<usize>)>,
    pub(super) connections: BTreeMap<usize, Connection>,
    /// Every identity that has been issued, with its connection or job.
    pub(super) owner_ids: HashMap<OwnerId, usize>,
    pub(super) tickets: HashMap<Ticket, usize>,
    /// A handle of the first connection, and the first ticket, which must never come back to life.
    pub(super) first_handle: Option<StageHandle<Input, usize, Sim>>,
    pub(super) first_ticket: Option<(usize, Ticket)>,
    pub(super) quota: usize,
    pub(super) are_mailboxes_full: bool,
    pub(super) stage: StageHandle<Input, usize, Sim>,
    pub(super) attachment: Attachment<Sim>,
    pub(super) pool: Pool<Input, usize, Sim>,
}

impl Testbed {
    /// Lets the workers finish, and checks that they began just the jobs that the model says.
    pub(super) fn settle(&mut self) -> Checked {
        Sim::settle();
        let (mut begun, mut due) =
            (reports(|it| std::mem::take(&mut it.begun)), self.model.run_workers());
        [&mut begun, &mut due].into_iter().for_each(|jobs| jobs.sort_unstable());
        if let Some(&job) = begun.iter().find(|job| due.binary_search(job).is_err()) {
            let (name, state) = (job_item(job), self.model.jobs[job].state);
            require!(false, "L5", "out-of-order", "{name} runs, though it should be {state:?}.");
        }
        let idle = due.iter().find(|job| begun.binary_search(job).is_err()).copied().map(job_item);
        require!(
            begun == due,
            "L2",
            "idle-worker",
            "{} does not run.",
            idle.unwrap_or(job_item(0))
        );
        Ok(())
    }

    /// The handle that acts for a connection, or else for the stage.
    pub(super) fn handle(&self, connection: Option<usize>) -> &StageHandle<Input, usize, Sim> {
        connection.map_or(&self.stage, |number| &self.connections[&number].owner)
    }

    /// Checks what the caller of `job` was given, and forgets the job.
    pub(super) fn answered(
        &mut self,
        job: usize,
        answer: Result<usize, CallError<Input>>,
    ) -> Checked {
        let Record { state, is_held, .. } = self.model.jobs[job];
        let refused = |reason| Err(CallError { reason, input: Some((job, is_held)) });
        let is_right = match state {
            State::Done => answer == Ok(job),
            State::Expired => answer == refused(Reason::Expired),
            State::Stranded => answer == Err(Reason::Closed.into()),
            State::Waiting => {
                (answer == refused(Reason::Expired) && self.model.is_overdue(job))
                    || (answer == refused(Reason::Closed) && self.model.is_closed)
            }
            _ => false,
        };
        let (name, answer) =
            (job_item(job), answer.map(drop).map_err(|error| error.reason.to_string()));
        require!(is_right, "S3", "wrong-outcome", "{name} is {state:?}, and gave {answer:?}.");
        self.model.set(job, State::Gone);
        self.receipts.remove(&job);
        Ok(())
    }
}
