//! A member with a deep backlog goes on at the pace of the rounds of fetches that it has just played. Each round takes
//! a full fetch from every partition that has that much, and all there is from the rest.

use trace::{CommitMode, Offset, OffsetRange, Order, PartitionId, Quantiles, Time};

use super::calm::Calm;
use super::conditions::Conditions;
use super::polls::{Reading, SkippedPolls};
use super::profile::Tally;
use crate::member::{AssignedPartition, Context, Member};

/// The order of the partitions in a round shows in the delays, unless it is this short or the backlog this many deep.
const SHORT_ROUND: Time = Time::from_secs(1);
const MANY_ROUNDS: i64 = 12;
/// Rounds with waits or short batches in them differ, so this many are measured.
const UNEVEN_ROUNDS: i64 = 8;
/// This many rounds are played before a disturbance.
const LEAD: i64 = 3;
/// Going back to real fetches loses a round trip and part of a record, which fewer are not worth.
const FEWEST_ROUNDS: i64 = 8;
/// With workers it also loses how far each of them was, and fewer records than this are quickly played.
const FEWEST_FOR_WORKERS: f64 = 5_000.0;

/// Measures whole rounds, from one fetch of a partition to a later one.
#[derive(Default)]
pub struct Rounds {
    last_fetch: Option<(PartitionId, Offset)>,
    start: Tally,
    /// The records of the first round.
    records: i64,
    /// How many partitions were deep then, and the sum of their positions. `None` until a round is a usual one.
    deep: Option<(usize, Offset)>,
}

/// What was measured of some rounds.
pub struct Pace {
    all: Tally,
    /// The records of the deep partitions, unless the handler never waited and so takes whatever the rest leave time for.
    deep: Option<i64>,
}

struct Backlog {
    began: Time,
    since: Time,
    /// For each assigned partition, the records a microsecond at which its backlog is read, or 0 if it has none.
    speeds: Vec<f64>,
    /// Of the partitions that have none.
    delays: Quantiles,
}

/// The records that rounds of fetches have yet to get through. A client that fetches ahead has its own queue besides.
fn lag(one: &AssignedPartition, member: &Member, cx: &Context) -> i64 {
    let next = if member.consumer.config.policies.fetch.prefetches { one.fetched } else { one.position };
    cx.cluster.logs.end(one.id, cx.now) - next
}

/// Whether the next fetch of this partition is a full one.
fn is_deep(one: &AssignedPartition, member: &Member, cx: &Context) -> bool {
    lag(one, member, cx) >= one.fetch_limit
}

impl Rounds {
    /// Looks at a poll, and gives the pace of the rounds so far once they are enough. `full` is that of full polls.
    pub fn watch(&mut self, totals: Tally, full: Option<Tally>, member: &Member, cx: &Context) -> Option<Pace> {
        let (assigned, fetch) = (&member.consumer.fetcher.assigned, member.consumer.fetcher.cut_short);
        let last = std::mem::replace(&mut self.last_fetch, fetch);
        let (all, goes_on) = (totals - self.start, last.zip(fetch).is_some_and(|(last, fetch)| last.0 == fetch.0));
        if fetch.is_none() || fetch == last || goes_on && all.records < self.records {
            return None;
        }
        if goes_on && full.is_some_and(|full| (all.each() - full.each()).abs() < full.each() / 1e3) {
            return Some(Pace { all, deep: None });
        }
        let (deep, shallow): (Vec<&AssignedPartition>, Vec<_>) =
            assigned.iter().partition(|one| is_deep(one, member, cx));
        let (count, read) = (deep.len(), deep.iter().map(|one| one.position).sum::<i64>());
        if let Some((_, before)) = self.deep.filter(|first| goes_on && first.0 == count) {
            if all.records < UNEVEN_ROUNDS * self.records {
                return None;
            }
            // The rounds are like those to come only if the other partitions gave what they got, to within a round.
            let came =
                shallow.iter().map(|one| cx.cluster.logs.rate(one.id, cx.now)).sum::<f64>() * all.time.secs_f64();
            let queued = if member.application.is_inline() {
                0
            } else {
                member.application.pool.queue + member.consumer.config.max_poll_records
            };
            if ((all.records - read + before) as f64 - came).abs() <= came / UNEVEN_ROUNDS as f64 + f64::from(queued) {
                return Some(Pace { all, deep: (queued == 0).then_some(read - before) });
            }
        }
        let records = assigned.iter().map(|one| lag(one, member, cx).clamp(0, one.fetch_limit)).sum();
        *self = Self { last_fetch: fetch, start: totals, records, deep: goes_on.then_some((count, read)) };
        None
    }
}

pub fn plan(
    Pace { all: rounds, deep }: Pace,
    conditions: &Conditions,
    (calm, skips_heartbeats): (&Calm, bool),
    member: &Member,
    cx: &Context,
) -> Option<SkippedPolls> {
    let (now, logs, assigned) = (cx.now, cx.cluster.logs, &member.consumer.fetcher.assigned);
    let (rate, is_deep) =
        (|one: &AssignedPartition| logs.rate(one.id, now) / 1e6, |one: &&AssignedPartition| is_deep(one, member, cx));
    let spare = deep.map_or_else(
        || 1.0 / rounds.each() - assigned.iter().filter(|one| !is_deep(one)).map(rate).sum::<f64>(),
        |deep| deep as f64 / rounds.records as f64 / rounds.each(),
    );
    let micros = assigned.iter().filter(is_deep).map(|one| one.fetch_limit).sum::<i64>() as f64 / spare;
    let round = Time::from_micros_f64(micros);
    let (config, handlers) = (&member.consumer.config, &member.application.handlers);
    let batch = Time::from_micros_f64(rounds.each() * f64::from(config.max_poll_records)).min(round);
    let is_poisoned = handlers.unfinished().any(|&range| handlers.first_played(range, cx.cluster).is_some());
    let is_shallow = assigned.iter().all(|one| lag(one, member, cx) < MANY_ROUNDS * one.fetch_limit);
    if round == Time::ZERO
        || is_poisoned
        || rounds.given_up < conditions.failures_to_see
        // Leaders then get even turns, and partitions do not.
        || assigned.iter().filter(is_deep).count() as u64 * config.max_partition_fetch_bytes > config.fetch_max_bytes
        // What a client has fetched ahead is safe from retention, and would not be when it is fetched again.
        || config.policies.fetch.prefetches && conditions.retention < Time::NEVER
        // A client that waits behind its own long polls would lose their phase.
        || config.policies.fetch.refills_singly && deep.is_some() && !assigned.iter().all(|one| is_deep(&one))
        // Workers that wait for a loop of commits and fetches can fall into more than one rhythm.
        || config.commit == CommitMode::Sync && !member.application.is_inline() && member.application.handlers.waiting == 0
        || batch + conditions.worst >= conditions.harmless
        || round > SHORT_ROUND && is_shallow
        || batch > calm.resolution && !skips_heartbeats
    {
        return None;
    }
    // What was fetched ahead is fetched again in another order, which has to pass too.
    let lead = round * LEAD
        + Time::from_micros_f64(2.0 * member.consumer.fetcher.records_before_fresh() as f64 * rounds.each());
    let (mut until, mut speeds) = (calm.until(now) - lead, vec![0.0; assigned.len()]);
    for (one, speed) in assigned.iter().zip(&mut speeds) {
        if is_deep(&one) {
            *speed = one.fetch_limit as f64 / micros;
            let left = if round > SHORT_ROUND { LEAD } else { 1 };
            let last_fetch = (lag(one, member, cx) - left * one.fetch_limit) as f64 / (*speed - rate(one)).max(0.0);
            until = until
                .min(now + Time::from_micros_f64(last_fetch))
                .min(logs.produced_at(one.id, one.position) + conditions.retention);
        } else if rate(one) * micros >= one.fetch_limit as f64
            || lag(one, member, cx) as f64 > 1.0 + rate(one) * micros * LEAD as f64
        {
            return None;
        }
    }
    until = until.min(conditions.horizon(&speeds, round * LEAD, member, cx));
    // Whole rounds leave the later fetches as full as they would have been.
    until = now + Time::from_micros_f64(((until - now).micros_f64() / micros).floor() * micros);
    // The other partitions' records wait for their turn, and in the queue of a client that fetches ahead.
    let produced = assigned.iter().filter(|one| !is_deep(one)).map(|one| logs.produced_at(one.id, one.position));
    let least = batch + (now - round - produced.min().unwrap_or(now)).max(Time::ZERO);
    let reading = Backlog { began: now, since: now, speeds, delays: Quantiles::even(least, least + round) };
    let commit_every = rounds.each() * rounds.records as f64 / rounds.commits as f64;
    let mut polls = SkippedPolls::new(reading, until, commit_every, member, now).counting_acks(rounds.each(), member);
    let interval = config.auto_commit_interval;
    let are_equal = deep.is_none() && !conditions.is_random;
    polls.poll_wait = if are_equal { Time::ZERO.next_on_grid(batch, interval) - interval } else { batch / 2 };
    polls.needs_calm = batch > calm.resolution;
    let is_worth = member.application.is_inline() || (until - now).micros_f64() >= FEWEST_FOR_WORKERS * rounds.each();
    (until > now + round * FEWEST_ROUNDS && is_worth).then_some(polls)
}

impl Reading for Backlog {
    fn read(&mut self, to: Time, Member { application, consumer, .. }: &mut Member, cx: &mut Context) {
        let (since, logs, mut shallow) = (self.since, cx.cluster.logs, Vec::new());
        self.since = since.max(to);
        for (one, &speed) in consumer.fetcher.assigned.iter_mut().zip(&self.speeds) {
            // Counted from the start, so that frequent reports lose no part of a record. A partition with no backlog
            // gets what comes, and stays as far behind as it is.
            let read_by = |at: Time| {
                if speed > 0.0 {
                    (speed * (at + Time(1) - self.began).micros_f64()) as i64
                } else {
                    logs.end(one.id, at)
                }
            };
            let range = OffsetRange {
                partition: one.id,
                from: one.position,
                to: one.position + read_by(self.since) - read_by(since),
            };
            one.move_to(range.to);
            application.handlers.costs.skip(range.records(), 0.0);
            if range.records() > 0 && speed > 0.0 {
                consumer.fetcher.lag_max = consumer.fetcher.lag_max.max(logs.end(one.id, to) - range.to);
                cx.report_work(since, to, &[range], Order::InTurn);
            } else if range.records() > 0 {
                shallow.push(range);
            }
        }
        if !shallow.is_empty() {
            cx.report_work(since, to, &shallow, Order::AsProduced(self.delays));
        }
    }
}
