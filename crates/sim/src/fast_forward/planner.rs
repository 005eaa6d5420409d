//! Measures the polls of a member that are played, and decides whether the coming ones can be one step.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use protocol::client::PassKind;
use trace::{CommitMode, Time, Work};

use super::backlog::{self, Rounds};
use super::calm::Calm;
use super::conditions::{Application, Conditions, Traffic};
use super::polls::{Idle, SkippedPolls, polls_are_alike};
use super::profile::{Profile, Tally};
use super::sampler::Sampler;
use super::{full_polls, keeping_up};
use crate::member::{Consumer, Context, Member};

/// So many full polls give their pace. Where they wait for commits over an uneven network, so many commits do.
const FULL_POLLS: i64 = 8;
const UNEVEN_COMMITS: i64 = 4096;

/// What has been measured in a group.
#[derive(Default)]
pub struct Profiles {
    keeping_up: BTreeMap<(Application, Traffic), Rc<RefCell<Profile>>>,
    full_polls: BTreeMap<Application, Rc<Cell<Tally>>>,
}

pub struct Planner {
    conditions: Conditions,
    profile: Rc<RefCell<Profile>>,
    full_polls: Rc<Cell<Tally>>,
    /// The member's totals at its last pass of `poll()`, unless something has disturbed it since.
    last_pass: Option<Tally>,
    sampler: Sampler,
    rounds: Rounds,
}

impl Planner {
    /// The planner for the member's present conditions. There is none for polls that are not alike.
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
            && !application.handlers.retries.is_in_outage()
            && cx.cluster.outages.calm_until(cx.now) > cx.now
            && (!consumer.fetcher.assigned.is_empty() || consumer.client.is_steady());
        if resolution == Time::ZERO || !is_undisturbed || !polls_are_alike(member) {
            planner.iter_mut().for_each(Self::disturb);
            return None;
        }
        if !planner.as_ref().is_some_and(|planner| planner.conditions.hold(member, cx.now)) {
            let conditions = Conditions::of(member, resolution, cx);
            let profile = profiles.keeping_up.entry((conditions.application, conditions.traffic)).or_default().clone();
            let full_polls = profiles.full_polls.entry(conditions.application).or_default().clone();
            let same = planner.take().filter(|old| Rc::ptr_eq(&old.profile, &profile));
            let sampler = same.map(|old| old.sampler).unwrap_or_default();
            *planner =
                Some(Self { conditions, profile, full_polls, last_pass: None, sampler, rounds: Rounds::default() });
        }
        planner.as_mut()
    }

    /// What the member does next is unlike its usual polls.
    pub fn disturb(&mut self) {
        self.sampler.stop();
        (self.last_pass, self.rounds) = Default::default();
    }

    pub fn watch_work(&mut self, work: &Work, member: &Member, cx: &Context) {
        if self.last_pass.is_some_and(|last| last.surprises == member.application.handlers.costs.surprises) {
            self.sampler.watch_work(work, &mut self.profile.borrow_mut(), cx);
        }
    }

    /// Takes a pass of `poll()` that is about to take records. Returns whether it leaves none behind.
    fn watch_pass(&mut self, totals: Tally, member: &mut Member, cx: &Context) -> bool {
        let (consumer, handlers) = (&member.consumer, &mut member.application.handlers);
        let (most, is_batch) = (i64::from(consumer.config.max_poll_records), consumer.poll.pass == PassKind::First);
        let pass = self.last_pass.map(|last| totals - last);
        if pass.is_some_and(|pass| pass.surprises > 0) {
            self.disturb();
        }
        let (mut profile, is_behind) = (self.profile.borrow_mut(), consumer.fetcher.cut_short.is_some());
        if let Some(pass) = pass.filter(|pass| pass.surprises == 0) {
            self.sampler.watch_pass(pass, is_batch, &mut profile, &self.conditions);
            if is_batch && pass.records == most {
                self.full_polls.update(|full| full + pass);
            }
        }
        self.last_pass = Some(totals);
        if self.sampler.since.is_some() && self.conditions.is_random {
            handlers.costs.next_slow.get_or_insert_with(|| profile.next_slow(&mut handlers.costs.stream));
        }
        let keeps_up = !is_behind
            && self.conditions.has_room()
            && consumer.fetcher.drains_with(most)
            && handlers.waiting == 0
            && handlers.is_ordinary(cx.now);
        if is_behind || consumer.fetcher.fresh.is_some() {
            self.sampler.stop();
        } else if keeps_up {
            self.sampler.watch_end_of_queue(&mut profile, &self.conditions, member, cx);
        }
        keeps_up
    }

    /// Takes a pass of `poll()`, and gives the polls to skip from this one on. `calm` has whether heartbeats are skipped.
    pub fn plan(&mut self, calm: (&Calm, bool), member: &mut Member, cx: &Context) -> Option<SkippedPolls> {
        let totals = Tally::of(member, cx.now);
        let keeps_up = self.watch_pass(totals, member, cx);
        let Member { application, consumer, .. } = &*member;
        let enough = FULL_POLLS * i64::from(consumer.config.max_poll_records);
        let commits =
            if calm.0.has_even_network || consumer.config.commit != CommitMode::Sync { 0 } else { UNEVEN_COMMITS };
        let full = Some(self.full_polls.get())
            .filter(|full| application.is_inline() && full.records >= enough && full.commits >= commits);
        let (rounds, is_fresh) = (self.rounds.watch(totals, full, member, cx), consumer.fetcher.fresh.is_some());
        if keeps_up {
            let has_routine = application.acks.are_waiting() || application.idles(consumer);
            let may_be_idle = !consumer.fetcher.has_records() && self.conditions.rate < 1.0 && !has_routine;
            let polls = (!consumer.fetcher.awaits_fresh())
                .then(|| keeping_up::plan(&self.profile, &self.conditions, calm, member, cx));
            polls.flatten().or_else(|| may_be_idle.then(|| plan_idle(member, cx))?)
        } else if self.sampler.since.is_some() || !application.handlers.is_ordinary(cx.now) {
            None
        } else {
            let polls = rounds
                .filter(|_| !is_fresh)
                .and_then(|rounds| backlog::plan(rounds, &self.conditions, calm, member, cx));
            polls.or_else(|| full_polls::plan(full?, &self.conditions, member, cx))
        }
    }

    /// The plan has been taken up. Rounds of fetches go on through full polls.
    pub fn pause(&mut self, polls: &SkippedPolls) {
        let rounds = std::mem::take(&mut self.rounds);
        self.disturb();
        if polls.is_exact {
            self.rounds = rounds;
        }
    }
}

fn plan_idle(member: &mut Member, cx: &Context) -> Option<SkippedPolls> {
    let Consumer { fetcher, config, .. } = &mut member.consumer;
    fetcher.send(cx.now, cx.cluster.brokers(config));
    let until = fetcher.next_fetch();
    let is_long = until > cx.now + config.auto_commit_interval;
    is_long.then(|| SkippedPolls::new(Idle, until, f64::INFINITY, member, cx.now))
}
