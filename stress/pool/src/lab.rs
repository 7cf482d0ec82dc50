//! Connects the subjects and the hosts to the engine.

use crate::catalogue::{Extent, Rates, sites};
use crate::hosts::{Conditions, HostKind, LabHost, Native, PROCESS_ID, Sim, lock};
use crate::workload::{Script, Workload};
use crate::{diagnosis, drills, services, stage};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{
    Catalogue, Detail, Faults, Plan, Purpose, Run, Seed, Stream, Subject, Verdict, Violation,
};
use joggle_scenarios::Scenario;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

/// A failed run leaks all that it owns, so the process is replaced after this many: some tens of
/// megabytes. A long run counts as one more for each [`SMALL_RUN`] in its size.
const MOST_FAILURES: u64 = 2000;
const SMALL_RUN: u64 = 200;
/// The process is also replaced when leaked pools hold this much, as a few large ones can.
const MOST_POOL_BYTES: usize = 64 << 20;

/// The first real panic of the run under way. Injected panics bypass the hook.
static PANIC: Mutex<Option<Verdict>> = Mutex::new(None);
static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

static ARMED: Once = Once::new();

/// The pool as a [`Subject`] of the engine.
pub struct Lab {
    scenarios: Vec<Scenario>,
    catalogue: Catalogue,
    failures: u64,
    host: HostKind,
    memory_checks: bool,
}

impl Lab {
    /// Takes over the process's failpoints and panic hook. Generating a workload needs a scenario.
    pub fn new(host: HostKind, scenarios: Vec<Scenario>) -> Self {
        catch_real_panics();
        let catalogue = crate::catalogue::catalogue();
        Self { scenarios, catalogue, failures: 0, host, memory_checks: true }
    }

    /// Says whether a simulated load may read a stale value, as it may by default.
    pub fn with_memory_checks(self, memory_checks: bool) -> Self {
        Self { memory_checks, ..self }
    }

    fn draw(&self, seed: Seed) -> (&Scenario, Stream) {
        let mut stream = Stream::new(seed, Purpose::Workload);
        let weights = self.scenarios.iter().map(|scenario| scenario.weight.into());
        (&self.scenarios[stream.weighted(weights).unwrap_or(0)], stream)
    }

    /// Whether a run has the memory model. It costs a sixth of a run's time and most bugs do not
    /// need it, so half of the seeds do without.
    fn is_weak(&self, plan: &Plan) -> bool {
        let does_without = matches!(plan.faults, Faults::Seeded(it) if it.0.count_ones() % 2 == 1);
        self.memory_checks && !does_without
    }

    /// Runs a workload on `On`. A drill always runs on the simulated host.
    pub fn run_on<On: LabHost>(&mut self, workload: &Workload, plan: &Plan, detail: Detail) -> Run {
        // This calls the pool, so it is done inside the first run, where a crash is a finding.
        ARMED.call_once(|| {
            services::prepare_foreign_ids();
            sites::arm_failpoints().expect("`return` is an action that `fail` knows");
        });
        let conditions = Conditions {
            plan,
            detail,
            catalogue: &self.catalogue,
            budget: workload.budget(),
            rates: Rates::new(&workload.faults).with_stale_reads(self.is_weak(plan)),
            pipe_capacity: workload.pipe_capacity,
            swallow_wake: workload.swallow_wake,
            uptime: workload.uptime,
        };
        let mut run = match workload.script.clone() {
            Script::Services(script) => On::execute(conditions, || services::run::<On>(script)),
            Script::Stage(script) => On::execute(conditions, || stage::run::<On>(script)),
            Script::Drill(drill) => drills::execute(conditions, drill),
        };
        run.coverage.extents[Extent::Steps as usize] = run.steps;
        run.coverage.extents[Extent::Uptime as usize] = workload.uptime;
        if HAS_PANICKED.load(Ordering::Acquire) {
            HAS_PANICKED.store(false, Ordering::Relaxed);
            run.verdict = lock(&PANIC).take().unwrap_or(run.verdict);
        }
        if run.verdict != Verdict::Passed {
            // Real threads that were left asleep would be counted in the next run.
            self.failures +=
                if On::IS_SIMULATED { 1 + workload.size() / SMALL_RUN } else { MOST_FAILURES };
        }
        run
    }
}

/// Installs a hook that fails the run on any real panic, even one that the pool goes on to catch.
fn catch_real_panics() {
    let loud = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        let _masked = alloc::enter(Mode::Masked);
        // The `fork` drill expects panics, and judges them itself.
        if PROCESS_ID.get() != 0 {
            return;
        }
        let place = info.location().map_or("", |location| location.file());
        let line = info.location().map_or(0, |location| location.line());
        let what = format!("panicked at {place}:{line}: {}", info.payload_as_str().unwrap_or("?"));
        if joggle_engine::campaign::says_out_of_memory(&what) {
            joggle_engine::campaign::give_up("the lab ran out of memory as a thread started");
        }
        let is_own = is_lab_source(place);
        let verdict = match is_own {
            true => Verdict::LabFailed(format!("the lab {what}")),
            false => Verdict::Broke(Violation::new("L7", "panic", format!("The pool {what}."))),
        };
        // Print the lab's own panic too, in case the process dies before it can report.
        if !HAS_PANICKED.swap(true, Ordering::AcqRel) && is_own {
            loud(info);
        }
        lock(&PANIC).get_or_insert(verdict);
    }));
}

/// Whether a source file is this crate's or the engine's, in the workspace or in a package.
fn is_lab_source(file: &str) -> bool {
    let package = file.rsplit_once("/src/").and_then(|(folder, _)| folder.rsplit('/').next());
    file.starts_with(file!().trim_end_matches("lab.rs"))
        || package.is_some_and(|name| name == "engine" || name.starts_with("joggle-engine"))
}

impl Subject for Lab {
    type Workload = Workload;

    fn source_folders(&self) -> Vec<std::path::PathBuf> {
        vec![concat!(env!("CARGO_MANIFEST_DIR"), "/../..").into()]
    }

    fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    fn generate(&self, seed: Seed) -> Workload {
        let (scenario, mut stream) = self.draw(seed);
        Workload::generate(scenario, &mut stream)
    }

    fn scenario(&self, seed: Seed) -> String {
        self.draw(seed).0.name.clone()
    }

    fn validate(&self, workload: &Workload) -> Result<(), String> {
        workload.check()
    }

    fn simpler(&self, workload: &Workload, nth: usize) -> Option<Workload> {
        workload.simpler(nth)
    }

    #[inline] // As `serve` is.
    fn run(&mut self, workload: &Workload, plan: &Plan, detail: Detail) -> Run {
        match self.host {
            HostKind::Sim => self.run_on::<Sim>(workload, plan, detail),
            HostKind::Native => self.run_on::<Native>(workload, plan, detail),
        }
    }

    fn is_repeatable(&self) -> bool {
        self.host == HostKind::Sim
    }

    #[inline]
    fn simulate(&mut self, workload: &Workload, plan: &Plan, detail: Detail) -> Run {
        self.run_on::<Sim>(workload, plan, detail)
    }

    fn diagnose(&mut self, workload: &Workload, plan: &Plan) -> Vec<String> {
        diagnosis::notes(plan, |plan, detail| self.simulate(workload, plan, detail))
    }

    fn is_spent(&self) -> bool {
        self.failures >= MOST_FAILURES || alloc::counts().live_bytes > MOST_POOL_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::is_lab_source;

    #[test]
    fn a_panic_is_blamed_on_its_package_and_not_on_the_folders_above() {
        let installed = |package| format!("/home/engineer/registry/src/index/{package}/src/lib.rs");
        assert!(is_lab_source(file!()) && is_lab_source("stress/engine/src/strategy/pct.rs"));
        assert!(is_lab_source(&installed("joggle-engine-0.1.0")));
        assert!(!is_lab_source(&installed("joggle-pool-0.1.0")));
    }
}
