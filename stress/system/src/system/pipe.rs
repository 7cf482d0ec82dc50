//! Pipes and FIFOs, after the kernel's `fs/pipe.c`.
//!
//! A pipe's capacity is a number of pages, and a page is free again only once all of it has been
//! read. Modelling the pages makes a pipe fill up at exactly the write where Linux's does.

use super::transfer::Transfer;
use super::{Kind, OpenFile, System};
use crate::Context;
use crate::events::{ANY, ERROR, Events, HANG_UP, READABLE, WRITABLE, when};
use crate::keys::{FileId, ObjectId, PipeId, indexes};
use crate::outcome::{Outcome, Wait, fail, require};
use crate::request::Request;
use libc::*;
use smallvec::SmallVec;
use std::collections::VecDeque;

indexes!(PipeId => Pipe);

const DEFAULT_PAGES: usize = 16;
/// The default of `/proc/sys/fs/pipe-max-size`.
const MAX_CAPACITY: usize = 1 << 20;

struct Page {
    written: usize,
    unread: usize,
    /// Written with `O_DIRECT`: it is read alone, and nothing is added to it.
    is_packet: bool,
}

/// The open files at one end.
#[derive(Default)]
struct End {
    files: SmallVec<[FileId; 1]>,
    /// How often the end has been opened.
    openings: u64,
}

pub(crate) struct Pipe {
    object: ObjectId,
    bytes: VecDeque<u8>,
    pages: VecDeque<Page>,
    max_pages: usize,
    readers: End,
    writers: End,
}

impl Pipe {
    pub(crate) fn capacity(&self) -> usize {
        self.max_pages * PIPE_BUF
    }

    pub(crate) fn unread(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn has_reader(&self) -> bool {
        !self.readers.files.is_empty()
    }

    fn is_full(&self) -> bool {
        self.pages.len() >= self.max_pages
    }

    /// The shortest read that splits no write of up to `PIPE_BUF` bytes.
    pub(crate) fn first_page(&self) -> usize {
        self.pages.front().map_or(0, |page| page.unread)
    }

    pub(crate) fn readiness(&self, file: &OpenFile) -> Events {
        // A FIFO's reader sees no hang-up until a writer has come and gone.
        let had_writer = file.past_partners != Some(self.writers.openings);
        let hung_up = self.writers.files.is_empty() && had_writer;
        let reading = when(!self.bytes.is_empty(), READABLE) | when(hung_up, HANG_UP);
        let writing = when(!self.is_full(), WRITABLE) | when(!self.has_reader(), ERROR);
        when(file.is_readable(), reading) | when(file.is_writable(), writing)
    }
}

impl System {
    pub(crate) fn pipe(&mut self, request: &mut Request, flags: c_int) -> Outcome {
        require(flags & !(O_CLOEXEC | O_NONBLOCK | O_DIRECT) == 0, EINVAL)?;
        let fds = self.table.reserve::<2>(request, 0)?;
        request.pointer(0).write(fds.map(|fd| fd as c_int))?;
        let object = self.new_object();
        let pipe = self.new_pipe(object);
        for (fd, flags) in fds.into_iter().zip([O_RDONLY | flags & !O_DIRECT, O_WRONLY | flags]) {
            let file = self.open_pipe(pipe, flags);
            self.install(fd, file, flags);
        }
        Ok(0)
    }

    pub(crate) fn new_pipe(&mut self, object: ObjectId) -> PipeId {
        PipeId(self.pipes.insert(Pipe {
            object,
            bytes: VecDeque::new(),
            pages: VecDeque::new(),
            max_pages: DEFAULT_PAGES,
            readers: End::default(),
            writers: End::default(),
        }))
    }

    pub(crate) fn open_pipe(&mut self, id: PipeId, flags: c_int) -> FileId {
        let file = self.new_file(Kind::Pipe(id), self.pipes[id].object, flags);
        let (open, Pipe { readers, writers, .. }) = (&self.files[file], &mut self.pipes[id]);
        for (joins, end) in [(open.is_readable(), readers), (open.is_writable(), writers)] {
            if joins {
                end.files.push(file);
                end.openings += 1;
            }
        }
        file
    }

    /// Finishes opening a FIFO, which waits until its other end has been opened too.
    pub(crate) fn await_partner(&mut self, request: &mut Request, file: FileId) -> Outcome<()> {
        let open = &mut self.files[file];
        let Kind::Pipe(id) = open.kind else { return Ok(()) };
        let pipe = &self.pipes[id];
        let other = if open.is_readable() { &pipe.writers } else { &pipe.readers };
        if other.files.is_empty() && !request.saved.is_resumed {
            open.past_partners = Some(other.openings);
        }
        let is_alone = open.past_partners == Some(other.openings);
        require(!is_alone || open.blocks() || open.is_readable(), ENXIO)?;
        let waits = is_alone && open.blocks();
        pipe.object.acquire(request.context);
        if !request.saved.is_resumed {
            self.mark_changed(pipe.object);
        }
        if waits { request.sleep(Wait::Change(self.changes), None) } else { Ok(()) }
    }

    pub(crate) fn close_pipe(&mut self, id: PipeId, file: FileId) {
        let pipe = &mut self.pipes[id];
        pipe.readers.files.retain(|other| *other != file);
        pipe.writers.files.retain(|other| *other != file);
        match (pipe.readers.files.is_empty(), pipe.writers.files.is_empty()) {
            (true, true) => {
                self.pipes.remove(id.0);
                if let Some(node) = self.files[file].node {
                    self.fs.forget_pipe(node);
                }
            }
            (false, false) => self.mark_changed(self.pipes[id].object),
            (true, false) => self.wake_end(id, |pipe| &pipe.writers, ANY),
            (false, true) => self.wake_end(id, |pipe| &pipe.readers, ANY),
        }
    }

    fn wake_end(&mut self, id: PipeId, end: fn(&Pipe) -> &End, events: Events) {
        self.mark_changed(self.pipes[id].object);
        self.notify_end(id, end, events);
    }

    fn notify_end(&mut self, id: PipeId, end: fn(&Pipe) -> &End, events: Events) {
        for index in 0..end(&self.pipes[id]).files.len() {
            self.wake(end(&self.pipes[id]).files[index], events);
        }
    }

    pub(crate) fn resize_pipe(&mut self, id: PipeId, bytes: usize) -> Outcome<()> {
        require(bytes <= 1 << 31, EINVAL)?;
        require(bytes <= MAX_CAPACITY || self.fs.user().is_root(), EPERM)?;
        let pages = bytes.div_ceil(PIPE_BUF).next_power_of_two();
        require(pages >= self.pipes[id].pages.len(), EBUSY)?;
        self.pipes[id].max_pages = pages;
        self.wake_end(id, |pipe| &pipe.writers, ANY);
        Ok(())
    }

    pub(crate) fn read_pipe(
        &mut self,
        id: PipeId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let pipe = &mut self.pipes[id];
        if pipe.bytes.is_empty() {
            return if pipe.writers.files.is_empty() { Ok(0) } else { fail(EAGAIN) };
        }
        let mut length = 0;
        for page in &pipe.pages {
            length += page.unread;
            if page.is_packet || length >= transfer.buffers.remaining() {
                break;
            }
        }
        let count = transfer.buffers.fill_from(&pipe.bytes, length, context);
        if transfer.peeks() {
            return Ok(count);
        }
        let (was_full, mut left) = (pipe.is_full(), count);
        while left > 0
            && let Some(page) = pipe.pages.front_mut()
        {
            let taken = if page.is_packet { page.unread } else { page.unread.min(left) };
            pipe.bytes.drain(..taken);
            page.unread -= taken;
            left = left.saturating_sub(taken);
            if page.unread == 0 {
                pipe.pages.pop_front();
            }
        }
        let made_room = was_full && !pipe.is_full();
        self.wake_end(id, |pipe| &pipe.writers, when(made_room, WRITABLE));
        Ok(count)
    }

    pub(crate) fn write_pipe(
        &mut self,
        id: PipeId,
        is_packet: bool,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let (pipe, buffers) = (&mut self.pipes[id], &mut transfer.buffers);
        require(pipe.has_reader(), EPIPE)?;
        // What does not make a whole page joins the last one, if all of it fits there.
        let (odd, mut count) = (buffers.remaining() % PIPE_BUF, 0);
        if let Some(last) = pipe.pages.back_mut()
            && !last.is_packet
            && last.written + odd <= PIPE_BUF
        {
            count = buffers.drain_into(&mut pipe.bytes, odd, context);
            last.written += odd;
            last.unread += odd;
        }
        while buffers.remaining() > 0 && !pipe.is_full() {
            let written = buffers.drain_into(&mut pipe.bytes, PIPE_BUF, context);
            pipe.pages.push_back(Page { written, unread: written, is_packet });
            count += written;
        }
        if count > 0 {
            self.mark_changed(self.pipes[id].object);
        }
        // Even a write that finds the pipe full is an edge for the readers.
        self.notify_end(id, |pipe| &pipe.readers, READABLE);
        require(count > 0, EAGAIN).map(|()| count)
    }
}
