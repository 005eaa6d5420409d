//! Decides whether a member's coming polls can be one step, and for how long.

use protocol::Coordinator;
use trace::{CommitMode, Offset, OffsetRange, Time};

use super::calm::Calm;
use super::load::{LONGEST_SKIPPED, Later, Load};
use super::polls::{SkippedPolls, commit_refusal, commits_would_succeed, polls_are_alike};
use super::{catching_up, keeping_up};
use crate::member::{AssignedPartition, Context, Member};

/// Fewer are not worth a plan, and a backlog read at an even speed is rounded down to whole records.
const FEWEST_RECORDS: f64 = 20.0;
/// So many refused commits are played. Where the sample is cut then moves its result by about a percent.
const SAMPLED_REFUSALS: u32 = 200;

/// What is remembered between two attempts.
#[derive(Debug, Default)]
pub struct Planner {
    not_before: Time,
    first_round_ends: Option<Time>,
    sample: Option<Sample>,
}

/// The client refuses commits in the middle of a rebalance. They take no round trip, so the loop turns as often as
/// fetches come back. That is measured on polls that are played, and carried over those that are skipped.
#[derive(Clone, Copy, Debug)]
struct Sample {
    records_before: i64,
    refused: u32,
}

impl Planner {
    #[inline]
    pub fn plan(
        &mut self,
        member: &Member,
        skips_heartbeats: bool,
        coordinator: &mut Coordinator,
        calm: &Calm,
        cx: &Context,
    ) -> Option<SkippedPolls> {
        let (now, Member { application, consumer, .. }) = (cx.now, member);
        let undisturbed = self.not_before <= now
            && calm.resolution > Time::ZERO
            && !consumer.fetcher.lacks_positions()
            && application.handlers.is_clear(now)
            && consumer.connection.down_until.is_none()
            && application.next_subscription.is_none()
            && application.stopping.is_none()
            && application.handlers.costs.ordinary_left as f64 >= FEWEST_RECORDS
            && polls_are_alike(member);
        if !undisturbed {
            return None;
        }
        let (sample, load) = (self.sample.take(), Load::of(member, skips_heartbeats, calm, cx));
        self.not_before = match self.plan_reading(&load, cx).and_then(|polls| self.with_refusals(polls, sample, &load))
        {
            Ok(polls) if commits_would_succeed(member, coordinator, now) => return Some(polls),
            Ok(polls) if consumer.config.commit == CommitMode::Auto && !consumer.client.owes_auto_commit(now) => {
                return Some(SkippedPolls { plays_commits: true, ..polls });
            }
            Ok(_) => now + calm.resolution,
            Err(later) => later,
        };
        None
    }

    fn plan_reading(&mut self, load: &Load, cx: &Context) -> Result<SkippedPolls, Later> {
        let now = load.now;
        if (load.rate > 0.0 || load.waiting > 0) && !is_even(load, cx) {
            return Err(if load.rate > 0.0 { next_rate_change(load) } else { now });
        }
        if !load.assigned().iter().all(AssignedPartition::is_fetchable) {
            return Err(now);
        }
        let mut polls = if load.deep || load.time_to_catch_up >= load.resolution {
            let caught_up = Some(load.time_to_catch_up).filter(|&length| length > Time::ZERO).unwrap_or(Time::NEVER);
            catching_up::plan(load, &mut self.first_round_ends).map_err(|later| later.min(now + caught_up))?
        } else {
            self.first_round_ends = None;
            keeping_up::plan(load)?
        };
        polls.until = polls.until.min(next_rate_change(load)).min(next_slow_record(&polls, load, cx));
        let behind = polls.speeds.iter().filter(|&&speed| speed > 0.0);
        let records = behind.clone().sum::<f64>() * (polls.until - now).micros_f64();
        let worthwhile = polls.until > now + polls.turn && records >= FEWEST_RECORDS * behind.count() as f64;
        if worthwhile { Ok(polls) } else { Err(polls.until.min(now + LONGEST_SKIPPED)) }
    }

    pub fn count_refused_commit(&mut self) {
        self.sample.iter_mut().for_each(|sample| sample.refused += 1);
    }

    /// The plan with its share of refused commits, once that is known. A backlog is played: its batches are few.
    fn with_refusals(
        &mut self,
        polls: SkippedPolls,
        sample: Option<Sample>,
        load: &Load,
    ) -> Result<SkippedPolls, Later> {
        if commit_refusal(load.member).is_none() {
            return Ok(polls);
        }
        if polls.speeds.is_empty() {
            let read = load.assigned().iter().map(|one| one.position).sum();
            let sample = sample.unwrap_or(Sample { records_before: read, refused: 0 });
            if sample.refused >= SAMPLED_REFUSALS && read > sample.records_before {
                let each = f64::from(sample.refused) / (read - sample.records_before) as f64;
                return Ok(SkippedPolls { refusals: Some(each), ..polls });
            }
            self.sample = Some(sample);
        }
        Err(load.now + load.resolution)
    }
}

/// Whether records come as they are produced, and costs vary by no more than the resolution.
fn is_even(load: &Load, cx: &Context) -> bool {
    let (Member { application, consumer, .. }, resolution) = (load.member, load.resolution);
    let (pool, costs, brokers) = (application.pool, &application.handlers.costs, cx.cluster.brokers(&consumer.config));
    let records = pool.process_time.constant().map_or(costs.ceiling(), |_| 0.0);
    let batches = pool.batch_time.constant().map_or_else(|| pool.batch_time.quantile(0.999) * costs.factor, |_| 0.0);
    let mut transactions = load.assigned().iter().filter_map(|one| brokers.transaction_interval(one.id));
    // Otherwise even a backlog may not fill a fetch, which then waits for `fetch.max.wait.ms`.
    let fills_fetches = consumer.config.fetch_min_bytes <= consumer.config.max_partition_fetch_bytes;
    fills_fetches && records.max(batches) <= resolution.micros_f64() && transactions.all(|every| every <= resolution)
}

fn next_rate_change(load: &Load) -> Time {
    let logs = load.logs;
    let topics = load.assigned().chunk_by(|one, next| logs.topic_of(one.id) == logs.topic_of(next.id));
    topics.map(|same| logs.next_change(logs.topic_of(same[0].id), load.now)).min().unwrap_or(Time::NEVER)
}

/// When the member reaches a poison record, or one from the tail of its costs.
fn next_slow_record(polls: &SkippedPolls, load: &Load, cx: &Context) -> Time {
    let (now, mut first, mut total_speed) = (load.now, Time::NEVER, 0.0);
    for (slot, one) in load.assigned().iter().enumerate() {
        let speed = polls.speeds.get(slot).copied().filter(|&speed| speed > 0.0);
        total_speed += speed.unwrap_or_else(|| load.logs.rate(one.id, now) / 1e6);
        if let Some((offset, _)) =
            cx.cluster.first_poison(OffsetRange { partition: one.id, from: one.position, to: Offset::MAX })
        {
            let reached = speed.map(|speed| now + Time(((offset - one.position) as f64 / speed) as i64));
            first = first.min(reached.unwrap_or_else(|| load.logs.produced_at(one.id, offset)));
        }
    }
    let ordinary = load.member.application.handlers.costs.ordinary_left as f64;
    if total_speed > 0.0 { first.min(now + Time::from_micros_f64(ordinary / total_speed)) } else { first }
}
