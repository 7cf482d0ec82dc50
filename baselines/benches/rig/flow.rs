//! The work that every contender does: a closed loop that keeps a number of jobs in flight.

use std::fs::File;
use std::hint::black_box;
use std::num::NonZeroU32;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

const BLOCK: usize = 4096;

/// The least size of a file that jobs read from.
pub const FILE_BYTES: usize = 256 * BLOCK;

/// One job in this many has its latency taken. A prime, so that it favours no place in a batch.
const STAMP_EVERY: usize = 61;

/// A pool together with the event loop that its users would write.
pub trait Contender {
    /// Submits the jobs of `flow` and observes them, all on this thread, until it is done.
    fn run(&mut self, flow: &mut Flow);
}

/// What the jobs do, and how many there are at a time.
#[derive(Clone, Copy)]
pub struct Load {
    pub in_flight: usize,
    /// Each job reads 4 KiB of this. With none, it does nothing.
    pub file: Option<&'static File>,
}

struct Read {
    file: &'static File,
    offset: u64,
    buffer: [u8; BLOCK],
}

/// Goes to a worker and comes back, as an owned buffer would.
pub struct Job {
    read: Option<Box<Read>>,
    /// How often it has run since it was submitted.
    runs: u32,
    /// Which of the flow's timestamps is this job's, if its latency is being taken.
    stamp: Option<NonZeroU32>,
}

impl Job {
    /// The worker's part.
    #[inline]
    pub fn run(mut self) -> Self {
        if let Some(read) = &mut self.read {
            read.file.read_exact_at(&mut read.buffer, read.offset).expect("the file is readable");
        }
        self.runs += 1;
        black_box(self)
    }
}

/// A fixed number of jobs, each submitted when an earlier one has been observed.
#[derive(Default)]
pub struct Flow {
    first: Vec<Job>,
    unsubmitted: usize,
    unobserved: usize,
    stamps: Vec<Instant>,
    /// From submission to observation, for a sample of the jobs.
    pub latencies: Vec<Duration>,
}

impl Flow {
    /// `jobs` must be at least the number in flight.
    pub fn new(load: Load, jobs: usize) -> Self {
        let job = |index| {
            let offset = (index * BLOCK % FILE_BYTES) as u64;
            let read = load.file.map(|file| Box::new(Read { file, offset, buffer: [0; BLOCK] }));
            Job { read, runs: 0, stamp: None }
        };
        Self {
            first: (0..load.in_flight).map(job).collect(),
            unsubmitted: jobs - load.in_flight,
            unobserved: jobs,
            stamps: Vec::with_capacity(jobs / STAMP_EVERY + 1),
            latencies: Vec::with_capacity(jobs / STAMP_EVERY + 1),
        }
    }

    /// The jobs to begin with.
    pub fn start(&mut self) -> Vec<Job> {
        std::mem::take(&mut self.first)
    }

    /// Takes a finished job, and gives the one to submit in its place.
    #[inline]
    pub fn observe(&mut self, mut job: Job) -> Option<Job> {
        assert_eq!(std::mem::take(&mut job.runs), 1, "a job must run once");
        if let Some(stamp) = job.stamp.take() {
            self.latencies.push(self.stamps[stamp.get() as usize - 1].elapsed());
        }
        self.unobserved -= 1;
        self.unsubmitted = self.unsubmitted.checked_sub(1)?;
        if self.unsubmitted.is_multiple_of(STAMP_EVERY) {
            self.stamps.push(Instant::now());
            job.stamp = NonZeroU32::new(self.stamps.len() as u32);
        }
        Some(job)
    }

    pub fn is_done(&self) -> bool {
        self.unobserved == 0
    }
}
