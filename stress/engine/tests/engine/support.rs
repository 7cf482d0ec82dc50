//! Campaigns over the toy, in real worker processes.

use crate::stub::Behaviour;
use crate::toy::{Bug, Op, Toy};
use joggle_engine::campaign::{Campaign, Launcher, Limit, Mode};
use joggle_engine::report::shell_command;
use joggle_engine::{Finding, Record, Seed, Shard, Subject, Summary};
use proptest::test_runner::{Config, RngSeed};
use std::num::NonZeroUsize;
use std::process::Command;
use tempfile::TempDir;

pub const SEED: Seed = Seed(7);
pub const RUNS: u64 = 200;

pub struct Lab {
    pub launcher: Launcher,
    pub out: TempDir,
}

impl Lab {
    pub fn new(bug: Bug) -> Self {
        Self::of("toy::worker", bug)
    }

    pub fn stub(behaviour: Behaviour) -> Self {
        Self::of("stub::worker", behaviour)
    }

    fn of(worker: &str, setup: impl serde::Serialize) -> Self {
        let binary = || Command::new(std::env::current_exe().unwrap());
        let setup = serde_json::to_value(setup).unwrap();
        Self { launcher: Launcher::for_test(binary, worker, setup), out: folder() }
    }

    pub fn campaign(&self) -> Campaign<'_> {
        Campaign {
            launcher: &self.launcher,
            subject: "toy".to_owned(),
            title: "the toy".to_owned(),
            commit: "abc".to_owned(),
            seed: SEED,
            mode: Mode::Stress,
            limit: Limit::Runs(RUNS),
            deadline: None,
            shard: Shard::WHOLE,
            jobs: NonZeroUsize::new(2).unwrap(),
            fail_fast: false,
            recorded: Vec::new(),
            out: self.out.path().to_owned(),
            commands: &commands,
            progress: &|_| {},
        }
    }

    /// The record of the bug.
    pub fn record(&self) -> Record {
        record_of(only_finding(&self.campaign().run()))
    }
}

fn commands(finding: &Finding) -> Vec<String> {
    finding.record.iter().map(|path| shell_command(["replay", path.to_str().unwrap()])).collect()
}

pub fn folder() -> TempDir {
    tempfile::Builder::new().prefix("an output ").tempdir().unwrap()
}

pub fn shard(index: u32, count: u32) -> Shard {
    format!("{index}/{count}").parse().unwrap()
}

#[track_caller]
pub fn only_finding(summary: &Summary) -> &Finding {
    assert_eq!(summary.findings.len(), 1, "{summary}");
    &summary.findings[0]
}

pub fn record_of(finding: &Finding) -> Record {
    Record::load(finding.record.as_ref().unwrap()).unwrap()
}

/// The runs of the usual campaign that hold [`Op::Rare`].
pub fn rare_runs() -> Vec<u64> {
    let toy = Toy::new(Bug::None);
    (0..RUNS).filter(|&run| toy.generate(SEED.for_run(run)).contains(&vec![Op::Rare])).collect()
}

/// What a seed and a number of runs must fix, however the work was split.
pub fn outcome(summary: &Summary) -> impl PartialEq + std::fmt::Debug + use<> {
    let essence = |finding: &Finding| Finding {
        record: finding.record.as_ref().map(|path| path.file_name().unwrap().into()),
        timeline: None,
        commands: Vec::new(),
        ..finding.clone()
    };
    let Summary { runs, repeated, steps, digest, faults, probes, unreached, .. } = summary.clone();
    let findings: Vec<_> = summary.findings.iter().map(essence).collect();
    (summary.exit(), runs, repeated, steps, digest, faults, probes, unreached, findings)
}

/// The same cases every time.
pub fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
