//! Random calls, drops and retirements: every call that is left gets its own result.

use crate::support::*;
use joggle_pool::stage::Reason;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::num::NonZeroUsize;
use std::task::Poll;

#[derive(Debug, Clone)]
enum Step {
    Call { owner: usize },
    Drop { call: usize },
    Poll { call: usize },
    Replace { owner: usize },
    Turn,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (0..3_usize).prop_map(|owner| Step::Call { owner }),
        1 => (0..8_usize).prop_map(|call| Step::Drop { call }),
        3 => (0..8_usize).prop_map(|call| Step::Poll { call }),
        1 => (0..3_usize).prop_map(|owner| Step::Replace { owner }),
        3 => Just(Step::Turn),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn every_call_ends_with_its_own_result(
        slots in 1..4_usize,
        quota in 1..3_usize,
        steps in prop::collection::vec(step(), 0..60),
    ) {
        let (_pool, mut attachment, stage) = start(1, slots);
        attachment.set_quota(NonZeroUsize::new(quota).unwrap());
        let mut owners = [(); 3].map(|()| stage.new_owner());
        let mut calls = Vec::new();
        for (step, value) in steps.into_iter().zip(0..) {
            match step {
                Step::Call { owner } => {
                    let handle = owners[owner].handle();
                    calls.push(Task::suspended(async move {
                        let result = handle.call(Job::Echo(value)).await;
                        let due = if handle.is_retired() { Err(Reason::Retired) } else { Ok(value) };
                        assert_eq!(result.map_err(|error| error.reason), due);
                    }));
                }
                Step::Drop { call } if call < calls.len() => drop(calls.remove(call)),
                Step::Poll { call } if calls.get_mut(call).is_some_and(|it| it.poll().is_ready()) => {
                    calls.remove(call);
                }
                Step::Replace { owner } => owners[owner] = stage.new_owner(),
                _ => drop(attachment.turn(no_mailbox)),
            }
        }
        loop {
            calls.retain_mut(|call| !call.is_woken() || call.poll() == Poll::Pending);
            if calls.is_empty() {
                break;
            }
            next_turn(&mut attachment, no_mailbox);
        }
    }
}
