//! The C++20 memory model, which is Rust's: stale reads of atomics, and data races.
#![allow(missing_docs, unused_variables)]

mod outcome;

pub use outcome::{
    Access, AccessKind, Cell, Compared, Loaded, MissedStore, Race, RaceKind, WeakLink,
    WeakOperation,
};

use crate::ids::TaskId;
use std::sync::atomic::Ordering;

/// The interface alone: until the model follows, memory is sequentially consistent and unchecked.
#[derive(Default)]
pub struct Memory {}

impl Memory {
    pub fn new() -> Self {
        Self {}
    }
    pub fn reset(&mut self) {}
    pub fn keep_history(&mut self) {}
    pub fn set_step(&mut self, step: u64) {}
    pub fn epoch(&self) -> u64 {
        0
    }
    pub fn spawn(&mut self, parent: Option<TaskId>, child: TaskId) {}
    pub fn switch_to(&mut self, task: TaskId) {}
    pub fn join(&mut self, ended: TaskId) {}
    pub fn release(&mut self, key: u64) {}
    pub fn acquire(&mut self, key: u64) {}
    pub fn fence(&mut self, ordering: Ordering) {}
    pub fn compiler_fence(&mut self) {}
    pub fn limit_staleness(&mut self) {}
    pub fn load(
        &mut self,
        cell: Cell,
        ordering: Ordering,
        latest: u128,
        choose: impl FnOnce(usize) -> usize,
    ) -> Result<Loaded, Race> {
        Ok(Loaded { value: latest, missed: None })
    }
    pub fn store(
        &mut self,
        cell: Cell,
        ordering: Ordering,
        old: u128,
        new: u128,
    ) -> Result<(), Race> {
        Ok(())
    }
    pub fn update(
        &mut self,
        cell: Cell,
        ordering: Ordering,
        old: u128,
        new: u128,
    ) -> Result<(), Race> {
        Ok(())
    }
    #[expect(clippy::too_many_arguments)]
    pub fn compare_exchange(
        &mut self,
        cell: Cell,
        success: Ordering,
        failure: Ordering,
        expected: u128,
        new: u128,
        latest: u128,
        choose: impl FnOnce(usize) -> usize,
    ) -> Result<Compared, Race> {
        Ok(Compared { stored: latest == expected, seen: Loaded { value: latest, missed: None } })
    }
    pub fn read(&mut self, address: usize, length: usize) -> Result<(), Race> {
        Ok(())
    }
    pub fn write(&mut self, address: usize, length: usize) -> Result<(), Race> {
        Ok(())
    }
    pub fn allocate(&mut self, address: usize, length: usize) {}
    pub fn free(&mut self, address: usize, length: usize) -> Result<(), Race> {
        Ok(())
    }
    pub fn weak_link(&self, race: &Race) -> Option<WeakLink> {
        None
    }
}
