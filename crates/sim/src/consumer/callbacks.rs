//! The application's rebalance listener.

use protocol::wire::Partitions;
use scenario::Ready;
use trace::{Callback, CommitMode, Event, Time};

use super::Consumer;
use super::handlers::Layout;
use crate::pods::Probe;
use crate::world::{Due, World};

#[derive(Debug)]
pub struct Running {
    callback: Callback,
    partitions: Partitions,
    stage: Stage,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    /// It waits for the workers to finish with these partitions, at most until then.
    Draining(Time),
    Working(Time),
    Committing,
}

impl Running {
    pub fn deadline(&self) -> Time {
        match self.stage {
            Stage::Draining(until) | Stage::Working(until) => until,
            Stage::Committing => Time::NEVER,
        }
    }

    /// The process was frozen for this long.
    pub fn delay(&mut self, by: Time) {
        if let Stage::Working(until) = &mut self.stage {
            *until += by;
        }
    }
}

impl Consumer<'_> {
    pub(super) fn begin_callback(&mut self, callback: Callback, partitions: Partitions, world: &mut World) {
        if !partitions.is_empty() {
            self.leave_flow(world);
        }
        world.trace(Event::CallbackBegan { consumer: self.id, callback, partitions: partitions.to_vec() });
        let patience = match (self.handlers.layout(), callback) {
            (Layout::Workers(_), Callback::Revoke) => self.pool.drain_timeout,
            // sarama cancels its handlers, and waits for each to return.
            (Layout::PerPartition, Callback::Revoke | Callback::Lost) => {
                self.handlers.interrupt(world.now, world);
                self.abandon_queue();
                Time::NEVER
            }
            _ => Time::ZERO,
        };
        self.callback = Some(Running { callback, partitions, stage: Stage::Draining(world.now + patience) });
    }

    /// Returns whether it did anything.
    pub(super) fn advance_callback(&mut self, world: &mut World) -> bool {
        let now = world.now;
        let Some(mut running) = self.callback.take() else {
            let Some((callback, partitions)) = self.client.take_callback() else { return false };
            self.begin_callback(callback, partitions, world);
            return true;
        };
        running.stage = match running.stage {
            Stage::Draining(until) if until <= now || !self.handlers.has_work_for(&running.partitions) => {
                Stage::Working(now + self.callback_time(&running))
            }
            Stage::Working(until) if until <= now => {
                let by_hand = self.config.commit != CommitMode::Auto || self.pool.workers > 0;
                if running.callback == Callback::Revoke && by_hand {
                    self.client.commit_sync(now);
                    self.drain_outputs(world);
                }
                Stage::Committing
            }
            Stage::Committing if !self.client.is_committing() => {
                self.end_callback(running, world);
                return true;
            }
            _ => {
                self.callback = Some(running);
                return false;
            }
        };
        self.callback = Some(running);
        true
    }

    fn callback_time(&mut self, running: &Running) -> Time {
        let (once, each) = match running.callback {
            _ if running.partitions.is_empty() => return Time::ZERO,
            Callback::Assign => (&self.pool.on_assign, &self.pool.on_assign_per_partition),
            Callback::Revoke => (&self.pool.on_revoke, &self.pool.on_revoke_per_partition),
            Callback::Lost => return Time::ZERO,
        };
        let each: f64 = running.partitions.iter().map(|_| each.draw(&mut self.lifecycle)).sum();
        Time::from_micros_f64(once.draw(&mut self.lifecycle) + each)
    }

    fn end_callback(&mut self, Running { callback, partitions, .. }: Running, world: &mut World) {
        if callback == Callback::Assign {
            self.come_to_hold(&partitions, world);
        }
        world.trace(Event::CallbackEnded { consumer: self.id, callback, partitions: partitions.to_vec() });
        self.client.callback_done(world.now);
        self.background_acted(world);
        if !partitions.is_empty() {
            self.tell_readiness(world);
        }
    }

    /// The last holder may be evicted and still at work. What it has done so far was not late.
    pub(super) fn come_to_hold(&mut self, partitions: &Partitions, world: &mut World) {
        for &partition in partitions.iter() {
            if let Some(last) = world.holders[partition.index()].replace(self.id) {
                world.with(last, |other, world| other.tell_work_on(partition, world));
            }
        }
    }

    fn tell_work_on(&mut self, partition: trace::PartitionId, world: &mut World) {
        if self.fetcher.slot(partition).is_some() || self.handlers.has_work_for(&[partition]) {
            self.tell_progress(world);
        }
    }

    pub(super) fn tell_readiness(&mut self, world: &mut World) {
        if self.pool.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.ready == Ready::Assigned) {
            world.schedule(world.now, Due::Probe(self.id, Probe::Readiness));
        }
    }
}
