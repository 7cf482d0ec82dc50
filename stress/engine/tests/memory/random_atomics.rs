//! Random programs of atomics, in random schedules.

use crate::programs::{LOCATIONS, Op, run};
use crate::support::*;
use joggle_engine::Stream;
use joggle_engine::memory::Memory;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};

/// At most 15 operations, so no location outgrows its history.
fn program(stream: &mut Stream) -> Vec<Vec<Op>> {
    let locations = 1 + stream.below(LOCATIONS);
    // Orderings that are all drawn evenly seldom line up to test one rule.
    let favourite = *stream.pick(&[None, Some(Relaxed), Some(SeqCst)]);
    let ordering = |stream: &mut Stream, legal: &[Ordering]| match favourite {
        Some(favourite) if legal.contains(&favourite) && stream.one_in(2) => favourite,
        _ => *stream.pick(legal),
    };
    let mut threads = vec![Vec::new(); 2 + stream.below(3)];
    for new in 1..=6 + stream.below(10) as u128 {
        let at = stream.below(locations);
        let op = match stream.below(12) {
            0..4 => Op::Load(at, ordering(stream, &LOAD_ORDERINGS)),
            4..8 => Op::Store(at, new, ordering(stream, &STORE_ORDERINGS)),
            8 => Op::Swap(at, new, ordering(stream, &UPDATE_ORDERINGS)),
            9 => {
                let expected = stream.below(new as usize) as u128;
                let success = ordering(stream, &UPDATE_ORDERINGS);
                Op::Compare(at, expected, new, success, ordering(stream, &LOAD_ORDERINGS))
            }
            _ => Op::Fence(ordering(stream, &FENCE_ORDERINGS)),
        };
        let thread = stream.below(threads.len());
        threads[thread].push(op);
    }
    threads
}

#[test]
fn every_load_is_offered_exactly_the_stores_that_the_axioms_allow() {
    let mut memory = Memory::new();
    for (_, mut stream) in streams(3000) {
        let (program, idle_tasks) = (program(&mut stream), stream.below(5) as u32);
        run(&mut memory, &program, idle_tasks, &mut |count| stream.below(count));
    }
}
