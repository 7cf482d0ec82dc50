//! The calls that one thread makes of a lifecycle.

use crate::drills::support::{list, repeat};
use crate::script::{Nth, Repeat, Repeatable, Time, costly_size, is_default, size_between, total};
use joggle_engine::Stream;
use serde::{Deserialize, Serialize};

/// The limits may be out of range.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bare {
    pub(crate) max_workers: u32,
    pub(crate) max_jobs: u32,
    pub(crate) calls: Vec<Call>,
    /// When the lifecycle is dropped a destructor panics, and then this many payloads in a row do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) payload_chain: u8,
}

/// A small number counts back from the newest job or guard, going round. The `Scattered` calls pick
/// a different deadline or job each time, and `Foreign` trades identities with another lifecycle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    Submit { deadline: Option<Time> },
    SubmitScattered,
    SubmitBatch { count: usize, deadline: Option<Time> },
    Claim,
    Finish { back: u8, lost: bool },
    Take(u8),
    TakeBatch(usize),
    Notice,
    Cancel(u8),
    CancelScattered,
    Expire,
    Tick,
    Advance(Time),
    Foreign,
    Close,
    CancelAll,
    Repeat(Repeat),
}

impl Repeatable for Call {
    fn as_repeat(&mut self) -> Option<&mut Repeat> {
        if let Self::Repeat(repeat) = self { Some(repeat) } else { None }
    }
}

impl Bare {
    /// One run in this many is large or long.
    const WIDE_ONE_IN: usize = 24;

    pub(crate) fn generate(stream: &mut Stream) -> Self {
        // The pool contains up to 64 panicking payloads in a row.
        let payload_chain = if stream.one_in(16) { size_between(1, 63, stream) as u8 } else { 0 };
        let mut bare = Self { payload_chain, ..Self::small(stream) };
        if stream.one_in(Self::WIDE_ONE_IN) {
            let count = costly_size(16, stream);
            bare.calls.retain(|call| !matches!(call, Call::Close | Call::CancelAll));
            match stream.one_in(3) {
                true => bare.add_churn(count, stream),
                false => bare.add_fill(count, stream),
            }
        }
        bare
    }

    fn small(stream: &mut Stream) -> Self {
        // Only a long queue of jobs with deadlines shows the order of the deadlines.
        let (submissions, has_timetable) = (*stream.pick(&[24, 24, 120]), stream.one_in(2));
        let has_wide_times = stream.one_in(3);
        let time = |stream: &mut Stream| match has_wide_times && stream.one_in(2) {
            true => Time::wide(stream),
            false => Time::Ticks(stream.below(8) as u8),
        };
        let call = |stream: &mut Stream| {
            let back = stream.below(8) as u8;
            let deadline = (has_timetable || stream.one_in(4)).then(|| time(stream));
            let most = if back == 7 { usize::MAX } else { back.into() };
            let calls = [
                (submissions, Call::Submit { deadline }),
                (4, Call::SubmitBatch { count: back.into(), deadline }),
                (16, Call::Claim),
                (16, Call::Finish { back, lost: stream.one_in(4) }),
                (12, Call::Take(back)),
                (4, Call::TakeBatch(most)),
                (8, Call::Notice),
                (16, Call::Cancel(back)),
                (8, Call::Expire),
                (8, deadline.filter(|_| has_wide_times).map_or(Call::Tick, Call::Advance)),
                (1, Call::Foreign),
                (1, Call::Close),
                (1, Call::CancelAll),
            ];
            calls[stream.weighted(calls.iter().map(|call| call.0)).unwrap_or(0)].1
        };
        Self {
            max_workers: match stream.one_in(16) {
                true => *stream.pick(&[0, 1 << 8, 1 << 16, u32::MAX - 1, u32::MAX]),
                false => 1 + stream.below(3) as u32,
            },
            max_jobs: if stream.one_in(32) { 0 } else { stream.mostly_small(1, 32) as u32 },
            calls: list(40, stream, call),
            payload_chain: 0,
        }
    }

    /// Passes `count` jobs, one at a time, through a lifecycle that holds a few older ones.
    fn add_churn(&mut self, count: usize, stream: &mut Stream) {
        use Call::{Cancel, Claim, Expire, Foreign, Notice, Submit, Take, TakeBatch};
        self.calls.truncate(stream.below(4));
        (self.max_jobs, self.max_workers) =
            (self.max_jobs.max(1), self.max_workers.clamp(1, 1 << 16));
        let (submit, finish) = (Submit { deadline: None }, Call::Finish { back: 0, lost: false });
        let overdue = Submit { deadline: Some(Time::Ticks(0)) };
        let bodies: [&[Call]; 6] = [
            &[submit, Cancel(0)],
            &[submit, Claim, finish, Take(0)],
            &[submit, Claim, finish, Notice, TakeBatch(1)],
            &[submit, Claim, Cancel(0), finish],
            &[overdue, Expire, Take(0)],
            &[Foreign],
        ];
        repeat(&mut self.calls, count, bodies[stream.below(bodies.len())]);
    }

    /// Puts `count` jobs in at once, and then acts on all of them in a few ways.
    fn add_fill(&mut self, count: usize, stream: &mut Stream) {
        use Call::{Advance, CancelAll, CancelScattered, Claim, Expire, Notice, TakeBatch};
        let tail = std::mem::take(&mut self.calls);
        self.max_jobs = (count + stream.below(3)).saturating_sub(1).max(1) as u32;
        self.max_workers = *stream.pick(&[1, self.max_jobs, count as u32 / 2 + 1]);
        let finish = Call::Finish { back: stream.below(2) as u8, lost: stream.one_in(4) };
        let calls = &mut self.calls;
        for step in 0..2 + stream.below(5) {
            let deadline = stream.one_in(2).then_some(Time::Ticks(1));
            match stream.below(if step == 0 { 3 } else { 12 }) {
                0 => calls.push(Call::SubmitBatch { count, deadline }),
                1 => repeat(calls, count, &[Call::Submit { deadline }]),
                2 => repeat(calls, count, &[Call::SubmitScattered]),
                3 | 4 => calls.extend([
                    Advance(Time::Ticks(stream.below(256) as u8)),
                    *stream.pick(&[Expire, Claim]),
                ]),
                5 | 6 => repeat(calls, count, &[Claim, finish]),
                7 => [Claim, finish].into_iter().for_each(|call| repeat(calls, count, &[call])),
                8 => repeat(calls, count, &[*stream.pick(&[Notice, CancelScattered])]),
                9 | 10 => calls.push(TakeBatch(*stream.pick(&[count, count / 2, usize::MAX]))),
                _ => calls.push(CancelAll),
            }
        }
        calls.extend(tail.into_iter().take(8));
    }

    pub(crate) fn length(&self) -> usize {
        total(&self.calls, |call| match call {
            Call::SubmitBatch { count, .. } => count.saturating_add(1),
            _ => 1,
        })
    }

    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        nth.shorten(&mut self.calls)
            || nth.set(&mut self.payload_chain, 0)
            || self.calls.iter_mut().any(|call| match call {
                Call::Repeat(repeat) => repeat.simplify(nth),
                Call::SubmitBatch { count, .. } => nth.lower(count, 1),
                Call::Submit { deadline: Some(time) } | Call::Advance(time) => time.simplify(nth),
                _ => false,
            })
    }
}

impl From<Repeat> for Call {
    fn from(repeat: Repeat) -> Self {
        Self::Repeat(repeat)
    }
}
