//! Peers that only run closures, with the best way back to an event loop that we could give them.
//!
//! Workers push to a shared list, which the loop takes whole. They write to a pipe only when the
//! loop has found the list empty and may be asleep.

use super::flow::{Contender, Flow, Job};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[derive(Default)]
struct Inbox {
    finished: Vec<Job>,
    asleep: bool,
}

/// Where workers leave finished jobs.
pub struct Mailbox {
    inbox: Mutex<Inbox>,
    /// Lets a spinning loop keep off the lock.
    has_mail: AtomicBool,
    bell: PipeWriter,
}

impl Mailbox {
    pub fn post(&self, job: Job) {
        let mut inbox = self.inbox.lock().unwrap();
        inbox.finished.push(job);
        self.has_mail.store(true, Relaxed);
        let asleep = std::mem::take(&mut inbox.asleep);
        drop(inbox);
        if asleep {
            (&self.bell).write_all(&[1]).expect("the pipe is writable");
        }
    }

    /// Swaps the finished jobs into `empty`. If there are none, the next one rings the bell.
    fn collect(&self, empty: &mut Vec<Job>) {
        let mut inbox = self.inbox.lock().unwrap();
        std::mem::swap(&mut inbox.finished, empty);
        self.has_mail.store(false, Relaxed);
        inbox.asleep = empty.is_empty();
    }
}

pub struct Channel<Spawn> {
    spawn: Spawn,
    /// Leaked, which spares each job a reference count.
    mailbox: &'static Mailbox,
    bell: PipeReader,
    spin: Duration,
}

impl<Spawn: Fn(Job, &'static Mailbox) + 'static> Channel<Spawn> {
    /// The loop yields for up to `spin` before it sleeps.
    pub fn boxed(spawn: Spawn, spin: Duration) -> Box<dyn Contender> {
        let (reader, bell) = std::io::pipe().expect("a pipe can be made");
        let mailbox = Mailbox { inbox: Mutex::default(), has_mail: AtomicBool::new(false), bell };
        Box::new(Self { spawn, mailbox: Box::leak(Box::new(mailbox)), bell: reader, spin })
    }
}

impl<Spawn: Fn(Job, &'static Mailbox)> Contender for Channel<Spawn> {
    fn run(&mut self, flow: &mut Flow) {
        let submit = |job| (self.spawn)(job, self.mailbox);
        flow.start().into_iter().for_each(submit);
        let mut finished = Vec::new();
        while !flow.is_done() {
            if !self.spin.is_zero() {
                let began = Instant::now();
                while !self.mailbox.has_mail.load(Relaxed) && began.elapsed() < self.spin {
                    std::thread::yield_now();
                }
            }
            self.mailbox.collect(&mut finished);
            if finished.is_empty() {
                let mut readable = [PollFd::new(self.bell.as_fd(), PollFlags::POLLIN)];
                poll(&mut readable, PollTimeout::NONE).expect("the pipe can be polled");
                self.bell.read_exact(&mut [0]).expect("the pipe is readable");
            }
            finished.drain(..).filter_map(|job| flow.observe(job)).for_each(submit);
        }
    }
}

/// The `threadpool` crate.
pub fn threadpool(workers: usize, spin: Duration) -> Box<dyn Contender> {
    let pool = threadpool::ThreadPool::new(workers);
    Channel::boxed(move |job, mailbox| pool.execute(move || mailbox.post(job.run())), spin)
}
