//! Heartbeats and commits that change only a deadline or an offset are taken as read.

use trace::{Api, Offset, PartitionId, Time};

use super::{Coordinator, Group};
use crate::wire::Identity;

impl Coordinator {
    /// Takes the member's heartbeats as read from now on, if they would only renew its session and the next one,
    /// which `arrives` then, is in time. They are a `period` apart. Whoever skips them calls
    /// [`Coordinator::resume_heartbeats`] on [`NewsFor`](super::Effect::NewsFor) or
    /// [`NewsForAll`](super::Effect::NewsForAll), and before they stop.
    pub fn skip_heartbeats(&mut self, now: Time, who: &Identity, generation: i32, arrives: Time, period: Time) -> bool {
        let available = self.failover.check(now, who.id.consumer, Api::Heartbeat).is_ok();
        let session = match &mut self.group {
            Group::Classic(group) => group.routine_session(who, generation),
            Group::Consumer(group) => group.routine_session(who, generation),
        };
        let Some(session) = session.filter(|session| available && arrives < session.deadline()) else { return false };
        session.skipped = Some((arrives, period));
        true
    }

    /// Ends the skipping. The last skipped heartbeat arrived at `last_seen`, if there was any. Returns a KIP-848
    /// member's epoch, which they may have raised.
    pub fn resume_heartbeats(&mut self, now: Time, who: &Identity, last_seen: Option<Time>) -> Option<i32> {
        let (group, mut cx) = self.context(now);
        let epoch = if let Group::Consumer(group) = group { group.catch_up(who, now) } else { None };
        let session = group.session(who)?;
        session.skipped = None;
        session.renew_at(last_seen.unwrap_or(session.renewed), who.id.uuid, &mut cx);
        epoch
    }

    /// When the member's session ends if nothing more is heard from it.
    pub fn session_deadline(&mut self, who: &Identity) -> Option<Time> {
        self.group.session(who).map(|session| session.deadline())
    }

    /// Whether a commit of the partitions that it holds would be accepted now.
    pub fn would_accept_commit(&mut self, now: Time, who: &Identity, generation: i32) -> bool {
        self.failover.check(now, who.id.consumer, Api::OffsetCommit).is_ok()
            && match &mut self.group {
                Group::Classic(group) => group.check_commit(who, generation).is_ok(),
                Group::Consumer(group) => group.check_commit(who, generation, &[], &self.config).is_ok(),
            }
    }

    /// Takes a commit that was not played because it was sure to be accepted. It arrived `at` that time.
    pub fn apply_skipped_commit(&mut self, now: Time, at: Time, who: &Identity, offsets: &[(PartitionId, Offset)]) {
        self.store(offsets);
        if let (Group::Classic(group), mut cx) = self.context(now)
            && let Some(member) = group.members.get_mut(who.id.uuid)
        {
            member.session.renew_at(at, who.id.uuid, &mut cx);
        }
    }
}
