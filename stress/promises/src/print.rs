//! Shows a workload as lines that read like a test.

use crate::profile::PoolProfile;
use crate::script::{Job, Op, Script};
use joggle_abi::pool::{Call, JobNumber};

/// What messages and workloads call a job.
pub fn name(job: JobNumber) -> char {
    char::from(b'a'.saturating_add(job))
}

/// A call, as messages show it.
pub fn call(call: Call) -> String {
    match call {
        Call::Start(workers) => format!("start({workers})"),
        Call::Submit(job) => format!("submit({})", name(job)),
        Call::Wait(job) => format!("wait({})", name(job)),
        Call::Cancel(job) => format!("cancel({})", name(job)),
        Call::Detach(job) => format!("detach({})", name(job)),
        Call::WaitIdle => "wait_idle()".to_owned(),
        Call::ShutDown => "shut_down()".to_owned(),
        Call::Drop => "drop(pool)".to_owned(),
    }
}

fn closure(ops: &[Op]) -> String {
    match ops {
        [] => "|| {}".to_owned(),
        [op] if !matches!(op, Op::Submit(_)) => format!("|| {}", statement(op)),
        _ => format!("|| {{ {}; }}", ops.iter().map(statement).collect::<Vec<_>>().join("; ")),
    }
}

fn statement(op: &Op) -> String {
    let method = |it| format!("pool.{}", call(it));
    match op {
        Op::Submit(Job { number, body, destructor }) => {
            let job = match destructor.is_empty() {
                true => closure(body),
                false => format!("job({}).on_drop({})", closure(body), closure(destructor)),
            };
            format!("let {} = pool.submit({job})", name(*number))
        }
        Op::Wait(job) => method(Call::Wait(*job)),
        Op::Cancel(job) => method(Call::Cancel(*job)),
        Op::Detach(job) => call(Call::Detach(*job)),
        Op::WaitIdle => method(Call::WaitIdle),
        Op::ShutDown => method(Call::ShutDown),
        Op::Drop => call(Call::Drop),
        Op::Thread(ops) => format!("thread::spawn({})", closure(ops)),
        Op::Join => "join_threads()".to_owned(),
        Op::Settle => "wait_until_all_are_blocked()".to_owned(),
        Op::AtTimeout => "sleep_until_next_timeout()".to_owned(),
        Op::Block => "block()".to_owned(),
        Op::Meet(count) => format!("wait_until_running({count})"),
        Op::Release => "release_blocked_jobs()".to_owned(),
        Op::Panic => "panic!()".to_owned(),
        Op::FailSpawns => "fail_every_spawn()".to_owned(),
        Op::EndFaults => "end_faults()".to_owned(),
    }
}

impl Script {
    /// A line for each of the owner's operations.
    pub fn lines(&self, profile: &PoolProfile) -> Vec<String> {
        let start = match self.spares_start && profile.has_faults() {
            true => format!("let pool = without_faults(|| Pool::start({}))", self.workers),
            false => format!("let pool = Pool::start({})", self.workers),
        };
        let last_thread = self.ops.iter().rfind(|op| matches!(op, Op::Thread(_) | Op::Join));
        let join = matches!(last_thread, Some(Op::Thread(_))).then_some(&Op::Join);
        let drop = (!self.ops.contains(&Op::Drop)).then_some(&Op::Drop);
        let rest = self.ops.iter().chain(join).chain(drop).map(statement);
        [start].into_iter().chain(rest).map(|line| line + ";").collect()
    }
}
