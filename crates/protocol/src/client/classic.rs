//! Membership under the classic protocol, after the Java client's `AbstractCoordinator` and `ConsumerCoordinator`.

use std::rc::Rc;

use rand::RngExt;
use trace::{Api, Assignor, Callback, CommitTimer, ErrorCode, Event, HeartbeatAfterJoin, Time, Trigger, WaitsForApp};

use super::core::{Core, Output};
use super::link::Sent;
use super::metadata::Metadata;
use crate::assignment::{Claim, assign};
use crate::sets;
use crate::wire::{Identity, JoinGroup, Joined, MemberId, Partitions, Request, Response, Subscription};

/// After a reconnection, the first answer from the coordinator and the application's next fetch race. The fetch wins
/// this often, and an evicted member then works through its whole backlog before it learns that it is out.
const FETCH_BEATS_HEARTBEAT: f64 = 2.0 / 3.0;

#[derive(Debug)]
pub struct Classic {
    id: Option<MemberId>,
    assignors: Rc<[Assignor]>,
    eager: bool,
    pub leader: bool,
    /// Why it has to join again.
    rejoin: Option<Trigger>,
    round: Round,
    /// Its last assignment and that generation, which the sticky assignors are told.
    last_assignment: (Partitions, i32),
    /// When the first JoinGroup of this rebalance was sent.
    joining_since: Option<Time>,
    pub last_good_heartbeat: Time,
    pub metadata: Metadata,
}

/// One round of a rebalance, step by step. A step that queued a callback or a commit waits for it.
#[derive(Debug)]
enum Round {
    None,
    Committing,
    /// It gives up what it must, and then sends JoinGroup.
    Releasing,
    /// A join or a sync failed. It tries again then.
    BackingOff(Time),
    Joining,
    /// The answer has come. In Java only the application thread can read it.
    Joined(Box<Joined>),
    Syncing,
    Synced(Partitions),
    /// A cooperative member gives up what moved, and then takes this assignment.
    Revoking(Partitions),
    Assigning,
}

impl Classic {
    pub fn new(core: &Core, metadata: Metadata) -> Self {
        Self {
            id: None,
            assignors: core.config.assignors.as_slice().into(),
            eager: core.config.is_eager(),
            leader: false,
            rejoin: Some(Trigger::Join),
            round: Round::None,
            last_assignment: (sets::none(), -1),
            joining_since: None,
            last_good_heartbeat: Time::ZERO,
            metadata,
        }
    }

    /// As a member that joined long ago.
    pub fn seat(&mut self, core: &Core, id: MemberId, generation: i32) {
        (self.id, self.rejoin, self.last_assignment) = (Some(id), None, (core.assigned.clone(), generation));
    }

    pub fn is_steady(&self) -> bool {
        self.rejoin.is_none() && matches!(self.round, Round::None)
    }

    /// From sending JoinGroup to reading the sync answer.
    pub fn is_mid_join(&self) -> bool {
        matches!(self.round, Round::Joining | Round::Joined(_) | Round::Syncing)
    }

    pub fn request_rejoin(&mut self, core: &mut Core, reason: Trigger) {
        self.rejoin.get_or_insert(reason);
        core.set_rejoining(true);
    }

    /// Takes the rebalance as far as it can go without waiting.
    pub fn advance(&mut self, core: &mut Core, now: Time, in_poll: bool) {
        while !core.is_busy() && self.step(core, now, in_poll) {}
    }

    fn step(&mut self, core: &mut Core, now: Time, in_poll: bool) -> bool {
        // Java does nothing about its membership while it does not know the coordinator.
        if core.config.behaviour.waits_for_app == WaitsForApp::Join && !(in_poll && core.link.is_known()) {
            return false;
        }
        self.round = match std::mem::replace(&mut self.round, Round::None) {
            Round::None if self.rejoin.is_some() => {
                core.set_rejoining(true);
                core.commit_before_revoking(now, core.config.max_poll_interval);
                if self.eager {
                    core.withhold(core.assigned.clone());
                }
                Round::Committing
            }
            Round::Committing => {
                let callback = if core.member.is_none() && core.commit_refusal.is_none() {
                    Callback::Lost
                } else {
                    Callback::Revoke
                };
                let kept =
                    |partition| !self.eager && callback == Callback::Revoke && self.subscribes_to(core, partition);
                core.release(callback, sets::filtered(&core.assigned, |partition| !kept(partition)));
                Round::Releasing
            }
            Round::Releasing if core.link.is_known() => self.send_join(core, now),
            Round::Joined(joined) if core.link.is_known() => self.send_sync(core, now, *joined),
            Round::Synced(assignment) => self.apply(core, assignment),
            Round::Revoking(assignment) => {
                if core.config.behaviour.commit_timer == CommitTimer::InPoll {
                    core.restart_auto_commit_timer(now);
                }
                core.acquire(assignment);
                Round::Assigning
            }
            Round::Assigning => {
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

    fn subscribes_to(&self, core: &Core, partition: trace::PartitionId) -> bool {
        core.topics.binary_search(&self.metadata.logs.topic_of(partition)).is_ok()
    }

    pub fn subscription(&self, core: &Core) -> Subscription {
        // The eager `sticky` owns nothing by now, and claims its last assignment in its user data.
        let claimed = if self.eager { self.last_assignment.0.clone() } else { core.assigned.clone() };
        Subscription {
            topics: core.topics.clone(),
            owned: core.assigned.clone(),
            claimed,
            generation: self.last_assignment.1,
        }
    }

    fn send_join(&mut self, core: &mut Core, now: Time) -> Round {
        self.joining_since.get_or_insert(now);
        core.commit_refusal = Some(ErrorCode::RebalanceInProgress);
        let join = JoinGroup {
            id: self.id.clone(),
            instance_id: core.instance_id.clone(),
            client_id: core.client_id.clone(),
            session_timeout: core.config.session_timeout,
            rebalance_timeout: core.config.max_poll_interval,
            assignors: self.assignors.clone(),
            subscription: self.subscription(core),
            reason: self.rejoin.take().unwrap_or(Trigger::Rejoin),
        };
        core.send(now, Request::JoinGroup(Box::new(join)));
        Round::Joining
    }

    /// Reading the join answer restarts the heartbeat thread and all its timers.
    fn send_sync(&mut self, core: &mut Core, now: Time, joined: Joined) -> Round {
        let member = Identity { id: joined.id.clone(), instance_id: core.instance_id.clone() };
        (self.id, self.leader, self.last_good_heartbeat) = (Some(joined.id), joined.leader, now);
        core.member = Some((member.clone(), joined.generation));
        let behaviour = core.config.behaviour;
        core.next_heartbeat = match behaviour.heartbeat_after_join {
            HeartbeatAfterJoin::AsDue => core.next_heartbeat.max(now),
            HeartbeatAfterJoin::Early(soon) if !self.eager => now + soon.min(core.config.heartbeat_interval),
            _ => now + core.heartbeat_period,
        };
        if behaviour.all_watch_metadata && joined.leader {
            self.metadata.refreshed = now;
        }
        let view = self.metadata.take_view(now);
        let claims: Vec<Claim> = (joined.members.iter())
            .map(|(member, told)| Claim {
                member,
                topics: &told.topics,
                partitions: &told.claimed,
                generation: told.generation,
            })
            .collect();
        // Where the members are eager, nothing has to be withheld for a second round.
        let assignor = joined.assignor.filter(|_| !claims.is_empty()).map(|assignor| match assignor {
            Assignor::CooperativeSticky
                if self.eager && joined.members.iter().all(|(_, told)| told.owned.is_empty()) =>
            {
                Assignor::Sticky
            }
            other => other,
        });
        let shares = assignor.map(|assignor| assign(assignor, &self.metadata.logs, view, &claims)).unwrap_or_default();
        let assignments = claims.iter().map(|claim| claim.member.id.clone()).zip(shares).collect();
        core.send(now, Request::SyncGroup { member, generation: joined.generation, assignments });
        Round::Syncing
    }

    fn apply(&mut self, core: &mut Core, assignment: Partitions) -> Round {
        // A static member that came back with fewer topics is handed its old assignment.
        if assignment.iter().any(|&partition| !self.subscribes_to(core, partition)) {
            self.last_assignment.1 = core.generation().unwrap_or(-1);
            self.request_rejoin(core, Trigger::Subscription);
            return Round::None;
        }
        self.last_assignment = (assignment.clone(), core.generation().unwrap_or(-1));
        let moved = sets::without(&core.assigned, &assignment);
        if !moved.is_empty() {
            self.rejoin = Some(Trigger::SecondRound);
            core.release(Callback::Revoke, moved);
        }
        Round::Revoking(assignment)
    }

    pub fn handle_response(&mut self, core: &mut Core, now: Time, sent: Sent, response: Response) {
        match response {
            Response::MemberIdRequired(id) => (self.id, self.round) = (Some(id), Round::Releasing),
            Response::JoinGroup(joined) => {
                self.id = Some(joined.id.clone());
                self.round = Round::Joined(joined);
            }
            Response::SyncGroup(assignment) if matches!(self.round, Round::Syncing) => {
                let latency = now - self.joining_since.take().unwrap_or(now);
                core.trace(Event::Rebalanced { consumer: core.consumer, latency });
                (core.commit_refusal, self.round) = (None, Round::Synced(assignment));
            }
            Response::Heartbeat => self.last_good_heartbeat = now,
            Response::Error(_, error) => self.handle_error(core, now, sent, error),
            _ => {}
        }
    }

    fn handle_error(&mut self, core: &mut Core, now: Time, sent: Sent, error: ErrorCode) {
        let joining = match sent.api {
            Api::JoinGroup => matches!(self.round, Round::Joining),
            Api::SyncGroup => matches!(self.round, Round::Syncing),
            _ => false,
        };
        let current = joining
            || (sent.generation == core.generation() && !matches!(self.round, Round::Joining | Round::Joined(_)));
        match error {
            ErrorCode::FencedInstanceId
            | ErrorCode::InconsistentGroupProtocol
            | ErrorCode::InvalidSessionTimeout
            | ErrorCode::GroupMaxSizeReached => core.out.push(Output::Fatal(error)),
            ErrorCode::UnknownMemberId | ErrorCode::IllegalGeneration if current && sent.api != Api::LeaveGroup => {
                self.reset(core, error == ErrorCode::UnknownMemberId);
            }
            ErrorCode::RebalanceInProgress if joining => self.round = Round::Releasing,
            _ if joining => self.round = Round::BackingOff(now + core.config.retry_backoff.max(Time::from_ms(1))),
            ErrorCode::RebalanceInProgress => {
                self.last_good_heartbeat = now;
                if current
                    && matches!(self.round, Round::None | Round::Synced(_) | Round::Revoking(_) | Round::Assigning)
                {
                    self.request_rejoin(core, Trigger::Rejoin);
                }
            }
            // A loading coordinator answers heartbeats blindly. Clients that give up are taken to see the silence
            // with which a real failover begins.
            ErrorCode::CoordinatorLoadInProgress
                if sent.api == Api::Heartbeat && !core.config.behaviour.gives_up_when_cut_off =>
            {
                self.last_good_heartbeat = now;
            }
            _ => {}
        }
    }

    /// It is out of the group, and loses all its partitions at the next poll.
    fn reset(&mut self, core: &mut Core, forget_id: bool) {
        (core.member, core.commit_refusal, self.leader, self.round) = (None, None, false, Round::None);
        self.id = self.id.take().filter(|_| !forget_id);
        if !self.eager {
            self.last_assignment = (sets::none(), -1);
        }
        self.request_rejoin(core, Trigger::Rejoin);
    }

    pub fn reconnected(&mut self, core: &mut Core, now: Time) {
        if !core.config.behaviour.gives_up_when_cut_off {
            self.last_good_heartbeat = now;
        }
        if core.member.is_some() && core.next_heartbeat <= now && core.chance.random_bool(FETCH_BEATS_HEARTBEAT) {
            core.next_heartbeat = now + core.config.retry_backoff;
            core.commits.next_auto = core.commits.next_auto.max(core.next_heartbeat);
        }
    }

    /// The heartbeat thread is off from sending JoinGroup until the answer is read.
    fn is_beating(&self, core: &Core) -> bool {
        core.member.is_some()
            && !(core.commit_refusal.is_some()
                && matches!(self.round, Round::Releasing | Round::BackingOff(_) | Round::Joining | Round::Joined(_)))
    }

    fn session_deadline(&self, core: &Core) -> Time {
        let watched =
            if core.config.behaviour.gives_up_when_cut_off { !self.is_mid_join() } else { core.link.is_known() };
        if watched { self.last_good_heartbeat + core.config.session_timeout } else { Time::NEVER }
    }

    fn poll_deadline(core: &Core) -> Time {
        let tick = core.config.behaviour.tick.unwrap_or(core.config.retry_backoff);
        if core.link.is_known() { core.poll_deadline(tick) } else { Time::NEVER }
    }

    fn metadata_deadline(&self, core: &Core) -> Time {
        let watches = self.leader || core.config.behaviour.all_watch_metadata;
        if watches && self.is_steady() { self.metadata.outdated_at() } else { Time::NEVER }
    }

    pub fn deadline(&self, core: &Core, resting: bool) -> Time {
        let mut deadline = match self.round {
            Round::BackingOff(at) => at,
            _ => self.metadata_deadline(core),
        };
        if self.is_beating(core) {
            deadline = deadline.min(Self::poll_deadline(core));
            if !resting {
                let heartbeat = if core.link.is_known() { core.next_heartbeat } else { Time::NEVER };
                deadline = deadline.min(heartbeat).min(self.session_deadline(core));
            }
        }
        deadline
    }

    /// Returns whether the coordinator has been silent for a session, so that it has to be looked up again.
    pub fn handle_timeout(&mut self, core: &mut Core, now: Time) -> bool {
        if matches!(self.round, Round::BackingOff(at) if at <= now) {
            self.round = Round::Releasing;
        }
        if self.metadata_deadline(core) <= now {
            self.request_rejoin(core, Trigger::Metadata);
        }
        let Some((member, generation)) = core.member.clone().filter(|_| self.is_beating(core)) else { return false };
        if self.session_deadline(core) <= now {
            if core.config.behaviour.gives_up_when_cut_off {
                self.reset(core, true);
            }
            return true;
        }
        if Self::poll_deadline(core) <= now {
            // A static member sends nothing, and expires a session later.
            if core.instance_id.is_none() {
                core.send(now, Request::LeaveGroup { member, last_poll: core.last_poll });
            }
            self.reset(core, true);
        } else if core.next_heartbeat <= now && core.link.is_known() {
            core.next_heartbeat = now + core.heartbeat_period;
            core.send(now, Request::Heartbeat { member, generation });
        }
        false
    }

    /// A broker serves one request at a time on a connection, so a leave waits behind a parked join or sync.
    pub fn leave(&mut self, core: &mut Core, now: Time) -> bool {
        if core.link.awaits(Api::JoinGroup) || core.link.awaits(Api::SyncGroup) {
            return !core.leaves_on_close();
        }
        if let Some(id) = self.id.take().filter(|_| core.leaves_on_close() && core.link.is_known()) {
            let member = Identity { id, instance_id: core.instance_id.clone() };
            core.send(now, Request::LeaveGroup { member, last_poll: None });
        }
        !core.link.awaits(Api::LeaveGroup)
    }
}
