//! A consumer that keeps up takes each record a short delay after it is produced.

use trace::Time;

use super::Flow;
use super::plan::{Later, Load};
use crate::consumer::Consumer;
use crate::world::World;

/// The shortest calm for which long batches are worth skipping.
const LONG_CALM: Time = Time::from_secs(60);

impl Consumer<'_> {
    pub(super) fn plan_keeping_up(&self, load: &Load, world: &World) -> Result<Flow, Later> {
        let (now, resolution, pace) = (world.now, world.scenario.resolution, &load.pace);
        let batch = if load.rate > 0.0 { pace.steady_batch(load.rate, load.burst) } else { Time::ZERO };
        // A fetch brings only so much, however fast the application is.
        let round = (pace.round_trip + batch.micros_f64()) / 1e6;
        let starved = self.fetcher.held.iter().any(|held| world.logs.rate(held.id, now) * round > held.chunk as f64);
        if starved || pace.held_back > resolution.micros_f64() {
            return Err(now + batch.min(Time::from_secs(1)).max(resolution));
        }
        let coarse = self.is_long(batch, pace, world);
        let until = if coarse { self.coarse_until(batch, LONG_CALM, world)? } else { Time::NEVER };

        let (per_micro, batch_time) = (load.rate / 1e6, self.pool.batch_time.mean() * self.handlers.costs.factor);
        let busy = per_micro * pace.per_record / f64::from(pace.lanes);
        let turn = (pace.per_batch / (1.0 - busy)).max(pace.round_trip).max(1.0);
        let mut least = pace.round_trip / 2.0 + batch_time + pace.per_record;
        let mut most = least.max(pace.round_trip / 2.0 + batch.micros_f64() - (pace.per_batch - batch_time));
        // Records that come faster than the loop turns wait for the next fetch, and then behind the batch in hand.
        if per_micro * turn > 1.0 {
            let ahead = if turn > pace.round_trip && !self.config.behaviour.prefetches { turn } else { 0.0 };
            (least, most) = (least + ahead, most + ahead + turn);
        }
        let occupied = (busy + pace.per_batch * per_micro.min(1.0 / turn)).min(1.0);
        let [least_delay, most_delay, turn, poll_wait] =
            [least, most, turn, occupied * batch.micros_f64() / 2.0].map(Time::from_micros_f64);
        Ok(Flow { least_delay, most_delay, poll_wait, ..Flow::new(now, until, turn, coarse) })
    }
}
