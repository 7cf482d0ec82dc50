//! libc functions that wait for, or set off, something that the model cannot see.
//!
//! Such a call might well return by itself, and the run would pass without having been scheduled.
//! So it ends the run. The watchdog names any other call that really blocks.

use super::interpose;

macro_rules! refuse {
    ($($name:ident $(@ $version:literal)?),+ $(,)?) => {
        interpose! {$(
            $name $(@ $version)? => |baton, _| Some(()).map(|()| baton.refuse(stringify!($name)));
        )+}
    };
}

refuse! {
    select, pselect, vmsplice, recvmmsg, getaddrinfo,
    pause, sigsuspend, sigwait, sigwaitinfo, sigtimedwait, alarm, setitimer,
    posix_spawn @ "GLIBC_2.15", posix_spawnp @ "GLIBC_2.15", fork, system, popen,
    wait, waitpid, waitid, wait4,
    sem_wait, sem_timedwait, sem_clockwait, semop, semtimedop, msgrcv, mq_receive, mq_timedreceive,
    pthread_cond_wait @ "GLIBC_2.3.2", pthread_cond_timedwait @ "GLIBC_2.3.2",
    pthread_cond_clockwait, pthread_mutex_timedlock, pthread_barrier_wait,
    pthread_timedjoin_np, pthread_kill, pthread_cancel,
}
