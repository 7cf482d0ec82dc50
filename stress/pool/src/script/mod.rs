//! The parts that the subjects' scripts share. Records store scripts, so their serde names are a
//! file format: add to them, and never rename one.

mod shape;
mod shrink;
mod swarm;
mod work;

pub(crate) use shape::{Shape, draw, within};
pub(crate) use shrink::{Nth, widths};
pub(crate) use swarm::Swarm;
pub(crate) use work::{Callback, Moment, Pause, Service, TICK, Target, Ticks, Work, is_default};
