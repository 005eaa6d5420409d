//! Decides whether the coming polls can be one step, and for how long.

use std::collections::BTreeSet;

use trace::{CommitMode, Pace, Time};

use super::fetcher::Held;
use super::flow::Flow;
use super::handlers::Layout;
use super::{Consumer, brokers};
use crate::world::World;

/// A backlog is skipped from this many full fetches on. In a smaller one, the order of the partitions shows.
const DEEP: i64 = 4;

/// Longer batches, or rounds of fetches, are always played: there are few of them, and they show in every figure.
const LONGEST_SKIPPED: Time = Time::from_secs(1);
/// The shortest calm that is worth skipping, for a consumer that keeps up and for one that is still behind at its end.
const LONG_CALM: Time = Time::from_secs(60);
const LONG_DRAIN: Time = Time::from_secs(20);

/// Why there is no flow now: the time at which it is worth asking again.
type Later = Time;

impl Consumer<'_> {
    pub(super) fn try_flow(&mut self, world: &mut World) -> bool {
        let undisturbed = self.next_plan <= world.now
            && !self.fetcher.is_seeking()
            && self.handlers.is_clear(world.now, world.scenario.resolution)
            && self.faults.cut_until.is_none()
            && self.next_subscription.is_none()
            && self.stopping.is_none()
            && self.may_flow();
        if !undisturbed {
            return false;
        }
        match self.plan(world) {
            Ok(flow) if self.commits_are_sure(world) => self.enter_flow(flow, world),
            Ok(flow) if self.config.commit == CommitMode::Auto => {
                self.enter_flow(Flow { plays_commits: true, ..flow }, world)
            }
            Ok(_) => self.next_plan = world.now + world.scenario.resolution,
            Err(later) => self.next_plan = later,
        }
        self.flow.is_some()
    }

    fn plan(&mut self, world: &World) -> Result<Flow, Later> {
        let (now, logs) = (world.now, world.logs);
        let depth = if self.behind_since.is_some() { 1 } else { DEEP };
        let (mut rate, mut busiest, mut waiting, mut deep) = (0.0, 0.0, 0, false);
        for held in &self.fetcher.held {
            let (own, lag) = (logs.rate(held.id, now), logs.end(held.id, now) - held.position);
            (rate, busiest, waiting, deep) =
                (rate + own, own.max(busiest), waiting + lag.max(0), deep || lag >= depth * held.chunk);
        }
        let mut pace = self.present_pace();
        if self.handlers.layout() == Layout::PerPartition {
            pace.lanes = (rate / busiest).max(1.0) as u32;
        }
        if world.scenario.resolution == Time::ZERO {
            return Err(Time::NEVER);
        }
        if (rate > 0.0 || waiting > 0) && !self.is_even(world) {
            return Err(if rate > 0.0 { self.next_change(world) } else { now });
        }
        if !self.fetcher.held.iter().all(Held::is_fetchable) {
            return Err(now);
        }
        let mut flow = if deep {
            self.plan_catching_up(&pace, world)?
        } else {
            self.behind_since = None;
            self.plan_keeping_up(&pace, rate, waiting, world)?
        };
        flow.until = flow.until.min(self.next_change(world)).min(self.next_slow_record(&flow, world));
        if flow.until > now + flow.turn { Ok(flow) } else { Err(flow.until) }
    }

    /// Whether records come as they are produced, and costs vary by no more than the resolution.
    fn is_even(&self, world: &World) -> bool {
        let (resolution, brokers) = (world.scenario.resolution, brokers(&self.config, world));
        let costs = &self.handlers.costs;
        let records = self.pool.process_time.constant().map_or(costs.ceiling(), |_| 0.0);
        let batches = self
            .pool
            .batch_time
            .constant()
            .map_or_else(|| self.pool.batch_time.quantile(0.999) * costs.factor, |_| 0.0);
        let mut transactions = self.fetcher.held.iter().filter_map(|held| brokers.transaction_interval(held.id));
        records.max(batches) <= resolution.micros_f64() && transactions.all(|every| every <= resolution)
    }

    /// Whether a barrier would wait noticeably for a batch of this length. A commit's round trip does not count.
    fn is_long(&self, batch: Time, pace: &Pace, world: &World) -> bool {
        let commit = pace.per_batch - self.pool.batch_time.mean() * self.handlers.costs.factor;
        batch - Time::from_micros_f64(commit) > world.scenario.resolution
    }

    /// Long batches may be one step only while the group is calm. The last ones before it is disturbed are played,
    /// so that what comes meets a real batch. Returns until when, if that covers what is `needed`.
    fn coarse_until(&self, batch: Time, needed: Time, world: &World) -> Result<Time, Later> {
        let soon = world.now + batch.min(Time::from_secs(1)).max(Time::from_ms(250));
        if batch > LONGEST_SKIPPED || batch * 4 > self.config.max_poll_interval {
            return Err(soon);
        }
        let calm = world.calm_until().filter(|_| self.resting.is_some()).ok_or(soon)?;
        let until = calm - batch * 10 - Time::from_secs(1);
        if until >= world.now + needed { Ok(until) } else { Err(calm.min(world.now + Time::from_secs(5)).max(soon)) }
    }

    fn plan_keeping_up(&self, pace: &Pace, rate: f64, waiting: i64, world: &World) -> Result<Flow, Later> {
        let (now, resolution, logs, held) = (world.now, world.scenario.resolution, world.logs, &self.fetcher.held);
        let pace = Pace { held_back: self.held_back(world), ..*pace };
        let burst = self.burst(&pace, world);
        let batch = if rate > 0.0 { pace.steady_batch(rate, burst) } else { Time::ZERO };
        // A fetch brings only so much, however fast the application is.
        let round = (pace.round_trip + batch.micros_f64()) / 1e6;
        if pace.held_back > resolution.micros_f64()
            || held.iter().any(|held| logs.rate(held.id, now) * round > held.chunk as f64)
        {
            return Err(now + batch.min(Time::from_secs(1)).max(resolution));
        }
        let coarse = self.is_long(batch, &pace, world);
        let until = if coarse { self.coarse_until(batch, LONG_CALM, world)? } else { Time::NEVER };
        let each = pace.per_record / f64::from(pace.lanes) + pace.per_batch / f64::from(pace.max_batch);
        let normal = if rate > 0.0 { rate * pace.normal_delay(rate, burst).secs_f64() } else { 0.0 };
        let catching_up = Time::from_micros_f64((waiting as f64 - normal) * each / (1.0 - pace.utilisation(rate)));
        if catching_up >= resolution || held.iter().any(|held| logs.end(held.id, now) - held.position > held.chunk) {
            return Err(now + (catching_up - resolution).min(Time::from_secs(2)) / 2);
        }
        let batch_time = self.pool.batch_time.mean() * self.handlers.costs.factor;
        let busy = rate / 1e6 * pace.per_record / f64::from(pace.lanes);
        let turn = (pace.per_batch / (1.0 - busy)).max(pace.round_trip).max(1.0);
        let mut least = pace.round_trip / 2.0 + batch_time + pace.per_record;
        let mut most = least.max(pace.round_trip / 2.0 + batch.micros_f64() - (pace.per_batch - batch_time));
        // Records that come faster than the loop turns wait for the next fetch, and then behind the batch in hand.
        if rate / 1e6 * turn > 1.0 {
            let ahead = if turn > pace.round_trip && !self.config.behaviour.prefetches { turn } else { 0.0 };
            (least, most) = (least + ahead, most + ahead + turn);
        }
        let occupied = (busy + pace.per_batch * (rate / 1e6).min(1.0 / turn)).min(1.0);
        let [least_delay, most_delay, turn, poll_wait] =
            [least, most, turn, occupied * batch.micros_f64() / 2.0].map(Time::from_micros_f64);
        Ok(Flow {
            since: now,
            committed_until: now,
            until,
            least_delay,
            most_delay,
            turn,
            poll_wait,
            coarse,
            plays_commits: false,
            speeds: Vec::new(),
        })
    }

    /// Each round of fetches takes a full chunk from every partition that is behind, and all there is from the rest.
    fn plan_catching_up(&mut self, pace: &Pace, world: &World) -> Result<Flow, Later> {
        let (now, logs, held) = (world.now, world.logs, &self.fetcher.held);
        let lag = |held: &Held| logs.end(held.id, now) - held.position;
        let (deep, shallow): (Vec<&Held>, Vec<&Held>) = held.iter().partition(|held| lag(held) >= held.chunk);
        let per_micro = |held: &Held| logs.rate(held.id, now) / 1e6;
        let (round, batch) = self.round(pace, &deep, shallow.iter().map(|held| per_micro(held)).sum(), world);
        let (round_time, turn) = (Time::from_micros_f64(round), Time::from_micros_f64(batch).max(Time(1)));
        let keeps_up = |held: &&Held| {
            per_micro(held) * round < held.chunk as f64 && held.position >= logs.end(held.id, now - round_time * 3)
        };
        // The first round is played, since it has the oldest records.
        let warm = *self.behind_since.get_or_insert(now) + round_time <= now;
        if !warm || !shallow.iter().all(keeps_up) {
            return Err(now + (round_time / 2).min(Time::from_secs(1)));
        }
        let (mut until, mut speeds, mut backlog, mut total_gain) = (Time::NEVER, vec![0.0; held.len()], 0.0, 0.0);
        for (held, speed) in held.iter().zip(&mut speeds).filter(|(held, _)| lag(held) >= held.chunk) {
            *speed = held.chunk as f64 / round;
            let gain = *speed - per_micro(held);
            (backlog, total_gain) = (backlog + lag(held) as f64, total_gain + gain);
            if gain > 0.0 {
                until = until.min(now + Time::from_micros_f64((lag(held) - held.chunk / 2) as f64 / gain));
            }
            if let Some(retention) = logs.plan(logs.topic_of(held.id)).retention {
                until = until.min(logs.produced_at(held.id, held.position) + retention);
            }
        }
        let coarse = self.is_long(turn, pace, world);
        if coarse {
            let needed = if total_gain > 0.0 { Time::from_micros_f64(backlog / total_gain) } else { Time::NEVER };
            until = until.min(self.coarse_until(round_time.max(turn), needed.min(LONG_DRAIN), world)?);
        }
        let (least_delay, most_delay, poll_wait) = (turn, turn + round_time, turn / 2);
        Ok(Flow {
            since: now,
            committed_until: now,
            until,
            least_delay,
            most_delay,
            turn,
            poll_wait,
            coarse,
            plays_commits: false,
            speeds,
        })
    }

    /// How long a round of fetches and one of its batches take, in microseconds. `others` is the traffic of the
    /// partitions that are not behind, in records a microsecond.
    fn round(&self, pace: &Pace, deep: &[&Held], others: f64, world: &World) -> (f64, f64) {
        let chunks: f64 = deep.iter().map(|held| held.chunk as f64).sum();
        if self.handlers.layout() == Layout::PerPartition {
            let round = deep.iter().map(|held| held.chunk as f64).fold(0.0, f64::max) * pace.per_record;
            return (round.max(pace.round_trip).max(1.0), pace.per_record);
        }
        let (cost, most) = (pace.per_record / f64::from(pace.lanes), f64::from(pace.max_batch));
        let leaders = deep.iter().map(|held| held.leader).collect::<BTreeSet<_>>().len() as f64;
        let solve =
            |work: f64, each: f64| if each * others < 1.0 { work / (1.0 - each * others) } else { f64::INFINITY };
        let each = cost + pace.per_batch / most;
        let mut round = solve(chunks * each, each);
        let mut polls = (chunks + others * round) / most;
        let prefetches = self.config.behaviour.prefetches;
        if leaders == 1.0 && !prefetches && round.is_finite() {
            // With no other broker's records to fill it up, a round's last batch is a short one.
            polls = libm::ceil(polls);
            round = solve(chunks * cost + polls * pace.per_batch, cost);
        }
        let batch = round / polls.max(1.0);
        // A broker's next fetch goes out with the last batch of the one before, and may not be back in time.
        let fetches = (chunks / leaders / self.records_per_fetch(world)).max(1.0);
        let own = round / leaders;
        let cycle = if prefetches {
            fetches * pace.round_trip
        } else {
            own + fetches * (pace.round_trip - batch.min(own)).max(0.0)
        };
        (round.max(cycle).max(1.0), batch)
    }

    fn records_per_fetch(&self, world: &World) -> f64 {
        let size = self.fetcher.held.iter().map(|held| world.logs.plan(world.logs.topic_of(held.id)).record_size).max();
        (self.config.fetch_max_bytes / size.unwrap_or(1).max(1)).max(1) as f64
    }

    /// Records come to a topic's partitions in turn, so neighbouring partitions can get theirs faster than the
    /// handler takes them.
    fn burst(&self, pace: &Pace, world: &World) -> f64 {
        let cost = pace.per_record / f64::from(pace.lanes) / 1e6;
        let piled_up = |pair: &[Held]| {
            let topic = world.logs.topic_of(pair[0].id);
            let apart = f64::from(pair[1].id.0 - pair[0].id.0) / world.logs.topic_rate(topic, world.now);
            if topic == world.logs.topic_of(pair[1].id) { (1.0 - apart / cost).max(0.0) } else { 1.0 }
        };
        1.0 + self.fetcher.held.windows(2).map(piled_up).sum::<f64>()
    }

    /// How long a broker holds a fetch for `fetch.min.bytes`, in microseconds.
    fn held_back(&self, world: &World) -> f64 {
        let size = |held: &Held| world.logs.plan(world.logs.topic_of(held.id)).record_size as f64;
        if self.fetcher.held.iter().all(|held| size(held) >= self.config.fetch_min_bytes as f64) {
            return 0.0;
        }
        let bytes: f64 =
            self.fetcher.held.iter().map(|held| world.logs.rate(held.id, world.now) / 1e6 * size(held)).sum();
        let leaders = self.fetcher.held.len().min(world.scenario.broker.count as usize) as f64;
        if bytes > 0.0 {
            (self.config.fetch_min_bytes as f64 * leaders / bytes).min(self.config.fetch_max_wait.micros_f64())
        } else {
            0.0
        }
    }

    /// When the traffic of one of its partitions next changes.
    fn next_change(&self, world: &World) -> Time {
        let topics =
            self.fetcher.held.chunk_by(|one, next| world.logs.topic_of(one.id) == world.logs.topic_of(next.id));
        topics
            .map(|held| world.logs.next_change(world.logs.topic_of(held[0].id), world.now))
            .min()
            .unwrap_or(Time::NEVER)
    }

    /// When it reaches a poison record, or one from the tail of its costs.
    fn next_slow_record(&self, flow: &Flow, world: &World) -> Time {
        let (mut first, mut total_speed) = (Time::NEVER, 0.0);
        for (slot, held) in self.fetcher.held.iter().enumerate() {
            let speed = flow.speeds.get(slot).copied().filter(|&speed| speed > 0.0);
            total_speed += speed.unwrap_or_else(|| world.logs.rate(held.id, world.now) / 1e6);
            if let Some((&(_, offset), _)) = world.poisons.range((held.id, held.position)..(held.id, i64::MAX)).next() {
                let reached = speed.map(|speed| world.now + Time(((offset - held.position) as f64 / speed) as i64));
                first = first.min(reached.unwrap_or_else(|| world.logs.produced_at(held.id, offset)));
            }
        }
        if total_speed > 0.0 {
            first.min(world.now + Time::from_micros_f64(self.handlers.costs.ordinary_left as f64 / total_speed))
        } else {
            first
        }
    }
}
