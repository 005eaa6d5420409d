//! The only way to a member. It runs the member's threads, and starts and ends the skipping around their steps.

use protocol::{Client, Coordinator};
use trace::{CommitMode, Heartbeats, PartitionId, Time, Work};

use super::calm::Calm;
use super::heartbeats::{Listeners, SkippedHeartbeats};
use super::interruptions::Interrupts;
use super::planner::{Planner, Profiles};
use super::polls::{SkippedPolls, commits_would_succeed, polls_are_alike};
use crate::member::{Context, Effect, Input, Member, State, Step};

/// A member hands its effects over when it has this many, so that a long run at one moment needs little memory.
const EFFECTS_AT_ONCE: usize = 4096;

pub struct Gate<'a> {
    member: Member<'a>,
    polls: Option<SkippedPolls>,
    planner: Option<Planner>,
    heartbeats: SkippedHeartbeats,
    /// The steps that the member has taken at this moment, if it has more to take. [`Gate::run`] goes on with them.
    pub interrupted_after: Option<u32>,
}

/// What skipping shares with the rest of the group. A skipped heartbeat or commit is no request, so it goes straight
/// to the coordinator.
pub struct Shared {
    pub coordinator: Coordinator,
    pub listeners: Listeners,
    pub profiles: Profiles,
    pub calm: Calm,
}

impl<'a> Gate<'a> {
    pub fn new(member: Member<'a>) -> Self {
        let (polls, planner, heartbeats, interrupted_after) = Default::default();
        Self { member, polls, planner, heartbeats, interrupted_after }
    }

    /// While polls are skipped, the member's positions are those of the last [`Gate::report_progress`].
    pub fn member(&self) -> &Member<'a> {
        &self.member
    }

    #[inline]
    pub fn handle(&mut self, input: Input, shared: &mut Shared, cx: &mut Context) {
        self.interrupt(Interrupts::of_input(&input), shared, cx);
        if self.member.accept(input, cx) {
            self.run(shared, cx);
        }
    }

    /// Takes every step that is due, and sets the timer for what comes next.
    pub fn run(&mut self, shared: &mut Shared, cx: &mut Context) {
        self.member.end_faults(cx);
        if self.member.is_paused() {
            self.member.client_is_due(self.heartbeats.are_on(), cx);
        } else if !self.run_threads(shared, cx) {
            return;
        }
        if let Some(planner) = &mut self.planner
            && (self.member.consumer.client.is_commit_delayed() || !polls_are_alike(&self.member))
        {
            planner.disturb();
        }
        self.member.sleep(self.polls.as_ref().map_or(Time::NEVER, |polls| polls.until), cx);
    }

    /// Returns whether all threads have come to wait.
    fn run_threads(&mut self, shared: &mut Shared, cx: &mut Context) -> bool {
        self.settle_commits(shared, cx);
        let mut steps = self.interrupted_after.take().unwrap_or(0);
        loop {
            self.defer_poll(shared, cx);
            if let Some(step) = self.member.next_step(cx.now) {
                self.take(step, shared, cx);
                steps += 1;
                if self.member.has_exited() {
                    return false;
                }
                if cx.effects.list.len() >= EFFECTS_AT_ONCE || steps.is_multiple_of(EFFECTS_AT_ONCE as u32) {
                    self.interrupted_after = Some(steps);
                    return false;
                }
            } else if self.polls_are_over(shared, cx) {
                self.resume_polls(shared, cx);
            } else {
                self.review_heartbeats(shared, cx);
                if !self.member.client_is_due(self.heartbeats.are_on(), cx) {
                    return true;
                }
            }
        }
    }

    /// A poll that the client has use for waits for the end of the batch that would be in hand.
    #[inline]
    fn defer_poll(&mut self, shared: &mut Shared, cx: &mut Context) {
        if let Some(polls) = &self.polls
            && let State::Polling(_) = self.member.application.state
        {
            match polls.reading.next_poll(cx.now) {
                at if at > cx.now => self.member.application.state = State::Waiting(at),
                _ if polls.is_exact => self.resume_polls(shared, cx),
                _ => {}
            }
        }
    }

    /// Takes the step and those that follow from it.
    #[inline]
    fn take(&mut self, first: Step, shared: &mut Shared, cx: &mut Context) {
        let mut next = Some(first);
        while let Some(step) = next {
            self.interrupt(Interrupts::of_step(step, &self.member), shared, cx);
            let effects = cx.effects.list.len();
            let takes_none = step == Step::TakeRecords && self.skips_polls(shared, cx);
            self.member.take(if takes_none { Step::EndPass } else { step }, cx);
            if step == Step::HandlersFinish
                && let Some(planner) = &mut self.planner
            {
                for effect in &cx.effects.list[effects..] {
                    if let Effect::Work { start, end, ref ranges, order } = *effect {
                        let ranges = &cx.effects.ranges[ranges.clone()];
                        planner.watch_work(&Work { consumer: cx.id, start, end, ranges, order }, &self.member, cx);
                    }
                }
            }
            next = self.member.follow_up();
        }
    }

    #[inline(always)]
    fn interrupt(&mut self, what: Interrupts, shared: &mut Shared, cx: &mut Context) {
        match what {
            Interrupts::Nothing => {}
            Interrupts::Heartbeats => self.resume_heartbeats(shared, cx),
            Interrupts::Positions => match &mut self.polls {
                Some(polls) if !polls.has_batches => polls.report(&mut self.member, &mut shared.coordinator, cx),
                _ => self.resume_polls(shared, cx),
            },
            Interrupts::Polls => self.disturb(shared, cx),
            Interrupts::PollsAndPlans => {
                self.resume_polls(shared, cx);
                self.planner = None;
            }
            Interrupts::Everything => {
                self.disturb(shared, cx);
                self.resume_heartbeats(shared, cx);
            }
        }
    }

    /// From here on polls are played again, and the next are unlike the usual ones.
    pub fn disturb(&mut self, shared: &mut Shared, cx: &mut Context) {
        self.resume_polls(shared, cx);
        self.planner.iter_mut().for_each(Planner::disturb);
    }

    /// Starts to skip polls if it can. Returns whether they are skipped.
    fn skips_polls(&mut self, Shared { coordinator, profiles, calm, .. }: &mut Shared, cx: &mut Context) -> bool {
        if self.polls.is_none()
            && let Some(planner) = Planner::renew(&mut self.planner, profiles, calm.resolution, &self.member, cx)
        {
            let polls = planner.plan((calm, self.heartbeats.are_on()), &mut self.member, cx);
            self.polls = polls.and_then(|polls| polls.begin(&mut self.member, coordinator, cx));
            self.polls.iter().for_each(|polls| planner.pause(polls));
        }
        self.polls.is_some()
    }

    fn polls_are_over(&self, Shared { coordinator, .. }: &mut Shared, cx: &Context) -> bool {
        self.polls
            .as_ref()
            .is_some_and(|polls| !polls.still_hold(&self.member, self.heartbeats.are_on(), coordinator, cx.now))
    }

    fn resume_polls(&mut self, shared: &mut Shared, cx: &mut Context) {
        if let Some(polls) = self.polls.take() {
            polls.end(&mut self.member, &mut shared.coordinator, cx);
        }
    }

    fn review_heartbeats(&mut self, Shared { coordinator, listeners, calm, .. }: &mut Shared, cx: &mut Context) {
        let consumer = &mut self.member.consumer;
        let timely = match consumer.config.policies.membership.heartbeats {
            Heartbeats::Background => true,
            Heartbeats::BetweenBatches => self.polls.is_some(),
            Heartbeats::BetweenRecords => self.polls.is_some() && !consumer.fetcher.assigned.is_empty(),
        };
        self.heartbeats.review(timely && calm.resolution > Time::ZERO, consumer, (coordinator, listeners), cx);
    }

    /// From here on heartbeats are played again.
    fn resume_heartbeats(&mut self, shared: &mut Shared, cx: &mut Context) {
        self.settle_commits(shared, cx);
        self.heartbeats.end(&mut self.member.consumer, &mut shared.coordinator, cx);
    }

    /// The coordinator has news that the next heartbeat would bring.
    pub fn coordinator_changed(&mut self, shared: &mut Shared, cx: &mut Context) {
        self.resume_heartbeats(shared, cx);
        if self.member.consumer.skips_commits() && !commits_would_succeed(&self.member, &mut shared.coordinator, cx.now)
        {
            self.resume_polls(shared, cx);
        }
        self.run(shared, cx);
    }

    /// Brings the coordinator's offsets up to date.
    pub fn settle_commits(&mut self, shared: &mut Shared, cx: &mut Context) {
        if let Some(polls) = &mut self.polls {
            polls.settle_commits(&mut self.member, &mut shared.coordinator, cx);
        }
    }

    /// Reports all work and commits so far.
    pub fn report_progress(&mut self, shared: &mut Shared, cx: &mut Context) {
        if let Some(polls) = &mut self.polls {
            polls.report(&mut self.member, &mut shared.coordinator, cx);
        }
        self.member.report_progress(cx);
    }

    pub fn report_metrics(&mut self, shared: &mut Shared, cx: &mut Context) {
        self.resume_polls(shared, cx);
        self.member.report_metrics(cx);
    }

    pub fn works_on(&self, partition: PartitionId) -> bool {
        self.member.consumer.fetcher.slot(partition).is_some()
            || self.member.application.handlers.has_work_for(&[partition])
    }

    /// For a stable start, where the coordinator forms the group without a request.
    pub fn client_to_form(&mut self, first_idle_fetch: Time) -> &mut Client {
        self.member.consumer.loops.first_wake = first_idle_fetch;
        &mut self.member.consumer.client
    }

    /// For a stable start: the member's past was skipped. An automatic commit was last made at `last_auto_commit`.
    pub fn skip_past(&mut self, last_auto_commit: Time, shared: &mut Shared, cx: &mut Context) {
        let Some(identity) = self.member.consumer.client.member().map(|(identity, _)| identity.clone()) else { return };
        self.member.hold_from_start(cx);
        let consumer = &self.member.consumer;
        let at = if consumer.config.commit == CommitMode::Auto { last_auto_commit } else { -Time(1) };
        let offsets: Vec<_> =
            consumer.client.assigned().iter().map(|&one| (one, cx.cluster.logs.end(one, at))).collect();
        shared.coordinator.apply_skipped_commit(Time::ZERO, at, &identity, &offsets);
        cx.push(Effect::Committed { at, count: 1, every: Time::ZERO, offsets });
        self.heartbeats = SkippedHeartbeats::of(identity);
    }

    /// Goes on from t = 0 after [`Gate::skip_past`].
    pub fn start_in_mid_loop(&mut self, own_phase: bool, shared: &mut Shared, cx: &mut Context) {
        let rate =
            self.member.consumer.fetcher.assigned.iter().map(|one| cx.cluster.logs.rate(one.id, Time::ZERO)).sum();
        self.member.application.start_in_mid_loop(rate, own_phase, cx);
        self.coordinator_changed(shared, cx);
    }
}
