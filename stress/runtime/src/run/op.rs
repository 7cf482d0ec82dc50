//! What a thread is about to do.

use joggle_engine::{ObjectId, TaskId};

/// A thread of the run, numbered in the order of starting. The test's own is 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ThreadId(pub(crate) TaskId);

impl ThreadId {
    pub(crate) const TEST: Self = Self(TaskId(0));

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.index()
    }
}

/// What an operation touches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    None,
    /// An atomic, a futex or a C lock, by address.
    Memory(usize),
    /// A pipe, a socket, a file or the like, by the number that the modelled system gives it.
    Kernel(u32),
    Thread(ThreadId),
}

impl Object {
    #[inline]
    pub(crate) fn id(self) -> ObjectId {
        match self {
            Self::None => ObjectId::NONE,
            Self::Memory(address) => ObjectId(address as u64),
            Self::Kernel(number) => ObjectId(1 << 62 | u64::from(number)),
            Self::Thread(thread) => ObjectId(1 << 63 | thread.index() as u64),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Read,
    Write,
    Yield,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Op {
    pub(crate) name: &'static str,
    pub(crate) object: Object,
    pub(crate) effect: Effect,
    /// One of the many that a trace may leave out.
    pub(crate) is_minor: bool,
}

impl Op {
    pub(crate) const YIELD: Self = Self::new("yield", Object::None, Effect::Yield).minor();

    const fn new(name: &'static str, object: Object, effect: Effect) -> Self {
        Self { name, object, effect, is_minor: false }
    }

    #[inline]
    pub(crate) const fn read(name: &'static str, object: Object) -> Self {
        Self::new(name, object, Effect::Read)
    }

    #[inline]
    pub(crate) const fn write(name: &'static str, object: Object) -> Self {
        Self::new(name, object, Effect::Write)
    }

    #[inline]
    pub(crate) const fn minor(self) -> Self {
        Self { is_minor: true, ..self }
    }
}
