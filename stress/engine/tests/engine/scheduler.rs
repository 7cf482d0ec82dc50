//! Blocking, virtual time and the ways in which a run ends.

use crate::toy::step;
use joggle_engine::sim::{self, End};
use joggle_engine::*;
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

const GATE: ObjectId = ObjectId(1);

/// How `main` ends under twenty schedules, which must agree on that and on the text of its steps.
fn always(main: fn()) -> (End, Vec<String>, Trace) {
    let catalogue = Catalogue::default();
    let run = |seed| {
        let budget = Budget { expected: 10, hostile: 200, fair: 200 };
        let plan = Plan::seeded(Seed(seed));
        let scheduler = Scheduler::new(&plan, Detail::Trace, budget, &catalogue, |_| Rate(0));
        // SAFETY: no test lends out anything on a task's stack.
        let (scheduler, end) = unsafe { sim::run(scheduler, main) };
        let trace = scheduler.finish(Verdict::Passed, &catalogue).trace.unwrap();
        (end, trace.steps.iter().map(|step| step.text.clone()).collect::<Vec<_>>(), trace)
    };
    let first = run(0);
    for (end, steps, _) in (1..20).map(run) {
        assert_eq!((&end, &steps), (&first.0, &first.1));
    }
    first
}

/// Waits at the gate, and says whether the time ran out.
fn wait(hours: Option<u64>) -> bool {
    let until = hours.map(Duration::from_hours);
    sim::switch(|it| it.block(Wait { what: "the gate", object: GATE, until, at: None }));
    sim::with(|it| it.timed_out())
}

fn hour() -> u64 {
    sim::with(|it| it.now().as_secs() / 3600)
}

#[test]
fn timers_fire_in_order_without_any_real_wait() {
    let (end, steps, _) = always(|| {
        for hours in [3, 1, 2] {
            sim::spawn("sleeper", move || {
                assert!(wait(Some(hours)));
                step("wakes at", hour());
            });
        }
    });
    assert_eq!((end, steps.join(", ")), (End::Done, "wakes at 1, wakes at 2, wakes at 3".into()));
}

#[test]
fn a_wake_up_beats_a_timer_and_moves_no_clock() {
    let (end, steps, _) = always(|| {
        sim::spawn("sleeper", || step(if wait(Some(5)) { "times out" } else { "wakes" }, hour()));
        sim::switch(Scheduler::settle);
        sim::with(|it| it.unblock_all(GATE));
    });
    assert_eq!((end, steps), (End::Done, vec!["wakes 0".to_owned()]));
}

#[test]
fn a_task_that_nobody_wakes_is_a_hang_that_says_who_waits() {
    let (end, steps, trace) = always(|| {
        for _ in 0..2 {
            sim::spawn("sleeper", || step("wakes", wait(None).into()));
        }
        sim::switch(Scheduler::settle);
        sim::with(|it| it.unblock_one(GATE));
    });
    assert_eq!((end, steps.len()), (End::Hang, 1));
    assert!(trace.to_string().ends_with("- sleeper waits for the gate\n"), "{trace}");
}

#[test]
fn spinning_for_ever_is_a_livelock() {
    let spin = || loop {
        sim::switch(Scheduler::yield_now);
    };
    assert_eq!(always(spin).0, End::Livelock);
}

#[test]
fn spinning_on_a_stalled_task_ends_once_the_schedule_turns_fair() {
    let (end, ..) = always(|| {
        let done = Rc::new(Cell::new(false));
        let flag = Rc::clone(&done);
        sim::spawn("slow", move || {
            sim::switch(Scheduler::stall);
            flag.set(true);
        });
        while !done.get() {
            sim::switch(|it| it.before(GATE, Access::Other));
        }
    });
    assert_eq!(end, End::Done);
}

#[test]
fn a_panic_names_its_task() {
    let main = || {
        sim::spawn("doomed", || std::panic::resume_unwind(Box::new(())));
        wait(None);
    };
    assert_eq!(always(main).0, End::Panicked(TaskId(1)));
}

#[test]
fn a_stop_ends_the_run_at_once_and_leaves_the_next_run_alone() {
    let (end, steps, _) = always(|| {
        sim::spawn("later", || step("wakes", wait(Some(1)).into()));
        sim::stop(Violation::new("T", "stop", ""));
    });
    assert_eq!((end, steps), (End::Stopped(Violation::new("T", "stop", "")), Vec::new()));
    assert_eq!(always(|| {}).0, End::Done);
}

#[test]
fn a_very_long_trace_keeps_both_its_ends() {
    let mut trace = Trace::default();
    let last = 2 * Trace::MAX_STEPS as u64;
    (0..=last).for_each(|number| trace.push(Step::new(0, &crate::toy::Did("at", number), None)));
    assert!(trace.steps.len() <= Trace::MAX_STEPS);
    assert_eq!(trace.steps[0].text, "at 0");
    assert_eq!(trace.steps.last().unwrap().text, format!("at {last}"));
    assert_eq!(trace.steps.iter().filter(|step| step.text.contains("left out")).count(), 1);
}
