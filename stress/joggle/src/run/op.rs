//! What a thread is about to do.

use crate::model::descriptors::{Identity, Kind};
use joggle_engine::TaskId;

/// A thread of the run, numbered in the order of starting. The test's own is 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ThreadId(pub(super) TaskId);

impl ThreadId {
    pub(crate) fn new(index: usize) -> Self {
        Self(TaskId(index as u32))
    }

    pub(crate) fn index(self) -> usize {
        self.0.index()
    }
}

/// What an operation touches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Object {
    None,
    /// An atomic or a futex, by address.
    Memory(usize),
    Kernel(Kind, Identity),
    Thread(ThreadId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    Write,
    Yield,
    /// Not an operation, but the moment after one.
    After,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Op {
    pub(crate) name: &'static str,
    pub(crate) object: Object,
    pub(super) effect: Effect,
    /// One of the many that a trace may leave out.
    pub(super) minor: bool,
}

impl Op {
    pub(crate) const YIELD: Self = Self::new("yield", Object::None, Effect::Yield).minor();

    const fn new(name: &'static str, object: Object, effect: Effect) -> Self {
        Self { name, object, effect, minor: false }
    }

    pub(crate) fn read(name: &'static str, object: Object) -> Self {
        Self::new(name, object, Effect::Read)
    }

    pub(crate) fn write(name: &'static str, object: Object) -> Self {
        Self::new(name, object, Effect::Write)
    }

    pub(crate) fn after(object: Object) -> Self {
        Self::new("", object, Effect::After)
    }

    pub(crate) const fn minor(self) -> Self {
        Self { minor: true, ..self }
    }
}
