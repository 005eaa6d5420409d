use std::path::PathBuf;

use library::describe::{Tables, describe};
use library::{Command, Result};
use trace::{Assignor, Time};

use crate::input::{self, Settings};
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

    /// Add epochs, and to --members assignments
    #[arg(long)]
    verbose: bool,

    #[command(flatten)]
    settings: Settings,

    /// range, roundrobin, sticky, cooperative-sticky, or for KIP-848 uniform or server-range
    #[arg(long, value_name = "NAME", value_parser = scenario::parse_assignor)]
    assignor: Option<Assignor>,
}

pub fn run(Args { file, at, offsets, members, state, verbose, settings, assignor }: Args) -> Result {
    let scenario = input::load(&file, Command::Describe, settings.changes(assignor))?.0.scenario;
    scenario.notes.iter().for_each(terminal::note);
    let progress = Progress::simulating(at);
    let reply = describe(&scenario, at, Tables { offsets, members, state, verbose }, move |at| progress.reach(at))?;
    terminal::tell(reply.remarks);
    terminal::print_data(reply.text)
}
