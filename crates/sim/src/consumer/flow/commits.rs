//! The commits of a flow, which are made when somebody looks.

use trace::{Commit, CommitMode, Event, Time};

use super::Flow;
use crate::consumer::Consumer;
use crate::world::World;

impl Consumer<'_> {
    pub fn skips_commits(&self) -> bool {
        // Whether a timer's commit is made in the middle of a rebalance is for the client to say.
        let routine = self.config.commit != CommitMode::Auto || self.client.is_steady();
        routine && self.flow.as_ref().is_some_and(|flow| !flow.plays_commits)
    }

    /// Whether the coordinator would accept the commits that reach it. It wakes the consumer when that changes.
    pub fn commits_are_sure(&self, world: &mut World) -> bool {
        let member = self.client.member().filter(|_| self.client.local_commit_error().is_none());
        member
            .is_none_or(|(identity, generation)| world.coordinator.would_accept_commit(world.now, identity, generation))
    }

    /// Makes the commits that the flow has skipped so far.
    pub fn settle_commits(&mut self, world: &mut World) {
        let now = world.now;
        let Some(flow) = self.flow.as_mut().filter(|flow| flow.committed_until < now && !flow.plays_commits) else {
            return;
        };
        let since = std::mem::replace(&mut flow.committed_until, now);
        let Flow { turn, poll_wait, refusals, .. } = *flow;
        if self.config.commit == CommitMode::Auto {
            if let Some(series) = self.client.skip_auto_commits(since, now, poll_wait) {
                // The first also covers what came before the flow, so it is unlike the rest.
                let first = series.last - series.every * (series.count as i64 - 1);
                self.skip_commits(first, first, 1, series.every, world);
                self.skip_commits(series.last, series.last, series.count - 1, series.every, world);
            }
            return;
        }
        let records = self.records_read(now, world) - self.records_read(since, world);
        if let Some((error, each)) = self.refusal().zip(refusals) {
            let count = (records as f64 * each).round() as u64;
            if count > 0 {
                world.trace(Event::CommitsFailed { consumer: self.id, error, count });
            }
        } else if records > 0 {
            let count = records.min(((now - since).0 / turn.0).max(1)) as u64;
            let last = self.flow.as_ref().map_or(now, |flow| self.last_record_done(flow, now, world)).max(since);
            let every = (last - since) / count as i64;
            if count > 1 {
                self.skip_commits(since + every, since + every, 1, every, world);
            }
            self.skip_commits(last, now, (count - 1).max(1), every, world);
        }
    }

    /// The sum of its positions.
    pub(super) fn records_read(&self, at: Time, world: &World) -> i64 {
        self.positions_at(at, world).iter().map(|&(_, offset)| offset).sum()
    }

    /// The last of them was made `at` that time, with the positions `as_of` this one.
    fn skip_commits(&mut self, at: Time, as_of: Time, count: u64, every: Time, world: &mut World) {
        let Some((identity, _)) = self.client.member().filter(|_| count > 0 && !self.fetcher.held.is_empty()) else {
            return;
        };
        let offsets = self.positions_at(as_of, world);
        world.coordinator.take_commit_as_read(world.now, (at + world.latency).min(world.now), identity, &offsets);
        world.tell_commit(&Commit { consumer: self.id, at, count, every, offsets: &offsets });
    }
}
