use trace::{Api, BrokerConfig, ConsumerId, ErrorCode, Event, Logs, Time, Timeout};

use crate::member_ids::MemberIds;
use crate::wire::{Caller, MemberId, Response};

/// What the coordinator wants done.
#[derive(Debug)]
pub enum Effect {
    /// The response leaves `after` this long, which is the wait for a write to the log.
    Respond {
        to: Caller,
        response: Response,
        after: Time,
    },
    /// Timers are never cancelled. One that is no longer due does nothing when it fires.
    SetTimer(Time, Timer),
    /// The JoinGroup answers of a cooperative round follow. For each member, the follower that gets one, if it does.
    CooperativeRound(Vec<Option<ConsumerId>>),
    /// This consumer's next heartbeat would no longer be routine, so it must not be skipped.
    NewsFor(ConsumerId),
    NewsForAll,
    Trace(Event),
}

/// A member is named by the random part of its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    Session(u64),
    /// A member that was given an id has not joined with it.
    PendingMember(u64),
    /// The initial delay, or the rebalance timeout of the join phase.
    Barrier,
    /// Members that have not synced by now are removed.
    PendingSync,
    /// KIP-848: a member has not revoked, joined or synced.
    Rebalance(u64),
    /// KIP-848: a heartbeat that is skipped would change the group's state.
    Bystanders,
    /// The new coordinator has loaded the group.
    Loaded,
}

/// What a group has at hand while it takes one input.
pub(crate) struct Context<'a> {
    pub now: Time,
    pub config: &'a BrokerConfig,
    pub logs: &'a Logs,
    pub ids: &'a mut MemberIds,
    /// Whether another broker may ever have to load the group.
    pub may_move: bool,
    pub out: &'a mut Vec<Effect>,
}

impl Context<'_> {
    pub fn respond(&mut self, to: Caller, response: Response) {
        self.respond_after(Time::ZERO, to, response);
    }

    pub fn respond_after_write(&mut self, to: Caller, response: Response) {
        self.respond_after(self.config.log_write, to, response);
    }

    pub fn respond_after(&mut self, after: Time, to: Caller, response: Response) {
        self.out.push(Effect::Respond { to, response, after });
    }

    pub fn refuse(&mut self, to: Caller, api: Api, error: ErrorCode) {
        self.respond(to, Response::Error(api, error));
    }

    pub fn set_timer(&mut self, at: Time, timer: Timer) {
        self.out.push(Effect::SetTimer(at, timer));
    }

    pub fn trace(&mut self, event: Event) {
        self.out.push(Effect::Trace(event));
    }

    pub fn evicted(&mut self, consumer: ConsumerId, timer: Timeout, since: Time) {
        self.trace(Event::Evicted { consumer, timer, since });
        self.out.push(Effect::NewsFor(consumer));
    }

    pub fn new_id(&mut self, consumer: ConsumerId, prefix: &str) -> MemberId {
        self.ids.next(consumer, prefix)
    }
}
