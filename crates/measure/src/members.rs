//! Each consumer's state, and each member name's own metrics.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use trace::{ConsumerId, Exit, Fault, Pace, PartitionId, PoolId, Time, TopicId};

use crate::{DuplicateCause, Eviction, Life, MemberState, MemberSummary, Span, StallCause};

const HOUR: Time = Time::from_secs(3600);

#[derive(Default)]
pub struct Members {
    pub consumers: Vec<Process>,
    pub names: Vec<Member>,
    by_name: BTreeMap<String, usize>,
    /// How many consumers are in a callback, and how many in the group have yet to apply an assignment.
    pub in_callback: u32,
    pub rejoining: u32,
    keeps_states: bool,
}

/// One life of a member.
pub struct Process {
    pub member: usize,
    pub pool: PoolId,
    pub pace: Pace,
    pub topics: Vec<TopicId>,
    pub held: Vec<PartitionId>,
    /// What it gave up while it closed.
    pub left: Vec<PartitionId>,
    pub started: Time,
    pub exit: Option<(Time, Exit)>,
    pub doing: Doing,
    pub state: MemberState,
    pub state_since: Time,
    /// Its states before this one.
    pub states: Vec<Span<MemberState>>,
    /// It was evicted, and has had no assignment since.
    pub evicted: bool,
    /// Its latest eviction, and when it last found its partitions lost.
    pub eviction: Option<Eviction>,
    pub lost_at: Option<Time>,
    pub commit_failed_at: Option<Time>,
    /// Its liveness probe failed, and no fault of the scenario's was the reason.
    pub failed_probe: bool,
    pub processed: i64,
}

#[derive(Default)]
pub struct Doing {
    /// How many faults of each kind are in force.
    faults: [u32; 6],
    /// How many records' retries hold up all its partitions.
    pub held_by_retries: u32,
    pub has_polled: bool,
    pub in_callback: bool,
    pub rejoining: bool,
    pub closing: bool,
}

impl Doing {
    pub fn set_fault(&mut self, fault: Fault, began: bool) {
        let count = &mut self.faults[fault as usize];
        *count = if began { *count + 1 } else { count.saturating_sub(1) };
    }
}

#[derive(Default)]
pub struct Member {
    pub name: String,
    pub evictions: i64,
    pub records_lag_max: i64,
    rebalances: i64,
    first_rebalance: Option<Time>,
    total_latency: Time,
    longest_latency: Option<Time>,
}

impl Member {
    pub fn rebalanced(&mut self, at: Time, latency: Time) {
        self.rebalances += 1;
        self.first_rebalance.get_or_insert(at);
        self.total_latency += latency;
        self.longest_latency = self.longest_latency.max(Some(latency));
    }

    /// Kafka's rate runs from its first sample, and pads a window shorter than an hour with a whole one.
    fn rebalances_per_hour(&self, end: Time) -> f64 {
        let age = end - self.first_rebalance.unwrap_or(end);
        let window = if age < HOUR { age + HOUR } else { age };
        self.rebalances as f64 * HOUR.secs_f64() / window.secs_f64()
    }
}

impl Process {
    fn current_state(&self) -> MemberState {
        let has = |fault: Fault| self.doing.faults[fault as usize] > 0;
        match () {
            () if self.exit.is_some() => MemberState::Down,
            () if has(Fault::Paused) => MemberState::Paused,
            () if has(Fault::Poisoned) => MemberState::Poisoned,
            () if has(Fault::Blocked) => MemberState::Blocked,
            () if has(Fault::Disconnected) => MemberState::Disconnected,
            () if has(Fault::AwaitingCoordinator) => MemberState::AwaitingCoordinator,
            () if has(Fault::Retrying) => MemberState::Retrying,
            () if self.doing.in_callback => MemberState::Callback,
            () if self.doing.closing => MemberState::Closing,
            () if self.doing.rejoining => MemberState::Joining,
            () if self.doing.has_polled => MemberState::Polling,
            () => MemberState::Starting,
        }
    }

    /// Why it does not serve what it holds.
    pub fn stall_cause(&self) -> Option<StallCause> {
        match self.state {
            MemberState::Down => Some(StallCause::Dead),
            MemberState::Paused => Some(StallCause::Paused),
            MemberState::Poisoned => Some(StallCause::Poisoned),
            MemberState::Blocked => Some(StallCause::Blocked),
            MemberState::Disconnected => Some(StallCause::Disconnected),
            MemberState::AwaitingCoordinator => Some(StallCause::Coordinator),
            MemberState::Callback if !self.pace.reads_in_callbacks => Some(StallCause::Callback),
            MemberState::Callback
            | MemberState::Starting
            | MemberState::Polling
            | MemberState::Joining
            | MemberState::Closing
            | MemberState::Retrying => (self.doing.held_by_retries > 0).then_some(StallCause::Retry),
        }
    }

    /// It is dead or has a fault.
    pub fn is_stuck(&self) -> bool {
        self.state == MemberState::Retrying
            || self.stall_cause().is_some_and(|cause| !matches!(cause, StallCause::Callback | StallCause::Retry))
    }

    /// A fault of the scenario's holds it up. A poison or failing record is not one: it stays, for whoever takes it next.
    pub fn is_hit(&self) -> bool {
        self.is_stuck() && !matches!(self.state, MemberState::Poisoned | MemberState::Retrying)
    }

    /// What kept it from committing after that moment.
    pub fn mishap_since(&self, since: Time) -> DuplicateCause {
        let failed = self.commit_failed_at.is_some_and(|at| at >= since);
        let evicted = [self.eviction.map(|one| one.at), self.lost_at].into_iter().flatten().find(|&at| at >= since);
        match self.exit.filter(|&(died, _)| evicted.is_none_or(|at| died <= at)) {
            Some((_, Exit::Crashed)) => DuplicateCause::Crash,
            Some((_, Exit::Killed | Exit::ShutdownPhase)) => DuplicateCause::Killed,
            _ if evicted.is_some() => DuplicateCause::Eviction,
            _ if failed => DuplicateCause::FailedCommit,
            Some((_, Exit::Fatal(_) | Exit::NoOffset | Exit::GaveUp)) => DuplicateCause::Crash,
            _ => DuplicateCause::Handover,
        }
    }

    fn counts(&self) -> (u32, u32) {
        let alive = self.exit.is_none();
        ((alive && self.doing.in_callback).into(), (alive && self.doing.rejoining && !self.evicted).into())
    }
}

impl Members {
    pub fn new(keeps_states: bool) -> Self {
        Self { keeps_states, ..Self::default() }
    }

    pub fn start(&mut self, at: Time, name: &str, pool: PoolId, pace: Pace) {
        let member = *self.by_name.entry(name.to_owned()).or_insert(self.names.len());
        if member == self.names.len() {
            self.names.push(Member { name: name.to_owned(), ..Member::default() });
        }
        self.consumers.push(Process {
            member,
            pool,
            pace,
            topics: Vec::new(),
            held: Vec::new(),
            left: Vec::new(),
            started: at,
            exit: None,
            doing: Doing::default(),
            state: MemberState::Starting,
            state_since: at,
            states: Vec::new(),
            evicted: false,
            eviction: None,
            lost_at: None,
            commit_failed_at: None,
            failed_probe: false,
            processed: 0,
        });
    }

    /// Every change to a consumer's state goes through here.
    pub fn change(&mut self, at: Time, id: ConsumerId, change: impl FnOnce(&mut Process)) {
        let consumer = &mut self.consumers[id.index()];
        let before = consumer.counts();
        change(consumer);
        let after = consumer.counts();
        self.in_callback = self.in_callback + after.0 - before.0;
        self.rejoining = self.rejoining + after.1 - before.1;
        let state = consumer.current_state();
        if state != consumer.state {
            if self.keeps_states {
                consumer.close_state(at);
            }
            (consumer.state, consumer.state_since) = (state, at);
        }
    }

    pub fn member_mut(&mut self, id: ConsumerId) -> &mut Member {
        &mut self.names[self.consumers[id.index()].member]
    }

    pub fn name_of(&self, id: ConsumerId) -> &str {
        &self.names[self[id].member].name
    }

    /// What they hold at the end comes with the verdict.
    pub fn summaries(&self, end: Time) -> Vec<MemberSummary> {
        let summary = |member: &Member| MemberSummary {
            name: member.name.clone(),
            running: false,
            partitions: 0,
            rate: 0.0,
            load_percent: 0.0,
            processed: 0,
            evictions: member.evictions,
            rebalance_total: member.rebalances,
            rebalance_latency_avg: member.longest_latency.map(|_| (member.total_latency / member.rebalances).ms()),
            rebalance_latency_max: member.longest_latency.map(Time::ms),
            rebalance_rate_per_hour: (member.rebalances_per_hour(end) * 100.0).round() / 100.0,
            records_lag_max: member.records_lag_max,
        };
        let mut summaries: Vec<MemberSummary> = self.names.iter().map(summary).collect();
        for consumer in &self.consumers {
            let summary = &mut summaries[consumer.member];
            summary.processed += consumer.processed;
            summary.running |= consumer.exit.is_none();
        }
        summaries
    }

    /// From here on no states are kept.
    pub fn take_lives(&mut self, end: Time) -> Vec<Life> {
        self.keeps_states = false;
        let mut next_start = vec![end; self.names.len()];
        let life = |consumer: &mut Process| {
            let next = std::mem::replace(&mut next_start[consumer.member], consumer.started);
            consumer.close_state(if consumer.exit.is_some() { next } else { end });
            let Process { member, pool, started, exit, ref mut states, .. } = *consumer;
            Life { name: self.names[member].name.clone(), member, pool, started, exit, states: std::mem::take(states) }
        };
        let mut lives: Vec<Life> = self.consumers.iter_mut().rev().map(life).collect();
        lives.reverse();
        lives
    }
}

impl Process {
    fn close_state(&mut self, end: Time) {
        Span { start: self.state_since, end, state: self.state }.append_to(&mut self.states);
    }
}

impl<T: PartialEq> Span<T> {
    /// Leaves out a span of no length, and joins one to an equal state before it.
    pub(crate) fn append_to(self, spans: &mut Vec<Self>) {
        match spans.last_mut() {
            _ if self.end <= self.start => {}
            Some(last) if last.state == self.state => last.end = self.end,
            _ => spans.push(self),
        }
    }
}

/// A share in percent, to one decimal.
pub fn percent(share: f64) -> f64 {
    (share * 1000.0).round() / 10.0
}

impl Index<ConsumerId> for Members {
    type Output = Process;
    #[inline]
    fn index(&self, id: ConsumerId) -> &Process {
        &self.consumers[id.index()]
    }
}

impl IndexMut<ConsumerId> for Members {
    #[inline]
    fn index_mut(&mut self, id: ConsumerId) -> &mut Process {
        &mut self.consumers[id.index()]
    }
}
