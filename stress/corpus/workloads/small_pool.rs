//! A pool of three workers that runs eight jobs, on the threads and locks of its parent module.

use super::sync::{Arc, Condvar, Mutex, mpsc};
use super::thread;
use std::collections::VecDeque;

#[derive(Default)]
struct Queue {
    jobs: VecDeque<u32>,
    closed: bool,
}

pub fn run() {
    let shared = Arc::new((Mutex::new(Queue::default()), Condvar::new()));
    let (results, answers) = mpsc::channel();
    let workers = [(); 3].map(|()| {
        let (shared, results) = (shared.clone(), results.clone());
        thread::spawn(move || {
            let (queue, changed) = &*shared;
            let is_idle = |queue: &mut Queue| queue.jobs.is_empty() && !queue.closed;
            let next =
                || changed.wait_while(queue.lock().unwrap(), is_idle).unwrap().jobs.pop_front();
            std::iter::from_fn(next).for_each(|job| results.send(job * job).unwrap());
        })
    });
    let (queue, changed) = &*shared;
    for job in 1..=8 {
        queue.lock().unwrap().jobs.push_back(job);
        changed.notify_one();
    }
    assert_eq!((0..8).map(|_| answers.recv().unwrap()).sum::<u32>(), 204);
    queue.lock().unwrap().closed = true;
    changed.notify_all();
    workers.into_iter().for_each(|worker| worker.join().unwrap());
}
