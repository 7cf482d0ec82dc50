//! A stream of brief jobs is left to one worker, which must not hold the others back (L2).

use crate::support::*;
use joggle_pool::{Patience, ShutdownMode, SubmitOptions};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

#[test]
fn every_worker_joins_in_when_brief_jobs_give_way_to_blocking_ones() {
    const WORKERS: usize = 4;
    const BRIEF: usize = 200;
    // With the shortest spin, one brief job is enough to take the lead.
    for spin in [Duration::from_nanos(1), Duration::from_micros(50)] {
        let meet = |meeting: Option<Latch>| {
            if let Some(meeting) = meeting {
                meeting.count_down();
                meeting.wait();
            }
        };
        let builder = sized(WORKERS, BRIEF + WORKERS).spin(spin);
        let (pool, mut wakes) = builder.start(move |input, _| meet(input)).unwrap();
        for _ in 0..20 {
            let meeting = Latch::new(WORKERS);
            let mut inputs = VecDeque::from(vec![None; BRIEF]);
            inputs.extend(vec![Some(meeting); WORKERS]);
            let mut ids = Vec::new();
            pool.submit_batch(&mut inputs, SubmitOptions::default(), &mut ids).unwrap();
            for id in ids {
                assert!(outcome(&pool, &mut wakes, id).is_ok());
            }
        }
        pool.shutdown(ShutdownMode::Drain, &Patience::until(Instant::now() + HANG)).unwrap();
    }
}
