//! Generated scripts are valid, can be stored, and shrink to nothing.

use joggle_abi::Fault;
use joggle_abi::pool::Terms;
use joggle_engine::Seed;
use joggle_promises::{PoolProfile, Script};
use serde_json::json;

fn profile() -> PoolProfile {
    let terms = Terms { promises: u32::MAX, exceptions: 0, patience_nanos: 1, jobs_panic: true };
    PoolProfile::new(terms, &[Fault::Spawn])
}

#[test]
fn every_script_is_valid_and_any_way_of_shrinking_it_ends() {
    for seed in 0..300 {
        let mut script = Script::generate(&profile(), Seed(seed));
        let stored = serde_json::to_string(&script).unwrap();
        assert_eq!(serde_json::from_str::<Script>(&stored).unwrap(), script);
        for round in 0.. {
            assert!(round < 500, "{stored}");
            assert_eq!(script.validate(), Ok(()), "{stored}");
            let tries = (0..=(seed as usize + round) % 40).rev();
            let Some(simpler) = tries.into_iter().find_map(|nth| script.simpler(nth)) else {
                break;
            };
            script = simpler;
        }
        let lines = script.lines(&profile());
        assert_eq!(lines, ["let pool = without_faults(|| Pool::start(1));", "drop(pool);"]);
    }
}

#[test]
fn a_stored_script_past_the_limits_is_refused() {
    let job = |number| json!({ "submit": { "number": number } });
    for (workers, ops, words) in [
        (0, json!([]), "workers"),
        (1, json!([job(26)]), "each job"),
        (1, json!([job(1), { "thread": [job(1)] }]), "each job"),
        (1, json!(vec![json!({ "thread": [] }); 4]), "threads"),
    ] {
        let script = json!({ "workers": workers, "spares_start": false, "ops": ops });
        let why = serde_json::from_value::<Script>(script).unwrap().validate().unwrap_err();
        assert!(why.contains(words), "{why}");
    }
}
