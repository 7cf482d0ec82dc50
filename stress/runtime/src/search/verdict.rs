//! Judges a run that has ended.

use crate::explain;
use crate::model::panics::{self, Panic};
use crate::model::{io, output, pool, threads::is_joined};
use crate::run::end::Evidence;
use crate::run::journal;
use crate::run::memory::Watch;
use crate::run::{Baseline, Brief, End, Test, ThreadId};
use crate::run::{choices, fairness, faults, hold, schedule, threads, timers};
use crate::stack::Owner;
use joggle_engine::diagnosis::Operation;
use joggle_engine::memory::{Race, RaceKind};
use joggle_engine::{Catalogue, Coverage, Detail, Run, Verdict, Violation};
use serde::{Deserialize, Serialize};

/// How many other threads' panics a message gives.
const OTHER_PANICS: usize = 3;

/// All that is kept of a run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) run: Run,
    /// What it would teach as the plain run.
    pub(super) baseline: Baseline,
    /// Whether another seed could have made it go differently.
    pub(super) had_choice: bool,
    /// If it failed by a panic, the step of that or of the earlier one that most likely led to it.
    pub(super) panic_step: Option<u64>,
    /// The earlier access of the race that it failed by.
    pub(super) watch: Option<Watch>,
    /// The steps at which the plan's faults struck.
    pub(super) fault_steps: Vec<u64>,
    /// Whether the brief's hold took effect.
    pub(super) has_swapped: bool,
    /// What the brief's inspection asked for.
    pub(super) log: Vec<Operation>,
    pub(super) described: Vec<String>,
}

impl Outcome {
    /// For a run of which nothing else is known.
    pub(super) fn bare(verdict: Verdict, catalogue: &Catalogue) -> Self {
        let (digest, coverage) = (Default::default(), Coverage::new(catalogue));
        Self::of(Run { verdict, digest, steps: 0, coverage, plan: None, trace: None })
    }

    fn of(run: Run) -> Self {
        Self {
            run,
            baseline: Baseline::default(),
            had_choice: true,
            panic_step: None,
            watch: None,
            fault_steps: Vec::new(),
            has_swapped: false,
            log: Vec::new(),
            described: Vec::new(),
        }
    }
}

pub(super) fn judge(test: &Test, brief: &Brief, end: &End) -> Outcome {
    if let End::LabFailed(why) = end {
        return Outcome::bare(Verdict::LabFailed(why.clone()), &test.catalogue);
    }
    let panics = panics::all();
    let culprit = match end {
        End::Finished(0) if test.settings.allow_panics => None,
        End::Finished(0) => panics.iter().find(|panic| is_unnoticed(panic)),
        End::Finished(_) if failure_without_panic().is_none() => {
            panics.iter().rfind(|panic| panic.thread == ThreadId::TEST).or(panics.last())
        }
        _ => None,
    };
    let mut verdict = verdict(test, brief, end, culprit);
    // A test that needs a real server fails even in its plain run, through no fault of its own.
    if let (Verdict::Broke(_), None) = (&verdict, &brief.baseline)
        && let Some(port) = io::port_of_real_server()
    {
        let what = "a server outside the run".to_owned();
        let message = format!("{what} is not modelled. The test connects to one on port {port}");
        verdict = Verdict::Unsupported { what, message };
    }
    if let Verdict::Broke(violation) = &mut verdict {
        let is_other = |panic: &&Panic| culprit.is_none_or(|culprit| culprit.step != panic.step);
        violation.message += &circumstances(panics.iter().filter(is_other));
    }
    let mut places: Vec<_> = panics.iter().map(|panic| panic.place.clone()).collect();
    places.dedup();
    let cost = (verdict == Verdict::Passed).then(fairness::spent);
    let told = (brief.detail == Detail::Trace).then(|| explain::tell(end, &brief.inspection));
    let mut scheduler = choices::finish().expect("a run is judged once");
    let profile = scheduler.take_profile().map(Into::into);
    let pool = pool::profile();
    let mut outcome = Outcome {
        baseline: Baseline { cost, points: schedule::points(), panics: places, profile, pool },
        had_choice: choices::had_choice(),
        panic_step: culprit.map(|culprit| first_cause(&panics, culprit, brief).step),
        fault_steps: faults::planned_steps(),
        has_swapped: hold::has_swapped(),
        log: journal::take_log(),
        ..Outcome::of(scheduler.finish(verdict, &test.catalogue))
    };
    faults::count_scripted(&mut outcome.run.coverage);
    if let Some((trace, described)) = told {
        (outcome.run.trace, outcome.described) = (Some(trace), described);
    }
    if let End::Race(Race { address, earlier, .. }) = *end {
        let (thread, epoch, kind) = (earlier.task.0, earlier.epoch, earlier.kind as u8);
        outcome.watch = Some(Watch { address, thread, epoch, kind });
    }
    outcome
}

/// A test often panics only because it has joined a thread that did.
fn first_cause<'a>(panics: &'a [Panic], culprit: &'a Panic, brief: &Brief) -> &'a Panic {
    let has_plain_run_passed = brief.baseline.as_ref().is_some_and(|plain| plain.cost.is_some());
    let is_suspect = |panic: &&Panic| !(panic.is_intended && has_plain_run_passed);
    let mut earlier =
        panics.iter().filter(|panic| panic.thread != culprit.thread && panic.step < culprit.step);
    earlier.find(is_suspect).filter(|_| culprit.thread == ThreadId::TEST).unwrap_or(culprit)
}

/// Sentences on other threads' panics and on delays, which are often what lies behind a finding.
fn circumstances<'a>(other_panics: impl Iterator<Item = &'a Panic>) -> String {
    let panics = other_panics.take(OTHER_PANICS).map(|Panic { thread, place, message, .. }| {
        format!(" ({} had panicked at {place}: {message})", threads::label(*thread))
    });
    let delay = Some(timers::total_delay()).filter(|delay| !delay.is_zero()).map(|delay| {
        format!(" (It takes a delay of {delay:?}, for which a busy machine can hold a thread up.)")
    });
    panics.chain(delay).collect()
}

/// Whether this is a panic that the test neither means nor is told of. It is told of one that its
/// own code catches on its own thread, and of one that ends a thread which is then joined.
fn is_unnoticed(panic: &Panic) -> bool {
    !panic.is_intended && !pool::excuses_panic(panic.thread, panic.step) && {
        let catcher = panic.caught_at.as_ref().and_then(|stack| stack.outside_std().next());
        match (catcher, panic.thread == ThreadId::TEST) {
            (None, is_test) => !is_test && !is_joined(panic.thread),
            (Some(catcher), true) => catcher.owner != Owner::User,
            (Some(_), false) => true,
        }
    }
}

/// The cause and message of a test that libtest has failed for something other than a panic.
fn failure_without_panic() -> Option<(&'static str, String)> {
    if output::verdict().contains("did not panic as expected") {
        return Some(("none", "The test should have panicked.".to_owned()));
    }
    let printed = format!("\n{}", output::all());
    let (_, error) =
        printed.rsplit_once("\nError: ").filter(|it| !it.1.contains(" panicked at "))?;
    let error = error.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    Some(("error", format!("The test failed with an error: {error}")))
}

fn broke(clause: &str, cause: &str, message: String) -> Verdict {
    Verdict::Broke(Violation::new(clause, cause, message))
}

fn verdict(test: &Test, brief: &Brief, end: &End, culprit: Option<&Panic>) -> Verdict {
    let thread = || threads::label(threads::current());
    let place = || explain::stack_of(threads::current()).place().to_string();
    // Looking a place up takes as long as many runs, and a finding's message comes from its trace.
    let traced_place = || if brief.detail == Detail::Trace { place() } else { String::new() };
    match (end, culprit) {
        (End::Finished(0), Some(Panic { thread, place, message, .. })) => {
            let thread = threads::label(*thread);
            let why = "The test did not notice, and a plain run of it does not panic there.";
            broke("panic", place, format!("Thread {thread} panicked at {place}: {message} ({why})"))
        }
        (End::Finished(_), Some(Panic { place, message, .. })) => {
            broke("panic", place, format!("The test panicked at {place}: {message}"))
        }
        (End::Finished(0) | End::Shown, _) => Verdict::Passed,
        (End::Finished(_), None) => {
            let unknown = ("failed", "libtest failed the test.".to_owned());
            let (cause, message) = failure_without_panic().unwrap_or(unknown);
            broke("panic", cause, message)
        }
        (End::Hang, _) => {
            let message = "The test can never finish: every thread is blocked, with no timeout.";
            broke("hang", "blocked", message.to_owned())
        }
        (End::Livelock(evidence), _) => broke("livelock", "steps", livelock(*evidence)),
        (End::Crash { cause, what, .. }, _) => broke(
            "crash",
            cause,
            format!("Thread {} {what}{}{}", thread(), traced_place(), last_words()),
        ),
        (End::Race(race), _) => {
            let earlier = threads::label(ThreadId(race.earlier.task));
            let (cause, what) = match race.kind {
                RaceKind::DataRace => {
                    ("data-race", format!("races with {earlier} for plain memory"))
                }
                RaceKind::UseAfterFree => {
                    ("use-after-free", format!("uses memory that {earlier} freed"))
                }
            };
            broke("race", cause, format!("Thread {} {what}{}.", thread(), traced_place()))
        }
        (End::Leak { cause, message }, _) => broke("leak", cause, message.clone()),
        (End::Broke(violation), _) => Verdict::Broke(violation.clone()),
        (End::Unsupported(what), _) => Verdict::Unsupported {
            what: what.clone(),
            message: format!("{what} is not modelled. Thread {} asked for it{}", thread(), place()),
        },
        (End::TooManySteps, _) => Verdict::TooLong(format!(
            "a run did not end within max_steps, which is {}",
            test.settings.max_steps
        )),
        (End::TooMuchTime, _) => Verdict::TooLong(format!(
            "a run did not end within max_time, which is {:?}. Thread {} was running{}",
            test.settings.max_time,
            thread(),
            place()
        )),
        (End::OutOfTime, _) => Verdict::OutOfTime,
        (End::LabFailed(why), _) => Verdict::LabFailed(why.clone()),
        (End::TestIsStarting, _) => Verdict::LabFailed("the test was started twice".to_owned()),
    }
}

/// A clause on the end of standard error, which tends to explain an abort.
fn last_words() -> String {
    let printed = output::last_errors();
    let lines = printed.lines().filter(|line| !output::is_advice(line));
    let words = lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    if words.is_empty() { words } else { format!(", after printing: {words}") }
}

fn livelock(evidence: Evidence) -> String {
    let why = match evidence {
        Evidence::OnlyPolling => {
            "its threads only poll, and come back to the same state again and again".to_owned()
        }
        Evidence::OnlyRetrying(fault, tries) => {
            format!("it has retried {tries} times a call that the fault {} fails", fault.name())
        }
        Evidence::PlainRunEnds(steps) => {
            format!(
                "it has taken {} steps, and ends after {steps} under another",
                fairness::spent()
            )
        }
    };
    format!("The test does not finish under a fair schedule: {why}.")
}
