//! A subject with a choice of bugs: some tasks add to a counter and write to a log.

use joggle_engine::sim::{self, End};
use joggle_engine::*;
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const WRITE: SiteId = SiteId(0);
const OVERLAP: ProbeId = ProbeId(0);
const COUNTER: ObjectId = ObjectId(1);
pub const MOST_TASKS: usize = 4;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Bug {
    None,
    /// An add is a load and then a store.
    LostUpdate,
    /// That bug, after an edit that moves every scheduling point.
    LostUpdateMoved,
    /// That bug, on a host whose interleaving no seed fixes.
    LostUpdateOnRealThreads,
    /// The same, and no simulation has it.
    LostUpdateOnlyOnRealThreads,
    /// The reverse: real threads never have it.
    LostUpdateOnlyInSimulation,
    /// A write gives up at its second failure in a row.
    ImpatientWrite,
    /// The rest strike at [`Op::Rare`].
    Abort,
    Exit,
    Freeze,
    /// It takes three seconds, with scheduling points all the way.
    Slow,
    Diverge,
    /// The process is killed if it can remove this file, so only once.
    KilledOnce(PathBuf),
    /// Likewise, but it aborts.
    AbortsOnce(PathBuf),
}

impl Bug {
    fn is_on_real_threads(&self) -> bool {
        matches!(self, Self::LostUpdateOnRealThreads | Self::LostUpdateOnlyOnRealThreads)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    Add,
    Write,
    Idle,
    Rare,
}

/// The operations of each task.
pub type Workload = Vec<Vec<Op>>;

#[derive(Hash)]
pub struct Did(pub &'static str, pub u64);

impl Display for Did {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

impl Event for Did {}

pub fn step(what: &'static str, value: u64) {
    sim::with(|scheduler| scheduler.step(&Did(what, value), || None));
}

pub struct Toy {
    bug: Bug,
    catalogue: Catalogue,
}

impl Toy {
    pub fn new(bug: Bug) -> Self {
        let site = |name: &str, kind: &str| SiteInfo { name: name.into(), kind: kind.into() };
        let sites = vec![site("log.write", "eintr"), site("log.open", "descriptors")];
        Self {
            bug,
            catalogue: Catalogue {
                sites,
                probes: vec!["overlap".into()],
                extents: vec!["counter".into()],
            },
        }
    }
}

impl Subject for Toy {
    type Workload = Workload;

    fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    fn generate(&self, seed: Seed) -> Workload {
        let stream = &mut Stream::new(seed, Purpose::Workload);
        let mut task = || (0..6).map(|_| *stream.pick(&[Op::Add, Op::Write, Op::Idle])).collect();
        let mut tasks: Workload = (0..3).map(|_| task()).collect();
        tasks.extend(stream.one_in(25).then(|| vec![Op::Rare]));
        tasks
    }

    fn scenario(&self, _: Seed) -> String {
        "toy".to_owned()
    }

    fn validate(&self, tasks: &Workload) -> Result<(), String> {
        if tasks.len() > MOST_TASKS { Err("it has too many tasks".to_owned()) } else { Ok(()) }
    }

    fn simpler(&self, tasks: &Workload, nth: usize) -> Option<Workload> {
        let mut simpler = tasks.clone();
        if let Some(nth) = nth.checked_sub(tasks.len()) {
            let places = |(task, ops): (usize, &Vec<_>)| (0..ops.len()).map(move |op| (task, op));
            let (task, op) = tasks.iter().enumerate().flat_map(places).nth(nth)?;
            simpler[task].remove(op);
        } else {
            simpler.remove(nth);
        }
        Some(simpler)
    }

    fn is_repeatable(&self) -> bool {
        !self.bug.is_on_real_threads() && self.bug != Bug::LostUpdateOnlyInSimulation
    }

    fn simulate(&mut self, tasks: &Workload, plan: &Plan, detail: Detail) -> Run {
        match self.bug {
            Bug::LostUpdateOnlyOnRealThreads => Self::new(Bug::None).run(tasks, plan, detail),
            Bug::LostUpdateOnlyInSimulation => Self::new(Bug::LostUpdate).run(tasks, plan, detail),
            _ => self.run(tasks, plan, detail),
        }
    }

    fn effort(&self) -> Effort {
        Effort { tries: 60, runs: 2_000, steps: 100_000, ..Effort::default() }
    }

    fn run(&mut self, tasks: &Workload, plan: &Plan, detail: Detail) -> Run {
        let budget = Budget { expected: 30, hostile: 500, fair: 500 };
        let scheduler = Scheduler::new(plan, detail, budget, &self.catalogue, |_| Rate(24));
        let world = Rc::new(World { bug: self.bug.clone(), counter: Cell::new(0) });
        let (shared, work) = (Rc::clone(&world), tasks.clone());
        let main = move || {
            for (number, ops) in work.into_iter().enumerate() {
                let world = Rc::clone(&shared);
                sim::spawn(format!("task {number}"), move || {
                    ops.into_iter().for_each(|op| world.perform(op));
                });
            }
        };
        // SAFETY: the tasks share nothing but `world`, which is on the heap.
        let (scheduler, end) = unsafe { sim::run(scheduler, main) };
        let adds = tasks.iter().flatten().filter(|&&op| op == Op::Add).count() as u64;
        let verdict = match end {
            End::Done if world.counter.get() == adds => Verdict::Passed,
            End::Done => Verdict::Broke(Violation::new("T1", "lost-update", "An add was lost.")),
            End::Stopped(violation) => Verdict::Broke(violation),
            other => Verdict::LabFailed(format!("{other:?}")),
        };
        scheduler.finish(verdict, &self.catalogue)
    }
}

struct World {
    bug: Bug,
    counter: Cell<u64>,
}

impl World {
    fn perform(&self, op: Op) {
        match op {
            Op::Add => self.add(),
            Op::Write => self.write(),
            Op::Idle => {
                sim::switch(Scheduler::yield_now);
                step("idles", 0);
            }
            Op::Rare => self.misbehave(),
        }
    }

    fn add(&self) {
        use Bug::{LostUpdate, LostUpdateMoved};
        let before = self.counter.get();
        for _ in 0..if self.bug == LostUpdateMoved { 3 } else { 1 } {
            sim::switch(|scheduler| scheduler.before(COUNTER, Access::Look));
        }
        let loaded = self.counter.get();
        if loaded != before {
            sim::with(|scheduler| scheduler.probe(OVERLAP));
        }
        if matches!(self.bug, LostUpdate | LostUpdateMoved) || self.bug.is_on_real_threads() {
            step("loads", loaded);
            sim::switch(|scheduler| scheduler.before(COUNTER, Access::Change));
        }
        self.counter.set(loaded + 1);
        step("stores", loaded + 1);
        sim::with(|scheduler| scheduler.measure(ExtentId(0), loaded + 1));
        sim::with(Scheduler::end_call);
    }

    fn write(&self) {
        let mut failures = 0;
        // A sweep fails every write from some point on, so even a patient writer has a limit.
        while failures < 4 && sim::with(|scheduler| scheduler.fires(WRITE)) {
            failures += 1;
            step("is interrupted", failures);
            if failures == 2 && self.bug == Bug::ImpatientWrite {
                sim::stop(Violation::new("T2", "lost-write", "A write was given up."));
            }
        }
        step("writes", 0);
    }

    fn misbehave(&self) {
        static EVER: AtomicU64 = AtomicU64::new(0);
        match &self.bug {
            Bug::Abort => {
                eprintln!("the toy gives up");
                std::process::abort()
            }
            Bug::Exit => std::process::exit(0),
            Bug::Freeze => loop {
                std::thread::park();
            },
            Bug::Slow => (0..100).for_each(|_| {
                std::thread::sleep(std::time::Duration::from_millis(30));
                sim::switch(Scheduler::yield_now);
            }),
            Bug::Diverge => step("remembers", EVER.fetch_add(1, Relaxed)),
            Bug::KilledOnce(token) if std::fs::remove_file(token).is_ok() => {
                nix::sys::signal::raise(nix::sys::signal::SIGKILL).unwrap();
            }
            Bug::AbortsOnce(token) if std::fs::remove_file(token).is_ok() => std::process::abort(),
            _ => {}
        }
    }
}

#[test]
#[ignore = "the other tests start this as their worker process"]
fn worker() {
    if campaign::is_worker() {
        campaign::serve(Toy::new).unwrap();
    }
}
