//! SURW, from Zhao, Wolff, Mathur and Roychoudhury, "Selectively Uniform Concurrency Testing"
//! (ASPLOS 2025).
//!
//! Each run samples a few shared objects, whose operations are the *interesting* ones. The task to
//! make the next of those is drawn ahead, each as likely as the number that it has left, and any
//! other that comes to one waits. That makes every order of them equally likely.
//!
//! Departures: an object is known by the places that touched it in the profile, and not by its
//! address. A task that has not been spawned can be drawn, where the paper adds its weight to its
//! parent's. If all that can run are waiting, the draw is made again among them. And some yields
//! end the wait of one, since the yielding task may be spinning until it acts.

use super::{Places, Point, priority};
use crate::ids::TaskId;
use crate::stream::Stream;
use crate::tasks::Tasks;

const MOST_OBJECTS: usize = 4;
/// A yield lets a waiting task go on one time in this many.
const YIELDS_PER_RELEASE: usize = 8;

pub(crate) struct Surw {
    /// By place.
    is_interesting: Vec<bool>,
    /// By task, how many interesting operations it has left.
    left: Vec<u32>,
    /// The task that is to make the next.
    intended: Option<TaskId>,
}

impl Surw {
    pub(super) fn new(places: &Places, stream: &mut Stream) -> Self {
        let mut surw = Self { is_interesting: Vec::new(), left: Vec::new(), intended: None };
        if let Some(profile) = places.profile().filter(|it| !it.objects.is_empty()) {
            surw.is_interesting.resize(profile.visits.len(), false);
            for _ in 0..stream.mostly_small(1, profile.objects.len().min(MOST_OBJECTS)) {
                for &place in stream.pick(&profile.objects) {
                    surw.add(place as usize, &profile.visits[place as usize]);
                }
            }
            surw.draw(stream);
        }
        surw
    }

    fn add(&mut self, place: usize, visits: &[(u32, u32)]) {
        if !std::mem::replace(&mut self.is_interesting[place], true) {
            for &(task, count) in visits {
                self.left.resize(self.left.len().max(task as usize + 1), 0);
                self.left[task as usize] = self.left[task as usize].saturating_add(count);
            }
        }
    }

    fn draw(&mut self, stream: &mut Stream) {
        self.intended = stream.weighted(self.left.iter().copied()).map(|it| TaskId(it as u32));
    }

    #[inline]
    fn is_at_interesting(&self, task: TaskId, tasks: &Tasks) -> bool {
        self.is_interesting.get(tasks[task].place as usize).is_some_and(|&it| it)
    }

    /// One of the tasks that wait. A task may have more operations than it had in the profile.
    fn draw_waiting(&self, tasks: &Tasks, stream: &mut Stream) -> Option<TaskId> {
        let weight = |&task: &TaskId| match self.is_at_interesting(task, tasks) {
            true => self.left.get(task.index()).map_or(1, |&left| left.max(1)),
            false => 0,
        };
        stream.weighted(tasks.runnable().iter().map(weight)).map(|it| tasks.runnable()[it])
    }

    pub(super) fn pick(&mut self, point: Point, tasks: &mut Tasks, stream: &mut Stream) -> TaskId {
        let must_wait =
            self.is_at_interesting(point.current, tasks) && self.intended != Some(point.current);
        tasks[point.current].priority = if must_wait { 0 } else { priority::draw(stream) };
        let mut chosen = priority::highest(tasks);
        if tasks[chosen].priority == 0 || (point.is_yield() && stream.one_in(YIELDS_PER_RELEASE)) {
            chosen = self.draw_waiting(tasks, stream).unwrap_or(chosen);
        }
        if self.is_at_interesting(chosen, tasks) {
            if let Some(left) = self.left.get_mut(chosen.index()) {
                *left = left.saturating_sub(1);
            }
            self.draw(stream);
            if let Some(task) = self.intended.filter(|task| task.index() < tasks.count()) {
                tasks[task].priority = priority::draw(stream);
            }
        }
        chosen
    }
}
