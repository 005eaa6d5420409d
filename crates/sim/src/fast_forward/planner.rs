//! Measures the polls of a member that are played, and decides whether the coming ones can be one step.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use protocol::Coordinator;
use protocol::client::PassKind;
use trace::{Offset, OffsetRange, Time, Work};

use super::backlog::{self, Rounds};
use super::calm::Calm;
use super::conditions::{Application, Conditions, Traffic};
use super::polls::{SkippedPolls, polls_are_alike};
use super::profile::{Profile, Tally};
use super::{full_polls, keeping_up};
use crate::member::{AssignedPartition, Context, Member, longest_harmless_batch};

/// The polls of a window: where delays are quick, usually, and where each is a refused commit and so a figure.
const WINDOW: [u32; 3] = [8, 64, 256];
/// A member whose oldest record gets no younger over this many polls has caught up.
const POLLS_TO_SETTLE: u32 = 16;
/// So many full polls give their pace, even where each has a commit over an uneven network.
const FULL_POLLS: i64 = 32;
/// Above this load, random costs make queues that outlast any sample.
const HIGHEST_RANDOM_LOAD: f64 = 0.98;

/// What has been measured in a group: of members that keep up, and of full polls.
#[derive(Default)]
pub struct Profiles(BTreeMap<(Application, Traffic), Rc<RefCell<Profile>>>, BTreeMap<Application, Rc<Cell<Tally>>>);

pub struct Planner {
    conditions: Conditions,
    profile: Rc<RefCell<Profile>>,
    full_polls: Rc<Cell<Tally>>,
    /// The member's totals at its last pass of `poll()`, unless something has disturbed it since.
    last_pass: Option<Tally>,
    is_sampled: bool,
    /// Until it is: how long its oldest record had waited, and the polls since.
    settling: Option<(Time, u32)>,
    /// The polls of its present window, and their longest delay.
    window: (u32, f64),
    rounds: Rounds,
}

impl Planner {
    /// Keeps the planner that there is if the conditions are the same. There is none for polls that are not alike.
    pub fn renew<'a>(
        planner: &'a mut Option<Self>,
        profiles: &mut Profiles,
        resolution: Time,
        member: &Member,
        cx: &Context,
    ) -> Option<&'a mut Self> {
        let Member { application, consumer, .. } = member;
        let is_undisturbed = !consumer.fetcher.lacks_positions()
            && consumer.connection.down_until.is_none()
            && application.next_subscription.is_none()
            && application.stopping.is_none();
        if resolution == Time::ZERO || !is_undisturbed || !polls_are_alike(member) {
            planner.iter_mut().for_each(Self::disturb);
            return None;
        }
        if !planner.as_ref().is_some_and(|planner| planner.conditions.hold(member, cx.now)) {
            let conditions = Conditions::of(member, resolution, cx);
            let profile = profiles.0.entry((conditions.application, conditions.traffic)).or_default().clone();
            let full_polls = profiles.1.entry(conditions.application).or_default().clone();
            let (last_pass, is_sampled, settling, window, rounds) = Default::default();
            let fresh = Self { conditions, profile, full_polls, last_pass, is_sampled, settling, window, rounds };
            *planner = Some(match planner.take().filter(|old| Rc::ptr_eq(&old.profile, &fresh.profile)) {
                Some(old) => Self { conditions: fresh.conditions, ..old },
                None => fresh,
            });
        }
        planner.as_mut()
    }

    /// What the member does next is unlike its usual polls.
    pub fn disturb(&mut self) {
        (self.last_pass, self.is_sampled, self.settling, self.rounds) = Default::default();
    }

    pub fn is_sampled(&self, member: &Member) -> bool {
        self.is_sampled
            && self.last_pass.is_some_and(|last| last.surprises == member.application.handlers.costs.surprises)
    }

    pub fn watch_work(&mut self, work: &Work, cx: &Context) {
        for (records, delays) in work.delays(cx.cluster.logs) {
            self.profile.borrow_mut().add_delays(records, delays);
            self.window.1 = self.window.1.max(delays[0]).max(delays[1]);
        }
    }

    /// Takes a pass of `poll()` that is about to take records. Returns whether it leaves none behind.
    fn watch_pass(&mut self, totals: Tally, resolution: Time, member: &Member, cx: &Context) -> bool {
        let Member { application, consumer, .. } = member;
        let (most, is_batch) = (i64::from(consumer.config.max_poll_records), consumer.poll.pass == PassKind::First);
        match self.last_pass.map(|last| totals - last) {
            Some(pass) if pass.surprises > 0 => self.disturb(),
            Some(pass) => {
                if is_batch && pass.records == most {
                    self.full_polls.update(|mut full| (full += pass, full).1);
                }
                if self.is_sampled {
                    self.profile.borrow_mut().add_pass(pass, is_batch);
                    self.window.0 += u32::from(is_batch);
                }
            }
            None => {}
        }
        self.last_pass = Some(totals);
        self.is_sampled &= consumer.fetcher.cut_short.is_none();
        self.settling.iter_mut().for_each(|(_, polls)| *polls += 1);
        let highest_load = if application.handlers.costs.model.usual > 0.0 { HIGHEST_RANDOM_LOAD } else { 1.0 };
        if self.conditions.load >= highest_load
            || !consumer.fetcher.drains_with(most)
            || !application.handlers.is_clear(cx.now)
        {
            return false;
        }
        let Conditions { is_quick, application: (.., refuses), .. } = self.conditions;
        if self.window.0 >= WINDOW[usize::from(!is_quick) + usize::from(refuses)] {
            self.profile.borrow_mut().add_window(std::mem::take(&mut self.window).1);
        }
        if !self.is_sampled {
            let waited = keeping_up::oldest_wait(member, cx);
            let (before, polls) = *self.settling.get_or_insert((waited, 0));
            self.is_sampled = waited <= resolution || polls >= POLLS_TO_SETTLE && waited >= before - resolution / 2;
            self.settling.take_if(|_| self.is_sampled || polls >= POLLS_TO_SETTLE);
        }
        true
    }

    /// Takes a pass of `poll()`, and gives the polls to skip from this one on.
    pub fn plan(
        &mut self,
        calm: (&Calm, bool),
        coordinator: &mut Coordinator,
        member: &mut Member,
        cx: &Context,
    ) -> Option<SkippedPolls> {
        let totals = Tally::of(member, cx.now);
        let keeps_up = self.watch_pass(totals, calm.0.resolution, member, cx);
        let Member { application, consumer, .. } = &*member;
        let full = Some(self.full_polls.get()).filter(|full| {
            application.is_inline() && full.records >= FULL_POLLS * i64::from(consumer.config.max_poll_records)
        });
        let rounds = self.rounds.watch(totals, full, member, cx);
        let is_fresh = consumer.fetcher.fresh.is_some();
        let is_sparse = self.conditions.rate < 1.0 && !consumer.fetcher.has_records();
        if !keeps_up && (self.is_sampled || !application.handlers.is_clear(cx.now)) || is_fresh && !is_sparse {
            return None;
        }
        let polls = if keeps_up {
            let horizon = |member: &Member, batch| self.horizon(&[], batch, member, cx);
            let plan =
                |member: &mut Member| keeping_up::plan((&self.profile, &self.conditions), horizon, calm, member, cx);
            let idle = |member: &Member| keeping_up::plan_idle(&self.profile, self.conditions.until, member, cx);
            (!is_fresh).then(|| plan(member)).flatten().or_else(|| is_sparse.then(|| idle(member))?)
        } else {
            let horizon = |speeds: &[f64], batch| self.horizon(speeds, batch, member, cx);
            let polls = rounds.and_then(|rounds| backlog::plan(rounds, horizon, calm, member, cx));
            polls.or_else(|| Self::plan_full_polls(full?, calm.0.resolution, member, cx))
        };
        let polls = polls?.begin(member, coordinator, cx)?;
        let rounds = std::mem::take(&mut self.rounds);
        self.disturb();
        if polls.is_exact {
            self.rounds = rounds;
        }
        Some(polls)
    }

    fn plan_full_polls(pace: Tally, resolution: Time, member: &mut Member, cx: &Context) -> Option<SkippedPolls> {
        let Member { application, consumer, .. } = &*member;
        let batch = Time::from_micros_f64(pace.each() * f64::from(consumer.config.max_poll_records));
        let is_poisoned =
            cx.cluster.has_poisons() && consumer.fetcher.assigned.iter().any(|one| next_poison(one, cx).is_some());
        // The records of a batch are taken to end at an even pace.
        let is_even = application.present_pace().per_batch <= resolution.micros_f64();
        if consumer.poll.pass != PassKind::First || !is_even || is_poisoned || !is_harmless(batch, member) {
            return None;
        }
        full_polls::plan(pace, application.handlers.costs.until_rare, member, cx)
    }

    /// When the traffic changes, or the member reaches a poison or a rare record. Partitions with no speed keep up.
    fn horizon(&self, speeds: &[f64], batch: Time, member: &Member, cx: &Context) -> Option<Time> {
        let (mut first, mut total_speed, logs) = (self.conditions.until, 0.0, cx.cluster.logs);
        for (slot, one) in member.consumer.fetcher.assigned.iter().enumerate() {
            let speed = speeds.get(slot).copied().filter(|&speed| speed > 0.0);
            total_speed += speed.unwrap_or_else(|| logs.rate(one.id, cx.now) / 1e6);
            if let Some(offset) = next_poison(one, cx) {
                let reached = speed.map(|speed| cx.now + Time(((offset - one.position) as f64 / speed) as i64));
                first = first.min(reached.unwrap_or_else(|| logs.produced_at(one.id, offset)));
            }
        }
        let common = Time::from_micros_f64((member.application.handlers.costs.until_rare as f64 + 0.5) / total_speed);
        is_harmless(batch, member).then(|| first.min(cx.now + common))
    }
}

fn next_poison(one: &AssignedPartition, cx: &Context) -> Option<Offset> {
    cx.cluster
        .first_poison(OffsetRange { partition: one.id, from: one.position, to: Offset::MAX })
        .map(|poison| poison.0)
}

/// Whether batches like this one are sure to get nobody evicted.
fn is_harmless(batch: Time, Member { application, consumer, .. }: &Member) -> bool {
    let costs = &application.handlers.costs;
    batch * 2 + Time::from_micros_f64(costs.model.worst * costs.factor)
        < longest_harmless_batch(application.pool, &consumer.config)
}
