//! The jobs that every contender runs.

use std::fs::{self, Metadata};
use std::hint::black_box;
use std::io::Write;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// One blocking call.
#[derive(Clone, Copy)]
pub enum Job {
    Nothing,
    Stat(&'static Path),
    /// Opens a file, reads all of it and closes it.
    Read(&'static Path),
    /// Mixes a number this many times.
    Compute(u32),
    Sleep(Duration),
    /// Reports when it started.
    Clock,
}

/// What a job gives back to its task.
#[allow(dead_code, reason = "outputs are only moved between threads and dropped")]
pub enum Output {
    Nothing,
    Metadata(Metadata),
    Bytes(Vec<u8>),
    Number(u64),
    Time(Instant),
}

impl Job {
    pub fn run(self) -> Output {
        match self {
            Self::Nothing => Output::Nothing,
            Self::Stat(path) => Output::Metadata(fs::metadata(path).expect("the file exists")),
            Self::Read(path) => Output::Bytes(fs::read(path).expect("the file is readable")),
            Self::Compute(rounds) => {
                Output::Number((0..rounds).fold(black_box(1), |x: u64, _| {
                    (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                }))
            }
            Self::Sleep(time) => {
                sleep(time);
                Output::Nothing
            }
            Self::Clock => Output::Time(Instant::now()),
        }
    }

    /// A fixed amount of computing that takes about `time` on this machine.
    pub fn computing_for(time: Duration) -> Self {
        const ROUNDS: u32 = 100_000;
        let trials = (0..50).map(|_| {
            let began = Instant::now();
            black_box(Self::Compute(ROUNDS).run());
            began.elapsed()
        });
        let fastest = trials.min().expect("there were trials");
        Self::Compute((f64::from(ROUNDS) * time.div_duration_f64(fastest)) as u32)
    }
}

/// A 4 KiB file in the page cache.
pub fn small_file() -> NamedTempFile {
    let mut file = NamedTempFile::new().expect("a temporary file can be made");
    file.write_all(&[7; 4096]).expect("the temporary file is writable");
    file
}

/// Tasks that each await one job after another.
#[derive(Clone, Copy)]
pub struct Load {
    pub tasks: usize,
    pub job: Job,
    /// Takes the place of one job in every [`Load::PERIOD`].
    pub rare_job: Option<Job>,
}

impl Load {
    pub const PERIOD: usize = 500;

    pub fn job(&self, index: usize) -> Job {
        self.rare_job.filter(|_| index % Self::PERIOD == Self::PERIOD / 2).unwrap_or(self.job)
    }
}
