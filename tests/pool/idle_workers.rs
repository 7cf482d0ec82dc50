//! Spinning and sleeping workers answer new jobs and shutdown (L2, A7).

use crate::support::*;
use joggle_pool::{Patience, ShutdownMode, SubmitOptions};
use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

#[test]
fn every_worker_joins_in_when_brief_jobs_give_way_to_blocking_ones() {
    const WORKERS: usize = 4;
    const BRIEF: usize = 200;
    for spin in [Duration::ZERO, Duration::from_micros(50), Duration::MAX] {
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

#[test]
fn the_end_of_a_service_ends_its_workers_spins() {
    let ended = Latch::new(1);
    let inside = ended.clone();
    thread::spawn(move || {
        // A worker spins right after its job, so some of these rounds catch it spinning.
        for _ in 0..20 {
            let builder = sized(1, 1).spin(Duration::MAX);
            let (pool, mut wakes) = builder.clone().start(|(), _| ()).unwrap();
            let (service, mut cleaned) = builder.start_retirement(drop::<()>).unwrap();
            outcome(&pool, &mut wakes, pool.submit(()).unwrap()).unwrap();
            service.reserve().unwrap().own(()).close();
            await_some(&mut cleaned, || service.next_notice());
        }
        inside.count_down();
    });
    ended.wait();
}
