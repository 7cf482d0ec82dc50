//! `joggle stress` and `joggle sweep`: campaigns over the pool.

use super::campaign::{CampaignOptions, USUAL_LIMIT, Watchdog};
use super::{Error, origin, scenarios};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use joggle_engine::campaign::{Campaign, Launcher, Mode};
use joggle_engine::{Exit, Finding};
use joggle_pool_lab::{HostKind, SUBJECT, Setup};
use joggle_scenarios::Scenario;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// A simulated run gives a heartbeat at every step, so a hang can be told within a default campaign.
const SIM_RUN_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer, so that the native host's own watchdog, which can say who is stuck, speaks first.
const NATIVE_RUN_TIMEOUT: Duration = Duration::from_secs(30);

pub const STRESS_HELP: &str = "\
With neither --runs nor --time, it takes about ten seconds.

Examples:
  joggle stress --seed                            Search from a fresh seed
  joggle stress --seed 42 --runs 10000            The same runs on any machine
  joggle stress --scenario canary --runs 100      See what a finding looks like
  joggle stress --host native --time 1m           On real threads and a real pipe
  joggle stress --seed 2027-01-03 --shard 1/4     One machine's part of a nightly";

pub const SWEEP_HELP: &str = "\
Each seed gives one run without faults, and then two for each call that could have failed in it.
With neither --runs nor --time, it takes about ten seconds.

Examples:
  joggle sweep                                    Sweep workloads from every short scenario
  joggle sweep --scenario start-up --runs 100     Sweep a hundred workloads of one";

/// A sweep costs the square of a workload's length. One seed of a scenario with more repeats than
/// this could take hours, so such a scenario is swept only if it is named.
const SWEPT_REPEATS: usize = 16;

#[derive(Debug, Args)]
pub struct Options {
    /// A built-in scenario or a TOML file; may be repeated [default: all but canary]
    #[arg(long = "scenario", value_name = "NAME|FILE")]
    scenarios: Vec<String>,

    /// Where the pool runs: in the simulator, or on real threads and a real pipe
    #[arg(long, default_value = "sim", value_parser = hosts(), ignore_case = true)]
    host: HostKind,

    /// Turn off stale reads of atomics in the simulator, for speed
    #[arg(long)]
    no_memory_checks: bool,

    #[command(flatten)]
    campaign: CampaignOptions,
}

fn hosts() -> impl TypedValueParser<Value = HostKind> {
    let names = PossibleValuesParser::new(["sim", "native"]);
    names.try_map(|name| name.to_lowercase().parse::<HostKind>().map_err(|why| why.to_string()))
}

impl Options {
    pub fn run(self, mode: Mode) -> Result<Exit, Error> {
        let chosen = self.scenarios.iter().map(|word| scenarios::choose(word));
        let (titles, named): (Vec<_>, Vec<_>) = chosen
            .map(|chosen| chosen.map(|it| (it.title, it.scenario)))
            .collect::<Result<_, _>>()?;
        let takes_drills = mode == Mode::Stress && self.host == HostKind::Sim;
        let fits = |scenario: &Scenario| takes_drills || scenario.drills.is_none();
        if let Some(Scenario { name, .. }) = named.iter().find(|scenario| !fits(scenario)) {
            return Err(Error::bad_input(format!(
                "the scenario `{name}` has drills, which inject no faults and need virtual time; \
                 only `stress` on the sim host runs them"
            )));
        }
        let defaults = || default_scenarios(mode).filter(fits).collect();
        let (over, scenarios) = match named.is_empty() {
            true => ("the default scenarios".to_owned(), defaults()),
            false => (titles.join(" + "), named),
        };
        let session = self.campaign.begin(USUAL_LIMIT)?;
        let replays = mode == Mode::Stress && titles.is_empty() && session.shard.index() == 1;
        let setup = Setup { host: self.host, scenarios, memory_checks: !self.no_memory_checks };
        let launcher = launcher(&setup, self.campaign.watchdog, Arc::clone(&session.interrupted))?;
        let commands = |finding: &Finding| self.commands(mode, finding);
        let summary = Campaign {
            subject: SUBJECT.to_owned(),
            title: format!("{} of {over} on the {} host", verb(mode), self.host),
            commit: origin::own_commit(),
            mode,
            recorded: if replays { scenarios::recorded()? } else { Vec::new() },
            ..session.campaign(&launcher, &commands)
        }
        .run_and_publish();
        Ok(session.finish(&summary))
    }

    /// The record's command, and then the seed's.
    fn commands(&self, mode: Mode, finding: &Finding) -> Vec<String> {
        let timeout = self.campaign.watchdog.words();
        let replay = finding.record.iter().map(|record| {
            let words = ["replay".to_owned(), record.display().to_string()];
            origin::command(words.iter().chain(&timeout))
        });
        let (seed, host) = (finding.seed.to_string(), self.host.to_string());
        let mut words = vec![verb(mode), "--seed", &seed, "--runs", "1"];
        let scenarios: Vec<_> = self.scenarios.iter().map(|word| not_an_option(word)).collect();
        words.extend(scenarios.iter().flat_map(|word| ["--scenario", word]));
        if !matches!(self.host, HostKind::Sim) {
            words.extend(["--host", &host]);
        }
        words.extend(self.no_memory_checks.then_some("--no-memory-checks"));
        words.extend(timeout.iter().map(String::as_str));
        // The seed of a recorded failure belongs to another commit's generator.
        replay.chain(finding.run.map(|_| origin::command(words))).collect()
    }
}

fn default_scenarios(mode: Mode) -> impl Iterator<Item = Scenario> {
    let is_short = |scenario: &Scenario| scenario.size.repeats.most() <= SWEPT_REPEATS;
    joggle_scenarios::defaults().into_iter().filter(move |it| mode == Mode::Stress || is_short(it))
}

fn not_an_option(word: &str) -> String {
    format!("{}{word}", if word.starts_with('-') { "./" } else { "" })
}

fn verb(mode: Mode) -> &'static str {
    match mode {
        Mode::Stress => "stress",
        Mode::Sweep => "sweep",
    }
}

/// Starts copies of this program as the workers of `setup`, or else of `examples/worker.rs`.
pub fn launcher(
    setup: &Setup,
    watchdog: Watchdog,
    interrupted: Arc<AtomicBool>,
) -> Result<Launcher, Error> {
    let other = std::env::var_os("JOGGLE_WORKER_PROGRAM").map(|path| Ok(path.into()));
    let program = other.unwrap_or_else(std::env::current_exe).map_err(Error::lab)?;
    Ok(Launcher {
        command: Box::new(move || Command::new(&program)),
        setup: serde_json::to_value(setup).map_err(Error::lab)?,
        run_timeout: watchdog.run_timeout.unwrap_or(match setup.host {
            HostKind::Sim => SIM_RUN_TIMEOUT,
            HostKind::Native => NATIVE_RUN_TIMEOUT,
        }),
        interrupted,
    })
}

/// The whole of a worker process.
pub fn work() -> Result<Exit, Error> {
    joggle_pool_lab::serve().map(|()| Exit::Passed).map_err(Error::lab)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_sweep_leaves_out_only_the_scenarios_that_would_take_hours() {
        let swept: Vec<_> = default_scenarios(Mode::Sweep).map(|it| it.name).collect();
        let left_out = default_scenarios(Mode::Stress).filter(|it| !swept.contains(&it.name));
        let mut names: Vec<_> = left_out.map(|it| it.name.to_string()).collect();
        names.sort();
        assert_eq!(names, ["large-pool", "large-stage", "long-run"]);
    }
}
