//! What a member has to do and how fast it does it, as the plans for skipping its polls need it.

use trace::{Logs, Pace, Time};

use super::calm::Calm;
use crate::member::{AssignedPartition, Context, Layout, Member};

/// Longer batches, or rounds of fetches, are always played: there are few of them, and they show in every figure.
pub const LONGEST_SKIPPED: Time = Time::from_secs(1);

/// Why polls cannot be skipped now: the time at which it is worth asking again.
pub type Later = Time;

pub struct Load<'a> {
    pub member: &'a Member<'a>,
    pub logs: &'a Logs,
    pub now: Time,
    pub resolution: Time,
    /// The group's, if the member's heartbeats are skipped.
    calm: Option<&'a Calm>,
    pub pace: Pace,
    /// Records a second.
    pub rate: f64,
    /// How many records can come together.
    pub burst: f64,
    pub waiting: i64,
    /// Some partition has a full fetch waiting.
    pub deep: bool,
    /// How many records wait when nothing is wrong.
    pub normal_lag: f64,
    /// Zero if it never will.
    pub time_to_catch_up: Time,
}

impl<'a> Load<'a> {
    pub fn of(member: &'a Member<'a>, skips_heartbeats: bool, calm: &'a Calm, cx: &Context<'a>) -> Self {
        let (logs, now, assigned) = (&**cx.cluster.logs, cx.now, &member.consumer.fetcher.assigned);
        let (mut rate, mut busiest, mut waiting, mut deep) = (0.0, 0.0, 0, false);
        for one in assigned {
            let (own, lag) = (logs.rate(one.id, now), lag(one, logs, now));
            (rate, busiest, waiting, deep) =
                (rate + own, own.max(busiest), waiting + lag, deep || lag >= one.fetch_limit);
        }
        let mut pace = Pace { held_back: held_back(member, cx), ..member.application.present_pace() };
        if member.application.handlers.layout() == Layout::PerPartition {
            pace.handlers = (rate / busiest).max(1.0) as u32;
        }
        let (burst, spare) = (burst(assigned, &pace, cx), 1.0 - pace.utilisation(rate));
        let normal_lag = if rate > 0.0 { rate * pace.normal_delay(rate, burst).secs_f64() } else { 0.0 };
        let excess = if spare > 0.0 { (waiting as f64 - normal_lag) / spare } else { 0.0 };
        let time_to_catch_up = Time::from_micros_f64(excess * pace.each());
        let (resolution, calm) = (calm.resolution, skips_heartbeats.then_some(calm));
        Self { member, logs, now, resolution, calm, pace, rate, burst, waiting, deep, normal_lag, time_to_catch_up }
    }

    pub fn assigned(&self) -> &'a [AssignedPartition] {
        &self.member.consumer.fetcher.assigned
    }

    pub fn lag(&self, partition: &AssignedPartition) -> i64 {
        lag(partition, self.logs, self.now)
    }

    /// Whether a barrier would wait noticeably for a batch of this length. A commit's round trip does not count.
    pub fn is_long(&self, batch: Time) -> bool {
        let application = &self.member.application;
        let commit = self.pace.per_batch - application.pool.batch_time.mean() * application.handlers.costs.factor;
        batch - Time::from_micros_f64(commit) > self.resolution
    }

    /// Long batches may be one step only while heartbeats are skipped too. The last ones before a disturbance are
    /// played, so that it meets a real batch. Returns until when, if that covers what is `needed`.
    pub fn long_batches_until(&self, batch: Time, needed: Time) -> Result<Time, Later> {
        let soon = self.now + batch.min(Time::from_secs(1)).max(Time::from_ms(250));
        if batch > LONGEST_SKIPPED || batch * 4 > self.member.consumer.config.max_poll_interval {
            return Err(soon);
        }
        let calm = self.calm.ok_or(soon)?.until(self.now);
        let until = calm - batch * 10 - Time::from_secs(1);
        if until >= self.now + needed { Ok(until) } else { Err(calm.min(self.now + Time::from_secs(5)).max(soon)) }
    }
}

fn lag(partition: &AssignedPartition, logs: &Logs, now: Time) -> i64 {
    (logs.end(partition.id, now) - partition.position).max(0)
}

/// Records come to a topic's partitions in turn, so neighbouring partitions can get theirs faster than the handler
/// takes them.
fn burst(assigned: &[AssignedPartition], pace: &Pace, cx: &Context) -> f64 {
    let (logs, cost) = (cx.cluster.logs, pace.per_record / f64::from(pace.handlers) / 1e6);
    let piled_up = |pair: &[AssignedPartition]| {
        let topic = logs.topic_of(pair[0].id);
        let apart = f64::from(pair[1].id.0 - pair[0].id.0) / logs.topic_rate(topic, cx.now);
        if topic == logs.topic_of(pair[1].id) { (1.0 - apart / cost).max(0.0) } else { 1.0 }
    };
    1.0 + assigned.windows(2).map(piled_up).sum::<f64>()
}

/// How long a broker holds a fetch for `fetch.min.bytes`, in microseconds.
fn held_back(member: &Member, cx: &Context) -> f64 {
    let (logs, config, assigned) = (cx.cluster.logs, &member.consumer.config, &member.consumer.fetcher.assigned);
    let size = |one: &AssignedPartition| logs.plan(logs.topic_of(one.id)).record_size as f64;
    if config.fetch_min_bytes <= 1 || assigned.iter().all(|one| size(one) >= config.fetch_min_bytes as f64) {
        return 0.0;
    }
    let bytes: f64 = assigned.iter().map(|one| logs.rate(one.id, cx.now) / 1e6 * size(one)).sum();
    let leaders = assigned.len().min(cx.cluster.config.count as usize) as f64;
    if bytes > 0.0 {
        (config.fetch_min_bytes as f64 * leaders / bytes).min(config.fetch_max_wait.micros_f64())
    } else {
        0.0
    }
}
