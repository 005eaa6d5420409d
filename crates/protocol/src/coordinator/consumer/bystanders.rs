//! Members whose heartbeats are skipped while epochs pass. A new target leaves most members as they were, and their
//! heartbeats then only bring them to its epoch. That is worked out when it matters.

use trace::Time;

use super::{ConsumerGroup, Member};
use crate::coordinator::context::{Context, Effect, Timer};
use crate::coordinator::session::Session;
use crate::wire::Identity;

impl ConsumerGroup {
    /// The session of a member whose heartbeats would change nothing else.
    pub fn routine_session(&mut self, who: &Identity, epoch: i32) -> Option<&mut Session> {
        let current = epoch == self.epoch
            && epoch == self.assignment_epoch
            && !self.metadata_changed
            && self.resolves_patterns_at.is_none();
        let member = self.members.validate(who).ok()?;
        (current && member.is_settled(epoch) && member.overdue.is_none()).then_some(&mut member.session)
    }

    /// The member's epoch, with its skipped heartbeats counted.
    pub fn epoch_of(&self, member: &Member, now: Time) -> i32 {
        let has_heard = hears_at(member, self.assignment_epoch, self.computed_at).is_some_and(|at| at <= now);
        if has_heard { self.assignment_epoch } else { member.epoch }
    }

    /// Counts one member's skipped heartbeats. Returns its epoch, unless it speaks the classic protocol.
    pub fn catch_up(&mut self, who: &Identity, now: Time) -> Option<i32> {
        let epoch = self.epoch_of(self.members.get(who.id.uuid)?, now);
        let member = self.members.get_mut(who.id.uuid).filter(|member| member.classic.is_none())?;
        self.settled += usize::from(member.enter_epoch(epoch));
        Some(epoch)
    }

    /// Counts all skipped heartbeats. Returns when the last bystander that is still behind will hear of the target.
    pub(super) fn catch_up_all(&mut self, now: Time) -> Option<Time> {
        let mut last = None;
        for member in self.members.iter_mut() {
            match hears_at(member, self.assignment_epoch, self.computed_at) {
                Some(at) if at <= now => self.settled += usize::from(member.enter_epoch(self.assignment_epoch)),
                later => last = last.max(later),
            }
        }
        last
    }

    /// Sees to the next skipped heartbeat that changes the group's state: the first that finds a target due, or the
    /// last to hear of one.
    pub(super) fn review_bystanders(&mut self, cx: &mut Context) {
        self.next_review = if self.epoch == self.assignment_epoch {
            self.catch_up_all(cx.now)
        } else {
            let due = self.target_due(cx);
            let bystanders = self.members.iter().filter(|member| member.is_bystander());
            let first = bystanders.filter_map(|one| Some((one.session.next_skipped(due)?, one.identity.id.consumer)));
            // This one is played, as the target may concern it. If it fails to come, the next is.
            first.min().map(|(arrives, consumer)| {
                cx.out.push(Effect::NewsFor(consumer));
                arrives + Time(1)
            })
        };
        self.next_review.into_iter().for_each(|at| cx.set_timer(at, Timer::Bystanders));
    }
}

/// When a bystander that is behind hears of the target.
fn hears_at(member: &Member, assignment_epoch: i32, computed_at: Option<Time>) -> Option<Time> {
    let is_behind = member.epoch < assignment_epoch && member.is_bystander();
    member.session.next_skipped(computed_at.filter(|_| is_behind)?)
}
