//! The script of a run: how each event loop is built, and what it does.

use crate::script::{
    DAY, Nth, Repeat, Repeatable, Service, Shape, Target, Time, Work, is_default, total, widths,
    within,
};
use joggle_scenarios::{Size, Stage};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stages {
    pub(crate) loops: Vec<Loop>,
}

/// One event loop, with the service that is attached to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Loop {
    pub(crate) build: Build,
    pub(crate) ops: Vec<Op>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Build {
    pub(crate) service: Service,
    pub(crate) shape: Shape,
    /// Whether a `Driver` takes the turns, and not the loop itself.
    pub(crate) driven: bool,
    /// Whether the driver's reactor is tokio's. It is so only on a host whose pipes are real.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) tokio: bool,
    pub(crate) quota: u8,
    pub(crate) mailbox: u8,
    pub(crate) timers: u8,
    pub(crate) budget: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bytes {
    pub(crate) input: u8,
    pub(crate) scratch: u8,
    pub(crate) output: u8,
}

/// What a job does. The default is to succeed at once, with no bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Task {
    /// Its `callback` is not used: on the stage, every waker and destructor calls back.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) work: Work,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) bytes: Bytes,
    /// Whether the input and the output are allocated in the ordinary way, and measured afterwards.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unmetered: bool,
}

/// How a call is awaited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AwaitStyle {
    Plain,
    OrRefuse,
    /// Into a buffer of this length.
    CopyTo(u8),
    /// Into a buffer with this much to spare.
    AppendTo(u8),
}

/// What an actor does with a notice in the middle of the turn that offers it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reaction {
    Take,
    Resubmit,
    Retire(Exit),
}

/// How an actor ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Exit {
    /// Its futures live on, and must hear of it.
    Stop,
    /// Unwinding drops its futures, and then its owner.
    Panic,
    /// Its owner goes first, and then its futures.
    Disconnect,
}

/// The slot of an actor. Using an empty slot starts a new actor in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ActorIndex(pub(crate) u8);

/// An operation of a loop. Each is valid whatever came before it, so shrinking may remove any.
/// A number picks a future or a resource by counting back from the newest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Op {
    Submit {
        actor: ActorIndex,
        task: Task,
        reaction: Option<Reaction>,
    },
    /// With no actor, the job is the stage's own.
    Call {
        actor: Option<ActorIndex>,
        task: Task,
        manner: AwaitStyle,
    },
    /// Takes or cancels by a ticket. With no actor, its own owner asks, even if that has retired.
    Ask {
        actor: Option<ActorIndex>,
        target: Target,
        cancel: bool,
    },
    Poll(u8),
    DropFuture(u8),
    /// Waits until a future is woken, and drops it unpolled, as a `select!` does with the loser.
    DropWoken,
    Reserve(Work),
    /// Unless it is `polled`, the future is dropped at once.
    CloseOwner {
        back: u8,
        polled: bool,
    },
    DropOwner(u8),
    Neglect(ActorIndex),
    Mail(ActorIndex),
    Timer(ActorIndex, Time),
    Retire(ActorIndex, Exit),
    Turn,
    Serve(Time),
    Await,
    Drain(Time),
    Detach {
        by_drop: bool,
    },
    Close,
    DropService,
    Release,
    Repeat(Repeat),
    SetQuota(u8),
    /// Polls the driver with a new waker. With `restart`, its future is first dropped and made anew.
    MoveDriver {
        restart: bool,
    },
    FailReactor,
}

impl Stages {
    pub(crate) fn size(&self) -> u64 {
        self.loops
            .iter()
            .map(|it| 4 + 2 * it.build.shape.workers + total(&it.ops, Op::size))
            .sum::<usize>() as u64
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        within("loops", self.loops.len(), Size::MAX_CLIENTS)?;
        self.loops.iter().try_for_each(|Loop { build, ops }| {
            within("ops", total(ops, |_| 1).max(1), Stage::MAX_OPERATIONS)?;
            within("quota", build.quota.into(), Stage::MAX_COUNT)?;
            within("mailbox", build.mailbox.into(), Stage::MAX_COUNT)?;
            build.shape.check()
        })
    }

    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        let mut widths = widths(self.loops.iter().map(|it| it.ops.len()).max().unwrap_or(0));
        (self.loops.len() > 1 && nth.remove(&mut self.loops, 1))
            || widths.any(|width| self.loops.iter_mut().any(|it| nth.remove(&mut it.ops, width)))
            || self.loops.iter_mut().any(|it| it.build.simplify(nth))
            || self.loops.iter_mut().flat_map(|it| &mut it.ops).any(|op| op.simplify(nth))
    }
}

impl Build {
    fn simplify(&mut self, nth: &mut Nth) -> bool {
        self.shape.simplify(nth)
            || nth.set(&mut self.tokio, false)
            || nth.set(&mut self.driven, false)
            || nth.set(&mut self.quota, 1)
            || nth.set(&mut self.mailbox, 1)
    }
}

impl Repeatable for Op {
    fn as_repeat(&mut self) -> Option<&mut Repeat> {
        if let Self::Repeat(repeat) = self { Some(repeat) } else { None }
    }
}

/// The longest that a loop serves, or an actor's timer runs: long enough to overflow 32 bits of
/// milliseconds. A stage with a distant deadline takes a turn every day.
pub(crate) const LONGEST_SERVE: Duration = DAY.saturating_mul(50);

impl Op {
    /// How many transitions it makes, roughly.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Serve(time) | Self::Drain(time) => {
                3 + (time.duration().min(LONGEST_SERVE).as_secs() / DAY.as_secs()) as usize
            }
            _ => 3,
        }
    }

    fn simplify(&mut self, nth: &mut Nth) -> bool {
        match self {
            Self::Submit { actor, task, reaction } => {
                nth.set(reaction, None) || nth.set(actor, ActorIndex(0)) || task.simplify(nth)
            }
            Self::Call { actor, task, manner } => {
                nth.set(actor, None) || nth.set(manner, AwaitStyle::Plain) || task.simplify(nth)
            }
            Self::Ask { actor, target, .. } => {
                nth.set(actor, None) || nth.set(target, Target::Live(0))
            }
            Self::Poll(back)
            | Self::DropFuture(back)
            | Self::DropOwner(back)
            | Self::CloseOwner { back, .. } => nth.set(back, 0),
            Self::Repeat(repeat) => repeat.simplify(nth),
            Self::Serve(time) | Self::Drain(time) => time.simplify(nth),
            Self::Reserve(work) => work.simplify(nth),
            Self::Retire(actor, exit) => nth.set(exit, Exit::Stop) || nth.set(actor, ActorIndex(0)),
            Self::Neglect(actor) | Self::Mail(actor) | Self::Timer(actor, _) => {
                nth.set(actor, ActorIndex(0))
            }
            _ => false,
        }
    }
}

impl Task {
    fn simplify(&mut self, nth: &mut Nth) -> bool {
        let Bytes { input, scratch, output } = &mut self.bytes;
        [input, scratch, output].into_iter().any(|bytes| nth.set(bytes, 0))
            || nth.set(&mut self.unmetered, false)
            || self.work.simplify(nth)
    }
}
