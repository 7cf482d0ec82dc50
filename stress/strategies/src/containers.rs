//! Programs that share a container under a lock.

use crate::shared::{Condvar, Mutex, run};
use std::collections::VecDeque;

/// A consumer lets go of the lock between seeing an item and taking it.
pub(crate) fn bounded_buffer() {
    const CAPACITY: usize = 2;
    #[derive(Default)]
    struct State {
        items: usize,
        waiting_producers: usize,
        waiting_consumers: usize,
    }
    #[derive(Default)]
    struct Buffer {
        state: Mutex<State>,
        has_room: Condvar,
        has_item: Condvar,
    }
    fn produce(buffer: &Buffer) {
        for _ in 0..4 {
            let mut state = buffer.state.lock().unwrap();
            state.waiting_producers += 1;
            state = buffer.has_room.wait_while(state, |it| it.items == CAPACITY).unwrap();
            state.waiting_producers -= 1;
            state.items += 1;
            if state.waiting_consumers > 0 {
                buffer.has_item.notify_one();
            }
        }
    }
    fn consume(buffer: &Buffer) {
        for _ in 0..4 {
            let mut state = buffer.state.lock().unwrap();
            state.waiting_consumers += 1;
            state = buffer.has_item.wait_while(state, |it| it.items == 0).unwrap();
            state.waiting_consumers -= 1;
            drop(state);
            let mut state = buffer.state.lock().unwrap();
            assert!(state.items > 0);
            state.items -= 1;
            if state.waiting_producers > 0 {
                buffer.has_room.notify_one();
            }
        }
    }
    run(Buffer::default(), &[produce, produce, consume, consume]);
}

/// A sender and a receiver that are meant to take turns, but skip a turn that is not theirs.
#[derive(Default)]
struct Turns {
    items: VecDeque<usize>,
    is_receivers_turn: bool,
}

fn send(turns: &Mutex<Turns>, items: std::ops::Range<usize>) {
    for item in items {
        let mut turns = turns.lock().unwrap();
        if !turns.is_receivers_turn {
            turns.items.push_back(item);
            turns.is_receivers_turn = true;
        }
    }
}

fn receive(turns: &Mutex<Turns>, count: usize) {
    for expected in 0..count {
        let mut turns = turns.lock().unwrap();
        if turns.is_receivers_turn {
            assert_eq!(turns.items.pop_front(), Some(expected));
            turns.is_receivers_turn = false;
        }
    }
}

/// The receiver expects the number of its own turn, though either side may have skipped one.
pub(crate) fn circular_buffer() {
    run(Mutex::default(), &[|turns| send(turns, 0..7), |turns| receive(turns, 7)]);
}

/// The same with twenty turns, and a first item that is sent out of turn.
pub(crate) fn queue() {
    fn send_all(turns: &Mutex<Turns>) {
        turns.lock().unwrap().items.push_back(0);
        send(turns, 1..20);
    }
    run(Mutex::default(), &[send_all, |turns| receive(turns, 20)]);
}

/// A flag says that something has been pushed, and not that it is still there.
pub(crate) fn stack() {
    #[derive(Default)]
    struct Stack {
        items: Vec<u32>,
        has_had_item: bool,
    }
    fn push(stack: &Mutex<Stack>) {
        for item in 0..10 {
            let mut stack = stack.lock().unwrap();
            stack.items.push(item);
            stack.has_had_item = true;
        }
    }
    fn pop(stack: &Mutex<Stack>) {
        for _ in 0..10 {
            let mut stack = stack.lock().unwrap();
            assert!(!stack.has_had_item || stack.items.pop().is_some());
        }
    }
    run(Mutex::default(), &[push, pop]);
}

/// JDK 1.4's `StringBuffer.append` reads its argument's length and text under separate locks.
pub(crate) fn string_buffer() {
    fn rewrite(source: &Mutex<String>) {
        source.lock().unwrap().clear();
        source.lock().unwrap().push_str("abc");
    }
    fn append(source: &Mutex<String>) {
        let copy = Mutex::new(String::new());
        let mut copy = copy.lock().unwrap();
        let length = source.lock().unwrap().len();
        let source = source.lock().unwrap();
        assert!(length <= source.len());
        copy.push_str(&source[..length]);
    }
    run(Mutex::new("abc".to_owned()), &[rewrite, append]);
}
