//! Scheduling points: asks the engine who runs next, and passes the baton to that thread.

use super::journal::Mark;
use super::op::Effect;
use super::pace::cost;
use super::{Audience, Baton, Object, Op, Seat, ThreadId};
use crate::Fault;
use crate::model::threads::{self, Request};
use joggle_engine::{Access, Next, ObjectId, Scheduler, Wait};
use std::time::Duration;

/// As on Linux, a sleep may last this much longer than asked. So threads whose deadlines are that
/// close wake together, and race.
const TIMER_SLACK: Duration = Duration::from_micros(50);
/// No program can count on another thread being given a processor within this time.
const BRIEF: Duration = Duration::from_micros(100);
const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// The most that one round moves the clock when nothing is waiting for it.
const LONGEST_ROUND: Duration = Duration::from_secs(1);

fn object_id(object: Object) -> ObjectId {
    match object {
        Object::None => ObjectId::NONE,
        Object::Memory(address) => ObjectId(address as u64),
        Object::Kernel(_, identity) => ObjectId(1 << 62 | u64::from(identity.number())),
        Object::Thread(thread) => ObjectId(1 << 63 | thread.index() as u64),
    }
}

impl Baton {
    #[inline]
    pub(super) fn scheduler(&mut self) -> &mut Scheduler {
        self.world().scheduler.as_mut().expect("nothing is scheduled once the run has ended")
    }

    #[inline]
    pub(crate) fn me(&mut self) -> ThreadId {
        ThreadId(self.scheduler().current())
    }

    pub(crate) fn now(&mut self) -> Duration {
        self.scheduler().now()
    }

    /// Moves the clock on.
    pub(crate) fn spend(&mut self, time: Duration) {
        let then = self.now().saturating_add(time);
        self.scheduler().advance_to(then);
    }

    pub(crate) fn choose(&mut self, count: usize) -> usize {
        self.scheduler().choose(count)
    }

    /// Starts the run's first thread, and leaves the rest to it.
    pub(super) fn start(mut self, test_thread: Request) -> ! {
        if threads::launch(&mut self, test_thread).is_err() {
            self.give_up("cannot map the test's stack");
        }
        let first = self.world().seats[0];
        self.give_away(first);
        loop {
            // SAFETY: the call has no arguments.
            unsafe { libc::pause() };
        }
    }

    /// Adds a thread, which can run from the next scheduling point.
    pub(crate) fn admit(&mut self) -> Seat {
        let seat = Seat::new(ThreadId(self.scheduler().spawn("")));
        let world = self.world();
        world.seats.push(seat);
        world.pace.admit();
        seat
    }

    /// Lets other threads run before this one does `op`.
    #[inline]
    pub(crate) fn step(&mut self, op: Op) {
        let me = self.me();
        if op.effect != Effect::After {
            self.charge(op.effect, if op.effect == Effect::Yield { cost::YIELD } else { 1 });
        }
        let disturbed = op.effect == Effect::After && self.disturb_a_waiter();
        if disturbed || self.world().pace.must_rest(me) {
            self.rest();
        } else if !self.world().pace.is_searching() {
            // Only resting and blocking change the thread now.
        } else if self.scheduler().runnable().len() == 1 || !self.world().stint.is_point(op) {
            // Still counted, so that a choice keeps its place when shrinking drops another.
            self.choose(1);
        } else {
            self.world().pace.decisions += 1;
            let next = match op.effect {
                Effect::Yield => self.scheduler().yield_now(),
                _ => self.scheduler().before(object_id(op.object), Access::Other),
            };
            self.follow(me, next);
        }
        if op.effect != Effect::After {
            self.note(Mark::Did(op));
        }
    }

    /// Wakes a waiting thread for nothing, just after this one has changed something. Says whether
    /// this one should stand back, so that the other sees the change half made.
    #[inline]
    fn disturb_a_waiter(&mut self) -> bool {
        let world = self.world();
        let waiting = world.futexes.len();
        if waiting == 0 || !world.pace.has_just_written() || !self.late_spurious_wake() {
            return false;
        }
        let nth = self.choose(waiting);
        let thread = self.world().futexes.remove(nth).thread;
        self.unblock(thread);
        self.choose(4) < 3
    }

    /// Lets other threads run now that this one has done `op`.
    pub(crate) fn did(&mut self, op: Op) {
        self.charge(op.effect, 1);
        self.note(Mark::Did(op));
        self.step(Op::after(op.object));
    }

    /// Sleeps until another thread unblocks this one, or until the deadline.
    pub(crate) fn block(&mut self, op: Op, deadline: Option<Duration>) {
        if deadline.is_some_and(|deadline| deadline <= self.now()) {
            return self.step(Op::YIELD);
        }
        let me = self.me();
        self.charge(Effect::Read, cost::BLOCK);
        self.note(Mark::Blocked(op));
        // A timeout of centuries is a way of saying "for ever", and must not hide a hang.
        let until = deadline.filter(|deadline| *deadline - self.now() < FOR_EVER);
        self.world().stint.end();
        self.stall(until);
        self.expire_if_brief(op, until);
        self.make_way(until);
        let overdue = until.is_some_and(|until| until <= self.now());
        if overdue {
            let next = self.scheduler().before(object_id(op.object), Access::Other);
            self.follow(me, next);
        } else {
            let wait = Wait { what: op.name, object: object_id(op.object), until, at: None };
            let next = self.scheduler().block(wait);
            self.follow(me, next);
        }
        if overdue || self.scheduler().timed_out() {
            self.note(Mark::TimedOut);
        }
    }

    pub(crate) fn unblock(&mut self, thread: ThreadId) {
        // One that rests has already been woken, by its deadline.
        if !self.world().pace.resting.contains(&thread) {
            self.scheduler().unblock(thread.0);
        }
    }

    /// Lets every other thread run until it blocks.
    pub(crate) fn settle(&mut self) {
        let soon = self.now() + Duration::from_nanos(1);
        self.block(Op::read("let the others settle", Object::None), Some(soon));
    }

    /// Ends this thread's part in the run.
    pub(crate) fn leave(mut self) {
        let me = self.me();
        self.world().stint.end();
        self.make_way(None);
        match self.scheduler().exit() {
            Next::Run(task) => {
                let seat = self.world().seats[task.index()];
                self.give_away(seat);
            }
            _ => self.hang(me),
        }
    }

    /// Lets a brief timeout pass while other threads can still run. A sleep is left alone, since
    /// that is how tests let the others settle.
    fn expire_if_brief(&mut self, op: Op, until: Option<Duration>) {
        if let Some(until) = until
            && op.object != Object::None
            && until.saturating_sub(self.now()) <= BRIEF
            && self.choose(2) == 1
        {
            self.scheduler().advance_to(until);
        }
    }

    /// The `stall` fault.
    pub(crate) fn stall(&mut self, until: Option<Duration>) {
        if self.may_fault(Fault::Stall)
            && let Some(due) = self.next_deadline(until)
            && self.fault(Fault::Stall)
        {
            self.scheduler().advance_to(due);
        }
    }

    #[inline]
    pub(super) fn charge(&mut self, effect: Effect, cost: u64) {
        let me = self.me();
        let world = self.world();
        world.pace.charge(me, effect, cost);
        if let Audience::Parent(_, pulse) = world.audience {
            pulse.beat(world.pace.spent);
        }
        if world.pace.is_over() {
            self.livelock();
        }
    }

    /// Sits out the rest of the round.
    pub(super) fn rest(&mut self) {
        let me = self.me();
        let next = if self.scheduler().runnable().len() > 1 {
            self.world().pace.resting.push(me);
            let wait = Wait { what: "its turn", object: ObjectId::NONE, until: None, at: None };
            self.scheduler().block(wait)
        } else {
            self.end_round(None);
            self.scheduler().yield_now()
        };
        self.follow(me, next);
    }

    /// This thread is about to stop running, until `until` at most. If no other can run, either
    /// the round is over or it is time for the clock to jump.
    fn make_way(&mut self, until: Option<Duration>) {
        let overdue = until.is_some_and(|until| until <= self.now());
        if overdue || self.scheduler().runnable().len() > 1 {
            return;
        }
        if !self.world().pace.resting.is_empty() {
            return self.end_round(until);
        }
        self.calm_if_late();
        self.world().pace.fell_idle();
        if let Some(due) = self.next_deadline(until) {
            self.scheduler().advance_to(due.saturating_add(TIMER_SLACK));
        }
    }

    fn next_deadline(&mut self, own: Option<Duration>) -> Option<Duration> {
        self.scheduler().next_timer().into_iter().chain(own).min()
    }

    fn calm_if_late(&mut self) {
        if self.world().pace.is_late() {
            self.scheduler().calm();
        }
    }

    fn end_round(&mut self, until: Option<Duration>) {
        self.calm_if_late();
        for thread in std::mem::take(&mut self.world().pace.resting) {
            self.scheduler().unblock(thread.0);
        }
        let (now, length) = (self.now(), self.world().pace.end_round());
        let latest = self.next_deadline(until).unwrap_or(now.saturating_add(LONGEST_ROUND));
        self.scheduler().advance_to(now.saturating_add(length).min(latest));
    }

    #[inline]
    fn follow(&mut self, me: ThreadId, next: Next) {
        match next {
            Next::Run(task) if task == me.0 => {}
            Next::Run(task) => {
                self.world().stint.end();
                let seats = &self.world().seats;
                let (theirs, mine) = (seats[task.index()], seats[me.index()]);
                self.pass(theirs, mine);
                self.resumed(mine);
            }
            _ => self.hang(me),
        }
    }

    /// This thread has been handed the baton.
    pub(super) fn resumed(&mut self, mine: Seat) {
        while let Some(coroner) = self.world().coroner {
            self.world().journal.testify(mine.id());
            self.pass(coroner, mine);
        }
    }
}
