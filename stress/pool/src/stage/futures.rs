//! The loop's futures: calls, reservations and closes. One is polled again only when it is woken.

use super::bell::Bell;
use super::event_loop::EventLoop;
use super::oracle::{Ending, Got, Job, Part, Route, Tenant};
use super::value::{Output, Value, pattern, unpack};
use crate::harness::{counted, without_allocating};
use crate::hosts::LabHost;
use crate::note::note;
use crate::probes::Probe;
use crate::workload::Work;
use crate::workload::stage::{Manner, Place, Task};
use joggle_pool::stage::{Call, CallError};
use joggle_pool::{Owner, Permit};
use std::pin::Pin;
use std::task::{Context, Poll};

pub(super) type Resource<H> = Owner<Value<H>, Output<H>, H>;

/// What a future gives. It is looked at only after the poll, when the lab may allocate again.
enum Answer<H: LabHost> {
    Whole(Result<Output<H>, CallError<Value<H>>>),
    /// With the buffer, which held this many zeros before.
    Copied(Result<Result<usize, Value<H>>, CallError<Value<H>>>, Vec<u8>, usize),
    Permit(Permit<Value<H>, Output<H>, H>),
}

type Boxed<H> = Pin<Box<dyn Future<Output = Answer<H>>>>;

pub(super) struct Spawned<H: LabHost> {
    job: Job,
    pub(super) tenant: Tenant,
    future: Boxed<H>,
    bell: Bell<H>,
}

fn await_in<H: LabHost>(call: Call<Value<H>, Output<H>, H>, manner: Manner) -> Boxed<H> {
    let mut buffer = match manner {
        Manner::Plain | Manner::OrRefuse => {
            let call = if manner == Manner::OrRefuse { call.or_refuse() } else { call };
            return Box::pin(async move { Answer::Whole(call.await) });
        }
        Manner::CopyTo(room) => vec![0; room.into()],
        Manner::AppendTo(room) => {
            let mut buffer = Vec::with_capacity(1 + usize::from(room));
            buffer.push(0);
            buffer
        }
    };
    Box::pin(async move {
        let zeros = buffer.len();
        let count = match manner {
            Manner::CopyTo(_) => call.copy_to(&mut buffer).await,
            _ => call.append_to(&mut buffer).await,
        };
        Answer::Copied(count, buffer, zeros)
    })
}

impl<H: LabHost> EventLoop<H> {
    pub(super) fn call(&mut self, actor: Option<Place>, task: Task, manner: Manner) -> Option<()> {
        let tenant = actor.map_or(Some(Tenant::STAGE), |place| self.tenant_of(place))?;
        let (input, deadline) = self.prepare(tenant, Route::Call(manner), task)?;
        let (job, mut call) = (input.job, self.handle(tenant)?.call(input));
        if let Some(deadline) = deadline {
            call = call.deadline(deadline);
        }
        self.spawn(job, tenant, await_in(call, manner));
        Some(())
    }

    pub(super) fn reserve(&mut self, work: Work) -> Option<()> {
        let (cleanups, task) = (self.cleanups()?.clone(), Task { work, ..Task::default() });
        let job = self.lane.model(|model| model.add(Tenant::STAGE, Route::Reserve, task, None));
        let future = async move {
            let permit = cleanups.reserve().await;
            permit.map_or_else(|reason| Answer::Whole(Err(reason.into())), Answer::Permit)
        };
        self.spawn(job, Tenant::STAGE, Box::pin(future));
        Some(())
    }

    pub(super) fn close(&mut self, back: u8, polled: bool) -> Option<()> {
        let (cleanups, resource) = (self.cleanups()?.clone(), self.take_resource(back)?);
        let job = resource.job;
        H::note(note!(Action, "closes {}", self.lane.name(job)));
        self.lane.model(|model| model.closing(job));
        let future =
            async move { Answer::Whole(cleanups.close(resource).await.map_err(Into::into)) };
        let index = self.push(job, Tenant::STAGE, Box::pin(future));
        match polled {
            true => _ = self.poll(index),
            false => self.drop_future(index),
        }
        Some(())
    }

    pub(super) fn drop_resource(&mut self, back: u8) -> Option<()> {
        let resource = self.take_resource(back)?;
        H::note(note!(Action, "drops the owner of {}", self.lane.name(resource.job)));
        self.give_up(resource.job, resource);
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
        self.futures.iter().position(|spawned| spawned.bell.has_rung())
    }

    pub(super) fn drop_future(&mut self, index: usize) {
        let Spawned { job, future, bell, .. } = self.futures.remove(index);
        H::note(note!(Action, "drops the future of {}", self.lane.name(job)));
        self.lane.model(|model| model.reached.mark(Probe::WokenFutureDropped, bell.has_rung()));
        // The stage then has the last hold on the waker.
        drop(bell);
        self.give_up(job, future);
    }

    fn give_up<T>(&self, job: Job, holder: T) {
        self.lane.model(|model| model.dropping(job));
        without_allocating::<H, _>(|| drop(holder));
        self.lane.model(|model| model.left());
    }

    fn push(&mut self, job: Job, tenant: Tenant, future: Boxed<H>) -> usize {
        self.futures.push(Spawned { job, tenant, future, bell: Bell::new(&self.lane, Some(job)) });
        self.futures.len() - 1
    }

    fn spawn(&mut self, job: Job, tenant: Tenant, future: Boxed<H>) {
        let index = self.push(job, tenant, future);
        self.poll(index);
    }

    /// Polls those that have been woken, and says whether there were any.
    pub(super) fn run_futures(&mut self) -> bool {
        let (mut index, mut any) = (0, false);
        while let Some(spawned) = self.futures.get(index) {
            let is_woken = spawned.bell.has_rung();
            any |= is_woken;
            index += usize::from(!(is_woken && self.poll(index)));
        }
        any
    }

    /// Says whether the future has ended.
    pub(super) fn poll(&mut self, index: usize) -> bool {
        let Spawned { job, future, bell, .. } = &mut self.futures[index];
        let job = *job;
        H::note(note!(Action, "polls the future of {}", self.lane.name(job)));
        let may_allocate = self.lane.model(|model| {
            model.polling = Some(job);
            model.may_allocate(job)
        });
        // Every other task moves between polls, and so has a new waker each time.
        let waker = bell.listen(job.0 % 2 == 0);
        let poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
        let polled = if may_allocate { counted(poll) } else { without_allocating::<H, _>(poll) };
        let Poll::Ready(answer) = polled else {
            self.answered(job, Got::Pending);
            return false;
        };
        self.futures.remove(index);
        let got = self.read(job, answer);
        self.answered(job, got);
        true
    }

    pub(super) fn answered(&self, job: Job, got: Got) {
        let (name, now) = (self.lane.name(job), H::now());
        match got {
            Got::Pending | Got::Ticket(_) => {}
            Got::Failed(..) => H::note(note!(Action, "gets an error for {}", name)),
            _ => H::note(note!(Action, "gets its answer for {}", name)),
        }
        self.lane.check(|model| {
            model.polling = None;
            model.answered(job, got, now)
        });
    }

    fn read(&mut self, job: Job, answer: Answer<H>) -> Got {
        match answer {
            Answer::Whole(answer) => unpack(job, answer),
            Answer::Permit(permit) => {
                self.resources.push(permit.own(self.lane.value(job, Part::Input, Vec::new())));
                Got::Permit
            }
            Answer::Copied(answer, buffer, zeros) => {
                let (got, copied) = match answer {
                    Ok(Ok(count)) => {
                        (Got::Returned { ending: Ending::Output, is_own: true }, count)
                    }
                    Ok(Err(error)) => (unpack(job, Ok(Err(error))), 0),
                    Err(error) => (unpack(job, Err(error)), 0),
                };
                let due = pattern(job, self.lane.model(|model| model.task(job).bytes.output));
                self.lane
                    .check(|model| model.check_buffer(job, got, (copied, &due), (&buffer, zeros)));
                got
            }
        }
    }
}
