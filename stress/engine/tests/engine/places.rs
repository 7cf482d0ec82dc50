//! Profiles, and the strategies that go by the places in a program's code.

use Access::{Change, Look};
use joggle_engine::*;
use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Op {
    /// A place, and the object that is read or written there.
    Read(u64, u64),
    Write(u64, u64),
    /// Starts the next task.
    Spawn,
    Join(u32),
}
use Op::{Join, Read, Spawn, Write};

/// The operations of each task. Only the first is running at the start.
type Program = Vec<Vec<Op>>;

#[derive(Debug, PartialEq)]
struct Ran {
    /// Each read and write as its task and its place, in order.
    order: Vec<(u32, u64)>,
    /// The places that had no scheduling point.
    skipped: BTreeSet<u64>,
    profile: Option<Profile>,
    plan: Plan,
}

fn run(program: &Program, schedule: Schedule, guide: Guide) -> Ran {
    let (plan, catalogue) = (Plan { schedule, ..Plan::seeded(Seed(0)) }, Catalogue::default());
    let budget = Budget { expected: 20, hostile: u64::MAX, fair: 0 };
    let mut it = Scheduler::guided(&plan, Detail::Plan, budget, guide, &catalogue, |_| Rate(0));
    let mut left: Vec<_> = program.iter().map(|ops| ops.iter()).collect();
    let (mut pending, mut has_ended) = (vec![None; program.len()], vec![false; program.len()]);
    let (mut order, mut skipped) = (Vec::new(), BTreeSet::new());
    let end_of = |task: u32| ObjectId(u64::MAX - u64::from(task));
    let mut next = Next::Run(it.spawn(""));
    while let Next::Run(me) = next {
        order.extend(pending[me.index()].take().map(|place| (me.0, place)));
        match left[me.index()].next() {
            Some(&op @ (Read(place, object) | Write(place, object))) => {
                let access = if matches!(op, Read(..)) { Look } else { Change };
                pending[me.index()] = Some(place);
                if it.reach(PlaceId(place), ObjectId(object), access) {
                    next = it.before(ObjectId(object), access);
                } else {
                    skipped.insert(place);
                    it.go_on();
                }
            }
            Some(Spawn) => drop(it.spawn("")),
            Some(&Join(task)) => {
                it.join(TaskId(task));
                if !has_ended[task as usize] {
                    next = it.block(Wait { what: "", object: end_of(task), until: None, at: None });
                }
            }
            None => {
                has_ended[me.index()] = true;
                it.unblock_all(end_of(me.0));
                next = it.exit();
            }
        }
    }
    assert_eq!(next, Next::Done);
    let profile = it.take_profile();
    Ran { order, skipped, profile, plan: it.finish(Verdict::Passed, &catalogue).plan.unwrap() }
}

fn profile(program: &Program) -> Arc<Profile> {
    Arc::new(run(program, Schedule::Scripted(Vec::new()), Guide::Make).profile.unwrap())
}

/// Runs that are guided by `profile`, from the seeds below `count`.
fn runs(program: &Program, profile: &Arc<Profile>, kind: StrategyKind, count: u64) -> Vec<Ran> {
    let run = |seed| run(program, Schedule::Strategy(kind, Seed(seed)), Guide::Use(profile));
    (0..count).map(run).collect()
}

/// A first task that starts these, and does nothing else.
fn side_by_side(tasks: Vec<Vec<Op>>) -> Program {
    [vec![vec![Spawn; tasks.len()]], tasks].concat()
}

#[test]
fn a_place_is_private_unless_its_object_is_written_and_nothing_orders_its_users() {
    let [own, handed_on, constant, raced, after_spawn] = [1, 2, 3, 4, 5];
    let program = vec![
        vec![Write(20, handed_on), Spawn, Write(50, after_spawn), Join(1), Write(23, handed_on)],
        vec![Write(10, own), Write(21, handed_on), Spawn, Read(30, constant), Read(40, raced)],
        vec![Read(31, constant), Write(41, raced), Read(51, after_spawn)],
    ];
    let runs = runs(&program, &profile(&program), StrategyKind::Random, 40);
    let skipped: BTreeSet<_> = runs.into_iter().map(|ran| Vec::from_iter(ran.skipped)).collect();
    assert_eq!(skipped, [vec![], vec![10, 20, 21, 23, 30, 31]].into());
}

#[test]
fn a_profile_that_is_wrong_rules_out_no_order() {
    let with_objects = |[a, b]: [u64; 2]| {
        side_by_side(vec![vec![Write(1, a), Write(2, a)], vec![Write(3, b), Write(4, b)]])
    };
    let runs = runs(&with_objects([1, 1]), &profile(&with_objects([1, 2])), StrategyKind::Pos, 400);
    assert!(runs.iter().any(|ran| ran.skipped.len() == 4));
    assert_eq!(runs.into_iter().map(|ran| ran.order).collect::<BTreeSet<_>>().len(), 6);
}

#[test]
fn surw_makes_each_order_equally_likely_where_a_random_walk_does_not() {
    let program = side_by_side(vec![vec![Write(1, 1); 9], vec![Read(2, 1)]]);
    let is_even = |kind| {
        let mut counts = BTreeMap::new();
        for ran in runs(&program, &profile(&program), kind, 2_000) {
            *counts.entry(ran.order).or_insert(0) += 1;
        }
        counts.len() == 10 && counts.values().all(|count| (150..250).contains(count))
    };
    assert!(is_even(StrategyKind::Surw));
    assert!(!is_even(StrategyKind::Random));
}

#[test]
fn by_place_stops_a_crowd_between_two_stores_as_often_as_a_pair() {
    let found = |kind, setters| {
        let mut tasks = vec![vec![Write(1, 1), Write(2, 2)]; setters];
        tasks.push(vec![Read(3, 1), Read(4, 2)]);
        // The reader starts last, and the others can run in the meantime.
        tasks.insert(0, [Write(5, 1), Spawn].repeat(setters + 1));
        let program = tasks;
        let sees_half = |ran: &&Ran| {
            let first = |place| ran.order.iter().position(|step| step.1 == place);
            first(1) < first(3) && first(4) < first(2)
        };
        runs(&program, &profile(&program), kind, 400).iter().filter(sees_half).count()
    };
    let [pair, crowd] = [2, 50].map(|setters| found(StrategyKind::ByPlace, setters));
    assert!(pair > 20 && crowd > 20, "{pair}, {crowd}");
    assert!(found(StrategyKind::Pos, 50) < 5);
}

fn any_program() -> impl Strategy<Value = Program> {
    let op = (0..12_u64, 1..12_u64, any::<bool>())
        .prop_map(|(place, object, writes)| if writes { Write } else { Read }(place, object));
    prop::collection::vec(prop::collection::vec(op, 0..6), 1..5).prop_map(side_by_side)
}

proptest! {
    #![proptest_config(crate::support::cases(200))]

    #[test]
    fn a_script_repeats_a_guided_run_without_its_profile(
        program in any_program(),
        profiled in any_program(),
        kind in prop::sample::select(&crate::strategies::KINDS[..]),
        seed: u64,
    ) {
        let schedule = Schedule::Strategy(kind, Seed(seed));
        let guided = || run(&program, schedule.clone(), Guide::Use(&profile(&profiled)));
        let first = guided();
        prop_assert_eq!(&guided(), &first);
        prop_assert_eq!(run(&program, first.plan.schedule, Guide::None).order, first.order);
    }
}
