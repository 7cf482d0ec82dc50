//! What throughput does not show: the wait behind a blocked job, and the CPU of light loads.

use crate::contenders::{self, Each, OURS};
use crate::rig::contender::Contender;
use crate::rig::job::{Job, Load, Output};
use crate::rig::series::{cpu_time, quantile};
use criterion::{Criterion, SamplingMode};
use serde::Serialize;
use std::thread::sleep;
use std::time::{Duration, Instant};

#[derive(Serialize)]
pub struct Cost {
    pub name: &'static str,
    pub samples: usize,
    pub p50_us: Each<f64>,
    pub p99_us: Each<f64>,
}

type Sampler = fn(&mut dyn Contender) -> Duration;

/// Takes the samples that criterion's filter selects, from each contender in turn.
pub fn run(criterion: &mut Criterion) -> Vec<Cost> {
    let samplers: [(&str, Sampler); 3] = [
        ("wait behind a blocked job", wait_behind_a_blocked_job),
        ("CPU a job, at one a millisecond", cpu_of_a_sparse_job),
        ("CPU in 20 ms of idling", cpu_while_idle),
    ];
    let mut group = criterion.benchmark_group("costs");
    group.sampling_mode(SamplingMode::Flat);
    let mut costs = Vec::new();
    for (name, sample) in samplers {
        let (mut all, mut samples) = (None, Vec::new());
        group.bench_function(name, |bencher| {
            let all = all.get_or_insert_with(contenders::start);
            let mut round = || {
                let times = all.each_mut().map(|contender| sample(&mut **contender));
                samples.push(times.map(|time| time.as_secs_f64() * 1e6));
                times[OURS]
            };
            bencher.iter_custom(|rounds| (0..rounds).map(|_| round()).sum());
        });
        let at = |share| std::array::from_fn(|it| quantile(samples.iter().map(|s| s[it]), share));
        costs.extend(all.map(|_| Cost {
            name,
            samples: samples.len(),
            p50_us: at(0.5),
            p99_us: at(0.99),
        }));
    }
    group.finish();
    costs
}

fn run_no_ops(contender: &mut dyn Contender) {
    contender.run(Load { tasks: 8, job: Job::Nothing, rare_job: None }, 500);
}

/// Straight after a stream of quick jobs, one job blocks and another is submitted behind it. Gives
/// the time until the second starts, which an idle worker should see to at once.
fn wait_behind_a_blocked_job(contender: &mut dyn Contender) -> Duration {
    run_no_ops(contender);
    let submitted = Instant::now();
    match contender.run_together(&[Job::Sleep(Duration::from_millis(2)), Job::Clock])[1] {
        Output::Time(started) => started - submitted,
        _ => unreachable!("a clock job gives a time"),
    }
}

/// Jobs too far apart for a spin to pay.
fn cpu_of_a_sparse_job(contender: &mut dyn Contender) -> Duration {
    const JOBS: u32 = 20;
    let before = cpu_time();
    for _ in 0..JOBS {
        contender.run_together(&[Job::Nothing]);
        sleep(Duration::from_millis(1));
    }
    (cpu_time() - before) / JOBS
}

/// Includes the last spin, and the cost of the sleep itself.
fn cpu_while_idle(contender: &mut dyn Contender) -> Duration {
    run_no_ops(contender);
    let before = cpu_time();
    sleep(Duration::from_millis(20));
    cpu_time() - before
}
