//! A consumer that keeps up takes each record a short delay after it is produced.

use trace::Time;

use super::load::{Later, Load};
use super::polls::SkippedPolls;

/// The shortest calm for which long batches are worth skipping.
const LONG_CALM: Time = Time::from_secs(60);

pub fn plan(load: &Load) -> Result<SkippedPolls, Later> {
    let (now, resolution, pace) = (load.now, load.resolution, &load.pace);
    let batch = if load.rate > 0.0 { pace.steady_batch(load.rate, load.burst) } else { Time::ZERO };
    // A fetch brings only so much, however fast the application is.
    let round = (pace.round_trip + batch.micros_f64()) / 1e6;
    let starved = load.assigned().iter().any(|held| load.logs.rate(held.id, now) * round > held.fetch_limit as f64);
    if starved || pace.held_back > resolution.micros_f64() {
        return Err(now + batch.min(Time::from_secs(1)).max(resolution));
    }
    let has_long_batches = load.is_long(batch);
    let until = if has_long_batches { load.long_batches_until(batch, LONG_CALM)? } else { Time::NEVER };

    let (per_micro, batch_time) = (
        load.rate / 1e6,
        load.member.application.pool.batch_time.mean() * load.member.application.handlers.costs.factor,
    );
    let busy = per_micro * pace.per_record / f64::from(pace.handlers);
    let turn = (pace.per_batch / (1.0 - busy)).max(pace.round_trip).max(1.0);
    let mut least = pace.round_trip / 2.0 + batch_time + pace.per_record;
    let mut most = least.max(pace.round_trip / 2.0 + batch.micros_f64() - (pace.per_batch - batch_time));
    // Records that come faster than the loop turns wait for the next fetch, and then behind the batch in hand.
    if per_micro * turn > 1.0 {
        let ahead =
            if turn > pace.round_trip && !load.member.consumer.config.policies.fetch.prefetches { turn } else { 0.0 };
        (least, most) = (least + ahead, most + ahead + turn);
    }
    let occupied = (busy + pace.per_batch * per_micro.min(1.0 / turn)).min(1.0);
    let [least_delay, most_delay, turn, poll_wait] =
        [least, most, turn, occupied * batch.micros_f64() / 2.0].map(Time::from_micros_f64);
    Ok(SkippedPolls { least_delay, most_delay, poll_wait, ..SkippedPolls::new(now, until, turn, has_long_batches) })
}
