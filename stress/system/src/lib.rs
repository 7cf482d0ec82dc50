//! A deterministic model of Linux's descriptors, sockets and files.
//!
//! A [`System`] answers the system calls of one run in user space. It never blocks: a call that
//! would sleep comes back as a [`Pending`], which the caller resumes when the model says that it
//! can go on. Time, choices and faults come from a [`Context`]. The real disk is read through a
//! [`Disk`] and never written, and no real socket is opened.
//!
//! `system::dispatch` maps each call to its handler, a method of `System` in the module for that kind of
//! object. As in the kernel, a descriptor names an *open file*, which duplicates share.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod address;
mod call;
mod events;
mod interface;
mod keys;
mod memory;
mod names;
mod outcome;
mod request;
mod system;

pub use call::{Answer, Call, Errno, from_timespec, to_timespec};

pub use interface::{Context, Machine, Object, Operation};
pub use joggle_abi::Fault;
pub use names::call_name;
pub use request::{Pending, Progress};
pub use system::{Disk, System};
