//! Does what the client asks for.

use std::collections::VecDeque;

use protocol::client::Output;
use protocol::wire::{Caller, Identity, Request, Response};
use scenario::OnCommitFailure;
use trace::{CommitMode, CommitTimer, Committable, Event, Exit, Heartbeats, Offset, OffsetRange, PartitionId};

use super::app::App;
use super::flow::Planning;
use super::{Consumer, brokers};
use crate::world::World;

/// What is on its way between the client and the network.
#[derive(Debug, Default)]
pub struct Mail {
    /// Answers that the client has not read yet.
    pub inbox: VecDeque<(u32, Response)>,
    /// Requests that wait for the end of a disconnection.
    pub outbox: Vec<(u32, Request)>,
    /// A commit whose offsets are taken once this poll has returned its records.
    late_commit: Option<(u32, Identity, i32)>,
    /// An empty list to swap for the client's.
    outputs: Vec<Output>,
}

impl Consumer<'_> {
    /// After the client has done something outside `poll()`.
    pub(super) fn background_acted(&mut self, world: &mut World) {
        self.drain_outputs(world);
        if self.config.behaviour.heartbeats == Heartbeats::BetweenRecords && !self.client.is_steady() {
            self.handlers.interrupt(world.now, world);
        }
        if self.client.wakes_poll() {
            self.poll.woken_early = self.client.polls_in_background() && matches!(self.app, App::Waiting(_));
            self.nudge();
        } else if let App::Waiting(until) = self.app {
            self.wait(until, false, world.now);
        }
    }

    pub(super) fn drain_outputs(&mut self, world: &mut World) {
        if self.client.has_outputs() {
            let mut outputs = std::mem::take(&mut self.mail.outputs);
            self.client.take_outputs(&mut outputs);
            outputs.drain(..).for_each(|output| self.carry_out(output, world));
            self.mail.outputs = outputs;
        }
    }

    fn carry_out(&mut self, output: Output, world: &mut World) {
        match output {
            Output::Send { correlation, request } => self.send(correlation, request, world),
            Output::Commit { correlation, member, generation, after_poll: true } => {
                self.mail.late_commit = Some((correlation, member, generation));
            }
            Output::Commit { correlation, member, generation, after_poll: false } => {
                self.send_commit((correlation, member, generation), false, world);
            }
            Output::Assign(partitions) if self.fetcher.has_exactly(&partitions) => {}
            Output::Assign(partitions) => {
                self.leave_flow(world);
                self.assign(&partitions, world);
            }
            Output::Withhold(partitions) => {
                self.leave_flow(world);
                self.fetcher.withhold(&partitions);
            }
            Output::Offsets(offsets) => {
                self.fetcher.finish_long_polls(world.now, brokers(&self.config, world));
                for (partition, offset) in offsets {
                    let wanted = self.fetcher.set_committed(partition, offset, world.now, world.latency);
                    if let Some(offset) = offset.filter(|_| wanted) {
                        world.trace(Event::Positioned { consumer: self.id, partition, offset, reset: false });
                    }
                }
            }
            Output::CommitFailed(_) if self.pool.on_commit_failure == OnCommitFailure::Continue => self.count_refusal(),
            Output::CommitFailed(error) | Output::Fatal(error) => {
                self.leave_flow(world);
                self.stopping = self.stopping.or(Some(Exit::Fatal(error)));
                self.nudge();
            }
            Output::Closed => {
                self.fetcher.finish_long_polls(world.now, brokers(&self.config, world));
                let patience = world.now + self.config.fetch_max_wait + world.latency * 2;
                self.app = App::Exiting(self.fetcher.last_fetch().map_or(world.now, |last| last.min(patience)));
            }
            Output::Trace(event) => world.trace(event),
        }
    }

    pub(super) fn assign(&mut self, partitions: &[PartitionId], world: &World) {
        // Java orders partitions by a hash of the topic's name, which the seed stands for.
        let hash = (world.seed.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32;
        self.fetcher.finish_long_polls(world.now, brokers(&self.config, world));
        self.fetcher.assign(partitions, &world.scenario.broker, hash, brokers(&self.config, world));
        self.planning = Planning::default();
        self.paused.clear();
    }

    pub(super) fn send(&mut self, correlation: u32, request: Request, world: &mut World) {
        match self.faults.cut_until {
            Some(_) => {
                // The client gives up on all its requests at once.
                if self.mail.outbox.first().is_some_and(|&(oldest, _)| !self.client.awaits(oldest)) {
                    self.mail.outbox.retain(|&(correlation, _)| self.client.awaits(correlation));
                }
                self.mail.outbox.push((correlation, request));
            }
            None => world.send(Caller { consumer: self.id, correlation }, request),
        }
    }

    pub(super) fn send_late_commit(&mut self, world: &mut World) {
        if let Some(commit) = self.mail.late_commit.take() {
            self.send_commit(commit, true, world);
        }
    }

    fn send_commit(&mut self, (correlation, member, generation): (u32, Identity, i32), late: bool, world: &mut World) {
        let offsets = self.committable(late, world);
        self.send(correlation, Request::OffsetCommit { member, generation, offsets }, world);
    }

    /// Each position, less what the application has not dealt with as far as this client can tell.
    fn committable(&mut self, late: bool, world: &mut World) -> Vec<(PartitionId, Offset)> {
        let mut offsets = self.positions_at(world.now, world);
        let behaviour = self.config.behaviour;
        let automatic = self.config.commit == CommitMode::Auto && self.pool.workers == 0;
        if automatic && (late || behaviour.committable == Committable::Delivered) {
            return offsets;
        }
        self.handlers.tell_progress(world.now, world);
        let by_poll = automatic
            && behaviour.committable == Committable::NextPoll
            && behaviour.commit_timer == CommitTimer::Background;
        let last_batch: &[OffsetRange] = if by_poll { &self.poll.batch } else { &[] };
        for range in self.handlers.unfinished().chain(last_batch) {
            if let Ok(place) = offsets.binary_search_by_key(&range.partition, |&(partition, _)| partition) {
                offsets[place].1 = offsets[place].1.min(range.from);
            }
        }
        offsets
    }
}
