//! A consumer that is behind reads each partition's backlog at an even speed.

use std::collections::BTreeSet;

use trace::{Pace, Time};

use super::Flow;
use super::plan::{Later, Load};
use crate::consumer::Consumer;
use crate::consumer::fetcher::Held;
use crate::consumer::handlers::Layout;
use crate::world::World;

/// The shortest calm for which long batches are worth skipping, if the backlog outlasts it.
const LONG_DRAIN: Time = Time::from_secs(20);

impl Consumer<'_> {
    pub(super) fn plan_catching_up(&mut self, load: &Load, world: &World) -> Result<Flow, Later> {
        // The first round of fetches is played: it has the oldest records, and the order of its partitions shows.
        let first_round = || self.fetcher.held.iter().map(|held| held.lag(world).min(held.chunk)).sum::<i64>() as f64;
        let ends = self
            .planning
            .first_round_ends
            .unwrap_or_else(|| world.now + Time::from_micros_f64(first_round() * load.pace.each()));
        self.planning.first_round_ends = Some(ends);
        if world.now < ends {
            return Err(ends);
        }
        let mut flow =
            if load.deep { self.plan_full_fetches(load, world)? } else { self.plan_last_fetches(load, world)? };
        for (held, _) in self.fetcher.held.iter().zip(&flow.speeds).filter(|&(_, &speed)| speed > 0.0) {
            if let Some(retention) = world.logs.plan(world.logs.topic_of(held.id)).retention {
                flow.until = flow.until.min(world.logs.produced_at(held.id, held.position) + retention);
            }
        }
        Ok(flow)
    }

    /// Each round of fetches takes a full chunk from every partition that has one, and all there is from the rest.
    fn plan_full_fetches(&self, load: &Load, world: &World) -> Result<Flow, Later> {
        let (now, logs, held) = (world.now, world.logs, &self.fetcher.held);
        let (deep, shallow): (Vec<&Held>, Vec<&Held>) = held.iter().partition(|held| held.lag(world) >= held.chunk);
        let per_micro = |held: &Held| logs.rate(held.id, now) / 1e6;
        let (round, batch) = self.round(&load.pace, &deep, shallow.iter().map(|held| per_micro(held)).sum(), world);
        let (round_time, turn) = (Time::from_micros_f64(round), Time::from_micros_f64(batch).max(Time(1)));
        let keeps_up = |held: &&Held| {
            per_micro(held) * round < held.chunk as f64 && held.position >= logs.end(held.id, now - round_time * 3)
        };
        if !shallow.iter().all(keeps_up) {
            return Err(now + (round_time / 2).min(Time::from_secs(1)));
        }
        let (mut until, mut speeds, mut backlog, mut total_gain) = (Time::NEVER, vec![0.0; held.len()], 0.0, 0.0);
        for (held, speed) in held.iter().zip(&mut speeds).filter(|(held, _)| held.lag(world) >= held.chunk) {
            *speed = held.chunk as f64 / round;
            let (lag, gain) = (held.lag(world), *speed - per_micro(held));
            (backlog, total_gain) = (backlog + lag as f64, total_gain + gain);
            if gain > 0.0 {
                until = until.min(now + Time::from_micros_f64((lag - held.chunk / 2) as f64 / gain));
            }
        }
        let coarse = self.is_long(turn, &load.pace, world);
        if coarse {
            let needed = if total_gain > 0.0 { Time::from_micros_f64(backlog / total_gain) } else { Time::NEVER };
            until = until.min(self.coarse_until(round_time.max(turn), needed.min(LONG_DRAIN), world)?);
        }
        Ok(Flow { speeds, most_delay: turn + round_time, ..Flow::new(now, until, turn, coarse) })
    }

    /// Each fetch now brings all there is, so the partitions catch up together.
    fn plan_last_fetches(&self, load: &Load, world: &World) -> Result<Flow, Later> {
        let (now, pace, length) = (world.now, &load.pace, load.time_to_catch_up);
        let turn =
            Time::from_micros_f64(pace.per_batch + (load.waiting as f64).min(pace.max_batch.into()) * pace.each())
                .max(Time(1));
        // Ever shorter batches pay for a long `batch_time` ever more often, which is not worked out here.
        if pace.per_batch > world.scenario.resolution.micros_f64() || length <= turn {
            return Err(now + length.min(Time::from_secs(2)) / 2);
        }
        let coarse = self.is_long(turn, pace, world);
        let calm = if coarse { self.coarse_until(turn, length.min(LONG_DRAIN), world)? } else { Time::NEVER };
        let gain = (1.0 - load.normal_lag / load.waiting as f64) / length.micros_f64();
        let speed = |held: &Held| match held.lag(world) {
            0 => 0.0,
            lag => (lag - 1) as f64 * gain + world.logs.rate(held.id, now) / 1e6,
        };
        Ok(Flow {
            speeds: self.fetcher.held.iter().map(speed).collect(),
            ..Flow::new(now, calm.min(now + length), turn, coarse)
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
        let each = pace.each();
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
}
