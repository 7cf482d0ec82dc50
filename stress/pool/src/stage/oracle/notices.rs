//! Each job has one notice, which goes to its own owner and waits its turn if it must (S3, S4).

use super::entry::{Entry, Interest, NoticeState, OwnerIndex, Progress};
use super::model::Model;
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::ledger::Job;
use joggle_pool::stage::{Notice, Reason, Ticket};
use std::task::Poll;
use std::time::Instant;

impl Model {
    /// A turn offers a notice to a mailbox.
    pub(crate) fn offered(&mut self, notice: Notice, now: Instant) -> Checked<Job> {
        let job = self.check_news(notice.ticket, now)?;
        let (name, owner_index) = (self.name(job), self[job].owner_index);
        require!(
            self.owners[owner_index.0].id == Some(notice.owner),
            "S4",
            "wrong-owner",
            "The notice of {name} is addressed to another owner."
        );
        require!(
            self.refused_notice(owner_index).is_none(),
            "S3",
            "notice-overtakes",
            "The notice of {name} was offered while one of its owner's is held back."
        );
        self.entries[job.0].notice = NoticeState::Told;
        self.count_notice();
        Ok(job)
    }

    pub(crate) fn mailbox_was_full(&mut self, job: Job) {
        self.entries[job.0].notice = NoticeState::Refused;
        self.owners[self.entries[job.0].owner_index.0].is_backed_up = true;
        self.reach(Probe::MailboxFull);
    }

    /// An actor has asked for its oldest notice that was held back.
    pub(crate) fn collected(
        &mut self,
        owner_index: OwnerIndex,
        ticket: Option<Ticket>,
        now: Instant,
    ) -> Checked<Option<Job>> {
        let job = ticket.map(|ticket| self.check_news(ticket, now)).transpose()?;
        if let Some(first) = self.refused_notice(owner_index) {
            let name = self.name(first);
            require!(
                job == Some(first),
                "S3",
                "notice-dropped",
                "A full mailbox refused the notice of {name}, and that was not the next to come."
            );
        }
        let is_backed_up = &mut self.owners[owner_index.0].is_backed_up;
        *is_backed_up &= job.is_some();
        let may_be_held = *is_backed_up || self.build.driven;
        let Some(job) = job else { return Ok(None) };
        let (name, is_own) = (self.name(job), self[job].owner_index == owner_index);
        require!(is_own, "S4", "wrong-owner", "Another owner got the notice of {name}.");
        require!(
            may_be_held,
            "S3",
            "notice-withheld",
            "The notice of {name} was held back, though its mailbox had refused none."
        );
        self.entries[job.0].notice = NoticeState::Told;
        Ok(Some(job))
    }

    /// An actor under a driver has polled for its next notice.
    pub(crate) fn polled_for_notice(
        &mut self,
        owner_index: OwnerIndex,
        polled: Poll<Result<Ticket, Reason>>,
    ) -> Checked {
        self.owners[owner_index.0].awaits_notice = polled.is_pending();
        require!(
            (polled == Poll::Ready(Err(Reason::Retired))) == self.is_released,
            "S5",
            "release-misreported",
            "An owner that awaits a notice is told wrongly whether the stage has been released."
        );
        Ok(())
    }

    pub(crate) fn owner_index(&self, job: Job) -> OwnerIndex {
        self[job].owner_index
    }

    pub(super) fn holder(&self, ticket: Ticket) -> Option<Job> {
        self.jobs().rev().find(|(_, entry)| entry.ticket == Some(ticket)).map(|(job, _)| job)
    }

    fn refused_notice(&self, owner_index: OwnerIndex) -> Option<Job> {
        let is_held =
            |it: &Entry| it.notice == NoticeState::Refused && it.interest == Interest::Wanted;
        self.jobs()
            .find(|(_, entry)| entry.owner_index == owner_index && is_held(entry))
            .map(|(job, _)| job)
    }

    fn check_news(&self, ticket: Ticket, now: Instant) -> Checked<Job> {
        let job = self.holder(ticket);
        require!(job.is_some(), "S3", "unknown-ticket", "A notice has a ticket that nobody got.");
        let job = job.expect("that was just required");
        let (name, entry) = (self.name(job), &self[job]);
        let clause =
            if let Interest::Abandoned(cause) = entry.interest { cause.clause() } else { "S3" };
        require!(
            entry.interest == Interest::Wanted,
            clause,
            "notice-for-nobody",
            "The notice of {name} came when nobody waited for it any more."
        );
        require!(
            entry.notice != NoticeState::Told,
            "S3",
            "second-notice",
            "{name} had a second notice."
        );
        let is_overdue = entry.deadline.is_some_and(|deadline| deadline <= now);
        let is_over = matches!(entry.progress, Progress::Ended(_)) || is_overdue || self.halting;
        require!(is_over, "S3", "early-notice", "The notice of {name} came before its end.");
        Ok(job)
    }
}
