//! The parts that the subjects' scripts share. Records store scripts, so their serde names are a
//! file format: add to them, and never rename one.

mod shape;
mod sizes;
mod swarm;
mod time;
mod work;

use joggle_promises::shrink;
pub(crate) use shape::Shape;
pub(crate) use shrink::{Nth, widths};
pub(crate) use sizes::{
    Repeat, Repeatable, costly_size, draw, limit, size_between, total, unroll, uptime, within,
};
pub(crate) use swarm::Swarm;
pub(crate) use time::{DAY, TICK, Time};
pub(crate) use work::{Callback, Moment, Pause, Service, Target, Work, is_default};
