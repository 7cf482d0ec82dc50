//! Performs the operations of one event loop. The loop sleeps with no timeout unless the script gives
//! it one, so a lost wake is a hang.

use super::event_loop::{Actors, EventLoop, TurnTaker};
use super::fixture::{Cleanups, Fixture, Jobs, ServiceHandle};
use crate::harness::without_allocating;
use crate::hosts::{FAR, LabHost};
use crate::note::note;
use crate::script::{Time, unroll};
use crate::stage::oracle::LoopState;
use crate::stage::workload::{LONGEST_SERVE, Op};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

impl<H: LabHost> EventLoop<H> {
    pub(super) fn run(fixture: &Arc<Fixture<H>>, ops: &[Op]) {
        let thread = H::current();
        fixture.model(|model| model.thread = Some(thread));
        if let Some((attachment, service)) = fixture.start() {
            let mut this = Self {
                fixture: Arc::clone(fixture),
                turn_taker: TurnTaker::new(fixture, attachment),
                service,
                actors: Actors {
                    slots: vec![],
                    handles: vec![],
                    reactions: vec![],
                    timers: vec![],
                },
                futures: Vec::new(),
                resources: Vec::new(),
            };
            let stage = this.jobs().cloned();
            let call_back: Rc<dyn Fn()> = Rc::new(move || _ = stage.as_ref().map(Jobs::is_retired));
            fixture.set_call_back(&call_back);
            for op in unroll(ops) {
                this.perform(op);
                this.check_retirement();
            }
            this.finish();
            H::note(note!(Action, "drops all that is left of the stage"));
            without_allocating::<H, _>(|| drop((this, call_back)));
        }
        fixture.model(|model| model.loop_state = LoopState::Gone);
    }

    pub(super) fn jobs(&self) -> Option<&Jobs<H>> {
        if let ServiceHandle::Jobs(jobs) = &self.service { Some(jobs) } else { None }
    }

    pub(super) fn cleanups(&self) -> Option<&Cleanups<H>> {
        if let ServiceHandle::Cleanups(cleanups) = &self.service { Some(cleanups) } else { None }
    }

    /// Gives `None` if the operation had nothing to act on.
    fn perform(&mut self, op: Op) -> Option<()> {
        let wait = |time: Time| time.wait::<H>().min(LONGEST_SERVE);
        match op {
            Op::Repeat(_) => {}
            Op::SetQuota(quota) => self.set_quota(quota)?,
            Op::MoveDriver { restart } => self.move_driver(restart)?,
            Op::FailReactor => {
                while self.is_due() {
                    self.step(Some(H::now()));
                }
                self.fail_reactor()?;
            }
            Op::Submit { actor, task, reaction } => self.submit(actor, task, reaction)?,
            Op::Call { actor, task, manner } => self.call(actor, task, manner)?,
            Op::Ask { actor, target, cancel } => self.ask_about(actor, target, cancel)?,
            Op::Poll(back) => _ = self.poll(self.future_at(back)?),
            Op::DropFuture(back) => self.drop_future(self.future_at(back)?),
            Op::DropWoken => self.drop_woken()?,
            Op::Reserve(work) => self.reserve(work)?,
            Op::CloseOwner { back, polled } => self.close(back, polled)?,
            Op::DropOwner(back) => self.drop_resource(back)?,
            Op::Neglect(actor) => self.neglect(actor)?,
            Op::Mail(actor) => self.mail(actor)?,
            Op::Timer(actor, time) => self.set_timer(actor, wait(time))?,
            Op::Retire(actor, exit) => self.retire(actor, exit)?,
            Op::Turn => self.step(Some(H::now())),
            Op::Serve(time) => self.serve(Some(H::now() + wait(time)), &|_| false),
            Op::Await => self.await_answer()?,
            Op::Drain(time) => self.drain(time.deadline::<H>(H::now()))?,
            Op::Detach { by_drop } => self.detach(by_drop)?,
            Op::Close => self.jobs().and_then(|_| self.fixture.stop_service(false))?,
            Op::DropService => self.fixture.stop_service(true)?,
            Op::Release => self.fixture.blocked.release::<H>().then_some(())?,
        }
        Some(())
    }

    /// Ends the loop: finishes a drain whose deadline is near, waits for every answer, and detaches.
    fn finish(&mut self) {
        let longest = if H::IS_SIMULATED { LONGEST_SERVE } else { FAR };
        if self.fixture.model(|model| model.drain_ends_by(H::now() + longest)) {
            self.serve(None, &|this| !this.fixture.model(|model| model.is_draining()));
        }
        while self.await_answer().or_else(|| self.drop_resource(0)).is_some() {}
        self.detach(true);
    }

    fn await_answer(&mut self) -> Option<()> {
        let answers =
            self.fixture.model(|model| model.expects_answer().then_some(model.answers))?;
        H::note(note!(Action, "awaits an answer"));
        self.attend_to_mailboxes();
        self.serve(None, &|this| {
            this.fixture.model(|it| it.answers > answers || !it.expects_answer())
        });
        Some(())
    }

    fn drop_woken(&mut self) -> Option<()> {
        self.futures.first()?;
        self.attend_to_mailboxes();
        while self.first_woken().is_none() {
            self.fire_timers();
            if !self.run_actors() && self.first_woken().is_none() {
                self.fixture.model(|model| model.expects_answer()).then_some(())?;
                self.step(None);
            }
        }
        // Take every turn that is due, so that afterwards only the drop can make one due.
        while self.is_due() {
            self.step(Some(H::now()));
        }
        self.drop_future(self.first_woken()?);
        Some(())
    }

    fn serve(&mut self, until: Option<Instant>, is_done: &dyn Fn(&Self) -> bool) {
        loop {
            self.fire_timers();
            while self.run_actors() | self.run_futures() {}
            if is_done(self) || until.is_some_and(|until| until <= H::now()) {
                return;
            }
            self.step(until);
        }
    }

    /// Sleeps until there may be something to do, and takes a turn.
    fn step(&mut self, until: Option<Instant>) {
        let next = until.into_iter().chain(self.actors.next_timer()).min();
        self.sleep(next.map(|next| next.saturating_duration_since(H::now())));
        self.turn(false);
    }
}
