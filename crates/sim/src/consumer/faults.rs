//! What can hit a running consumer.

use std::collections::BTreeMap;

use scenario::limits;
use trace::{Event, Fault, Pace, Time};

use super::app::App;
use super::fetcher::Held;
use super::flow::Planning;
use super::{Consumer, brokers};
use crate::pods::Probe;
use crate::world::{Due, World};

#[derive(Debug, Default)]
pub struct Faults {
    /// Since when and until when the whole process stands still.
    pub frozen: Option<(Time, Time)>,
    pub cut_until: Option<Time>,
    /// How many `slow` events are in force, by the bits of their factor.
    slowdowns: BTreeMap<u64, u32>,
    liveness_failed: bool,
    awaits_coordinator: bool,
}

impl Faults {
    /// Overlapping slowdowns multiply, up to the largest factor that one alone may have.
    fn slowdown(&self) -> f64 {
        let bounded = |factor: f64| factor.clamp(1.0 / limits::FACTOR, limits::FACTOR);
        let powers = self.slowdowns.iter().map(|(&bits, &count)| libm::pow(f64::from_bits(bits), count.into()));
        powers.fold(1.0, |product, power| bounded(product * power))
    }

    pub fn deadline(&self) -> Time {
        self.frozen.map_or(Time::NEVER, |(_, until)| until).min(self.cut_until.unwrap_or(Time::NEVER))
    }
}

impl Consumer<'_> {
    /// The time as far as the process has lived it.
    pub(super) fn clock(&self, world: &World) -> Time {
        self.faults.frozen.map_or(world.now, |(since, _)| since)
    }

    /// Both threads stop, so the heartbeats do too.
    pub fn freeze(&mut self, until: Time, world: &mut World) {
        self.leave_flow(world);
        self.wake(world);
        if self.has_merged_polls() {
            self.interrupt(world);
        }
        self.handlers.tell_progress(self.clock(world), world);
        self.fall_silent(world);
        if self.faults.frozen.is_none() {
            self.fetcher.finish_long_polls(world.now, brokers(&self.config, world));
            world.trace(Event::FaultBegan { consumer: self.id, fault: Fault::Paused });
            if matches!(self.app, App::Waiting(_)) {
                self.poll.last_pass = world.now;
            }
        }
        let (_, end) = self.faults.frozen.get_or_insert((world.now, until));
        *end = until.max(*end);
        self.run(world);
    }

    pub fn cut_off(&mut self, until: Time, world: &mut World) {
        self.leave_flow(world);
        self.wake(world);
        self.fall_silent(world);
        if self.faults.cut_until.is_none() {
            world.trace(Event::FaultBegan { consumer: self.id, fault: Fault::Disconnected });
        }
        self.faults.cut_until = self.faults.cut_until.max(Some(until));
        self.fetcher.cut_off(world.now, until, brokers(&self.config, world));
        self.run(world);
    }

    /// Each handler stops after the record in hand, so that the fault decides what comes next.
    fn interrupt(&mut self, world: &mut World) {
        self.handlers.interrupt(self.clock(world), world);
        self.keep_one_poll();
    }

    /// Others should expect a rebalance when its session ends.
    pub(super) fn fall_silent(&self, world: &mut World) {
        world
            .landmarks
            .extend(self.client.member().and_then(|(identity, _)| world.coordinator.session_deadline(identity)));
    }

    /// The application hangs in the handler of the next record that it takes. The heartbeat thread lives on.
    pub fn block(&mut self, length: Time, world: &mut World) {
        self.leave_flow(world);
        self.interrupt(world);
        self.handlers.block(length);
        self.run(world);
    }

    pub fn begin_slowdown(&mut self, factor: f64, world: &mut World) {
        *self.faults.slowdowns.entry(factor.to_bits()).or_default() += 1;
        self.change_pace(world);
    }

    pub fn end_slowdown(&mut self, factor: f64, world: &mut World) {
        self.faults.slowdowns.entry(factor.to_bits()).and_modify(|count| *count -= 1);
        self.faults.slowdowns.retain(|_, count| *count > 0);
        self.change_pace(world);
    }

    fn change_pace(&mut self, world: &mut World) {
        self.leave_flow(world);
        self.interrupt(world);
        self.handlers.costs.factor = self.faults.slowdown();
        self.planning = Planning::default();
        world.trace(Event::PaceChanged { consumer: self.id, pace: self.present_pace() });
        self.run(world);
    }

    /// `slow` does not touch the round trip of a commit.
    pub(super) fn present_pace(&self) -> Pace {
        let extra = self.handlers.costs.factor - 1.0;
        if extra == 0.0 {
            return self.pace;
        }
        let limit = self.pool.call_timeout.unwrap_or(Time::NEVER).micros_f64();
        let per_record =
            (self.pace.per_record + extra * self.pool.process_time.mean()).min(limit.max(self.pace.per_record));
        let per_batch = self.pace.per_batch + extra * self.pool.batch_time.mean();
        Pace { per_record, per_batch, slowdown: self.handlers.costs.factor, ..self.pace }
    }

    pub fn topic_grew(&mut self, world: &mut World) {
        self.client.topic_grew(world.now);
        self.run(world);
    }

    pub(super) fn end_faults(&mut self, world: &mut World) {
        let now = world.now;
        if self.faults.cut_until.take_if(|until| *until <= now).is_some() {
            world.trace(Event::FaultEnded { consumer: self.id, fault: Fault::Disconnected });
            // What the client gave up on during the cut never arrives.
            for (correlation, request) in std::mem::take(&mut self.mail.outbox) {
                if self.client.awaits(correlation) {
                    self.send(correlation, request, world);
                }
            }
        }
        if let Some((since, _)) = self.faults.frozen.take_if(|&mut (_, until)| until <= now) {
            world.trace(Event::FaultEnded { consumer: self.id, fault: Fault::Paused });
            let length = now - since;
            self.handlers.thaw(since, now);
            self.callback.iter_mut().for_each(|running| running.delay(length));
            self.fetcher.time_out(now, &self.config);
            match &mut self.app {
                App::Starting(at) | App::Preparing(at) | App::ShuttingDown(at) => *at += length,
                App::Waiting(_) => self.poll.last_pass = now,
                _ => {}
            }
            self.nudge();
        }
    }

    /// Traces the start and the end of a time in which it reads nothing because it waits for the coordinator.
    pub(super) fn trace_coordinator_wait(&mut self, world: &mut World) {
        let (consumer, fault, awaits) = (self.id, Fault::AwaitingCoordinator, self.awaits_coordinator());
        if std::mem::replace(&mut self.faults.awaits_coordinator, awaits) != awaits {
            world.trace(if awaits {
                Event::FaultBegan { consumer, fault }
            } else {
                Event::FaultEnded { consumer, fault }
            });
        }
    }

    fn awaits_coordinator(&self) -> bool {
        let Self { client, fetcher, .. } = self;
        let blocked = match self.app {
            _ if client.is_commit_delayed() && (client.is_committing() || self.app == App::Closing) => true,
            // An eager member delivers nothing while it commits before a revoke, and no partition without its offset.
            App::Waiting(_) => {
                let lacks_offsets = client.is_offset_fetch_delayed() && fetcher.without_offsets().next().is_some();
                let is_held_up = client.is_commit_delayed() || lacks_offsets;
                client.blocks_poll() || is_held_up && !fetcher.held.iter().any(Held::is_fetchable)
            }
            _ => false,
        };
        blocked && !self.handlers.is_running() && !client.assigned().is_empty()
    }

    /// When the liveness probe finds that the application has not polled for too long.
    pub(super) fn liveness_deadline(&self) -> Time {
        let Some(limit) = self.pool.kubernetes.as_ref().and_then(|kubernetes| kubernetes.liveness) else {
            return Time::NEVER;
        };
        let polling = matches!(self.app, App::Waiting(_)) && self.faults.frozen.is_none();
        let exempt = self.faults.liveness_failed || matches!(self.app, App::Starting(_));
        if polling || exempt { Time::NEVER } else { self.poll.last_pass + limit }
    }

    pub(super) fn probe_liveness(&mut self, world: &mut World) {
        if self.liveness_deadline() <= world.now {
            self.faults.liveness_failed = true;
            world.trace(Event::LivenessFailed { consumer: self.id });
            world.schedule(world.now, Due::Probe(self.id, Probe::LivenessFailed));
        }
    }
}
