//! The loop that every worker runs.

use crate::contain::{contain, discard};
use crate::host::Host;
use crate::lifecycle::{JobContext, JobError, Lifecycle, ResourceError};
use crate::spin::Spinner;
use std::sync::Arc;

/// The user's operation with its own type erased, so workers are generic over input and output.
pub(super) type Operation<I, O> =
    Arc<dyn Fn(I, &JobContext<'_>) -> Result<O, ResourceError> + Send + Sync>;

/// Runs jobs until the lifecycle says that there will be no more.
pub(super) fn run<I: Send, O: Send, H: Host>(
    jobs: Lifecycle<I, O, H>,
    operation: Operation<I, O>,
    mut spinner: Spinner,
) {
    while let Some(job) = jobs.claim_blocking(&mut spinner) {
        let (mut input, mut completion) = job.begin();
        loop {
            let outcome = match contain(|| operation(input, &completion.context())) {
                Some(result) => result.map_err(JobError::Resource),
                None => Err(JobError::WorkerLost),
            };
            match completion.finish_and_claim(outcome) {
                Some(next) => input = next,
                None => break,
            }
        }
    }
    // The last worker out destroys whatever the operation captured.
    discard(operation);
}
