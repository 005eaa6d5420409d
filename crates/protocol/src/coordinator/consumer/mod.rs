//! A consumer group (KIP-848), after Kafka's `ConsumerGroup` and `GroupMetadataManager`: epochs and the target.

mod bystanders;
mod classic_members;
mod heartbeat;
mod member;

use trace::{
    Assignor, BrokerConfig, ConsumerId, Dialect, ErrorCode, Event, GroupState, Logs, MigrationPolicy, Offset,
    PartitionId, Time, Timeout, TopicId, Trigger, Version,
};

use self::member::Grant;
pub use self::member::Member;
use super::context::{Context, Effect, Timer};
use super::roster::{Listed, Roster};
use crate::assignment::{Claim, assign};
use crate::vote::Tally;
use crate::wire::Identity;

/// The least time between two resolutions of a group's patterns (`REGEX_BATCH_REFRESH_MIN_INTERVAL_MS`).
const PATTERN_REFRESH: Time = Time::from_secs(10);
/// KIP-1251: a commit may carry an older epoch.
const OLDER_EPOCHS: Version = Version(4, 3);

#[derive(Debug)]
pub struct ConsumerGroup {
    pub state: GroupState,
    pub epoch: i32,
    pub(super) assignment_epoch: i32,
    /// When the target was last computed. A new, emptied or converted group computes at once.
    computed_at: Option<Time>,
    pub members: Roster<Member>,
    /// Who has each partition assigned or pending revocation.
    grants: Vec<Option<Grant>>,
    /// How many members are stable at the assignment epoch.
    settled: usize,
    classic_members: usize,
    votes: Tally,
    /// A subscribed topic grew. The next heartbeat from anyone raises the epoch.
    metadata_changed: bool,
    /// A new topic matches a member's pattern. A heartbeat has the patterns resolved, from then on.
    resolves_patterns_at: Option<Time>,
    patterns_resolved_at: Option<Time>,
    /// When [`Timer::Bystanders`] is due.
    next_review: Option<Time>,
}

impl ConsumerGroup {
    pub const FIRST_EPOCH: i32 = 1;

    /// A group whose members hold their targets.
    pub fn new(epoch: i32, members: impl IntoIterator<Item = Member>, logs: &Logs) -> Self {
        let mut group = Self {
            state: GroupState::Empty,
            epoch,
            assignment_epoch: epoch,
            computed_at: None,
            members: Roster::default(),
            grants: vec![None; logs.partitions().len()],
            settled: 0,
            classic_members: 0,
            votes: Tally::default(),
            metadata_changed: false,
            resolves_patterns_at: None,
            patterns_resolved_at: None,
            next_review: None,
        };
        for member in members {
            group.add(member);
            group.state = GroupState::Stable;
        }
        group
    }

    pub fn assignor(&self, broker: &BrokerConfig) -> Assignor {
        self.votes.server_assignor(broker)
    }

    /// Only classic members are left, and the policy lets the group follow them.
    pub fn turns_classic(&self, broker: &BrokerConfig) -> bool {
        let allowed = matches!(broker.migration_policy, MigrationPolicy::Bidirectional | MigrationPolicy::Downgrade);
        allowed && !self.members.is_empty() && self.classic_members == self.members.len()
    }

    pub fn topic_grew(&mut self, topic: TopicId, is_new_match: bool, cx: &mut Context) {
        if self.members.iter().any(|member| member.topics.contains(&topic)) {
            if is_new_match {
                self.resolves_patterns_at = Some(self.patterns_resolved_at.map_or(cx.now, |at| at + PATTERN_REFRESH));
            } else {
                self.metadata_changed = true;
            }
            cx.out.push(Effect::NewsForAll);
        }
    }

    /// The current epoch passes with no check of ownership, and an older one for partitions held since then.
    pub fn check_commit(
        &mut self,
        who: &Identity,
        epoch: i32,
        offsets: &[(PartitionId, Offset)],
        broker: &BrokerConfig,
    ) -> Result<(), ErrorCode> {
        let member = self.members.validate(who)?;
        let held = |&(partition, _): &(PartitionId, Offset)| {
            self.grants[partition.index()].is_some_and(|grant| grant.member == who.id.uuid && grant.epoch <= epoch)
        };
        if epoch == member.epoch || (epoch < member.epoch && broker.version >= OLDER_EPOCHS && offsets.iter().all(held))
        {
            Ok(())
        } else if member.classic.is_some() {
            Err(ErrorCode::IllegalGeneration)
        } else {
            Err(ErrorCode::StaleMemberEpoch)
        }
    }

    pub fn handle_timeout(&mut self, timer: Timer, cx: &mut Context) {
        if timer == Timer::Bystanders && self.next_review == Some(cx.now) {
            self.review_bystanders(cx);
            self.update_state(cx);
        }
        let (Timer::Session(key) | Timer::Rebalance(key)) = timer else { return };
        let Some(member) = self.members.get_mut(key) else { return };
        let (session, overdue) = (&mut member.session, member.overdue);
        let eviction = match (timer, overdue) {
            (Timer::Session(_), _) if session.has_lapsed(key, cx) => (Timeout::Session, session.renewed),
            (Timer::Rebalance(_), Some(due)) if due <= cx.now => (Timeout::Rebalance, due - member.rebalance_timeout),
            _ => return,
        };
        self.fence(key, Some(eviction), cx);
    }

    /// A new coordinator has all epochs and assignments. Every timer starts afresh, a dead member's too.
    pub fn load(&mut self, cx: &mut Context) {
        for member in self.members.iter_mut() {
            member.session.restart(member.identity.id.uuid, cx);
            if member.overdue.take().is_some() {
                member.start_rebalance_timeout(cx);
            }
        }
    }

    /// Removes a member that left, or that a timer which started at the given time has evicted.
    fn fence(&mut self, key: u64, eviction: Option<(Timeout, Time)>, cx: &mut Context) {
        let Some(member) = self.remove(key) else { return };
        let consumer = member.identity.id.consumer;
        if let Some((timer, since)) = eviction {
            cx.evicted(consumer, timer, since);
        }
        if self.turns_classic(cx.config) {
            // The conversion takes the place of the rise, so members that were up to date keep their generation.
            self.state = GroupState::Assigning;
            return;
        }
        self.raise_epoch(eviction.map_or(Trigger::Leave, |(timer, _)| Trigger::Evicted(timer)), Some(consumer), cx);
        if self.members.is_empty() {
            self.computed_at = None;
        }
        self.update_state(cx);
    }

    fn add(&mut self, member: Member) {
        member.claim(&mut self.grants);
        self.settled += usize::from(member.is_settled(self.assignment_epoch));
        self.classic_members += usize::from(member.classic.is_some());
        self.votes.add(member.assignor.as_slice());
        self.members.insert(member);
    }

    fn remove(&mut self, key: u64) -> Option<Member> {
        let member = self.members.remove(key)?;
        member.release(&mut self.grants);
        self.settled -= usize::from(member.is_settled(self.assignment_epoch));
        self.classic_members -= usize::from(member.classic.is_some());
        self.votes.remove(member.assignor.as_slice());
        Some(member)
    }

    fn raise_epoch(&mut self, trigger: Trigger, consumer: Option<ConsumerId>, cx: &mut Context) {
        self.epoch += 1;
        self.metadata_changed = false;
        cx.trace(Event::RebalanceStarted { trigger, consumer });
        cx.trace(Event::Epoch { epoch: self.epoch });
    }

    /// What every heartbeat does once the member is up to date: at most one rise of the epoch, perhaps a new
    /// target, and a step for this member alone. `change` is what the member itself brought.
    fn advance(&mut self, key: u64, change: Option<Trigger>, owned: Option<&[PartitionId]>, cx: &mut Context) {
        if let Some(trigger) = change {
            self.raise_epoch(trigger, self.members.get(key).map(|member| member.identity.id.consumer), cx);
        } else if self.metadata_changed {
            self.raise_epoch(Trigger::Metadata, None, cx);
        }
        if self.epoch > self.assignment_epoch && self.target_due(cx) == cx.now {
            self.compute_target(cx);
        }
        if let Some(member) = self.members.get_mut(key) {
            self.settled -= usize::from(member.is_settled(self.assignment_epoch));
            let resubscribed = change == Some(Trigger::Subscription);
            if resubscribed {
                member.target = member.subscribed(&member.target, cx.logs);
            }
            member.reconcile(self.assignment_epoch, owned, &mut self.grants, cx);
            if resubscribed {
                member.shed_unsubscribed(owned, &mut self.grants, cx);
            }
            self.settled += usize::from(member.is_settled(self.assignment_epoch));
            member.session.renew(key, cx);
        }
        // Patterns are resolved in the background, too late for this heartbeat's answer.
        if self.resolves_patterns_at.take_if(|at| *at <= cx.now).is_some() {
            self.patterns_resolved_at = Some(cx.now);
            self.raise_epoch(Trigger::Metadata, None, cx);
        }
        self.update_state(cx);
    }

    /// From when on a heartbeat may compute a new target.
    fn target_due(&self, cx: &Context) -> Time {
        self.computed_at.map_or(cx.now, |at| cx.now.max(at + cx.config.consumer_assignment_interval))
    }

    /// The assignors start from the previous target, not from what members hold.
    fn compute_target(&mut self, cx: &mut Context) {
        self.catch_up_all(cx.now);
        let generation = self.assignment_epoch;
        let claims: Vec<Claim> = (self.members.iter())
            .map(|member| Claim {
                member: member.identity(),
                topics: &member.topics,
                partitions: &member.target,
                generation,
            })
            .collect();
        let targets = assign(self.assignor(cx.config), Dialect::Kafka, cx.logs, cx.now, &claims);
        for (member, target) in self.members.iter_mut().zip(targets) {
            member.target = target;
            // Where a commit needs the newest epoch, the heartbeat that brings it matters.
            if member.session.skipped.is_some() && (!member.is_bystander() || cx.config.version < OLDER_EPOCHS) {
                cx.out.push(Effect::NewsFor(member.identity.id.consumer));
            }
        }
        (self.assignment_epoch, self.computed_at, self.settled) = (self.epoch, Some(cx.now), 0);
        self.review_bystanders(cx);
    }

    fn update_state(&mut self, cx: &mut Context) {
        let state = if self.members.is_empty() {
            GroupState::Empty
        } else if self.epoch > self.assignment_epoch {
            GroupState::Assigning
        } else if self.settled < self.members.len() {
            GroupState::Reconciling
        } else {
            GroupState::Stable
        };
        if std::mem::replace(&mut self.state, state) != state {
            cx.trace(Event::State(state));
            if state == GroupState::Assigning {
                self.review_bystanders(cx);
            }
        }
    }
}
