//! `fcntl` and `ioctl`.

use super::{Kind, System};
use crate::keys::FileId;
use crate::outcome::{Outcome, fail, require, unsupported};
use crate::request::Request;
use libc::*;

/// The status flags that `F_SETFL` can change.
const SETTABLE: c_int = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME;

/// The second byte of the number of every request to a terminal.
const TERMINAL_REQUESTS: Ioctl = 0x54;

impl System {
    pub(crate) fn fcntl(&mut self, request: &mut Request) -> Outcome {
        let (fd, command, argument) = (request.int(0), request.int(1), request.int(2));
        let file = self.table.get(fd);
        match command {
            F_DUPFD | F_DUPFD_CLOEXEC => {
                require(file.is_none() || self.table.allows(argument), EINVAL)?;
                self.dup(request, argument as usize, if command == F_DUPFD { 0 } else { O_CLOEXEC })
            }
            F_GETFD => Ok(self.table.slot(fd)?.closes_on_exec.into()),
            F_SETFD => self.set_close_on_exec(fd, argument & FD_CLOEXEC != 0),
            F_GETFL => file.map_or(fail(EBADF), |file| Ok(self.files[file].flags as usize)),
            F_SETFL if argument & O_ASYNC != 0 => unsupported("signal-driven I/O (O_ASYNC)"),
            F_SETFL => {
                let file = self.file(request, 0)?;
                self.set_flags(file, SETTABLE, argument)
            }
            F_GETLK | F_SETLK | F_SETLKW | F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW => {
                self.lock_range(request)
            }
            F_GETPIPE_SZ | F_SETPIPE_SZ => {
                let file = self.file(request, 0)?;
                let Kind::Pipe(pipe) = self.files[file].kind else { return fail(EBADF) };
                if command == F_SETPIPE_SZ {
                    self.resize_pipe(pipe, argument as u32 as usize)?;
                }
                Ok(self.pipes[pipe].capacity())
            }
            _ => unsupported(format!("fcntl with command {command}")),
        }
    }

    pub(crate) fn ioctl(&mut self, request: &mut Request) -> Outcome {
        let file = self.file(request, 0)?;
        let (command, argument) = (Ioctl::from(request.int(1) as u32), request.pointer(2));
        let refuse = || unsupported(format!("ioctl with request {command:#x}"));
        match (command, self.files[file].kind) {
            (FIOCLEX | FIONCLEX, _) => self.set_close_on_exec(request.int(0), command == FIOCLEX),
            (FIONBIO, _) => {
                let flags = if argument.read::<c_int>()? == 0 { 0 } else { O_NONBLOCK };
                self.set_flags(file, O_NONBLOCK, flags)
            }
            (FIONREAD, Kind::Pipe(pipe)) => argument.write(self.pipes[pipe].unread() as c_int),
            (FIONREAD, Kind::Socket(socket)) => {
                argument.write(self.net.sockets[socket].unread()? as c_int)
            }
            (FIONREAD, Kind::File(node)) => {
                let left = self.fs.size(node).wrapping_sub(self.files[file].position);
                argument.write(left as c_int)
            }
            (FIOASYNC, _) | (TIOCOUTQ, Kind::Socket(_)) => refuse(),
            // No descriptor is a terminal.
            _ if command >> 8 == TERMINAL_REQUESTS => fail(ENOTTY),
            (FICLONE | FICLONERANGE, Kind::File(_)) => fail(EOPNOTSUPP),
            _ => refuse(),
        }
    }

    fn set_close_on_exec(&mut self, fd: c_int, closes: bool) -> Outcome {
        self.table.slot(fd)?.closes_on_exec = closes;
        Ok(0)
    }

    fn set_flags(&mut self, file: FileId, mask: c_int, values: c_int) -> Outcome {
        let flags = &mut self.files[file].flags;
        let changed = (*flags ^ values) & mask;
        *flags ^= changed;
        self.changes += u64::from(changed != 0);
        Ok(0)
    }
}
