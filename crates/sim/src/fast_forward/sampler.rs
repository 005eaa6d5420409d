//! Adds a member's polls to its profile, while it keeps up and nothing disturbs it.

use trace::{Time, Work};

use super::conditions::Conditions;
use super::profile::{Profile, Tally};
use crate::member::{AssignedPartition, Context, Member};

/// Where delays are quick, this many polls are all that there is to see.
pub const QUICK_SAMPLE: f64 = 24.0;
/// A member whose oldest record gets no younger over this many polls has caught up.
const POLLS_TO_SETTLE: u32 = 16;

#[derive(Default)]
pub struct Sampler {
    pub since: Option<Time>,
    /// Until then: how long the member's oldest record had waited, and the polls after that.
    settling: Option<(Time, u32)>,
    /// The polls of its present window, and their longest delay.
    window: (u32, f64),
}

impl Sampler {
    pub fn stop(&mut self) {
        (self.since, self.settling) = (None, None);
    }

    pub fn watch_work(&mut self, work: &Work, profile: &mut Profile, cx: &Context) {
        if self.since.is_some_and(|since| since <= work.start) {
            for (records, delays) in work.delays(cx.cluster.logs) {
                profile.add_delays(records, delays);
                self.window.1 = self.window.1.max(delays[0]).max(delays[1]);
            }
        }
    }

    /// Takes the time from one pass of `poll()` to the next, which the application spent on a batch or waiting.
    pub fn watch_pass(&mut self, pass: Tally, is_batch: bool, profile: &mut Profile, conditions: &Conditions) {
        self.settling.iter_mut().for_each(|(_, polls)| *polls += 1);
        if self.since.is_some() {
            let polls = pass.records.min(window(conditions).1) as u32;
            profile.add_pass(pass, polls, is_batch);
            self.window.0 += polls;
        }
    }

    /// Takes a pass that leaves no record behind. Only such a pass begins a sample or ends a window.
    pub fn watch_end_of_queue(
        &mut self,
        profile: &mut Profile,
        conditions: &Conditions,
        member: &Member,
        cx: &Context,
    ) {
        if self.window.0 >= window(conditions).0 {
            profile.add_window(std::mem::take(&mut self.window).1);
        }
        if self.since.is_none() && !(conditions.is_quick && profile.polls >= QUICK_SAMPLE) {
            let (waited, resolution) = (oldest_wait(member, cx), conditions.resolution);
            let (before, polls) = *self.settling.get_or_insert((waited, 0));
            let is_level = polls >= POLLS_TO_SETTLE && (before - resolution / 2..Time::NEVER).contains(&waited);
            self.since = (waited <= resolution || is_level).then_some(cx.now);
            self.settling.take_if(|_| self.since.is_some() || polls >= POLLS_TO_SETTLE);
        }
    }
}

/// The polls of a window, and for how many a batch of several records may count.
fn window(conditions: &Conditions) -> (u32, i64) {
    match conditions {
        Conditions { is_quick: true, .. } | Conditions { has_random_batches: true, .. } => (64, 1),
        Conditions { is_random: true, .. } => (64, 3),
        // Each poll is a failed commit, and so a figure.
        Conditions { refuses_commits: true, .. } => (256, 1),
        _ => (64, 8),
    }
}

/// How long the oldest record that has not been handed out has waited. A backlog is older than any.
pub fn oldest_wait(member: &Member, cx: &Context) -> Time {
    let produced = |one: &AssignedPartition| match one.position < cx.cluster.logs.backlog(one.id) {
        true => f64::NEG_INFINITY,
        false => cx.cluster.logs.produced_micros(one.id, one.position),
    };
    let oldest = member.consumer.fetcher.assigned.iter().map(produced).fold(f64::INFINITY, f64::min);
    Time::from_micros_f64(cx.now.micros_f64() - oldest)
}
