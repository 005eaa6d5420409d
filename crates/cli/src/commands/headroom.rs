use std::path::PathBuf;

use library::headroom::headroom;
use library::{Command, Result};
use trace::Assignor;

use crate::delivery::{self, Format};
use crate::input::{self, Settings};

/// Find how far one value can rise or fall before the scenario misses its [goal] or ends unhealthy
///
/// The limit is the unluckiest seed's. It exits with 1 if no value holds.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim headroom mine.toml --vary process_time
  rebalance-sim headroom mine.toml --vary topics.orders.rate
  rebalance-sim headroom gc-pause-long --vary events.0.for      The longest pause that it survives")]
pub struct Args {
    /// A scenario file, the name of a bundled scenario, or - for standard input
    file: PathBuf,

    /// A time, count, size or rate, named as for --set. A distribution, or traffic that changes, is scaled as a whole
    #[arg(long, value_name = "KEY")]
    vary: String,

    /// The lowest value to try [default: 0]
    #[arg(long, value_name = "VALUE")]
    from: Option<String>,

    /// The highest value to try [default: for a time, the scenario's duration]
    #[arg(long, value_name = "VALUE")]
    to: Option<String>,

    /// Use this assignor, and the protocol that it belongs to
    #[arg(long, value_name = "NAME", value_parser = scenario::parse_assignor)]
    assignor: Option<Assignor>,

    /// How many seeds a value must hold on [default: up to 1,000, as many as are quick]
    #[arg(long, value_name = "N", value_parser = delivery::seed_count())]
    seeds: Option<u32>,

    /// It writes no files anyway; the flag is taken so that scripts can pass it to every command.
    #[arg(long, hide = true)]
    no_files: bool,

    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result {
    let changes = args.settings.changes(args.assignor);
    let (input, _) = input::load(&args.file, Command::Headroom, changes)?;
    Command::Headroom.takes_key("--vary", args.vary.trim(), &input.scenario)?;
    let (file, bounds) = (args.file.to_string_lossy(), [args.from.as_deref(), args.to.as_deref()]);
    args.format
        .answer(args.seeds, None, |request| headroom(&input, (&file, changes), args.vary.trim(), bounds, request))
}
