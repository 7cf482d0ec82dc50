//! What has been sent to a socket and not yet read.

use super::Socket;
use crate::Context;
use crate::address::Address;
use crate::keys::{FileId, SocketId};
use crate::outcome::{Outcome, require};
use crate::system::transfer::Transfer;
use libc::{EAGAIN, MSG_DONTWAIT, MSG_TRUNC};
use std::collections::VecDeque;

/// One send, of any protocol but TCP.
struct Message {
    unread: usize,
    cost: usize,
    sender: Address,
    /// The Unix socket that sent it. The key may have passed to another since.
    origin: Option<SocketId>,
    rights: Vec<FileId>,
}

#[derive(Default)]
pub(crate) struct Inbox {
    pub(super) bytes: VecDeque<u8>,
    /// How many of the last bytes the `network` fault is holding back.
    pub(super) delayed: usize,
    messages: VecDeque<Message>,
    /// What the messages count for against a buffer's size.
    pub(super) cost: usize,
}

/// The memory that the kernel spends on a message, which is what fills a socket's buffer: 278
/// writes of one byte fill a Unix socket. It is exact for short messages, and close for long ones.
pub(super) fn cost(length: usize) -> usize {
    const HEADER: usize = 256;
    const TRAILER: usize = 320;
    const PAGE: usize = 4096;
    match length + TRAILER {
        small @ ..=PAGE => HEADER + small.next_power_of_two().max(512),
        _ => HEADER + 512 + length.next_multiple_of(PAGE),
    }
}

impl Inbox {
    /// How many bytes can be read.
    pub(crate) fn arrived(&self) -> usize {
        self.bytes.len() - self.delayed
    }

    pub(super) fn next_length(&self) -> Option<usize> {
        self.messages.front().map(|message| message.unread)
    }

    pub(super) fn origins(&self) -> impl Iterator<Item = SocketId> {
        self.messages.iter().filter_map(|message| message.origin)
    }

    /// Makes a message of the last `length` bytes.
    pub(super) fn end_message(
        &mut self,
        length: usize,
        sender: Address,
        origin: Option<SocketId>,
        rights: Vec<FileId>,
    ) {
        self.cost += cost(length);
        self.messages.push_back(Message {
            unread: length,
            cost: cost(length),
            sender,
            origin,
            rights,
        });
    }

    /// Empties the inbox, and gives the references to open files that it held.
    pub(super) fn clear(&mut self) -> impl Iterator<Item = FileId> + use<> {
        std::mem::take(self).messages.into_iter().flat_map(|message| message.rights)
    }

    /// Reads across messages, but stops after one that carries files.
    pub(super) fn read_stream(
        &mut self,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> usize {
        let mut length = 0;
        for message in &self.messages {
            length += message.unread;
            transfer.address.get_or_insert_with(|| message.sender.clone());
            transfer.rights.clone_from(&message.rights);
            if length >= transfer.buffers.remaining() || !message.rights.is_empty() {
                break;
            }
        }
        let count = transfer.buffers.fill_from(&self.bytes, length, context);
        if !transfer.peeks() {
            self.consume(count);
        }
        count
    }

    /// Drops `length` bytes, and with them each message that has no more. It takes the files out of
    /// each message that it touches, since the reader has them now.
    fn consume(&mut self, mut length: usize) {
        self.bytes.drain(..length);
        while let Some(message) = self.messages.front_mut() {
            let taken = message.unread.min(length);
            message.unread -= taken;
            message.rights.clear();
            length -= taken;
            if message.unread == 0 {
                self.cost -= message.cost;
                self.messages.pop_front();
            }
            if length == 0 {
                break;
            }
        }
    }
}

impl Socket {
    /// Reads one whole message. What does not fit is lost.
    pub(super) fn receive_datagram(
        &mut self,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        self.take_error()?;
        let Some(message) = self.inbox.messages.front() else {
            // Without a connection, only a read that would block is told of a shutdown.
            let sees_end = self.protocol.has_connections() || !transfer.has(MSG_DONTWAIT);
            return require(self.is_read_shut && sees_end, EAGAIN).map(|()| 0);
        };
        let length = message.unread;
        let count = transfer.buffers.fill_from(&self.inbox.bytes, length, context);
        transfer.is_truncated = count < length;
        transfer.address = Some(message.sender.clone());
        transfer.rights.clone_from(&message.rights);
        if !transfer.peeks() {
            self.inbox.consume(length);
        }
        Ok(if transfer.has(MSG_TRUNC) { length } else { count })
    }
}
