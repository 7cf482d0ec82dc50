//! Workloads that version 0.1.0 stored in its records still open and run.

use joggle_baselines::alloc::Instrumented;
use joggle_engine::{Detail, Plan, Seed, Subject, Verdict};
use joggle_pool_lab::{HostKind, Lab, Workload};
use serde_json::{Value, from_str, from_value, json};

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

#[test]
fn every_operation_and_drill_of_version_1_runs() {
    let read = |text| from_str::<Value>(text).unwrap();
    let drills: Vec<Value> = from_str(include_str!("data/drills-1.json")).unwrap();
    let scripts = drills.into_iter().map(|drill| json!({ "drill": drill })).chain([
        json!({ "services": read(include_str!("data/services-1.json")) }),
        json!({ "stage": read(include_str!("data/stage-1.json")) }),
    ]);
    let mut lab = Lab::new(HostKind::Sim, Vec::new());
    for script in scripts {
        let stored = json!({ "faults": [["eintr", 10]], "pipe_capacity": 1, "script": script });
        let workload: Workload = from_value(stored).unwrap();
        assert_eq!(lab.validate(&workload), Ok(()));
        let run = lab.run(&workload, &Plan::seeded(Seed(1)), Detail::Verdict);
        assert!(run.verdict == Verdict::Passed && run.steps > 0, "{script}: {:?}", run.verdict);
    }
}
