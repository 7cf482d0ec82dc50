//! A deterministic model of Linux's descriptors, sockets and files.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod call;
mod interface;
mod names;
mod system;

pub use call::{Answer, Call, Errno, from_timespec, to_timespec};
pub use interface::{Context, Machine, Object, Operation, Progress};
pub use joggle_abi::Fault;
pub use names::call_name;
pub use system::{Disk, Pending, System};
