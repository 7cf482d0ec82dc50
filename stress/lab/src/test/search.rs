//! A campaign for each marked test, added up to one summary.

use super::again::Origin;
use super::build::Build;
use super::marked::MarkedTest;
use crate::campaign::Session;
use crate::origin;
use joggle_engine::campaign::{Campaign, Launcher, Limit};
use joggle_engine::report::{Count, shell_command};
use joggle_engine::{Exit, Finding, Summary};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

pub(super) struct Search<'a> {
    pub(super) session: &'a Session,
    pub(super) build: &'a Build,
    /// The least of a time limit that a test gets.
    pub(super) least_share: Duration,
    pub(super) keep_going: bool,
    pub(super) run_timeout: Option<Duration>,
}

impl Search<'_> {
    pub(super) fn all(&self, tests: &[MarkedTest], unfinished: &Summary) -> Summary {
        let (began, session) = (Instant::now(), self.session);
        let mut total = Summary { complete: true, ..unfinished.clone() };
        for (index, test) in tests.iter().enumerate() {
            if session.interrupted.load(Relaxed)
                || (session.fail_fast && !total.findings.is_empty())
            {
                total.complete = false;
                break;
            }
            let limit = match session.limit {
                Limit::Time(time) => {
                    let share = time.saturating_sub(began.elapsed()) / (tests.len() - index) as u32;
                    Limit::Time(share.max(self.least_share))
                }
                runs => runs,
            };
            let summary = self.one(test, limit, &total.commit);
            let result = match summary.exit() {
                Exit::Passed => "ok",
                Exit::Found => "FAILED",
                _ => "NO VERDICT",
            };
            let (runs, seconds) = (Count(summary.runs, "run"), summary.seconds);
            session
                .meter
                .note(&format!("test {} ... {result}, {runs} in {seconds:.1} s", test.name));
            add(&mut total, summary, test);
        }
        total.seconds = began.elapsed().as_secs_f64();
        total.list_unreached();
        total
    }

    fn one(&self, test: &MarkedTest, limit: Limit, commit: &str) -> Summary {
        let origin = Origin { build: self.build.clone(), test: test.name.clone() };
        let usual = test.launcher(serde_json::json!(origin));
        let launcher = Launcher {
            interrupted: self.session.interrupted.clone(),
            run_timeout: self.run_timeout.unwrap_or(usual.run_timeout),
            ..usual
        };
        let commands = |finding: &Finding| self.commands(test, finding);
        Campaign {
            subject: super::SUBJECT.to_owned(),
            commit: commit.to_owned(),
            mode: test.mode,
            limit,
            fail_fast: !self.keep_going,
            ..self.session.campaign(&launcher, &commands)
        }
        .run()
    }

    fn commands(&self, test: &MarkedTest, finding: &Finding) -> Vec<String> {
        let record = finding.record.iter().map(|path| path.to_string_lossy());
        let replays = record.flat_map(|path| {
            [
                origin::command(["replay", &path]),
                origin::command(["replay", &path, "--debugger", "gdb"]),
            ]
        });
        let (seed, name) = (finding.seed.to_string(), test.name.to_string());
        let mut words = vec!["test", "--seed", &seed, "--runs", "1", "--only", &name];
        words.extend((!self.build.arguments.is_empty()).then_some("--"));
        words.extend(self.build.arguments.iter().map(String::as_str));
        let mut search = origin::command(words);
        for setting in self.build.settings() {
            search = format!("{} {search}", shell_command(["env", &setting]));
        }
        replays.chain([search]).collect()
    }
}

/// Adds one test's summary to the total. Two tests that fail alike are still two findings.
fn add(total: &mut Summary, mut summary: Summary, MarkedTest { name, faults, .. }: &MarkedTest) {
    let test = name.to_string();
    // Only a fault that the test asked for is missed if it never struck. Each kind is its own site.
    summary.faults.retain(|kind, count| *count > 0 || faults.contains(kind));
    summary.failpoints.clear();
    // A search that ends at its first finding has done all that was asked of it.
    total.complete &= summary.complete || !summary.findings.is_empty();
    total.lab_failures.extend(summary.lab_failures.iter().map(|why| format!("{test}: {why}")));
    for finding in summary.findings.drain(..) {
        let cause = format!("{} in {test}", finding.cause);
        total.findings.push(Finding { cause, scenario: test.clone(), ..finding });
    }
    total.add_counts(summary);
}
