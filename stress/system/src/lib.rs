//! A deterministic model of Linux's descriptors, sockets and files.
//!
//! A [`System`] answers the system calls of one run in user space. It never blocks: a call that
//! would sleep comes back as a [`Pending`], which the caller resumes when the model says that it
//! can go on. Time, choices and faults come from a [`Context`]. The real disk is read through a
//! [`Disk`] and never written, and no real socket is opened.
//!
//! `dispatch` maps each call to its handler, a method of `System` in the module for that kind of
//! object. As in the kernel, a descriptor names an *open file*, which duplicates share.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

/// Declares the type of the keys of a `Slab`, so that one slab's key cannot index another.
macro_rules! slab_key {
    ($key:ident => $value:ty) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $key(pub(crate) usize);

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

mod call;
mod control;
mod descriptors;
mod dispatch;
mod epoll;
mod eventfd;
mod fs;
mod interface;
mod memory;
mod names;
mod net;
mod pipe;
mod poll;
mod readiness;
mod request;
mod splice;
mod system;
mod timerfd;
mod transfer;

pub use call::{Answer, Call, Errno, from_timespec, to_timespec};
pub use fs::Disk;
pub use interface::{Context, Machine, Object, Operation, Progress};
pub use joggle_abi::Fault;
pub use names::call_name;
pub use request::Pending;
pub use system::System;
