//! A member that keeps up takes each record some delay after it is produced. The delays are those of its profile.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use rand::RngExt;
use trace::{Offset, OffsetRange, Order, PartitionId, Quantiles, Time};

use super::calm::Calm;
use super::conditions::Conditions;
use super::polls::{Reading, SkippedPolls, resume_fetching};
use super::profile::Profile;
use super::sampler::oldest_wait;
use crate::member::{Context, Member, State};

/// This many windows that agree well within the resolution are all that there is to see.
const FEWEST_WINDOWS: f64 = 4.0;
/// Otherwise a run plays about this many polls, spread evenly over it, and a member this many between two skips.
const SAMPLE: f64 = 20_000.0;
const POLLS_IN_A_ROW: f64 = 256.0;
/// Delays that are longer than the resolution are played for this many times their length before a disturbance.
/// Constant costs need that to fall into step with the traffic again, and random ones only to have a batch in hand.
const LEAD: [i64; 2] = [6, 3];
/// With constant costs such delays are skipped only for at least this many times their length.
const LONG_CALM: i64 = 50;

struct KeepingUp {
    profile: Rc<RefCell<Profile>>,
    delays: Quantiles,
    span: Range<Time>,
    /// All before this has been read.
    since: Time,
    mean_delay: Time,
    /// The member ends the skipping as far behind as it began it, so that its sample goes on from there.
    last_delay: Time,
    /// With random costs, where in the profile's batches the member starts, and where they start over.
    batches: Option<(Time, Time)>,
}

pub fn plan(
    shared: &Rc<RefCell<Profile>>,
    conditions: &Conditions,
    (calm, skips_heartbeats): (&Calm, bool),
    member: &mut Member,
    cx: &Context,
) -> Option<SkippedPolls> {
    let (now, resolution, mut profile, application) =
        (cx.now, calm.resolution, shared.borrow_mut(), &member.application);
    let is_random = conditions.is_random;
    // What random costs hide is their longest wait, which more windows do not make less uncertain.
    let (windows, spread) = (profile.windows(), profile.spread_of_peaks() / resolution.micros_f64());
    let agrees = if is_random {
        windows >= 4.0 * FEWEST_WINDOWS && spread <= 0.25
    } else {
        windows >= FEWEST_WINDOWS && spread <= libm::sqrt(windows) / 10.0
    };
    let for_polls = |polls: f64| Time::from_micros_f64(calm.member_micros * polls / SAMPLE);
    let mut until = match windows {
        0.0 => return None,
        _ if conditions.is_quick || agrees => Time::NEVER,
        _ if (is_random || windows >= FEWEST_WINDOWS) && profile.skipped < for_polls(profile.polls) => {
            now + for_polls(POLLS_IN_A_ROW)
        }
        _ => return None,
    };
    let (delays, mean_delay) = (profile.quantiles(), profile.mean_delay());
    let commit = Time::from_micros_f64(application.pace.per_batch - application.pool.batch_time.mean());
    let (usual, has_long_work_in_hand) = (delays.at(0.99), !application.is_inline() && mean_delay > resolution);
    let is_coarse =
        ((usual - delays.at(0.0)) / 2).max(profile.longest_batch - commit) > resolution || has_long_work_in_hand;
    // The profile's batches stand in for random ones. Where constant ones begin would be lost.
    let needs_calm = is_coarse && !is_random || has_long_work_in_hand;
    // A fault that meets a commit holds the application up.
    if is_coarse || commit > Time::ZERO || application.pool.commit_each_record {
        until = until.min(calm.until(now) - usual * LEAD[usize::from(is_random)]);
    }
    if needs_calm && !skips_heartbeats || until <= now + usual * if is_coarse && !is_random { LONG_CALM } else { 1 } {
        return None;
    }
    let waited = oldest_wait(member, cx);
    if waited > resolution + if is_random { mean_delay } else { delays.at(0.9) } {
        return None;
    }
    until = until.min(conditions.horizon(&[], member, cx));
    if until <= now + usual || profile.longest_batch.max(conditions.worst) >= conditions.harmless {
        return None;
    }
    let last_delay = if is_coarse { waited } else { mean_delay };
    let (stream, length) = (&mut member.application.handlers.costs.stream, profile.batches_end().max(Time(1)));
    let batches = (is_coarse && is_random).then(|| (Time(stream.random_range(0..length.0)), length));
    let reading =
        KeepingUp { profile: shared.clone(), delays, span: now..until, since: now, mean_delay, last_delay, batches };
    let commit_every = profile.played.time.micros_f64() / profile.played.commits as f64;
    let commit_every = if conditions.is_quick { resolution.micros_f64() } else { commit_every };
    Some(SkippedPolls {
        poll_wait: profile.poll_wait(),
        needs_calm,
        ..SkippedPolls::new(reading, until, commit_every, member, now)
    })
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
            let longest = self
                .batches
                .map_or(0.0, |_| self.profile.borrow().longest_delay(records as f64, costs.stream.random()));
            cx.report_ranges_from(first, since, to, Order::AsProduced(self.delays.reaching(longest)));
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
        self.profile.borrow_mut().skipped += cx.now - self.span.start;
        resume_fetching(member, cx);
        if member.application.is_waiting() && self.next_poll(cx.now) > cx.now {
            member.application.state = State::Preparing(self.next_poll(cx.now));
        }
    }
}
