//! polling 3.2.0 hands `EINTR` to its caller, where 3.3.0 waits again.

use polling::{Events, Poller};
use std::time::Duration;

#[joggle::test(faults(eintr))]
fn a_wait_outlasts_a_signal() {
    let poller = Poller::new().unwrap();
    poller.wait(&mut Events::new(), Some(Duration::from_millis(10))).unwrap();
}
