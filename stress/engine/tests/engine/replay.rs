//! A record, on the code that it was made from and on code that has changed since.

use crate::support::Lab;
use crate::toy::{Bug, MOST_TASKS, Toy};
use joggle_engine::campaign::ReplayError;
use joggle_engine::replay::replay;
use joggle_engine::{Json, Record, Verdict};
use serde_json::json;

#[test]
fn the_same_code_takes_the_same_steps() {
    let lab = Lab::new(Bug::LostUpdate);
    let finding = lab.campaign().run().findings.remove(0);
    let record = crate::support::record_of(&finding);
    let replayed = lab.launcher.replay(&record).unwrap();
    assert_eq!((replayed.fits, replayed.searched), (true, 0));
    assert_eq!(replayed.verdict, Verdict::Broke(record.violation()));
    assert_eq!(replayed.trace, finding.trace);
}

#[test]
fn a_bug_that_has_moved_is_found_again_and_the_same_way_each_time() {
    let record = Lab::new(Bug::LostUpdate).record();
    let again = || replay(&mut Toy::new(Bug::LostUpdateMoved), &record).unwrap();
    let replayed = again();
    assert!(!replayed.fits && replayed.searched > 0, "{replayed:?}");
    assert_eq!(replayed.verdict, Verdict::Broke(record.violation()));
    assert_eq!(again(), replayed);
}

#[test]
fn a_mended_bug_passes_only_after_a_search() {
    let replayed = replay(&mut Toy::new(Bug::None), &Lab::new(Bug::LostUpdate).record()).unwrap();
    assert_eq!((replayed.verdict, replayed.fits), (Verdict::Passed, false));
    assert!(replayed.searched > 1000, "{}", replayed.searched);
}

#[test]
fn a_failure_that_no_simulation_has_is_tried_on_real_threads() {
    let lab = Lab::new(Bug::LostUpdateOnlyOnRealThreads);
    let record = lab.record();
    let replayed = lab.launcher.replay(&record).unwrap();
    assert_eq!((record.digest, replayed.exact), (None, false));
    assert_eq!(replayed.verdict, Verdict::Broke(record.violation()));
}

#[test]
fn a_wrong_workload_is_bad_input_and_names_its_key() {
    let lab = Lab::new(Bug::LostUpdate);
    let record = lab.record();
    for (workload, words) in [
        (json!([["Add"], ["Add", "Jump"]]), "workload[1][1]: unknown variant `Jump`"),
        (json!("tasks"), "workload: invalid type"),
        (json!(vec![["Add"]; MOST_TASKS + 1]), "workload: it has too many tasks"),
    ] {
        let workload = Json::of(&workload).unwrap();
        let error = lab.launcher.replay(&Record { workload, ..record.clone() }).unwrap_err();
        assert!(matches!(&error, ReplayError::BadRecord(why) if why.starts_with(words)), "{error}");
    }
}
