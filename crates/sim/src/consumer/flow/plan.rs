//! Decides whether the coming polls can be one step, and for how long.

use trace::{CommitMode, Pace, Time};

use super::Flow;
use crate::consumer::fetcher::Held;
use crate::consumer::handlers::Layout;
use crate::consumer::{Consumer, brokers};
use crate::world::World;

/// Longer batches, or rounds of fetches, are always played: there are few of them, and they show in every figure.
const LONGEST_SKIPPED: Time = Time::from_secs(1);
/// Fewer are not worth a plan, and a backlog read at an even speed is rounded down to whole records.
const FEWEST_RECORDS: f64 = 20.0;

/// Why there is no flow now: the time at which it is worth asking again.
pub(super) type Later = Time;

/// What a consumer has to do, and how fast it does it.
pub(super) struct Load {
    pub pace: Pace,
    /// Records a second, and how many can come together.
    pub rate: f64,
    pub burst: f64,
    pub waiting: i64,
    /// Some partition has a full fetch waiting.
    pub deep: bool,
    /// How many records wait when nothing is wrong.
    pub normal_lag: f64,
    /// Zero if it never will.
    pub time_to_catch_up: Time,
}

impl Held {
    pub(super) fn lag(&self, world: &World) -> i64 {
        (world.logs.end(self.id, world.now) - self.position).max(0)
    }
}

impl Consumer<'_> {
    pub fn try_flow(&mut self, world: &mut World) -> bool {
        let undisturbed = self.planning.not_before <= world.now
            && !self.fetcher.is_seeking()
            && self.handlers.is_clear(world.now, world.scenario.resolution)
            && self.faults.cut_until.is_none()
            && self.next_subscription.is_none()
            && self.stopping.is_none()
            && self.handlers.costs.ordinary_left as f64 >= FEWEST_RECORDS
            && self.may_flow();
        if !undisturbed {
            return false;
        }
        let sample = self.planning.sample.take();
        match self.plan(world).and_then(|flow| self.with_refusals(flow, sample, world)) {
            Ok(flow) if self.commits_are_sure(world) => self.enter_flow(flow, world),
            Ok(flow) if self.config.commit == CommitMode::Auto && !self.client.owes_auto_commit(world.now) => {
                self.enter_flow(Flow { plays_commits: true, ..flow }, world)
            }
            Ok(_) => self.planning.not_before = world.now + world.scenario.resolution,
            Err(later) => self.planning.not_before = later,
        }
        self.flow.is_some()
    }

    fn plan(&mut self, world: &World) -> Result<Flow, Later> {
        let now = world.now;
        if world.scenario.resolution == Time::ZERO {
            return Err(Time::NEVER);
        }
        let load = self.load(world);
        if (load.rate > 0.0 || load.waiting > 0) && !self.is_even(world) {
            return Err(if load.rate > 0.0 { self.next_change(world) } else { now });
        }
        if !self.fetcher.held.iter().all(Held::is_fetchable) {
            return Err(now);
        }
        let mut flow = if load.deep || load.time_to_catch_up >= world.scenario.resolution {
            let caught_up = Some(load.time_to_catch_up).filter(|&length| length > Time::ZERO).unwrap_or(Time::NEVER);
            self.plan_catching_up(&load, world).map_err(|later| later.min(now + caught_up))?
        } else {
            self.planning.first_round_ends = None;
            self.plan_keeping_up(&load, world)?
        };
        flow.until = flow.until.min(self.next_change(world)).min(self.next_slow_record(&flow, world));
        let behind = flow.speeds.iter().filter(|&&speed| speed > 0.0);
        let records = behind.clone().sum::<f64>() * (flow.until - now).micros_f64();
        let worthwhile = flow.until > now + flow.turn && records >= FEWEST_RECORDS * behind.count() as f64;
        if worthwhile { Ok(flow) } else { Err(flow.until.min(now + LONGEST_SKIPPED)) }
    }

    fn load(&self, world: &World) -> Load {
        let (mut rate, mut busiest, mut waiting, mut deep) = (0.0, 0.0, 0, false);
        for held in &self.fetcher.held {
            let (own, lag) = (world.logs.rate(held.id, world.now), held.lag(world));
            (rate, busiest, waiting, deep) = (rate + own, own.max(busiest), waiting + lag, deep || lag >= held.chunk);
        }
        let mut pace = Pace { held_back: self.held_back(world), ..self.present_pace() };
        if self.handlers.layout() == Layout::PerPartition {
            pace.lanes = (rate / busiest).max(1.0) as u32;
        }
        let (burst, spare) = (self.burst(&pace, world), 1.0 - pace.utilisation(rate));
        let normal_lag = if rate > 0.0 { rate * pace.normal_delay(rate, burst).secs_f64() } else { 0.0 };
        let excess = if spare > 0.0 { (waiting as f64 - normal_lag) / spare } else { 0.0 };
        Load {
            pace,
            rate,
            burst,
            waiting,
            deep,
            normal_lag,
            time_to_catch_up: Time::from_micros_f64(excess * pace.each()),
        }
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
        // Otherwise even a backlog may not fill a fetch, which then waits for `fetch.max.wait.ms`.
        let fills_fetches = self.config.fetch_min_bytes <= self.config.max_partition_fetch_bytes;
        fills_fetches
            && records.max(batches) <= resolution.micros_f64()
            && transactions.all(|every| every <= resolution)
    }

    /// Whether a barrier would wait noticeably for a batch of this length. A commit's round trip does not count.
    pub(super) fn is_long(&self, batch: Time, pace: &Pace, world: &World) -> bool {
        let commit = pace.per_batch - self.pool.batch_time.mean() * self.handlers.costs.factor;
        batch - Time::from_micros_f64(commit) > world.scenario.resolution
    }

    /// Long batches may be one step only while the consumer rests. The last ones before a landmark are played,
    /// so that what comes meets a real batch. Returns until when, if that covers what is `needed`.
    pub(super) fn coarse_until(&self, batch: Time, needed: Time, world: &World) -> Result<Time, Later> {
        let soon = world.now + batch.min(Time::from_secs(1)).max(Time::from_ms(250));
        if batch > LONGEST_SKIPPED || batch * 4 > self.config.max_poll_interval {
            return Err(soon);
        }
        let calm = self.resting.as_ref().map(|_| world.next_landmark()).ok_or(soon)?;
        let until = calm - batch * 10 - Time::from_secs(1);
        if until >= world.now + needed { Ok(until) } else { Err(calm.min(world.now + Time::from_secs(5)).max(soon)) }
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
        if self.config.fetch_min_bytes <= 1
            || self.fetcher.held.iter().all(|held| size(held) >= self.config.fetch_min_bytes as f64)
        {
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
