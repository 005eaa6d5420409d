//! Where each rebalance begins and ends, what its time went on, and who held it up.

use trace::{ConsumerId, GroupState, Message, Time, Trigger};

use crate::members::{Members, Process};
use crate::messages::Messages;
use crate::{HoldUp, MemberState, Phases, Rebalance, Span, Wait};

/// A KIP-848 group is Stable once the last assignment is sent. A member that starts on it this soon still belongs.
const IN_FLIGHT: Time = Time::from_secs(1);

#[derive(Default)]
pub struct Rebalances {
    current: Option<Current>,
    pub count: i64,
    pub longest: Time,
    pub generation: i32,
    /// The generation at t = 0.
    pub first_generation: i32,
    state: Option<GroupState>,
    has_members: bool,
    /// Barriers opened so far.
    rounds: u64,
    /// By consumer.
    progress: Vec<Progress>,
    pub books: Option<(Vec<Rebalance>, Messages)>,
}

#[derive(Clone, Default)]
struct Progress {
    /// The last round whose assignment it applied.
    applied: u64,
    /// It gained partitions in this rebalance at this time, and has had no records since.
    awaits_records: Option<(i64, Time)>,
}

#[derive(Clone)]
struct Current {
    /// As far as its latest known end.
    rebalance: Rebalance,
    stage: Stage,
    /// These two are as of `clock`, which may be past that end.
    phases: Phases,
    held_up: Option<HoldUp>,
    clock: Time,
    round_start: Time,
    from_empty: bool,
    handed_over: bool,
    fetched_at: Time,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Joining,
    /// This many members of the classic generation have yet to apply it.
    Applying(u32),
    /// KIP-848. It is over when the coordinator has `confirmed` that the group is stable and no member is at work.
    Reconciling {
        confirmed: bool,
    },
    Reconciled,
}

impl Current {
    fn reach(&mut self, at: Time) {
        (self.rebalance.end, self.rebalance.phases, self.rebalance.held_up) = (at, self.phases, self.held_up);
    }
}

impl Rebalances {
    pub fn new(full: bool) -> Self {
        Self { books: full.then(Default::default), ..Self::default() }
    }

    /// Books the time up to `at`, before the members change.
    #[inline]
    pub fn advance(&mut self, at: Time, members: &Members) {
        let Some(current) = &mut self.current else { return };
        let phase = match current.stage {
            Stage::Joining => &mut current.phases.barrier,
            _ if members.in_callback > 0 => &mut current.phases.callbacks,
            _ => &mut current.phases.sync,
        };
        *phase += at - std::mem::replace(&mut current.clock, at);
    }

    /// When the present round began, if a rebalance is under way.
    pub fn open_since(&self, members: &Members) -> Option<Time> {
        let unstable = matches!(self.state, Some(GroupState::Assigning | GroupState::Reconciling));
        let current = self.current.as_ref().filter(|current| match current.stage {
            Stage::Joining => true,
            Stage::Applying(left) => left > 0,
            Stage::Reconciling { .. } => unstable || members.rejoining > 0,
            Stage::Reconciled => false,
        });
        current.map(|current| current.round_start)
    }

    /// `began` is when the fault that led to it did.
    pub fn start(&mut self, at: Time, trigger: Trigger, consumer: Option<ConsumerId>, began: Time, members: &Members) {
        let is_open = self.open_since(members).is_some();
        if let Some(current) = &mut self.current {
            let is_reconciling = is_open && matches!(current.stage, Stage::Reconciling { .. });
            // KIP-848 has no barrier. Epochs are one rebalance until the first partition has changed hands.
            let just_sent = current.stage == Stage::Reconciled && at <= current.rebalance.end + IN_FLIGHT;
            let belongs = trigger == Trigger::SecondRound || (is_reconciling || just_sent) && !current.handed_over;
            if current.stage == Stage::Joining {
                return;
            } else if belongs {
                (current.stage, current.round_start, current.from_empty) = (Stage::Joining, at, false);
                return;
            } else if is_reconciling {
                current.reach(at);
            }
        }
        self.close(true);
        let phases = Phases { detection: at - began.clamp(Time::ZERO, at), ..Phases::default() };
        let rebalance = Rebalance {
            start: at,
            end: at,
            finished: false,
            trigger,
            consumer,
            timer: if let Trigger::Evicted(timer) = trigger { Some(timer) } else { None },
            rounds: 0,
            generation: self.generation,
            leader: None,
            held_up: None,
            phases,
            partitions_moved: 0,
            messages: Vec::new(),
        };
        self.count += 1;
        self.current = Some(Current {
            rebalance,
            stage: Stage::Joining,
            phases,
            held_up: None,
            clock: at,
            round_start: at,
            from_empty: !self.has_members,
            handed_over: false,
            fetched_at: at,
        });
    }

    fn enter(&mut self, at: Time, generation: i32, stage: Stage) {
        self.generation = generation;
        self.rounds += 1;
        if let Some(current) = &mut self.current {
            current.stage = stage;
            current.rebalance.rounds += 1;
            current.rebalance.generation = generation;
            current.reach(at);
        }
    }

    /// A classic barrier opened. `last` is whom it waited for.
    pub fn generation(
        &mut self,
        at: Time,
        (generation, size): (i32, u32),
        leader: Option<ConsumerId>,
        last: Option<ConsumerId>,
        members: &Members,
    ) {
        self.has_members = size > 0;
        if let Some(current) = &mut self.current {
            current.rebalance.leader = leader.or(current.rebalance.leader);
            if let Some(last) = last.or(current.rebalance.consumer.filter(|_| current.from_empty)) {
                self.waited_for(at, last, members);
            }
        }
        self.enter(at, generation, Stage::Applying(size));
    }

    pub fn epoch(&mut self, at: Time, epoch: i32) {
        self.has_members = true;
        self.enter(at, epoch, Stage::Reconciling { confirmed: false });
    }

    pub fn set_state(&mut self, at: Time, state: GroupState, members: &Members) {
        self.state = Some(state);
        let Some(current) = &mut self.current else { return };
        match (&mut current.stage, state) {
            (Stage::Joining | Stage::Reconciling { .. }, GroupState::Empty) => {
                self.has_members = false;
                current.stage = Stage::Applying(0);
                current.reach(at);
            }
            (Stage::Reconciling { confirmed }, _) => {
                *confirmed = state == GroupState::Stable;
                self.review(at, members);
            }
            _ => {}
        }
    }

    /// A member began or finished its part of a KIP-848 rebalance, or dropped out.
    pub fn review(&mut self, at: Time, members: &Members) {
        let Some(current) = &mut self.current else { return };
        match current.stage {
            Stage::Reconciling { confirmed: true } if members.rejoining == 0 => {
                current.stage = Stage::Reconciled;
                current.reach(at);
            }
            Stage::Reconciled if members.rejoining > 0 && at <= current.rebalance.end + IN_FLIGHT => {
                current.stage = Stage::Reconciling { confirmed: true };
            }
            _ => {}
        }
    }

    /// Under KIP-848 the wait for members to give up partitions, or to be evicted, stands in for the barrier.
    pub fn gave_up(&mut self, at: Time, consumer: ConsumerId, members: &Members) {
        if let Some(current) = &mut self.current
            && matches!(current.stage, Stage::Reconciling { .. })
        {
            current.phases.barrier += std::mem::take(&mut current.phases.sync);
            self.waited_for(at, consumer, members);
        }
    }

    /// An assign callback ended, with `gained` partitions of which `moved` came from another member.
    pub fn assigned(&mut self, at: Time, consumer: ConsumerId, gained: usize, moved: i64, members: &Members) {
        let Some(current) = &mut self.current else { return };
        match current.stage {
            Stage::Applying(0) | Stage::Reconciled => return,
            Stage::Reconciling { .. } if gained > 0 => {
                if current.phases.barrier == Time::ZERO {
                    self.waited_for(at, consumer, members);
                }
                self.current.iter_mut().for_each(|current| current.reach(at));
            }
            _ => {}
        }
        if let Some(current) = self.current.as_mut().filter(|_| gained > 0) {
            current.handed_over = true;
            current.rebalance.partitions_moved += moved;
            self.progress_of(consumer).awaits_records = Some((self.count, at));
        }
        self.applied(at, consumer);
    }

    /// The consumer has applied the classic generation's assignment.
    pub fn applied(&mut self, at: Time, consumer: ConsumerId) {
        let round = self.rounds;
        let is_new = std::mem::replace(&mut self.progress_of(consumer).applied, round) != round;
        if let Some(current) = self.current.as_mut().filter(|_| is_new)
            && let Stage::Applying(left @ 1..) = current.stage
        {
            current.stage = Stage::Applying(left - 1);
            current.reach(at);
        }
    }

    #[inline]
    pub fn got_records(&mut self, at: Time, consumer: ConsumerId) {
        let progress = self.progress.get_mut(consumer.index());
        let awaited = progress.and_then(|progress| progress.awaits_records.take_if(|&mut (_, since)| at >= since));
        if let Some(current) = self.current.as_mut().filter(|_| awaited.is_some_and(|(place, _)| place == self.count)) {
            current.fetched_at = current.fetched_at.max(at);
        }
    }

    fn progress_of(&mut self, consumer: ConsumerId) -> &mut Progress {
        if self.progress.len() <= consumer.index() {
            self.progress.resize(consumer.index() + 1, Progress::default());
        }
        &mut self.progress[consumer.index()]
    }

    fn waited_for(&mut self, at: Time, consumer: ConsumerId, members: &Members) {
        let Some(current) = self.current.as_mut().filter(|_| self.books.is_some()) else { return };
        let is_classic = current.stage == Stage::Joining;
        let since = if is_classic { current.round_start } else { current.rebalance.start };
        if at - since > current.held_up.map_or(Time::ZERO, |held_up| held_up.waited) {
            let late = &members[consumer];
            let doing = if is_classic && current.from_empty { Wait::InitialDelay } else { mostly(late, since, at) };
            let timer = late.eviction.filter(|eviction| eviction.at == at).map(|eviction| eviction.timer);
            current.held_up = Some(HoldUp { consumer, doing, waited: at - since, timer });
        }
    }

    pub fn message(&mut self, at: Time, message: Message, members: &Members) {
        let is_open = self.open_since(members).is_some();
        let Some((_, messages)) = &mut self.books else { return };
        let mut since = None;
        if let Some(Current { rebalance, .. }) = &mut self.current {
            if is_open || at <= rebalance.end + IN_FLIGHT {
                since = Some(rebalance.start);
            } else {
                messages.attach(rebalance);
            }
        }
        messages.add(at, message, since);
    }

    fn close(&mut self, finished: bool) {
        let Some(Current { mut rebalance, fetched_at, .. }) = self.current.take() else { return };
        self.longest = self.longest.max(rebalance.length());
        if let Some((rebalances, messages)) = &mut self.books {
            rebalance.finished = finished;
            rebalance.phases.first_fetch = (fetched_at - rebalance.end).max(Time::ZERO);
            messages.attach(&mut rebalance);
            rebalances.push(rebalance);
            messages.trim(rebalances);
        }
    }

    /// Books the rebalance that is open at that moment, and hands the books over. The rebalance itself goes on.
    pub fn finish(&mut self, end: Time, members: &Members) -> Option<Vec<Rebalance>> {
        self.advance(end, members);
        let open = self.current.clone();
        let is_open = self.open_since(members).is_some();
        if is_open && self.current.as_ref().is_some_and(|current| !matches!(current.stage, Stage::Applying(_))) {
            // The trace names whom a barrier waited for only when it opens.
            let is_absent = |one: &Process| one.is_stuck() && !one.evicted && !one.held.is_empty();
            if let Some(absent) = members.consumers.iter().position(is_absent) {
                self.waited_for(end, ConsumerId(absent as u32), members);
            }
            self.current.iter_mut().for_each(|current| current.reach(end));
        }
        self.close(!is_open);
        self.current = open;
        Some(self.books.take()?.0)
    }
}

/// What the consumer did for most of the time from `since` until now.
fn mostly(consumer: &Process, since: Time, now: Time) -> Wait {
    let present = Span { start: consumer.state_since, end: now, state: consumer.state };
    let mut spent = [Time::ZERO; MemberState::ALL.len()];
    for span in consumer.states.iter().rev().take_while(|span| span.end > since).chain([&present]) {
        spent[span.state as usize] += span.end - span.start.max(since);
    }
    match MemberState::ALL.into_iter().max_by_key(|&state| spent[state as usize]) {
        Some(MemberState::Starting | MemberState::Polling) | None => Wait::Heartbeat,
        Some(MemberState::Joining) => Wait::Batch,
        Some(MemberState::Callback) => Wait::Callback,
        Some(MemberState::Paused) => Wait::Paused,
        Some(MemberState::Blocked) => Wait::Blocked,
        Some(MemberState::Poisoned) => Wait::Poisoned,
        Some(MemberState::Disconnected) => Wait::Disconnected,
        Some(MemberState::AwaitingCoordinator) => Wait::AwaitingCoordinator,
        Some(MemberState::Retrying) => Wait::Retrying,
        Some(MemberState::Closing) => Wait::Closing,
        Some(MemberState::Down) => Wait::Down,
    }
}
