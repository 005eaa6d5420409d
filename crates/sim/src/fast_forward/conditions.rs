//! What a member's polls depend on. Members under like conditions share what is measured of them.

use std::collections::BTreeSet;
use std::rc::Rc;

use trace::{ConsumerConfig, Offset, OffsetRange, Time};

use super::polls::commit_refusal;
use crate::member::{AssignedPartition, Context, Failures, Layout, Member, longest_harmless_batch};

/// Quantities count as alike if they agree in this many bits, which is to about 5%.
const ALIKE_BITS: u32 = 3;
/// Or to 1%, where a figure follows them closely: refused commits, or whether fetches keep up.
const CLOSELY_ALIKE_BITS: u32 = 6;
/// Above this load, random costs make queues that outlast any sample.
const HIGHEST_RANDOM_LOAD: f64 = 0.98;
const FAILURES_TO_SEE: i64 = 8;

pub struct Conditions {
    pub application: Application,
    pub traffic: Traffic,
    /// When the traffic changes.
    pub until: Time,
    /// Records a second.
    pub rate: f64,
    /// The share of its time that the member needs at the least.
    pub load: f64,
    pub resolution: Time,
    pub is_random: bool,
    pub has_random_batches: bool,
    /// The most that chance adds to a batch with no rare record, and the longest batch that is sure to evict nobody.
    pub worst: Time,
    pub harmless: Time,
    /// The shortest among its topics.
    pub retention: Time,
    pub refuses_commits: bool,
    /// How many given-up records a sample must have, to show what failures cost.
    pub failures_to_see: i64,
    /// Delays should stay within the resolution, so a short sample will do.
    pub is_quick: bool,
}

/// A pool's settings, the bits of its slowdown, and whether the client refuses its commits.
pub type Application = (*const ConsumerConfig, u64, bool);
/// Its leaders, and rounded: its load, the delay that its bursts should make, how full its fetches are, and what has a
/// broker hold records back. None of that matters where delays are quick.
pub type Traffic = Option<(usize, [u64; 5])>;

impl Conditions {
    pub fn of(member: &Member, resolution: Time, cx: &Context) -> Self {
        let (logs, config, costs) = (cx.cluster.logs, &member.consumer.config, &member.application.handlers.costs);
        let (assigned, mut pace) = (&member.consumer.fetcher.assigned, member.application.present_pace());
        let (mut until, mut retention, brokers) = (Time::NEVER, Time::NEVER, cx.cluster.brokers(config));
        let [mut rate, mut busiest, mut fetches, mut bytes, mut waits, mut burst] = [0.0_f64; 6];
        for same in assigned.chunk_by(|one, next| logs.topic_of(one.id) == logs.topic_of(next.id)) {
            let (first, rates) = (&same[0], same.iter().map(|one| logs.rate(one.id, cx.now)));
            let (own, most) = rates.fold((0.0, 0.0), |(sum, most), rate| (sum + rate, rate.max(most)));
            (until, rate) = (until.min(logs.next_change(logs.topic_of(first.id), cx.now)), rate + own);
            (busiest, fetches) = (busiest.max(most), fetches.max(most / first.fetch_limit as f64));
            retention = retention.min(logs.plan(logs.topic_of(first.id)).retention.unwrap_or(Time::NEVER));
            bytes += own * brokers.record_size(first.id) as f64;
            waits += own * brokers.transaction_interval(first.id).unwrap_or_default().micros_f64();
            // Records come to a topic's partitions in turn, so neighbours can get theirs faster than they are handled.
            let turns =
                logs.topic_rate(logs.topic_of(first.id), cx.now) * pace.per_record / f64::from(pace.handlers) / 1e6;
            let piled_up = |pair: &[AssignedPartition]| (1.0 - f64::from(pair[1].id.0 - pair[0].id.0) / turns).max(0.0);
            burst += 1.0 + same.windows(2).map(piled_up).sum::<f64>();
        }
        let mut load = pace.utilisation(rate);
        if member.application.handlers.layout() == Layout::PerPartition {
            if member.application.handlers.awaits_commits {
                pace.per_record += member.consumer.commit_wait(cx);
            }
            (load, pace.handlers) = (pace.utilisation(busiest), (rate / busiest).ceil().max(1.0) as u32);
        }
        let (is_random, refuses_commits) = (costs.model.usual > 0.0, commit_refusal(member).is_some());
        let delay = pace.normal_delay(rate, burst).micros_f64() + costs.model.usual * costs.factor;
        // A fetch that stays under half full in all that time is no limit.
        let fill = (fetches.max(bytes / config.fetch_max_bytes as f64) * delay / 1e6).max(0.5);
        let is_quick = delay <= resolution.micros_f64()
            && costs.model.failures != Failures::Sampled
            && !refuses_commits
            && fill == 0.5;
        let bits = if refuses_commits && !is_random || fill > 0.5 { CLOSELY_ALIKE_BITS } else { ALIKE_BITS };
        let round = |quantity: f64| quantity.to_bits() >> (f64::MANTISSA_DIGITS - 1 - bits);
        // Delays follow the spare capacity, which a little more traffic changes much when there is little of it.
        let pressure = rate / (1.0 - load).max(1e-3);
        let size = if config.fetch_min_bytes > 1 { bytes } else { 0.0 };
        let leaders = || assigned.iter().map(|one| one.leader).collect::<BTreeSet<_>>().len();
        Self {
            application: (Rc::as_ptr(config), costs.factor.to_bits(), refuses_commits),
            traffic: (!is_quick).then(|| (leaders(), [pressure, delay, fill, size, waits].map(round))),
            until,
            rate,
            load,
            resolution,
            is_random,
            has_random_batches: costs.model.wait.constant().is_none(),
            worst: Time::from_micros_f64(costs.model.worst * costs.factor),
            harmless: longest_harmless_batch(member.application.pool, config),
            retention,
            refuses_commits,
            failures_to_see: if costs.model.failures == Failures::Sampled { FAILURES_TO_SEE } else { 0 },
            is_quick,
        }
    }

    /// Whether its mean costs leave it time to spare, without which it cannot keep up.
    pub fn has_room(&self) -> bool {
        self.load < if self.is_random { HIGHEST_RANDOM_LOAD } else { 1.0 }
    }

    pub fn hold(&self, member: &Member, now: Time) -> bool {
        now < self.until && self.refuses_commits == commit_refusal(member).is_some()
    }

    /// When the traffic changes, or the member comes within `lead` of a broker's restart or an unusual record. Partitions with no
    /// speed keep up.
    pub fn horizon(&self, speeds: &[f64], lead: Time, member: &Member, cx: &Context) -> Time {
        let (mut first, mut total_speed, logs) = (cx.cluster.outages.calm_until(cx.now), 0.0, cx.cluster.logs);
        for (slot, one) in member.consumer.fetcher.assigned.iter().enumerate() {
            let speed = speeds.get(slot).copied().filter(|&speed| speed > 0.0);
            total_speed += speed.unwrap_or_else(|| logs.rate(one.id, cx.now) / 1e6);
            if let Some(offset) = next_poison(one, member, cx) {
                let reached =
                    speed.map(|speed| cx.now + Time::from_micros_f64(((offset - one.position) as f64 / speed).floor()));
                first = first.min(reached.unwrap_or_else(|| logs.produced_at(one.id, offset)));
            }
        }
        let common = Time::from_micros_f64((member.application.handlers.costs.until_rare() as f64 + 0.5) / total_speed);
        // The polls before a slow record decide whether it evicts.
        let may_evict = self.worst * 8 > self.harmless;
        self.until.min(first - lead).min(cx.now + common - if may_evict { lead } else { Time::ZERO })
    }
}

/// The partition's next record that has to be played: a poison record, or one that fails.
pub fn next_poison(one: &AssignedPartition, member: &Member, cx: &Context) -> Option<Offset> {
    let rest = OffsetRange { partition: one.id, from: one.position, to: Offset::MAX };
    member.application.handlers.first_played(rest, cx.cluster)
}
