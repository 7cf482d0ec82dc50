//! An independent model of one service, which judges what the real one does.
//!
//! The model never asks the pool. The driver tells it when each call begins, what the call returns,
//! when each job runs and when each value is destroyed. A call takes effect at some unknown moment
//! between its start and its end, so the model keeps two bounds: what *may* be true, counting calls
//! in progress, and what is *surely* true. An answer is wrong only if it was false throughout its call.
//!
//! | File | Holds |
//! |---|---|
//! | `entry`, `events`, `model` | The state: what is known of each job, of each call, and of the service |
//! | `admission` | Checks of submissions, reservations, identities and epochs (L2 to L4, R1) |
//! | `answers` | Checks of taking, cancelling and notices (L8, L10, L11, R3) |
//! | `running` | Checks of order, the limit on workers, deadlines and tokens (L2, L5, L9, R2) |
//! | `values` | Checks that the pool destroys only values that nobody wants (L11, R4) |
//! | `ending` | Checks of closing and shutdown (L12, A7 to A9, R4, R5) |
//! | `audit` | Checks with every thread asleep: lost wakes, idle workers, missed timeouts (A2, A4, A6) |

mod admission;
mod answers;
mod audit;
mod ending;
mod entry;
mod events;
mod model;
mod running;
mod values;

pub(crate) use entry::Id;
pub(crate) use events::{
    Announcement, Answer, Awaited, Call, Closing, ReaderWait, Returned, SeenEpoch, Shutdown,
};
pub(crate) use model::{Model, job_name, tag_of};
