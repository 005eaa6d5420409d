//! Many polls as one step. While nothing depends on which poll is which, positions and commits are functions of time.

use protocol::Coordinator;
use scenario::OnCommitFailure;
use trace::{CommitMode, ErrorCode, Event, Logs, Offset, OffsetRange, Order, PartitionId, Time};

use crate::member::{AssignedPartition, Context, Effect, Member, State};

#[derive(Debug)]
pub struct SkippedPolls {
    pub began: Time,
    /// The member's positions are as of this time, and the work before it has been reported.
    pub since: Time,
    pub committed_until: Time,
    /// When the plan stops being true: a rate changes, a backlog runs low, or a slow record comes.
    pub until: Time,
    /// From a record's production to the end of its processing, on partitions that are caught up.
    pub least_delay: Time,
    pub most_delay: Time,
    /// From one poll with records to the next.
    pub turn: Time,
    /// How long a timer that is checked in `poll()` waits for the next one, on average.
    pub poll_wait: Time,
    /// The batches are longer than the resolution, so they are skipped only while nothing can wait for one.
    pub has_long_batches: bool,
    /// Automatic commits may be refused, so they are played.
    pub plays_commits: bool,
    /// How many commits the client refuses for each record, if it refuses them.
    pub refusals: Option<f64>,
    /// For each assigned partition, the records a microsecond at which its backlog is read, or 0 if it has none.
    /// Empty if none has.
    pub speeds: Vec<f64>,
}

impl SkippedPolls {
    /// Of a member that is busy all the time, with a poll every `turn`.
    pub fn new(now: Time, until: Time, turn: Time, has_long_batches: bool) -> Self {
        Self {
            began: now,
            since: now,
            committed_until: now,
            until,
            least_delay: turn,
            most_delay: turn,
            turn,
            poll_wait: turn / 2,
            has_long_batches,
            plays_commits: false,
            refusals: None,
            speeds: Vec::new(),
        }
    }

    fn speed(&self, slot: usize) -> f64 {
        self.speeds.get(slot).copied().unwrap_or(0.0)
    }

    fn position(&self, slot: usize, one: &AssignedPartition, at: Time, logs: &Logs) -> Offset {
        let speed = self.speed(slot);
        if speed > 0.0 {
            // Counted from the start, so that frequent reports lose no part of a record.
            let read_by = |at: Time| (speed * (at - self.began).micros_f64()) as i64;
            one.position + read_by(at) - read_by(self.since)
        } else if !self.speeds.is_empty() {
            // Beside a backlog a partition gets what comes, and stays as far behind as it is.
            one.position + logs.end(one.id, at) - logs.end(one.id, self.since)
        } else {
            one.position.max(logs.end(one.id, at - (self.least_delay + self.most_delay) / 2))
        }
    }

    pub fn positions(&self, member: &Member, at: Time, cx: &Context) -> Vec<(PartitionId, Offset)> {
        member.consumer.fetcher.positions(|slot, one| self.position(slot, one, at, cx.cluster.logs))
    }

    /// Moves the member's positions up to now, and gives each range that it passes, with its slot.
    fn read_on(&self, member: &mut Member, cx: &Context, mut passed: impl FnMut(usize, OffsetRange)) {
        for (slot, one) in member.consumer.fetcher.assigned.iter_mut().enumerate() {
            let to = self.position(slot, one, cx.now, cx.cluster.logs);
            let range = OffsetRange { partition: one.id, from: one.position, to };
            one.move_to(to);
            member.application.handlers.costs.spend(range.records());
            if range.records() > 0 {
                passed(slot, range);
            }
        }
    }

    /// What is left of a backlog on the partitions that count as caught up is less than a resolution's work.
    pub fn begin(&self, member: &mut Member, cx: &mut Context) {
        let mut left = Vec::new();
        self.read_on(member, cx, |_, range| left.push(range));
        let consumer = &mut member.consumer;
        if consumer.fetcher.fresh.take().is_some() && (!left.is_empty() || !self.speeds.is_empty()) {
            cx.trace(Event::FirstFetch { consumer: cx.id });
        }
        if !left.is_empty() {
            cx.report_work(cx.now, cx.now, &left, Order::InTurn);
        }
        consumer.poll.batch.clear();
        consumer.fetcher.forget_fetches();
        (consumer.poll.mid_fetch, consumer.commits_are_skipped) = (false, !self.plays_commits);
        member.application.uncommitted = false;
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
            && (skips_heartbeats || !self.has_long_batches)
            && !(self.plays_commits && commits_would_succeed(member, coordinator, now))
            && self.refusals.is_some() == commit_refusal(member).is_some()
            && polls_are_alike(member)
    }

    /// Leaves the member waiting inside a poll, with its fetches in flight.
    pub fn end(mut self, member: &mut Member, coordinator: &mut Coordinator, cx: &mut Context) {
        self.report(member, coordinator, cx);
        let (now, waiting_since) = (cx.now, self.last_record_done(member, cx));
        let Member { application, consumer, .. } = member;
        consumer.commits_are_skipped = false;
        if self.until > now {
            consumer.fetcher.order_by_last_record(cx.cluster.logs);
        }
        consumer.poll.began = consumer.poll.began.max(waiting_since);
        consumer.poll.last_pass = consumer.poll.last_pass.max(waiting_since);
        consumer.fetcher.send(now, waiting_since, cx.cluster.brokers(&consumer.config));
        if application.is_waiting() {
            application.state = State::Waiting(consumer.wait(Time::NEVER, false, now));
            if self.until <= now {
                application.wake_poll();
            }
        }
    }

    fn last_record_done(&self, member: &Member, cx: &Context) -> Time {
        if !self.speeds.is_empty() {
            return cx.now;
        }
        let logs = cx.cluster.logs;
        let produced = |(slot, one): (usize, &AssignedPartition)| {
            logs.produced_micros(one.id, self.position(slot, one, cx.now, logs) - 1)
        };
        let last = member.consumer.fetcher.assigned.iter().enumerate().map(produced).fold(0.0, f64::max);
        (Time::from_micros_f64(last) + self.least_delay).min(cx.now)
    }

    /// Reports the work and the commits so far. The skipping goes on.
    pub fn report(&mut self, member: &mut Member, coordinator: &mut Coordinator, cx: &mut Context) {
        self.settle_commits(member, coordinator, cx);
        if self.since >= cx.now {
            return;
        }
        let (mut caught_up, mut behind) = (Vec::with_capacity(member.consumer.fetcher.assigned.len()), Vec::new());
        self.read_on(member, cx, |slot, range| {
            if self.speed(slot) > 0.0 { &mut behind } else { &mut caught_up }.push(range)
        });
        if !caught_up.is_empty() {
            let order = Order::AsProduced { least_delay: self.least_delay, most_delay: self.most_delay };
            cx.report_work(self.since, cx.now, &caught_up, order);
        }
        for range in behind {
            let lag_max = &mut member.consumer.fetcher.lag_max;
            *lag_max = (cx.cluster.logs.end(range.partition, cx.now) - range.to).max(*lag_max);
            cx.report_work(self.since, cx.now, &[range], Order::InTurn);
        }
        self.since = cx.now;
    }

    /// Makes the commits that have been skipped so far.
    pub fn settle_commits(&mut self, member: &mut Member, coordinator: &mut Coordinator, cx: &mut Context) {
        let now = cx.now;
        if self.committed_until >= now || self.plays_commits {
            return;
        }
        let since = std::mem::replace(&mut self.committed_until, now);
        let automatic = member.consumer.client.skip_auto_commits(since, now, self.poll_wait);
        // Makes `count` commits. The last was made `at` that time, with the positions `as_of` this one.
        let mut commit = |at: Time, as_of: Time, count: u64, every: Time, cx: &mut Context| {
            if let Some((identity, _)) = member.consumer.client.member()
                && count > 0
                && !member.consumer.fetcher.assigned.is_empty()
            {
                let offsets = self.positions(member, as_of, cx);
                coordinator.apply_skipped_commit(now, (at + cx.cluster.latency).min(now), identity, &offsets);
                cx.push(Effect::Committed { at, count, every, offsets });
            }
        };
        if let Some(series) = automatic {
            // The first also covers what came before the skipping, so it is unlike the rest.
            let first = series.last - series.every * (series.count as i64 - 1);
            commit(first, first, 1, series.every, cx);
            commit(series.last, series.last, series.count - 1, series.every, cx);
        }
        if member.consumer.config.commit == CommitMode::Auto {
            return;
        }
        let read_by = |at| self.positions(member, at, cx).iter().map(|&(_, offset)| offset).sum::<i64>();
        let records = read_by(now) - read_by(since);
        if let Some((error, each)) = commit_refusal(member).zip(self.refusals) {
            let count = (records as f64 * each).round() as u64;
            if count > 0 {
                cx.trace(Event::CommitsFailed { consumer: cx.id, error, count });
            }
        } else if records > 0 {
            let count = records.min(((now - since).0 / self.turn.0).max(1)) as u64;
            let last = self.last_record_done(member, cx).max(since);
            let every = (last - since) / count as i64;
            if count > 1 {
                commit(since + every, since + every, 1, every, cx);
            }
            commit(last, now, (count - 1).max(1), every, cx);
        }
    }
}

/// Whether the client would treat every poll and commit as it did the last.
pub fn polls_are_alike(member: &Member) -> bool {
    let survives = member.application.pool.on_commit_failure == OnCommitFailure::Continue;
    member.consumer.client.delivers_freely() && (survives || commit_refusal(member).is_none())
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
