//! The model's entry points. No call is modelled yet.
#![allow(missing_docs)]

use crate::{Call, Context, Errno, Machine, Operation, Progress};
use libc::c_int;
use std::os::fd::RawFd;
use std::time::Duration;

#[derive(Clone, Default)]
pub struct Disk(());

impl Disk {
    pub fn new() -> Self {
        Self(())
    }
}

#[derive(Debug)]
pub struct Pending(());

pub struct System(());

impl System {
    pub fn new(_: Machine, _: Disk) -> Self {
        Self(())
    }
    pub fn set_machine(&mut self, _: Machine) {}
    pub fn is_pristine(&self) -> bool {
        true
    }
    pub fn describe(&self, _: &Call) -> Option<Operation> {
        None
    }
    pub fn start(&mut self, _: &Call, _: &mut dyn Context) -> Progress {
        Progress::Unsupported("a call about descriptors".into())
    }
    pub fn can_resume(&self, _: &Pending, _now: Duration) -> bool {
        false
    }
    pub fn deadline(&self, _: &Pending) -> Option<Duration> {
        None
    }
    pub fn resume(&mut self, pending: Pending, _: &mut dyn Context) -> Progress {
        Progress::Blocked(pending)
    }
    pub fn interrupt(&mut self, pending: Pending, _restart: bool) -> Progress {
        Progress::Blocked(pending)
    }
    pub fn map(&mut self, _: c_int, _writable: bool, _shared: bool) -> Result<RawFd, Errno> {
        Err(Errno(libc::EBADF))
    }
    pub fn open_descriptors(&self) -> impl Iterator<Item = (c_int, u64, &'static str)> {
        std::iter::empty()
    }
    pub fn openings(&self) -> u64 {
        0
    }
    pub fn changes(&self) -> u64 {
        0
    }
}
