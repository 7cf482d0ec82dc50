//! Deadlines in the queue and on a worker (L9).

use crate::support::*;
use joggle_pool::{JobError, SubmitOptions};
use std::task::Poll;
use std::time::{Duration, Instant};

const HOUR: Duration = Duration::from_secs(3600);

fn by(deadline: Instant) -> SubmitOptions {
    SubmitOptions { deadline: Some(deadline), ..SubmitOptions::default() }
}

#[test]
fn a_worker_expires_an_overdue_job_instead_of_running_it() {
    let (pool, mut wakes) = sized(1, 2).start(|number: u8, _| number).unwrap();
    let overdue = pool.submit_with(1, by(Instant::now())).unwrap();
    assert_eq!(outcome(&pool, &mut wakes, overdue), Err(JobError::Expired(1)));
    let timely = pool.submit_with(2, by(Instant::now() + HOUR)).unwrap();
    assert_eq!(outcome(&pool, &mut wakes, timely), Ok(2));
}

#[test]
fn the_event_loop_expires_jobs_while_every_worker_is_stuck() {
    let (pool, mut wakes) = task_pool(1, 4);
    let (_, gate) = occupy(&pool, |_| ());
    let (now, later) = (Instant::now(), Instant::now() + HOUR);
    let submit = |deadline| pool.submit_with(task(|_| ()), by(deadline)).unwrap();

    let patient = submit(later);
    assert!(woken(&mut wakes), "the loop must learn of its first timeout");
    let overdue = submit(now);
    assert!(woken(&mut wakes), "the loop must learn of an earlier timeout");
    assert_eq!(pool.next_deadline(), Some(now));

    assert_eq!(pool.expire(), 1);
    assert!(woken(&mut wakes));
    assert!(matches!(pool.take_now(overdue), Ok(Poll::Ready(Err(JobError::Expired(_))))));
    assert_eq!(pool.next_deadline(), Some(later));
    pool.cancel(patient).unwrap();
    assert_eq!(pool.next_deadline(), None);
    gate.open();
}

#[test]
fn a_running_jobs_deadline_only_trips_its_token() {
    let (pool, mut wakes) = task_pool(1, 1);
    let mut allowance = Duration::from_millis(1);
    // On a busy machine the job may expire before it starts, which is not the case under test.
    let (deadline, seen) = loop {
        let deadline = Instant::now() + allowance;
        let outstay = task(|job| {
            while !job.is_cancelled() {
                assert!(job.deadline().unwrap().elapsed() < HANG);
                std::thread::yield_now();
            }
            (job.deadline(), Instant::now())
        });
        let id = pool.submit_with(outstay, by(deadline)).unwrap();
        match outcome(&pool, &mut wakes, id) {
            Err(JobError::Expired(_)) if allowance < HANG => allowance *= 4,
            ended => break (deadline, ended.unwrap()),
        }
    };
    assert_eq!(seen.0, Some(deadline));
    assert!(seen.1 >= deadline, "the token was set early");
}
