//! The world around the protocol: the clock, the cluster, the applications and the faults.
//!
//! [`run`] plays a scenario and feeds what happens to a [`trace::Sink`]. Each module uses only those below it:
//!
//! | Module | Holds |
//! |---|---|
//! | `group` | One group: its coordinator, members and pods, and the scenario's events |
//! | `world` | What every group shares |
//! | `fast_forward` | All skipping, behind the gate that owns each member |
//! | `member` | One process, which takes inputs and returns effects |
//! | `cluster` | Brokers, logs and the network |
//! | `engine` | The queue and the clock |
//! | `limits` | What one run may use |

mod cluster;
mod engine;
mod fast_forward;
mod group;
mod limits;
mod member;
mod world;

use scenario::Scenario;
use trace::{LONGEST_SEQUEL, Setup, Sink, Time};

use self::cluster::{Cluster, Network};
use self::engine::Engine;
use self::fast_forward::Gate;
use self::group::Group;
pub use self::group::{Description, MemberDescription, PartitionDescription};
pub use self::limits::{Error, Limits};
use self::world::World;

const STEPS_BETWEEN_AUDITS: u64 = 4096;
/// The sink is brought up to date after this many works and commits, or more in a large group, where that costs more.
const REPORTS_BETWEEN_CHECKPOINTS: usize = 20_000;

/// Plays the whole scenario. `setup` is `scenario.setup(seed)`, which the sink needs too.
pub fn run(scenario: &Scenario, setup: &Setup, seed: u64, sink: &mut dyn Sink) -> Result<(), Error> {
    Simulation::new(scenario, setup, seed, sink).finish()
}

/// A run that can be taken a stretch at a time.
pub struct Simulation<'a> {
    world: World<'a>,
    group: Group<'a>,
    duration: Time,
    next_audit: u64,
    sizes: Option<Vec<(Time, u32)>>,
}

impl<'a> Simulation<'a> {
    pub fn new(scenario: &'a Scenario, setup: &'a Setup, seed: u64, sink: &'a mut dyn Sink) -> Self {
        Self::within(Limits::default(), scenario, setup, seed, sink)
    }

    pub fn within(limits: Limits, scenario: &'a Scenario, setup: &'a Setup, seed: u64, sink: &'a mut dyn Sink) -> Self {
        let (duration, timetable, leadership) =
            (scenario.duration, scenario.timetable(seed), scenario.leadership(seed));
        let (engine, cluster) = (
            Engine::new(duration + LONGEST_SEQUEL, limits),
            Cluster::new(scenario, &setup.logs, seed, &timetable, &leadership),
        );
        let mut world = World::new(engine, cluster, Network::new(scenario.latency, seed), sink);
        let group = Group::start(scenario, seed, timetable, &leadership, &mut world);
        Self { world, group, duration, next_audit: 0, sizes: None }
    }

    /// From here on it notes each change in how many members the coordinator counts.
    pub fn watch_size(&mut self) {
        self.sizes =
            Some(vec![(self.world.now().max(Time::ZERO), self.group.members.shared.coordinator.size() as u32)]);
    }

    /// Ends the watch, and gives each size with the time from which it held.
    pub fn take_sizes(&mut self) -> Vec<(Time, u32)> {
        self.sizes.take().unwrap_or_default()
    }

    /// Plays everything up to that time, or to the end if that comes first.
    pub fn run_until(&mut self, until: Time) -> Result<(), Error> {
        self.run_watched(until, |_| {})
    }

    /// The same, and tells `reached` the simulated time every few thousand steps.
    pub fn run_watched(&mut self, until: Time, mut reached: impl FnMut(Time)) -> Result<(), Error> {
        let (until, partitions) =
            (until.min(self.group.members.shared.calm.end), self.world.cluster.logs.partitions().len());
        while self.world.engine.failure.is_none()
            && let Some(due) = self.world.engine.next(until)
        {
            self.group.handle(due, &mut self.world);
            if let Some(sizes) = &mut self.sizes {
                let size = self.group.members.shared.coordinator.size() as u32;
                sizes.extend(sizes.last().is_none_or(|last| last.1 != size).then(|| (self.world.now(), size)));
            }
            let running = self.group.members.running.len();
            if self.world.reported > REPORTS_BETWEEN_CHECKPOINTS + 2 * running + partitions {
                self.tell_progress();
            }
            if self.steps() >= self.next_audit {
                self.next_audit = self.steps() + STEPS_BETWEEN_AUDITS + running as u64;
                self.audit();
                reached(self.world.now());
            }
        }
        self.world.engine.failure.map_or(Ok(()), Err)?;
        self.world.engine.now = self.world.now().max(until);
        Ok(())
    }

    /// Holds the run against the limits that are too costly to check at every step.
    fn audit(&mut self) {
        let (engine, members) = (&mut self.world.engine, &mut self.group.members);
        let (at, limits, running) =
            (engine.now, engine.limits, members.running.iter().filter_map(|&id| members.get(id)));
        if running.map(|member| member.application.handlers.queued_bytes()).sum::<usize>() > limits.pending_bytes {
            engine.fail(Error::QueuesTooLong { at });
        }
        if limits.too_much_work(engine.steps, at, self.duration) {
            engine.fail(Error::TooMuchWork { at, limit: limits.steps });
        }
    }

    /// A measure of the work done so far that is the same on every machine.
    pub fn steps(&self) -> u64 {
        self.world.engine.steps
    }

    /// Brings the sink up to date with all work so far.
    pub fn tell_progress(&mut self) {
        self.group.members.call_each(&mut self.world, Gate::report_progress);
        self.world.checkpoint();
    }

    pub fn describe(&mut self) -> Description {
        Description::of(&mut self.group.members, &mut self.world)
    }

    /// Plays the rest, and tells the sink all that is still untold.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.run_until(Time::NEVER)?;
        self.group.members.call_each(&mut self.world, Gate::report_metrics);
        self.tell_progress();
        Ok(())
    }

    /// Goes on after [`Simulation::finish`], with the traffic and the costs of the end, and no new event.
    pub fn play_on(&mut self, until: Time) -> Result<(), Error> {
        let members = &mut self.group.members;
        members.shared.calm.end = until.min(self.duration + LONGEST_SEQUEL);
        members.call_each(&mut self.world, Gate::coordinator_changed);
        members.carry_out_for_coordinator(&mut self.world);
        self.finish()
    }
}
