//! Draws a script from a scenario's `[operations]` table.

use super::script::{Claiming, Op, Reading, Services};
use crate::script::{Repeat, Repeatable, Service, Shape, Swarm, Target, Work, draw, limit};
use joggle_engine::Stream;
use joggle_scenarios::{OperationKind as Kind, Scenario, Size};

struct Generator<'a> {
    scenario: &'a Scenario,
    swarm: Swarm<'a, Kind>,
    /// The largest batch or repetition so far.
    burst: usize,
    follows_repeat: bool,
}

/// Whether other operations have nothing to act on without this kind.
fn is_essential(kind: Kind) -> bool {
    matches!(kind, Kind::Submit | Kind::Reserve | Kind::Repeat)
}

impl Services {
    pub(crate) fn generate(scenario: &Scenario, stream: &mut Stream) -> Self {
        let weights = scenario.operations.iter().map(|(&kind, &weight)| (kind, weight));
        Generator {
            scenario,
            swarm: Swarm::new(weights, is_essential, scenario, stream),
            burst: 0,
            follows_repeat: false,
        }
        .services()
    }
}

impl Generator<'_> {
    fn services(mut self) -> Services {
        let size = self.scenario.size;
        let mut fed = [false; 2];
        let count = draw(size.clients, self.swarm.stream);
        // Enough to fill the largest service a few times over, or for the longest repetition.
        let most = (4 * size.max_jobs.most()).max(8 * size.repeats.most()).max(200);
        let mut client = || {
            let length = draw(size.operations, self.swarm.stream);
            let mut ops: Vec<_> = (0..length).map(|_| self.op(&mut fed)).collect();
            limit(&mut ops, most.min(Size::MAX_OPERATIONS / count), Op::size);
            ops
        };
        let clients = (0..count).map(|_| client()).collect();
        // A service with nothing to do is started only if the other has nothing either.
        let mut shape = |wanted: bool| {
            wanted.then(|| Shape::generate(self.scenario, self.burst, self.swarm.stream))
        };
        Services {
            pool: shape(fed[0] || !fed[1]),
            retirement: shape(fed[1] || !fed[0]),
            reading: *self.swarm.stream.pick(&[Reading::Brief, Reading::Held, Reading::Lingering]),
            clients,
        }
    }

    /// `fed` says which services have been given something to do so far.
    fn op(&mut self, fed: &mut [bool; 2]) -> Op {
        let mut op = self.any_op(*fed);
        let follows_repeat = self.follows_repeat;
        let needs_a_job = *fed == [false; 2] || (follows_repeat && self.swarm.stream.one_in(2));
        // Most operations do nothing on an empty service, so the first few are drawn again. So is
        // the first of a repetition, half of the time.
        for _ in 0..3 {
            if needs_a_job && op.feeds().is_none() && (follows_repeat || op.as_repeat().is_none()) {
                op = self.any_op(*fed);
            }
        }
        self.follows_repeat = op.as_repeat().is_some();
        if let Op::SubmitBatch { count, .. } | Op::Repeat(Repeat { times: count, .. }) = op {
            self.burst = self.burst.max(count);
        }
        op.feeds().into_iter().for_each(|service| fed[service as usize] = true);
        op
    }

    fn batch(&mut self) -> usize {
        draw(self.scenario.size.batch, self.swarm.stream)
    }

    fn any_op(&mut self, fed: [bool; 2]) -> Op {
        use Service::{Pool, Retirement};
        let either = match fed {
            [true, false] => Pool,
            [false, true] => Retirement,
            _ => *self.swarm.stream.pick(&Service::BOTH),
        };
        match self.swarm.kind() {
            Kind::Submit => Op::Submit { work: self.swarm.work(), retry: false },
            Kind::SubmitRetry => Op::Submit { work: self.swarm.work(), retry: true },
            Kind::SubmitBatch => Op::SubmitBatch { count: self.batch(), work: self.swarm.work() },
            Kind::Take => Op::Take(Pool, self.swarm.target()),
            Kind::TakeBatch => Op::TakeBatch { most: self.batch() },
            Kind::Await => Op::Await(Pool, Target::Live(self.swarm.few(3))),
            Kind::Cancel => Op::Cancel(Pool, self.swarm.target()),
            Kind::Expire => Op::Expire,
            Kind::Claim => Op::Claim(*self.swarm.stream.pick(&[
                Claiming::Complete,
                Claiming::DropGuard,
                Claiming::DropJob,
            ])),
            Kind::Close => Op::Close,
            Kind::CancelAll => Op::CancelAll { take: self.batch() - 1 },
            Kind::Shutdown => Op::Shutdown {
                drain: self.swarm.stream.one_in(2),
                deadline: self.swarm.stream.one_in(2).then(|| self.swarm.time()),
                token: self.swarm.stream.one_in(2),
            },
            Kind::Interrupt => Op::Interrupt,
            Kind::DropPool => Op::Drop(Pool),
            kind @ (Kind::Reserve | Kind::ReserveRetry) => Op::Reserve {
                work: (!self.swarm.stream.one_in(4)).then(|| Work {
                    token: false,
                    deadline: None,
                    ..self.swarm.work()
                }),
                retry: kind == Kind::ReserveRetry,
            },
            Kind::DropOwner => Op::DropOwner(self.swarm.few(2)),
            Kind::CloseOwner => Op::CloseOwner(self.swarm.few(2)),
            Kind::TakeClose => Op::Take(Retirement, self.swarm.target()),
            Kind::AwaitClose => Op::Await(Retirement, Target::Live(self.swarm.few(3))),
            Kind::Detach => Op::Cancel(Retirement, self.swarm.target()),
            Kind::ShutdownRetirement => Op::ShutdownRetirement,
            Kind::DropRetirement => Op::Drop(Retirement),
            Kind::Notice => Op::Notice(either),
            Kind::Look => Op::Look(either),
            Kind::Foreign => Op::Foreign(either),
            Kind::Poll => Op::Poll(either, self.swarm.time()),
            Kind::DropHandle => Op::DropHandle(either),
            Kind::DropReader => Op::DropReader(either),
            Kind::Sleep => Op::Sleep(self.swarm.pause()),
            Kind::Release => Op::Release,
            Kind::Repeat => {
                let times = draw(self.scenario.size.repeats, self.swarm.stream);
                Op::Repeat(Repeat::generate(times, self.swarm.stream))
            }
        }
    }
}
