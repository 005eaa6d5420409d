//! When lag is above its normal level, which is what the same group has with no fault.
//!
//! A consumer is behind while its records wait longer than its pace explains. Random costs do that now and then with
//! no fault at all, so it counts only from a disturbance until the consumer is next on time with all that it holds.

use std::ops::Range;

use trace::{ConsumerId, Logs, Time, Work};

use crate::ledger::Ledger;
use crate::members::Consumer;
use crate::records::Done;
use crate::topics;

/// Real clients' threads wake this often, whatever the pace.
pub const SLACK: Time = Time::from_ms(100);

#[derive(Default)]
pub struct Recovery {
    /// By consumer.
    standings: Vec<Standing>,
    /// When the traffic of some partition changes, in order.
    changes: Vec<Time>,
    all_disturbed_at: Time,
    has_backlog: bool,
    /// Finished spells of being behind that may yet matter.
    spells: Vec<Range<Time>>,
    /// When the last overdue record was done with.
    pub caught_up_at: Time,
}

#[derive(Default)]
struct Standing {
    disturbed_at: Time,
    /// When it was first on time after a disturbance; 0 while it is behind.
    settled_at: Time,
    /// The end of its first work after the last disturbance, and its count of records by then.
    steady_from: (Time, i64),
    /// The longest that its records normally wait, which holds until the traffic or its holdings change.
    normal: Time,
    normal_until: Time,
    /// No record that random costs will ever draw takes longer.
    slowest_record: Time,
    overloaded: bool,
    behind: Option<Range<Time>>,
}

impl Standing {
    /// No run of bad luck explains a longer wait.
    fn beyond_chance(&self) -> Time {
        self.normal * 10 + self.slowest_record + Time::from_secs(30)
    }
}

impl Recovery {
    pub fn new(logs: &Logs) -> Self {
        let mut changes: Vec<Time> = logs.topics().flat_map(|topic| topics::changes(logs, topic)).collect();
        changes.sort();
        Self { changes, has_backlog: logs.topics().any(|topic| logs.plan(topic).backlog > 0), ..Self::default() }
    }

    /// A member of a stable start is on time already, unless there is a backlog.
    pub fn add_consumer(&mut self, is_stable: bool) {
        let settled_at = Time((is_stable && !self.has_backlog).into());
        self.standings.push(Standing { settled_at, ..Standing::default() });
    }

    pub fn disturb(&mut self, at: Time, consumer: ConsumerId) {
        let standing = &mut self.standings[consumer.index()];
        standing.disturbed_at = standing.disturbed_at.max(at);
    }

    pub fn disturb_all(&mut self, at: Time) {
        self.all_disturbed_at = at;
    }

    /// Its holdings or its pace changed.
    pub fn reconsider(&mut self, consumer: ConsumerId) {
        self.standings[consumer.index()].normal_until = Time(-1);
    }

    #[inline]
    pub fn work(&mut self, work: &Work, done: &Done, worker: &Consumer, ledgers: &[Ledger], logs: &Logs) {
        let at = work.end;
        if done.repeated {
            self.standings[work.consumer.index()].settled_at = Time::ZERO;
        }
        let allowed = self.allowed(at, work.consumer, worker, logs);
        let standing = &mut self.standings[work.consumer.index()];
        let disturbed_at = standing.disturbed_at.max(self.all_disturbed_at);
        if standing.steady_from.0 <= disturbed_at {
            standing.steady_from = (at, worker.processed);
        }
        // In a pool a slow record holds up no others, so only its wait for a handler counts.
        let own_cost = if worker.pace.lanes > 1 { (at - work.start) / done.records.max(1) } else { Time::ZERO };
        // A backlog is above the normal level however slow the records are.
        if done.of_backlog || done.longest_delay > (allowed + own_cost).micros_f64() {
            let overdue_by = Time(done.longest_delay as i64) - standing.normal;
            let from = if done.of_backlog { Time::ZERO } else { work.start - overdue_by };
            // A quiet span is told only once the next disturbance ends it, too late to show that it was on time.
            self.spells.extend(standing.behind.take_if(|spell| spell.end < from));
            let behind = standing.behind.get_or_insert(from..at);
            *behind = behind.start.min(from)..behind.end.max(at);
            standing.settled_at = Time::ZERO;
            self.caught_up_at = self.caught_up_at.max(at);
        } else if standing.settled_at <= disturbed_at
            && at > disturbed_at
            && !(standing.overloaded || done.repeated)
            && worker.held.iter().all(|partition| ledgers[partition.index()].queue_age(logs, at) <= standing.normal)
        {
            standing.settled_at = at;
            self.spells.extend(standing.behind.take());
        }
    }

    /// How long this consumer's records may have waited at that moment without its being behind.
    #[inline]
    pub fn allowed(&mut self, at: Time, id: ConsumerId, consumer: &Consumer, logs: &Logs) -> Time {
        if at > self.standings[id.index()].normal_until {
            self.work_out_normal(at - Time(1), id, consumer, logs);
        }
        let standing = &self.standings[id.index()];
        let is_settled = standing.settled_at > standing.disturbed_at.max(self.all_disturbed_at);
        if is_settled && !standing.overloaded { standing.beyond_chance() } else { standing.normal }
    }

    /// Its traffic over what it has in fact processed, if it has fallen far behind since it was last
    /// disturbed. This finds limits that a pace does not know of, such as the size of a fetch.
    pub fn observed_utilisation(&self, now: Time, id: ConsumerId, consumer: &Consumer, rate: f64) -> Option<f64> {
        let standing = &self.standings[id.index()];
        let (since, processed) = standing.steady_from;
        let is_steady = since > standing.disturbed_at.max(self.all_disturbed_at);
        let (came, went) = (rate * (now - since).secs_f64(), (consumer.processed - processed) as f64);
        // `came` is a smooth count, so it is up to a record off on each partition.
        let is_far_behind = came - went > rate * standing.beyond_chance().secs_f64() + consumer.held.len() as f64;
        (is_steady && is_far_behind && went > 0.0).then(|| came / went)
    }

    pub fn beyond_chance(&self, consumer: ConsumerId) -> Time {
        self.standings[consumer.index()].beyond_chance()
    }

    pub fn normal(&self, consumer: ConsumerId) -> Time {
        self.standings[consumer.index()].normal
    }

    fn work_out_normal(&mut self, at: Time, id: ConsumerId, consumer: &Consumer, logs: &Logs) {
        let standing = &mut self.standings[id.index()];
        let next = self.changes.partition_point(|&change| change <= at);
        standing.normal_until = self.changes.get(next).copied().unwrap_or(Time::NEVER);
        standing.disturbed_at = standing.disturbed_at.max(self.changes[..next].last().copied().unwrap_or_default());
        let load = consumer.load(logs, at);
        // Records go to a topic's partitions in turn, so those of one holder can come faster than it takes them.
        let topics = consumer.topics.iter().map(|&topic| logs.topic_rate(topic, at));
        let pile_up = 1.0 - 1.0 / load.pace.utilisation(topics.sum()).max(1.0);
        let queues = if load.pace.lane_per_partition { 0 } else { consumer.held.len().saturating_sub(1) };
        // For a log-normal cost this is past 5 standard deviations, up to a p99 of 100 times the median.
        let slowest = load.pace.per_record * (1.0 + 200.0 * load.pace.variability);
        standing.slowest_record = Time::from_micros_f64(slowest).min(Time::NEVER / 16);
        standing.overloaded = load.utilisation() >= 1.0;
        let (rate, burst) =
            if standing.overloaded { (0.0, 1.0) } else { (load.lane_rate, 1.0 + queues as f64 * pile_up) };
        standing.normal = (load.pace.normal_delay(rate, burst) + SLACK).min(Time::NEVER / 16);
    }

    /// Joins spells that overlap, and forgets those that neither hold the peak of lag nor can hold a later one.
    pub fn tidy(&mut self, now: Time, peak_at: Time) {
        self.spells.sort_by_key(|spell| spell.start);
        self.spells.dedup_by(|later, earlier| {
            let overlap = later.start <= earlier.end;
            if overlap {
                earlier.end = earlier.end.max(later.end);
            }
            overlap
        });
        self.spells.retain(|spell| spell.end >= now || (spell.start..=spell.end).contains(&peak_at));
    }

    /// How long after its peak lag was first back at its normal level.
    pub fn drain(&mut self, peak_at: Time) -> Time {
        self.spells.extend(self.standings.iter_mut().filter_map(|standing| standing.behind.take()));
        self.tidy(Time::NEVER, peak_at);
        self.spells.first().map_or(Time::ZERO, |spell| spell.end - peak_at)
    }
}
