//! Copies a file to stdout with no blocking file call on the event loop: the open and the reads run
//! on a pool, and the close on a retirement service.
//!
//! `cargo run --example read_file -- Cargo.toml`

use joggle_pool::stage::{Budget, CleanupHandle, Driver, Footprint, Meter, StageHandle};
use joggle_pool::{Builder, Owner, Permit, ResourceError};
use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

const CHUNK: usize = 16 * 1024;
const BUDGET: Budget = Budget { input: 4096, output: CHUNK, scratch: CHUNK };

/// `close` can block and can fail, and dropping a `File` would hide both.
type Closed = io::Result<()>;

/// Wherever this is dropped, even in a cancelled job, the file is closed on the cleanup worker.
type OpenFile = Owner<File, Closed>;

/// A job borrows nothing, so the file travels to the worker and back.
enum Request {
    Open(PathBuf, Permit<File, Closed>),
    Read(OpenFile),
}

/// The file, and the bytes that were read from it.
type Reply = io::Result<(OpenFile, Vec<u8>)>;

impl Footprint for Request {
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Open(path, _) => path.heap_bytes(),
            Self::Read(_) => 0,
        }
    }
}

/// Runs on a worker.
fn perform(request: Request, job: &Meter<'_>) -> Result<Reply, ResourceError> {
    Ok(match request {
        Request::Open(path, permit) => File::open(path).map(|file| (permit.own(file), Vec::new())),
        Request::Read(mut file) => {
            let mut scratch = job.scratch(CHUNK)?;
            match file.read(&mut scratch) {
                Ok(count) => Ok((file, job.copy_output(&scratch[..count])?)),
                Err(error) => Err(error),
            }
        }
    })
}

/// Runs on the cleanup worker.
fn close(file: File) -> Closed {
    Ok(nix::unistd::close(file)?)
}

/// Runs on the event loop.
async fn copy(
    path: PathBuf,
    out: &mut impl Write,
    files: &StageHandle<Request, Reply>,
    closer: &CleanupHandle<File, Closed>,
) -> Result<(), Box<dyn Error>> {
    let permit = closer.reserve().await?;
    let (mut file, _) = files.call(Request::Open(path, permit)).await??;
    loop {
        let bytes;
        (file, bytes) = files.call(Request::Read(file)).await??;
        if bytes.is_empty() {
            return Ok(closer.close(file).await??);
        }
        out.write_all(&bytes)?;
    }
}

fn run(path: PathBuf, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    // Started first so that it ends last, after any job that still holds a file.
    let (_retirement, closes, closer) = Builder::new().max_workers(1).attach_retirement(close)?;
    let (_pool, jobs, files) = Builder::new().max_workers(2).attach_budgeted(BUDGET, perform)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (mut closes, mut jobs) = (Driver::tokio(closes)?, Driver::tokio(jobs)?);
        closes.run_until(jobs.run_until(copy(path, out, &files, &closer))).await??
    })
}

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1).map(PathBuf::from) else {
        eprintln!("usage: read_file PATH");
        return ExitCode::from(2);
    };
    match run(path.clone(), &mut io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{}: {error}", path.display());
            ExitCode::FAILURE
        }
    }
}

#[test]
fn copies_a_file_of_several_chunks_and_passes_errors_on() {
    let path = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock"));
    let mut out = Vec::new();
    run(path.clone(), &mut out).unwrap();
    assert!(out.len() > CHUNK);
    assert_eq!(out, std::fs::read(&path).unwrap());
    let error = run(path.join("below"), &mut out).unwrap_err().downcast::<io::Error>().unwrap();
    assert_eq!(error.kind(), io::ErrorKind::NotADirectory);
}
