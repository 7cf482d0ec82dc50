//! Shrinking reaches the least case, and keeps its cause.

use crate::toy::{Bug, Op, Toy, Workload};
use joggle_engine::shrink::{Case, Search};
use joggle_engine::*;

/// The first hundred failures of `bug`, shrunk and checked against a run of their own.
fn shrunk(bug: Bug) -> Vec<Case<Workload>> {
    let mut toy = Toy::new(bug);
    let shrink = |seed| {
        let workload = toy.generate(seed);
        let first = toy.run(&workload, &Plan::seeded(seed), Detail::Verdict);
        let violation = first.violation()?;
        let wanted = |other: &Violation| other.same_cause(violation);
        let mut search = Search::new(&mut toy, &wanted);
        let case = search.attempt(&workload, &Plan::seeded(seed)).unwrap();
        let case = search.shrink(case);
        let last = toy.run(&case.workload, &case.plan, Detail::Verdict);
        assert_eq!((last.violation(), last.steps), (Some(violation), case.steps));
        Some(case)
    };
    (0..).map(Seed).filter_map(shrink).take(100).collect()
}

#[test]
fn a_race_shrinks_to_two_operations_and_no_fault() {
    for case in shrunk(Bug::LostUpdate) {
        assert_eq!(case.workload, [[Op::Add], [Op::Add]]);
        assert_eq!(case.plan.faults, Faults::Scripted(Vec::new()));
        assert!(
            matches!(&case.plan.schedule, Schedule::Scripted(few) if few.len() <= 2),
            "{case:?}"
        );
    }
}

#[test]
fn a_bug_in_error_handling_shrinks_to_its_faults_and_no_switch() {
    for case in shrunk(Bug::ImpatientWrite) {
        assert!(case.workload.concat().iter().all(|&op| op == Op::Write), "{case:?}");
        assert!(matches!(&case.plan.faults, Faults::Scripted(two) if two.len() == 2), "{case:?}");
        assert_eq!(case.plan.schedule, Schedule::Scripted(Vec::new()));
        assert_eq!(case.steps, 2, "{case:?}");
    }
}

#[test]
fn a_failure_of_another_cause_does_not_count() {
    let mut toy = Toy::new(Bug::LostUpdate);
    let workload = toy.generate(Seed(1));
    let mut search = Search::new(&mut toy, &|violation| violation.cause == "lost-write");
    assert!(search.find(&workload, &Plan::seeded(Seed(1)), 100, true).is_none());
    assert_eq!(search.runs(), 101);
}
