//! Signals that nobody reads for a while do not block their handler. In signal-hook 0.1.15 the
//! handler makes a blocking write to a socket that is full.

use signal_hook::iterator::Signals;

#[joggle::test]
fn unread_signals_do_not_block_their_handler() {
    let signals = Signals::new([libc::SIGUSR1]).unwrap();
    for _ in 0..1000 {
        assert_eq!(unsafe { libc::raise(libc::SIGUSR1) }, 0);
    }
    assert_eq!(signals.pending().next(), Some(libc::SIGUSR1));
}
