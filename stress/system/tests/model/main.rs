//! The model's tests: against the real kernel where the two can be compared, and alone elsewhere.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[macro_use]
mod driver;
mod compare;
mod faults;
mod files;
mod runtime;
mod sockets;
mod waiting;
