//! Membership under the classic protocol, after the Java client's `AbstractCoordinator` and `ConsumerCoordinator`.

mod answers;
mod failures;
mod heartbeat;
mod ticks;

use std::rc::Rc;

use trace::{Api, Assignor, Callback, HeartbeatAfterJoin, PartitionId, Time, Trigger, WaitsForApp};

use self::failures::Failures;
use self::ticks::Ticks;
use super::core::Core;
use crate::assignment::{Claim, assign};
use crate::sets;
use crate::wire::{JoinGroup, Joined, MemberId, Partitions, Request, Subscription};

const NO_GENERATION: i32 = -1;

#[derive(Debug)]
pub struct ClassicMembership {
    id: Option<MemberId>,
    assignors: Rc<[Assignor]>,
    eager: bool,
    leader: bool,
    /// Its poll timer ran out. It joins again only after the next poll.
    stale: bool,
    /// Why it has to join again.
    rejoin: Option<Trigger>,
    round: Round,
    /// Its last assignment and that generation, which the sticky assignors are told.
    last_assignment: (Partitions, i32),
    /// When the first JoinGroup of this rebalance was sent.
    joining_since: Option<Time>,
    /// No JoinGroup before this time.
    next_join: Time,
    pub last_good_heartbeat: Time,
    /// While a loading coordinator answers heartbeats blindly: the last good one before that.
    blind_since: Option<Time>,
    /// It has tried to reach the coordinator since then.
    is_unanswered: bool,
    pub failures: Failures,
    ticks: Ticks,
}

/// One round of a rebalance, step by step. A step that queued a callback or a commit waits for it.
#[derive(Debug)]
enum Round {
    None,
    Committing,
    /// It gives up what it must, and then sends JoinGroup.
    Releasing,
    /// It waits for [`ClassicMembership::next_join`].
    BackingOff,
    Joining,
    /// The answer has come. In Java only the application thread can read it.
    Joined(Box<Joined>),
    Syncing,
    Synced(Partitions),
    /// A cooperative member gives up what moved, and then takes this assignment.
    Revoking(Partitions),
    Assigning,
}

impl ClassicMembership {
    pub fn new(core: &Core) -> Self {
        Self {
            id: None,
            assignors: core.config.assignors.as_slice().into(),
            eager: core.config.is_eager(),
            leader: false,
            stale: false,
            rejoin: Some(Trigger::Join),
            round: Round::None,
            last_assignment: (sets::none(), NO_GENERATION),
            joining_since: None,
            next_join: Time::ZERO,
            last_good_heartbeat: Time::ZERO,
            blind_since: None,
            is_unanswered: false,
            failures: Failures::default(),
            ticks: Ticks::default(),
        }
    }

    /// As a member that joined long ago.
    pub fn start_as_member(&mut self, core: &Core, id: MemberId, generation: i32, leader: bool) {
        (self.id, self.rejoin, self.last_assignment) = (Some(id), None, (core.assigned.clone(), generation));
        (self.leader, self.last_good_heartbeat) = (leader, core.next_heartbeat - core.heartbeat_period);
    }

    pub fn is_steady(&self) -> bool {
        self.rejoin.is_none() && matches!(self.round, Round::None)
    }

    pub fn is_in_round(&self) -> bool {
        !matches!(self.round, Round::None)
    }

    pub fn is_revoking(&self) -> bool {
        matches!(self.round, Round::Revoking(_))
    }

    pub fn request_rejoin(&mut self, core: &mut Core, reason: Trigger) {
        self.rejoin.get_or_insert(reason);
        core.set_rejoining(true);
    }

    /// Takes the rebalance as far as it can go without waiting.
    pub fn advance(&mut self, core: &mut Core, now: Time, in_poll: bool) {
        if self.stale && in_poll && core.callback.is_some() {
            self.ticks.run_heartbeat_clock_to(core, now);
        }
        self.stale &= !in_poll;
        while !core.is_busy() && self.step(core, now, in_poll) {}
    }

    fn step(&mut self, core: &mut Core, now: Time, in_poll: bool) -> bool {
        // Java does nothing about its membership while it does not know the coordinator.
        let is_looking = core.config.policies.fetch.blocks_on_lookup && !core.link.is_known();
        if core.joins_in_poll() && (!in_poll || is_looking) {
            return false;
        }
        let may_rejoin = in_poll || core.config.policies.membership.waits_for_app != WaitsForApp::Rejoin;
        self.round = match std::mem::replace(&mut self.round, Round::None) {
            Round::None if self.rejoin.is_some() && may_rejoin => {
                core.set_rejoining(true);
                // So that no member joins with fewer topics than another (`ConsumerCoordinator.poll`).
                if core.metadata.follows_pattern {
                    core.refresh_metadata(now);
                }
                core.commit_before_revoking(now, core.config.max_poll_interval);
                if self.eager {
                    core.withhold(core.assigned.clone());
                }
                Round::Committing
            }
            Round::Committing => {
                let lost = core.member.is_none();
                let all = std::mem::take(&mut self.failures.give_up_all) || lost || self.eager;
                let partitions =
                    sets::filtered(&core.assigned, |partition| all || !Self::subscribes_to(core, partition));
                if all || self.rejoin == Some(Trigger::SecondRound) {
                    self.next_join = now.max(self.failures.not_before);
                }
                if partitions.is_empty() && !lost {
                    core.revoke_nothing();
                }
                core.release(if lost { Callback::Lost } else { Callback::Revoke }, partitions);
                Round::Releasing
            }
            Round::Releasing if self.hand_over_error(core, now) || now < self.next_join => {
                self.next_join = self.ticks.next(core, self.next_join);
                Round::BackingOff
            }
            Round::Releasing if core.link.is_known() && !self.stale => self.send_join(core, now),
            Round::Joined(joined) => self.send_sync(core, now, &joined),
            Round::Synced(assignment) => self.apply(core, assignment),
            Round::Revoking(assignment) => {
                if core.config.policies.commit.assignment_restarts_timer {
                    core.restart_auto_commit_timer(now);
                }
                core.acquire(assignment);
                Round::Assigning
            }
            Round::Assigning => {
                self.ticks.assigned(core, now);
                core.set_rejoining(self.rejoin.is_some());
                Round::None
            }
            waiting => {
                self.round = waiting;
                return false;
            }
        };
        true
    }

    fn subscribes_to(core: &Core, partition: PartitionId) -> bool {
        core.topics.binary_search(&core.metadata.logs.topic_of(partition)).is_ok()
    }

    pub fn join_request(&self, core: &Core) -> JoinGroup {
        let policy = core.config.policies.membership;
        let (owned, (last_assignment, generation)) =
            match policy.tells_generation || self.assignors.contains(&Assignor::Sticky) {
                true => (core.assigned.clone(), self.last_assignment.clone()),
                false => (sets::none(), (sets::none(), NO_GENERATION)),
            };
        JoinGroup {
            id: self.id.clone(),
            instance_id: core.instance_id.clone(),
            client_id: core.client_id.clone(),
            session_timeout: core.config.session_timeout,
            rebalance_timeout: core.config.rebalance_timeout(),
            assignors: self.assignors.clone(),
            subscription: Subscription {
                topics: core.topics.clone(),
                last_assignment: if policy.forgets_revoked { owned.clone() } else { last_assignment },
                owned,
                generation,
            },
            reason: self.rejoin.unwrap_or(Trigger::Rejoin),
        }
    }

    fn send_join(&mut self, core: &mut Core, now: Time) -> Round {
        self.joining_since.get_or_insert(now);
        self.next_join = now + core.config.policies.membership.join_gap;
        core.send(now, Request::JoinGroup(Box::new(self.join_request(core))));
        (core.mid_join, self.rejoin) = (true, None);
        Round::Joining
    }

    /// Reading the join answer restarts the heartbeat thread and all its timers.
    fn send_sync(&mut self, core: &mut Core, now: Time, joined: &Joined) -> Round {
        let (member, generation) = (core.identity(joined.id.clone()), joined.generation);
        core.member = Some((member.clone(), generation));
        self.leader =
            joined.leader && (!joined.members.is_empty() || core.config.policies.membership.static_leader_leads_on);
        self.heard_at(now);
        core.next_heartbeat = match core.config.policies.membership.heartbeat_after_join {
            HeartbeatAfterJoin::AsDue => core.next_heartbeat.max(now),
            HeartbeatAfterJoin::AtOnce => now,
            HeartbeatAfterJoin::Early(soon) if !self.eager => now + soon.min(core.config.heartbeat_interval),
            _ => now + core.heartbeat_period,
        };
        let policy = core.config.policies.membership;
        if policy.leader_refreshes_metadata && joined.leader || policy.timers_keep_step {
            core.metadata.refreshed = now;
        }
        core.metadata.group_topics = joined.topics.clone();
        let metadata_at = core.metadata.take_view(now, &core.topics);
        let assignments = self.assign_as_leader(core, joined, metadata_at);
        core.send(now, Request::SyncGroup { member, generation, assignments });
        Round::Syncing
    }

    /// Empty for a member that was told of nobody: a follower, or a static leader that is back.
    fn assign_as_leader(&self, core: &Core, joined: &Joined, metadata_at: Time) -> Vec<(MemberId, Partitions)> {
        let Some(assignor) = joined.assignor.filter(|_| !joined.members.is_empty()) else { return Vec::new() };
        let claims: Vec<Claim> = (joined.members.iter())
            .map(|(member, told)| Claim {
                member,
                topics: &told.topics,
                partitions: if assignor == Assignor::Sticky { &told.last_assignment } else { &told.owned },
                generation: told.generation,
            })
            .collect();
        let shares =
            assign(assignor, core.config.policies.membership.dialect, &core.metadata.logs, metadata_at, &claims);
        joined.members.iter().map(|(member, _)| member.id.clone()).zip(shares).collect()
    }

    fn apply(&mut self, core: &mut Core, assignment: Partitions) -> Round {
        self.last_assignment.1 = core.generation().unwrap_or(NO_GENERATION);
        // A static member that came back with fewer topics is handed its old assignment.
        if assignment.iter().any(|&partition| !Self::subscribes_to(core, partition)) {
            self.request_rejoin(core, Trigger::Subscription);
            return Round::None;
        }
        self.last_assignment.0 = assignment.clone();
        let moved = sets::without(&core.assigned, &assignment);
        if !moved.is_empty() {
            self.rejoin = Some(Trigger::SecondRound);
            core.release(Callback::Revoke, moved);
        }
        Round::Revoking(assignment)
    }

    /// It is out of the group, and loses all its partitions at the next poll.
    fn drop_out(&mut self, core: &mut Core) {
        (core.member, core.mid_join, self.leader, self.round) = (None, false, false, Round::None);
        if !self.eager {
            self.last_assignment = (sets::none(), NO_GENERATION);
        }
        self.request_rejoin(core, Trigger::Rejoin);
    }

    /// Returns whether there is nothing more to wait for. A broker serves one request at a time on a connection, so
    /// a leave waits behind a parked join or sync. A member that sends none waits for their answers all the same.
    pub fn leave(&mut self, core: &mut Core, now: Time) -> bool {
        if core.link.awaits(Api::JoinGroup) || core.link.awaits(Api::SyncGroup) {
            return false;
        }
        let has_to_leave = self.id.is_some() && core.leaves_on_close();
        if has_to_leave && core.config.policies.close.finds_coordinator && !core.link.is_known() {
            return false;
        }
        if let Some(id) = self.id.take().filter(|_| core.leaves_on_close() && core.link.is_known()) {
            core.send(now, Request::LeaveGroup { member: core.identity(id), last_poll: None });
        }
        !core.link.awaits(Api::LeaveGroup)
    }
}
