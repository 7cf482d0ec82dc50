//! The eight cells: four loads on two sizes of pool, with every contender taking turns in each.

use crate::rig::channel::threadpool;
use crate::rig::flow::{Contender, FILE_BYTES, Load};
use crate::rig::ours::Ours;
use crate::rig::series::{Series, quantile};
use crate::{peers, variants};
use criterion::{Criterion, SamplingMode, Throughput};
use joggle_pool::Builder;
use serde::Serialize;
use std::fs::File;
use std::io::Write;
use std::time::Duration;

/// Criterion is told the time of this many of our jobs as the time of one round.
const JOBS_REPORTED: u64 = 1000;

/// What a contender's figures are for.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The pool at its default settings.
    Ours,
    /// The pool used in another way.
    Variant,
    /// A peer whose loop sleeps when it has nothing to do.
    Peer,
    /// A peer whose loop has been given a spin like the pool's.
    SpinningPeer,
}

fn contenders(workers: usize) -> Vec<(&'static str, Role, Box<dyn Contender>)> {
    let builder = Builder::new().max_workers(workers);
    let spin = Duration::from_micros(50);
    vec![
        ("joggle", Role::Ours, Ours::boxed(builder.clone())),
        ("tokio", Role::Peer, peers::tokio(workers)),
        ("blocking", Role::Peer, peers::blocking(workers)),
        ("threadpool", Role::Peer, threadpool(workers, Duration::ZERO)),
        ("rayon", Role::Peer, peers::rayon(workers, Duration::ZERO)),
        ("threadpool, spinning", Role::SpinningPeer, threadpool(workers, spin)),
        ("rayon, spinning", Role::SpinningPeer, peers::rayon(workers, spin)),
        ("joggle, unbatched", Role::Variant, variants::unbatched(builder.clone())),
        ("joggle, async", Role::Variant, variants::staged(builder.clone())),
        ("joggle, no spin", Role::Variant, Ours::boxed(builder.spin(Duration::ZERO))),
    ]
}

/// One contender's medians in one cell.
#[derive(Serialize)]
pub struct Figures {
    pub name: &'static str,
    pub role: Role,
    pub slices: usize,
    pub jobs_per_second: f64,
    pub cpu_ns_per_job: f64,
    pub p50_us: f64,
    pub p99_us: f64,
}

impl Figures {
    fn of(name: &'static str, role: Role, series: &Series) -> Self {
        let micros = || series.latencies.iter().map(|latency| latency.as_secs_f64() * 1e6);
        Self {
            name,
            role,
            slices: series.costs.len(),
            jobs_per_second: 1e9 / series.median().wall,
            cpu_ns_per_job: series.median().cpu,
            p50_us: quantile(micros(), 0.5),
            p99_us: quantile(micros(), 0.99),
        }
    }
}

#[derive(Serialize)]
pub struct Cell {
    pub name: String,
    pub contenders: Vec<Figures>,
}

impl Cell {
    /// The fastest contender in any of `roles`.
    pub fn fastest(&self, roles: &[Role]) -> &Figures {
        let entrants = self.contenders.iter().filter(|figures| roles.contains(&figures.role));
        let fastest = entrants.max_by(|a, b| a.jobs_per_second.total_cmp(&b.jobs_per_second));
        fastest.expect("every role is filled")
    }

    /// Our rate over that of the fastest contender in any of `roles`.
    pub fn ratio(&self, roles: &[Role]) -> f64 {
        self.fastest(&[Role::Ours]).jobs_per_second / self.fastest(roles).jobs_per_second
    }
}

/// A file in the page cache.
fn scratch_file() -> &'static File {
    let mut file = tempfile::tempfile().expect("a temporary file can be made");
    file.write_all(&vec![7; FILE_BYTES]).expect("the temporary file is writable");
    Box::leak(Box::new(file))
}

/// Runs the cells that criterion's filter selects.
pub fn run(criterion: &mut Criterion) -> Vec<Cell> {
    let file = Some(scratch_file());
    let loads = [("noop", 1, None), ("noop", 64, None), ("noop", 1024, None), ("pread", 64, file)];
    let mut group = criterion.benchmark_group("pool");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(JOBS_REPORTED));
    let mut cells = Vec::new();
    for workers in [2, 8] {
        for (work, in_flight, file) in loads {
            let name = format!("{work}-{in_flight}-on-{workers}");
            let mut field = None;
            group.bench_function(&name, |bencher| {
                let field = field.get_or_insert_with(|| enter(workers, Load { in_flight, file }));
                bencher.iter_custom(|rounds| (0..rounds).map(|_| round(field)).sum());
            });
            cells.extend(field.map(|field| {
                let figures = field.iter().map(|(name, role, run)| Figures::of(name, *role, run));
                Cell { name, contenders: figures.collect() }
            }));
        }
    }
    group.finish();
    cells
}

type Entrant = (&'static str, Role, Series);

fn enter(workers: usize, load: Load) -> Vec<Entrant> {
    let all = contenders(workers).into_iter();
    all.map(|(name, role, contender)| (name, role, Series::new(contender, load))).collect()
}

/// Gives each contender a slice, with a different one going first each time, and reports ours.
fn round(field: &mut [Entrant]) -> Duration {
    let first = field[0].2.costs.len();
    let mut ours = Duration::ZERO;
    for turn in first..first + field.len() {
        let (_, role, series) = &mut field[turn % field.len()];
        let cost = series.slice();
        if *role == Role::Ours {
            ours = Duration::from_secs_f64(cost.wall * JOBS_REPORTED as f64 / 1e9);
        }
    }
    ours
}
