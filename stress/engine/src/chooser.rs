//! Makes a run's scheduling decisions from its plan, and lists them for a record.
//!
//! The *default order* runs a task until it blocks or yields, and then the next by number. A scripted
//! plan lists only the departures from it.

use crate::ids::{PlaceId, TaskId};
use crate::plan::{Choice, Schedule};
use crate::strategy::{Places, Point, Profile, Strategy, StrategyKind, priority};
use crate::stream::{Purpose, Stream};
use crate::tasks::{NOWHERE, Tasks};
use std::sync::Arc;

#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one")]
enum Source {
    Seeded(Strategy, Stream),
    /// Sorted.
    Scripted(Vec<Choice>),
    /// Every task in turn, a step each.
    Fair,
}

pub(crate) struct Chooser {
    source: Source,
    places: Places,
    /// Every departure from the default order so far, if the run keeps its plan.
    log: Option<Vec<Choice>>,
}

impl Chooser {
    pub(crate) fn new(
        schedule: &Schedule,
        expected_steps: u64,
        profile: Option<&Arc<Profile>>,
        keep_log: bool,
    ) -> Self {
        let mut places = Places::default();
        let mut seeded = |kind: Option<StrategyKind>, seed| {
            let mut stream = Stream::new(seed, Purpose::Schedule);
            let kind = kind.unwrap_or_else(|| StrategyKind::draw(&mut stream));
            places = Places::new(profile, &mut stream);
            Source::Seeded(kind.build(expected_steps, &places, &mut stream), stream)
        };
        let source = match schedule {
            Schedule::Seeded(seed) => seeded(None, *seed),
            Schedule::Strategy(kind, seed) => seeded(Some(*kind), *seed),
            Schedule::Scripted(script) => {
                let mut script = script.clone();
                script.sort_unstable();
                Source::Scripted(script)
            }
        };
        Self { source, places, log: keep_log.then(Vec::new) }
    }

    /// The priority that a new task begins with.
    #[inline]
    pub(crate) fn first_priority(&mut self) -> u64 {
        match &mut self.source {
            Source::Seeded(_, stream) => priority::draw(stream),
            _ => 0,
        }
    }

    /// The number of a place, or `None` if the strategy wants no scheduling point there.
    #[inline]
    pub(crate) fn place(&mut self, place: PlaceId) -> Option<u32> {
        match self.source {
            Source::Seeded(..) => self.places.number(place),
            _ => Some(NOWHERE),
        }
    }

    /// The task to run, at the running task's decision number `at`.
    #[inline(always)]
    pub(crate) fn task(&mut self, point: Point, tasks: &mut Tasks, at: u64) -> TaskId {
        match (&mut self.source, &self.log) {
            (Source::Seeded(strategy, stream), None) => strategy.pick(point, tasks, stream),
            _ => self.task_slow_path(point, tasks, at),
        }
    }

    #[cold]
    fn task_slow_path(&mut self, point: Point, tasks: &mut Tasks, at: u64) -> TaskId {
        let chosen = match &mut self.source {
            Source::Seeded(strategy, stream) => strategy.pick(point, tasks, stream),
            Source::Scripted(script) => scripted(script, point.current, at)
                .map(TaskId)
                .filter(|task| tasks.runnable().contains(task))
                .unwrap_or_else(|| default_task(point, tasks)),
            Source::Fair => return following(point, tasks),
        };
        if let Some(log) = &mut self.log
            && chosen != default_task(point, tasks)
        {
            log.push(Choice { task: point.current.0, at, pick: chosen.0 });
        }
        chosen
    }

    /// One of `count` options, of which the first is the default.
    pub(crate) fn option(&mut self, task: TaskId, at: u64, count: usize) -> usize {
        let pick = match &mut self.source {
            Source::Seeded(_, stream) => stream.below(count),
            Source::Scripted(script) => scripted(script, task, at).unwrap_or(0) as usize % count,
            Source::Fair => 0,
        };
        if let Some(log) = &mut self.log
            && pick != 0
        {
            log.push(Choice { task: task.0, at, pick: pick as u32 });
        }
        pick
    }

    pub(crate) fn turn_fair(&mut self) {
        self.source = Source::Fair;
    }

    pub(crate) fn finish(self) -> Option<Schedule> {
        self.log.map(Schedule::Scripted)
    }
}

fn scripted(script: &[Choice], task: TaskId, at: u64) -> Option<u32> {
    let found = script.binary_search_by_key(&(task.0, at), |choice| (choice.task, choice.at));
    found.ok().map(|position| script[position].pick)
}

fn default_task(point: Point, tasks: &Tasks) -> TaskId {
    if !point.is_yield() && tasks.runnable().contains(&point.current) {
        point.current
    } else {
        following(point, tasks)
    }
}

/// The next by number, going round.
fn following(point: Point, tasks: &Tasks) -> TaskId {
    let runnable = tasks.runnable().iter().copied();
    runnable.min_by_key(|&task| (task <= point.current, task)).unwrap_or(point.current)
}
