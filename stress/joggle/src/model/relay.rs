//! Calls that move bytes from one descriptor to another, as `std::io::copy` does where it can.

use super::descriptors;
use super::readiness::{self, Want};
use crate::kernel::{Answer, Call, Errno};
use crate::run::{Baton, Object, Op};

/// `sendfile`, `splice` and `tee`.
pub(crate) fn relay(baton: &mut Baton, call: &Call) -> Answer {
    let (from, to, flags) = match call.number() {
        libc::SYS_sendfile => (call.int(1), call.int(0), 0),
        libc::SYS_tee => (call.int(0), call.int(1), call.int(3)),
        _ => (call.int(0), call.int(2), call.int(5)),
    };
    let table = &baton.world().descriptors;
    let mut objects = [to, from].map(|fd| table.object(fd)).into_iter();
    let op = Op::write("relay", objects.find(|it| *it != Object::None).unwrap_or(Object::None));
    baton.step(op);
    let ends = [(from, libc::POLLIN), (to, libc::POLLOUT)];
    while let Some((fd, event)) =
        ends.into_iter().find(|&(fd, event)| !readiness::is_ready(fd, event))
    {
        if flags as u32 & libc::SPLICE_F_NONBLOCK != 0 || !descriptors::blocks(fd) {
            return Err(Errno(libc::EAGAIN));
        }
        readiness::wait(baton, op, Want::event(fd, event), None);
    }
    let answer = descriptors::without_blocking(to, descriptors::flags(to)?, call);
    readiness::changed(baton);
    baton.step(Op::after(op.object));
    answer
}
