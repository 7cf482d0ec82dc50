//! Draws a drill.

use super::{Bare, Call, Drill, Flow, Load, Move, Node, Spin, Traffic};
use crate::workload::Ticks;
use joggle_engine::Stream;
use joggle_scenarios::DrillKind;
use std::collections::BTreeMap;

impl Drill {
    /// Some weight must be above 0.
    pub(crate) fn generate(weights: &BTreeMap<DrillKind, u16>, stream: &mut Stream) -> Self {
        let position = stream.weighted(weights.values().map(|&weight| weight.into()));
        match weights.keys().nth(position.unwrap_or(0)) {
            Some(DrillKind::Traffic) => Self::Traffic(traffic(stream)),
            Some(DrillKind::Bare) => Self::Bare(bare(stream)),
            Some(DrillKind::Line) => Self::Line(list(40, stream, line_move)),
            Some(DrillKind::Plan) => Self::Plan(load(stream)),
            Some(DrillKind::Footprint) => Self::Footprint(list(12, stream, node)),
            Some(DrillKind::Tour) | None => Self::Tour,
        }
    }
}

fn list<T>(most: usize, stream: &mut Stream, item: impl Fn(&mut Stream) -> T) -> Vec<T> {
    (0..=stream.below(most)).map(|_| item(stream)).collect()
}

fn traffic(stream: &mut Stream) -> Traffic {
    let (flow, some) = (*stream.pick(Flow::ALL), stream.mostly_small(1, 140));
    Traffic {
        workers: 1 + stream.below(Traffic::MAX_WORKERS),
        spin: *stream.pick(&[Spin::Off, Spin::Short, Spin::Short, Spin::Default, Spin::Long]),
        futures: stream.one_in(2),
        trickle: *stream.pick(&[0, 0, 0, 0, 0, some, some, 140]),
        flow,
        jobs: match flow {
            // Shrinking may reach any number, so the allowances have to hold for all.
            _ if stream.one_in(8) => stream.mostly_small(1, Drill::MAX_COUNT),
            Flow::Rally | Flow::Heavy => 40 + stream.below(60),
            _ => 400 + stream.below(300),
        },
    }
}

fn bare(stream: &mut Stream) -> Bare {
    // Only a long queue of jobs with deadlines shows the order of the deadlines.
    let (submissions, has_timetable) = (*stream.pick(&[24, 24, 120]), stream.one_in(2));
    let call = |stream: &mut Stream| {
        let back = stream.below(8) as u8;
        let deadline = (has_timetable || stream.one_in(4)).then(|| Ticks(stream.below(8) as u8));
        let calls = [
            (submissions, Call::Submit { deadline }),
            (16, Call::Claim),
            (16, Call::Finish { back, lost: stream.one_in(4) }),
            (16, Call::Take(back)),
            (16, Call::Cancel(back)),
            (8, Call::Expire),
            (8, Call::Tick),
            (1, Call::Close),
            (1, Call::CancelAll),
        ];
        calls[stream.weighted(calls.iter().map(|call| call.0)).unwrap_or(0)].1
    };
    Bare {
        max_workers: match stream.one_in(16) {
            true => *stream.pick(&[0, u32::MAX - 1, u32::MAX]),
            false => 1 + stream.below(3) as u32,
        },
        max_jobs: if stream.one_in(32) { 0 } else { stream.mostly_small(1, 32) as u8 },
        calls: list(40, stream, call),
    }
}

fn line_move(stream: &mut Stream) -> Move {
    use Move::{Act, Drop, Join, Run, Try, Turn};
    let leaves = Drop(stream.below(4) as u8);
    *stream.pick(&[Join, Join, Join, Try, Act, Act, Turn, Turn, Turn, Run, Run, leaves])
}

fn load(stream: &mut Stream) -> Load {
    // With a budget of nothing, the records are most of the plan.
    let mut bytes = || if stream.one_in(2) { 0 } else { stream.mostly_small(64, 8192) as u16 };
    let (input, scratch, output) = (bytes(), bytes(), bytes());
    Load {
        workers: stream.mostly_small(1, 4),
        max_jobs: stream.mostly_small(1, 300),
        callers: stream.mostly_small(1, 140),
        input,
        scratch,
        output,
    }
}

fn node(stream: &mut Stream) -> Node {
    use Node::{Error, List, Numbers, Option, Pair, Path, Result, Slice, Text, Triple};
    let (count, is_usual) = (stream.below(4) as u8, !stream.one_in(3));
    *stream.pick(&[
        Text(count),
        Path(count),
        Numbers(count),
        Error,
        List(count),
        Slice(count),
        Option(is_usual),
        Result(is_usual),
        Pair,
        Triple,
    ])
}
