//! Decides whether the coming polls can be one step, and for how long.

use trace::{Pace, Time};

use super::fetcher::Held;
use super::flow::Flow;
use super::handlers::Layout;
use super::{Consumer, brokers};
use crate::world::World;

/// A partition is deeply behind from this many full fetches on. The last few are played, since their order shows.
const DEEP: i64 = 4;
const PLAYED: i64 = 2;

/// Why there is no flow now: the time at which it is worth asking again.
type Later = Time;

impl Consumer<'_> {
    pub(super) fn try_flow(&mut self, world: &mut World) -> bool {
        let undisturbed = self.next_plan <= world.now
            && !self.fetcher.is_seeking()
            && self.handlers.is_clear()
            && self.faults.cut_until.is_none()
            && self.next_subscription.is_none()
            && self.stopping.is_none();
        if !undisturbed {
            return false;
        }
        match self.plan(world) {
            Ok(flow) if self.may_flow(world) => {
                self.fetcher.forget_fetches();
                self.fetcher.held.iter_mut().for_each(|held| held.fresh = false);
                self.batch.clear();
                (self.flow, self.mid_chunk, self.uncommitted) = (Some(flow), false, false);
            }
            Ok(_) => self.next_plan = world.now + world.scenario.resolution,
            Err(later) => self.next_plan = later,
        }
        self.flow.is_some()
    }

    fn plan(&mut self, world: &World) -> Result<Flow, Later> {
        let (now, resolution, logs) = (world.now, world.scenario.resolution, world.logs);
        let next_change = self.next_change(world);
        let rate: f64 = self.fetcher.held.iter().map(|held| logs.rate(held.id, now)).sum();
        let mut pace = self.present_pace();
        if self.handlers.layout() == Layout::PerPartition {
            let busiest = self.fetcher.held.iter().map(|held| logs.rate(held.id, now)).fold(0.0, f64::max);
            pace.lanes = (rate / busiest).max(1.0) as u32;
        }
        let lag = |held: &Held| logs.end(held.id, now) - held.position;
        let idle = rate == 0.0 && self.fetcher.held.iter().all(|held| lag(held) <= 0);
        if resolution == Time::ZERO || !(idle || self.is_even(world)) {
            return Err(if rate > 0.0 || resolution == Time::ZERO { next_change } else { now });
        }
        if !self.fetcher.held.iter().all(Held::is_fetchable) {
            return Err(now);
        }
        let mut flow = if self.fetcher.held.iter().any(|held| lag(held) >= DEEP * held.chunk) {
            self.plan_catching_up(&pace, world)?
        } else {
            self.behind_since = None;
            self.plan_keeping_up(&pace, rate, world)?
        };
        flow.until = flow.until.min(next_change).min(self.next_slow_record(&flow, world));
        if flow.until > now + flow.turn { Ok(flow) } else { Err(flow.until) }
    }

    /// Whether records come as they are produced, and no ordinary one takes long.
    fn is_even(&self, world: &World) -> bool {
        let (resolution, brokers) = (world.scenario.resolution, brokers(&self.config, world));
        let batch_time = self.pool.batch_time.quantile(0.999) * self.handlers.costs.factor;
        let mut transactions = self.fetcher.held.iter().filter_map(|held| brokers.transaction_interval(held.id));
        self.handlers.costs.ceiling().max(batch_time) <= resolution.micros_f64()
            && transactions.all(|every| every <= resolution)
    }

    fn plan_keeping_up(&self, pace: &Pace, rate: f64, world: &World) -> Result<Flow, Later> {
        let (now, resolution, logs, held) = (world.now, world.scenario.resolution, world.logs, &self.fetcher.held);
        let pace = Pace { held_back: self.held_back(world), ..*pace };
        let burst = self.burst(&pace, world);
        let batch = if rate > 0.0 { pace.steady_batch(rate, burst) } else { Time::ZERO };
        // A fetch brings only so much, however fast the application is.
        let starved = held
            .iter()
            .any(|held| logs.rate(held.id, now) * (pace.round_trip + batch.micros_f64()) / 1e6 > held.chunk as f64);
        if batch > resolution || pace.held_back > resolution.micros_f64() || starved {
            return Err(now + batch.min(Time::from_secs(1)).max(resolution));
        }
        let oldest = now - pace.normal_delay(rate, burst);
        if held.iter().any(|held| held.position < logs.end(held.id, oldest.max(Time::ZERO))) {
            return Err(now);
        }
        let least_delay = Time::from_micros_f64(pace.round_trip / 2.0 + pace.per_record)
            + Time::from_micros_f64(self.pool.batch_time.mean());
        let busy = rate / 1e6 * pace.per_record / f64::from(pace.lanes);
        let turn = Time::from_micros_f64((pace.per_batch / (1.0 - busy)).max(pace.round_trip)).max(Time(1));
        // A record waits for the next fetch only if records come faster than fetches do.
        let queued = if rate * turn.secs_f64() > 1.0 { turn } else { Time::ZERO };
        let most_delay = least_delay.max(Time::from_micros_f64(pace.round_trip / 2.0) + batch) + queued;
        Ok(Flow {
            since: now,
            committed_until: now,
            until: Time::NEVER,
            least_delay,
            most_delay,
            turn,
            speeds: Vec::new(),
        })
    }

    /// Each round of fetches takes a full chunk from every partition that is behind, and all there is from the rest.
    fn plan_catching_up(&mut self, pace: &Pace, world: &World) -> Result<Flow, Later> {
        let (now, logs, held) = (world.now, world.logs, &self.fetcher.held);
        let cost = pace.per_record / f64::from(pace.lanes);
        let batch =
            pace.per_batch + cost * f64::from(pace.max_batch).min(held.iter().map(|held| held.chunk as f64).sum());
        if batch > world.scenario.resolution.micros_f64() {
            return Err(now + Time::from_secs(1));
        }
        let lag = |held: &Held| logs.end(held.id, now) - held.position;
        let deep = || held.iter().filter(|held| lag(held) >= DEEP * held.chunk);
        let shallow = || held.iter().filter(|held| lag(held) < DEEP * held.chunk);
        let chunks: f64 = deep().map(|held| held.chunk as f64).sum();
        let each = cost + pace.per_batch / f64::from(pace.max_batch);
        let spare = 1.0 - each * shallow().map(|held| logs.rate(held.id, now) / 1e6).sum::<f64>();
        let mut round = chunks * each / spare;
        if self.handlers.layout() == Layout::PerPartition {
            round = deep().map(|held| held.chunk as f64).fold(0.0, f64::max) * pace.per_record;
        }
        // A broker's next fetch goes out with the last batch of the one before, and may not be back in time.
        let mut leaders: Vec<usize> = deep().map(|held| held.leader).collect();
        leaders.sort_unstable();
        leaders.dedup();
        let per_leader = chunks * each / leaders.len() as f64;
        let fetches = (chunks / leaders.len() as f64 / self.records_per_fetch(world)).max(1.0);
        round = round.max(per_leader + fetches * (pace.round_trip - batch.min(per_leader)).max(0.0)).max(1.0);
        let round_time = Time::from_micros_f64(round);
        let keeps_up = |held: &Held| {
            logs.rate(held.id, now) / 1e6 * round < held.chunk as f64
                && held.position >= logs.end(held.id, now - round_time * 3)
        };
        // The first rounds are played, since they have the oldest records.
        let warm = *self.behind_since.get_or_insert(now) + round_time * 2 <= now;
        if spare <= 0.0 || !warm || !shallow().all(keeps_up) {
            return Err(now + Time::from_micros_f64(batch.max(round / 2.0)).min(Time::from_secs(1)));
        }
        let (mut until, mut speeds) = (Time::NEVER, vec![0.0; held.len()]);
        for (held, speed) in held.iter().zip(&mut speeds).filter(|(held, _)| lag(held) >= DEEP * held.chunk) {
            *speed = held.chunk as f64 / round;
            let gain = *speed - logs.rate(held.id, now) / 1e6;
            if gain > 0.0 {
                until = until.min(now + Time::from_micros_f64((lag(held) - PLAYED * held.chunk) as f64 / gain));
            }
            if logs.plan(logs.topic_of(held.id)).retention.is_some() {
                // Retention deletes no faster than the topic's highest rate, and must not overtake the position.
                let safe = logs.produced_at(held.id, held.position)
                    + logs.plan(logs.topic_of(held.id)).retention.unwrap_or_default();
                until = until.min(safe);
            }
        }
        let (least_delay, turn) = (Time::from_micros_f64(batch), Time::from_micros_f64(batch).max(Time(1)));
        Ok(Flow {
            since: now,
            committed_until: now,
            until,
            least_delay,
            most_delay: least_delay + round_time,
            turn,
            speeds,
        })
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
