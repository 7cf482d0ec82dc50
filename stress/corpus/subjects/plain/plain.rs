//! The tokio workload as an ordinary test, with nothing of Joggle in it, for `ci/bench unmodified`.

extern crate self as joggle;
use core::prelude::v1::test;

#[path = "../../workloads/tokio_barrier.rs"]
mod tokio_barrier;
