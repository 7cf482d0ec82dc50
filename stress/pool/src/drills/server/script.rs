//! What happens on a server's event loop.

use crate::drills::support::{list, repeat};
use crate::script::{Nth, Repeat, Repeatable, Time, costly_size, size_between};
use joggle_engine::Stream;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Server {
    pub(crate) workers: usize,
    pub(crate) max_jobs: usize,
    pub(crate) actions: Vec<Action>,
    pub(crate) ending: ServerEnd,
}

/// Who submits a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Caller {
    /// The newest connection, as an actor with a ticket.
    Actor,
    /// A future of the newest connection, or of the stage if there is none.
    Future,
    /// The same, with `or_refuse`.
    Refusing,
    /// The pool's owner, beside the stage.
    Direct,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Due {
    Never,
    In(Time),
    /// A different number of ticks for each job.
    Scattered,
}

/// Picks one of the live jobs or connections.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Which {
    Oldest,
    Newest,
    Scattered,
}

/// `Release` lets the oldest held job return, `Serve` runs the loop until it is idle, and `Neighbour`
/// uses a ticket of another stage. In `ServeWithPanic` the first mailbox or waker to be called panics.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Connect,
    Disconnect(Which),
    Submit { caller: Caller, hold: bool, due: Due },
    Cancel(Which),
    Release,
    Serve,
    TakeDirect { by_notice: bool },
    Advance(Time),
    SetQuota(usize),
    MailboxesFull(bool),
    Neighbour,
    ServeWithPanic,
    Repeat(Repeat),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ServerEnd {
    /// Every job runs, and is taken.
    Finish,
    /// The same, after admission has closed.
    Close,
    CancelAll,
    /// A drain reaches its deadline, which releases the stage.
    Release,
}

impl Repeatable for Action {
    fn as_repeat(&mut self) -> Option<&mut Repeat> {
        if let Self::Repeat(repeat) = self { Some(repeat) } else { None }
    }
}

impl From<Repeat> for Action {
    fn from(repeat: Repeat) -> Self {
        Self::Repeat(repeat)
    }
}

impl Server {
    /// One run in this many is large or long.
    const WIDE_ONE_IN: usize = 12;
    /// A leak for each connection shows only once it has used up the slack in the memory plan.
    const LEAST_CHURN: usize = 300;
    /// The stage inserts a deadline among those that wait in linear time, so their number is limited.
    const MOST_SCATTERED: usize = 2100;

    pub(crate) fn generate(stream: &mut Stream) -> Self {
        use ServerEnd::{CancelAll, Close, Finish, Release};
        let mut server = Self {
            workers: stream.mostly_small(1, 3),
            max_jobs: stream.mostly_small(1, 6),
            actions: list(16, stream, action),
            ending: *stream.pick(&[Finish, Close, CancelAll, Release]),
        };
        if stream.one_in(Self::WIDE_ONE_IN) {
            let (count, tail) = (costly_size(16, stream), server.actions.split_off(0));
            match stream.one_in(2) {
                true => server.add_churn(count.max(Self::LEAST_CHURN), stream),
                false => server.add_burst(count, stream),
            }
            server.actions.extend(tail.into_iter().take(stream.below(6)));
        }
        server
    }

    /// `count` connections come and go, each ending in the same way, beside a few older jobs.
    fn add_churn(&mut self, count: usize, stream: &mut Stream) {
        self.actions = (0..stream.below(3)).map(|_| action(stream)).collect();
        let mut submit = submission(stream);
        if let Action::Submit { hold, .. } = &mut submit {
            *hold |= stream.one_in(2);
        }
        let mut body = vec![Action::Connect, submit];
        body.extend((0..stream.below(3)).map(|_| action(stream)).filter(|it| {
            !matches!(it, Action::Connect | Action::Neighbour | Action::Advance(Time::Exact(_)))
        }));
        let has_direct = |it: &Action| matches!(it, Action::Submit { caller: Caller::Direct, .. });
        let takes = body
            .iter()
            .any(has_direct)
            .then_some(Action::TakeDirect { by_notice: stream.one_in(2) });
        let mut ending = [Action::Disconnect(Which::Newest), Action::Release, Action::Serve];
        ending.rotate_left(stream.below(2));
        body.extend(ending.into_iter().chain(takes));
        repeat(&mut self.actions, count, &body);
    }

    /// `count` jobs arrive at once, and fill the pool or wait for it.
    fn add_burst(&mut self, count: usize, stream: &mut Stream) {
        let actions = &mut self.actions;
        self.max_jobs = *stream.pick(&[self.max_jobs, count, count + 1, count / 2 + 1]);
        if stream.one_in(8) {
            self.workers = count.min(300);
        }
        actions.extend(stream.one_in(2).then(|| Action::SetQuota(quota(stream))));
        actions.extend(stream.one_in(3).then_some(Action::MailboxesFull(true)));
        if stream.one_in(2) {
            let hold = Action::Submit { caller: Caller::Direct, hold: true, due: Due::Never };
            repeat(actions, self.workers, &[hold]);
        }
        for round in 0..1 + stream.below(2) {
            let mut submit = submission(stream);
            if let Action::Submit { due, .. } = &mut submit
                && count > Self::MOST_SCATTERED
                && (*due == Due::Scattered || round > 0)
            {
                *due = Due::Never;
            }
            actions.push(Action::Connect);
            repeat(actions, count, &[Action::Connect, submit][usize::from(!stream.one_in(4))..]);
            for _ in 0..stream.below(4) {
                match action(stream) {
                    it @ (Action::Cancel(_) | Action::Disconnect(_) | Action::Release) => {
                        repeat(actions, count / (1 + stream.below(2)), &[it]);
                    }
                    it => actions.push(it),
                }
            }
        }
    }

    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        nth.shorten(&mut self.actions)
            || self.actions.iter_mut().any(|action| match action {
                Action::Repeat(repeat) => repeat.simplify(nth),
                Action::Submit { due, .. } => nth.set(due, Due::Never),
                Action::Advance(time) => time.simplify(nth),
                _ => false,
            })
            || nth.lower(&mut self.workers, 1)
            || nth.lower(&mut self.max_jobs, 1)
            || nth.set(&mut self.ending, ServerEnd::Finish)
    }
}

fn time(stream: &mut Stream) -> Time {
    if stream.one_in(4) {
        Time::wide(stream)
    } else {
        Time::Ticks(stream.mostly_small(0, 255) as u8)
    }
}

fn quota(stream: &mut Stream) -> usize {
    if stream.one_in(8) {
        *stream.pick(&[1 << 16, 1 << 32, usize::MAX])
    } else {
        size_between(1, 1100, stream)
    }
}

fn submission(stream: &mut Stream) -> Action {
    use Caller::{Actor, Direct, Future, Refusing};
    let dues = [Due::Never, Due::Never, Due::Never, Due::Scattered, Due::In(time(stream))];
    let caller = *stream
        .pick(&[Actor, Actor, Actor, Future, Future, Future, Future, Refusing, Direct, Direct]);
    Action::Submit { caller, hold: stream.one_in(3), due: *stream.pick(&dues) }
}

fn action(stream: &mut Stream) -> Action {
    let which = *stream.pick(&[Which::Oldest, Which::Newest, Which::Scattered]);
    match stream.below(40) {
        0..16 => submission(stream),
        16..18 => Action::Connect,
        18..21 => Action::Disconnect(which),
        21..25 => Action::Cancel(which),
        25..28 => Action::Release,
        28..30 => Action::Serve,
        30..32 => Action::ServeWithPanic,
        32..34 => Action::TakeDirect { by_notice: stream.one_in(2) },
        34..37 => Action::Advance(time(stream)),
        37 => Action::SetQuota(quota(stream)),
        38 => Action::MailboxesFull(stream.one_in(2)),
        _ => Action::Neighbour,
    }
}
