//! The workloads of `ci/bench unmodified`: sound tests of different kinds. None sleeps, since a sleep
//! is free under Joggle.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{self, Arc, Barrier};
use std::{env, fs, process, thread};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

mod small_pool;

#[test]
fn std_pool() {
    small_pool::run();
}

#[test]
fn tokio_blocking_jobs() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(runtime.spawn_blocking(|| ())).unwrap();
    let barrier = Arc::new(Barrier::new(2));
    let meet = |barrier: Arc<Barrier>| runtime.spawn_blocking(move || barrier.wait().is_leader());
    let leaders = [barrier.clone(), barrier].map(meet).map(|job| runtime.block_on(job).unwrap());
    assert_ne!(leaders[0], leaders[1]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tokio_tasks_and_a_socket() {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let (mut near, mut far) = tokio::net::UnixStream::pair().unwrap();
    for (value, sender) in [(1, sender.clone()), (2, sender)] {
        tokio::spawn(async move { sender.send(value).await.unwrap() });
    }
    tokio::spawn(async move {
        while let Some(value) = receiver.recv().await {
            far.write_all(&[value]).await.unwrap();
        }
    });
    let mut bytes = Vec::new();
    near.read_to_end(&mut bytes).await.unwrap();
    assert_eq!(bytes.iter().sum::<u8>(), 3);
}

#[test]
fn rayon_scope() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let ran = AtomicU32::new(0);
    let run = || ran.fetch_add(1, Relaxed);
    pool.scope(|scope| {
        scope.spawn(|_| _ = rayon::join(run, run));
        scope.spawn(|_| _ = run());
    });
    assert_eq!(ran.into_inner(), 3);
}

#[test]
fn crossbeam_producers_and_consumers() {
    let (sender, receiver) = crossbeam_channel::bounded(2);
    let consumers = [receiver.clone(), receiver]
        .map(|receiver| thread::spawn(move || receiver.iter().sum::<u32>()));
    let producers = [sender.clone(), sender]
        .map(|sender| thread::spawn(move || (1..=4).for_each(|value| sender.send(value).unwrap())));
    producers.into_iter().for_each(|producer| producer.join().unwrap());
    assert_eq!(consumers.map(|consumer| consumer.join().unwrap()).iter().sum::<u32>(), 20);
}

#[test]
fn parking_lot_readers_and_writers() {
    let pair = parking_lot::RwLock::new((0, 0));
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                let mut written = pair.write();
                *written = (written.0 + 1, written.1 + 1);
                drop(written);
                let read = pair.read();
                assert_eq!(read.0, read.1);
            });
        }
    });
    assert_eq!(pair.into_inner(), (3, 3));
}

#[test]
fn tcp_server_and_two_clients() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let read_line = |stream: &TcpStream| BufReader::new(stream).lines().next().unwrap().unwrap();
    thread::scope(|threads| {
        for name in ["one", "two"] {
            threads.spawn(move || {
                let mut stream = TcpStream::connect(address).unwrap();
                writeln!(stream, "{name}").unwrap();
                assert_eq!(read_line(&stream), name.to_uppercase());
            });
        }
        for stream in listener.incoming().take(2) {
            let mut stream = stream.unwrap();
            let answer = read_line(&stream).to_uppercase();
            writeln!(stream, "{answer}").unwrap();
        }
    });
}

#[test]
fn files_replaced_by_renaming() {
    let folder = env::temp_dir().join(format!("joggle-bench-{}", process::id()));
    fs::create_dir(&folder).unwrap();
    let path = folder.join("current");
    fs::write(&path, "old").unwrap();
    thread::scope(|threads| {
        for text in ["one", "two"] {
            let (draft, path) = (folder.join(text), &path);
            threads.spawn(move || {
                fs::write(&draft, text).and_then(|()| fs::rename(draft, path)).unwrap()
            });
        }
        assert_eq!(fs::read(&path).unwrap().len(), 3);
    });
    fs::remove_dir_all(folder).unwrap();
}
