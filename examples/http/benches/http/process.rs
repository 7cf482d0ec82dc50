//! A server in a process of its own, which reports what it uses whenever it is asked.

use crate::servers::Kind;
use crate::{Fallible, config};
use joggle_baselines::alloc::{self, Mode};
use joggle_baselines::gate::Probe;
use nix::time::ClockId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

/// What a server uses, not counting the thread that measures it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub cpu: Duration,
    pub threads: u64,
    pub peak_heap_bytes: usize,
    pub resident_bytes: u64,
}

/// The child's side. It ends when its parent closes stdin, or dies.
pub fn serve(kind: &str, upstream: &str) -> Fallible<()> {
    let kind = Kind::ALL.into_iter().find(|it| it.name() == kind).ok_or("no such server")?;
    alloc::count_by_default(true);
    let address = kind.start(config(), upstream.parse()?)?;
    let _uncounted = alloc::enter(Mode::Masked);
    let mut probe = Probe::new()?;
    println!("{}", serde_json::to_string(&address)?);
    for request in io::stdin().lines() {
        request?;
        let sample = probe.sample()?;
        let own = Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?);
        let all = Duration::from(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?);
        let usage = Usage {
            cpu: all.saturating_sub(own),
            threads: sample.threads - 1,
            peak_heap_bytes: alloc::counts().peak_bytes,
            resident_bytes: sample.resident_bytes,
        };
        println!("{}", serde_json::to_string(&usage)?);
    }
    Ok(())
}

/// The parent's side.
pub struct Process {
    pub kind: Kind,
    pub address: SocketAddr,
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

fn reply<T: DeserializeOwned>(replies: &mut impl BufRead) -> Fallible<T> {
    Ok(serde_json::from_str(&replies.lines().next().ok_or("a server exited")??)?)
}

impl Process {
    pub fn start(kind: Kind, upstream: SocketAddr) -> Fallible<Self> {
        let mut child = Command::new(std::env::current_exe()?)
            .args(["--serve", kind.name(), &upstream.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let requests = child.stdin.take().ok_or("no stdin")?;
        let mut replies = BufReader::new(child.stdout.take().ok_or("no stdout")?);
        Ok(Self { kind, address: reply(&mut replies)?, child, requests, replies })
    }

    pub fn usage(&mut self) -> Fallible<Usage> {
        writeln!(self.requests)?;
        reply(&mut self.replies)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
