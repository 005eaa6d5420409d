//! Many polls as one step. The work and the commits in them are made up for when somebody looks.

use protocol::Coordinator;
use protocol::client::Series;
use trace::{CommitMode, ErrorCode, Event, Offset, PartitionId, Time};

use crate::member::{AssignedPartition, Consumer, Context, Effect, Member, State};

/// How a member gets through its records while its polls are skipped.
pub trait Reading {
    fn begin(&self, Member { application, consumer, .. }: &mut Member, cx: &mut Context) {
        if consumer.fetcher.fresh.take().is_some() {
            cx.trace(Event::FirstFetch { consumer: cx.id });
        }
        consumer.fetcher.rewind(application.handlers.abandon(0));
        consumer.fetcher.forget_fetches();
        consumer.poll.mid_fetch = false;
    }

    /// Moves the member's positions on to that time, and reports the work.
    fn read(&mut self, to: Time, member: &mut Member, cx: &mut Context);

    fn positions(&mut self, at: Time, member: &mut Member, cx: &mut Context) -> Vec<(PartitionId, Offset)> {
        self.read(at, member, cx);
        member.consumer.fetcher.positions()
    }

    /// When the application next calls `poll()`, if that is noticeably after `now`.
    fn next_poll(&self, now: Time) -> Time {
        now
    }

    /// When the application last had reason to commit.
    fn last_commit(&self, now: Time) -> Time {
        now
    }

    /// Leaves the member as it would be now. All has been read.
    fn end(&mut self, member: &mut Member, cx: &mut Context) {
        resume_fetching(member, cx);
    }
}

/// No record comes for a long time, so there are only commits to skip.
pub struct Idle;

impl Reading for Idle {
    fn begin(&self, _: &mut Member, _: &mut Context) {}

    fn read(&mut self, _: Time, _: &mut Member, _: &mut Context) {}

    fn end(&mut self, member: &mut Member, cx: &mut Context) {
        wait_in_poll(member, cx.now);
    }
}

pub struct SkippedPolls {
    pub reading: Box<dyn Reading>,
    /// When the plan stops being true, or the polls before a disturbance begin.
    pub until: Time,
    /// Microseconds from one of the application's own commits to the next.
    pub commit_every: f64,
    /// How long a timer that is checked in `poll()` waits for the next one, on average.
    pub poll_wait: Time,
    /// A rebalance would notice that the batches are not real, so they are skipped only while the heartbeats are.
    pub needs_calm: bool,
    /// The real fetcher goes on underneath, so a poll that has to be played ends the skipping.
    pub is_exact: bool,
    /// A batch is in hand, which a commit that has to be played must meet.
    pub has_batches: bool,
    /// Automatic commits may be refused, or their moment matters, so they are played.
    pub plays_commits: bool,
    pub commits_are_refused: bool,
    pub began: Time,
    /// The time of the last commit, and the sum of its offsets.
    pub committed: (Time, i64),
    /// Under a counting ack mode, the microseconds for each record. Commits then keep to their own times.
    pub ack_every: Option<f64>,
    /// As of the last report: the records that failing would have made the member give up, from offset 0 on.
    pub given_up: i64,
}

impl SkippedPolls {
    pub fn new(reading: impl Reading + 'static, until: Time, commit_every: f64, member: &Member, now: Time) -> Self {
        Self {
            reading: Box::new(reading),
            until,
            commit_every,
            poll_wait: Time::ZERO,
            needs_calm: false,
            is_exact: false,
            has_batches: false,
            plays_commits: false,
            commits_are_refused: commit_refusal(member).is_some(),
            began: now,
            committed: (now, member.consumer.fetcher.assigned.iter().map(|one| one.position).sum()),
            ack_every: None,
            given_up: 0,
        }
    }

    /// Has the commits wait for their count of records, if they do. One is finished `every` so many microseconds.
    pub fn counting_acks(mut self, every: f64, Member { application, .. }: &Member) -> Self {
        // A commit that is refused is made again after each poll, whatever the count.
        let counts =
            every.is_finite() && every > 0.0 && !(self.commits_are_refused && application.pool.repeats_commits());
        if let Some((count, longest)) = application.acks.counted.filter(|_| counts) {
            // An empty poll ends the count.
            let count = if every > application.pool.poll_timeout.micros_f64() { 1 } else { count };
            let measured = if self.commit_every.is_finite() { self.commit_every } else { 0.0 };
            self.commit_every = (count as f64 * every).min(longest.micros_f64()).max(measured);
            self.began -= Time(((application.acks.pending as f64 * every).min(self.commit_every - 1.0)) as i64);
            self.ack_every = Some(every);
        }
        self
    }

    /// When the application last had reason to commit.
    fn last_commit(&self, now: Time) -> Time {
        let whole = |time: Time| Time(((time.micros_f64() / self.commit_every).floor() * self.commit_every) as i64);
        self.ack_every.map_or_else(|| self.reading.last_commit(now), |_| self.began + whole(now - self.began))
    }

    /// Tells of the records that were given up since the last call.
    fn count_failures(&mut self, member: &Member, cx: &mut Context) {
        let total = given_up(member);
        if let given_up @ 1.. = (total - std::mem::replace(&mut self.given_up, total)) as u64 {
            let retries = given_up * u64::from(member.application.pool.errors.attempts - 1);
            cx.trace(Event::AttemptsFailed { consumer: cx.id, retries, given_up });
        }
    }

    /// Begins, unless a commit has to be played that the skipping cannot leave room for.
    pub fn begin(mut self, member: &mut Member, coordinator: &mut Coordinator, cx: &mut Context) -> Option<Self> {
        let is_automatic = member.consumer.config.commit == CommitMode::Auto;
        self.plays_commits = self.is_exact && is_automatic || !commits_would_succeed(member, coordinator, cx.now);
        let Member { application, consumer, .. } = member;
        let is_fetchable = consumer.fetcher.assigned.iter().all(AssignedPartition::is_fetchable);
        if !is_fetchable || self.plays_commits && (!is_automatic || consumer.client.owes_auto_commit(cx.now)) {
            return None;
        }
        (consumer.polls_are_skipped, consumer.commits_are_skipped) = (true, !self.plays_commits);
        application.uncommitted = false;
        self.reading.begin(member, cx);
        self.given_up = given_up(member);
        Some(self)
    }

    /// Whether the plan is still true.
    pub fn still_hold(
        &self,
        member: &Member,
        skips_heartbeats: bool,
        coordinator: &mut Coordinator,
        now: Time,
    ) -> bool {
        self.until > now
            && (skips_heartbeats || !self.needs_calm)
            && !(self.plays_commits && !self.is_exact && commits_would_succeed(member, coordinator, now))
            && self.commits_are_refused == commit_refusal(member).is_some()
            && polls_are_alike(member)
    }

    pub fn end(mut self, member: &mut Member, coordinator: &mut Coordinator, cx: &mut Context) {
        self.report(member, coordinator, cx);
        (member.consumer.polls_are_skipped, member.consumer.commits_are_skipped) = (false, false);
        if let Some(every) = self.ack_every {
            let last = self.last_commit(cx.now);
            member.application.acks.resume(((cx.now - last).micros_f64() / every) as i64, last);
        }
        self.reading.end(member, cx);
        if self.until <= cx.now {
            member.application.wake_poll();
        }
    }

    /// Reports the work and the commits so far. The skipping goes on.
    pub fn report(&mut self, member: &mut Member, coordinator: &mut Coordinator, cx: &mut Context) {
        self.settle_commits(member, coordinator, cx);
        self.reading.read(cx.now, member, cx);
        self.count_failures(member, cx);
    }

    /// Makes the commits that have been skipped so far.
    pub fn settle_commits(&mut self, member: &mut Member, coordinator: &mut Coordinator, cx: &mut Context) {
        let (since, until) = (self.committed.0, self.last_commit(cx.now));
        if until <= since || self.plays_commits {
            return;
        }
        self.committed.0 = until;
        let is_automatic = member.consumer.config.commit == CommitMode::Auto;
        let series = if is_automatic {
            member.consumer.client.skip_auto_commits(since, until, self.poll_wait)
        } else {
            let made_by = |at: Time| ((at + Time(1) - self.began).micros_f64() / self.commit_every) as u64;
            let count = made_by(until) - made_by(since);
            member.application.commits += count as i64;
            if let Some(error) = commit_refusal(member).filter(|_| self.commits_are_refused && count > 0) {
                cx.trace(Event::CommitsFailed { consumer: cx.id, error, count });
            }
            let count = count.max(1);
            (!self.commits_are_refused).then(|| Series { last: until, count, every: (until - since) / count as i64 })
        };
        let Some(Series { last, count, every }) = series else { return };
        // The first also covers what came before the skipping and the last may end it, so they are unlike the rest.
        let first = last - every * (count as i64 - 1);
        let parts = [(first, 1), (last - every, count.saturating_sub(2)), (last, u64::from(count > 1))];
        for (at, count) in parts.into_iter().filter(|&(_, count)| count > 0) {
            let offsets = self.reading.positions(at, member, cx);
            let records = offsets.iter().map(|&(_, offset)| offset).sum();
            if let Some((identity, _)) = member.consumer.client.member()
                && (std::mem::replace(&mut self.committed.1, records) < records || is_automatic)
                && !offsets.is_empty()
            {
                coordinator.apply_skipped_commit(cx.now, (at + cx.cluster.latency).min(cx.now), identity, &offsets);
                cx.push(Effect::Committed { at, count, every, offsets });
            }
        }
    }
}

fn given_up(Member { application, consumer, .. }: &Member) -> i64 {
    let retries = &application.handlers.retries;
    consumer.fetcher.assigned.iter().map(|one| retries.given_up_before(one.id, one.position)).sum()
}

pub fn resume_fetching(member: &mut Member, cx: &Context) {
    let Consumer { fetcher, poll, config, .. } = &mut member.consumer;
    let since = fetcher.resume(cx.now, cx.cluster.brokers(config));
    (poll.began, poll.last_pass) = (poll.began.max(since), poll.last_pass.max(since));
    wait_in_poll(member, cx.now);
}

fn wait_in_poll(Member { application, consumer, .. }: &mut Member, now: Time) {
    if application.is_waiting() {
        application.state = State::Waiting(consumer.wait(Time::NEVER, false, now));
    }
}

/// Whether the client would treat every poll and commit as it did the last.
pub fn polls_are_alike(member: &Member) -> bool {
    member.consumer.client.delivers_freely() && (member.survives_failed_commits() || commit_refusal(member).is_none())
}

/// Why the application's own commits would fail without being sent.
pub fn commit_refusal(Member { consumer, .. }: &Member) -> Option<ErrorCode> {
    consumer.client.local_commit_error().filter(|_| consumer.config.commit != CommitMode::Auto)
}

/// Whether the coordinator would accept the commits that reach it. It says so when that changes.
pub fn commits_would_succeed(member: &Member, coordinator: &mut Coordinator, now: Time) -> bool {
    let client = &member.consumer.client;
    let sender = client.member().filter(|_| client.local_commit_error().is_none());
    sender.is_none_or(|(identity, generation)| coordinator.would_accept_commit(now, identity, generation))
}
