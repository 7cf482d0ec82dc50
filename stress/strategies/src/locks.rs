//! Programs whose bug is in the order of a few critical sections.

use crate::shared::{Int, Mutex, run};

/// The audit has the wrong sum, and looks only once both transfers are done.
pub(crate) fn account() {
    struct Account {
        balance: i32,
        transfers: u32,
    }
    fn transfer(account: &Mutex<Account>, amount: i32) {
        let mut account = account.lock().unwrap();
        account.balance += amount;
        account.transfers += 1;
    }
    fn audit(account: &Mutex<Account>) {
        let account = account.lock().unwrap();
        assert!(account.transfers < 2 || account.balance == 1 - 2 - 4);
    }
    let account = Mutex::new(Account { balance: 1, transfers: 0 });
    run(account, &[audit, |it| transfer(it, 2), |it| transfer(it, -4)]);
}

/// A driver stops between a request's look at the flag and its count of itself.
pub(crate) fn bluetooth_driver() {
    #[derive(Default)]
    struct Device {
        pending: Mutex<i32>,
        is_stopping: Int,
        is_idle: Int,
        has_stopped: Int,
    }
    fn leave(device: &Device) {
        let mut pending = device.pending.lock().unwrap();
        *pending -= 1;
        let was_last = *pending == 0;
        drop(pending);
        if was_last {
            device.is_idle.set(1);
        }
    }
    fn stop(device: &Device) {
        device.is_stopping.set(1);
        leave(device);
        if device.is_idle.get() == 1 {
            device.has_stopped.set(1);
        }
    }
    fn request(device: &Device) {
        if device.is_stopping.get() == 0 {
            *device.pending.lock().unwrap() += 1;
            assert_eq!(device.has_stopped.get(), 0);
        }
        leave(device);
    }
    run(Device { pending: Mutex::new(1), ..Device::default() }, &[stop, request]);
}

/// Each of two threads takes the inner lock under the outer, and then the outer under the inner.
pub(crate) fn carter01() {
    fn work([outer, inner]: &[Mutex<()>; 2]) {
        let entering = outer.lock().unwrap();
        let working = inner.lock().unwrap();
        drop(entering);
        let _leaving = outer.lock().unwrap();
        drop(working);
    }
    run(Default::default(), &[work, work, |_| (), |_| ()]);
}

/// Two threads take two locks in opposite orders.
pub(crate) fn deadlock01() {
    fn both(first: &Mutex<()>, second: &Mutex<()>) {
        let _first = first.lock().unwrap();
        let _second = second.lock().unwrap();
    }
    run(<[Mutex<()>; 2]>::default(), &[|[a, b]| both(a, b), |[a, b]| both(b, a)]);
}

/// The thread that was started first runs last.
pub(crate) fn lazy01() {
    fn check(sum: &Mutex<i32>) {
        assert!(*sum.lock().unwrap() < 3);
    }
    run(Mutex::new(0), &[check, |sum| *sum.lock().unwrap() += 2, |sum| *sum.lock().unwrap() += 1]);
}

/// Three stations pass a token on out of order, and then a fourth finds that they disagree.
pub(crate) fn token_ring() {
    struct Ring {
        tokens: [i32; 3],
        passes: u32,
    }
    fn pass(ring: &Mutex<Ring>, to: usize) {
        let mut ring = ring.lock().unwrap();
        ring.tokens[to] = if to == 0 { (ring.tokens[2] + 1) % 4 } else { ring.tokens[to - 1] };
        ring.passes += 1;
    }
    fn check(ring: &Mutex<Ring>) {
        let ring = ring.lock().unwrap();
        assert!(ring.passes < 3 || ring.tokens == [ring.tokens[0]; 3]);
    }
    let ring = Mutex::new(Ring { tokens: [1, 2, 1], passes: 0 });
    run(ring, &[|it| pass(it, 0), |it| pass(it, 1), |it| pass(it, 2), check]);
}
