//! Performs a server's script, and holds it to its memory plan after every step.

use super::model::{Model, Record, State};
use super::script::{Action, Caller, Due, Server, ServerEnd, Which};
use super::state::{Connection, Input, Receipt, Reports, Testbed, WakeJob, operate, reports};
use crate::catalogue::Extent;
use crate::check::{Checked, require};
use crate::drills::support::{advance, expect, granted, job_item, poll, scatter, small, started};
use crate::harness::{counted, judge, without_allocating};
use crate::hosts::{LabHost, Sim};
use crate::note::{Item, Shown, note};
use crate::script::{Time, unroll};
use joggle_baselines::alloc;
use joggle_pool::host::Host;
use joggle_pool::stage::{Allowances, Attachment, Budget, CallError, Delivery, Reason, Ticket};
use joggle_pool::{Cancelled, Completion, JobError, OwnerTag, SubmitOptions};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

const NO_BYTES: Budget = Budget { input: 0, scratch: 0, output: 0 };

pub(crate) fn run_server(server: &Server) -> Checked {
    reports(|reports| *reports = Reports::default());
    let (builder, before) = (small(server.workers, server.max_jobs), alloc::counts().live_bytes);
    alloc::reset_peak();
    let (pool, attachment, stage) = started(counted(|| builder.clone().attach(operate)))?;
    let mut testbed = Testbed {
        model: Model::new(server.workers, server.max_jobs),
        receipts: BTreeMap::new(),
        connections: BTreeMap::new(),
        owner_ids: HashMap::new(),
        tickets: HashMap::new(),
        first_handle: None,
        first_ticket: None,
        quota: Attachment::<Sim>::DEFAULT_QUOTA.get(),
        are_mailboxes_full: false,
        stage,
        attachment,
        pool,
    };
    let mut callers = 0;
    for (step, action) in unroll(&server.actions).enumerate() {
        // The action may add one call and one connection.
        callers = callers.max(1 + testbed.receipts.len().max(testbed.connections.len()));
        judge::<Sim, _>(testbed.perform(action, step).and_then(|()| testbed.settle()).and_then(
            |()| {
                let allowances = Allowances { callers, native: 0 };
                let plan = builder.memory_plan::<Input, usize>(NO_BYTES, allowances).heap();
                let fits = alloc::counts().peak_bytes - before <= plan;
                require!(
                    fits,
                    "S8",
                    "over-plan",
                    "With at most {callers} callers, the stage outgrew its plan."
                );
                Ok(())
            },
        ));
    }
    Sim::measure(Extent::JobsAtOnce, callers as u64);
    Sim::measure(Extent::Jobs, testbed.model.jobs.len() as u64);
    judge::<Sim, _>(testbed.end(server.ending));
    Ok(())
}

/// One of the keys of `map`.
fn pick<T>(map: &BTreeMap<usize, T>, which: Which, step: usize) -> Option<usize> {
    let (&oldest, &newest) = map.keys().next().zip(map.keys().next_back())?;
    match which {
        Which::Oldest => Some(oldest),
        Which::Newest => Some(newest),
        Which::Scattered => {
            map.range(oldest + scatter(step, newest - oldest + 1)..).next().map(|it| *it.0)
        }
    }
}

impl Testbed {
    fn perform(&mut self, action: Action, step: usize) -> Checked {
        match action {
            Action::Connect => _ = self.connect()?,
            Action::Disconnect(which) => {
                pick(&self.connections, which, step).map_or(Ok(()), |it| self.disconnect(it))?;
            }
            Action::Submit { caller, hold, due } => self.submit(caller, hold, due)?,
            Action::Cancel(which) => {
                pick(&self.receipts, which, step).map_or(Ok(()), |job| self.cancel(job))?
            }
            Action::Release => self.release()?,
            Action::Serve => self.serve()?,
            Action::ServeWithPanic => {
                reports(|reports| reports.must_panic = !self.are_mailboxes_full);
                self.serve()?;
                reports(|reports| reports.must_panic = false);
            }
            Action::TakeDirect { by_notice } => self.take_direct(by_notice)?,
            Action::Advance(time) => advance(time),
            Action::SetQuota(quota) => {
                self.quota = quota.max(1);
                self.attachment.set_quota(self.quota.try_into().expect("it is not zero"));
            }
            Action::MailboxesFull(are_full) => self.are_mailboxes_full = are_full,
            Action::Neighbour => self.use_foreign_ticket()?,
            Action::Repeat(_) => {}
        }
        Ok(())
    }

    fn connect(&mut self) -> Checked<usize> {
        let (number, owner) = (self.owner_ids.len(), counted(|| self.stage.new_owner()));
        Sim::note(note!(Action, "starts {}", Item { noun: "connection", number: number + 1 }));
        let first = self.first_handle.get_or_insert_with(|| owner.handle());
        let is_revived = number > 0 && !self.connections.contains_key(&0) && !first.is_retired();
        let is_new = self.owner_ids.insert(owner.id(), number).is_none() && !is_revived;
        require!(is_new, "S4", "owner-reused", "A new owner has the identity of an earlier one.");
        self.connections.insert(number, Connection { owner, jobs: Vec::new(), last_notice: 0 });
        Ok(number)
    }

    fn disconnect(&mut self, number: usize) -> Checked {
        Sim::note(note!(Action, "drops {}", Item { noun: "connection", number: number + 1 }));
        let Connection { owner, jobs, .. } =
            self.connections.remove(&number).expect("it was picked");
        without_allocating::<Sim, _>(|| drop(owner));
        self.check_retired(jobs, "S4")
    }

    /// The futures among `jobs` must have been woken, and must now say that their owner is retired.
    fn check_retired(&mut self, jobs: Vec<usize>, clause: &str) -> Checked {
        let woken: BTreeSet<_> =
            reports(|reports| std::mem::take(&mut reports.woken)).into_iter().collect();
        for job in jobs {
            let Some((receipt, _)) = self.receipts.remove(&job) else { continue };
            self.model.give_up(job);
            let Receipt::Future(mut call, _) = receipt else { continue };
            let is_told = matches!(poll(Pin::new(&mut call)), Poll::Ready(Err(it)) if it.reason == Reason::Retired);
            let name = job_item(job);
            require!(
                is_told && woken.contains(&job),
                clause,
                "retired-future-sleeps",
                "The future of {name} was not told that its owner was retired."
            );
        }
        Ok(())
    }

    fn submit(&mut self, caller: Caller, hold: bool, due: Due) -> Checked {
        let newest =
            self.connections.keys().next_back().copied().filter(|_| caller != Caller::Direct);
        let connection = if caller == Caller::Actor && newest.is_none() {
            Some(self.connect()?)
        } else {
            newest
        };
        let deadline = match due {
            Due::Never => None,
            Due::In(time) => Some(time),
            Due::Scattered => Some(Time::Ticks(scatter(self.model.jobs.len(), 256) as u8)),
        };
        let deadline = deadline.map(|time| time.deadline::<Sim>(Sim::now()));
        let job = self.model.add(caller, deadline, hold);
        let (name, input, handle) = (job_item(job), (job, hold), self.handle(connection));
        Sim::note(note!(Action, "submits {}", name).with(Shown::due(deadline, Sim::now())));
        let waker = Waker::from(Arc::new(WakeJob(job)));
        let receipt = counted(|| match caller {
            Caller::Actor => handle.submit(input, deadline).map(Receipt::Ticket),
            Caller::Direct => {
                let options = SubmitOptions { deadline, owner: OwnerTag(job as u64) };
                Ok(Receipt::Direct(self.pool.submit_with(input, options)?))
            }
            Caller::Future | Caller::Refusing => {
                // A call that is never polled must leave no trace.
                drop(handle.call(input));
                let call = if caller == Caller::Future {
                    handle.call(input)
                } else {
                    handle.call(input).or_refuse()
                };
                let mut call =
                    deadline.into_iter().fold(call, |call, deadline| call.deadline(deadline));
                match Pin::new(&mut call).poll(&mut Context::from_waker(&waker)) {
                    Poll::Pending => Ok(Receipt::Future(call, waker)),
                    Poll::Ready(answer) => Err(answer.err().unwrap_or(Reason::Gone.into())),
                }
            }
        });
        let waits =
            caller == Caller::Future && !(self.model.has_slot() && self.model.waiting.is_empty());
        let is_right = match &receipt {
            Ok(_) => waits || self.model.has_slot(),
            Err(CallError { reason: Reason::Saturated(_), input: back }) => {
                !waits && !self.model.has_slot() && *back == Some(input)
            }
            Err(_) => false,
        };
        let (held, most) = (self.model.slots, self.model.max_jobs);
        require!(
            is_right,
            "L3",
            "wrong-refusal",
            "{name} had a wrong answer with {held} of {most} slots taken."
        );
        let Ok(receipt) = receipt else { return Ok(()) };
        self.model.set(job, if waits { State::Waiting } else { State::Queued });
        connection
            .and_then(|it| self.connections.get_mut(&it))
            .into_iter()
            .for_each(|it| it.jobs.push(job));
        let ticket = if let Receipt::Ticket(ticket) = receipt { Some(ticket) } else { None };
        self.receipts.insert(job, (receipt, connection));
        ticket.map_or(Ok(()), |ticket| self.check_ticket(job, ticket, connection))
    }

    /// A ticket is new, and the very first one names no later job.
    fn check_ticket(&mut self, job: usize, ticket: Ticket, connection: Option<usize>) -> Checked {
        let is_new = self.tickets.insert(ticket, job).is_none();
        require!(
            is_new,
            "S3",
            "ticket-reused",
            "The ticket of {} was an earlier job's.",
            job_item(job)
        );
        let (first_job, first) = *self.first_ticket.get_or_insert((job, ticket));
        if self.receipts.contains_key(&first_job) {
            return Ok(());
        }
        let answer = self.handle(connection).cancel(first).err();
        require!(
            answer == Some(Reason::Gone),
            "S3",
            "ticket-not-refused",
            "A used ticket was not refused."
        );
        Ok(())
    }

    /// Starts a second stage, whose first ticket has the same slot and generation as ours.
    fn use_foreign_ticket(&mut self) -> Checked {
        Sim::note(note!(Action, "uses the ticket of another stage"));
        let (_pool, _attachment, theirs) = started(small(1, 1).attach(|(), _| ()))?;
        let ticket = granted("A job", theirs.new_owner().submit((), None))?;
        let answer = self.handle(self.connections.keys().next().copied()).cancel(ticket).err();
        let is_refused = matches!(answer, Some(Reason::Gone | Reason::Foreign));
        require!(is_refused, "S4", "ticket-not-refused", "Another stage's ticket was not refused.");
        Ok(())
    }

    fn cancel(&mut self, job: usize) -> Checked {
        Sim::note(note!(Action, "cancels {}", job_item(job)));
        let (receipt, connection) = self.receipts.remove(&job).expect("it was picked");
        let Record { state, is_held, .. } = self.model.jobs[job];
        self.model.give_up(job);
        let answer = without_allocating::<Sim, _>(|| match receipt {
            Receipt::Ticket(ticket) => Some(self.handle(connection).cancel(ticket)),
            Receipt::Direct(id) => Some(self.pool.cancel(id).map_err(Reason::from)),
            Receipt::Future(..) => None,
        });
        let due = match state {
            State::Queued => Cancelled::Queued((job, is_held)),
            State::Done => Cancelled::Completed(Ok(job)),
            State::Expired => Cancelled::Completed(Err(JobError::Expired((job, is_held)))),
            _ => Cancelled::Running,
        };
        answer.map_or(Ok(()), |answer| expect("L8", "The answer", answer, Ok(due)))
    }

    /// Lets the oldest held job return.
    fn release(&mut self) -> Checked {
        let Some((job, thread)) = reports(|reports| reports.held.pop_first()) else {
            return Ok(());
        };
        Sim::note(note!(Action, "releases {}", job_item(job)));
        Sim::unpark(thread);
        let is_abandoned = self.model.jobs[job].state == State::Abandoned;
        self.model.set(job, if is_abandoned { State::Gone } else { State::Done });
        self.settle()?;
        let is_due = is_abandoned || self.model.is_overdue(job);
        expect("L8", "A running job's token", reports(|reports| reports.was_cancelled), is_due)
    }

    /// The pool's owner takes its own completed jobs, and must be given none of the stage's.
    fn take_direct(&mut self, by_notice: bool) -> Checked {
        Sim::note(note!(Action, "takes the jobs of the pool's owner"));
        let mut taken = Vec::new();
        if by_notice {
            while let Some(joggle_pool::Notice { id, owner }) = self.pool.next_notice() {
                let Ok(Poll::Ready(outcome)) = self.pool.take_now(id) else { break };
                taken.push(Completion { id, owner, outcome });
            }
        } else {
            self.pool.take_batch(usize::MAX, &mut taken);
        }
        expect(
            "L1",
            "The number of direct jobs taken",
            taken.len(),
            self.model.completed[1].len(),
        )?;
        taken.into_iter().try_for_each(|Completion { id, owner, outcome }| {
            let job = owner.0 as usize;
            let is_own =
                matches!(self.receipts.get(&job), Some((Receipt::Direct(it), _)) if *it == id);
            require!(
                is_own,
                "L1",
                "wrong-tag",
                "The pool's owner was given a job that is not its own."
            );
            self.answered(job, outcome.map_err(Into::into))
        })
    }

    fn end(&mut self, ending: ServerEnd) -> Checked {
        let live: Vec<_> = self.model.live.iter().copied().collect();
        match ending {
            ServerEnd::Finish => {}
            ServerEnd::Close => {
                Sim::note(note!(Action, "closes admission"));
                self.pool.close();
                self.model.is_closed = true;
            }
            ServerEnd::CancelAll => {
                Sim::note(note!(Action, "cancels everything"));
                let due = self.model.slots - self.model.running.len();
                // Leftovers are collected at leisure, and a deadline that passes first changes none.
                let leftovers = self.pool.cancel_all();
                advance(Time::Ticks(scatter(self.model.jobs.len(), 256) as u8));
                expect("L12", "The number that expire after shutdown", self.pool.expire(), 0)?;
                expect("L12", "The number of leftovers", leftovers.count(), due)?;
                self.model.is_closed = true;
                for job in live {
                    match self.model.jobs[job] {
                        Record { state: State::Waiting, .. } => {}
                        Record { caller: Caller::Direct, .. } => self.model.set(job, State::Gone),
                        _ => self.model.set(job, State::Stranded),
                    }
                }
                let served = self.serve();
                reports(|reports| std::mem::take(&mut reports.held))
                    .into_values()
                    .for_each(Sim::unpark);
                return served;
            }
            ServerEnd::Release => return self.release_stage(live),
        }
        loop {
            self.serve()?;
            if self.model.slots == 0 {
                return Ok(());
            }
            self.release()?;
            self.take_direct(false)?;
        }
    }

    fn release_stage(&mut self, mut jobs: Vec<usize>) -> Checked {
        Sim::note(note!(Action, "ends a drain at once"));
        // The turn that ends the drain first does its usual work, so there must be none.
        self.serve()?;
        jobs.retain(|job| {
            self.receipts.contains_key(job) && self.model.jobs[*job].caller != Caller::Direct
        });
        let running = jobs.iter().filter(|job| self.model.running.contains(job)).count();
        self.attachment.begin_drain(Sim::now());
        self.attachment.turn(|_| Delivery::Delivered);
        let counts = self.attachment.drained().map(|it| (it.cancelled, it.still_running));
        expect(
            "S5",
            "The count of cancelled and running jobs",
            counts,
            Some((jobs.len(), running)),
        )?;
        self.check_retired(jobs, "S5")?;
        let are_retired = self.connections.values().all(|connection| connection.owner.is_retired());
        require!(are_retired, "S5", "served-after-retiring", "An owner outlives the release.");
        while self.model.slots > 0 {
            self.release()?;
            self.take_direct(false)?;
        }
        expect("S5", "The number of jobs left in the pool", self.pool.cancel_all().count(), 0)
    }
}
