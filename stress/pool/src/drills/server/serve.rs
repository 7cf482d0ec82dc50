//! Runs the event loop until it may sleep, and checks that it then owes nothing.

use super::model::State;
use super::state::{Receipt, Testbed, panic_if_asked, reports};
use crate::check::{Checked, require};
use crate::drills::support::job_item;
use crate::harness::without_allocating;
use crate::hosts::{FAR, LabHost, Sim};
use crate::note::note;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::Violation;
use joggle_pool::host::Host;
use joggle_pool::stage::{Delivery, Notice, Ticket};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

impl Testbed {
    pub(super) fn serve(&mut self) -> Checked {
        Sim::note(note!(Action, "serves until it is idle"));
        // The connections whose mailboxes have refused a notice.
        let mut backed_up = BTreeSet::new();
        loop {
            if self.is_due() {
                self.take_turn(&mut backed_up)?;
            } else if backed_up.is_empty() {
                return self.check_idle();
            } else {
                for number in std::mem::take(&mut backed_up) {
                    while let Some(ticket) = self.connections[&number].owner.next_delayed() {
                        self.take_ticket(number, ticket)?;
                    }
                }
            }
        }
    }

    fn is_due(&self) -> bool {
        Sim::is_readable((*self.attachment.share_host_fd()).as_ref())
            || self.attachment.timeout() == Some(Duration::ZERO)
    }

    fn take_turn(&mut self, backed_up: &mut BTreeSet<usize>) -> Checked {
        Sim::note(note!(Action, "takes a turn"));
        let mut offered: Vec<Notice> = Vec::new();
        let deliver = |notice| {
            let _masked = alloc::enter(Mode::Masked);
            offered.push(notice);
            panic_if_asked();
            if self.are_mailboxes_full { Delivery::MailboxFull } else { Delivery::Delivered }
        };
        let turn = || without_allocating::<Sim, _>(|| self.attachment.turn(deliver));
        let routed = catch_unwind(AssertUnwindSafe(turn)).ok();
        self.model.expire();
        let woken = reports(|reports| std::mem::take(&mut reports.woken));
        let is_waiting = |job: &&usize| self.model.jobs[**job].state == State::Waiting;
        let (retries, quota) = (woken.iter().filter(is_waiting).count(), self.quota);
        // This is checked before anything is taken, because taking a job causes a wake of its own.
        let is_cut_short = routed.is_none()
            && self.model.completed[0].len() + retries > offered.len() + woken.len();
        require!(
            !is_cut_short || self.is_due(),
            "S3",
            "notice-lost",
            "After a panic in a turn, notices are left and no turn is due."
        );
        let most = routed.unwrap_or(0).max(offered.len() + woken.len() - retries).max(retries);
        require!(
            most <= quota,
            "S2",
            "over-quota",
            "A turn served {most}, with a quota of {quota}."
        );
        for Notice { owner, ticket } in offered {
            let number = self.owner_ids.get(&owner).copied().unwrap_or(usize::MAX);
            match self.are_mailboxes_full && self.connections.contains_key(&number) {
                true => _ = backed_up.insert(number),
                false => self.take_ticket(number, ticket)?,
            }
        }
        woken.into_iter().try_for_each(|job| self.poll_woken(job))
    }

    /// The connection with this number has been given a notice.
    fn take_ticket(&mut self, number: usize, ticket: Ticket) -> Checked {
        let job = self.tickets.get(&ticket).copied();
        let job = job
            .filter(|job| self.receipts.get(job).is_some_and(|receipt| receipt.1 == Some(number)));
        let (Some(job), Some(connection)) = (job, self.connections.get_mut(&number)) else {
            let message = "A notice is for no job that its owner still waits for.";
            return Err(Box::new(Violation::new("S4", "wrong-owner", message)));
        };
        let (name, completed_at) = (job_item(job), self.model.jobs[job].completed_at);
        Sim::note(note!(Action, "takes {}", name));
        let is_in_order = std::mem::replace(&mut connection.last_notice, completed_at)
            <= completed_at
            || self.model.jobs[job].state == State::Stranded;
        require!(is_in_order, "S3", "notice-overtakes", "The notice of {name} was overtaken.");
        let Poll::Ready(answer) = without_allocating::<Sim, _>(|| connection.owner.take(ticket))
        else {
            let message = format!("{name} had its notice, and is unfinished.");
            return Err(Box::new(Violation::new("S3", "early-notice", message)));
        };
        self.answered(job, answer)
    }

    fn poll_woken(&mut self, job: usize) -> Checked {
        let Some((Receipt::Future(call, waker), _)) = self.receipts.get_mut(&job) else {
            return Ok(());
        };
        Sim::note(note!(Action, "polls the future of {}", job_item(job)));
        match without_allocating::<Sim, _>(|| Pin::new(call).poll(&mut Context::from_waker(waker)))
        {
            Poll::Ready(answer) => self.answered(job, answer),
            Poll::Pending
                if self.model.jobs[job].state == State::Waiting && self.model.has_slot() =>
            {
                let oldest = self.model.waiting.first().copied().unwrap_or(job);
                let (name, other) = (job_item(job), job_item(oldest));
                require!(oldest == job, "M5", "out-of-turn", "{name} got a slot before {other}.");
                self.model.set(job, State::Queued);
                self.settle()
            }
            Poll::Pending => Ok(()),
        }
    }

    fn check_idle(&self) -> Checked {
        if let Some(name) = self.model.completed[0].first().copied().map(job_item) {
            require!(
                false,
                "S3",
                "notice-lost",
                "The loop may sleep, and {name} has had no notice."
            );
        }
        if let Some(name) = self.model.waiting.first().copied().map(job_item) {
            let must_wait = !self.model.has_slot() && !self.model.is_closed;
            require!(
                must_wait,
                "S6",
                "room-missed",
                "The future of {name} need not wait, and does."
            );
        }
        let left = self.model.next_deadline().map(|deadline| deadline - Sim::now());
        let timeout = self.attachment.timeout();
        let is_in_time = left.is_none_or(|left| timeout.is_some_and(|timeout| timeout <= left));
        require!(is_in_time, "S6", "deadline-missed", "The loop may sleep past a deadline.");
        // The stage may cut a long wait short, but not so that the loop polls.
        let is_restful = timeout.is_none_or(|it| left.is_some_and(|left| it >= left.min(FAR)));
        require!(is_restful, "S2", "busy-polling", "The loop is told to wake before it has work.");
        Ok(())
    }
}
