//! Containers whose fast paths take no lock.

use crate::shared::{Int, Mutex, run};

const NONE: i32 = -1;

/// A free list of three nodes, which count as taken while their link is [`NONE`].
struct FreeList {
    head: Int,
    length: Int,
    links: [Int; 3],
    owners: [Int; 3],
}

impl FreeList {
    fn take(&self) -> usize {
        loop {
            if self.length.get() <= 1 {
                continue;
            }
            let node = self.head.get();
            let link = &self.links[node as usize];
            let next = link.swap(NONE);
            if next == NONE {
                continue;
            }
            if self.head.compare_exchange(node, next).is_ok() {
                self.length.add(-1);
                return node as usize;
            }
            link.swap(next);
        }
    }

    fn give_back(&self, node: usize) {
        let mut head = self.head.get();
        self.links[node].set(head);
        while let Err(newer) = self.head.compare_exchange(head, node as i32) {
            head = newer;
            self.links[node].set(head);
        }
        self.length.add(1);
    }

    fn use_twice(&self, me: i32) {
        for _ in 0..2 {
            let node = self.take();
            self.owners[node].set(me);
            assert_eq!(self.owners[node].get(), me);
            self.give_back(node);
        }
    }
}

/// Dmitry Vyukov's SafeStack: two threads get the same node, after at least five preemptions.
pub(crate) fn safe_stack() {
    let (links, owners) = ([1, 2, NONE].map(Int::new), Default::default());
    let list = FreeList { head: Int::new(0), length: Int::new(3), links, owners };
    run(list, &[|it| it.use_twice(0), |it| it.use_twice(1), |it| it.use_twice(2)]);
}

/// Cilk's deque. Its owner works at the tail, and takes the lock only when a thief may be near.
#[derive(Default)]
struct Deque {
    head: Int,
    tail: Int,
    /// How many of the slots are in use. It doubles when they are full.
    capacity: Int,
    slots: [Int; 8],
    lock: Mutex<()>,
    /// How often each job has been done.
    done: [Int; 4],
}

impl Deque {
    fn slot(&self, position: i32) -> &Int {
        &self.slots[(position % self.capacity.get()) as usize]
    }

    fn push(&self, job: i32) {
        let tail = self.tail.get();
        // The bug: a thief moves the head before it reads its slot, so one slot must be left spare.
        if tail < self.head.get() + self.capacity.get() {
            self.slot(tail).set(job);
            return self.tail.set(tail + 1);
        }
        let _guard = self.lock.lock().unwrap();
        let mut jobs: Vec<_> = (self.head.get()..tail).map(|at| self.slot(at).get()).collect();
        jobs.push(job);
        self.capacity.set(self.capacity.get() * 2);
        self.slots.iter().zip(&jobs).for_each(|(slot, &job)| slot.set(job));
        self.head.set(0);
        self.tail.set(jobs.len() as i32);
    }

    fn try_pop(&self) -> Option<i32> {
        let last = self.tail.get() - 1;
        self.tail.set(last);
        if self.head.get() <= last {
            return Some(self.slot(last).get());
        }
        self.tail.set(last + 1);
        None
    }

    fn pop(&self) -> Option<i32> {
        self.try_pop().or_else(|| {
            let _guard = self.lock.lock().unwrap();
            self.try_pop()
        })
    }

    fn steal(&self) -> Option<i32> {
        let _guard = self.lock.lock().unwrap();
        let first = self.head.get();
        self.head.set(first + 1);
        if first < self.tail.get() {
            return Some(self.slot(first).get());
        }
        self.head.set(first);
        None
    }

    fn perform(&self, job: Option<i32>) {
        if let Some(job) = job {
            self.done[job as usize].add_in_two_steps(1);
        }
    }
}

/// CHESS's work-stealing queue: the owner overwrites the slot that a thief is about to read.
pub(crate) fn work_steal_queue() {
    fn thief(deque: &Deque) {
        (0..2).for_each(|_| deque.perform(deque.steal()));
    }
    fn owner(deque: &Deque) {
        for job in [0, 2] {
            deque.push(job);
            deque.push(job + 1);
            deque.perform(deque.pop());
        }
        (0..2).for_each(|_| deque.perform(deque.pop()));
    }
    let deque = run(Deque { capacity: Int::new(2), ..Deque::default() }, &[thief, owner]);
    assert!(deque.done.iter().all(|times| times.get() == 1));
}
