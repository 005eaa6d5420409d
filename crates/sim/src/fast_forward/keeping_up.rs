//! A member that keeps up takes each record some delay after it is produced. The delays are those of its profile.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use rand::RngExt;
use trace::{CommitMode, Offset, OffsetRange, Order, PartitionId, Quantiles, Time};

use super::calm::Calm;
use super::conditions::Conditions;
use super::polls::{Reading, SkippedPolls, resume_fetching};
use super::profile::Profile;
use super::sampler::{QUICK_SAMPLE, oldest_wait};
use crate::member::{Context, Failures, Member, State};

/// This many windows that agree well within the resolution are all that there is to see.
const FEWEST_WINDOWS: f64 = 4.0;
/// Otherwise a run plays about this many polls, divided by the spare capacity, since a long queue is one sample
/// however many polls it takes. They are spread evenly over the run, and a member plays this many in a row.
const SAMPLE: f64 = 5_000.0;
const POLLS_IN_A_ROW: f64 = 256.0;
/// Delays longer than this show in the dip and in the plots, and the sample grows with them.
const VISIBLE_DELAY: Time = Time::from_ms(100);
/// Delays that are longer than the resolution are played for this many times their length before a disturbance.
/// Constant costs need that to fall into step with the traffic again, and random ones only to have a batch in hand.
const LEAD_IF_CONSTANT: i64 = 6;
const LEAD_IF_RANDOM: i64 = 3;
/// With constant costs such delays are skipped only for at least this many times their length.
const LONG_CALM: i64 = 50;
/// The end of a catch-up is skipped too, once its records wait no more than this many resolutions.
const NEARLY_CAUGHT_UP: i64 = 10;

struct KeepingUp {
    profile: Rc<RefCell<Profile>>,
    delays: Quantiles,
    span: Range<Time>,
    /// All before this has been read.
    since: Time,
    /// The member takes `ramp` to come from its first delay to the mean, and as long to come to its last.
    first_delay: Time,
    mean_delay: Time,
    last_delay: Time,
    ramp: Time,
    /// With random costs, where in the profile's batches the member starts, and where they start over.
    batches: Option<(Time, Time)>,
    /// The length of a batch at the end that is too rare for any sample.
    last_batch: Time,
    pile_up: Option<f64>,
}

/// For how long the polls that were played may stand for the coming ones.
fn allowance(profile: &mut Profile, conditions: &Conditions, calm: &Calm) -> Option<Time> {
    let (windows, spread) = (profile.windows(), profile.spread_of_peaks() / calm.resolution.micros_f64());
    // A queue takes longer to build up, by the square, the less capacity there is to spare.
    let spare = 1.0 - conditions.load;
    let (is_enough, is_usable) = match conditions {
        Conditions { is_quick: true, .. } => (profile.polls >= QUICK_SAMPLE, false),
        // More windows make the mean of their longest delays surer, but do not show the longest of a whole run.
        Conditions { is_random: true, .. } => {
            (windows >= 4.0 * FEWEST_WINDOWS && spread <= 0.25, windows * spare * spare >= 0.25)
        }
        _ => (windows >= FEWEST_WINDOWS && spread <= libm::sqrt(windows) / 10.0, windows >= FEWEST_WINDOWS),
    };
    let visible = profile.quantiles().at(0.99).max(VISIBLE_DELAY).micros_f64() / VISIBLE_DELAY.micros_f64();
    let sample = SAMPLE * visible / spare;
    let worth = |polls: f64| Time::from_micros_f64(calm.member_micros * polls / sample);
    if profile.played.given_up < conditions.failures_to_see {
        return None;
    }
    is_enough
        .then_some(Time::NEVER)
        .or_else(|| (is_usable && profile.skipped < worth(profile.polls)).then(|| worth(POLLS_IN_A_ROW)))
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
    let (mut until, is_random) = (now + allowance(&mut profile, conditions, calm)?, conditions.is_random);
    let (delays, mean_delay) = (profile.quantiles(), profile.mean_delay());
    let idle = application.pool.idle_time(&member.consumer.config, Time::ZERO);
    let commit = Time::from_micros_f64(application.pace.per_batch - application.pool.batch_time.mean()) - idle;
    let (usual, has_long_work_in_hand) = (delays.at(0.99), !application.is_inline() && mean_delay > resolution);
    let is_coarse =
        has_long_work_in_hand || ((usual - delays.at(0.0)) / 2).max(profile.longest_batch - commit) > resolution;
    // The profile's batches stand in for random ones. Where constant ones begin would be lost.
    let needs_calm = is_coarse && !is_random || has_long_work_in_hand;
    let lead = usual * if is_random { LEAD_IF_RANDOM } else { LEAD_IF_CONSTANT };
    // A fault that meets a synchronous commit holds the application up, however short the commit is.
    if is_coarse || member.consumer.config.commit == CommitMode::Sync {
        until = until.min(calm.until(now) - lead);
    }
    let shortest = if is_coarse && !is_random { usual * LONG_CALM } else { usual };
    if needs_calm && !skips_heartbeats
        || until <= now + shortest
        || profile.longest_batch.max(conditions.worst) >= conditions.harmless
        || delays.at(1.0) * 2 >= conditions.retention
        // Whoever watches lag would miss its swings.
        || is_random && conditions.rate * conditions.worst.max(delays.at(1.0)).secs_f64() > calm.watched_lag / 4.0
    {
        return None;
    }

    let first_delay = oldest_wait(member, cx);
    let to_catch_up =
        Time::from_micros_f64((first_delay - mean_delay).micros_f64() * conditions.load / (1.0 - conditions.load));
    let is_near = first_delay.max(to_catch_up) <= resolution * NEARLY_CAUGHT_UP
        && conditions.is_quick
        && (to_catch_up <= resolution || skips_heartbeats && now + to_catch_up < calm.until(now));
    if !is_near && first_delay > resolution + if is_random { mean_delay } else { delays.at(0.9) } {
        return None;
    }
    // It ends as far behind as it began, so that its sample goes on from there.
    let (last_delay, ramp) = if is_coarse { (first_delay, usual) } else { (mean_delay, to_catch_up) };
    until = until.min(conditions.horizon(&[], lead + resolution / 4, member, cx));
    let (costs, length) = (&mut member.application.handlers.costs, profile.batches_end().max(Time(1)));
    let batches = (is_coarse && is_random).then(|| (Time(costs.stream.random_range(0..length.0)), length));
    let rare = costs.draw_rare_batch(calm.member_micros / profile.turn());
    let rare = rare.map(|(before, length)| (now + Time::from_micros_f64(before as f64 * profile.turn()), length));
    let (until, last_batch) = rare.filter(|&(at, _)| at < until).unwrap_or((until, Time::ZERO));
    let (span, shared) = (now..until, shared.clone());
    let reading = KeepingUp {
        profile: shared,
        delays,
        span,
        since: now,
        first_delay,
        mean_delay,
        last_delay,
        ramp,
        batches,
        last_batch,
        pile_up: pile_up(conditions, member),
    };
    // A quick profile stands for any rate, so its commits are taken to come as often as they can be told apart.
    let commit_every = if conditions.is_quick {
        resolution.micros_f64()
    } else {
        profile.played.time.micros_f64() / profile.played.commits as f64
    };
    let polls =
        || SkippedPolls::new(reading, until, commit_every, member, now).counting_acks(1e6 / conditions.rate, member);
    (until > now + usual.max(ramp)).then(|| SkippedPolls {
        poll_wait: profile.poll_wait(),
        needs_calm,
        has_batches: batches.is_some(),
        ..polls()
    })
}

/// Sampled failures seldom meet in a sample, but do in a run. The wait behind them has the exponential tail of an M/D/1
/// queue, and this is its scale in microseconds. Workers do not wait for one another.
fn pile_up(conditions: &Conditions, Member { application, .. }: &Member) -> Option<f64> {
    let model = &application.handlers.costs.model;
    (model.failures == Failures::Sampled).then(|| {
        let failing = conditions.rate * application.pool.errors.rate * model.retries / 1e6;
        let room = 1.0 + (1.0 - conditions.load) / failing;
        let exponent = (0..20).fold(room, |exponent, _| libm::log(1.0 + exponent * room));
        if application.is_inline() { model.retries / exponent } else { 0.0 }
    })
}

impl KeepingUp {
    fn delay(&self, at: Time) -> Time {
        match self.span.start + self.ramp - at {
            _ if at >= self.span.end => self.last_delay,
            left if left > Time::ZERO => {
                let share = left.micros_f64() / self.ramp.micros_f64();
                self.mean_delay + Time(((self.first_delay - self.mean_delay).micros_f64() * share) as i64)
            }
            _ => self.mean_delay,
        }
    }

    fn is_catching_up(&self) -> bool {
        self.last_delay == self.mean_delay && self.first_delay > self.mean_delay * 2 + self.delays.at(1.0)
    }

    /// Takes the records that were `produced_by` that time.
    fn read_evenly(&mut self, to: Time, produced_by: Time, member: &mut Member, cx: &mut Context) {
        let (costs, first) = (&mut member.application.handlers.costs, cx.effects.ranges.len());
        let mut records = 0;
        for one in &mut member.consumer.fetcher.assigned {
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
            let longest = self.batches.map_or(0.0, |_| {
                self.profile.borrow().longest_delay(records as f64, costs.stream.random(), self.pile_up)
            });
            let delays = match self.is_catching_up() && to <= self.span.start + self.ramp {
                true => Quantiles::even(self.delay(to), self.delay(since)),
                false => self.delays.reaching(longest),
            };
            cx.report_ranges_from(first, since, to, Order::AsProduced(delays));
        }
    }
}

impl Reading for KeepingUp {
    fn read(&mut self, to: Time, member: &mut Member, cx: &mut Context) {
        let ramps_down = self.last_delay != self.mean_delay;
        let ramps_up = ramps_down || self.is_catching_up();
        let ends = [
            ramps_up.then_some(self.span.start + self.ramp),
            ramps_down.then_some(self.span.end - self.ramp),
            Some(to),
        ];
        for at in ends.into_iter().flatten() {
            if self.since < at && at <= to {
                self.read_evenly(at, at - self.delay(at), member, cx);
            }
        }
    }

    /// The work can wait, as reports cost more than commits.
    fn positions(&mut self, at: Time, member: &mut Member, cx: &mut Context) -> Vec<(PartitionId, Offset)> {
        let (assigned, produced_by) = (&member.consumer.fetcher.assigned, at - self.delay(at));
        assigned.iter().map(|one| (one.id, one.position.max(cx.cluster.logs.end(one.id, produced_by)))).collect()
    }

    fn next_poll(&self, now: Time) -> Time {
        if now >= self.span.end {
            return now.max(self.span.end + self.last_batch);
        }
        let Some((start, length)) = self.batches else { return now };
        now + self.profile.borrow().rest_of_batch(Time((start + now - self.span.start).0 % length.0))
    }

    fn end(&mut self, member: &mut Member, cx: &mut Context) {
        self.profile.borrow_mut().skipped += cx.now - self.span.start;
        let polls_at = self.next_poll(cx.now);
        // The mean delay counts the batch in hand, and the next poll finds only what that has left.
        if self.batches.is_some() && cx.now < self.span.end {
            self.read_evenly(cx.now, cx.now.min(polls_at - self.last_delay), member, cx);
        }
        resume_fetching(member, cx);
        if member.application.is_waiting() && polls_at > cx.now {
            member.application.state = State::Preparing(polls_at);
        }
    }
}
