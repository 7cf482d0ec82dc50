//! A pool whose jobs wait at latches, and futures that are polled by hand.

use joggle_pool::stage::{Attachment, Delivery, Notice, StageHandle};
use joggle_pool::{Builder, JobContext, Pool};
use nix::poll::{PollFd, PollFlags, poll};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

/// Only a broken test waits this long.
pub const HANG: Duration = Duration::from_secs(60);

pub enum Job {
    Echo(u32),
    Panic,
    /// Says that it has begun, ignores its token until released, and then reports the token.
    Held {
        began: Sender<()>,
        release: Receiver<()>,
        cancelled: Sender<bool>,
    },
}

/// What a held job gives.
pub const HELD: u32 = u32::MAX;

pub fn perform(job: Job, context: &JobContext<'_>) -> u32 {
    match job {
        Job::Echo(value) => value,
        Job::Panic => std::panic::resume_unwind(Box::new("planted")),
        Job::Held { began, release, cancelled } => {
            let _ = began.send(());
            let _ = release.recv_timeout(HANG);
            let _ = cancelled.send(context.is_cancelled());
            HELD
        }
    }
}

/// The test's end of a held job. Dropping it releases the job.
pub struct Latch {
    began: Receiver<()>,
    release: Sender<()>,
    cancelled: Receiver<bool>,
}

pub fn held() -> (Job, Latch) {
    let (began, release, cancelled) = (channel(), channel(), channel());
    let job = Job::Held { began: began.0, release: release.1, cancelled: cancelled.0 };
    (job, Latch { began: began.1, release: release.0, cancelled: cancelled.1 })
}

impl Latch {
    pub fn await_start(&self) {
        self.began.recv_timeout(HANG).expect("the job begins");
    }

    /// Lets the job go, and says whether its token was set.
    pub fn release(self) -> bool {
        self.release.send(()).unwrap();
        self.cancelled.recv_timeout(HANG).unwrap()
    }
}

pub fn start(workers: usize, jobs: usize) -> (Pool<Job, u32>, Attachment, StageHandle<Job, u32>) {
    Builder::new().max_workers(workers).max_jobs(jobs).attach(perform).unwrap()
}

pub fn no_mailbox(notice: Notice) -> Delivery {
    panic!("{notice:?} was for nobody")
}

pub fn is_readable(attachment: &Attachment) -> bool {
    poll(&mut [PollFd::new(attachment.as_fd(), PollFlags::POLLIN)], 0_u8).unwrap() > 0
}

/// Waits as an event loop would, and fails if nothing ever announces a turn.
pub fn next_turn(attachment: &mut Attachment, deliver: impl FnMut(Notice) -> Delivery) -> usize {
    let began = Instant::now();
    attachment.wait(Some(HANG));
    assert!(began.elapsed() < HANG, "no turn was announced");
    attachment.turn(deliver)
}

/// Takes turns until `count` notices have been delivered.
pub fn collect(attachment: &mut Attachment, count: usize) -> Vec<Notice> {
    let mut notices = Vec::new();
    while notices.len() < count {
        next_turn(attachment, |notice| {
            notices.push(notice);
            Delivery::Delivered
        });
    }
    notices
}

#[derive(Default)]
pub struct Flag(pub AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// A future that is polled only when a test says so.
pub struct Task<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    woken: Arc<Flag>,
}

impl<'a, T> Task<'a, T> {
    pub fn new(future: impl Future<Output = T> + 'a) -> Self {
        Self { future: Box::pin(future), woken: Arc::new(Flag(AtomicBool::new(true))) }
    }

    /// Polls a future once, and expects it to suspend.
    pub fn suspended(future: impl Future<Output = T> + 'a) -> Self {
        let mut task = Self::new(future);
        assert!(task.poll().is_pending());
        task
    }

    /// Polls with a new waker each time, so that only the latest one counts.
    pub fn poll(&mut self) -> Poll<T> {
        self.woken = Arc::default();
        self.future.as_mut().poll(&mut Context::from_waker(&Waker::from(self.woken.clone())))
    }

    pub fn is_woken(&self) -> bool {
        self.woken.0.load(SeqCst)
    }

    pub fn await_wake(&self, attachment: &mut Attachment) {
        while !self.is_woken() {
            next_turn(attachment, no_mailbox);
        }
    }

    pub fn finish(mut self, attachment: &mut Attachment) -> T {
        loop {
            self.await_wake(attachment);
            if let Poll::Ready(value) = self.poll() {
                return value;
            }
        }
    }

    /// The result of a future that must have been woken, and must need no more turns.
    pub fn ended(mut self) -> T {
        assert!(self.is_woken());
        let Poll::Ready(value) = self.poll() else { panic!("the future is still pending") };
        value
    }
}
