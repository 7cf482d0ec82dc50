//! Makes calls on a model, as the runtime would, or on the real kernel.

use joggle_system::{
    Answer, Call, Context, Disk, Errno, Fault, Machine, Pending, Progress, System,
};
use libc::*;
use std::ffi::CString;
use std::net::SocketAddr;
use std::time::Duration;

/// A call whose arguments are integers or pointers.
macro_rules! call {
    ($number:ident $(, $argument:expr)*) => {
        $crate::driver::new_call(libc::$number, &[$($argument as usize),*])
    };
}

/// Makes a call that must not block.
macro_rules! sys {
    ($kernel:expr, $($call:tt)*) => {{
        let call = call!($($call)*);
        $kernel.answer(call)
    }};
}

pub fn new_call(number: c_long, arguments: &[usize]) -> Call {
    // SAFETY: each test passes pointers to buffers of its own, which outlive the call.
    unsafe { Call::new(number, arguments) }
}

pub const MACHINE: Machine = Machine {
    cpus: 3,
    monotonic_start: Duration::from_secs(1000),
    wall_start: Duration::from_secs(1_000_000_000),
    pid: 77,
};

/// A context that a test sets up beforehand, and inspects afterwards.
#[derive(Default)]
pub struct Run {
    pub now: Duration,
    /// The answer to every choice, as far as it is in range.
    pub choice: usize,
    /// This strikes every call that can have it.
    pub fault: Option<Fault>,
    pub printed: Vec<(c_int, Vec<u8>)>,
    pub released: Vec<u64>,
    pub acquired: Vec<u64>,
    pub touched: Vec<(usize, usize, bool)>,
    pub broken_pipes: usize,
}

impl Context for Run {
    fn now(&self) -> Duration {
        self.now
    }
    fn choose(&mut self, count: usize) -> usize {
        self.choice.min(count - 1)
    }
    fn may_fault(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }
    fn fault(&mut self, fault: Fault) -> bool {
        self.may_fault(fault)
    }
    fn random(&mut self, bytes: &mut [u8]) {
        bytes.fill(4);
    }
    fn print(&mut self, fd: c_int, text: &[u8]) {
        self.printed.push((fd, text.to_vec()));
    }
    fn release(&mut self, channel: u64) {
        self.released.push(channel);
    }
    fn acquire(&mut self, channel: u64) {
        self.acquired.push(channel);
    }
    fn touch(&mut self, address: usize, length: usize, writes: bool) {
        self.touched.push((address, length, writes));
    }
    fn broken_pipe(&mut self) {
        self.broken_pipes += 1;
    }
}

pub struct Model {
    pub system: System,
    pub run: Run,
}

impl Model {
    pub fn new() -> Self {
        Self::over(Disk::new())
    }

    pub fn over(disk: Disk) -> Self {
        Self { system: System::new(MACHINE, disk), run: Run::default() }
    }

    pub fn start(&mut self, call: Call) -> Progress {
        self.system.start(&call, &mut self.run)
    }

    /// Makes a call that must block.
    #[track_caller]
    pub fn block(&mut self, call: Call) -> Pending {
        let progress = self.start(call);
        let Progress::Blocked(pending) = progress else { panic!("{progress:?}") };
        assert!(!self.can_resume(&pending));
        pending
    }

    pub fn can_resume(&self, pending: &Pending) -> bool {
        self.system.can_resume(pending, self.run.now)
    }

    /// Resumes a call that must now return.
    #[track_caller]
    pub fn finish(&mut self, pending: Pending) -> Answer {
        assert!(self.can_resume(&pending));
        done(self.system.resume(pending, &mut self.run))
    }

    /// A TCP listener on a free port, and its address.
    pub fn listener(&mut self, backlog: usize) -> (usize, Vec<u8>) {
        let fd = self.bound(SOCK_STREAM, &ip("127.0.0.1:0")).unwrap();
        sys!(self, SYS_listen, fd, backlog).unwrap();
        (fd, self.name(SYS_getsockname, fd).unwrap())
    }

    /// The two ends of a TCP connection.
    pub fn connection(&mut self) -> [usize; 2] {
        let (listener, address) = self.listener(1);
        let client = sys!(self, SYS_socket, AF_INET, SOCK_STREAM, 0).unwrap();
        self.connect(client, &address).unwrap();
        [client, sys!(self, SYS_accept, listener, 0, 0).unwrap()]
    }

    /// Moves the clock to a call's deadline, and gives how far that was.
    #[track_caller]
    pub fn await_deadline(&mut self, pending: &Pending) -> Duration {
        let deadline = self.system.deadline(pending).unwrap();
        deadline - std::mem::replace(&mut self.run.now, deadline)
    }

    /// Makes a call that must have no verdict, and gives the cause.
    #[track_caller]
    pub fn refusal(&mut self, call: Call) -> String {
        let progress = self.start(call);
        let Progress::Unsupported(cause) = progress else { panic!("{progress:?}") };
        cause
    }
}

#[track_caller]
pub fn done(progress: Progress) -> Answer {
    let Progress::Done(answer) = progress else { panic!("{progress:?}") };
    answer
}

pub fn error<T>(number: c_int) -> Result<T, Errno> {
    Err(Errno(number))
}

pub fn c_path(path: impl AsRef<std::path::Path>) -> CString {
    CString::new(path.as_ref().as_os_str().as_encoded_bytes()).unwrap()
}

/// An address in its C form.
pub fn ip(address: &str) -> Vec<u8> {
    let address: SocketAddr = address.parse().unwrap();
    let (family, rest) = match address {
        SocketAddr::V4(it) => (AF_INET, [&it.ip().octets()[..], &[0; 8]].concat()),
        SocketAddr::V6(it) => (AF_INET6, [&[0; 4], &it.ip().octets()[..], &[0; 4]].concat()),
    };
    [&(family as u16).to_ne_bytes()[..], &address.port().to_be_bytes(), &rest].concat()
}

/// The real kernel or a model, with shorthands for the common calls.
pub trait Kernel {
    fn answer(&mut self, call: Call) -> Answer;

    fn read(&mut self, fd: usize, length: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length];
        let count = sys!(self, SYS_read, fd, bytes.as_mut_ptr(), length)?;
        Ok(bytes[..count].to_vec())
    }

    fn write(&mut self, fd: usize, bytes: &[u8]) -> Answer {
        sys!(self, SYS_write, fd, bytes.as_ptr(), bytes.len())
    }

    fn close(&mut self, fd: usize) {
        sys!(self, SYS_close, fd).unwrap();
    }

    fn pipe(&mut self, flags: c_int) -> [usize; 2] {
        let mut fds = [0_i32; 2];
        sys!(self, SYS_pipe2, &raw mut fds, flags).unwrap();
        fds.map(|fd| fd as usize)
    }

    fn socket_pair(&mut self, kind: c_int) -> [usize; 2] {
        let mut fds = [0_i32; 2];
        sys!(self, SYS_socketpair, AF_UNIX, kind, 0, &raw mut fds).unwrap();
        fds.map(|fd| fd as usize)
    }

    /// A new socket of the address's family, bound to it.
    fn bound(&mut self, kind: c_int, address: &[u8]) -> Result<usize, Errno> {
        let fd = sys!(self, SYS_socket, address[0], kind, 0)?;
        sys!(self, SYS_bind, fd, address.as_ptr(), address.len()).map(|_| fd)
    }

    fn connect(&mut self, fd: usize, address: &[u8]) -> Answer {
        sys!(self, SYS_connect, fd, address.as_ptr(), address.len())
    }

    /// `number` is `SYS_getsockname` or `SYS_getpeername`.
    fn name(&mut self, number: c_long, fd: usize) -> Result<Vec<u8>, Errno> {
        let (mut name, mut length) = ([0_u8; 128], 128_u32);
        self.answer(new_call(number, &[fd, &raw mut name as usize, &raw mut length as usize]))?;
        Ok(name[..length as usize].to_vec())
    }

    fn set_option(&mut self, fd: usize, level: c_int, name: c_int, value: &[c_int]) -> Answer {
        sys!(self, SYS_setsockopt, fd, level, name, value.as_ptr(), size_of_val(value))
    }

    fn option(&mut self, fd: usize, level: c_int, name: c_int) -> Result<Vec<c_int>, Errno> {
        let (mut value, mut length) = ([0; 4], 16_u32);
        sys!(self, SYS_getsockopt, fd, level, name, &raw mut value, &raw mut length)?;
        Ok(value[..length as usize / 4].to_vec())
    }

    /// Every event that a descriptor has now.
    fn events(&mut self, fd: usize) -> c_short {
        let events = POLLIN | POLLOUT | POLLRDHUP | POLLPRI | POLLRDNORM | POLLWRNORM;
        let mut entry = pollfd { fd: fd as c_int, events, revents: 0 };
        sys!(self, SYS_poll, &raw mut entry, 1, 0).unwrap();
        entry.revents
    }

    fn epoll_ctl(
        &mut self,
        epoll: usize,
        operation: c_int,
        fd: usize,
        events: c_int,
        data: u64,
    ) -> Answer {
        let event = epoll_event { events: events as u32, u64: data };
        sys!(self, SYS_epoll_ctl, epoll, operation, fd, &raw const event)
    }

    /// The data and the events that an epoll reports now, sorted.
    fn epoll_events(&mut self, epoll: usize) -> Result<Vec<(u64, c_int)>, Errno> {
        let mut events = [epoll_event { events: 0, u64: 0 }; 128];
        let count = sys!(self, SYS_epoll_wait, epoll, &raw mut events, events.len(), 0)?;
        let mut found: Vec<_> =
            events[..count].iter().map(|it| (it.u64, it.events as c_int)).collect();
        found.sort_unstable();
        Ok(found)
    }

    fn open(&mut self, path: &std::path::Path, flags: c_int) -> Answer {
        let path = c_path(path);
        sys!(self, SYS_open, path.as_ptr(), flags, 0o644)
    }

    fn stat(
        &mut self,
        directory: usize,
        path: &std::ffi::CStr,
        flags: c_int,
    ) -> Result<stat, Errno> {
        // SAFETY: a `stat` holds only integers.
        let mut status: stat = unsafe { std::mem::zeroed() };
        sys!(self, SYS_newfstatat, directory, path.as_ptr(), &raw mut status, flags).map(|_| status)
    }

    /// The names and types in a directory, in the order given. It is rewound afterwards.
    fn list(&mut self, fd: usize) -> Result<Vec<(String, u8)>, Errno> {
        let (mut found, mut buffer) = (Vec::new(), [0_u8; 64]);

        while let length @ 1.. = sys!(self, SYS_getdents64, fd, &raw mut buffer, buffer.len())? {
            let mut rest = &buffer[..length];
            while !rest.is_empty() {
                let name = std::ffi::CStr::from_bytes_until_nul(&rest[19..]).unwrap();
                found.push((name.to_str().unwrap().to_owned(), rest[18]));
                rest = &rest[rest[16].into()..];
            }
        }
        sys!(self, SYS_lseek, fd, 0, SEEK_SET).map(|_| found)
    }
}

impl Kernel for Model {
    #[track_caller]
    fn answer(&mut self, call: Call) -> Answer {
        done(self.start(call))
    }
}

pub struct Linux;

impl Kernel for Linux {
    fn answer(&mut self, call: Call) -> Answer {
        call.make()
    }
}
