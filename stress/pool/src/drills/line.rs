//! Futures that wait for the one slot of a pool (M5).
//!
//! The worker finishes before each move, so the model always knows who has the slot.

use super::support::{expect, granted, small, started, turn};
use crate::check::{Checked, require};
use crate::harness::judge;
use crate::hosts::{LabHost, Sim};
use crate::note::{Item, note};
use joggle_engine::Stream;
use joggle_pool::stage::{Attachment, Call, Reason, StageHandle, Ticket};
use joggle_pool::{CapacityEpoch, JobContext};
use serde::{Deserialize, Serialize};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, Wake, Waker};

/// What happens around a pool with one slot. A number counts from the oldest future, going round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Move {
    /// A new future, which waits for a slot.
    Join,
    /// A new future, which does not.
    Try,
    /// An actor submits, or takes the job that it has.
    Act,
    Turn,
    /// Every future that was woken is polled.
    Run,
    Drop(u8),
}

pub(super) fn generate(stream: &mut Stream) -> Move {
    use Move::{Act, Drop, Join, Run, Try, Turn};
    let leaves = Drop(stream.below(4) as u8);
    *stream.pick(&[Join, Join, Join, Try, Act, Act, Turn, Turn, Turn, Run, Run, leaves])
}

#[derive(Default)]
struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    New,
    Waiting,
    Woken,
    Admitted,
    /// The future is not dropped yet, to show that it holds up no other.
    Ended,
}

struct Caller {
    number: usize,
    waits: bool,
    call: Call<(), (), Sim>,
    woken: Arc<WakeFlag>,
    state: State,
}

struct WaitQueue {
    callers: Vec<Caller>,
    stage: StageHandle<(), (), Sim>,
    attachment: Attachment<Sim>,
    /// How many jobs have run, which is how many were admitted.
    runs: Arc<AtomicUsize>,
    ticket: Option<Ticket>,
    /// The epoch of the actor's last refusal, and whether the slot has been freed since.
    refused: Option<(CapacityEpoch, bool)>,
    /// How many more futures may be woken: one for each freed slot, and one for each unused wake.
    wakes_earned: usize,
}

pub(super) fn run(moves: &[Move]) -> Checked {
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&runs);
    let count = move |(), _: &JobContext<'_>| _ = counter.fetch_add(1, Relaxed);
    let (_pool, attachment, stage) = started(small(1, 1).attach(count))?;
    let (callers, ticket, refused) = (Vec::new(), None, None);
    let mut queue =
        WaitQueue { callers, stage, attachment, runs, ticket, refused, wakes_earned: 0 };
    for (number, &step) in (1..).zip(moves) {
        judge::<Sim, _>(queue.perform(step, number));
    }
    let live = queue.callers.iter().filter(|caller| caller.state != State::Ended).count();
    let due = live + usize::from(queue.ticket.is_some());
    expect("S5", "The number of waiters cut off", queue.attachment.release().cancelled, due)
}

impl WaitQueue {
    fn perform(&mut self, step: Move, number: usize) -> Checked {
        match step {
            Move::Join | Move::Try => {
                let (waits, call) = (step == Move::Join, self.stage.call(()));
                let call = if waits { call } else { call.or_refuse() };
                let woken = Arc::default();
                self.callers.push(Caller { number, waits, call, woken, state: State::New });
                self.poll(self.callers.len() - 1)?;
            }
            Move::Act => self.act()?,
            Move::Turn => self.turn()?,
            Move::Run => (0..self.callers.len()).try_for_each(|index| {
                if self.callers[index].woken.0.swap(false, Relaxed) {
                    self.poll(index)
                } else {
                    Ok(())
                }
            })?,
            Move::Drop(_) if self.callers.is_empty() => {}
            Move::Drop(nth) => {
                let caller = self.callers.remove(usize::from(nth) % self.callers.len());
                Sim::note(note!(Action, "drops {}", caller.name()));
                match caller.state {
                    State::Admitted => self.freed(),
                    State::Woken => self.wakes_earned += 1,
                    _ => {}
                }
            }
        }
        let Some((epoch, has_moved)) = self.refused else { return Ok(()) };
        expect("L4", "Whether the epoch moved", self.stage.epoch_moved(epoch), Ok(has_moved))
    }

    fn poll(&mut self, index: usize) -> Checked {
        let (is_free, has_queue, runs) = (self.is_free(), self.first().is_some(), self.runs());
        let caller = &mut self.callers[index];
        Sim::note(note!(Action, "polls {}", caller.name()));
        let waker = Waker::from(Arc::clone(&caller.woken));
        let polled = Pin::new(&mut caller.call).poll(&mut Context::from_waker(&waker));
        let (was, waits) = (caller.state, caller.waits);
        let got = match polled {
            Poll::Ready(_) => State::Ended,
            Poll::Pending if self.runs() > runs => State::Admitted,
            Poll::Pending => State::Waiting,
        };
        let is_right = match was {
            State::Admitted => got == State::Ended,
            State::New if waits && has_queue => got == State::Waiting,
            _ if is_free => got == State::Admitted,
            _ if waits => got == State::Waiting,
            _ => got == State::Ended,
        };
        let slot = if is_free { "free" } else { "taken" };
        require!(is_right, "M5", "out-of-turn", "With the slot {slot}, {was:?} became {got:?}.");
        self.callers[index].state = got;
        if was == State::Admitted {
            self.freed();
        } else if got == State::Waiting && (was == State::Woken || !has_queue) {
            // It has just seen that no slot is free, whatever was freed before.
            self.wakes_earned = 0;
        }
        Ok(())
    }

    fn turn(&mut self) -> Checked {
        Sim::note(note!(Action, "takes a turn"));
        turn(&mut self.attachment);
        let mut last = None;
        let waiting = self.callers.iter_mut().filter(|caller| caller.state == State::Waiting);
        for caller in waiting.filter(|caller| caller.woken.0.load(Relaxed)) {
            let name = caller.name();
            require!(self.wakes_earned > 0, "M5", "stampede", "No slot was freed for {name}.");
            (caller.state, last) = (State::Woken, Some(caller.number));
            self.wakes_earned -= 1;
        }
        let Some(first) = self.first() else { return Ok(()) };
        let is_fair = last.is_none_or(|last| last <= first);
        require!(is_fair, "M5", "out-of-turn", "A future was woken before an older one.");
        let is_used = !self.is_free() || self.callers.iter().any(|it| it.state == State::Woken);
        require!(is_used, "S6", "room-missed", "The slot is free, and no future was woken.");
        Ok(())
    }

    fn act(&mut self) -> Checked {
        if let Some(ticket) = self.ticket.take() {
            Sim::note(note!(Action, "takes the actor's job"));
            self.freed();
            return expect("S3", "The answer", self.stage.take(ticket), Poll::Ready(Ok(())));
        }
        Sim::note(note!(Action, "submits the actor's job"));
        match self.stage.submit((), None).map_err(|error| error.reason) {
            Err(Reason::Saturated(epoch)) if !self.is_free() => self.refused = Some((epoch, false)),
            answer => self.ticket = Some(granted("The actor's job", answer)?),
        }
        Sim::settle();
        Ok(())
    }

    fn freed(&mut self) {
        self.wakes_earned += 1;
        self.refused = self.refused.map(|(epoch, _)| (epoch, true));
    }

    fn runs(&self) -> usize {
        Sim::settle();
        self.runs.load(Relaxed)
    }

    fn is_free(&self) -> bool {
        self.ticket.is_none() && self.callers.iter().all(|caller| caller.state != State::Admitted)
    }

    /// The number of the oldest future that waits.
    fn first(&self) -> Option<usize> {
        self.callers.iter().find(|it| it.state == State::Waiting).map(|it| it.number)
    }
}

impl Caller {
    fn name(&self) -> Item {
        Item { noun: "future", number: self.number }
    }
}
