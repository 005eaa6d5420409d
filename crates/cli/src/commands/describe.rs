use std::path::PathBuf;

use measure::{Detail, Measure};
use report::describe::Group;
use sim::Simulation;
use trace::{Assignor, Time};

use crate::error::{Error, Result};
use crate::input::Settings;
use crate::terminal::{self, Progress};

/// Show the group at one moment, as kafka-consumer-groups.sh --describe would
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim describe crash --at 30s                        Offsets, lag and owners
  rebalance-sim describe crash --at 30s --members --verbose    Who holds what
  rebalance-sim describe crash --at 30s --state                The group's state")]
pub struct Args {
    /// A scenario file, - for standard input, or the name of a bundled scenario
    file: PathBuf,

    /// The moment, such as 30s or 2m30s
    #[arg(long, value_name = "TIME", value_parser = scenario::parse_time)]
    at: Time,

    /// Each partition's committed offset, lag and owner (the default)
    #[arg(long)]
    offsets: bool,

    /// The members
    #[arg(long)]
    members: bool,

    /// The group's state and assignor
    #[arg(long)]
    state: bool,

    /// Add epochs and assignments to --members and --state
    #[arg(long)]
    verbose: bool,

    #[command(flatten)]
    settings: Settings,

    /// range, roundrobin, sticky, cooperative-sticky, or for KIP-848 uniform or server-range
    #[arg(long, value_name = "NAME", value_parser = scenario::parse_assignor)]
    assignor: Option<Assignor>,
}

pub fn run(args: Args) -> Result {
    let scenario = args.settings.load_with(&args.file, args.assignor)?.scenario;
    scenario.notes.iter().for_each(terminal::note);
    if args.at > scenario.duration {
        let error =
            Error::bad_input(format_args!("--at {} is after the scenario's end, {}", args.at, scenario.duration));
        return Err(error.help("choose an earlier time, or a longer run with --set duration=TIME"));
    }

    let setup = scenario.setup(scenario.seed);
    let mut measure = Measure::new(&setup, Detail::Summary);
    let mut simulation = Simulation::new(&scenario, &setup, scenario.seed, &mut measure);
    let start = simulation.describe();
    let progress = Progress::simulating(args.at);
    simulation.run_watched(args.at, |at| progress.reach(at))?;
    drop(progress);

    let group = Group::new(&scenario.name, &setup.logs, &start, simulation.describe());
    let tables = [
        (args.offsets || !args.members && !args.state).then(|| group.offsets()),
        args.members.then(|| group.members(args.verbose)),
        args.state.then(|| group.state(args.verbose)),
    ];
    // Kafka's tool says these on standard error too.
    terminal::tell(group.warning().map(|warning| format!("\n{warning}\n")).unwrap_or_default());
    terminal::print_data(tables.into_iter().flatten().collect::<String>())
}
