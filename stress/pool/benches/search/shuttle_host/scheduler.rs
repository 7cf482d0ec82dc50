//! Shuttle's own schedulers, with the little that a lab needs around them.

use super::world::world;
use shuttle::scheduler::{PctScheduler, RandomScheduler, Schedule, Scheduler, Task, TaskId};

/// Shuttle's PCT takes the longest run that it has seen for the length of the next. Workloads of
/// every size would leave it changing priorities after most runs have ended, so each class of size
/// has a scheduler to itself. A class spans a factor of √2.
const CLASSES: usize = 64;

struct Class {
    scheduler: Box<dyn Scheduler>,
    /// Shuttle's PCT refuses to go on after a first run that offered it no choice.
    has_chosen: bool,
}

/// One of shuttle's algorithms, and what it has learnt from earlier runs.
pub(crate) struct SchedulerBySize {
    /// PCT's depth, or `None` for the random walk.
    depth: Option<usize>,
    seed: u64,
    classes: [Option<Class>; CLASSES],
    class: usize,
}

impl SchedulerBySize {
    pub(crate) fn new(depth: Option<usize>, seed: u64) -> Self {
        Self { depth, seed, classes: [const { None }; CLASSES], class: 0 }
    }

    /// Says how long the next run is likely to be.
    pub(super) fn expect(&mut self, steps: u64) {
        self.class = self.depth.map_or(0, |_| steps.max(1).saturating_pow(2).ilog2() as usize);
    }
}

impl Scheduler for SchedulerBySize {
    fn new_execution(&mut self) -> Option<Schedule> {
        let class = &mut self.classes[self.class];
        class.take_if(|class| self.depth.is_some() && !class.has_chosen);
        let class = class.get_or_insert_with(|| {
            self.seed = self.seed.wrapping_add(1);
            let scheduler: Box<dyn Scheduler> = match self.depth {
                Some(depth) => Box::new(PctScheduler::new_from_seed(self.seed, depth, usize::MAX)),
                None => Box::new(RandomScheduler::new_from_seed(self.seed, usize::MAX)),
            };
            Class { scheduler, has_chosen: false }
        });
        class.scheduler.new_execution()
    }

    fn next_task(
        &mut self,
        runnable: &[&Task],
        current: Option<TaskId>,
        is_yielding: bool,
    ) -> Option<TaskId> {
        let is_settling = world(|world| world.count_step().then_some(world.is_settling))?;
        // The main thread is the first, and while it settles it runs only if no other can.
        let runnable = if is_settling && runnable.len() > 1 { &runnable[1..] } else { runnable };
        let class = self.classes[self.class].as_mut()?;
        class.has_chosen |= runnable.len() > 1;
        let next = class.scheduler.next_task(runnable, current, is_yielding)?;
        world(|world| world.current = next.into());
        Some(next)
    }

    fn next_u64(&mut self) -> u64 {
        unreachable!("the lab draws its own data")
    }
}

impl Drop for SchedulerBySize {
    /// A random scheduler that is dropped before its last iteration reports a failing seed.
    fn drop(&mut self) {
        self.classes.iter_mut().for_each(|class| std::mem::forget(class.take()));
    }
}
