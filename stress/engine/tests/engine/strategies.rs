//! Each strategy explores, and any run that it makes can be spelled out and made again.

use crate::toy::{Bug, Op, Toy};
use joggle_engine::*;
use proptest::prelude::*;
use std::collections::BTreeSet;

pub(crate) const KINDS: [StrategyKind; 7] = {
    use StrategyKind::*;
    [Random, Pct, Pos, Drift, Surw, ByPlace, Hold]
};

fn runs(kind: StrategyKind, bug: Bug, tasks: usize) -> Vec<Run> {
    let (mut toy, workload) = (Toy::new(bug), vec![vec![Op::Add]; tasks]);
    let plan = |seed| Plan { schedule: Schedule::Strategy(kind, seed), ..Plan::seeded(seed) };
    (0..300).map(|seed| toy.run(&workload, &plan(Seed(seed)), Detail::Trace)).collect()
}

#[test]
fn each_reaches_every_order_of_three_tasks() {
    for kind in KINDS {
        let order = |run: Run| run.trace.unwrap().steps.iter().map(|step| step.thread).collect();
        let orders: BTreeSet<Vec<_>> = runs(kind, Bug::None, 3).into_iter().map(order).collect();
        assert_eq!(orders.len(), 6, "{kind:?}");
    }
}

#[test]
fn each_finds_a_race_in_some_runs_and_not_in_all() {
    for kind in KINDS.into_iter().filter(|&kind| kind != StrategyKind::Hold) {
        let found = runs(kind, Bug::LostUpdate, 2).iter().filter_map(Run::violation).count();
        assert!((5..250).contains(&found), "{kind:?} found it {found} times");
    }
}

#[test]
fn holding_finds_a_gap_between_a_load_and_its_store_most_often() {
    let found = |kind| runs(kind, Bug::LostUpdate, 2).iter().filter_map(Run::violation).count();
    let [others @ .., hold] = KINDS.map(found);
    assert!(hold > 250 && others.iter().all(|&other| hold > other), "{others:?}, {hold}");
}

#[test]
fn the_names_that_records_have_stay_the_same() {
    let names = r#"["random","pct","pos","drift","surw","by_place","hold"]"#;
    assert_eq!(serde_json::from_str::<[StrategyKind; 7]>(names).unwrap(), KINDS);
}

proptest! {
    #![proptest_config(crate::support::cases(200))]

    #[test]
    fn a_run_is_the_same_at_any_detail_and_from_its_script(seed in any::<u64>().prop_map(Seed)) {
        let mut toy = Toy::new(Bug::LostUpdate);
        let workload = toy.generate(seed);
        let quick = toy.run(&workload, &Plan::seeded(seed), Detail::Verdict);
        let traced = toy.run(&workload, &Plan::seeded(seed), Detail::Trace);
        prop_assert_eq!(quick, Run { plan: None, trace: None, ..traced.clone() });
        prop_assert_eq!(&toy.run(&workload, traced.plan.as_ref().unwrap(), Detail::Trace), &traced);
    }

    #[test]
    fn any_script_is_safe_to_run(
        script in prop::collection::vec((0..6_u32, 0..9_u64, prop_oneof![0..6_u32, any::<u32>()]), 0..30),
    ) {
        let script = script.into_iter().map(|(task, at, pick)| Choice { task, at, pick }).collect();
        let plan = Plan { schedule: Schedule::Scripted(script), ..Plan::seeded(Seed(1)) };
        let mut toy = Toy::new(Bug::None);
        let run = toy.run(&toy.generate(Seed(1)), &plan, Detail::Verdict);
        prop_assert_eq!(run.verdict, Verdict::Passed);
    }

    #[test]
    fn faults_stay_where_they_are_under_another_schedule(seed: u64, other: u64) {
        let mut toy = Toy::new(Bug::None);
        let mut faults = |schedule| {
            let plan = Plan { schedule: Schedule::Seeded(Seed(schedule)), ..Plan::seeded(Seed(seed)) };
            toy.run(&vec![vec![Op::Write, Op::Idle, Op::Write]; 3], &plan, Detail::Plan).plan.unwrap().faults
        };
        prop_assert_eq!(faults(seed), faults(other));
    }
}
