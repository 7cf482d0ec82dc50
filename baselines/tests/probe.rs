//! Each gauge moves by what the process really takes. Every test has a process to itself.
#![cfg(feature = "gate")]

use joggle_baselines::alloc::{self, Instrumented, Mode};
use joggle_baselines::gate::{Plant, Probe, Sample};
use rusty_fork::rusty_fork_test;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

fn around(plant: Plant, times: usize) -> (Sample, Sample) {
    let mut probe = Probe::new().unwrap();
    let _counted = alloc::enter(Mode::Counted);
    let before = probe.sample().unwrap();
    (0..times).for_each(|_| plant.leak());
    (before, probe.sample().unwrap())
}

rusty_fork_test! {
    #[test]
    fn threads_are_counted() {
        let (before, after) = around(Plant::Thread, 3);
        assert_eq!(after.threads, before.threads + 3);
        assert_eq!(after.descriptors, before.descriptors);
    }

    #[test]
    fn descriptors_are_counted() {
        let (before, after) = around(Plant::Descriptor, 3);
        assert_eq!(after.descriptors, before.descriptors + 3);
    }

    #[test]
    fn rusts_bytes_are_tracked_and_the_probes_are_not() {
        let (before, after) = around(Plant::Bytes, 3);
        assert_eq!((before.tracked_bytes, after.tracked_bytes), (0, 3 * 64));
    }

    #[cfg(target_env = "gnu")]
    #[test]
    fn bytes_from_malloc_are_seen_but_not_tracked() {
        let (before, after) = around(Plant::Malloc, 10_000);
        assert!(after.malloc_bytes.unwrap() > before.malloc_bytes.unwrap() + 600_000);
        assert_eq!(after.tracked_bytes, 0);
    }

    #[test]
    fn mapped_pages_are_resident() {
        let (before, after) = around(Plant::Mapping, 4096);
        assert!(after.resident_bytes > before.resident_bytes + (8 << 20));
    }
}
