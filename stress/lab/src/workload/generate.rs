//! Draws a workload from a scenario.
//!
//! Each run leaves out some kinds of operation, quirk and fault, because one kind can hide the bugs
//! of another: see Groce and others, "Swarm Testing" (ISSTA 2012).

use super::{
    Callback, Claiming, Moment, Op, Pause, Reading, Script, Service, Services, Shape, Target,
    Ticks, Work, Workload,
};
use joggle_engine::Stream;
use joggle_scenarios::{OperationKind as Kind, Quirk, Scenario, Span};

impl Workload {
    pub(crate) fn generate(scenario: &Scenario, stream: &mut Stream) -> Self {
        let calm = stream.one_in(4);
        let faults = scenario.faults.iter().map(|(&kind, &chance)| (kind, chance));
        Self {
            faults: faults.filter(|_| !calm && !stream.one_in(3)).collect(),
            // Darwin's begin at 512 bytes, which is also what the pool reads at a time.
            pipe_capacity: *stream.pick(&[1, 1, 2, 511, 512, 513, 1024]),
            swallow_wake: scenario.swallow_wake,
            script: Script::Services(Generator::new(scenario, stream).services()),
        }
    }
}

impl Shape {
    pub(crate) fn generate(scenario: &Scenario, stream: &mut Stream) -> Self {
        Self {
            workers: draw(scenario.size.workers, stream),
            max_jobs: draw(scenario.size.max_jobs, stream),
            // With the shortest spins, one or two quick jobs make a worker the lead.
            spin_micros: *stream.pick(&[0, 0, 0, 0, 1, 1, 2, 50, 60]),
            identities: stream.one_in(32).then(|| stream.below(5) as u16),
        }
    }
}

pub(crate) fn draw(span: Span, stream: &mut Stream) -> usize {
    stream.mostly_small(span.least(), span.most())
}

struct Generator<'a> {
    scenario: &'a Scenario,
    stream: &'a mut Stream,
    /// The kinds that this run uses, each with the sum of the weights up to its own.
    kinds: Vec<(Kind, usize)>,
    /// The percentage of each quirk in this run.
    quirks: [u8; Quirk::ALL.len()],
}

/// Whether others need this kind to have something to act on.
fn is_supply(kind: Kind) -> bool {
    matches!(kind, Kind::Submit | Kind::Reserve)
}

impl<'a> Generator<'a> {
    fn new(scenario: &'a Scenario, stream: &'a mut Stream) -> Self {
        let mut kinds = Vec::with_capacity(scenario.operations.len());
        let mut total = 0;
        while total == 0 {
            for (&kind, &weight) in scenario.operations.iter().filter(|entry| *entry.1 > 0) {
                if is_supply(kind) || !stream.one_in(3) {
                    total += usize::from(weight);
                    kinds.push((kind, total));
                }
            }
        }
        let mut quirks = [0; Quirk::ALL.len()];
        for (&quirk, &chance) in &scenario.work {
            let chance = u8::from(chance);
            quirks[quirk as usize] = match chance {
                100 => chance,
                _ => *stream.pick(&[0, chance, chance, 2 * chance]),
            };
        }
        Self { scenario, stream, kinds, quirks }
    }

    fn services(mut self) -> Services {
        let size = self.scenario.size;
        let mut fed = [false; 2];
        let clients = (0..draw(size.clients, self.stream))
            .map(|_| (0..draw(size.operations, self.stream)).map(|_| self.op(&mut fed)).collect())
            .collect();
        // A service with nothing to do is started only if the other has nothing either.
        let mut shape = |wanted: bool| wanted.then(|| Shape::generate(self.scenario, self.stream));
        Services {
            pool: shape(fed[0] || !fed[1]),
            retirement: shape(fed[1] || !fed[0]),
            reading: *self.stream.pick(&[Reading::Brief, Reading::Held, Reading::Lingering]),
            clients,
        }
    }

    fn kind(&mut self) -> Kind {
        let point = self.stream.below(self.kinds.last().map_or(0, |last| last.1));
        self.kinds[self.kinds.partition_point(|&(_, sum)| sum <= point)].0
    }

    /// `fed` says which services have been given something to do so far.
    fn op(&mut self, fed: &mut [bool; 2]) -> Op {
        let mut op = self.any_op(*fed);
        // Most operations do nothing on an empty service, so the first few are drawn again.
        for _ in 0..3 {
            if *fed == [false; 2] && op.feeds().is_none() {
                op = self.any_op(*fed);
            }
        }
        op.feeds().into_iter().for_each(|service| fed[service as usize] = true);
        op
    }

    fn any_op(&mut self, fed: [bool; 2]) -> Op {
        use Service::{Pool, Retirement};
        let either = match fed {
            [true, false] => Pool,
            [false, true] => Retirement,
            _ => *self.stream.pick(&Service::BOTH),
        };
        match self.kind() {
            Kind::Submit => Op::Submit { work: self.work(), retry: false },
            Kind::SubmitRetry => Op::Submit { work: self.work(), retry: true },
            Kind::SubmitBatch => Op::SubmitBatch { count: 2 + self.few(3), work: self.work() },
            Kind::Take => Op::Take(Pool, self.target()),
            Kind::TakeBatch => Op::TakeBatch { most: 1 + self.few(3) },
            Kind::Await => Op::Await(Pool, Target::Live(self.few(3))),
            Kind::Cancel => Op::Cancel(Pool, self.target()),
            Kind::Expire => Op::Expire,
            Kind::Claim => Op::Claim(*self.stream.pick(&[
                Claiming::Complete,
                Claiming::DropGuard,
                Claiming::DropJob,
            ])),
            Kind::Close => Op::Close,
            Kind::CancelAll => Op::CancelAll { take: self.few(4) },
            Kind::Shutdown => Op::Shutdown {
                drain: self.stream.one_in(2),
                deadline: self.stream.one_in(2).then(|| self.ticks()),
                token: self.stream.one_in(2),
            },
            Kind::Interrupt => Op::Interrupt,
            Kind::DropPool => Op::Drop(Pool),
            kind @ (Kind::Reserve | Kind::ReserveRetry) => Op::Reserve {
                work: (!self.stream.one_in(4)).then(|| Work {
                    token: false,
                    deadline: None,
                    ..self.work()
                }),
                retry: kind == Kind::ReserveRetry,
            },
            Kind::DropOwner => Op::DropOwner(self.few(2)),
            Kind::CloseOwner => Op::CloseOwner(self.few(2)),
            Kind::TakeClose => Op::Take(Retirement, self.target()),
            Kind::AwaitClose => Op::Await(Retirement, Target::Live(self.few(3))),
            Kind::Detach => Op::Cancel(Retirement, self.target()),
            Kind::ShutdownRetirement => Op::ShutdownRetirement,
            Kind::DropRetirement => Op::Drop(Retirement),
            Kind::Notice => Op::Notice(either),
            Kind::Look => Op::Look(either),
            Kind::Foreign => Op::Foreign(either),
            Kind::Poll => Op::Poll(either, self.ticks()),
            Kind::DropHandle => Op::DropHandle(either),
            Kind::DropReader => Op::DropReader(either),
            Kind::Sleep => Op::Sleep(Ticks(1 + self.few(3))),
            Kind::Release => Op::Release,
        }
    }

    fn work(&mut self) -> Work {
        let pause = match self.has(Quirk::Block) {
            true => Some(Pause::Block),
            false => self.has(Quirk::Sleep).then(|| Pause::Sleep(Ticks(1 + self.few(3)))),
        };
        Work {
            pause,
            error: self.has(Quirk::Error),
            token: self.has(Quirk::Token),
            deadline: self.has(Quirk::Deadline).then(|| self.ticks()),
            callback: self.has(Quirk::Callback).then(|| {
                use Callback::{Add, Drop, Look, Shutdown};
                let moments = [Moment::Run, Moment::DropInput, Moment::DropOutput];
                (*self.stream.pick(&moments), *self.stream.pick(&[Look, Add, Add, Shutdown, Drop]))
            }),
        }
    }

    fn has(&mut self, quirk: Quirk) -> bool {
        let chance = usize::from(self.quirks[quirk as usize]);
        chance > 0 && self.stream.below(100) < chance
    }

    fn target(&mut self) -> Target {
        if self.stream.one_in(3) { Target::Any(self.few(4)) } else { Target::Live(self.few(3)) }
    }

    fn ticks(&mut self) -> Ticks {
        Ticks(self.few(12))
    }

    fn few(&mut self, most: u8) -> u8 {
        self.stream.mostly_small(0, most.into()) as u8
    }
}
