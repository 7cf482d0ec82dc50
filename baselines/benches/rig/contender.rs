//! The pools under comparison, each awaited from tasks on a single-threaded tokio runtime.

use super::job::{Job, Load, Output};
use joggle_pool::stage::{Driver, StageHandle, Tokio};
use joggle_pool::{Builder, Pool};
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, LocalSet, spawn_blocking, spawn_local};

/// How many threads every pool has.
pub const WORKERS: usize = 4;

/// A pool together with the runtime that awaits it.
pub trait Contender {
    /// Has `load.tasks` tasks await jobs until `jobs` have run.
    fn run(&mut self, load: Load, jobs: usize);

    /// Submits `jobs` in order, each from a task of its own, and gives their outputs.
    fn run_together(&mut self, jobs: &[Job]) -> Vec<Output>;
}

/// A runtime that can also wait for sockets and timers, as a server's must.
fn runtime() -> Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(WORKERS).build().expect("the runtime starts")
}

/// The bodies of the tasks of one run, which share a count of the jobs.
fn task_bodies<F: Future<Output = Output>>(
    load: Load,
    jobs: usize,
    call: impl Fn(Job) -> F + Clone,
) -> impl Iterator<Item = impl Future<Output = ()>> {
    let started = Arc::new(AtomicUsize::new(0));
    std::iter::repeat_n((started, call), load.tasks).map(move |(started, call)| async move {
        while let Some(index) = Some(started.fetch_add(1, Relaxed)).filter(|&index| index < jobs) {
            black_box(call(load.job(index)).await);
        }
    })
}

async fn join_all<T>(tasks: impl Iterator<Item = JoinHandle<T>>) -> Vec<T> {
    let mut outputs = Vec::new();
    for task in tasks.collect::<Vec<_>>() {
        outputs.push(task.await.expect("the task ran"));
    }
    outputs
}

struct Joggle {
    driver: Driver<Tokio>,
    stage: StageHandle<Job, Output>,
    runtime: Runtime,
    _pool: Pool<Job, Output>,
}

pub fn joggle(builder: Builder) -> Box<dyn Contender> {
    let started = builder.max_workers(WORKERS).attach(|job: Job, _| job.run());
    let (_pool, attachment, stage) = started.expect("the pool starts");
    let runtime = runtime();
    let driver = runtime.block_on(async { Driver::tokio(attachment) }).expect("it registers");
    Box::new(Joggle { driver, stage, runtime, _pool })
}

impl Joggle {
    /// The stage's futures are not `Send`, so its tasks are local ones.
    fn run_tasks<F: Future + 'static>(&mut self, tasks: impl Iterator<Item = F>) -> Vec<F::Output> {
        let local = LocalSet::new();
        let all = self.driver.run_until(local.run_until(join_all(tasks.map(spawn_local))));
        self.runtime.block_on(all).expect("the reactor works")
    }
}

impl Contender for Joggle {
    fn run(&mut self, load: Load, jobs: usize) {
        let stage = self.stage.clone();
        self.run_tasks(task_bodies(load, jobs, move |job| call(&stage, job)));
    }

    fn run_together(&mut self, jobs: &[Job]) -> Vec<Output> {
        let stage = self.stage.clone();
        self.run_tasks(jobs.iter().map(|&job| call(&stage, job)))
    }
}

fn call(stage: &StageHandle<Job, Output>, job: Job) -> impl Future<Output = Output> + use<> {
    let call = stage.call(job);
    async { call.await.expect("the job ran") }
}

/// A pool whose futures are `Send`, so that its users have ordinary tasks.
struct Peer<Call> {
    runtime: Runtime,
    call: Call,
}

pub fn peer<F: Future<Output = Output> + Send + 'static>(
    call: impl Fn(Job) -> F + Copy + Send + 'static,
) -> Box<dyn Contender> {
    Box::new(Peer { runtime: runtime(), call })
}

pub fn tokio() -> Box<dyn Contender> {
    peer(|job| async move { spawn_blocking(move || job.run()).await.expect("the job ran") })
}

impl<Call, F> Contender for Peer<Call>
where
    Call: Fn(Job) -> F + Copy + Send + 'static,
    F: Future<Output = Output> + Send + 'static,
{
    fn run(&mut self, load: Load, jobs: usize) {
        self.runtime.block_on(join_all(task_bodies(load, jobs, self.call).map(tokio::spawn)));
    }

    fn run_together(&mut self, jobs: &[Job]) -> Vec<Output> {
        self.runtime.block_on(join_all(jobs.iter().map(|&job| tokio::spawn((self.call)(job)))))
    }
}
