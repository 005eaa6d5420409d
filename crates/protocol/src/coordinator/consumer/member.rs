//! One member's way to its target, after Kafka's `CurrentAssignmentBuilder`.

use trace::{Assignor, ErrorCode, Logs, PartitionId, Time};

use crate::coordinator::classic::Settings;
use crate::coordinator::context::{Context, Timer};
use crate::coordinator::roster::Listed;
use crate::coordinator::session::Session;
use crate::sets;
use crate::wire::{Identity, Partitions, Topics};

#[derive(Debug)]
pub struct Member {
    pub identity: Identity,
    pub epoch: i32,
    pub(super) previous_epoch: i32,
    pub(super) state: State,
    pub topics: Topics,
    pub assignor: Option<Assignor>,
    pub target: Partitions,
    pub assigned: Partitions,
    pub(super) revoking: Partitions,
    pub session: Session,
    pub rebalance_timeout: Time,
    /// When it must have revoked or, as a classic member, have joined or synced.
    pub(super) overdue: Option<Time>,
    /// For a member that speaks the classic protocol.
    pub classic: Option<Settings>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Stable,
    /// It was told to give up partitions and has not said that it has.
    Unrevoked,
    /// It waits for partitions that others still have.
    Unreleased,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Grant {
    pub member: u64,
    pub epoch: i32,
}

impl Listed for Member {
    fn identity(&self) -> &Identity {
        &self.identity
    }
}

impl Member {
    /// A member that holds its target.
    pub fn new(identity: Identity, epoch: i32, topics: Topics, held: Partitions, session: Session) -> Self {
        Self {
            identity,
            epoch,
            previous_epoch: epoch,
            state: State::Stable,
            topics,
            assignor: None,
            target: held.clone(),
            assigned: held,
            revoking: sets::none(),
            session,
            rebalance_timeout: Time::NEVER,
            overdue: None,
            classic: None,
        }
    }

    /// One that speaks the classic protocol keeps its own session timeout.
    pub fn classic(identity: Identity, epoch: i32, settings: Settings, held: Partitions, now: Time) -> Self {
        let (topics, session) = (settings.subscription.topics.clone(), Session::new(settings.session_timeout, now));
        let member = Self::new(identity, epoch, topics, held, session);
        Self { rebalance_timeout: settings.rebalance_timeout, classic: Some(settings), ..member }
    }

    pub(super) fn is_settled(&self, assignment_epoch: i32) -> bool {
        self.state == State::Stable && self.epoch == assignment_epoch
    }

    /// Its KIP-848 heartbeats are skipped, and could bring it nothing but a new epoch.
    pub(super) fn is_bystander(&self) -> bool {
        self.session.skipped.is_some() && self.classic.is_none() && self.assigned == self.target
    }

    /// Returns whether the epoch is new to it.
    pub(super) fn enter_epoch(&mut self, epoch: i32) -> bool {
        let is_new = self.epoch != epoch;
        if is_new {
            (self.previous_epoch, self.epoch) = (self.epoch, epoch);
        }
        is_new
    }

    /// A join passes, and so does the previous epoch if the answer that raised it was lost.
    pub(super) fn check_epoch(&self, epoch: i32, owned: Option<&Partitions>) -> Result<(), ErrorCode> {
        let owns_no_more = || owned.is_some_and(|owned| sets::without(owned, &self.assigned).is_empty());
        let passes = epoch == 0 || epoch == self.epoch || (epoch == self.previous_epoch && owns_no_more());
        if passes { Ok(()) } else { Err(ErrorCode::FencedMemberEpoch) }
    }

    pub(super) fn subscribed(&self, partitions: &Partitions, logs: &Logs) -> Partitions {
        sets::filtered(partitions, |partition| self.topics.contains(&logs.topic_of(partition)))
    }

    /// A topic that it has dropped leaves its assignment in any state, without waiting for a new target.
    pub(super) fn shed_unsubscribed(
        &mut self,
        owned: Option<&[PartitionId]>,
        grants: &mut [Option<Grant>],
        cx: &mut Context,
    ) {
        let dropped = sets::without(&self.assigned, &self.subscribed(&self.assigned, cx.logs));
        if dropped.is_empty() {
            return;
        }
        self.assigned = sets::without(&self.assigned, &dropped);
        self.revoking = sets::union(&self.revoking, &dropped);
        if may_own(owned, &self.revoking) {
            self.state = State::Unrevoked;
            self.start_rebalance_timeout(cx);
        } else {
            self.finish_revoking(grants);
        }
    }

    /// `owned` is what the request listed, if it listed anything.
    pub(super) fn reconcile(
        &mut self,
        assignment_epoch: i32,
        owned: Option<&[PartitionId]>,
        grants: &mut [Option<Grant>],
        cx: &mut Context,
    ) {
        // A member that must revoke gains nothing, and hears of no newer target, until it acknowledges.
        if self.is_settled(assignment_epoch) || (self.state == State::Unrevoked && may_own(owned, &self.revoking)) {
            return;
        }
        self.finish_revoking(grants);
        self.revoking = sets::without(&self.assigned, &self.target);
        self.assigned = sets::without(&self.assigned, &self.revoking);
        if !self.revoking.is_empty() && may_own(owned, &self.revoking) {
            self.state = State::Unrevoked;
            return self.start_rebalance_timeout(cx);
        }
        self.finish_revoking(grants);
        self.enter_epoch(assignment_epoch);
        let key = self.key();
        self.assigned = sets::filtered(&self.target, |one| grants[one.index()].is_none_or(|grant| grant.member == key));
        self.claim(grants);
        self.state = if self.assigned.len() < self.target.len() { State::Unreleased } else { State::Stable };
    }

    pub(super) fn finish_revoking(&mut self, grants: &mut [Option<Grant>]) {
        self.revoking.iter().for_each(|partition| grants[partition.index()] = None);
        (self.revoking, self.state, self.overdue) = (sets::none(), State::Stable, None);
    }

    pub(super) fn claim(&self, grants: &mut [Option<Grant>]) {
        for partition in self.assigned.iter().chain(&*self.revoking) {
            grants[partition.index()].get_or_insert(Grant { member: self.key(), epoch: self.epoch });
        }
    }

    pub(super) fn release(&self, grants: &mut [Option<Grant>]) {
        self.assigned.iter().chain(&*self.revoking).for_each(|partition| grants[partition.index()] = None);
    }

    pub(super) fn start_rebalance_timeout(&mut self, cx: &mut Context) {
        self.overdue = Some(cx.now + self.rebalance_timeout);
        cx.set_timer(cx.now + self.rebalance_timeout, Timer::Rebalance(self.key()));
    }
}

/// A request that lists nothing may own anything.
fn may_own(owned: Option<&[PartitionId]>, partitions: &[PartitionId]) -> bool {
    owned.is_none_or(|owned| sets::overlap(partitions, owned))
}
