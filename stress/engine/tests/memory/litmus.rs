//! The classic litmus tests, each in every schedule and with every choice of stores.
//!
//! Each names one outcome: the values that its loads return, thread by thread. The other outcomes
//! are covered too, since every load must be offered exactly what the axioms allow.

use crate::programs::Op::*;
use crate::programs::all_outcomes;
use std::sync::atomic::Ordering::*;

const X: usize = 0;
const Y: usize = 1;
const Z: usize = 2;

const APPEARS: bool = true;
const FORBIDDEN: bool = false;
/// C++20 allows it, and the model cannot produce it. The manual lists these.
const BEYOND_THE_MODEL: bool = false;

macro_rules! litmus {
    ($($name:ident: $outcome:tt $expected:ident { $([$($op:expr),*])* })*) => {$(
        #[test]
        fn $name() {
            let outcomes = all_outcomes(&[$(vec![$($op),*]),*]);
            assert!(outcomes.iter().all(|outcome| outcome.len() == $outcome.len()));
            assert_eq!(outcomes.contains(&$outcome[..]), $expected, "{outcomes:?}");
        }
    )*};
}

litmus! {
    message_passing_relaxed: [1, 0] APPEARS {
        [Store(X, 1, Relaxed), Store(Y, 1, Relaxed)]
        [Load(Y, Relaxed), Load(X, Relaxed)]
    }
    message_passing_release_only: [1, 0] APPEARS {
        [Store(X, 1, Relaxed), Store(Y, 1, Release)]
        [Load(Y, Relaxed), Load(X, Relaxed)]
    }
    message_passing_acquire_only: [1, 0] APPEARS {
        [Store(X, 1, Relaxed), Store(Y, 1, Relaxed)]
        [Load(Y, Acquire), Load(X, Relaxed)]
    }
    message_passing_with_an_early_acquire_fence: [1, 0] APPEARS {
        [Store(X, 1, Relaxed), Store(Y, 1, Release)]
        [Fence(Acquire), Load(Y, Relaxed), Load(X, Relaxed)]
    }
    message_passing_with_an_early_release_fence: [1, 0] APPEARS {
        [Fence(Release), Store(X, 1, Relaxed), Store(Y, 1, Relaxed)]
        [Load(Y, Acquire), Load(X, Relaxed)]
    }
    message_passing_release_acquire: [1, 0] FORBIDDEN {
        [Store(X, 1, Relaxed), Store(Y, 1, Release)]
        [Load(Y, Acquire), Load(X, Relaxed)]
    }
    message_passing_paired_fences: [1, 0] FORBIDDEN {
        [Store(X, 1, Relaxed), Fence(Release), Store(Y, 1, Relaxed)]
        [Load(Y, Relaxed), Fence(Acquire), Load(X, Relaxed)]
    }
    message_passing_through_a_relaxed_failure: [1, 0] APPEARS {
        [Store(X, 1, Relaxed), Store(Y, 1, Release)]
        [Compare(Y, 0, 2, Acquire, Relaxed), Load(X, Relaxed)]
    }
    message_passing_through_an_acquiring_failure: [1, 0] FORBIDDEN {
        [Store(X, 1, Relaxed), Store(Y, 1, Release)]
        [Compare(Y, 0, 2, Relaxed, Acquire), Load(X, Relaxed)]
    }

    store_buffering_release_acquire: [0, 0] APPEARS {
        [Store(X, 1, Release), Load(Y, Acquire)]
        [Store(Y, 1, Release), Load(X, Acquire)]
    }
    store_buffering_acq_rel_fences: [0, 0] APPEARS {
        [Store(X, 1, Relaxed), Fence(AcqRel), Load(Y, Relaxed)]
        [Store(Y, 1, Relaxed), Fence(AcqRel), Load(X, Relaxed)]
    }
    store_buffering_with_one_fence: [0, 0] APPEARS {
        [Store(X, 1, Relaxed), Fence(SeqCst), Load(Y, Relaxed)]
        [Store(Y, 1, Release), Load(X, Acquire)]
    }
    store_buffering_with_one_weak_load: [0, 0] APPEARS {
        [Store(X, 1, SeqCst), Load(Y, SeqCst)]
        [Store(Y, 1, SeqCst), Load(X, Acquire)]
    }
    store_buffering_with_one_weak_store: [0, 0] APPEARS {
        [Store(X, 1, SeqCst), Load(Y, SeqCst)]
        [Store(Y, 1, Release), Load(X, SeqCst)]
    }
    store_buffering_seq_cst_updates: [0, 0, 0, 0] APPEARS {
        [Swap(X, 1, SeqCst), Load(Y, Relaxed)]
        [Swap(Y, 1, SeqCst), Load(X, Relaxed)]
    }
    store_buffering_failed_compares: [0, 0] APPEARS {
        [Store(X, 1, Release), Compare(Y, 1, 2, SeqCst, Acquire)]
        [Store(Y, 1, Release), Compare(X, 1, 2, SeqCst, Acquire)]
    }
    store_buffering_seq_cst: [0, 0] FORBIDDEN {
        [Store(X, 1, SeqCst), Load(Y, SeqCst)]
        [Store(Y, 1, SeqCst), Load(X, SeqCst)]
    }
    store_buffering_seq_cst_fences: [0, 0] FORBIDDEN {
        [Store(X, 1, Relaxed), Fence(SeqCst), Load(Y, Relaxed)]
        [Store(Y, 1, Relaxed), Fence(SeqCst), Load(X, Relaxed)]
    }
    store_buffering_seq_cst_accesses_against_a_fence: [0, 0] FORBIDDEN {
        [Store(X, 1, SeqCst), Load(Y, SeqCst)]
        [Store(Y, 1, Relaxed), Fence(SeqCst), Load(X, Relaxed)]
    }

    write_to_read_causality_relaxed: [1, 1, 0] APPEARS {
        [Store(X, 1, Relaxed)]
        [Load(X, Relaxed), Store(Y, 1, Relaxed)]
        [Load(Y, Relaxed), Load(X, Relaxed)]
    }
    write_to_read_causality_release_acquire: [1, 1, 0] FORBIDDEN {
        [Store(X, 1, Relaxed)]
        [Load(X, Relaxed), Store(Y, 1, Release)]
        [Load(Y, Acquire), Load(X, Relaxed)]
    }
    read_to_write_causality_release_acquire: [1, 0, 0] APPEARS {
        [Store(X, 1, Release)]
        [Load(X, Acquire), Load(Y, Acquire)]
        [Store(Y, 1, Release), Load(X, Acquire)]
    }
    read_to_write_causality_seq_cst_fences: [1, 0, 0] FORBIDDEN {
        [Store(X, 1, Relaxed)]
        [Load(X, Relaxed), Fence(SeqCst), Load(Y, Relaxed)]
        [Store(Y, 1, Relaxed), Fence(SeqCst), Load(X, Relaxed)]
    }
    read_to_write_causality_seq_cst_loads_against_a_fence: [1, 0, 0] FORBIDDEN {
        [Store(X, 1, Relaxed)]
        [Load(X, SeqCst), Load(Y, SeqCst)]
        [Store(Y, 1, Relaxed), Fence(SeqCst), Load(X, Relaxed)]
    }
    seq_cst_fences_order_what_happens_before_them: [1, 0, 0] FORBIDDEN {
        [Store(X, 1, Relaxed), Store(Z, 1, Release)]
        [Load(Z, Relaxed), Fence(SeqCst), Load(Y, Relaxed)]
        [Store(Y, 1, Relaxed), Fence(SeqCst), Load(X, Relaxed)]
    }
    seq_cst_fences_order_what_happens_after_them: [1, 0, 0] FORBIDDEN {
        [Store(X, 1, Relaxed), Fence(SeqCst), Store(Z, 1, Relaxed)]
        [Load(Z, Acquire), Load(Y, Relaxed)]
        [Store(Y, 1, Relaxed), Fence(SeqCst), Load(X, Relaxed)]
    }

    independent_reads_release_acquire: [1, 0, 1, 0] APPEARS {
        [Store(X, 1, Release)]
        [Store(Y, 1, Release)]
        [Load(X, Acquire), Load(Y, Acquire)]
        [Load(Y, Acquire), Load(X, Acquire)]
    }
    independent_reads_seq_cst_loads: [1, 0, 1, 0] FORBIDDEN {
        [Store(X, 1, Relaxed)]
        [Store(Y, 1, Relaxed)]
        [Load(X, SeqCst), Load(Y, SeqCst)]
        [Load(Y, SeqCst), Load(X, SeqCst)]
    }
    independent_reads_seq_cst_fences: [1, 0, 1, 0] FORBIDDEN {
        [Store(X, 1, Relaxed)]
        [Store(Y, 1, Relaxed)]
        [Load(X, Relaxed), Fence(SeqCst), Load(Y, Relaxed)]
        [Load(Y, Relaxed), Fence(SeqCst), Load(X, Relaxed)]
    }

    a_relaxed_store_ends_a_release_sequence: [2, 0] APPEARS {
        [Store(X, 1, Relaxed), Store(Y, 1, Release), Store(Y, 2, Relaxed)]
        [Load(Y, Acquire), Load(X, Relaxed)]
    }
    a_relaxed_update_continues_a_release_sequence: [1, 2, 0] FORBIDDEN {
        [Store(X, 1, Relaxed), Store(Y, 1, Release)]
        [Swap(Y, 2, Relaxed)]
        [Load(Y, Acquire), Load(X, Relaxed)]
    }

    read_read_coherence: [2, 1] FORBIDDEN {
        [Store(X, 1, Relaxed), Store(X, 2, Relaxed)]
        [Load(X, Relaxed), Load(X, Relaxed)]
    }
    write_read_coherence: [2, 1, 2] APPEARS {
        [Store(X, 1, Relaxed), Load(X, Relaxed)]
        [Load(X, Relaxed), Store(X, 2, Relaxed), Load(X, Relaxed)]
    }
    write_read_coherence_in_both_directions: [2, 1] FORBIDDEN {
        [Store(X, 1, Relaxed), Load(X, Relaxed)]
        [Store(X, 2, Relaxed), Load(X, Relaxed)]
    }
    read_write_coherence: [1, 2, 1] FORBIDDEN {
        [Store(X, 1, Relaxed)]
        [Load(X, Relaxed), Store(X, 2, Relaxed)]
        [Load(X, Relaxed), Load(X, Relaxed)]
    }
    write_write_coherence: [1] FORBIDDEN {
        [Store(X, 1, Relaxed), Store(X, 2, Relaxed), Load(X, Relaxed)]
    }
    two_updates_read_the_same_store: [0, 0] FORBIDDEN {
        [Swap(X, 1, Relaxed)]
        [Swap(X, 2, Relaxed)]
    }
    a_store_splits_an_update: [0, 2, 1] FORBIDDEN {
        [Swap(X, 1, Relaxed)]
        [Store(X, 2, Relaxed), Load(X, Relaxed), Load(X, Relaxed)]
    }

    load_buffering: [1, 1] BEYOND_THE_MODEL {
        [Load(X, Relaxed), Store(Y, 1, Relaxed)]
        [Load(Y, Relaxed), Store(X, 1, Relaxed)]
    }
    two_plus_two_writes: [1, 1] BEYOND_THE_MODEL {
        [Store(X, 1, Relaxed), Store(Y, 2, Relaxed), Load(Y, Relaxed)]
        [Store(Y, 1, Relaxed), Store(X, 2, Relaxed), Load(X, Relaxed)]
    }
    a_store_that_overtakes_an_update: [1, 0] BEYOND_THE_MODEL {
        [Store(X, 1, Relaxed), Store(Y, 1, Relaxed)]
        [Load(Y, Relaxed), Swap(X, 2, Relaxed)]
    }
}
