//! Draws the script of a run from a scenario's `[stage]` table.

use super::script::{ActorIndex, AwaitStyle, Build, Bytes, Exit, Loop, Op, Reaction, Stages, Task};
use crate::script::{Repeat, Service, Shape, Swarm, Work, draw, limit};
use joggle_engine::Stream;
use joggle_scenarios::{Scenario, Span, Stage, StageOperation as Kind};

/// The most jobs in a burst.
const BURST: u8 = 6;

impl Stages {
    pub(crate) fn generate(scenario: &Scenario, stage: &Stage, stream: &mut Stream) -> Self {
        let count = draw(scenario.size.clients, stream);
        Self { loops: (0..count).map(|_| Loop::generate(scenario, stage, stream)).collect() }
    }
}

/// The service that a kind needs, if only one will do.
fn service_of(kind: Kind) -> Option<Service> {
    use Kind::{
        Burst, Call, Cancel, Close, CloseOwner, DropOwner, Mail, Neglect, Reserve, Retire, Submit,
        Take, Timer,
    };
    match kind {
        Submit | Call | Burst | Take | Cancel | Neglect | Mail | Timer | Retire | Close => {
            Some(Service::Pool)
        }
        Reserve | CloseOwner | DropOwner => Some(Service::Retirement),
        _ => None,
    }
}

/// Whether other operations have nothing to act on without this kind.
fn is_essential(kind: Kind) -> bool {
    matches!(kind, Kind::Submit | Kind::Call | Kind::Reserve | Kind::CloseOwner | Kind::Repeat)
}

impl Loop {
    fn generate(scenario: &Scenario, stage: &Stage, stream: &mut Stream) -> Self {
        let weights = || stage.operations.iter().map(|(&kind, &weight)| (kind, weight));
        let [pool, retirement] = Service::BOTH.map(|service| {
            let own = weights().filter(|&(kind, _)| service_of(kind) == Some(service));
            own.map(|(_, weight)| usize::from(weight)).sum::<usize>()
        });
        let is_pool = retirement == 0 || stream.below(pool + retirement) < pool;
        let service = if is_pool { Service::Pool } else { Service::Retirement };
        let mut limit = || *stream.pick(&[0, 1, 16, 16, 16, 200]);
        let budget = Bytes { input: limit(), scratch: limit(), output: limit() };
        let (count, actors) = (draw(scenario.size.operations, stream), draw(stage.actors, stream));
        let fitting =
            weights().filter(|&(kind, _)| service_of(kind).is_none_or(|it| it == service));
        let swarm = Swarm::new(fitting, is_essential, scenario, stream);
        let bytes = u8::from(stage.bytes).into();
        let ops = Generator {
            swarm,
            budget,
            actors,
            bytes,
            repeats: scenario.size.repeats,
            quota: stage.quota,
        }
        .ops(count);
        let burst = ops.iter().map(|op| if let Op::Repeat(it) = op { it.times } else { 0 }).max();
        let build = Build {
            service,
            shape: Shape::generate(scenario, burst.unwrap_or(0), stream),
            driven: stream.one_in(2),
            tokio: stream.one_in(2),
            quota: draw(stage.quota, stream) as u8,
            mailbox: draw(stage.mailbox, stream) as u8,
            timers: draw(stage.timers, stream) as u8,
            budget,
        };
        Self { build, ops }
    }
}

struct Generator<'a> {
    swarm: Swarm<'a, Kind>,
    budget: Bytes,
    actors: usize,
    /// The percentage of jobs that have bytes.
    bytes: usize,
    repeats: Span,
    quota: Span,
}

impl Generator<'_> {
    fn ops(mut self, count: usize) -> Vec<Op> {
        let mut ops = Vec::with_capacity(count + usize::from(BURST));
        while ops.len() < count {
            let mut kind = self.swarm.kind();
            // Most operations do nothing on an empty stage, so the first is drawn again.
            for _ in 0..3 {
                if ops.is_empty() && !is_essential(kind) && kind != Kind::Burst {
                    kind = self.swarm.kind();
                }
            }
            let sequel = self.sequel(kind).filter(|_| self.swarm.stream.one_in(2));
            for kind in [kind].into_iter().chain(sequel) {
                match kind {
                    Kind::Burst => self.burst(&mut ops),
                    _ => ops.push(self.op(kind)),
                }
            }
        }
        ops.truncate(Stage::MAX_OPERATIONS);
        limit(
            &mut ops,
            3 * (2 * self.repeats.most()).clamp(count, Stage::MAX_OPERATIONS),
            Op::size,
        );
        ops
    }

    /// Several jobs in a row, for one owner.
    fn burst(&mut self, ops: &mut Vec<Op>) {
        let (place, is_called) = (self.actor(), self.swarm.stream.one_in(2));
        for _ in 0..2 + self.swarm.few(BURST - 2) {
            let mut op = self.op(if is_called { Kind::Call } else { Kind::Submit });
            if let Op::Submit { actor, .. } | Op::Call { actor: Some(actor), .. } = &mut op {
                *actor = place;
            }
            ops.push(op);
        }
    }

    /// The kind that races with `kind` or depends on it, and so should often come straight after.
    fn sequel(&mut self, kind: Kind) -> Option<Kind> {
        let sequel = match kind {
            Kind::DropFuture => Kind::Call,
            Kind::Repeat => *self.swarm.stream.pick(&[Kind::Call, Kind::Submit]),
            Kind::Cancel | Kind::Retire => Kind::Submit,
            Kind::Neglect | Kind::Mail => Kind::Burst,
            Kind::DropService | Kind::Close => Kind::Serve,
            _ => return None,
        };
        self.swarm.uses(sequel).then_some(sequel)
    }

    fn op(&mut self, kind: Kind) -> Op {
        match kind {
            Kind::Submit | Kind::Burst => {
                let (task, reacts) = self.task();
                Op::Submit { actor: self.actor(), task, reaction: reacts.then(|| self.reaction()) }
            }
            Kind::Call => {
                let (task, _) = self.task();
                Op::Call { actor: self.maybe_actor(), task, manner: self.manner(task) }
            }
            Kind::Take | Kind::Cancel => Op::Ask {
                actor: self.maybe_actor(),
                target: self.swarm.target(),
                cancel: kind == Kind::Cancel,
            },
            Kind::Poll => Op::Poll(self.swarm.few(3)),
            Kind::DropFuture if self.swarm.stream.one_in(2) => Op::DropWoken,
            Kind::DropFuture => Op::DropFuture(self.swarm.stream.below(4) as u8),
            Kind::Reserve => {
                Op::Reserve(Work { token: false, deadline: None, ..self.task().0.work })
            }
            Kind::CloseOwner => {
                Op::CloseOwner { back: self.swarm.few(2), polled: !self.swarm.stream.one_in(8) }
            }
            Kind::DropOwner => Op::DropOwner(self.swarm.few(2)),
            Kind::Neglect => Op::Neglect(self.actor()),
            Kind::Mail => Op::Mail(self.actor()),
            Kind::Timer => Op::Timer(self.actor(), self.swarm.time()),
            Kind::Retire => Op::Retire(self.actor(), self.exit()),
            Kind::Turn => Op::Turn,
            Kind::Serve => Op::Serve(self.swarm.pause()),
            Kind::Await => Op::Await,
            Kind::Drain => Op::Drain(self.swarm.time()),
            Kind::Detach => Op::Detach { by_drop: self.swarm.stream.one_in(3) },
            Kind::Close => Op::Close,
            Kind::DropService => Op::DropService,
            Kind::Release => Op::Release,
            Kind::Repeat => {
                let times = draw(self.repeats, self.swarm.stream);
                Op::Repeat(Repeat::generate(times, self.swarm.stream))
            }
            Kind::SetQuota => Op::SetQuota(draw(self.quota, self.swarm.stream) as u8),
            Kind::MoveDriver => Op::MoveDriver { restart: self.swarm.stream.one_in(2) },
            Kind::FailReactor => Op::FailReactor,
        }
    }

    /// Also says whether the job drew the `callback` behaviour.
    fn task(&mut self) -> (Task, bool) {
        let mut task = Task { work: self.swarm.work(), ..Task::default() };
        if self.bytes > 0 && self.swarm.stream.below(100) < self.bytes {
            let Bytes { input, scratch, output } = self.budget;
            let [input, scratch, output] = [input, scratch, output].map(|limit| self.near(limit));
            task.bytes = Bytes { input, scratch, output };
            task.unmetered = self.swarm.stream.one_in(3);
        }
        let calls_back = task.work.callback.take().is_some();
        (task, calls_back)
    }

    /// A size that is mostly within `limit`, and often at its very edge.
    fn near(&mut self, limit: u8) -> u8 {
        *self.swarm.stream.pick(&[0, limit / 2, limit / 2, limit, limit, limit, limit + 1])
    }

    fn manner(&mut self, task: Task) -> AwaitStyle {
        let bytes = task.bytes.output;
        if bytes == 0 || self.swarm.stream.one_in(4) {
            return if self.swarm.stream.one_in(8) {
                AwaitStyle::OrRefuse
            } else {
                AwaitStyle::Plain
            };
        }
        let room = *self.swarm.stream.pick(&[0, bytes - 1, bytes, bytes + 1]);
        *self.swarm.stream.pick(&[AwaitStyle::CopyTo(room), AwaitStyle::AppendTo(room)])
    }

    fn reaction(&mut self) -> Reaction {
        let retire = Reaction::Retire(self.exit());
        *self.swarm.stream.pick(&[Reaction::Take, Reaction::Resubmit, retire])
    }

    fn exit(&mut self) -> Exit {
        *self.swarm.stream.pick(&[Exit::Stop, Exit::Panic, Exit::Disconnect])
    }

    fn actor(&mut self) -> ActorIndex {
        ActorIndex(self.swarm.stream.below(self.actors) as u8)
    }

    fn maybe_actor(&mut self) -> Option<ActorIndex> {
        self.swarm.stream.one_in(2).then(|| self.actor())
    }
}
