//! The limits on time and on the shadow's size, which are tiny in this build.

use super::*;
use std::sync::atomic::Ordering::{Acquire, Release};

const TASKS: [TaskId; 2] = [TaskId(0), TaskId(1)];

#[test]
fn running_out_of_time_invents_no_race_and_later_ones_are_found() {
    let (mut memory, flag) = (Memory::new(), Cell { address: 64, size: 8 });
    memory.spawn(Some(TASKS[0]), TASKS[1]);
    for turn in 0..5000 {
        let (task, helper) = (TASKS[turn as usize % 2], TaskId(2 + turn));
        memory.switch_to(task);
        memory.load(flag, Acquire, turn.into(), |_| 0).unwrap();
        memory.spawn(Some(task), helper);
        memory.switch_to(helper);
        memory.write(0, 8).unwrap();
        memory.fence(Ordering::SeqCst);
        memory.switch_to(task);
        memory.join(helper);
        memory.store(flag, Release, turn.into(), (turn + 1).into()).unwrap();
    }
    assert!(memory.restarts > 4);
    let epoch = memory.epoch();
    memory.write(8, 8).unwrap();
    memory.switch_to(TASKS[0]);
    let earlier = Access { task: TASKS[1], kind: AccessKind::Write, epoch };
    assert_eq!(memory.read(8, 8).unwrap_err().earlier, earlier);
}

#[test]
fn a_full_shadow_skips_new_pages_until_a_free_makes_room() {
    let (mut memory, end) = (Memory::new(), 1 << 20);
    memory.spawn(Some(TASKS[0]), TASKS[1]);
    let mut races_at = |address, also: &dyn Fn(&mut Memory)| {
        memory.switch_to(TASKS[0]);
        also(&mut memory);
        memory.write(address, 1).unwrap();
        memory.switch_to(TASKS[1]);
        memory.read(address, 1).is_err()
    };
    assert!(races_at(0, &|memory| memory.write(0, end).unwrap()));
    assert!(!races_at(end, &|_| ()));
    assert!(races_at(end, &|memory| memory.free(4096, 4096).unwrap()));
}
