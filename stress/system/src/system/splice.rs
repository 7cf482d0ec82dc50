//! The calls that move data from one descriptor to another.
//!
//! Each peeks at the source, writes what the sink will take, and then consumes just that much.

use super::transfer::{Direction, Transfer};
use super::{Kind, System};
use crate::Errno;
use crate::keys::FileId;
use crate::memory::{Buffers, Pointer};
use crate::outcome::{Outcome, Stop, fail, require};
use crate::request::Request;
use libc::*;

/// The most that is held between source and sink at a time.
const MAX_CHUNK: usize = 1 << 16;

/// The source or the sink of a call.
#[derive(Clone, Copy)]
struct Side {
    file: FileId,
    kind: Kind,
    /// Where the caller keeps an offset to use in place of the file's position, or null.
    offset: Pointer,
    blocks: bool,
}

impl Side {
    fn is_pipe(self) -> bool {
        matches!(self.kind, Kind::Pipe(_) | Kind::Output(_))
    }

    fn has_position(self) -> bool {
        matches!(self.kind, Kind::File(_) | Kind::Device(_))
    }

    fn offset(self) -> Outcome<Option<u64>> {
        let offset = self.offset.read_optional::<i64>().map(u64::try_from);
        Ok(offset.transpose().map_err(|_| Errno(EINVAL))?)
    }
}

impl System {
    pub(crate) fn sendfile(&mut self, request: &mut Request) -> Outcome {
        let source = self.side(request, 1, request.pointer(2), Direction::In)?;
        let sink = self.side(request, 0, Pointer(0), Direction::Out)?;
        require(source.has_position() || source.offset.is_null(), ESPIPE)?;
        let feeds_pipe = matches!(source.kind, Kind::Socket(_)) && sink.is_pipe();
        require((source.has_position() || feeds_pipe) && !self.appends(sink), EINVAL)?;
        self.relay(request, source, sink, request.word(3), true)
    }

    pub(crate) fn splice(&mut self, request: &mut Request) -> Outcome {
        let source = self.side(request, 0, request.pointer(1), Direction::In)?;
        let sink = self.side(request, 2, request.pointer(3), Direction::Out)?;
        for side in [source, sink] {
            require(!side.is_pipe() || side.offset.is_null(), ESPIPE)?;
            let is_socket = matches!(side.kind, Kind::Socket(_)) && side.offset.is_null();
            require(side.is_pipe() || side.has_position() || is_socket, EINVAL)?;
        }
        require((source.is_pipe() || sink.is_pipe()) && !self.appends(sink), EINVAL)?;
        let [source, sink] = self.with_splice_flags([source, sink], request.int(5))?;
        self.relay(request, source, sink, request.word(4), true)
    }

    pub(crate) fn tee(&mut self, request: &mut Request) -> Outcome {
        let source = self.side(request, 0, Pointer(0), Direction::In)?;
        let sink = self.side(request, 1, Pointer(0), Direction::Out)?;
        require(source.is_pipe() && sink.is_pipe(), EINVAL)?;
        let [source, sink] = self.with_splice_flags([source, sink], request.int(3))?;
        self.relay(request, source, sink, request.word(2), false)
    }

    pub(crate) fn copy_file_range(&mut self, request: &mut Request) -> Outcome {
        let files = [self.file(request, 0)?, self.file(request, 2)?];
        require(request.int(5) == 0, EINVAL)?;
        let (from, to) = match files.map(|file| self.files[file].kind) {
            [Kind::File(from), Kind::File(to)] => (from, to),
            [Kind::Directory(_), _] | [_, Kind::Directory(_)] => return fail(EISDIR),
            _ => return fail(EINVAL),
        };
        let source = self.side(request, 0, request.pointer(1), Direction::In)?;
        let sink = self.side(request, 2, request.pointer(3), Direction::Out)?;
        require(!self.appends(sink), EBADF)?;
        let (start, target) = (self.position(source)?, self.position(sink)?);
        let length = self.fs.size(from).saturating_sub(start).min(request.word(4) as u64);
        require(from != to || start.abs_diff(target) >= length, EINVAL)?;
        self.relay(request, source, sink, length as usize, true)
    }

    fn side(
        &mut self,
        request: &mut Request,
        argument: usize,
        offset: Pointer,
        direction: Direction,
    ) -> Outcome<Side> {
        let file = self.file(request, argument)?;
        self.require_access(file, direction)?;
        Ok(Side { file, kind: self.files[file].kind, offset, blocks: self.files[file].blocks() })
    }

    fn appends(&self, sink: Side) -> bool {
        !sink.is_pipe() && self.files[sink.file].flags & O_APPEND != 0
    }

    fn position(&self, side: Side) -> Outcome<u64> {
        Ok(side.offset()?.unwrap_or(self.files[side.file].position))
    }

    /// The flag, or `O_NONBLOCK` on either pipe, keeps the call from waiting for any pipe.
    fn with_splice_flags(&self, sides: [Side; 2], flags: c_int) -> Outcome<[Side; 2]> {
        let [source, sink] = sides.map(|side| self.files[side.file].object);
        require(source != sink, EINVAL)?;
        let blocks = flags as c_uint & SPLICE_F_NONBLOCK == 0
            && sides.iter().all(|side| side.blocks || !side.is_pipe());
        Ok(sides.map(|side| if side.is_pipe() { Side { blocks, ..side } } else { side }))
    }

    fn relay(
        &mut self,
        request: &mut Request,
        source: Side,
        sink: Side,
        length: usize,
        consumes: bool,
    ) -> Outcome {
        // From a regular file, a call waits until a socket has taken everything.
        let goes_on = matches!(source.kind, Kind::File(_)) && !sink.is_pipe();
        while request.saved.moved < length {
            let chunk = vec![0; (length - request.saved.moved).min(MAX_CHUNK)];
            let count = match self.relay_chunk(request, source, sink, chunk, consumes) {
                Err(Stop::Failed(_)) if request.saved.moved > 0 => 0,
                outcome => outcome?,
            };
            request.saved.moved += count;
            if count == 0 || !goes_on {
                break;
            }
        }
        Ok(request.saved.moved)
    }

    fn relay_chunk(
        &mut self,
        request: &mut Request,
        source: Side,
        sink: Side,
        chunk: Vec<u8>,
        consumes: bool,
    ) -> Outcome {
        // Moves `bytes` in or out, and gives back the part that moved.
        let mut step = |side: Side, direction, bytes, flags| {
            let mut transfer = Transfer::new(Buffers::owned(bytes), flags);
            transfer.offset = side.offset()?;
            let count = match self.move_once(side.file, direction, &mut transfer, request.context) {
                Err(Stop::Failed(Errno(EAGAIN))) if side.blocks => {
                    self.sleep_on(request, side.file, direction, &transfer)?
                }
                outcome => outcome?,
            };
            if let Some(offset) = transfer.offset.filter(|_| !transfer.peeks()) {
                side.offset.write_optional(offset + count as u64);
            }
            let mut bytes = transfer.buffers.into_storage();
            bytes.truncate(count);
            Outcome::Ok(bytes)
        };
        let peeked = step(source, Direction::In, chunk, MSG_PEEK)?;
        if peeked.is_empty() {
            return Ok(0);
        }
        let written = step(sink, Direction::Out, peeked, 0)?;
        let count = written.len();
        if consumes {
            step(source, Direction::In, written, 0)?;
        }
        Ok(count)
    }
}
