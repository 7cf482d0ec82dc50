//! Seeded sequences of calls, which must get the same answers from the model and from the kernel.
//!
//! A script is a list of seeds, one for each step, so that proptest can shrink it by leaving steps
//! out. No call blocks, and a socket only ever reaches another that the same script holds.
//! `PROPTEST_CASES` makes a longer run, and `PROPTEST_RNG_SEED` a different one.

mod files;
mod sockets;
mod streams;

use crate::driver::{Kernel, Linux, Model};
use joggle_system::{Answer, Call, Errno, Fault};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

/// One kernel's pass through a script.
pub struct Pass<'a> {
    kernel: &'a mut dyn Kernel,
    /// An empty folder, but for what the subject's `prepare` put there.
    folder: &'a Path,
    /// The open descriptors. Their numbers differ between kernels, so the log names them by label.
    open: Vec<Opened>,
    labels: u64,
    seed: u64,
    log: Vec<String>,
}

#[derive(Clone, Copy)]
struct Opened {
    fd: usize,
    label: u64,
    role: &'static str,
}

impl Debug for Opened {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}#{}", self.role, self.label)
    }
}

impl Kernel for Pass<'_> {
    fn answer(&mut self, call: Call) -> Answer {
        self.kernel.answer(call)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Data as the log shows them.
fn digest(bytes: &[u8]) -> (usize, u16) {
    (bytes.len(), hash(bytes) as u16)
}

impl Pass<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.seed = hash(self.seed);
        self.seed as usize % count
    }

    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.below(among.len())]
    }

    fn data(&mut self, lengths: &[usize]) -> Vec<u8> {
        let (length, first) = (self.pick(lengths), self.below(251));
        let cycle: Vec<u8> = (1..=251).collect();
        cycle.repeat(length / 251 + 2)[first..][..length].to_vec()
    }

    /// An open descriptor with one of these roles, or with any if there are none.
    fn any(&mut self, roles: &[&str]) -> Option<Opened> {
        let mut fitting = self.open.clone();
        fitting.retain(|it| roles.is_empty() || roles.contains(&it.role));
        (!fitting.is_empty()).then(|| self.pick(&fitting))
    }

    fn keep(&mut self, role: &'static str, fd: usize) -> Opened {
        self.labels += 1;
        self.open.push(Opened { fd, label: self.labels, role });
        self.open[self.open.len() - 1]
    }

    fn note(&mut self, what: &str, arguments: impl Debug, answer: impl Debug) {
        self.log.push(format!("{what} {arguments:?} = {answer:?}"));
    }

    /// Logs a call that gives a descriptor.
    fn note_new(&mut self, what: &str, arguments: impl Debug, role: &'static str, answer: Answer) {
        let kept: Result<_, Errno> = answer.map(|fd| self.keep(role, fd));
        self.note(what, arguments, kept);
    }

    fn close_one(&mut self, it: Opened) {
        self.open.retain(|other| other.label != it.label);
        self.close(it.fd);
        self.note("close", it, ());
    }
}

/// A family of calls to compare.
struct Subject {
    prepare: fn(&Path),
    begin: fn(&mut Pass),
    /// Makes one call, or gives `None` if it found nothing to make it on.
    step: fn(&mut Pass) -> Option<()>,
}

impl Subject {
    fn run(&self, kernel: &mut dyn Kernel, folder: &Path, script: &[u64]) -> Vec<String> {
        let (open, log) = Default::default();
        let mut pass = Pass { kernel, folder, open, labels: 0, seed: script[0], log };
        (self.begin)(&mut pass);
        for &seed in &script[1..] {
            pass.seed = seed;
            (self.step)(&mut pass);
        }
        std::mem::take(&mut pass.open).into_iter().for_each(|it| pass.close(it.fd));
        pass.log
    }

    /// The shortest log that shows a difference, if there is one. The model suffers `fault`.
    fn difference(&self, fault: Option<Fault>) -> Option<String> {
        let mut config = Config { failure_persistence: None, ..Config::default() };
        if config.rng_seed == RngSeed::Random {
            config.rng_seed = RngSeed::Fixed(1);
        }
        config.max_shrink_iters = if fault.is_some() { 0 } else { 1000 };
        let scripts = prop::collection::vec(any::<u64>().no_shrink(), 1..100);
        let result = TestRunner::new(config).run(&scripts, |script| {
            let outer = tempfile::tempdir().unwrap();
            // A script may name the folder's parent, which must be the test's own too.
            let folder = outer.path().join("inner");
            std::fs::create_dir(&folder).unwrap();
            (self.prepare)(&folder);
            // The model goes first, so a change that it let through to the disk would show.
            let mut model = Model::new();
            model.run.fault = fault;
            let modelled = self.run(&mut model, &folder, &script);
            let real = self.run(&mut Linux, &folder, &script);
            if let Some(at) = real.iter().zip(&modelled).position(|(one, other)| one != other) {
                let before = real[..at].join("\n");
                let text = format!("{before}\nLinux: {}\nmodel: {}", real[at], modelled[at]);
                return Err(TestCaseError::fail(text));
            }
            prop_assert_eq!(model.system.open_descriptors().count(), 3);
            Ok(())
        });
        result
            .err()
            .map(|(TestError::Fail(reason, _) | TestError::Abort(reason))| reason.to_string())
    }

    fn assert_agreement(&self) {
        if let Some(log) = self.difference(None) {
            panic!("the model differs from the kernel:\n{log}");
        }
    }

    /// A fault is an answer that the kernel did not give, so the comparison must notice it.
    fn assert_notices(&self, fault: Fault) {
        assert!(self.difference(Some(fault)).is_some_and(|log| log.contains("Linux: ")));
    }
}
