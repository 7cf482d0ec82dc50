//! Programs in which many threads do the same, and one that does something else sees the bug.

use crate::shared::{Int, Mutex, Role, run};

/// So many threads of the first role, and then so many of the second.
fn crowd<S>(first: (usize, Role<S>), second: (usize, Role<S>)) -> Vec<Role<S>> {
    [vec![first.1; first.0], vec![second.1; second.0]].concat()
}

/// The checker sees one of two stores without the other.
fn reorder(setters: usize) {
    let set: Role<(Int, Int)> = |(a, b)| {
        a.set(1);
        b.set(-1);
    };
    let check: Role<(Int, Int)> = |(a, b)| {
        assert!((a.get() == 0 && b.get() == 0) || (a.get() == 1 && b.get() == -1));
    };
    run(Default::default(), &crowd((setters, set), (1, check)));
}

pub(crate) fn reorder_3() {
    reorder(2);
}

pub(crate) fn reorder_10() {
    reorder(9);
}

pub(crate) fn reorder_100() {
    reorder(99);
}

#[derive(Default)]
struct Stages {
    first_lock: Mutex<()>,
    /// Writers read it under the other lock too.
    first: Int,
    second: Mutex<i32>,
}

/// A reader comes after some writer's first stage, and before every writer's second.
fn two_stages(writers: usize, readers: usize) {
    let write: Role<Stages> = |stages| {
        let guard = stages.first_lock.lock().unwrap();
        stages.first.set(1);
        drop(guard);
        let mut second = stages.second.lock().unwrap();
        *second = stages.first.get() + 1;
    };
    let read: Role<Stages> = |stages| {
        let guard = stages.first_lock.lock().unwrap();
        if stages.first.get() == 0 {
            return;
        }
        let first = stages.first.get();
        drop(guard);
        let second = *stages.second.lock().unwrap();
        assert_eq!(second, first + 1);
    };
    run(Stages::default(), &crowd((writers, write), (readers, read)));
}

pub(crate) fn twostage() {
    two_stages(1, 1);
}

pub(crate) fn twostage_50() {
    two_stages(40, 10);
}

pub(crate) fn twostage_100() {
    two_stages(99, 1);
}

/// Seven threads change a counter under another lock than the one that checks it.
pub(crate) fn wronglock() {
    type State = (Int, [Mutex<()>; 2]);
    let check: Role<State> = |(counter, [lock, _])| {
        let _guard = lock.lock().unwrap();
        let before = counter.get();
        counter.add_in_two_steps(1);
        assert_eq!(counter.get(), before + 1);
    };
    let change: Role<State> = |(counter, [_, lock])| {
        let _guard = lock.lock().unwrap();
        counter.add_in_two_steps(1);
    };
    run(State::default(), &crowd((1, check), (7, change)));
}
