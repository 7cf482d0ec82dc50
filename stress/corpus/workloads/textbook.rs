//! The textbook races, on std alone. Each is written once, and runs both as `broken` and as `fixed`.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Condvar, Mutex, OnceLock, RwLock};
use std::thread;

macro_rules! both_ways {
    ($($race:ident),+) => {$(
        mod $race {
            #[joggle::test]
            fn broken() {
                super::$race(false)
            }

            #[joggle::test]
            fn fixed() {
                super::$race(true)
            }
        }
    )+};
}

both_ways!(
    lost_update,
    check_then_act,
    early_publication,
    lock_order,
    recursive_read,
    lost_wake,
    unchecked_wake,
    aba,
    missed_handshake
);

fn together(first: impl FnOnce() + Send, second: impl FnOnce()) {
    thread::scope(|threads| {
        threads.spawn(first);
        second();
    });
}

fn lost_update(fixed: bool) {
    let count = AtomicU32::new(0);
    let increment = || match fixed {
        true => _ = count.fetch_add(1, SeqCst),
        false => count.store(count.load(SeqCst) + 1, SeqCst),
    };
    together(increment, increment);
    assert_eq!(count.into_inner(), 2);
}

/// The lock is let go between the check and the withdrawal.
fn check_then_act(fixed: bool) {
    let balance = Mutex::new(10);
    let withdraw = || {
        let mut guard = balance.lock().unwrap();
        if *guard >= 10 {
            if !fixed {
                drop(guard);
                guard = balance.lock().unwrap();
            }
            *guard -= 10;
        }
    };
    together(withdraw, withdraw);
    assert_eq!(balance.into_inner().unwrap(), 0);
}

/// The flag is raised before the value is there.
fn early_publication(fixed: bool) {
    let (value, ready) = (OnceLock::new(), AtomicBool::new(false));
    let publish = || {
        ready.store(!fixed, SeqCst);
        value.set(7).unwrap();
        ready.store(true, SeqCst);
    };
    together(publish, || assert!(!ready.load(SeqCst) || value.get().is_some()));
}

fn lock_order(fixed: bool) {
    let locks = [Mutex::new(()), Mutex::new(())];
    let take = |order: [usize; 2]| drop(order.map(|index| locks[index].lock()));
    together(|| take([0, 1]), || take(if fixed { [0, 1] } else { [1, 0] }));
}

/// A writer that queues between a thread's two read locks keeps out the second.
fn recursive_read(fixed: bool) {
    let lock = RwLock::new(());
    let read_twice = || {
        let _first = Some(lock.read()).filter(|_| !fixed);
        let _second = lock.read();
    };
    together(|| drop(lock.write()), read_twice);
}

/// The flag changes outside the lock, so the notification can come between the check and the wait.
fn lost_wake(fixed: bool) {
    let (ready, lock, changed) = (AtomicBool::new(false), Mutex::new(()), Condvar::new());
    let notify = || {
        let _held = fixed.then(|| lock.lock());
        ready.store(true, SeqCst);
        changed.notify_one();
    };
    together(notify, || drop(changed.wait_while(lock.lock().unwrap(), |()| !ready.load(SeqCst))));
}

/// `if` in place of `while`.
fn unchecked_wake(fixed: bool) {
    let (item, changed) = (Mutex::new(None), Condvar::new());
    let produce = || {
        *item.lock().unwrap() = Some(7);
        changed.notify_one();
    };
    together(produce, || {
        let mut guard = item.lock().unwrap();
        while guard.is_none() {
            guard = changed.wait(guard).unwrap();
            if !fixed {
                break;
            }
        }
        assert_eq!(*guard, Some(7));
    });
}

/// A Treiber stack of the nodes 1 to 3. Without a count of changes in its head, a `pop` cannot tell
/// that its node has left and come back with another successor.
fn aba(fixed: bool) {
    const NODE: usize = 0xff;
    let (head, next) = (AtomicUsize::new(1), [0, 2, 3, 0].map(AtomicUsize::new));
    let then = |old: usize, node: usize| if fixed { (old | NODE) + 1 + node } else { node };
    let pop = || {
        head.fetch_update(SeqCst, SeqCst, |old| Some(then(old, next[old & NODE].load(SeqCst))))
            .map_or(0, |old| old & NODE)
    };
    let push = |node: usize| {
        head.fetch_update(SeqCst, SeqCst, |old| {
            next[node].store(old & NODE, SeqCst);
            Some(then(old, node))
        })
    };
    let (mut theirs, mut kept) = (0, 0);
    together(
        || theirs = pop(),
        || {
            let first = pop();
            kept = pop();
            push(first).unwrap();
        },
    );
    let mut all = [theirs, kept, pop()];
    all.sort_unstable();
    assert_eq!(all, [1, 2, 3]);
}

/// Each side raises its flag and spins while the other's is up, so both can spin for ever.
fn missed_handshake(fixed: bool) {
    let (wants, turn) = ([false, false].map(AtomicBool::new), AtomicUsize::new(0));
    let enter = |me: usize| {
        wants[me].store(true, SeqCst);
        turn.store(1 - me, SeqCst);
        while wants[1 - me].load(SeqCst) && !(fixed && turn.load(SeqCst) == me) {
            thread::yield_now();
        }
        wants[me].store(false, SeqCst);
    };
    together(|| enter(0), || enter(1));
}
