//! The world around the protocol: the event queue, the network, the application's loop, and faults.
//!
//! [`run`] plays a scenario and feeds what happens to a [`trace::Sink`].

mod actions;
mod consumer;
mod description;
mod limits;
mod pods;
mod processes;
mod queue;
mod stable_start;
mod world;

use scenario::Scenario;
use trace::{Setup, Sink, Time};

use self::consumer::Consumer;
pub use self::description::{Description, MemberDescription, PartitionDescription};
pub use self::limits::{Error, Limits};
use self::world::World;

const STEPS_BETWEEN_AUDITS: u64 = 4096;

/// Plays the whole scenario. `setup` is `scenario.setup(seed)`, which the sink needs too.
pub fn run(scenario: &Scenario, setup: &Setup, seed: u64, sink: &mut dyn Sink) -> Result<(), Error> {
    Simulation::new(scenario, setup, seed, sink).finish()
}

/// A run that can be taken a stretch at a time.
pub struct Simulation<'a> {
    world: World<'a>,
    next_audit: u64,
}

impl<'a> Simulation<'a> {
    pub fn new(scenario: &'a Scenario, setup: &'a Setup, seed: u64, sink: &'a mut dyn Sink) -> Self {
        Self::within(Limits::default(), scenario, setup, seed, sink)
    }

    pub fn within(limits: Limits, scenario: &'a Scenario, setup: &'a Setup, seed: u64, sink: &'a mut dyn Sink) -> Self {
        let mut world = World::new(scenario, &setup.logs, seed, limits, sink);
        world.begin();
        Self { world, next_audit: 0 }
    }

    /// Plays everything up to that time, or to the end if that comes first.
    pub fn run_until(&mut self, until: Time) -> Result<(), Error> {
        self.run_watched(until, |_| {})
    }

    /// The same, and tells `reached` the simulated time every few thousand steps.
    pub fn run_watched(&mut self, until: Time, mut reached: impl FnMut(Time)) -> Result<(), Error> {
        let until = until.min(self.world.end);
        while self.world.failure.is_none() && self.world.step(until) {
            if self.world.steps >= self.next_audit {
                self.next_audit = self.world.steps + STEPS_BETWEEN_AUDITS + self.world.running.len() as u64;
                self.world.audit();
                reached(self.world.now);
            }
        }
        self.world.failure.map_or(Ok(()), Err)?;
        self.world.now = self.world.now.max(until);
        Ok(())
    }

    /// A measure of the work done so far that is the same on every machine.
    pub fn steps(&self) -> u64 {
        self.world.steps
    }

    /// Brings the sink up to date with all work so far.
    pub fn tell_progress(&mut self) {
        self.world.catch_up();
    }

    pub fn describe(&mut self) -> Description {
        self.world.describe()
    }

    /// Plays the rest, and tells the sink all that is still untold.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.run_until(Time::NEVER)?;
        self.world.tell_all();
        Ok(())
    }

    /// Goes on after [`Simulation::finish`], with the traffic and the costs of the end, and no new event.
    pub fn play_on(&mut self, until: Time) -> Result<(), Error> {
        self.world.end = until;
        self.world.each_consumer(Consumer::stir);
        self.world.apply_effects();
        self.finish()
    }
}
