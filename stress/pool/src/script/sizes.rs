//! Draws sizes, and repeats operations, so that a short script can make a large or long run.

use super::shrink::Nth;
use joggle_engine::Stream;
use joggle_scenarios::Span;
use serde::{Deserialize, Serialize};

/// Draws a size from a scenario's range.
pub(crate) fn draw(span: Span, stream: &mut Stream) -> usize {
    size_between(span.least(), span.most(), stream)
}

/// A size that is as likely to have any number of bits as any other. In a wide range, half are at
/// or just beside a power of two, where caps and narrow integers give out.
pub(crate) fn size_between(least: usize, most: usize, stream: &mut Stream) -> usize {
    if most - least < 32 {
        return stream.mostly_small(least, most);
    }
    let (fewest_bits, most_bits) = (least.max(1).ilog2(), most.ilog2());
    let power = 1 << (fewest_bits as usize + stream.below((most_bits - fewest_bits) as usize + 1));
    let size =
        if stream.one_in(2) { power + stream.below(power) } else { power + stream.below(4) - 1 };
    size.clamp(least, most)
}

/// A limit from a scenario's range that is at or just beside `load`, so that the load meets it.
pub(crate) fn limit_near(load: usize, span: Span, stream: &mut Stream) -> usize {
    (load + stream.below(3)).saturating_sub(1).clamp(span.least(), span.most())
}

/// A size from 1 to about 2 to the power of `bits`, for something that takes time in proportion.
/// Each bit makes a size less likely, so that the largest do not take all of a campaign's time.
pub(crate) fn costly_size(bits: u32, stream: &mut Stream) -> usize {
    let power = 1 << (3..bits).find(|_| stream.below(100) < 32).unwrap_or(bits);
    match stream.below(4) {
        0 => 1 + stream.below(power),
        _ => power + stream.below(4) - 1,
    }
}

/// Where a service's counters start. In a quarter of the runs that is just short of a power of two
/// at which some type of number overflows or loses precision.
pub(crate) fn uptime(stream: &mut Stream) -> u64 {
    match stream.one_in(4) {
        true => {
            (1 << stream.pick(&[8, 15, 16, 24, 31, 32, 32, 48, 53, 63])) - stream.below(8) as u64
        }
        false => 0,
    }
}

/// Refuses a count from a record unless it is from 1 to `most`.
pub(crate) fn within(what: &str, count: usize, most: usize) -> Result<(), String> {
    match (1..=most).contains(&count) {
        true => Ok(()),
        false => Err(format!("{what} is {count}, and must be from 1 to {most}")),
    }
}

/// An operation that has the next `ops` operations performed `times` times. One among those that is
/// itself a `Repeat` does nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Repeat {
    pub(crate) times: usize,
    pub(crate) ops: usize,
}

impl Repeat {
    /// Half repeat one operation, which makes a burst.
    pub(crate) fn generate(times: usize, stream: &mut Stream) -> Self {
        Self { times, ops: if stream.one_in(2) { 1 } else { 2 + stream.below(5) } }
    }

    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        nth.lower(&mut self.times, 1) || nth.lower(&mut self.ops, 1)
    }
}

/// A type of operation that has a [`Repeat`] among its variants.
pub(crate) trait Repeatable: Copy {
    fn as_repeat(&mut self) -> Option<&mut Repeat>;
}

/// Splits a script into stretches, each with how often it is performed.
fn stretches<Op: Repeatable>(mut ops: &[Op]) -> impl Iterator<Item = (usize, &[Op])> {
    std::iter::from_fn(move || {
        let (times, skipped, length) = match { *ops.first()? }.as_repeat() {
            Some(repeat) => (repeat.times, 1, repeat.ops.min(ops.len() - 1)),
            None => (1, 0, 1),
        };
        let stretch;
        (stretch, ops) = ops[skipped..].split_at(length);
        Some((times, stretch)).map(|it| if length == 0 { (0, stretch) } else { it })
    })
}

/// The operations of a script in the order in which they are performed.
pub(crate) fn unroll<Op: Repeatable>(ops: &[Op]) -> impl Iterator<Item = Op> {
    stretches(ops)
        .flat_map(|(times, stretch)| std::iter::repeat_n(stretch, times).flatten().copied())
}

/// The sum of `cost` over [`unroll`], worked out without unrolling.
pub(crate) fn total<Op: Repeatable>(ops: &[Op], cost: impl Fn(&Op) -> usize) -> usize {
    let once = |stretch: &[Op]| stretch.iter().map(&cost).fold(0, usize::saturating_add);
    stretches(ops).map(|(times, it)| once(it).saturating_mul(times)).fold(0, usize::saturating_add)
}

/// Halves every repetition until the script's total `cost` is at most `most`, or none is left.
pub(crate) fn limit<Op: Repeatable>(ops: &mut [Op], most: usize, cost: impl Fn(&Op) -> usize) {
    while total(ops, &cost) > most {
        let repeats = ops.iter_mut().filter_map(Op::as_repeat).filter(|repeat| repeat.times > 1);
        if repeats.map(|repeat| repeat.times /= 2).count() == 0 {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use joggle_engine::{Purpose, Seed};

    impl Repeatable for Result<usize, Repeat> {
        fn as_repeat(&mut self) -> Option<&mut Repeat> {
            self.as_mut().err()
        }
    }

    #[test]
    fn a_total_is_the_sum_over_the_unrolled_script() {
        let repeat = |times, ops| Err(Repeat { times, ops });
        let mut ops = [Ok(1), repeat(3, 2), Ok(2), Ok(3), Ok(4), repeat(usize::MAX, 5)];
        assert!(unroll(&ops).flatten().eq([1, 2, 3, 2, 3, 2, 3, 4]));
        assert_eq!(total(&ops, |op| op.unwrap_or(0)), 20);
        limit(&mut ops, 10, |op| op.unwrap_or(0));
        assert!(unroll(&ops).flatten().eq([1, 2, 3, 4]));
    }

    #[test]
    fn sizes_fall_on_both_sides_of_every_power_of_two() {
        let stream = &mut Stream::new(Seed(1), Purpose::Workload);
        let ranged: Vec<_> = (0..20_000).map(|_| size_between(1, 5000, stream)).collect();
        let costly: Vec<_> = (0..20_000).map(|_| costly_size(12, stream)).collect();
        for size in (3..=12).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1]) {
            assert!(ranged.contains(&size) && costly.contains(&size), "{size} was never drawn");
        }
    }
}
