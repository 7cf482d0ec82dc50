//! The scripts of drills. These are in records too, so their names are a format.

mod generate;

use super::simplify::widths;
use super::{Nth, Ticks, within};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Drill {
    Traffic(Traffic),
    Bare(Bare),
    Line(Vec<Move>),
    Plan(Load),
    /// A value in prefix order. Missing parts are empty, and spare ones are not used.
    Footprint(Vec<Node>),
    Tour,
}

/// A trickle of jobs, and then a steady flow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Traffic {
    pub(crate) workers: usize,
    pub(crate) spin: Spin,
    /// Whether the jobs are futures under a driver, or else are submitted and taken in batches.
    pub(crate) futures: bool,
    pub(crate) trickle: usize,
    pub(crate) flow: Flow,
    pub(crate) jobs: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Spin {
    Off,
    Short,
    Default,
    Long,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Flow {
    /// One job at a time, each well within a spin.
    Rally,
    /// Many very brief jobs at a time.
    Stream,
    /// The same, and one in the middle blocks.
    BlockedStream,
    /// A stream with a loop that is slower than a worker.
    SlowLoop,
    /// A stream of few jobs at a time.
    NarrowStream,
    /// A stream of jobs that are only just brief, with a loop that has time to spare.
    SlowStream,
    /// Very brief jobs that come together, with a lull after each burst.
    Bursts,
    /// Many at a time, and each worth a worker of its own.
    Heavy,
}

/// The calls that one thread makes of a lifecycle. The limits may be out of range.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bare {
    pub(crate) max_workers: u32,
    pub(crate) max_jobs: u8,
    pub(crate) calls: Vec<Call>,
}

/// A number counts back from the newest job or guard, going round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    Submit { deadline: Option<Ticks> },
    Claim,
    Finish { back: u8, lost: bool },
    Take(u8),
    Cancel(u8),
    Expire,
    Tick,
    Close,
    CancelAll,
}

/// What happens around a pool with one slot. A number counts from the oldest future, going round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Move {
    /// A new future, which waits for room.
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

/// A stage's settings, with its budgets in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Load {
    pub(crate) workers: usize,
    pub(crate) max_jobs: usize,
    pub(crate) callers: usize,
    pub(crate) input: u16,
    pub(crate) scratch: u16,
    pub(crate) output: u16,
}

/// One part of a value. A number is a length, or room for more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Node {
    Text(u8),
    Path(u8),
    Numbers(u8),
    Error,
    List(u8),
    Slice(u8),
    Option(bool),
    Result(bool),
    Pair,
    Triple,
}

impl Traffic {
    pub(crate) const MAX_WORKERS: usize = 4;
}

impl Flow {
    const ALL: &[Self] = {
        use Flow::*;
        &[Rally, Stream, BlockedStream, SlowLoop, NarrowStream, SlowStream, Bursts, Heavy]
    };
}

impl Drill {
    /// The most jobs, calls or moves.
    const MAX_COUNT: usize = 1000;
    /// The most parts of a value, each of which may be a level of recursion.
    const MAX_NODES: usize = 64;

    pub(super) fn check(&self) -> Result<(), String> {
        let counts = match *self {
            Self::Traffic(Traffic { workers, trickle, jobs, .. }) => {
                within("workers", workers, Traffic::MAX_WORKERS)?;
                [trickle.max(1), jobs, 1]
            }
            Self::Plan(Load { workers, max_jobs, callers, .. }) => [workers, max_jobs, callers],
            Self::Footprint(ref nodes) => {
                return within("a value's size", nodes.len().max(1), Self::MAX_NODES);
            }
            _ => [self.length().max(1); 3],
        };
        counts.into_iter().try_for_each(|count| within("a drill's size", count, Self::MAX_COUNT))
    }

    pub(super) fn size(&self) -> u64 {
        20 + self.length() as u64
    }

    fn length(&self) -> usize {
        match self {
            Self::Traffic(traffic) => 100 + 2 * (traffic.trickle + traffic.jobs),
            Self::Bare(bare) => bare.calls.len(),
            Self::Line(moves) => moves.len(),
            Self::Plan(load) => load.workers + 2 * load.callers,
            Self::Footprint(nodes) => nodes.len(),
            Self::Tour => 0,
        }
    }

    pub(super) fn simplify(&mut self, nth: &mut Nth) -> bool {
        fn shorten<T>(list: &mut Vec<T>, nth: &mut Nth) -> bool {
            widths(list.len()).any(|width| nth.remove(list, width))
        }
        match self {
            Self::Traffic(it) => {
                nth.lower(&mut it.trickle, 0)
                    || nth.lower(&mut it.jobs, 1)
                    || nth.lower(&mut it.workers, 1)
                    || nth.set(&mut it.futures, false)
            }
            Self::Bare(bare) => shorten(&mut bare.calls, nth),
            Self::Line(moves) => shorten(moves, nth),
            Self::Plan(it) => {
                let counts = [&mut it.callers, &mut it.max_jobs, &mut it.workers];
                let budgets = [&mut it.input, &mut it.scratch, &mut it.output];
                counts.into_iter().any(|count| nth.lower(count, 1))
                    || budgets.into_iter().any(|bytes| nth.set(bytes, 0))
            }
            Self::Footprint(nodes) => shorten(nodes, nth),
            Self::Tour => false,
        }
    }
}
