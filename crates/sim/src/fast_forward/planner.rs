//! Measures the polls of a member that are played, and decides whether the coming ones can be one step.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use protocol::Coordinator;
use protocol::client::PassKind;
use trace::{Time, Work};

use super::backlog::{self, Rounds};
use super::calm::Calm;
use super::conditions::{Application, Conditions, Traffic};
use super::polls::{Idle, SkippedPolls, polls_are_alike};
use super::profile::{Profile, Tally};
use super::{full_polls, keeping_up};
use crate::member::{Consumer, Context, Member};

/// The polls of a window, and for how many a batch of several records may count: where delays are quick, where costs
/// are random, where each poll is a refused commit and so a figure, and elsewhere.
const WINDOW: [u32; 4] = [8, 64, 256, 64];
const LARGEST_WEIGHT: [i64; 4] = [1, 3, 1, 8];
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
    sampled_since: Option<Time>,
    /// Until it is: how long its oldest record had waited, and the polls since.
    settling: Option<(Time, u32)>,
    /// The polls of its present window, and their longest delay.
    window: (u32, f64),
    rounds: Rounds,
}

impl Drop for Profiles {
    fn drop(&mut self) {
        if std::env::var("PROF").is_ok() {
            for (k, p) in &self.0 {
                let mut p = p.borrow_mut();
                let q = p.quantiles();
                eprintln!(
                    "{:?} {:?} w{} played {} rec {} skipped {} {:?}",
                    k.0.2,
                    k.1,
                    p.windows(),
                    p.played.time,
                    p.played.records,
                    p.skipped,
                    q
                );
            }
        }
    }
} // DEBUG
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
            && application.stopping.is_none()
            && (!consumer.fetcher.assigned.is_empty() || consumer.client.is_steady());
        if resolution == Time::ZERO || !is_undisturbed || !polls_are_alike(member) {
            planner.iter_mut().for_each(Self::disturb);
            return None;
        }
        if !planner.as_ref().is_some_and(|planner| planner.conditions.hold(member, cx.now)) {
            let conditions = Conditions::of(member, resolution, cx);
            let profile = profiles.0.entry((conditions.application, conditions.traffic)).or_default().clone();
            let full_polls = profiles.1.entry(conditions.application).or_default().clone();
            let (last_pass, sampled_since, settling, window, rounds) = Default::default();
            let fresh = Self { conditions, profile, full_polls, last_pass, sampled_since, settling, window, rounds };
            *planner = Some(match planner.take().filter(|old| Rc::ptr_eq(&old.profile, &fresh.profile)) {
                Some(old) => Self { conditions: fresh.conditions, ..old },
                None => fresh,
            });
        }
        planner.as_mut()
    }

    /// What the member does next is unlike its usual polls.
    pub fn disturb(&mut self) {
        (self.last_pass, self.sampled_since, self.settling, self.rounds) = Default::default();
    }

    pub fn watch_work(&mut self, work: &Work, member: &Member, cx: &Context) {
        let is_usual = self.last_pass.is_some_and(|last| last.surprises == member.application.handlers.costs.surprises);
        if !is_usual || self.sampled_since.is_none_or(|since| work.start < since) {
            return;
        }
        for (records, delays) in work.delays(cx.cluster.logs) {
            self.profile.borrow_mut().add_delays(records, delays);
            self.window.1 = self.window.1.max(delays[0]).max(delays[1]);
        }
    }

    /// Takes a pass of `poll()` that is about to take records. Returns whether it leaves none behind.
    fn watch_pass(&mut self, totals: Tally, resolution: Time, member: &Member, cx: &Context) -> bool {
        let Member { application, consumer, .. } = member;
        let (most, is_batch) = (i64::from(consumer.config.max_poll_records), consumer.poll.pass == PassKind::First);
        let is_random = application.handlers.costs.model.usual > 0.0;
        let kind =
            [self.conditions.is_quick, is_random, self.conditions.application.2].iter().position(|&is| is).unwrap_or(3);
        match self.last_pass.map(|last| totals - last) {
            Some(pass) if pass.surprises > 0 => self.disturb(),
            Some(pass) => {
                if is_batch && pass.records == most {
                    self.full_polls.update(|mut full| (full += pass, full).1);
                }
                if self.sampled_since.is_some() {
                    let polls = u32::from(is_batch) * pass.records.clamp(1, LARGEST_WEIGHT[kind]) as u32;
                    self.profile.borrow_mut().add_pass(pass, polls);
                    self.window.0 += polls;
                }
            }
            None => {}
        }
        self.last_pass = Some(totals);
        self.sampled_since.take_if(|_| consumer.fetcher.cut_short.is_some());
        self.settling.iter_mut().for_each(|(_, polls)| *polls += 1);
        let highest_load = if is_random { HIGHEST_RANDOM_LOAD } else { 1.0 };
        if self.conditions.load >= highest_load
            || !consumer.fetcher.drains_with(most)
            || !application.handlers.is_clear(cx.now)
        {
            return false;
        }
        if self.window.0 >= WINDOW[kind] {
            self.profile.borrow_mut().add_window(std::mem::take(&mut self.window).1);
        }
        if self.sampled_since.is_none() {
            let waited = keeping_up::oldest_wait(member, cx);
            let (before, polls) = *self.settling.get_or_insert((waited, 0));
            let has_settled = waited <= resolution || polls >= POLLS_TO_SETTLE && waited >= before - resolution / 2;
            self.sampled_since = has_settled.then_some(cx.now);
            self.settling.take_if(|_| has_settled || polls >= POLLS_TO_SETTLE);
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
        let costs = &mut member.application.handlers.costs;
        if self.sampled_since.is_some() && costs.model.usual > 0.0 {
            costs.next_slow.get_or_insert_with(|| self.profile.borrow_mut().next_slow(&mut costs.stream));
        }
        let Member { application, consumer, .. } = &*member;
        let full = Some(self.full_polls.get()).filter(|full| {
            application.is_inline() && full.records >= FULL_POLLS * i64::from(consumer.config.max_poll_records)
        });
        let rounds = self.rounds.watch(totals, full, member, cx);
        let is_idle = keeps_up && !consumer.fetcher.has_records() && self.conditions.rate < 1.0;
        let is_fresh = consumer.fetcher.fresh.is_some();
        let polls = if keeps_up {
            let polls = (!is_fresh).then(|| keeping_up::plan(&self.profile, &self.conditions, calm, member, cx));
            polls.flatten().or_else(|| is_idle.then(|| plan_idle(member, cx))?)
        } else if is_fresh || self.sampled_since.is_some() || !member.application.handlers.is_clear(cx.now) {
            None
        } else {
            let polls = rounds.and_then(|rounds| backlog::plan(rounds, &self.conditions, calm, member, cx));
            polls.or_else(|| full_polls::plan(full?, calm.0.resolution, member, cx))
        };
        let polls = polls?.begin(member, coordinator, cx)?;
        let rounds = std::mem::take(&mut self.rounds);
        self.disturb();
        if polls.is_exact {
            self.rounds = rounds;
        }
        Some(polls)
    }
}

fn plan_idle(member: &mut Member, cx: &Context) -> Option<SkippedPolls> {
    let Consumer { fetcher, config, .. } = &mut member.consumer;
    fetcher.send(cx.now, cx.cluster.brokers(config));
    let until = fetcher.next_fetch();
    (until > cx.now + config.auto_commit_interval)
        .then(|| SkippedPolls::new(Idle, until, f64::INFINITY, member, cx.now))
}
