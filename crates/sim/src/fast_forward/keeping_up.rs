//! A member that keeps up takes each record some delay after it is produced. The delays are those of its profile.

use std::cell::RefCell;
use std::rc::Rc;

use rand::RngExt;
use trace::{Offset, OffsetRange, Order, PartitionId, Quantiles, Time};

use super::calm::Calm;
use super::conditions::Conditions;
use super::polls::{Reading, SkippedPolls, resume_fetching};
use super::profile::Profile;
use crate::member::{AssignedPartition, Context, Member};

/// This many windows that agree to a tenth of the resolution are all that there is to see, with constant and with
/// random costs.
const WINDOWS_TO_AGREE: [f64; 2] = [4.0, 16.0];
/// Constant costs whose windows differ follow a longer pattern, which takes this many to show.
const WINDOWS_OF_A_PATTERN: f64 = 32.0;
/// One stretch on an uncertain sample lasts this many times as long as the sample.
const STRETCH: i64 = 4;
/// Delays that are longer than the resolution are played for this many times their length before a disturbance.
const LEAD: i64 = 10;

struct KeepingUp {
    profile: Rc<RefCell<Profile>>,
    delays: Quantiles,
    span: std::ops::Range<Time>,
    /// All before this has been read.
    since: Time,
    mean_delay: Time,
    /// The member ends the skipping as far behind as it began it, so that its sample goes on from there.
    last_delay: Time,
    /// With random costs, where in the profile's batches the member starts, and where they start over.
    batches: Option<(Time, Time)>,
}

/// How long the oldest record that has not been handed out has waited.
pub fn oldest_wait(member: &Member, cx: &Context) -> Time {
    let produced = |one: &AssignedPartition| cx.cluster.logs.produced_micros(one.id, one.position);
    let oldest = member.consumer.fetcher.assigned.iter().map(produced).fold(f64::INFINITY, f64::min);
    Time::from_micros_f64(cx.now.micros_f64() - oldest)
}

/// Skips the time until the next record, which needs no profile.
pub fn plan_idle(profile: &Rc<RefCell<Profile>>, until: Time, member: &Member, cx: &Context) -> Option<SkippedPolls> {
    let next = member.consumer.fetcher.assigned.iter().map(|one| cx.cluster.logs.produced_at(one.id, one.position));
    let (now, until) = (cx.now, next.fold(until, |until, next| until.min(next - cx.cluster.latency * 2)));
    let (delays, mean_delay, last_delay, batches) = Default::default();
    let reading =
        KeepingUp { profile: profile.clone(), delays, span: now..until, since: now, mean_delay, last_delay, batches };
    (until > now + member.consumer.config.auto_commit_interval)
        .then(|| SkippedPolls::new(reading, until, f64::INFINITY, member, now))
}

/// `horizon` gives the time at which something is known to change.
pub fn plan(
    (shared, conditions): (&Rc<RefCell<Profile>>, &Conditions),
    horizon: impl FnOnce(&Member, Time) -> Option<Time>,
    (calm, skips_heartbeats): (&Calm, bool),
    member: &mut Member,
    cx: &Context,
) -> Option<SkippedPolls> {
    let (now, resolution, mut profile) = (cx.now, calm.resolution, shared.borrow_mut());
    let is_random = member.application.handlers.costs.model.usual > 0.0;
    let agrees = profile.windows() >= WINDOWS_TO_AGREE[usize::from(is_random)]
        && profile.uncertainty() <= resolution.micros_f64() / 10.0;
    let mut until = match profile.windows() {
        0.0 => return None,
        _ if conditions.is_quick || agrees => Time::NEVER,
        windows if (is_random || windows >= WINDOWS_OF_A_PATTERN) && profile.may_skip_more() => {
            now + profile.played.time * STRETCH
        }
        _ => return None,
    };
    let (delays, mean_delay) = (profile.quantiles(), profile.mean_delay());
    let usual = delays.at(0.99);
    let commit = Time::from_micros_f64(member.application.pace.per_batch - member.application.pool.batch_time.mean());
    let is_coarse = ((usual - delays.at(0.0)) / 2).max(profile.longest_batch - commit) > resolution;
    if is_coarse {
        until = until.min(calm.until(now) - usual * LEAD);
        // Where a batch begins is lost, which with constant costs is worth it only for a long calm.
        if until < now + usual * if is_random { 1 } else { LEAD * LEAD } || !is_random && !skips_heartbeats {
            return None;
        }
    }
    let waited = oldest_wait(member, cx);
    if waited > delays.at(0.9) + resolution {
        return None;
    }
    until = until.min(horizon(member, profile.longest_batch)?);
    let length = profile.batches_end();
    let batches = (is_coarse && is_random && length > Time::ZERO)
        .then(|| (Time(member.application.handlers.costs.stream.random_range(0..length.0)), length));
    let last_delay = if is_coarse { waited } else { mean_delay };
    let reading =
        KeepingUp { profile: shared.clone(), delays, span: now..until, since: now, mean_delay, last_delay, batches };
    let commit_every = if conditions.is_quick {
        resolution.micros_f64()
    } else {
        profile.played.time.micros_f64() / profile.played.commits as f64
    };
    let mut polls = SkippedPolls::new(reading, until, commit_every, member, now);
    (polls.poll_wait, polls.needs_calm) = (profile.poll_wait(), is_coarse && !is_random);
    (until > now + usual).then_some(polls)
}

impl KeepingUp {
    fn delay(&self, at: Time) -> Time {
        if at < self.span.end { self.mean_delay } else { self.last_delay }
    }

    fn read_evenly(&mut self, to: Time, Member { application, consumer, .. }: &mut Member, cx: &mut Context) {
        let (costs, first, produced_by) =
            (&mut application.handlers.costs, cx.effects.ranges.len(), to - self.delay(to));
        let mut records = 0;
        for one in &mut consumer.fetcher.assigned {
            let range =
                OffsetRange { partition: one.id, from: one.position, to: cx.cluster.logs.end(one.id, produced_by) };
            if range.records() > 0 {
                one.move_to(range.to);
                cx.effects.ranges.push(range);
                records += range.records();
            }
        }
        let since = std::mem::replace(&mut self.since, to);
        if records > 0 {
            costs.skip(records, 0.0);
            let longest =
                self.batches.map(|_| self.profile.borrow().longest_delay(records as f64, costs.stream.random()));
            cx.report_ranges_from(first, since, to, Order::AsProduced(self.delays.reaching(longest.unwrap_or(0.0))));
        }
    }
}

impl Reading for KeepingUp {
    /// The member takes one long delay to come to its mean lag, and one to come back from it.
    fn read(&mut self, to: Time, member: &mut Member, cx: &mut Context) {
        let ramp = if self.last_delay == self.mean_delay { Time::NEVER } else { self.delays.at(0.99) };
        for at in [self.span.start + ramp, self.span.end - ramp, to] {
            if self.since < at && at <= to {
                self.read_evenly(at, member, cx);
            }
        }
    }

    /// The work can wait, as reports cost more than commits.
    fn positions(&mut self, at: Time, member: &mut Member, cx: &mut Context) -> Vec<(PartitionId, Offset)> {
        let (assigned, produced_by) = (&member.consumer.fetcher.assigned, at - self.delay(at));
        assigned.iter().map(|one| (one.id, one.position.max(cx.cluster.logs.end(one.id, produced_by)))).collect()
    }

    fn next_poll(&self, now: Time) -> Time {
        let Some((start, length)) = self.batches.filter(|_| now < self.span.end) else { return now };
        now + self.profile.borrow().rest_of_batch(Time((start + now - self.span.start).0 % length.0))
    }

    fn end(&mut self, member: &mut Member, cx: &mut Context) {
        let (logs, fetcher) = (cx.cluster.logs, &mut member.consumer.fetcher);
        self.profile.borrow_mut().skipped += cx.now - self.span.start;
        if cx.now < self.span.end {
            fetcher.order_by_last_record(logs);
        }
        let last =
            fetcher.assigned.iter().map(|one| logs.produced_micros(one.id, one.position - 1)).fold(0.0, f64::max);
        let since = (Time::from_micros_f64(last) + self.delays.at(0.0)).min(cx.now);
        resume_fetching(since, self.next_poll(cx.now), member, cx);
    }
}
