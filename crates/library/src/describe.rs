//! `describe`: the group at one moment, as `kafka-consumer-groups.sh --describe` shows it.

use measure::{Detail, Measure};
use report::describe::Group;
use scenario::Scenario;
use sim::Simulation;
use trace::Time;

use crate::{Error, Reply, Result};

/// The flags of Kafka's tool. With none, the offsets are shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tables {
    pub offsets: bool,
    pub members: bool,
    pub state: bool,
    pub verbose: bool,
}

/// `reached` is told the simulated time now and then.
pub fn describe(scenario: &Scenario, at: Time, show: Tables, reached: impl FnMut(Time)) -> Result<Reply<()>> {
    if at > scenario.duration {
        let error = Error::bad_input(format_args!("--at {at} is after the scenario's end, {}", scenario.duration));
        return Err(error.help("choose an earlier time, or a longer run with --set duration=TIME"));
    }

    let setup = scenario.setup(scenario.seed);
    let mut measure = Measure::new(&setup, Detail::Summary);
    let mut simulation = Simulation::new(scenario, &setup, scenario.seed, &mut measure);
    let start = simulation.describe();
    simulation.run_watched(at, reached)?;

    let group = Group::new(&scenario.name, &setup.logs, &start, simulation.describe());
    let tables = [
        (show.offsets || !show.members && !show.state).then(|| group.offsets(show.verbose)),
        show.members.then(|| group.members(show.verbose)),
        show.state.then(|| group.state(show.verbose)),
    ];
    // Kafka's tool puts this warning on standard error too.
    let remarks = group.warning().map(|warning| format!("\n{warning}\n")).unwrap_or_default();
    Ok(Reply { remarks, ..Reply::new((), tables.into_iter().flatten().collect()) })
}
