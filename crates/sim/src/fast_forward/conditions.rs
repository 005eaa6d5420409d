//! What a member's polls depend on. Members under like conditions share what is measured of them.

use std::collections::BTreeSet;
use std::rc::Rc;

use trace::{ConsumerConfig, Offset, OffsetRange, Time};

use super::polls::commit_refusal;
use crate::member::{AssignedPartition, Context, Layout, Member, longest_harmless_batch};

/// Quantities count as alike if they agree in this many bits, which is to about 5%.
const ALIKE_BITS: u32 = 3;
/// Refused commits are a figure, so the traffic that they follow from has to agree to 1%.
const ALIKE_BITS_IF_REFUSED: u32 = 6;
/// Above this load, random costs make queues that outlast any sample.
const HIGHEST_RANDOM_LOAD: f64 = 0.98;

pub struct Conditions {
    pub application: Application,
    pub traffic: Traffic,
    /// When the traffic changes.
    pub until: Time,
    /// Records a second.
    pub rate: f64,
    pub resolution: Time,
    /// Its mean costs leave time to spare, so it may keep up.
    pub has_room: bool,
    pub is_random: bool,
    /// The most that chance adds to a batch with no rare record, and the longest batch that is sure to evict nobody.
    pub worst: Time,
    pub harmless: Time,
    pub refuses_commits: bool,
    /// Delays should stay within the resolution, so a short sample will do.
    pub is_quick: bool,
}

/// A pool's settings, the bits of its slowdown, and whether the client refuses its commits.
pub type Application = (*const ConsumerConfig, u64, bool);
/// Its leaders, and rounded: its load, the delay that its bursts should make, and what has a broker hold records back. None of that
/// matters where delays are quick.
pub type Traffic = Option<(usize, [u64; 4])>;

impl Conditions {
    pub fn of(member: &Member, resolution: Time, cx: &Context) -> Self {
        let (logs, config, costs) = (cx.cluster.logs, &member.consumer.config, &member.application.handlers.costs);
        let (assigned, mut pace) = (&member.consumer.fetcher.assigned, member.application.present_pace());
        let (mut until, mut rate, mut busiest, mut bytes, mut waits) = (Time::NEVER, 0.0, 0.0, 0.0, 0.0);
        let (brokers, mut burst) = (cx.cluster.brokers(config), 0.0);
        for same in assigned.chunk_by(|one, next| logs.topic_of(one.id) == logs.topic_of(next.id)) {
            let (topic, rates) = (logs.topic_of(same[0].id), same.iter().map(|one| logs.rate(one.id, cx.now)));
            let own: f64 = rates.inspect(|rate| busiest = rate.max(busiest)).sum();
            (until, rate) = (until.min(logs.next_change(topic, cx.now)), rate + own);
            bytes += own * brokers.record_size(same[0].id) as f64;
            waits += own * brokers.transaction_interval(same[0].id).unwrap_or_default().micros_f64();
            // Records come to a topic's partitions in turn, so neighbours can get theirs faster than they are handled.
            let per_cost = logs.topic_rate(topic, cx.now) * pace.per_record / f64::from(pace.handlers) / 1e6;
            let piled_up =
                |pair: &[AssignedPartition]| (1.0 - f64::from(pair[1].id.0 - pair[0].id.0) / per_cost).max(0.0);
            burst += 1.0 + same.windows(2).map(piled_up).sum::<f64>();
        }
        if member.application.handlers.layout() == Layout::PerPartition {
            pace.handlers = (rate / busiest).max(1.0) as u32;
        }
        let (load, refuses) = (pace.utilisation(rate), commit_refusal(member).is_some());
        let is_random = costs.model.usual > 0.0;
        let delay = pace.normal_delay(rate, burst).micros_f64() + costs.model.usual * costs.factor;
        let is_quick = delay <= resolution.micros_f64() && !refuses;
        let bits = if refuses && !is_random { ALIKE_BITS_IF_REFUSED } else { ALIKE_BITS };
        let round = |quantity: f64| quantity.to_bits() >> (f64::MANTISSA_DIGITS - 1 - bits);
        // Delays follow the spare capacity, which a little more traffic changes much when there is little of it.
        let pressure = rate / (1.0 - load).max(1e-3);
        let size = if config.fetch_min_bytes > 1 { bytes } else { 0.0 };
        let leaders = || assigned.iter().map(|one| one.leader).collect::<BTreeSet<_>>().len();
        let traffic = (!is_quick).then(|| (leaders(), [pressure, delay, size, waits].map(round)));
        Self {
            application: (Rc::as_ptr(config), costs.factor.to_bits(), refuses),
            traffic,
            until,
            rate,
            resolution,
            has_room: load < if is_random { HIGHEST_RANDOM_LOAD } else { 1.0 },
            is_random,
            worst: Time::from_micros_f64(costs.model.worst * costs.factor),
            harmless: longest_harmless_batch(member.application.pool, config),
            refuses_commits: refuses,
            is_quick,
        }
    }

    pub fn hold(&self, member: &Member, now: Time) -> bool {
        now < self.until && self.refuses_commits == commit_refusal(member).is_some()
    }

    /// When the traffic changes, or the member reaches a poison or a rare record. Partitions with no speed keep up.
    pub fn horizon(&self, speeds: &[f64], member: &Member, cx: &Context) -> Time {
        let (mut first, mut total_speed, logs) = (self.until, 0.0, cx.cluster.logs);
        for (slot, one) in member.consumer.fetcher.assigned.iter().enumerate() {
            let speed = speeds.get(slot).copied().filter(|&speed| speed > 0.0);
            total_speed += speed.unwrap_or_else(|| logs.rate(one.id, cx.now) / 1e6);
            if let Some(offset) = next_poison(one, cx) {
                let reached = speed.map(|speed| cx.now + Time(((offset - one.position) as f64 / speed) as i64));
                first = first.min(reached.unwrap_or_else(|| logs.produced_at(one.id, offset) - Time::from_ms(1)));
            }
        }
        let common = Time::from_micros_f64((member.application.handlers.costs.until_rare as f64 + 0.5) / total_speed);
        first.min(cx.now + common)
    }
}

pub fn next_poison(one: &AssignedPartition, cx: &Context) -> Option<Offset> {
    cx.cluster
        .first_poison(OffsetRange { partition: one.id, from: one.position, to: Offset::MAX })
        .map(|poison| poison.0)
}
