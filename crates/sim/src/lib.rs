//! The world around the protocol: the event queue, the network, the application's loop, and faults.
//!
//! [`run`] plays a scenario and feeds what happens to a [`trace::Sink`].

mod actions;
mod consumer;
mod description;
mod pods;
mod processes;
mod queue;
mod stable_start;
mod world;

use scenario::Scenario;
use trace::{Setup, Sink, Time};

pub use self::description::{Description, MemberDescription, PartitionDescription};
use self::world::World;

/// A run may take this many steps, which is some minutes of computing.
pub const STEP_LIMIT: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "the run took {STEP_LIMIT} steps to reach {at}; shorten `duration`, or raise `resolution` above the time of a batch"
    )]
    TooMuchWork { at: Time },
}

/// Plays the whole scenario. `setup` is `scenario.setup(seed)`, which the sink needs too.
pub fn run(scenario: &Scenario, setup: &Setup, seed: u64, sink: &mut dyn Sink) -> Result<(), Error> {
    Simulation::new(scenario, setup, seed, sink).finish()
}

/// A run that can be taken a stretch at a time.
pub struct Simulation<'a> {
    world: World<'a>,
}

impl<'a> Simulation<'a> {
    pub fn new(scenario: &'a Scenario, setup: &'a Setup, seed: u64, sink: &'a mut dyn Sink) -> Self {
        let mut world = World::new(scenario, &setup.logs, seed, sink);
        world.begin();
        Self { world }
    }

    /// Plays everything up to that time, or to the end if that comes first.
    pub fn run_until(&mut self, until: Time) -> Result<(), Error> {
        let until = until.min(self.world.scenario.duration);
        while self.world.step(until) {
            if self.world.steps > STEP_LIMIT {
                return Err(Error::TooMuchWork { at: self.world.now });
            }
        }
        self.world.now = self.world.now.max(until);
        Ok(())
    }

    /// A measure of the work done so far that is the same on every machine.
    pub fn steps(&self) -> u64 {
        self.world.steps
    }

    pub fn describe(&mut self) -> Description {
        self.world.describe()
    }

    /// Plays the rest, and tells the sink all that is still untold.
    pub fn finish(mut self) -> Result<(), Error> {
        self.run_until(Time::NEVER)?;
        self.world.end();
        Ok(())
    }
}
