//! While the fetcher has records for several polls, each poll is full and takes as long as full ones took before.
//! The fetcher itself goes on as it would, so this changes nothing but the time to play it.

use protocol::client::PassKind;
use trace::{OffsetRange, Order, Time};

use super::conditions::{Conditions, next_poison};
use super::polls::{Reading, SkippedPolls};
use super::profile::Tally;
use crate::cluster::Brokers;
use crate::member::{Consumer, Context, Member, State};

/// Fewer are played as quickly.
const FEWEST_POLLS: i64 = 3;

struct FullPolls {
    began: Time,
    /// Records: of a poll, between two commits, in all, and read so far.
    batch: i64,
    per_commit: i64,
    records: i64,
    done: i64,
    /// Microseconds for each record, and the part of that which is luck.
    each: f64,
    excess: f64,
}

/// `pace` is that of the full polls that were played.
pub fn plan(pace: Tally, conditions: &Conditions, member: &mut Member, cx: &Context) -> Option<SkippedPolls> {
    let Member { application, consumer, .. } = &*member;
    let batch = i64::from(consumer.config.max_poll_records);
    let records = consumer.fetcher.records_before_fresh() / batch * batch;
    if records < FEWEST_POLLS * batch
        // Commits that are no time apart cannot be told from one another.
        || pace.commits > 0 && pace.time.0 < pace.commits
        // Nor can those that are more than the records, as when Spring repeats them.
        || pace.commits > pace.records
        // Retries and counted acks make one poll unlike the next.
        || conditions.failures_to_see > 0
        || application.acks.counted.is_some_and(|(count, _)| count > batch)
        || consumer.poll.pass != PassKind::First
        // The records of a batch are taken to end at an even pace.
        || application.present_pace().per_batch > conditions.resolution.micros_f64()
        || consumer.fetcher.assigned.iter().any(|one| next_poison(one, member, cx).is_some_and(|at| at < one.position + records))
        || Time::from_micros_f64(pace.each() * batch as f64) + conditions.worst >= conditions.harmless
    {
        return None;
    }
    let records = records.min(application.handlers.costs.until_rare() / batch * batch);
    if records == 0 {
        return None;
    }
    let excess = member.application.handlers.costs.draw_excess(records).max(-pace.each());
    let (each, per_commit) = (pace.each() + excess, pace.records / pace.commits.max(1));
    let reading = FullPolls { began: cx.now, batch, per_commit, records, done: 0, each, excess };
    let until = reading.time_of(records);
    let mut polls = SkippedPolls::new(reading, until, each * per_commit as f64, member, cx.now);
    (polls.is_exact, polls.has_batches) = (true, true);
    Some(polls)
}

impl FullPolls {
    /// When this many records are done.
    fn time_of(&self, records: i64) -> Time {
        self.began + Time::from_micros_f64(records as f64 * self.each)
    }

    fn done_by(&self, at: Time) -> i64 {
        ((((at - self.began).micros_f64() + 0.499) / self.each) as i64).min(self.records)
    }

    /// Hands out records until this many are. A leader's next fetch goes out with the poll that took its last record.
    fn take(&mut self, until: i64, consumer: &mut Consumer, into: &mut Vec<OffsetRange>, brokers: Brokers) {
        while self.done < until {
            let records = consumer.fetcher.first_fetch_records().min(until - self.done);
            consumer.poll.mid_fetch = consumer.fetcher.take(records, into).1;
            self.done += records;
            let polled = self.time_of((self.done - 1) / self.batch * self.batch);
            // A full queue takes one round of fetches each time that it has room, and not all at the end.
            if brokers.config.policies.fetch.prefetches && consumer.fetcher.cut_short.is_some() {
                consumer.fetcher.receive(polled, brokers);
            }
            consumer.fetcher.send(polled, brokers);
        }
    }
}

impl Reading for FullPolls {
    fn begin(&self, Member { consumer, .. }: &mut Member, cx: &mut Context) {
        consumer.fetcher.send(cx.now, cx.cluster.brokers(&consumer.config));
    }

    fn read(&mut self, to: Time, Member { application, consumer, .. }: &mut Member, cx: &mut Context) {
        let (before, done, first, config) =
            (self.done, self.done_by(to), cx.effects.ranges.len(), consumer.config.clone());
        if done > before {
            self.take(done, consumer, &mut cx.effects.ranges, cx.cluster.brokers(&config));
            application.handlers.costs.skip(done - before, self.excess * (done - before) as f64);
            cx.report_ranges_from(first, self.time_of(before), self.time_of(done), Order::InTurn);
        }
    }

    fn next_poll(&self, now: Time) -> Time {
        let last = self.done_by(now) / self.batch * self.batch;
        if self.time_of(last) == now { now } else { self.time_of(last + self.batch) }
    }

    fn last_commit(&self, now: Time) -> Time {
        self.time_of(self.done_by(now) / self.per_commit * self.per_commit)
    }

    /// The real handler gets the rest of the batch in hand.
    fn end(&mut self, Member { application, consumer, .. }: &mut Member, cx: &mut Context) {
        let (done, is_between) = (self.done, self.next_poll(cx.now) == cx.now);
        let polls = done / self.batch + i64::from(!is_between);
        let polled = self.time_of((polls - 1).max(0) * self.batch);
        let buffered = consumer.fetcher.has_queued_fetches(consumer.poll.mid_fetch);
        consumer.client.skip_polls((polls - 1).max(0), polled, buffered);
        (consumer.poll.began, consumer.poll.last_pass) = (polled, polled);
        application.state = State::Polling(PassKind::First);
        if !is_between {
            let (mut rest, config) = (std::mem::take(&mut consumer.poll.batch), consumer.config.clone());
            self.take(polls * self.batch, consumer, &mut rest, cx.cluster.brokers(&config));
            application.handlers.push(&rest);
            (consumer.poll.batch, application.state) = (rest, application.start_handler(cx));
            application.handlers.backdate(cx.now - self.time_of(done), cx.now);
        }
    }
}
