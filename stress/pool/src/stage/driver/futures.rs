//! The loop's futures: calls, reservations and closes. One is polled again only when it is woken.

use super::event_loop::{Boxed, EventLoop, Resolved, Resource, Spawned};
use super::job::pattern;
use super::waker::TestWaker;
use crate::catalogue::Probe;
use crate::harness::{Ending, JobObserver, Output, Value, counted, without_allocating};
use crate::hosts::LabHost;
use crate::ledger::Job;
use crate::note::note;
use crate::script::Work;
use crate::stage::oracle::{Answer, OwnerIndex, WaiterKind};
use crate::stage::workload::{ActorIndex, AwaitStyle, Task};
use joggle_pool::stage::Call;
use std::task::{Context, Poll};

fn await_in<H: LabHost>(call: Call<Value, Output, H>, manner: AwaitStyle) -> Boxed<H> {
    let mut buffer = match manner {
        AwaitStyle::Plain | AwaitStyle::OrRefuse => {
            let call = if manner == AwaitStyle::OrRefuse { call.or_refuse() } else { call };
            return Box::pin(async move { Resolved::Whole(call.await) });
        }
        AwaitStyle::CopyTo(room) => vec![0; room.into()],
        AwaitStyle::AppendTo(room) => {
            let mut buffer = Vec::with_capacity(1 + usize::from(room));
            buffer.push(0);
            buffer
        }
    };
    Box::pin(async move {
        let zeros = buffer.len();
        let count = match manner {
            AwaitStyle::CopyTo(_) => call.copy_to(&mut buffer).await,
            _ => call.append_to(&mut buffer).await,
        };
        Resolved::Copied(count, buffer, zeros)
    })
}

impl<H: LabHost> EventLoop<H> {
    pub(super) fn call(
        &mut self,
        actor: Option<ActorIndex>,
        task: Task,
        manner: AwaitStyle,
    ) -> Option<()> {
        let owner_index = actor.map_or(Some(OwnerIndex::STAGE), |place| self.owner_at(place))?;
        let (input, deadline) = self.prepare(owner_index, WaiterKind::Call(manner), task)?;
        let (job, mut call) = (input.job(), self.handle(owner_index)?.call(input));
        if let Some(deadline) = deadline {
            call = call.deadline(deadline);
        }
        self.spawn(job, owner_index, await_in(call, manner));
        Some(())
    }

    pub(super) fn reserve(&mut self, work: Work) -> Option<()> {
        let (cleanups, task) = (self.cleanups()?.clone(), Task { work, ..Task::default() });
        let job = self
            .fixture
            .model(|model| model.add(OwnerIndex::STAGE, WaiterKind::Reserve, task, None));
        let future = async move {
            let permit = cleanups.reserve().await;
            permit.map_or_else(|reason| Resolved::Whole(Err(reason.into())), Resolved::Permit)
        };
        self.spawn(job, OwnerIndex::STAGE, Box::pin(future));
        Some(())
    }

    pub(super) fn close(&mut self, back: u8, polled: bool) -> Option<()> {
        let (cleanups, resource) = (self.cleanups()?.clone(), self.take_resource(back)?);
        let job = resource.job();
        H::note(note!(Action, "closes {}", self.fixture.name(job)));
        self.fixture.model(|model| model.closing(job));
        let future =
            async move { Resolved::Whole(cleanups.close(resource).await.map_err(Into::into)) };
        let index = self.push(job, OwnerIndex::STAGE, Box::pin(future));
        match polled {
            true => _ = self.poll(index),
            false => self.drop_future(index),
        }
        Some(())
    }

    pub(super) fn drop_resource(&mut self, back: u8) -> Option<()> {
        let resource = self.take_resource(back)?;
        H::note(note!(Action, "drops the owner of {}", self.fixture.name(resource.job())));
        self.give_up(resource.job(), resource);
        Some(())
    }

    fn take_resource(&mut self, back: u8) -> Option<Resource<H>> {
        let newest = self.resources.len().checked_sub(1)?;
        Some(self.resources.remove(newest.saturating_sub(back.into())))
    }

    pub(super) fn future_at(&self, back: u8) -> Option<usize> {
        Some(self.futures.len().checked_sub(1)?.saturating_sub(back.into()))
    }

    pub(super) fn first_woken(&self) -> Option<usize> {
        self.futures.iter().position(|spawned| spawned.waker.is_woken())
    }

    pub(super) fn drop_future(&mut self, index: usize) {
        let Spawned { job, future, waker, .. } = self.futures.remove(index);
        H::note(note!(Action, "drops the future of {}", self.fixture.name(job)));
        self.fixture.model(|model| model.reached.mark(Probe::WokenFutureDropped, waker.is_woken()));
        // The stage now holds the waker's last reference, so the stage runs its destructor.
        drop(waker);
        self.give_up(job, future);
    }

    fn give_up<T>(&self, job: Job, holder: T) {
        self.fixture.model(|model| model.dropping(job));
        without_allocating::<H, _>(|| drop(holder));
        self.fixture.model(|model| model.left());
    }

    fn push(&mut self, job: Job, owner_index: OwnerIndex, future: Boxed<H>) -> usize {
        self.futures.push(Spawned {
            job,
            owner_index,
            future,
            waker: TestWaker::new(&self.fixture, Some(job)),
        });
        self.futures.len() - 1
    }

    fn spawn(&mut self, job: Job, owner_index: OwnerIndex, future: Boxed<H>) {
        let index = self.push(job, owner_index, future);
        self.poll(index);
    }

    /// Polls the futures that have been woken, and says whether there were any.
    pub(super) fn run_futures(&mut self) -> bool {
        let (mut index, mut any) = (0, false);
        while let Some(spawned) = self.futures.get(index) {
            let is_woken = spawned.waker.is_woken();
            any |= is_woken;
            index += usize::from(!(is_woken && self.poll(index)));
        }
        any
    }

    /// Says whether the future has ended.
    pub(super) fn poll(&mut self, index: usize) -> bool {
        let Spawned { job, future, waker, .. } = &mut self.futures[index];
        let job = *job;
        let may_allocate = self.fixture.model(|model| {
            model.polling = Some(job);
            model.may_allocate(job)
        });
        // Half of the futures move to another task between polls, and so get a new waker each time.
        let (waker, shown) = (waker.for_poll(job.0 % 2 == 0), waker.shown());
        H::note(note!(Action, "polls the future of {}", self.fixture.name(job)).with(shown));
        let poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
        let polled = if may_allocate { counted(poll) } else { without_allocating::<H, _>(poll) };
        let Poll::Ready(answer) = polled else {
            self.answered(job, Answer::Pending);
            return false;
        };
        self.futures.remove(index);
        let got = self.read(job, answer);
        self.answered(job, got);
        true
    }

    pub(super) fn answered(&self, job: Job, got: Answer) {
        let (name, now) = (self.fixture.name(job), H::now());
        match got {
            Answer::Pending | Answer::Ticket(_) => {}
            Answer::Failed(..) => H::note(note!(Action, "gets an error for {}", name)),
            _ => H::note(note!(Action, "gets its answer for {}", name)),
        }
        self.fixture.check(|model| {
            model.polling = None;
            model.answered(job, got, now)
        });
    }

    fn read(&mut self, job: Job, answer: Resolved<H>) -> Answer {
        match answer {
            Resolved::Whole(answer) => self.fixture.unpack(job, answer),
            Resolved::Permit(permit) => {
                self.resources.push(permit.own(self.fixture.input(job)));
                Answer::Permit
            }
            Resolved::Copied(answer, buffer, zeros) => {
                let (got, copied) = match answer {
                    Ok(Ok(count)) => {
                        (Answer::Returned { ending: Ending::Output, is_own: true }, count)
                    }
                    Ok(Err(error)) => (self.fixture.unpack(job, Ok(Err(error))), 0),
                    Err(error) => (self.fixture.unpack(job, Err(error)), 0),
                };
                let due = pattern(job, self.fixture.model(|model| model.task(job).bytes.output));
                self.fixture
                    .check(|model| model.check_buffer(job, got, (copied, &due), (&buffer, zeros)));
                got
            }
        }
    }
}
