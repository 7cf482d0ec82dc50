//! The multi-threaded runtime: tasks, channels, timers, a socket pair, the blocking pool, shutdown.

use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Builder;
use tokio::sync::mpsc;

#[joggle::test]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tasks_talk_over_a_channel_and_a_socket() {
    let (sender, mut receiver) = mpsc::channel(1);
    let (mut near, mut far) = tokio::net::UnixStream::pair().unwrap();
    for value in [1_u8, 2] {
        let sender = sender.clone();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(5)).await;
            sender.send(tokio::task::block_in_place(|| value)).await.unwrap();
        });
    }
    drop(sender);
    tokio::spawn(async move {
        while let Some(value) = receiver.recv().await {
            far.write_all(&[value]).await.unwrap();
        }
    });
    let mut bytes = Vec::new();
    near.read_to_end(&mut bytes).await.unwrap();
    assert_eq!(bytes.iter().sum::<u8>(), 3);
}

#[joggle::test]
fn a_job_arrives_as_an_idle_worker_gives_up() {
    let keep_alive = Duration::from_secs(1);
    let runtime = Builder::new_current_thread().thread_keep_alive(keep_alive).build().unwrap();
    for value in 0..3 {
        assert_eq!(runtime.block_on(runtime.spawn_blocking(move || value)).unwrap(), value);
        std::thread::sleep(keep_alive);
    }
}
