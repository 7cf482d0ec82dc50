//! What the event loops of one run do.

mod generate;
mod script;
mod shrink;

pub(crate) use script::{ActorIndex, AwaitStyle, Build, Exit, Loop, Op, Reaction, Stages, Task};
