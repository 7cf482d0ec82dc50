//! The numbers by which the parts of a system refer to each other.

use crate::Context;

macro_rules! slab_keys {
    ($($key:ident),*) => {$(
        /// A key of one `Slab`, which cannot index any other.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $key(pub(crate) usize);
    )*};
}
slab_keys!(FileId, PipeId, EpollId, SocketId, NodeId);

/// Lets a key index the slab that holds such values.
macro_rules! indexes {
    ($key:ty => $value:ty) => {
        impl std::ops::Index<$key> for slab::Slab<$value> {
            type Output = $value;

            fn index(&self, key: $key) -> &$value {
                &self[key.0]
            }
        }

        impl std::ops::IndexMut<$key> for slab::Slab<$value> {
            fn index_mut(&mut self, key: $key) -> &mut $value {
                &mut self[key.0]
            }
        }
    };
}
pub(crate) use indexes;

/// Numbers a kernel object. It is also the object's inode number and happens-before channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ObjectId(pub(crate) u32);

impl ObjectId {
    /// All the names in the file system, taken as one object.
    pub(crate) const NAMES: Self = Self(0);

    /// Orders the calling thread after the changes that were made to this object.
    pub(crate) fn acquire(self, context: &mut dyn Context) {
        context.acquire(self.0.into());
    }
}
