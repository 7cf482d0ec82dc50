//! A reply may be sent just as the one who asked gives up, and is then dropped once. In oneshot
//! 0.1.11 the side that frees the channel does not synchronise with the other's last access.

use std::sync::Arc;
use std::thread;

#[joggle::test]
fn a_reply_is_sent_as_the_receiver_gives_up() {
    let reply = Arc::new(());
    let (tx, rx) = oneshot::channel();
    let sent = reply.clone();
    let worker = thread::spawn(move || drop(tx.send(sent)));
    drop(rx);
    worker.join().unwrap();
    assert_eq!(Arc::strong_count(&reply), 1);
}
