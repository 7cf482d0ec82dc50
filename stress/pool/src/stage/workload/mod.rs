//! What the event loops of one run do.

mod generate;
mod script;

pub(crate) use script::{
    ActorIndex, AwaitStyle, Build, Exit, LONGEST_SERVE, Loop, Op, Reaction, Stages, Task,
};
