//! Membership under KIP-848, after the Java client's `AbstractMembershipManager` and `AbstractHeartbeatRequestManager`.

use trace::{Api, Callback, ErrorCode, Event, OnClose, PollLimit, Time, Timeout};

use super::async_poll::AsyncPoll;
use super::core::{Core, Output};
use super::link::Sent;
use crate::sets;
use crate::wire::{ConsumerHeartbeat, Identity, LEAVE_EPOCH, Partitions, Request, Response, STATIC_LEAVE_EPOCH};

#[derive(Debug)]
pub struct ConsumerMembership {
    identity: Identity,
    state: State,
    /// The newest assignment that it was sent, and the last that it reconciled.
    target: Option<Partitions>,
    reconciled: Option<Partitions>,
    reconciling: Option<(Step, Partitions)>,
    target_since: Time,
    /// The next heartbeat lists what it owns.
    must_list: bool,
    failures: u32,
    pub async_poll: Option<AsyncPoll>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// The first poll starts the join.
    Unsubscribed,
    Member,
    /// Told that it is out. It sends no heartbeats until it has lost its partitions.
    Fenced,
    /// Its poll timer, which ran from `since`, ran out. It rejoins once it has left and has been polled again.
    Stale {
        since: Time,
        left: bool,
        polled: bool,
    },
    /// It has closed, or met a fatal error.
    Gone,
}

/// One reconciliation at a time; a newer assignment waits its turn.
#[derive(Clone, Copy, Debug)]
enum Step {
    Committing,
    Revoking,
    Assigning,
}

impl ConsumerMembership {
    pub fn new(identity: Identity, polls_asynchronously: bool) -> Self {
        Self {
            identity,
            state: State::Unsubscribed,
            target: None,
            reconciled: None,
            reconciling: None,
            target_since: Time::ZERO,
            must_list: true,
            failures: 0,
            async_poll: polls_asynchronously.then(AsyncPoll::default),
        }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// As a member that joined long ago.
    pub fn start_as_member(&mut self, core: &Core) {
        (self.state, self.must_list) = (State::Member, false);
        (self.target, self.reconciled) = (Some(core.assigned.clone()), Some(core.assigned.clone()));
    }

    pub fn is_steady(&self) -> bool {
        self.state == State::Member && self.reconciling.is_none() && self.target == self.reconciled && !self.must_list
    }

    /// Makes sure that the next heartbeat is played, since it carries news.
    pub fn subscription_changed(&mut self) {
        self.must_list = true;
    }

    /// Whether it needs passes of `poll()` to get on.
    pub fn awaits_polls(&self) -> bool {
        self.state != State::Member || self.reconciling.is_some() || self.target != self.reconciled
    }

    /// Whether an assignment other than its first has come since then.
    pub fn has_target_since(&self, since: Time) -> bool {
        self.state == State::Member && self.reconciled.is_some() && self.target_since > since
    }

    /// Any pass of `poll()`, whether or not it sends a poll event.
    pub fn polled(&mut self, core: &mut Core, now: Time) {
        match &mut self.state {
            State::Unsubscribed => self.join(core, now),
            State::Stale { polled, .. } => (*polled, core.last_poll) = (true, Some(now)),
            _ => {}
        }
    }

    fn join(&mut self, core: &mut Core, now: Time) {
        (self.state, self.target, self.reconciled, self.must_list) = (State::Member, None, None, true);
        (core.member, core.next_heartbeat) = (None, now);
    }

    /// `poll_event` is the application's leave to start a reconciliation that revokes or commits.
    pub fn advance(&mut self, core: &mut Core, now: Time, poll_event: bool) {
        while !core.is_busy() && self.step(core, now, poll_event) {}
    }

    fn step(&mut self, core: &mut Core, now: Time, poll_event: bool) -> bool {
        match (self.state, self.reconciling.take()) {
            (State::Fenced | State::Stale { .. }, _) if !core.assigned.is_empty() => {
                core.release(Callback::Lost, core.assigned.clone());
            }
            (State::Stale { since, left: false, polled }, _) => {
                self.leave_stale(core, now, since);
                self.state = State::Stale { since, left: true, polled };
            }
            (State::Fenced | State::Stale { polled: true, .. }, _) => self.join(core, now),
            (State::Member, None) => {
                let Some(target) = self.target.clone().filter(|_| self.target != self.reconciled) else { return false };
                let revoked = sets::without(&core.assigned, &target);
                let revokes_in_poll = !revoked.is_empty() && core.config.policies.membership.revoke_awaits_poll;
                let needs_poll = core.joins_in_poll() && (core.commits_automatically() || revokes_in_poll);
                if needs_poll && !poll_event {
                    return false;
                }
                if !(self.reconciled.is_some() && core.revoke_nothing()) {
                    core.withhold(revoked);
                }
                core.commit_before_revoking(now, core.config.max_poll_interval);
                self.reconciling = Some((Step::Committing, target));
            }
            (State::Member, Some((Step::Committing, target))) => {
                core.release(Callback::Revoke, sets::without(&core.assigned, &target));
                self.reconciling = Some((Step::Revoking, target));
            }
            (State::Member, Some((Step::Revoking, target))) => {
                core.acquire(target.clone());
                self.reconciling = Some((Step::Assigning, target));
            }
            (State::Member, Some((Step::Assigning, target))) => self.acknowledge(core, now, target),
            _ => return false,
        }
        true
    }

    /// The acknowledgement goes at once, which shifts the heartbeat's phase.
    fn acknowledge(&mut self, core: &mut Core, now: Time, reconciled: Partitions) {
        (self.reconciled, self.must_list, core.next_heartbeat) = (Some(reconciled), true, now);
        if core.config.policies.commit.assignment_restarts_timer {
            core.restart_auto_commit_timer(now);
        }
        core.trace(Event::Rebalanced { consumer: core.consumer, latency: now - self.target_since });
        self.target_since = now;
        core.set_rejoining(self.target != self.reconciled);
    }

    pub fn handle_response(&mut self, core: &mut Core, now: Time, sent: Sent, response: Response) {
        // It has dropped out since it asked, and the answer must not pass for that to its new join.
        let outdated = sent.generation.is_some() && core.member.is_none();
        if sent.api != Api::ConsumerGroupHeartbeat || self.state != State::Member || outdated {
            return;
        }
        match response {
            Response::ConsumerGroupHeartbeat { epoch, assignment } if epoch >= 0 => {
                (core.member, self.failures) = (Some((self.identity.clone(), epoch)), 0);
                if assignment.is_some() && assignment != self.target {
                    self.retarget(core, now, assignment);
                }
            }
            Response::Error(_, ErrorCode::UnknownMemberId | ErrorCode::FencedMemberEpoch) if core.member.is_some() => {
                core.member = None;
                self.drop_out(core, State::Fenced);
            }
            Response::Error(
                _,
                error @ (ErrorCode::UnreleasedInstanceId
                | ErrorCode::FencedInstanceId
                | ErrorCode::UnsupportedAssignor
                | ErrorCode::GroupMaxSizeReached
                | ErrorCode::GroupIdNotFound),
            ) => {
                self.state = State::Gone;
                core.out.push_back(Output::Fatal(error));
            }
            Response::Error(..) => {
                core.next_heartbeat = now + core.backoff(self.failures);
                (self.failures, self.must_list) = (self.failures + 1, true);
            }
            _ => {}
        }
    }

    fn retarget(&mut self, core: &mut Core, now: Time, target: Option<Partitions>) {
        if self.target == self.reconciled {
            self.target_since = now;
        }
        self.target = target;
        let has_work = self.target != self.reconciled || self.reconciling.is_some();
        core.set_rejoining(has_work);
        if !has_work {
            // The coordinator took back what the member had not yet taken, and waits to hear that it is given up.
            (self.must_list, core.next_heartbeat) = (true, now);
        }
    }

    /// Delivery stops at once, with no commit.
    fn drop_out(&mut self, core: &mut Core, state: State) {
        self.state = state;
        core.withhold(core.assigned.clone());
        core.set_rejoining(true);
    }

    /// A static member keeps its place.
    fn leave_stale(&mut self, core: &mut Core, now: Time, last_poll: Time) {
        self.send_leave(core, now, core.instance_id.is_none(), Some(last_poll));
        core.member = None;
    }

    /// Java's background thread looks at the poll timer only when it wakes: for the next heartbeat, or for something
    /// that the application hands it.
    fn poll_deadline(&self, core: &Core) -> Time {
        let woken = self.async_poll.as_ref().and_then(|poll| poll.woke_background);
        let finds_it_expired =
            |&at: &Time| core.last_poll.is_some_and(|last| last + core.config.max_poll_interval <= at);
        let tick = core.config.policies.membership.poll_timer_tick.unwrap_or(Time::NEVER);
        woken.filter(finds_it_expired).unwrap_or_else(|| core.poll_deadline(tick))
    }

    /// There is no session timeout in the client, and one heartbeat is in flight at a time.
    pub fn deadline(&self, core: &Core, skips_heartbeats: bool) -> Time {
        if self.state != State::Member || !core.link.is_known() {
            Time::NEVER
        } else if skips_heartbeats || core.link.awaits(Api::ConsumerGroupHeartbeat) {
            self.poll_deadline(core)
        } else {
            self.poll_deadline(core).min(core.next_heartbeat)
        }
    }

    pub fn handle_timeout(&mut self, core: &mut Core, now: Time) {
        if self.deadline(core, false) > now {
            return;
        }
        if self.poll_deadline(core) <= now {
            core.gave_up(Timeout::Poll);
            let (since, left) =
                (core.last_poll.unwrap_or(now), core.config.policies.membership.poll_limit == PollLimit::Leave);
            if left {
                self.leave_stale(core, now, since);
            }
            return self.drop_out(core, State::Stale { since, left, polled: false });
        }
        self.async_poll.iter_mut().for_each(|poll| poll.regular_heartbeat = !self.must_list);
        core.next_heartbeat = now + core.heartbeat_period;
        let owned = std::mem::take(&mut self.must_list).then(|| self.reconciled.clone().unwrap_or_else(sets::none));
        self.send(core, now, core.generation().unwrap_or(0), owned, None);
    }

    /// Returns whether there is nothing more to wait for. With no known coordinator there is no leave.
    pub fn leave(&mut self, core: &mut Core, now: Time) -> bool {
        let (member, last_poll) = match std::mem::replace(&mut self.state, State::Gone) {
            State::Member => (true, None),
            State::Stale { since, left, .. } => (!left, Some(since)),
            _ => (false, None),
        };
        // Java means to send nothing for a dynamic member that remains, but `shouldHeartbeatNow` holds while it leaves.
        let leaves_anyway = core.config.on_close == OnClose::RemainInGroup && self.async_poll.is_some();
        let for_good = core.leaves_on_close() || leaves_anyway && core.instance_id.is_none();
        if member && (for_good || core.instance_id.is_some()) {
            self.send_leave(core, now, for_good, last_poll);
        }
        !core.link.awaits(Api::ConsumerGroupHeartbeat)
    }

    fn send_leave(&mut self, core: &mut Core, now: Time, for_good: bool, last_poll: Option<Time>) {
        if core.link.is_known() {
            self.send(core, now, if for_good { LEAVE_EPOCH } else { STATIC_LEAVE_EPOCH }, None, last_poll);
        }
    }

    fn send(&self, core: &mut Core, now: Time, epoch: i32, owned: Option<Partitions>, last_poll: Option<Time>) {
        let heartbeat = ConsumerHeartbeat {
            member: self.identity.clone(),
            epoch,
            rebalance_timeout: core.config.max_poll_interval,
            topics: core.topics.clone(),
            assignor: core.config.assignors.first().copied(),
            owned,
            last_poll,
        };
        core.send(now, Request::ConsumerGroupHeartbeat(Box::new(heartbeat)));
    }
}
