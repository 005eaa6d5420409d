//! From work and commits to counts, delays and lag.

use std::ops::Range;
use std::sync::Arc;

use trace::{
    Commit, ConsumerId, Delays, Logs, Offset, OffsetRange, Order, Pace, PartitionId, Setup, Time, TopicId, Work,
};

use crate::committed::CommittedLag;
use crate::ledger::{Ledger, Past};
use crate::members::Process;
use crate::ownership::Ownership;
use crate::punctual::Finished;
use crate::throughput::{Amounts, Throughput};
use crate::timeline::Line;
use crate::{DuplicateCause, LossCause, PartitionLags, Repeat};

/// Duplicates of one consumer that are no further apart than this are told as one stretch.
const SAME_REPEAT: Time = Time::from_secs(5);

pub struct Records {
    logs: Arc<Logs>,
    duration: Time,
    pub ledgers: Vec<Ledger>,
    /// For each topic, how far its production is in `throughput` and `committed`.
    supplied: Vec<Option<Time>>,
    pub throughput: Throughput,
    pub committed: CommittedLag,
    pub delays: Delays,
    /// Where the longest delay was, unless that was in work that kept pace with production.
    pub most_delayed: Option<PartitionId>,
    pub duplicates: [i64; DuplicateCause::ALL.len()],
    pub lost: [i64; LossCause::ALL.len()],
    pub late: i64,
    /// When a consumer last skipped records.
    pub skipped_at: Time,
    pub repeats: Option<Vec<Repeat>>,
    /// For each consumer, its latest entry in `repeats`.
    latest_repeat: Vec<Option<usize>>,
    lags: Option<PartitionLags>,
}

/// What one piece of work came to.
#[derive(Default)]
pub struct Done {
    pub records: i64,
    pub repeated: bool,
    /// Some of it waited at t = 0.
    pub of_backlog: bool,
    /// The longest delay of a batch, in microseconds. Work that keeps pace with production has none to speak of.
    pub longest_delay: f64,
}

impl Records {
    pub fn new(setup: &Setup, full: bool) -> Self {
        let logs = &setup.logs;
        let line = || Line::new(setup.duration);
        Self {
            logs: Arc::clone(logs),
            duration: setup.duration,
            ledgers: logs.partitions().map(|partition| Ledger::new(logs, partition)).collect(),
            supplied: vec![None; logs.topics().len()],
            throughput: Throughput::new(logs.partitions().len(), full.then(|| [line(), line(), line()])),
            committed: CommittedLag::new(setup.alert, full.then(line)),
            delays: Delays::default(),
            most_delayed: None,
            duplicates: Default::default(),
            lost: Default::default(),
            late: 0,
            skipped_at: Time::ZERO,
            repeats: full.then(Vec::new),
            latest_repeat: Vec::new(),
            lags: full.then(|| PartitionLags::new(logs.partitions().len(), setup.duration)),
        }
    }

    pub fn take_lags(&mut self, end: Time) -> PartitionLags {
        let Some(mut lags) = self.lags.take() else { return PartitionLags::default() };
        self.ledgers.iter().for_each(|ledger| lags.note_until(ledger, &self.logs, end));
        lags
    }

    pub fn extend(&mut self, until: Time) {
        self.duration = until;
        self.ledgers.iter_mut().for_each(Ledger::forget_arrivals);
    }

    #[inline]
    pub fn work(&mut self, work: &Work, worker: &Process, ownership: &Ownership) -> Done {
        let mut done = Done { records: work.ranges.iter().map(|range| range.records()).sum(), ..Done::default() };
        if done.records <= 0 {
            return done;
        }
        let (start, length) = (work.start.micros_f64(), (work.end - work.start).micros_f64());
        let (in_turn, each) = (work.order == Order::InTurn, length / done.records as f64);
        // `amounts` gathers what was finished between `since` and `clock`.
        let (mut amounts, mut since, mut clock) = (Amounts::default(), work.start, start);
        let mut normal = None;
        for range in work.ranges {
            let late_from = ownership.superseded_at(range.partition, work.consumer);
            if let Some(late_from) = late_from {
                let (start, each) = if in_turn { (clock, each) } else { (start, length / range.records() as f64) };
                self.late += finished_from(late_from, start, each, range.records());
            }
            if let Some(lags) = &mut self.lags {
                let since = if in_turn { Time(clock as i64) } else { work.start };
                lags.note_until(&self.ledgers[range.partition.index()], &self.logs, since);
            }
            let mut from = range.from;
            while from < range.to {
                let ledger = &mut self.ledgers[range.partition.index()];
                let (to, is_first) = if from == ledger.next {
                    ledger.next = range.to;
                    (range.to, true)
                } else {
                    self.out_of_order(work, worker, range.partition, from..range.to, late_from.is_some())
                };
                // Lag stands still while duplicates are processed, so they get a line of their own.
                if in_turn && amounts.processed > 0.0 && is_first != (amounts.lag < 0.0) {
                    let until = Time(clock as i64);
                    self.throughput.add_work(work.consumer, since, until, std::mem::take(&mut amounts));
                    since = until;
                }
                let (ledger, records) = (&mut self.ledgers[range.partition.index()], (to - from) as f64);
                amounts.processed += records;
                done.repeated |= !is_first;
                if is_first {
                    amounts.lag -= records;
                    amounts.lag_bytes -= records * ledger.record_size;
                }
                let (mut offset, mut finish) = (from, clock);
                while is_first && in_turn && offset < to {
                    let arrivals = ledger.arrivals(&self.logs, offset, self.duration);
                    let end = arrivals.to.min(to);
                    let (count, first) = ((end - offset) as f64, finish + each - arrivals.of(offset));
                    finish += each * count;
                    let last = finish - arrivals.of(end - 1);
                    if first.max(last) > self.delays.longest {
                        self.most_delayed = Some(range.partition);
                    }
                    self.delays.add(count, first, last);
                    done.longest_delay = done.longest_delay.max(first).max(last);
                    done.of_backlog |= arrivals.is_backlog();
                    offset = end;
                }
                if self.throughput.punctual.is_some() {
                    let span = if in_turn {
                        Time(clock as i64)..Time((clock + each * records) as i64)
                    } else {
                        work.start..work.end
                    };
                    let normal = *normal.get_or_insert_with(|| normal_wait(worker, &self.logs, work.end));
                    self.count_punctually(
                        OffsetRange { from, to, ..*range },
                        span,
                        is_first.then_some(normal),
                        ownership,
                    );
                }
                clock += each * records;
                from = to;
            }
            if let Some(lags) = &mut self.lags {
                let until = if in_turn { Time(clock as i64) } else { work.end };
                lags.note(&self.ledgers[range.partition.index()], &self.logs, until);
            }
        }
        if let Order::AsProduced(delays) = &work.order
            && amounts.lag < 0.0
        {
            self.delays.add_all(-amounts.lag, delays);
        }
        self.throughput.add_work(work.consumer, since, work.end, amounts);
        done
    }

    /// Duplicates have no `normal` wait.
    fn count_punctually(&mut self, range: OffsetRange, span: Range<Time>, normal: Option<Time>, ownership: &Ownership) {
        let (Some(punctual), OffsetRange { partition, mut from, .. }) = (&mut self.throughput.punctual, range) else {
            return;
        };
        let Some(normal) = normal else {
            return punctual.throughput.add(
                span.start,
                span.end,
                Amounts { processed: range.records() as f64, ..Amounts::default() },
            );
        };
        let each = (span.end - span.start).micros_f64() / range.records() as f64;
        let finish = |offset: Offset| span.start + Time((each * (offset - range.from) as f64) as i64);
        while from < range.to {
            let arrivals = self.ledgers[partition.index()].arrivals(&self.logs, from, self.duration);
            let to = arrivals.to.min(range.to);
            let produced = Time(arrivals.of(from - 1) as i64)..Time(arrivals.of(to - 1) as i64);
            let (records, finished, stall) =
                ((to - from) as f64, finish(from)..finish(to), ownership.last_stall(partition));
            let normal = if arrivals.is_backlog() { Time::ZERO } else { normal };
            punctual.add(Finished { partition, records, produced, finished, stall }, normal);
            from = to;
        }
    }

    /// Books the first of these records that share a past. Gives their end, and whether nobody had processed them.
    fn out_of_order(
        &mut self,
        work: &Work,
        worker: &Process,
        partition: PartitionId,
        offsets: Range<Offset>,
        is_late: bool,
    ) -> (Offset, bool) {
        let ledger = &mut self.ledgers[partition.index()];
        if offsets.start > ledger.next {
            if worker.pace.handlers > 1 {
                ledger.pass(offsets.start, None);
            } else {
                let reset = ledger.advanced_at.is_none();
                self.skip(partition, offsets.start, work.start, reset);
            }
            self.ledgers[partition.index()].next = offsets.end;
            return (offsets.end, true);
        }
        let (to, past) = ledger.revisit(offsets.start, offsets.end);
        let records = to - offsets.start;
        match past {
            Past::Waiting => {}
            Past::Lost(cause, at) => {
                self.lost[cause as usize] -= records;
                self.throughput.add(at, at, Amounts::waiting(records as f64, ledger.record_size));
            }
            Past::Processed => {
                let (cause, after) = match ledger.blame {
                    _ if is_late => (worker.mishap_since(Time::ZERO), Some(work.consumer)),
                    Some((DuplicateCause::Handover, _)) | None if ledger.reset => (DuplicateCause::OffsetReset, None),
                    Some((cause, after)) => (cause, Some(after)),
                    None => (DuplicateCause::Handover, None),
                };
                let (start, end) = (work.start.max(Time::ZERO), work.end);
                self.repeat(Repeat { start, end, consumer: work.consumer, records, cause, after });
            }
        }
        (to, !matches!(past, Past::Processed))
    }

    fn repeat(&mut self, repeat: Repeat) {
        self.duplicates[repeat.cause as usize] += repeat.records;
        let Some(repeats) = &mut self.repeats else { return };
        let consumer = repeat.consumer.index();
        self.latest_repeat.resize(self.latest_repeat.len().max(consumer + 1), None);
        match self.latest_repeat[consumer].map(|index| &mut repeats[index]) {
            Some(old)
                if (old.cause, old.after) == (repeat.cause, repeat.after) && repeat.start <= old.end + SAME_REPEAT =>
            {
                old.records += repeat.records;
                old.end = old.end.max(repeat.end);
            }
            _ => {
                self.latest_repeat[consumer] = Some(repeats.len());
                repeats.push(repeat);
            }
        }
    }

    /// The partition has a new holder. Whatever that repeats is down to what befell the one before.
    pub fn hand_over(&mut self, partition: PartitionId, from: ConsumerId, old: &Process) {
        let ledger = &mut self.ledgers[partition.index()];
        let cause = old.mishap_since(ledger.advanced_at.unwrap_or(Time::ZERO));
        let only_repeated = ledger.next == ledger.handed_over_at && ledger.blame.is_some();
        if cause != DuplicateCause::Handover || !only_repeated {
            ledger.blame = Some((cause, from));
        }
        (ledger.handed_over_at, ledger.reset) = (ledger.next, false);
    }

    pub fn position(&mut self, at: Time, partition: PartitionId, offset: Offset, reset: bool) {
        let ledger = &mut self.ledgers[partition.index()];
        self.lags.iter_mut().for_each(|lags| lags.note_until(ledger, &self.logs, at));
        ledger.reset = reset;
        for gap in ledger.gaps.iter_mut().filter(|gap| gap.lost.is_none() && gap.to <= offset) {
            gap.lost = Some((LossCause::CommittedEarly, at));
            self.lost[LossCause::CommittedEarly as usize] += gap.to - gap.from;
            ledger.lost += gap.to - gap.from;
            self.throughput.add(at, at, Amounts::waiting((gap.from - gap.to) as f64, ledger.record_size));
        }
        self.skip(partition, offset, at, reset);
        self.lags.iter_mut().for_each(|lags| lags.note(&self.ledgers[partition.index()], &self.logs, at));
    }

    /// A consumer went on from `to`, so all that waits below it is lost.
    fn skip(&mut self, partition: PartitionId, to: Offset, at: Time, reset: bool) {
        if to <= self.ledgers[partition.index()].next {
            return;
        }
        self.expire(partition, self.logs.start(partition, at).min(to), at);
        self.skipped_at = self.skipped_at.max(at);
        let ledger = &mut self.ledgers[partition.index()];
        if to > ledger.next {
            let cause = if reset { LossCause::OffsetReset } else { LossCause::CommittedEarly };
            self.lost[cause as usize] += to - ledger.next;
            self.throughput.add(at, at, Amounts::waiting((ledger.next - to) as f64, ledger.record_size));
            ledger.pass(to, Some((cause, at)));
        }
    }

    /// Retention has deleted all below `to` by `at`. Each record that was waiting left the lag when it expired.
    fn expire(&mut self, partition: PartitionId, to: Offset, at: Time) {
        let ledger = &mut self.ledgers[partition.index()];
        let Some(retention) = self.logs.plan(self.logs.topic_of(partition)).retention else { return };
        let mut from = ledger.next;
        if to <= from {
            return;
        }
        self.lags.iter_mut().for_each(|lags| lags.note_until(ledger, &self.logs, at));
        self.lost[LossCause::Retention as usize] += to - from;
        ledger.pass(to, Some((LossCause::Retention, at)));
        while from < to {
            let arrivals = ledger.arrivals(&self.logs, from, self.duration);
            let end = arrivals.to.min(to);
            let [first, last] = [from, end - 1].map(|offset| Time(arrivals.of(offset) as i64) + retention);
            self.throughput.add(first, last, Amounts::waiting((from - end) as f64, ledger.record_size));
            from = end;
        }
    }

    pub fn commit(&mut self, commit: &Commit) {
        let mut records = 0;
        for &(partition, offset) in commit.offsets {
            let ledger = &mut self.ledgers[partition.index()];
            records += offset - ledger.committed;
            if offset > ledger.committed || commit.at < Time::ZERO {
                ledger.advanced_at = ledger.advanced_at.max(Some(commit.at));
            }
            ledger.committed = offset;
        }
        if records != 0 {
            self.committed.commit(commit.at, commit.count, commit.every, records as f64);
        }
    }

    /// Adds what a topic that counts was sent up to that moment.
    pub fn supply(&mut self, topic: TopicId, until: Time) {
        let mut from = self.supplied[topic.index()].unwrap_or_else(|| self.resume(topic, Time::ZERO));
        let size = self.logs.plan(topic).record_size as f64;
        while from < until {
            let to = self.logs.next_change(topic, from).min(until);
            let records = self.logs.topic_records(topic, to) - self.logs.topic_records(topic, from);
            self.throughput.add(from, to, Amounts { produced: records, ..Amounts::waiting(records, size) });
            self.committed.add(from, to, records);
            from = to;
        }
        self.supplied[topic.index()] = Some(from);
    }

    /// The topic counts from this moment on. What it got while it did not is lag at once.
    pub fn resume(&mut self, topic: TopicId, at: Time) -> Time {
        let plan = self.logs.plan(topic);
        let known = self.supplied[topic.index()].replace(at);
        let records = self.logs.topic_records(topic, at)
            - known.map_or(-plan.backlog as f64, |until| self.logs.topic_records(topic, until));
        self.throughput.add(at, at, Amounts::waiting(records, plan.record_size as f64));
        self.committed.add(at, at, records);
        at
    }

    /// How far lag is known at that moment. Retention deletes on the second what has left the lag before then.
    pub fn known_until(&self, at: Time) -> Time {
        let expires = self.logs.topics().any(|topic| self.logs.plan(topic).retention.is_some());
        if expires && at < self.duration { Time::from_secs(at.0 / 1_000_000) } else { at }
    }

    /// Works out lag and throughput up to that moment.
    pub fn play(&mut self, until: Time, counts: impl Fn(TopicId) -> bool) {
        for topic in self.logs.topics().filter(|&topic| counts(topic)) {
            self.supply(topic, until);
            if self.logs.plan(topic).retention.is_some() {
                for partition in self.logs.partitions_of(topic, until) {
                    self.expire(partition, self.logs.start(partition, until), until);
                }
            }
        }
        self.throughput.play(until);
        self.committed.play(until);
    }
}

/// The longest that this member's records wait when nothing is wrong, with a batch to spare. One that is overloaded
/// is allowed what an idle one is.
fn normal_wait(worker: &Process, logs: &Logs, at: Time) -> Time {
    let rates = worker.held.iter().map(|&partition| logs.rate(partition, at));
    let (rate, pace) = match worker.pace.handler_per_partition {
        true => (rates.fold(0.0, f64::max), Pace { handlers: 1, ..worker.pace }),
        false => (rates.sum(), worker.pace),
    };
    let (rate, burst) = (if pace.utilisation(rate) < 1.0 { rate } else { 0.0 }, worker.held.len() as f64);
    pace.normal_delay(rate, burst) + pace.steady_batch(rate, burst)
}

/// Of `records` that are finished `each` apart after `start`, how many are finished at that moment or later.
fn finished_from(at: Time, start: f64, each: f64, records: i64) -> i64 {
    let before = at.micros_f64() - start;
    if before <= 0.0 { records } else { records - ((before / each).ceil() as i64 - 1).clamp(0, records) }
}
