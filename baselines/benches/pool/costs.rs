//! What the pool costs apart from the cells: other operations, large tables, and light loads.

use crate::peers;
use crate::rig::flow::{Contender, Flow, Load};
use crate::rig::ours::Ours;
use crate::rig::series::{Series, cpu_time, quantile};
use criterion::{Criterion, SamplingMode};
use joggle_pool::Builder;
use serde::Serialize;
use std::sync::mpsc;
use std::thread::sleep;
use std::time::{Duration, Instant};

#[derive(Serialize)]
pub struct Figure {
    pub name: String,
    pub value: f64,
    pub unit: &'static str,
}

/// Runs what criterion's filter selects, and keeps each median.
struct Costs<'a> {
    criterion: &'a mut Criterion,
    figures: Vec<Figure>,
}

pub fn run(criterion: &mut Criterion) -> Vec<Figure> {
    let mut costs = Costs { criterion, figures: Vec::new() };
    costs.operations();
    costs.table_sizes();
    costs.light_loads();
    costs.figures
}

impl Costs<'_> {
    /// Takes samples from what `prepare` makes. Each is a time in nanoseconds for every one of
    /// `names`, and criterion follows the first.
    fn measure<const N: usize, Sample: FnMut() -> [f64; N]>(
        &mut self,
        names: [&str; N],
        unit: &'static str,
        prepare: impl Fn() -> Sample,
    ) {
        let (mut sampler, mut samples) = (None, Vec::new());
        let mut group = self.criterion.benchmark_group("costs");
        group.sampling_mode(SamplingMode::Flat).measurement_time(Duration::from_secs(2));
        group.bench_function(names[0], |bencher| {
            let sample = sampler.get_or_insert_with(&prepare);
            bencher.iter_custom(|rounds| {
                let from = samples.len();
                samples.extend((0..rounds).map(|_| sample()));
                let nanos: f64 = samples[from..].iter().map(|sample| sample[0]).sum();
                Duration::from_nanos(nanos as u64)
            });
        });
        group.finish();
        for (column, name) in names.into_iter().enumerate().filter(|_| !samples.is_empty()) {
            let value = quantile(samples.iter().map(|sample| sample[column]), 0.5);
            self.figures.push(Figure { name: name.to_owned(), value, unit });
        }
    }

    fn operations(&mut self) {
        self.measure(["submit and cancel a queued job"], "ns", || {
            let block = |until: Option<mpsc::Receiver<()>>| until.map(|until| until.recv());
            let builder = Builder::new().max_workers(1);
            let (pool, _) = builder.start(move |input, _| block(input)).expect("the pool starts");
            // Fields drop in order, so the worker is released before it is joined.
            let (release, until) = mpsc::channel();
            pool.submit(Some(until)).expect("it has room");
            let held = (release, pool);
            move || {
                let (_release, pool) = &held;
                each(1000, || drop(pool.cancel(pool.submit(None).expect("it has room"))))
            }
        });
        self.measure(["reserve, drop and clean up an owner"], "ns", || {
            let builder = Builder::new().max_workers(1);
            let (service, mut wakes) = builder.start_retirement(drop::<u64>).expect("it starts");
            move || {
                each(20_000, || {
                    loop {
                        match service.reserve() {
                            Ok(permit) => return drop(permit.own(0)),
                            Err(_) => drop(wakes.wait(None).map(|mut turn| turn.linger())),
                        }
                    }
                })
            }
        });
        self.measure(["start and drop a default pool"], "ns", || {
            || each(10, || drop(Builder::new().start(|(), _| ()).expect("the pool starts")))
        });
    }

    fn table_sizes(&mut self) {
        let names = [
            "no-op job, max_jobs 1,000",
            "no-op job, max_jobs 30,000",
            "no-op job, max_jobs 1,000,000",
            "no-op job, max_jobs 1,000,000, all in flight",
        ];
        self.measure(names, "ns", || {
            let sizes = [(1000, 1000), (30_000, 1000), (1_000_000, 1000), (1_000_000, 1_000_000)];
            let mut all = sizes.map(|(max_jobs, in_flight)| {
                let ours = Ours::boxed(Builder::new().max_workers(2).max_jobs(max_jobs));
                Series::new(ours, Load { in_flight, file: None })
            });
            move || all.each_mut().map(|series| series.slice().wall)
        });
    }

    fn light_loads(&mut self) {
        let ours = || Ours::boxed(Builder::new());
        self.measure(["a job each millisecond", "the same on tokio"], "ns of CPU a job", || {
            let mut pair = [ours(), peers::tokio(4)];
            move || pair.each_mut().map(|contender| trickle(&mut **contender))
        });
        self.measure(["idle for 100 ms", "the same with no pool"], "ns of CPU", || {
            move || {
                let mut pool = ours();
                pool.run(&mut Flow::new(Load { in_flight: 64, file: None }, 10_000));
                let with = idle();
                drop(pool);
                [with, idle()]
            }
        });
    }
}

/// The time of one of `count` calls.
fn each(count: u32, mut call: impl FnMut()) -> [f64; 1] {
    let began = Instant::now();
    (0..count).for_each(|_| call());
    [began.elapsed().as_nanos() as f64 / f64::from(count)]
}

fn trickle(contender: &mut dyn Contender) -> f64 {
    const JOBS: u32 = 20;
    let before = cpu_time();
    for _ in 0..JOBS {
        contender.run(&mut Flow::new(Load { in_flight: 1, file: None }, 1));
        sleep(Duration::from_millis(1));
    }
    ((cpu_time() - before) / JOBS).as_nanos() as f64
}

/// The process's CPU time across a sleep, most of which is the cost of the sleep itself.
fn idle() -> f64 {
    sleep(Duration::from_millis(10));
    let before = cpu_time();
    sleep(Duration::from_millis(100));
    (cpu_time() - before).as_nanos() as f64
}
