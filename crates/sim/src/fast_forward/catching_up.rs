//! A consumer that is behind reads each partition's backlog at an even speed.

use std::collections::BTreeSet;

use trace::Time;

use super::load::{Later, Load};
use super::polls::SkippedPolls;
use crate::member::{AssignedPartition, Layout};

/// The shortest calm for which long batches are worth skipping, if the backlog outlasts it.
const LONG_DRAIN: Time = Time::from_secs(20);

/// `first_round_ends` remembers when the member is past its oldest records.
pub fn plan(load: &Load, first_round_ends: &mut Option<Time>) -> Result<SkippedPolls, Later> {
    // The first round of fetches is played: it has the oldest records, and the order of its partitions shows.
    let first_round = || load.assigned().iter().map(|held| load.lag(held).min(held.fetch_limit)).sum::<i64>() as f64;
    let ends =
        *first_round_ends.get_or_insert_with(|| load.now + Time::from_micros_f64(first_round() * load.pace.each()));
    if load.now < ends {
        return Err(ends);
    }
    let mut polls = if load.deep { plan_full_fetches(load)? } else { plan_last_fetches(load)? };
    for (held, _) in load.assigned().iter().zip(&polls.speeds).filter(|&(_, &speed)| speed > 0.0) {
        if let Some(retention) = load.logs.plan(load.logs.topic_of(held.id)).retention {
            polls.until = polls.until.min(load.logs.produced_at(held.id, held.position) + retention);
        }
    }
    Ok(polls)
}

/// Each round of fetches takes a full fetch from every partition that has that much, and all there is from the rest.
fn plan_full_fetches(load: &Load) -> Result<SkippedPolls, Later> {
    let (now, logs, held) = (load.now, load.logs, load.assigned());
    let (deep, shallow): (Vec<&AssignedPartition>, Vec<&AssignedPartition>) =
        held.iter().partition(|held| load.lag(held) >= held.fetch_limit);
    let per_micro = |held: &AssignedPartition| logs.rate(held.id, now) / 1e6;
    let (round, batch) = round_of_fetches(load, &deep, shallow.iter().map(|held| per_micro(held)).sum());
    let (round_time, turn) = (Time::from_micros_f64(round), Time::from_micros_f64(batch).max(Time(1)));
    let keeps_up = |held: &&AssignedPartition| {
        per_micro(held) * round < held.fetch_limit as f64 && held.position >= logs.end(held.id, now - round_time * 3)
    };
    if !shallow.iter().all(keeps_up) {
        return Err(now + (round_time / 2).min(Time::from_secs(1)));
    }
    let (mut until, mut speeds, mut backlog, mut total_gain) = (Time::NEVER, vec![0.0; held.len()], 0.0, 0.0);
    for (held, speed) in held.iter().zip(&mut speeds).filter(|(held, _)| load.lag(held) >= held.fetch_limit) {
        *speed = held.fetch_limit as f64 / round;
        let (lag, gain) = (load.lag(held), *speed - per_micro(held));
        (backlog, total_gain) = (backlog + lag as f64, total_gain + gain);
        if gain > 0.0 {
            until = until.min(now + Time::from_micros_f64((lag - held.fetch_limit / 2) as f64 / gain));
        }
    }
    let has_long_batches = load.is_long(turn);
    if has_long_batches {
        let needed = if total_gain > 0.0 { Time::from_micros_f64(backlog / total_gain) } else { Time::NEVER };
        until = until.min(load.long_batches_until(round_time.max(turn), needed.min(LONG_DRAIN))?);
    }
    Ok(SkippedPolls { speeds, most_delay: turn + round_time, ..SkippedPolls::new(now, until, turn, has_long_batches) })
}

/// Each fetch now brings all there is, so the partitions catch up together.
fn plan_last_fetches(load: &Load) -> Result<SkippedPolls, Later> {
    let (now, pace, length) = (load.now, &load.pace, load.time_to_catch_up);
    let turn = Time::from_micros_f64(pace.per_batch + (load.waiting as f64).min(pace.max_batch.into()) * pace.each())
        .max(Time(1));
    // Ever shorter batches pay for a long `batch_time` ever more often, which is not worked out here.
    if pace.per_batch > load.resolution.micros_f64() || length <= turn {
        return Err(now + length.min(Time::from_secs(2)) / 2);
    }
    let has_long_batches = load.is_long(turn);
    let calm = if has_long_batches { load.long_batches_until(turn, length.min(LONG_DRAIN))? } else { Time::NEVER };
    let gain = (1.0 - load.normal_lag / load.waiting as f64) / length.micros_f64();
    let speed = |held: &AssignedPartition| match load.lag(held) {
        0 => 0.0,
        lag => (lag - 1) as f64 * gain + load.logs.rate(held.id, now) / 1e6,
    };
    Ok(SkippedPolls {
        speeds: load.assigned().iter().map(speed).collect(),
        ..SkippedPolls::new(now, calm.min(now + length), turn, has_long_batches)
    })
}

/// How long a round of fetches and one of its batches take, in microseconds. `others` is the traffic of the
/// partitions that are not behind, in records a microsecond.
fn round_of_fetches(load: &Load, deep: &[&AssignedPartition], others: f64) -> (f64, f64) {
    let pace = &load.pace;
    let records: f64 = deep.iter().map(|held| held.fetch_limit as f64).sum();
    if load.member.application.handlers.layout() == Layout::PerPartition {
        let round = deep.iter().map(|held| held.fetch_limit as f64).fold(0.0, f64::max) * pace.per_record;
        return (round.max(pace.round_trip).max(1.0), pace.per_record);
    }
    let (cost, most) = (pace.per_record / f64::from(pace.handlers), f64::from(pace.max_batch));
    let leaders = deep.iter().map(|held| held.leader).collect::<BTreeSet<_>>().len() as f64;
    let solve = |work: f64, each: f64| if each * others < 1.0 { work / (1.0 - each * others) } else { f64::INFINITY };
    let each = pace.each();
    let mut round = solve(records * each, each);
    let mut polls = (records + others * round) / most;
    let prefetches = load.member.consumer.config.policies.fetch.prefetches;
    if leaders == 1.0 && !prefetches && round.is_finite() {
        // With no other broker's records to fill it up, a round's last batch is a short one.
        polls = libm::ceil(polls);
        round = solve(records * cost + polls * pace.per_batch, cost);
    }
    let batch = round / polls.max(1.0);
    // A broker's next fetch goes out with the last batch of the one before, and may not be back in time.
    let fetches = (records / leaders / records_per_fetch(load)).max(1.0);
    let own = round / leaders;
    let cycle = if prefetches {
        fetches * pace.round_trip
    } else {
        own + fetches * (pace.round_trip - batch.min(own)).max(0.0)
    };
    (round.max(cycle).max(1.0), batch)
}

fn records_per_fetch(load: &Load) -> f64 {
    let size = load.assigned().iter().map(|held| load.logs.plan(load.logs.topic_of(held.id)).record_size).max();
    (load.member.consumer.config.fetch_max_bytes / size.unwrap_or(1).max(1)).max(1) as f64
}
