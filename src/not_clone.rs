//! Keeps `clone` on the sole owner of something from compiling.

/// Declares an inherent `clone` whose bound never holds. Without it, `pool.clone()` would follow
/// `Deref` and give a handle, which looks like a second owner but keeps nothing running.
macro_rules! not_clone {
    () => {
        #[doc(hidden)]
        #[expect(clippy::should_implement_trait, reason = "the type must not be `Clone`")]
        pub fn clone(&self) -> Self
        where
            Self: Clone,
        {
            Clone::clone(self)
        }
    };
}

pub(crate) use not_clone;
