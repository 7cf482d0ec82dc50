//! Sound uses of other common crates, which the model must carry without a finding.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

#[joggle::test]
fn parking_lot_hands_a_value_over() {
    let shared = Arc::new((parking_lot::Mutex::new(0), parking_lot::Condvar::new()));
    let threads = [shared.clone(), shared.clone()].map(|shared| {
        thread::spawn(move || {
            *shared.0.lock() += 1;
            shared.1.notify_one();
        })
    });
    shared.1.wait_while(&mut shared.0.lock(), |count| *count < 2);
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

#[joggle::test]
fn crossbeam_selects_between_a_rendezvous_and_a_timer() {
    let (sender, receiver) = crossbeam_channel::bounded(0);
    for value in [1, 2] {
        let sender = sender.clone();
        thread::spawn(move || sender.send(value));
    }
    let mut sum = 0;
    loop {
        crossbeam_channel::select! {
            recv(receiver) -> value => sum += value.unwrap(),
            recv(crossbeam_channel::after(Duration::from_secs(5))) -> _ => break,
        }
    }
    assert_eq!(sum, 3);
}

#[joggle::test]
fn smol_reads_a_socket_after_a_timer() {
    use futures_lite::{AsyncReadExt, AsyncWriteExt};
    let (mut near, mut far) = async_io::Async::<std::os::unix::net::UnixStream>::pair().unwrap();
    thread::spawn(move || {
        async_io::block_on(async {
            async_io::Timer::after(Duration::from_secs(2)).await;
            far.write_all(b"ping").await.unwrap();
        })
    });
    let mut text = String::new();
    futures_lite::future::block_on(near.read_to_string(&mut text)).unwrap();
    assert_eq!(text, "ping");
}

#[joggle::test]
fn async_channel_feeds_two_consumers() {
    let (sender, receiver) = async_channel::bounded(1);
    let consumers = [receiver.clone(), receiver].map(|receiver| {
        thread::spawn(move || std::iter::from_fn(|| receiver.recv_blocking().ok()).sum::<u32>())
    });
    (1..=3).for_each(|value| sender.send_blocking(value).unwrap());
    drop(sender);
    assert_eq!(consumers.map(|it| it.join().unwrap()).iter().sum::<u32>(), 6);
}

#[joggle::test(faults(short_io, full_pipe))]
fn mio_hears_a_waker_and_a_socket() -> std::io::Result<()> {
    use std::io::{Read, Write};
    let mut poll = mio::Poll::new()?;
    let waker = Arc::new(mio::Waker::new(poll.registry(), mio::Token(0))?);
    let (near, mut far) = std::os::unix::net::UnixStream::pair()?;
    near.set_nonblocking(true)?;
    let mut near = mio::net::UnixStream::from_std(near);
    poll.registry().register(&mut near, mio::Token(1), mio::Interest::READABLE)?;
    let remote = waker.clone();
    thread::spawn(move || far.write_all(b"ping").and_then(|()| remote.wake()));
    let (mut events, mut woken, mut text) = (mio::Events::with_capacity(4), false, Vec::new());
    while !woken || text != b"ping" {
        poll.poll(&mut events, None)?;
        woken |= events.iter().any(|event| event.token() == mio::Token(0));
        let _would_block = near.read_to_end(&mut text);
    }
    Ok(())
}
