//! A user's baseline program, from its command line.
//!
//! With `CYCLE` set, this binary is that program. Otherwise it runs itself as one.

use joggle_baselines::alloc::Instrumented;
use joggle_baselines::gate::platform;
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::{env, fs, mem, thread};

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

fn cycle(variant: &str, jobs: usize) {
    let mut queue = Vec::with_capacity(jobs);
    (0..jobs).for_each(|job| queue.push(Box::new(job)));
    match variant {
        "dearer" => (0..jobs).for_each(|job| drop(black_box(Box::new(job)))),
        "leaky" => mem::forget(black_box(queue.pop())),
        "panicking" => panic!("the pool is broken"),
        _ => {}
    }
    thread::spawn(|| drop(black_box(queue))).join().unwrap();
}

fn main() -> ExitCode {
    if let Ok(variant) = env::var("CYCLE") {
        return joggle_baselines::check::main(|jobs| cycle(&variant, jobs));
    }
    let folder = tempfile::tempdir().unwrap();
    let expect = |variant: &str, action: &str, code: i32, words: &str| {
        let mut program = Command::new(env::current_exe().unwrap());
        program.env("CYCLE", variant).current_dir(&folder).args([action, "--cycles", "500"]);
        let output = program.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(code) && text.contains(words), "{variant}: {text}");
    };
    let file = folder.path().join(format!("baselines/{}.toml", platform()));

    expect("leaky", "record", 1, "LEAKS");
    assert!(!file.exists());
    expect("sound", "record", 0, "Recorded in");
    assert!(fs::read_to_string(&file).unwrap().contains("allocations_per_job = 1.0\n"));
    expect("sound", "check", 0, "Costs were held against");
    assert!(folder.path().join("joggle-out/baseline.html").exists());
    expect("dearer", "check", 1, "allocations per job");
    expect("panicking", "check", 1, "the pool is broken");
    expect("sound", "chekc", 2, "check");
    fs::remove_file(file).unwrap();
    expect("sound", "check", 3, "record` makes one");
    ExitCode::SUCCESS
}
