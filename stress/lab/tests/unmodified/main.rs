//! `joggle test` as a user meets it, in workspaces of their own.

#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

mod builds;
mod findings;
mod instrumentation;
mod records;
mod selection;
mod support;
mod verdicts;
