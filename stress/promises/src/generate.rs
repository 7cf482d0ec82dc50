//! Draws a workload.
//!
//! It has up to three parts. The owner first uses the pool alone, then beside other clients, and
//! last fills it with blocked jobs, which shows whether every worker is still there.

use crate::profile::PoolProfile;
use crate::script::{Job, MAX_WORKERS, Op, Script};
use crate::swarm::Kinds;
use joggle_abi::Fault;
use joggle_abi::pool::{Call, Exception, JobNumber, MAX_CLIENTS, MAX_JOBS, Promise};
use joggle_engine::{Purpose, Seed, Stream};

/// Jobs that the last part may need are not used before it.
const EARLY_JOBS: usize = MAX_JOBS - MAX_WORKERS - 1;
/// How deeply jobs submit jobs.
const MAX_DEPTH: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Submit,
    Wait,
    Cancel,
    Detach,
    WaitIdle,
    ShutDown,
    Drop,
    Settle,
    AtTimeout,
    Release,
    FailSpawns,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Behaviour {
    Return,
    Block,
    Meet,
    Panic,
    Submit,
    SubmitOnDrop,
    Release,
    DropPool,
}

struct Generator {
    stream: Stream,
    kinds: Kinds<Kind>,
    behaviours: Kinds<Behaviour>,
    workers: usize,
    jobs: usize,
}

fn weight<T>((item, weight, is_possible): (T, u16, bool)) -> (T, u16) {
    (item, weight * u16::from(is_possible))
}

impl Script {
    /// The workload of the run with this seed.
    pub fn generate(profile: &PoolProfile, seed: Seed) -> Self {
        // The runtime draws the run's style from the seed itself.
        let mut generator = Generator::new(profile, Stream::new(Seed(!seed.0), Purpose::Workload));
        let ops = generator.owner(profile);
        let spares_start = profile.has_faults() && !generator.stream.one_in(3);
        Self { workers: generator.workers, spares_start, ops }.renumbered()
    }
}

impl Generator {
    fn new(profile: &PoolProfile, mut stream: Stream) -> Self {
        let kinds = [
            (Kind::Submit, 12, true),
            (Kind::Wait, 4, profile.supports(Call::Wait(0))),
            (Kind::Cancel, 3, profile.supports(Call::Cancel(0))),
            (Kind::Detach, 1, true),
            (Kind::WaitIdle, 6, profile.supports(Call::WaitIdle)),
            (Kind::ShutDown, 2, profile.supports(Call::ShutDown)),
            (Kind::Drop, 1, true),
            (Kind::Settle, 2, true),
            (Kind::AtTimeout, 2, true),
            (Kind::Release, 1, true),
            (Kind::FailSpawns, 1, profile.injects(Fault::Spawn)),
        ];
        let may_nest = !profile.excepts(Exception::SubmitBlocks);
        let behaviours = [
            (Behaviour::Return, 8, true),
            (Behaviour::Block, 6, true),
            (Behaviour::Meet, 2, true),
            (Behaviour::Panic, 5, profile.jobs_panic),
            (Behaviour::Submit, 2, may_nest),
            (Behaviour::SubmitOnDrop, 2, may_nest),
            (Behaviour::Release, 1, true),
            (Behaviour::DropPool, 1, profile.promises(Promise::MayBeDroppedByJob)),
        ];
        let kinds = Kinds::new(kinds.into_iter().map(weight), |it| it == Kind::Submit, &mut stream);
        let is_essential = |it| matches!(it, Behaviour::Return | Behaviour::Panic);
        let behaviours = Kinds::new(behaviours.into_iter().map(weight), is_essential, &mut stream);
        let workers = match stream.one_in(16) {
            true => 1 + stream.below(MAX_WORKERS),
            false => *stream.pick(&[1, 1, 2, 2, 2, 3, 3, 4]),
        };
        Self { stream, kinds, behaviours, workers, jobs: 0 }
    }

    fn owner(&mut self, profile: &PoolProfile) -> Vec<Op> {
        let (mut ops, mut handles) = (Vec::new(), Vec::new());
        // Allocations fail only once the workers have started, since std's own cannot.
        if profile.injects(Fault::Alloc) || self.stream.one_in(4) {
            ops.push(Op::Settle);
        }
        self.extend(&mut ops, &mut handles, 0, 5);
        let clients = self.stream.below(MAX_CLIENTS + 1);
        // Threads that make the same calls race in ways that a random mix seldom does.
        let twins = self.stream.one_in(3).then(|| self.stream.clone());
        for _ in 0..clients {
            twins.iter().for_each(|stream| self.stream = stream.clone());
            let mut client = Vec::new();
            self.extend(&mut client, &mut Vec::new(), 1, 5);
            ops.push(Op::Thread(client));
        }
        self.extend(&mut ops, &mut handles, 1, 8);
        if self.stream.one_in(2) {
            ops.extend((clients > 0).then_some(Op::Join));
            if profile.has_faults() {
                ops.extend([Op::EndFaults, Op::Release, Op::Settle]);
            }
            for _ in 0..self.workers + self.stream.below(2) {
                ops.push(Op::submit(self.number(), vec![Op::Block]));
            }
            ops.push(Op::Settle);
        }
        ops
    }

    /// Adds from `least` to `most` operations of a thread that holds `handles`.
    fn extend(
        &mut self,
        ops: &mut Vec<Op>,
        handles: &mut Vec<JobNumber>,
        least: usize,
        most: usize,
    ) {
        for _ in 0..self.stream.mostly_small(least, most) {
            let kind = self.kinds.draw(&mut self.stream);
            let mut handle = |stream: &mut Stream| {
                (!handles.is_empty()).then(|| handles.swap_remove(stream.below(handles.len())))
            };
            ops.extend(match kind {
                Kind::Wait => handle(&mut self.stream).map(Op::Wait),
                Kind::Cancel => handle(&mut self.stream).map(Op::Cancel),
                Kind::Detach => handle(&mut self.stream).map(Op::Detach),
                Kind::Submit => self.job(0).inspect(|job| handles.push(job.number)).map(Op::Submit),
                Kind::WaitIdle => Some(Op::WaitIdle),
                Kind::ShutDown => Some(Op::ShutDown),
                Kind::Drop => Some(Op::Drop),
                Kind::Settle => Some(Op::Settle),
                Kind::AtTimeout => Some(Op::AtTimeout),
                Kind::Release => Some(Op::Release),
                Kind::FailSpawns => Some(Op::FailSpawns),
            });
        }
    }

    fn number(&mut self) -> JobNumber {
        self.jobs += 1;
        self.jobs as JobNumber - 1
    }

    fn job(&mut self, depth: usize) -> Option<Job> {
        if self.jobs >= EARLY_JOBS || depth > MAX_DEPTH {
            return None;
        }
        let mut job = Job { number: self.number(), ..Job::default() };
        for _ in 0..*self.stream.pick(&[1, 1, 2]) {
            match self.behaviours.draw(&mut self.stream) {
                Behaviour::Return => {}
                Behaviour::Block => job.body.push(Op::Block),
                Behaviour::Meet => job.body.push(Op::Meet(2 + self.stream.below(self.workers - 1))),
                Behaviour::Submit => job.body.extend(self.job(depth + 1).map(Op::Submit)),
                Behaviour::SubmitOnDrop => {
                    job.destructor.extend(self.job(depth + 1).map(Op::Submit));
                }
                Behaviour::Release => job.body.push(Op::Release),
                Behaviour::DropPool => job.body.push(Op::Drop),
                Behaviour::Panic => {
                    job.body.push(Op::Panic);
                    break;
                }
            }
        }
        Some(job)
    }
}
